//! What a tile knows of its operands' strides, and what else it does at each step.

use layout_types::prelude::*;

use super::prefetch::Ahead;
use super::tile::Microkernel;
use crate::product::Matrix;

pub(crate) trait Walk<K: Microkernel> {
    /// (row, step).
    type A: Layout;
    /// (step, column).
    type B: Layout;
    /// Whether the last panel may be cut short.
    const IS_RAGGED: bool = false;
    const FETCHES: bool = false;

    /// What to fetch meanwhile.
    #[inline(always)]
    fn ahead(&mut self) -> Option<&mut Ahead> {
        None
    }

    /// Where the next step of B is to be packed.
    #[inline(always)]
    fn kept(&mut self) -> Option<&mut *mut K::Sum> {
        None
    }
}

/// Whether a mode of a matrix has a static stride.
pub(crate) const fn is_static<L: Layout, Mode: Int>() -> bool {
    size_of::<<L::Get<Mode> as Layout>::Stride>() == 0
}

macro_rules! walks {
    ($($(#[$doc:meta])* $name:ident: $a:ty, $b:ty, $is_ragged:expr;)*) => {$(
        $(#[$doc])*
        pub(crate) struct $name;

        impl<K: Microkernel> Walk<K> for $name {
            type A = $a;
            type B = $b;
            const IS_RAGGED: bool = $is_ragged;
        }
    )*};
}

/// Panels of NR columns, in which a step follows the one before it.
type Packed<K> = Layout!((?, ?):(type <K as Microkernel>::Columns, ?));

walks! {
    /// Any strides.
    Strided: Matrix, Matrix, true;
    /// Each row of A is consecutive.
    Lines: Layout!((?, ?):(?, 1)), Matrix, true;
    /// B is packed too.
    PackedLines: Layout!((?, ?):(?, 1)), Packed<K>, false;
    /// A and B are in panels.
    PackedPanels: Layout!((?, ?):(1, type K::Rows)), Packed<K>, false;
}

/// A walk that also fetches what later strips need.
pub(crate) struct Fetching<'a, W>(pub(crate) W, pub(crate) &'a mut Ahead);

impl<K: Microkernel, W: Walk<K>> Walk<K> for Fetching<'_, W> {
    type A = W::A;
    type B = W::B;
    const IS_RAGGED: bool = W::IS_RAGGED;
    const FETCHES: bool = true;

    #[inline(always)]
    fn ahead(&mut self) -> Option<&mut Ahead> {
        Some(self.1)
    }

    #[inline(always)]
    fn kept(&mut self) -> Option<&mut *mut K::Sum> {
        self.0.kept()
    }
}

/// A walk over whole panels with any strides, which packs B to this address.
pub(crate) struct Keeping<T>(pub(crate) *mut T);

impl<K: Microkernel> Walk<K> for Keeping<K::Sum> {
    type A = Matrix;
    type B = Matrix;

    #[inline(always)]
    fn kept(&mut self) -> Option<&mut *mut K::Sum> {
        Some(&mut self.0)
    }
}
