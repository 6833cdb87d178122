//! Packing: a block of A or B is copied into panels of words, which a tile reads from start to end.

#![allow(unsafe_code)]

pub(super) mod format;
pub(super) mod offsets;

use std::marker::PhantomData;
use std::ops::Range;

use layout_kernel::simd::{MAX_LANES, Scalar, Vectors};
use layout_types::DynSwizzle;
use layout_types::prelude::*;
use layout_types::results::MakeLayout;

use super::microkernel::tile::count;
use super::operands::operand::{Axis, Operand};
use format::Format;
use offsets::{Offsets, Table};

/// A block to pack: `width` is M for A and N for B.
#[derive(Clone, Copy)]
pub(super) struct Source<'a> {
    /// An element is at `origin + swizzle(offset + width + depth)`.
    pub(super) origin: *const u8,
    pub(super) swizzle: DynSwizzle,
    pub(super) offset: i64,
    pub(super) width: Offsets<'a>,
    pub(super) depth: Offsets<'a>,
}

/// (`Width`, word, panel), compact: one step of the depth is `Width` consecutive words.
pub(super) type PanelLayout<Width> = MakeLayout<(Width, usize, usize)>;

/// The panels that hold a block of `width` by `words`.
#[inline(always)]
pub(super) fn panel_layout<Width: Int>(width: usize, words: usize) -> PanelLayout<Width> {
    make_layout((layout!(type Width), words, width.div_ceil(count::<Width>())))
}

/// An instance of [`pack`], which says what it needs.
pub(super) type Pack<T> = unsafe fn(&Source<'_>, &mut [T]);

/// Packs some indices of two axes, (width, depth), of one matrix of a batch.
///
/// # Safety
///
/// See [`Pack`]. The axes must be the operand's.
pub(super) unsafe fn pack_block<T>(
    pack: Pack<T>,
    (operand, batch): (&Operand, usize),
    [width, depth]: [(&Axis, &Range<usize>); 2],
    [widths, depths]: &mut [Table; 2],
    buffer: &mut [T],
) {
    let (width, depth) =
        (Offsets::new(width.0, width.1.clone(), widths), Offsets::new(depth.0, depth.1.clone(), depths));
    // SAFETY: the caller's promise that the block lies in the operand.
    unsafe {
        pack(
            &Source {
                origin: operand.origin,
                swizzle: operand.swizzle,
                offset: operand.offset + operand.batch.offset(batch),
                width,
                depth,
            },
            buffer,
        )
    }
}

/// Copies a block into panels. The last word is filled up with zeros. No tile reads what lies past the width.
///
/// # Safety
///
/// The CPU must have the instruction set, and the block must be readable elements of the format's type.
pub(super) unsafe fn pack<S: Vectors<T>, T: Scalar, F: Format<T>, Width: Int>(source: &Source<'_>, buffer: &mut [T]) {
    let layout = panel_layout::<Width>(source.width.len, source.depth.len.div_ceil(F::GROUP));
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
        // SAFETY: the caller's promise, and the view has shown that the panels fit.
        move || unsafe {
            let (width, depth, panel) = (source.width, source.depth, count::<Width>());
            if source.swizzle.bits() != 0 {
                packer.gather(0..width.len, 0..depth.len.div_ceil(F::GROUP));
            } else if width.stride != 1 && depth.stride != 1 {
                packer.scatter();
            } else if const { count::<Width>() == 1 } {
                packer.copy_lines();
            } else if const { count::<Width>().is_multiple_of(S::LANES) }
                && depth.stride == 1
                && width.run_from(0) < panel.min(width.len)
            {
                packer.transpose(simd);
            } else {
                packer.copy_steps(simd);
            }
        },
    );
}

/// Each method needs what [`pack`] does, and indices within the block.
struct Packer<'a, T, F: Format<T>, Width: Int> {
    source: &'a Source<'a>,
    from: *const F::Element,
    to: *mut T,
    layout: PanelLayout<Width>,
    format: PhantomData<F>,
}

impl<T: Scalar, F: Format<T>, Width: Int> Packer<'_, T, F, Width> {
    #[inline(always)]
    fn place(&self, index: usize, word: usize) -> isize {
        self.layout.at((index % count::<Width>(), word, index / count::<Width>())) as isize
    }

    #[inline(always)]
    fn target(&self, index: usize, word: usize) -> *mut T {
        self.to.wrapping_offset(self.place(index, word))
    }

    /// Any words, an element at a time.
    #[inline(never)]
    unsafe fn gather(&self, indices: Range<usize>, words: Range<usize>) {
        let Source { origin, swizzle, offset, width, depth } = *self.source;
        let whole =
            if swizzle.bits() == 0 { words.end.min(depth.len / F::GROUP).max(words.start) } else { words.start };
        // SAFETY: the indices are within the block.
        unsafe {
            for index in indices {
                let line = offset + width.at(index);
                let element = |offset: i64| *origin.cast::<F::Element>().wrapping_offset(offset as isize);
                for word in words.start..whole {
                    *self.target(index, word) = F::word(|part| element(line + depth.at(word * F::GROUP + part)));
                }
                for word in whole..words.end {
                    let step = |part: usize| Some(word * F::GROUP + part).filter(|&step| step < depth.len);
                    let swizzled = |step: usize| element(swizzle.apply(line + depth.at(step)));
                    *self.target(index, word) = F::word(|part| step(part).map(swizzled).unwrap_or_default());
                }
            }
        }
    }

    /// For a block without runs. Elements that are near in memory are read together, wherever they go.
    #[inline(always)]
    unsafe fn scatter(&self) {
        const NEAR: usize = 8;
        let Source { width, depth, .. } = *self.source;
        if F::GROUP > 1 {
            // SAFETY: this is the block.
            return unsafe { self.gather(0..width.len, 0..depth.len.div_ceil(F::GROUP)) };
        }
        let is_along_depth = depth.gap <= width.gap;
        let (near, far) = if is_along_depth { (depth, width) } else { (width, depth) };
        let place = |index: usize, is_step: bool| if is_step { self.place(0, index) } else { self.place(index, 0) };
        for first in (0..near.len).step_by(NEAR) {
            // Past the edge, the last element is copied again.
            let indices: [_; NEAR] = std::array::from_fn(|rank| near.ranked((first + rank).min(near.len - 1)));
            let moves = indices.map(|index| (near.at(index) as isize, place(index, is_along_depth)));
            for other in 0..far.len {
                let (from, to) = (
                    self.from.wrapping_offset(far.at(other) as isize),
                    self.to.wrapping_offset(place(other, !is_along_depth)),
                );
                for (source, target) in moves {
                    // SAFETY: the indices are within the block.
                    unsafe { *to.offset(target) = F::word(|_| *from.wrapping_offset(source)) };
                }
            }
        }
    }

    /// For panels of width 1: each is a line of the block.
    #[inline(always)]
    unsafe fn copy_lines(&self) {
        /// The runs are found once for this many lines.
        const LINES: usize = 16;
        let Source { width, depth, .. } = *self.source;
        for top in (0..width.len).step_by(LINES) {
            let (lines, mut first) = (top..width.len.min(top + LINES), 0);
            while first * F::GROUP < depth.len {
                let piece = depth.run_from(first * F::GROUP) / F::GROUP;
                // SAFETY: the indices are within the block, and the piece is a run.
                unsafe {
                    if piece == 0 {
                        self.gather(lines.clone(), first..first + 1);
                    }
                    for index in lines.clone() {
                        let from = self.from.wrapping_offset((width.at(index) + depth.at(first * F::GROUP)) as isize);
                        let line = std::slice::from_raw_parts_mut(self.target(index, first), piece);
                        for (word, target) in line.iter_mut().enumerate() {
                            *target = F::word(|part| *from.add(word * F::GROUP + part));
                        }
                    }
                }
                first += piece.max(1);
            }
        }
    }

    /// For a block that is consecutive along its width.
    #[inline(always)]
    unsafe fn copy_steps<S: Vectors<T>>(&self, simd: S) {
        /// So many lines of the source are read side by side, which the hardware can prefetch.
        const STREAMS: usize = 8;
        let (Source { width, depth, .. }, panel, words) = (*self.source, count::<Width>(), STREAMS / F::GROUP);
        let all = depth.len.div_ceil(F::GROUP);
        // SAFETY: the indices are within the block, and each run has been checked.
        unsafe {
            for first in (0..all).step_by(words) {
                // The last words overlap those before them.
                let first = if F::GROUP == 1 { first.min(all.saturating_sub(words)) } else { first };
                if (first + words) * F::GROUP > depth.len {
                    self.gather(0..width.len, first..all);
                    break;
                }
                let lines: [_; STREAMS] = std::array::from_fn(|line| depth.at(first * F::GROUP + line) as isize);
                for number in 0..width.len.div_ceil(panel) {
                    let (index, to) = (number * panel, self.to.offset(self.layout.at((0, first, number)) as isize));
                    let from = self.from.wrapping_offset(width.at(index) as isize);
                    let (len, run) = (panel.min(width.len - index), width.run_from(index));
                    let (line, step) =
                        (|line: usize| from.wrapping_offset(lines[line]), |word| to.offset(self.place(0, word)));
                    if run >= panel {
                        for word in 0..words {
                            if const { F::VERBATIM && F::GROUP == 1 } {
                                step(word).copy_from_nonoverlapping(line(word).cast(), panel);
                                continue;
                            }
                            // Loads that all come before the stores can be vectorised.
                            let mut converted = Fragment::<T, MakeLayout<Width>>::filled(T::ZERO);
                            for (place, target) in converted.as_mut_slice().iter_mut().enumerate() {
                                *target = F::word(|part| *line(word * F::GROUP + part).add(place));
                            }
                            step(word).copy_from_nonoverlapping(converted.as_slice().as_ptr(), panel);
                        }
                    } else if const { F::VERBATIM && F::GROUP == 1 } && run >= len {
                        for lane in (0..len).step_by(S::LANES) {
                            let count = S::LANES.min(len - lane);
                            for word in 0..words {
                                let (vector, to) =
                                    (simd.load_first(line(word).add(lane).cast(), count), step(word).add(lane));
                                if panel.is_multiple_of(S::LANES) {
                                    simd.store(to, vector)
                                } else {
                                    simd.store_first(to, count, vector)
                                }
                            }
                        }
                    } else {
                        self.gather(index..index + len, first..first + words);
                    }
                }
            }
        }
    }

    /// For a block that is consecutive along its depth: squares of words are transposed in registers.
    #[inline(always)]
    unsafe fn transpose<S: Vectors<T>>(&self, simd: S) {
        let Source { width, depth, .. } = *self.source;
        let words = depth.len.div_ceil(F::GROUP);
        for index in (0..width.len).step_by(S::LANES) {
            let mut lines = [self.from; MAX_LANES];
            for (lane, line) in lines[..S::LANES].iter_mut().enumerate() {
                // Past the edge, the last line is read again.
                *line = line.wrapping_offset(width.at((index + lane).min(width.len - 1)) as isize);
            }
            for first in (0..words).step_by(S::LANES) {
                // The last square overlaps the one before it.
                let first = if F::GROUP == 1 { first.min(words.saturating_sub(S::LANES)) } else { first };
                // SAFETY: the indices are within the block, the run has been checked, and a panel is whole vectors.
                unsafe {
                    if depth.run_from(first * F::GROUP) < S::LANES * F::GROUP {
                        self.gather(index..width.len.min(index + S::LANES), first..words.min(first + S::LANES));
                        continue;
                    }
                    let (mut square, step) = ([simd.splat(T::ZERO); MAX_LANES], depth.at(first * F::GROUP) as isize);
                    for lane in 0..S::LANES {
                        let from = lines[lane].wrapping_offset(step);
                        square[lane] = if F::VERBATIM {
                            simd.load(from.cast())
                        } else {
                            simd.gather(
                                #[inline(always)]
                                |word| F::word(|part| *from.add(word * F::GROUP + part)),
                            )
                        };
                    }
                    simd.transpose(&mut square);
                    let to = self.target(index, first);
                    for (word, &vector) in square[..S::LANES].iter().enumerate() {
                        simd.store(to.offset(self.layout.at((0, word, 0)) as isize), vector);
                    }
                }
            }
        }
    }
}
