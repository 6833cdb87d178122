//! Access patterns: which strides of A and B a tile knows at compile time, and whether it also prefetches or packs.
//!
//! A static stride becomes a displacement in the tile's loads, and so needs no register and no instruction.

use layout_types::prelude::*;

use super::Microkernel;
use super::prefetch::{Burst, Prefetcher};
use crate::cpu::operands::panels::{IndexStride, StepStride};
use crate::product::Matrix;

/// How a tile reads its operands. A strip's layouts are cast to `A` and `B`, which checks their static strides.
pub(super) trait AccessPattern<K: Microkernel> {
    /// (row, step).
    type A: Layout;
    /// (step, column), as in [`PanelsOfB`](super::strip::PanelsOfB).
    type B: Layout;
    /// Whether the columns may end within a vector.
    const IS_RAGGED: bool = false;
    /// Whether the loop over K has prefetch instructions.
    const PREFETCHES: bool = false;

    /// The next run of the unrolled loop over K, of 1 to `most` iterations.
    #[inline(always)]
    fn next_burst(&mut self, most: usize) -> Burst {
        Burst { iterations: most, address: std::ptr::null(), stride: 0 }
    }

    /// Whether a tile prefetches its part of C before it multiplies.
    #[inline(always)]
    fn prefetches_c(&self) -> bool {
        false
    }

    /// Where the tile stores the next step of B, if it packs B. The tile advances this pointer.
    #[inline(always)]
    fn packed_b(&mut self) -> Option<&mut *mut K::Word> {
        None
    }
}

/// Whether a mode of a matrix has a static stride.
pub(super) const fn has_static_stride<L: Layout, Mode: Int>() -> bool {
    size_of::<<L::Get<Mode> as Layout>::Stride>() == 0
}

type RowMajor = Layout!((?, ?):(?, 1));
/// One micro-panel of A.
type PackedA<K> = InPanel<IndexStride<<K as Microkernel>::Rows>, StepStride<<K as Microkernel>::Rows>>;
type InPanel<Index, Step> = Layout!((?, ?):(type Index, type Step));
/// The micro-panels of B. The distance between them depends on the block's depth.
type PackedB<K> = Layout!((?, ?):(type StepStride<<K as Microkernel>::Columns>, ?));

/// No stride is static.
pub(super) struct AnyStrides;

impl<K: Microkernel> AccessPattern<K> for AnyStrides {
    type A = Matrix;
    type B = Matrix;
    const IS_RAGGED: bool = true;
}

/// Each row of A is consecutive.
pub(super) struct RowMajorA;

impl<K: Microkernel> AccessPattern<K> for RowMajorA {
    type A = RowMajor;
    type B = Matrix;
    const IS_RAGGED: bool = true;
}

/// Each row of A is consecutive, and B is packed.
pub(super) struct RowMajorAPackedB;

impl<K: Microkernel> AccessPattern<K> for RowMajorAPackedB {
    type A = RowMajor;
    type B = PackedB<K>;
}

/// A and B are in micro-panels, as they always are in BLIS.
pub(super) struct BothPacked;

impl<K: Microkernel> AccessPattern<K> for BothPacked {
    type A = PackedA<K>;
    type B = PackedB<K>;
}

/// No stride is static, and each vector that is loaded from B is also stored in a packed micro-panel.
pub(super) struct PackingB<T> {
    pub(super) next_step: *mut T,
}

impl<K: Microkernel> AccessPattern<K> for PackingB<K::Word> {
    type A = Matrix;
    type B = Matrix;

    #[inline(always)]
    fn packed_b(&mut self) -> Option<&mut *mut K::Word> {
        Some(&mut self.next_step)
    }
}

/// Another pattern, with prefetches for the strips that come later.
pub(super) struct Prefetching<'a, P> {
    pub(super) pattern: P,
    pub(super) prefetcher: &'a mut Prefetcher,
}

impl<K: Microkernel, P: AccessPattern<K>> AccessPattern<K> for Prefetching<'_, P> {
    type A = P::A;
    type B = P::B;
    const IS_RAGGED: bool = P::IS_RAGGED;
    const PREFETCHES: bool = true;

    #[inline(always)]
    fn next_burst(&mut self, most: usize) -> Burst {
        self.prefetcher.next_burst(most)
    }

    #[inline(always)]
    fn prefetches_c(&self) -> bool {
        self.prefetcher.prefetches_c
    }

    #[inline(always)]
    fn packed_b(&mut self) -> Option<&mut *mut K::Word> {
        self.pattern.packed_b()
    }
}
