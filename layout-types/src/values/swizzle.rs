//! Swizzles, and layouts under one.

use layout_core::DynSwizzle;

use super::structure::{Strided, Structure};
use super::tree::is;
use crate::Int;
use crate::type_level::operand::Describe;
use crate::type_level::{NIL, cons, layout, swizzle};

/// `Sw<Bits,Base,Shift>`: xors the `Bits` bits from bit `Base + Shift` into those from bit `Base`. With a negative
/// `Shift`, the lower field is xored into the upper.
///
/// ```
/// use layout_types::prelude::*;
///
/// let swizzle = layout!(Sw<3, 3, 3>);
/// assert_eq!(swizzle.apply(203), 211);
/// assert_eq!(swizzle.composition(layout!((8, 64):(64, 1))).at((1, 0)), 72);
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Swizzle<Bits, Base, Shift>(pub(crate) Bits, pub(crate) Base, pub(crate) Shift);

/// Any `Swizzle`, as a bound with no parameters.
pub trait SwizzleType: Describe + Eq + core::hash::Hash {
    /// `None` unless the numbers are static and valid.
    const NUMBERS: Option<DynSwizzle>;
}

impl<Bits: Int, Base: Int, Shift: Int> SwizzleType for Swizzle<Bits, Base, Shift> {
    const NUMBERS: Option<DynSwizzle> = match (Bits::STATIC, Base::STATIC, Shift::STATIC) {
        (Some(bits), Some(base), Some(shift)) => DynSwizzle::checked(bits, base, shift),
        _ => None,
    };
}

impl<Bits: Int, Base: Int, Shift: Int> Describe for Swizzle<Bits, Base, Shift> {
    type Term = swizzle<Bits::Term, cons<Base::Term, cons<Shift::Term, NIL>>>;
    fields!([Self(bits, base, shift)] bits: Bits, base: Base, shift: Shift);
}

impl<Bits: Int, Base: Int, Shift: Int> Swizzle<Bits, Base, Shift> {
    /// The swizzled offset. **Law:** applying a swizzle twice changes nothing.
    #[inline(always)]
    pub fn apply(self, offset: i64) -> i64 {
        Self::NUMBERS.expect("a swizzle is checked when it is made").apply(offset)
    }
}

/// The layout `swizzle o offset o inner`, which maps `i` to `swizzle(offset + inner(i))`.
///
/// Operations act on the inner layout and keep the swizzle. A slice's offset goes inside it.
///
/// ```
/// use layout_types::prelude::*;
///
/// let tile = layout!(Sw<2, 0, 2> o 0 o (4, 4):(4, 1));
/// assert_eq!(tile.slice((1, Keep)).offsets().collect::<Vec<_>>(), [5, 4, 7, 6]);
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Swizzled<S, Offset, Inner> {
    pub(crate) swizzle: S,
    pub(crate) offset: Offset,
    pub(crate) inner: Inner,
}

impl<S: SwizzleType, Offset: Int, Inner: Strided> Describe for Swizzled<S, Offset, Inner> {
    type Term = layout<Inner::Tree, cons<S::Term, cons<Offset::Term, NIL>>>;
    fields!([Self { inner, swizzle, offset }] inner: Inner, swizzle: S, offset: Offset);
}

impl<S: SwizzleType, Offset: Int, Inner: Strided> Structure for Swizzled<S, Offset, Inner> {
    type Inner = Inner;
    const SWIZZLE: Option<DynSwizzle> = S::NUMBERS;

    #[inline(always)]
    fn inner_modes(self) -> Inner {
        self.inner
    }

    #[inline(always)]
    fn swizzle_offset(self) -> i64 {
        self.offset.value()
    }
}

is!([S: SwizzleType, Offset: Int, Inner: Strided] Swizzled<S, Offset, Inner>: Tiler);

notated! {
    [Bits: Int, Base: Int, Shift: Int] Swizzle<Bits, Base, Shift>;
    [S: SwizzleType, Offset: Int, Inner: Strided] Swizzled<S, Offset, Inner>;
}
