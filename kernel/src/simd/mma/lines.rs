//! Vectors that lie along one mode of a matrix: along N in B and in C.

use layout_types::prelude::*;

use crate::simd::raw::{Scalar, Vectors};

/// A matrix's layout, whose vectors run along the mode `MODE`. The other mode numbers its lines.
#[derive(Clone, Copy)]
pub(super) struct Lines<L, const MODE: usize>(pub(super) L);

/// The elements of a line that one vector holds: `count` from `start` on, which is at least one and at most a vector.
#[derive(Clone, Copy)]
pub(super) struct Piece {
    pub(super) line: usize,
    pub(super) start: usize,
    pub(super) count: usize,
    /// Whether they follow one another in memory.
    pub(super) is_consecutive: bool,
}

impl<L: Layout, const MODE: usize> Lines<L, MODE> {
    #[inline(always)]
    fn offset(self, line: usize, place: usize) -> isize {
        self.0.at(if MODE == 0 { (place, line) } else { (line, place) }) as isize
    }

    /// Whether the elements of a vector follow one another in memory. That is so if a whole line's do. If vectors start
    /// at multiples of `lanes`, it is enough that a line is made of such runs, as it is in packed panels.
    #[inline(always)]
    pub(super) fn has_consecutive_vectors(self, lanes: usize, are_aligned: bool) -> bool {
        let mut is_one_run = true;
        let mut run = 1;
        self.0.for_each_leaf(
            #[inline(always)]
            |mode, leaf| {
                if mode == MODE && leaf.extent > 1 {
                    is_one_run &= leaf.stride == run;
                    run = if is_one_run { run.wrapping_mul(leaf.extent) } else { run };
                }
            },
        );
        let (swizzle, _) = self.0.swizzle_and_offset();
        swizzle.bits() == 0 && (is_one_run || (are_aligned && run % lanes as i64 == 0))
    }

    /// Any lanes past the piece repeat its last element, so that they raise no floating-point flag that its own lane
    /// does not.
    ///
    /// # Safety
    ///
    /// `origin` must be that of a view with this layout, and the piece must lie in the view.
    #[inline(always)]
    pub(super) unsafe fn load<T: Scalar, R: Vectors<T>>(self, simd: R, origin: *const T, piece: Piece) -> R::Vector {
        let Piece { line, start, count, is_consecutive } = piece;
        if count == R::LANES && is_consecutive {
            // SAFETY: the caller's promise.
            return unsafe { simd.load(origin.wrapping_offset(self.offset(line, start))) };
        }
        let vector = simd.gather(
            #[inline(always)]
            // SAFETY: the caller's promise.
            |lane| unsafe { *origin.wrapping_offset(self.offset(line, start + lane.min(count - 1))) },
        );
        if count < R::LANES { simd.all_lanes(vector) } else { vector }
    }

    /// # Safety
    ///
    /// `origin` must be that of a mutable view with this layout, and the piece must lie in the view.
    #[inline(always)]
    #[allow(clippy::needless_range_loop)]
    pub(super) unsafe fn store<T: Scalar, R: Vectors<T>>(
        self,
        simd: R,
        origin: *mut T,
        piece: Piece,
        vector: R::Vector,
    ) {
        let Piece { line, start, count, is_consecutive } = piece;
        if count == R::LANES && is_consecutive {
            // SAFETY: the caller's promise.
            return unsafe { simd.store(origin.wrapping_offset(self.offset(line, start)), vector) };
        }
        let lanes = simd.lanes(vector);
        // A loop up to `count` would become a `memcpy`, which takes the vector through the stack.
        for lane in 0..R::LANES {
            if lane < count {
                // SAFETY: the caller's promise.
                unsafe { *origin.wrapping_offset(self.offset(line, start + lane)) = lanes[lane] };
            }
        }
    }
}

/// The edges of a C whose extents are known only at run time.
impl<L: Layout> Lines<L, 1> {
    /// What the matrix has of a whole vector that starts at a multiple of its lanes.
    #[inline(always)]
    pub(super) fn clip(self, whole: Piece) -> Option<Piece> {
        let [rows, columns] = self.0.extents();
        let count = whole.count.min(columns.saturating_sub(whole.start));
        let is_consecutive = self.has_consecutive_vectors(whole.count, true);
        if whole.line < rows && count > 0 { Some(Piece { count, is_consecutive, ..whole }) } else { None }
    }

    /// Any lanes past the piece are zero.
    ///
    /// # Safety
    ///
    /// As for [`load`](Self::load).
    #[inline(always)]
    pub(super) unsafe fn load_clipped<T: Scalar, R: Vectors<T>>(
        self,
        simd: R,
        origin: *const T,
        piece: Piece,
    ) -> R::Vector {
        let Piece { line, start, count, is_consecutive } = piece;
        // SAFETY: the caller's promise.
        unsafe {
            if is_consecutive {
                return simd.load_first(origin.wrapping_offset(self.offset(line, start)), count);
            }
            simd.gather(
                |lane| if lane < count { *origin.wrapping_offset(self.offset(line, start + lane)) } else { T::ZERO },
            )
        }
    }

    /// # Safety
    ///
    /// As for [`store`](Self::store).
    #[inline(always)]
    pub(super) unsafe fn store_clipped<T: Scalar, R: Vectors<T>>(
        self,
        simd: R,
        origin: *mut T,
        piece: Piece,
        vector: R::Vector,
    ) {
        // SAFETY: the caller's promise.
        unsafe {
            if piece.is_consecutive {
                simd.store_first(origin.wrapping_offset(self.offset(piece.line, piece.start)), piece.count, vector);
            } else {
                self.store(simd, origin, piece, vector);
            }
        }
    }
}
