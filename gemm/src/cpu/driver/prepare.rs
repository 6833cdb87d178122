//! Preparing a block of A or of B for the tiles: it is packed, or found in place, as the plan says.

#![allow(unsafe_code)]

use std::ops::Range;

use layout_types::Dyn;
use layout_types::prelude::*;

use super::Context;
use super::jobs::{BlockProduct, Job};
use super::scratch::Workspace;
use crate::cpu::kernels::Kernel;
use crate::cpu::microkernel::cover::{MultiplyAndPack, MultiplyStrip};
use crate::cpu::microkernel::dots::MultiplyDots;
use crate::cpu::microkernel::prefetch::Prefetcher;
use crate::cpu::microkernel::strip::{PanelsOfB, Strip};
use crate::cpu::operands::matrix::{Strides, matrix};
use crate::cpu::operands::panels::{PackedBlock, panel_layout};
use crate::cpu::pack::source::{Block, Source};
use crate::cpu::plan::{FormOfA, FormOfB};
use crate::product::Matrix;

/// A job's rows of A, for one block of K, as words.
pub(super) struct BlockOfA<T> {
    origin: *const T,
    /// (row, step) within a strip.
    pub(super) layout: Matrix,
    /// (row, step) within the block, for rows that start a strip.
    strip_starts: Matrix,
}

impl<T> BlockOfA<T> {
    /// # Safety
    ///
    /// See [`Context`]. The job and `depth` lie in the product, and are within the plan's block sizes.
    #[inline]
    pub(super) unsafe fn new(
        Context { problem, kernel, plan, .. }: &Context<'_, T>,
        job: &Job,
        depth: &Range<usize>,
        workspace: &mut Workspace<'_, T>,
    ) -> Self {
        let a = &problem.a;
        if plan.a == FormOfA::InPlace {
            let layout = matrix(job.rows.len(), depth.len(), a.strides().expect("the plan found A flat"));
            return Self {
                origin: a.element(job.at(job.rows.start, depth.start)).cast(),
                layout,
                strip_starts: layout,
            };
        }
        let is_in_panels = plan.a == FormOfA::PackedPanels;
        let pack = if is_in_panels { kernel.a.pack_panels } else { kernel.a.pack_rows };
        let block = Block { width: job.rows.clone(), depth: depth.clone(), batch: job.batch };
        let source = Source::new(a, a.axes_as_a(), block, workspace.tables);
        // SAFETY: the caller's promise that the block lies in A.
        let packed = unsafe { pack(&source, workspace.packed_a, kernel.steps(depth.len())) };
        // A packed row is a micro-panel of its own, so a strip spans several of those.
        let layout = if is_in_panels { packed.panel } else { packed.panel_starts };
        Self { origin: workspace.packed_a.as_ptr(), layout, strip_starts: packed.panel_starts }
    }

    /// Where the strip that starts at this row of the block is.
    #[inline]
    pub(super) fn strip_at(&self, row: usize) -> *const T {
        self.origin.wrapping_offset(self.strip_starts.at((row, 0)) as isize)
    }

    /// The elements from the start of one row to the start of the next, averaged over a strip.
    #[inline]
    pub(super) fn pitch(&self) -> i64 {
        Strides::of(self.strip_starts).row
    }
}

/// A block of B, and how the next strip reads it.
pub(super) struct BlockOfB<T> {
    pub(super) panels: PanelsOfB,
    /// `None` if `panels` has all the columns as words, which the kernel's usual function reads.
    in_place: Option<InPlace<T>>,
}

/// How a strip reads a block of B in place.
#[derive(Clone, Copy)]
struct InPlace<T> {
    reader: Reader<T>,
    /// How many of the block's columns the reader takes.
    columns: usize,
    /// The other columns, if there are any: a ragged last micro-panel, which has been packed.
    edge: Option<PanelsOfB>,
}

#[derive(Clone, Copy)]
enum Reader<T> {
    Plain(MultiplyStrip<T>),
    Dots {
        multiply: MultiplyDots<T>,
        prefetches_b: bool,
    },
    /// It fills `packed`, in which the edge already has its place.
    Packing {
        multiply: MultiplyAndPack<T>,
        packed: PanelsOfB,
    },
}

impl<T: Copy> BlockOfB<T> {
    /// # Safety
    ///
    /// See [`Context`]. The block lies in the product, and is within the plan's block sizes.
    #[inline]
    pub(super) unsafe fn new(
        context: &Context<'_, T>,
        block: &BlockProduct<'_>,
        workspace: &mut Workspace<'_, T>,
    ) -> Self {
        let Context { problem, kernel, plan, budgets } = context;
        let BlockProduct { job, depth, columns } = block;
        let b = &problem.b;
        if plan.b == FormOfB::Packed {
            // SAFETY: the caller's promise.
            let packed = unsafe { pack_columns(context, block, 0, workspace, 0) };
            return Self { panels: PanelsOfB::packed(workspace.packed_b.as_ptr(), packed), in_place: None };
        }

        let steps = kernel.steps(depth.len());
        let strides = if plan.b == FormOfB::Dots { b.strides() } else { b.strides_as_panels(kernel.nr) };
        let panels = PanelsOfB {
            origin: kernel.address_in_b(b, job.at(depth.start, columns.start)),
            layout: matrix(steps, columns.len(), strides.expect("the plan found that B can be read in place")),
        };
        // Prepacked bytes have no readers and need none, and neither do words that every strip reads in place.
        let Some(readers) = kernel.b.in_place.filter(|_| plan.b != FormOfB::InPlace || !kernel.b.elements_are_words)
        else {
            return Self { panels, in_place: None };
        };
        if plan.b == FormOfB::Dots {
            let multiply = readers.dots.expect("the plan found that the kernel has dot products");
            let reader = Reader::Dots { multiply, prefetches_b: !budgets.fits_l2(b.matrix_bytes()) };
            return Self { panels, in_place: Some(InPlace { reader, columns: columns.len(), edge: None }) };
        }

        // A tile reads up to a ragged edge only if B is words and the tile does not pack it.
        let packs = plan.b == FormOfB::PackedByFirstStrip && job.rows.len() > kernel.mr;
        let edge_columns = if kernel.b.elements_are_words && !packs { 0 } else { columns.len() % kernel.nr };
        let read_columns = columns.len() - edge_columns;
        let whole_block =
            packs.then(|| PackedBlock::new::<Dyn>(panel_layout(Dyn(kernel.nr as i64), columns.len(), steps)));
        let edge_offset = whole_block.map_or(0, |whole| whole.panel_starts.at((read_columns, 0)) as usize);
        // SAFETY: the caller's promise.
        let edge =
            (edge_columns > 0).then(|| unsafe { pack_columns(context, block, read_columns, workspace, edge_offset) });

        // A tile that packs stores through a bare pointer, so its room is checked here.
        assert!(whole_block.map_or(0, PackedBlock::words) <= workspace.packed_b.len(), "the buffer holds a block");
        let buffer = workspace.packed_b.as_mut_ptr();
        let reader = match whole_block {
            Some(whole) => {
                let multiply = readers.multiply_and_pack.expect("the plan found that the kernel's tiles can pack");
                Reader::Packing { multiply, packed: PanelsOfB::packed(buffer, whole) }
            }
            None if plan.b == FormOfB::Streamed => Reader::Plain(readers.stream),
            None => Reader::Plain(readers.multiply),
        };
        let edge = edge.map(|edge| PanelsOfB::packed(buffer.wrapping_add(edge_offset), edge));
        Self { panels, in_place: Some(InPlace { reader, columns: read_columns, edge }) }
    }

    /// Whether the next call of [`multiply`](Self::multiply) can take only one strip.
    #[inline]
    pub(super) fn needs_single_strip(&self) -> bool {
        self.in_place.is_some()
    }

    /// Multiplies a strip by this block. If that packs the block, later strips read the packed copy.
    ///
    /// # Safety
    ///
    /// See [`Strip`]. Its B is `self.panels`, with all its columns. While [`Self::needs_single_strip`], it has the rows
    /// of one strip of the plan. The kernel is the one that the block was made for.
    #[inline]
    pub(super) unsafe fn multiply(&mut self, kernel: &Kernel<T>, strip: &Strip<T>, prefetcher: &mut Prefetcher) {
        let Some(InPlace { reader, columns, edge }) = self.in_place else {
            // SAFETY: the caller's promise, and the block is words.
            return unsafe { (kernel.multiply)(strip, prefetcher) };
        };
        let part = Strip { columns, ..*strip };
        // SAFETY: the caller's promise, as the reader's part and the edge share out the strip. If the block is being
        // packed, `new` has checked the buffer's room.
        unsafe {
            match reader {
                _ if columns == 0 => {}
                Reader::Plain(multiply) => multiply(&part),
                Reader::Dots { multiply, prefetches_b } => multiply(&part, prefetches_b),
                Reader::Packing { multiply, packed } => {
                    assert_eq!(part.rows, kernel.mr, "a tile that packs is whole");
                    multiply(&part, packed.origin.cast_mut().cast(), prefetcher)
                }
            }
            if let Some(edge) = edge {
                let rest = Strip { b: edge, c: strip.c.add(columns), columns: strip.columns - columns, ..*strip };
                (kernel.multiply)(&rest, prefetcher);
            }
        }
        if let Reader::Packing { packed, .. } = reader {
            *self = Self { panels: packed, in_place: None };
        }
    }
}

/// Packs a block of B, without its first `skipped` columns, at `offset` in the workspace's buffer.
///
/// # Safety
///
/// See [`BlockOfB::new`].
#[inline]
unsafe fn pack_columns<T>(
    Context { problem, kernel, .. }: &Context<'_, T>,
    BlockProduct { job, depth, columns }: &BlockProduct<'_>,
    skipped: usize,
    workspace: &mut Workspace<'_, T>,
    offset: usize,
) -> PackedBlock {
    let block = Block { width: columns.start + skipped..columns.end, depth: depth.clone(), batch: job.batch };
    let source = Source::new(&problem.b, problem.b.axes_as_b(), block, workspace.tables);
    // SAFETY: the caller's promise that the block lies in B.
    unsafe { (kernel.b.pack)(&source, &mut workspace.packed_b[offset..], kernel.steps(depth.len())) }
}
