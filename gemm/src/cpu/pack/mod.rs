//! Packing: a block of A or B is copied into [micro-panels](super::operands::panels) of words, which a tile reads from
//! start to end.

#![allow(unsafe_code)]

pub(super) mod format;
pub(super) mod offsets;
pub(super) mod source;

use std::marker::PhantomData;
use std::ops::Range;

use layout_kernel::simd::raw::{MAX_LANES, Scalar, Vectors};
use layout_types::prelude::*;

use super::operands::panels::{PackedBlock, PanelLayout, count, panel_layout};
use format::Format;
use source::Source;

/// An instance of [`pack_padded`].
pub(super) type PackPadded<T> = unsafe fn(&Source<'_>, &mut [T], usize) -> PackedBlock;

/// Copies a block into micro-panels of `Width` and of `steps` steps, and returns the layouts through which to read them.
///
/// The depth is padded with zeros, to whole words and then to `steps`. Unlike in BLIS, the last micro-panel is not padded:
/// no tile reads past the block's width.
///
/// # Safety
///
/// The CPU must have the instruction set, and the block must be readable elements of the format's type.
pub(super) unsafe fn pack_padded<S: Vectors<T>, T: Scalar, F: Format<T>, Width: Int>(
    source: &Source<'_>,
    buffer: &mut [T],
    steps: usize,
) -> PackedBlock {
    let layout = panel_layout(layout!(type Width), source.width.len, steps);
    let filled = source.depth.len.div_ceil(F::WORD_LEN);
    assert!(filled <= steps, "the micro-panels are as deep as the block");
    if filled < steps {
        let [_, _, panels] = layout.extents();
        for panel in 0..panels {
            buffer[layout.at((0, filled, panel)) as usize..][..(steps - filled) * count::<Width>()].fill(T::ZERO);
        }
    }
    let mut panels = ViewMut::new(buffer, layout).expect("the buffer holds the largest block");
    // SAFETY: the caller's promise.
    let simd = unsafe { S::assumed() };
    let packer = Packer::<T, F, Width> {
        source,
        from: source.origin.cast::<F::Element>().wrapping_offset(source.offset as isize),
        to: panels.as_mut_ptr(),
        layout,
        format: PhantomData,
    };
    simd.enable(
        #[inline(always)]
        // SAFETY: the caller's promise, and the view has shown that the micro-panels fit.
        move || unsafe {
            let Source { width, depth, swizzle, .. } = *source;
            if swizzle.bits() != 0 {
                packer.gather(0..width.len, 0..packer.steps());
            } else if width.stride != 1 && depth.stride != 1 {
                packer.copy_in_memory_order();
            } else if const { count::<Width>() == 1 } {
                packer.copy_along_depth();
            } else if const { count::<Width>().is_multiple_of(S::LANES) }
                && depth.stride == 1
                && width.consecutive_from(0) < count::<Width>().min(width.len)
            {
                packer.transpose(simd);
            } else {
                packer.copy_along_width(simd);
            }
        },
    );
    PackedBlock::new::<Width>(layout)
}

/// The ways to pack a block. An index counts along the block's width, and a step is one word of its depth.
///
/// Each unsafe method relies on the promises of [`pack_padded`], and on its indices and steps lying within the block. Only
/// [`gather`](Self::gather) applies a swizzle.
struct Packer<'a, T, F: Format<T>, Width: Int> {
    source: &'a Source<'a>,
    /// The source's origin, with its offset added.
    from: *const F::Element,
    to: *mut T,
    layout: PanelLayout<Width>,
    format: PhantomData<F>,
}

/// The lines of the source that [`Packer::copy_along_width`] reads side by side, which is as many as the hardware
/// prefetches well. A line is the whole width for one element of the depth.
const STREAMS: usize = 8;

impl<T: Scalar, F: Format<T>, Width: Int> Packer<'_, T, F, Width> {
    /// The steps that [`STREAMS`] lines make.
    const STEPS_AT_ONCE: usize = STREAMS / F::WORD_LEN;

    #[inline(always)]
    fn steps(&self) -> usize {
        self.source.depth.len.div_ceil(F::WORD_LEN)
    }

    #[inline(always)]
    fn packed_offset(&self, index: usize, step: usize) -> isize {
        self.layout.at((index % count::<Width>(), step, index / count::<Width>())) as isize
    }

    #[inline(always)]
    fn target(&self, index: usize, step: usize) -> *mut T {
        self.to.wrapping_offset(self.packed_offset(index, step))
    }

    /// Packs any part of any block, an element at a time. The other methods leave their edges to this one.
    #[inline(never)]
    unsafe fn gather(&self, indices: Range<usize>, steps: Range<usize>) {
        let Source { origin, swizzle, offset, width, depth } = *self.source;
        // The steps before this one need neither a swizzle nor zeros.
        let plain_end =
            if swizzle.bits() == 0 { steps.end.min(depth.len / F::WORD_LEN).max(steps.start) } else { steps.start };
        // SAFETY: the caller's promise, and no element past the depth is read.
        unsafe {
            for index in indices {
                let start = offset + width.at(index);
                let element = |offset: i64| *origin.cast::<F::Element>().wrapping_offset(offset as isize);
                for step in steps.start..plain_end {
                    *self.target(index, step) = F::word(|part| element(start + depth.at(step * F::WORD_LEN + part)));
                }
                for step in plain_end..steps.end {
                    *self.target(index, step) = F::word(|part| match step * F::WORD_LEN + part {
                        k if k < depth.len => element(swizzle.apply(start + depth.at(k))),
                        _ => Default::default(),
                    });
                }
            }
        }
    }

    /// For a block that is consecutive along neither axis. Elements that are near in memory are read together, wherever
    /// they are packed.
    #[inline(always)]
    unsafe fn copy_in_memory_order(&self) {
        /// The offsets of this many neighbours are looked up once, and then serve all of the other axis.
        const AT_ONCE: usize = 8;
        let Source { width, depth, .. } = *self.source;
        if F::WORD_LEN > 1 {
            // SAFETY: this is the block.
            return unsafe { self.gather(0..width.len, 0..self.steps()) };
        }
        let is_depth_inner = depth.least_stride <= width.least_stride;
        let (inner, outer) = if is_depth_inner { (depth, width) } else { (width, depth) };
        let packed_offset = |along: usize, is_depth: bool| {
            if is_depth { self.packed_offset(0, along) } else { self.packed_offset(along, 0) }
        };
        for first in (0..inner.len).step_by(AT_ONCE) {
            // Past the edge, the last element is copied again.
            let neighbours: [_; AT_ONCE] =
                std::array::from_fn(|nth| inner.nth_in_memory((first + nth).min(inner.len - 1)));
            let moves = neighbours.map(|along| (inner.at(along) as isize, packed_offset(along, is_depth_inner)));
            for along in 0..outer.len {
                let from = self.from.wrapping_offset(outer.at(along) as isize);
                let to = self.to.wrapping_offset(packed_offset(along, !is_depth_inner));
                for (source, target) in moves {
                    // SAFETY: both coordinates are within the block.
                    unsafe { *to.offset(target) = F::word(|_| *from.wrapping_offset(source)) };
                }
            }
        }
    }

    /// For micro-panels of width 1, each of which is a row of A.
    #[inline(always)]
    unsafe fn copy_along_depth(&self) {
        /// The runs of the depth are looked up once for this many rows.
        const ROWS_AT_ONCE: usize = 16;
        let Source { width, depth, .. } = *self.source;
        for top in (0..width.len).step_by(ROWS_AT_ONCE) {
            let rows = top..width.len.min(top + ROWS_AT_ONCE);
            let mut first = 0;
            while first * F::WORD_LEN < depth.len {
                let run_steps = depth.consecutive_from(first * F::WORD_LEN) / F::WORD_LEN;
                // SAFETY: the rows and the steps are within the block, and the elements of `run_steps` are consecutive.
                unsafe {
                    if run_steps == 0 {
                        self.gather(rows.clone(), first..first + 1);
                    }
                    for row in rows.clone() {
                        let from = self.from.wrapping_offset((width.at(row) + depth.at(first * F::WORD_LEN)) as isize);
                        let words = std::slice::from_raw_parts_mut(self.target(row, first), run_steps);
                        for (step, word) in words.iter_mut().enumerate() {
                            *word = F::word(|part| *from.add(step * F::WORD_LEN + part));
                        }
                    }
                }
                first += run_steps.max(1);
            }
        }
    }

    /// For a block that is consecutive along its width. It packs a few steps of every micro-panel at a time.
    #[inline(always)]
    unsafe fn copy_along_width<S: Vectors<T>>(&self, simd: S) {
        let Source { width, depth, .. } = *self.source;
        let panel_width = count::<Width>();
        let steps = self.steps();
        // SAFETY: the indices and the steps are within the block, and each copy has been shown to be consecutive.
        unsafe {
            for first in (0..steps).step_by(Self::STEPS_AT_ONCE) {
                // The last steps overlap those before them, unless the last word may need zeros.
                let first = if F::WORD_LEN == 1 { first.min(steps.saturating_sub(Self::STEPS_AT_ONCE)) } else { first };
                if (first + Self::STEPS_AT_ONCE) * F::WORD_LEN > depth.len {
                    self.gather(0..width.len, first..steps);
                    break;
                }
                let lines: [_; STREAMS] = std::array::from_fn(|line| depth.at(first * F::WORD_LEN + line) as isize);
                for panel in 0..width.len.div_ceil(panel_width) {
                    let index = panel * panel_width;
                    let len = panel_width.min(width.len - index);
                    let from = self.from.wrapping_offset(width.at(index) as isize);
                    let to = self.to.offset(self.layout.at((0, first, panel)) as isize);
                    let consecutive = width.consecutive_from(index);
                    if consecutive >= panel_width {
                        self.copy_whole_steps(simd, from, &lines, to);
                    } else if const { F::ELEMENTS_ARE_WORDS } && consecutive >= len {
                        self.copy_ragged_steps(simd, from, &lines, to, len);
                    } else if const { F::WORD_LEN > 1 && count::<Width>() > 16 } && consecutive >= len && len >= 16 {
                        self.join_ragged_steps::<16>(from, &lines, to, len);
                    } else if const { F::WORD_LEN > 1 } && consecutive >= len && len >= 4 {
                        self.join_ragged_steps::<4>(from, &lines, to, len);
                    } else {
                        self.gather(index..index + len, first..first + Self::STEPS_AT_ONCE);
                    }
                }
            }
        }
    }

    /// Packs [`Self::STEPS_AT_ONCE`] steps of one micro-panel at `to`. Each of `lines` is the offset from `from` of
    /// `Width` consecutive elements.
    #[inline(always)]
    unsafe fn copy_whole_steps<S: Vectors<T>>(
        &self,
        simd: S,
        from: *const F::Element,
        lines: &[isize; STREAMS],
        to: *mut T,
    ) {
        // SAFETY: the caller's promise.
        unsafe {
            for step in 0..Self::STEPS_AT_ONCE {
                let to = to.offset(self.packed_offset(0, step));
                let line = |part: usize| from.wrapping_offset(lines[step * F::WORD_LEN + part]);
                if const { F::ELEMENTS_ARE_WORDS } {
                    to.copy_from_nonoverlapping(line(0).cast(), count::<Width>());
                    continue;
                }
                for first in (0..count::<Width>().div_ceil(S::LANES)).map(|vector| vector * S::LANES) {
                    let lanes = S::LANES.min(count::<Width>() - first);
                    let words = simd.gather(
                        #[inline(always)]
                        |lane| if lane < lanes { F::word(|part| *line(part).add(first + lane)) } else { T::ZERO },
                    );
                    if lanes == S::LANES {
                        simd.store(to.add(first), words)
                    } else {
                        simd.store_first(to.add(first), lanes, words)
                    }
                }
            }
        }
    }

    /// [`copy_whole_steps`](Self::copy_whole_steps) for a last micro-panel of only `len` indices, whose words have several
    /// elements. It makes `CHUNK` words at a time, which is at most `len`. The last chunk overlaps the one before it.
    #[inline(always)]
    unsafe fn join_ragged_steps<const CHUNK: usize>(
        &self,
        from: *const F::Element,
        lines: &[isize; STREAMS],
        to: *mut T,
        len: usize,
    ) {
        for first in (0..len.div_ceil(CHUNK)).map(|chunk| (chunk * CHUNK).min(len - CHUNK)) {
            for step in 0..Self::STEPS_AT_ONCE {
                let line = |part: usize| from.wrapping_offset(lines[step * F::WORD_LEN + part]).wrapping_add(first);
                let mut words = [T::ZERO; CHUNK];
                // SAFETY: the caller's promise, and the chunk ends within `len`.
                unsafe {
                    for (index, word) in words.iter_mut().enumerate() {
                        *word = F::word(|part| *line(part).add(index));
                    }
                    to.offset(self.packed_offset(0, step)).add(first).cast::<[T; CHUNK]>().write(words);
                }
            }
        }
    }

    /// [`copy_whole_steps`](Self::copy_whole_steps) for a last micro-panel of only `len` elements, which are words.
    #[inline(always)]
    unsafe fn copy_ragged_steps<S: Vectors<T>>(
        &self,
        simd: S,
        from: *const F::Element,
        lines: &[isize; STREAMS],
        to: *mut T,
        len: usize,
    ) {
        for index in (0..len).step_by(S::LANES) {
            let lanes = S::LANES.min(len - index);
            for (step, &line) in lines.iter().enumerate() {
                // SAFETY: the caller's promise. A whole vector is stored only where the micro-panel has room for one.
                unsafe {
                    let vector = simd.load_first(from.wrapping_offset(line).add(index).cast(), lanes);
                    let to = to.offset(self.packed_offset(0, step)).add(index);
                    if count::<Width>().is_multiple_of(S::LANES) {
                        simd.store(to, vector)
                    } else {
                        simd.store_first(to, lanes, vector)
                    }
                }
            }
        }
    }

    /// For a block that is consecutive along its depth, and micro-panels of whole vectors. Squares of `LANES` indices
    /// by `LANES` steps are transposed in registers.
    #[inline(always)]
    unsafe fn transpose<S: Vectors<T>>(&self, simd: S) {
        let Source { width, depth, .. } = *self.source;
        let steps = self.steps();
        // A block that is shallower than a square is loaded with masks, if that is faster than gathering it.
        let is_shallow = F::ELEMENTS_ARE_WORDS && (S::LANES / 4..S::LANES).contains(&steps);
        let square_steps = if is_shallow { steps } else { S::LANES };
        for index in (0..width.len).step_by(S::LANES) {
            let mut starts = [self.from; MAX_LANES];
            for (lane, start) in starts[..S::LANES].iter_mut().enumerate() {
                // Past the edge, the last index is read again.
                *start = start.wrapping_offset(width.at((index + lane).min(width.len - 1)) as isize);
            }
            for first in (0..steps).step_by(S::LANES) {
                // The last square overlaps the one before it, unless the last word may need zeros.
                let first = if F::WORD_LEN == 1 { first.min(steps.saturating_sub(S::LANES)) } else { first };
                // SAFETY: the indices and the steps are within the block, the square's steps have been shown to be
                // consecutive, and a micro-panel has room for whole vectors.
                unsafe {
                    if depth.consecutive_from(first * F::WORD_LEN) < square_steps * F::WORD_LEN {
                        self.gather(index..width.len.min(index + S::LANES), first..steps.min(first + S::LANES));
                        continue;
                    }
                    let depth_offset = depth.at(first * F::WORD_LEN) as isize;
                    let mut square = [simd.splat(T::ZERO); MAX_LANES];
                    for lane in 0..S::LANES {
                        let from = starts[lane].wrapping_offset(depth_offset);
                        square[lane] = if is_shallow {
                            simd.load_first(from.cast(), steps)
                        } else if F::IS_VERBATIM {
                            simd.load(from.cast())
                        } else {
                            simd.gather(
                                #[inline(always)]
                                |step| F::word(|part| *from.add(step * F::WORD_LEN + part)),
                            )
                        };
                    }
                    simd.transpose(&mut square);
                    let to = self.target(index, first);
                    for (step, &vector) in square[..S::LANES].iter().enumerate() {
                        if step < square_steps {
                            simd.store(to.offset(self.packed_offset(0, step)), vector);
                        }
                    }
                }
            }
        }
    }
}
