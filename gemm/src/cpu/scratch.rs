//! The memory that a thread packs into. It grows to the block sizes at most, and is kept for the next product.
//!
//! A thread reserves all that it needs before it writes to C, so a lack of memory leaves C untouched.

#![allow(unsafe_code)]

use std::cell::RefCell;

use super::offsets::Table;
use crate::Error;
use crate::scalar::Scalar;
use crate::simd::CACHE_LINE;

/// No vector straddles two of these.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub(super) struct Line([u8; CACHE_LINE]);

impl Line {
    pub(super) const ZEROS: Self = Self([0; CACHE_LINE]);
}

/// Lines as elements.
pub(super) fn elements<T: super::element::Sealed>(lines: &mut [Line]) -> &mut [T] {
    // SAFETY: every bit pattern is an element, and a line is aligned for all of them.
    unsafe { std::slice::from_raw_parts_mut(lines.as_mut_ptr().cast(), size_of_val(lines) / size_of::<T>()) }
}

/// An allocation failed.
#[derive(Clone, Copy, Debug)]
pub(crate) struct OutOfMemory {
    bytes: usize,
}

impl From<OutOfMemory> for Error {
    fn from(OutOfMemory { bytes }: OutOfMemory) -> Self {
        Self::OutOfMemory { bytes }
    }
}

/// Gives `vector` room for `len` elements. If it has to grow, its elements are dropped.
#[inline]
pub(super) fn make_room<T>(vector: &mut Vec<T>, len: usize) -> Result<(), OutOfMemory> {
    if vector.capacity() >= len {
        return Ok(());
    }
    // The old memory is freed first, so that the two are never needed at once.
    *vector = Vec::new();
    vector.try_reserve_exact(len).map_err(|_| OutOfMemory { bytes: len.saturating_mul(size_of::<T>()) })
}

pub(super) struct Scratch {
    lines: Vec<Line>,
    /// For the offsets of a block's width and of its depth, where those are nested.
    pub(super) tables: [Table; 2],
}

thread_local!(static KEPT: RefCell<Scratch> = const { RefCell::new(Scratch::EMPTY) });

impl Scratch {
    const EMPTY: Self = Self { lines: Vec::new(), tables: [Table::EMPTY; 2] };

    /// Lends the thread's memory to `work`. A product that starts within that, from the user's closure, gets its own,
    /// and so does a thread that is ending.
    #[inline]
    pub(super) fn with<R>(mut work: impl FnMut(&mut Self) -> R) -> R {
        let with_kept = KEPT.try_with(|kept| kept.try_borrow_mut().ok().map(|mut scratch| work(&mut scratch)));
        with_kept.ok().flatten().unwrap_or_else(|| Self::with_new(&mut work))
    }

    #[cold]
    fn with_new<R>(work: &mut dyn FnMut(&mut Self) -> R) -> R {
        work(&mut { Self::EMPTY })
    }

    /// Makes room for buffers of `T` with these lengths.
    #[inline]
    pub(super) fn reserve<T, const N: usize>(&mut self, lengths: [usize; N]) -> Result<(), OutOfMemory> {
        let count = lengths.map(lines_for::<T>).iter().sum();
        if self.lines.len() < count {
            make_room(&mut self.lines, count)?;
            self.lines.resize(count, Line::ZEROS);
        }
        Ok(())
    }

    /// The buffers that were [reserved](Self::reserve), each starting on a cache line, and the tables.
    pub(super) fn split<T: Scalar + super::element::Sealed, const N: usize>(
        &mut self,
        lengths: [usize; N],
    ) -> ([&mut [T]; N], &mut [Table; 2]) {
        let mut rest = &mut self.lines[..];
        let take = |len| elements(rest.split_off_mut(..lines_for::<T>(len)).expect("the buffers were reserved"));
        (lengths.map(take), &mut self.tables)
    }
}

#[inline]
fn lines_for<T>(len: usize) -> usize {
    (len * size_of::<T>()).div_ceil(CACHE_LINE)
}
