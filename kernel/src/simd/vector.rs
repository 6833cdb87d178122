//! Vectors, and the operations that several types of lane share.

use core::fmt;
use core::ops::{Add, AddAssign, Mul, MulAssign, Sub, SubAssign};

use super::lane::{RawFor, RawVector};
use super::raw::{Arithmetic, Complete, Vectors};
use super::{Broadcast, Lane, Lane32, Mask, Simd};

/// One register of `f32`, `i32` or `f64`. A [`Simd`] makes it.
///
/// Either operand of an operator may be one value, which stands for every lane. Integers wrap round.
///
/// | Lanes | Operators |
/// |---|---|
/// | `f32` | `+ - * /` and negation |
/// | `i32` | `+ - *` and negation; `& \| ^ !`; `<<` and `>>`, whose counts are taken modulo 32 |
/// | `f64` | `+ - *` |
///
/// ```
/// use layout_kernel::simd::dispatch;
///
/// let result = dispatch!(|simd| {
///     let x = simd.iota().to_f32();
///     (1.0 - x * x / 4.0).lane(3)
/// });
/// assert_eq!(result, -1.25);
/// ```
#[derive(Clone, Copy)]
pub struct Vector<T: Lane, S: Simd> {
    pub(super) raw: RawVector<T, S>,
    pub(super) simd: S,
}

impl<T: Lane, S: Simd> Vector<T, S> {
    /// How many lanes it has.
    pub const LANES: usize = RawFor::<T, S>::LANES;

    #[inline(always)]
    pub(super) fn new(simd: S, raw: RawVector<T, S>) -> Self {
        Self { raw, simd }
    }

    /// Its instruction set, with which to make other vectors.
    #[inline(always)]
    pub fn simd(self) -> S {
        self.simd
    }

    /// The value of one lane. It panics if there is no such lane.
    ///
    /// ```
    /// # use layout_kernel::simd::dispatch;
    /// assert_eq!(dispatch!(|simd| simd.load_partial(&[7, 8, 9]).lane(1)), 8);
    /// ```
    #[inline(always)]
    #[track_caller]
    pub fn lane(self, index: usize) -> T {
        T::within(self.simd.proof()).lanes(self.raw)[..Self::LANES][index]
    }

    /// `self * factor + addend`, with one rounding if [`Simd::FUSED`].
    ///
    /// ```
    /// # use layout_kernel::simd::dispatch;
    /// assert_eq!(dispatch!(|simd| simd.splat(2.0_f32).mul_add(3.0, 1.0).lane(0)), 7.0);
    /// ```
    #[inline(always)]
    #[track_caller]
    pub fn mul_add(self, factor: impl Broadcast<T, S>, addend: impl Broadcast<T, S>) -> Self {
        let simd = self.simd;
        Self::new(simd, T::within(simd.raw()).mul_add(self.raw, factor.broadcast(simd).raw, addend.broadcast(simd).raw))
    }
}

impl<T: Lane + fmt::Debug, S: Simd> fmt::Debug for Vector<T, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries((0..Self::LANES).map(|index| self.lane(index))).finish()
    }
}

/// Implements an operator and its assigning form, with a vector on the left.
macro_rules! operator {
    (
        [$($generics:tt)*] $lane:ty: $Trait:ident::$method:ident, $Assign:ident::$assign:ident =
        |$raw:ident, $a:ident, $b:ident| $body:expr
    ) => {
        impl<$($generics)* S: Simd, Other: Broadcast<$lane, S>> $Trait<Other> for Vector<$lane, S> {
            type Output = Self;

            #[inline(always)]
            #[track_caller]
            fn $method(self, other: Other) -> Self {
                let $raw = self.simd.raw();
                let ($a, $b) = (self.raw, other.broadcast(self.simd).raw);
                Self::new(self.simd, $body)
            }
        }

        impl<$($generics)* S: Simd, Other: Broadcast<$lane, S>> $Assign<Other> for Vector<$lane, S> {
            #[inline(always)]
            #[track_caller]
            fn $assign(&mut self, other: Other) {
                *self = $Trait::$method(*self, other);
            }
        }
    };
}

/// Implements operators with one value on the left.
macro_rules! mirrored {
    ($lane:ty: $($Trait:ident::$method:ident),*) => {$(
        impl<S: Simd> $Trait<Vector<$lane, S>> for $lane {
            type Output = Vector<$lane, S>;

            #[inline(always)]
            #[track_caller]
            fn $method(self, vector: Vector<$lane, S>) -> Vector<$lane, S> {
                $Trait::$method(self.broadcast(vector.simd), vector)
            }
        }
    )*};
}

pub(super) use {mirrored, operator};

operator!([T: Lane,] T: Add::add, AddAssign::add_assign = |raw, a, b| T::within(raw).plus(a, b));
operator!([T: Lane,] T: Sub::sub, SubAssign::sub_assign = |raw, a, b| T::within(raw).minus(a, b));
operator!([T: Lane,] T: Mul::mul, MulAssign::mul_assign = |raw, a, b| T::within(raw).mul(a, b));
mirrored!(f32: Add::add, Sub::sub, Mul::mul);
mirrored!(i32: Add::add, Sub::sub, Mul::mul);
mirrored!(f64: Add::add, Sub::sub, Mul::mul);

/// Declares a reduction, which combines the lanes in a tree.
macro_rules! reduction {
    ($(#[$doc:meta])* $name:ident by $combine:ident) => {
        $(#[$doc])*
        #[inline(always)]
        #[track_caller]
        pub fn $name(mut self) -> T {
            if const { Self::LANES > 8 } {
                self = self.$combine(self.exchange(8));
            }
            if const { Self::LANES > 4 } {
                self = self.$combine(self.exchange(4));
            }
            self = self.$combine(self.exchange(2));
            self.$combine(self.exchange(1)).lane(0)
        }
    };
}

/// Comparisons, which are false for NaN but for `ne`, and reductions.
///
/// ```
/// # use layout_kernel::simd::dispatch;
/// dispatch!(|simd| {
///     let x = simd.load_partial(&[1.0_f32, -2.0, 4.0]);
///     assert_eq!([x.lt(0.0), x.ge(1.0), x.ne(0.0)].map(|mask| mask.to_bits()), [0b010, 0b101, 0b111]);
///     assert_eq!([x.reduce_sum(), x.reduce_min(), x.min(3.0).reduce_max()], [3.0, -2.0, 3.0]);
/// });
/// ```
impl<T: Lane32, S: Simd> Vector<T, S> {
    /// The lesser in each lane, or NaN if either is NaN. Of two zeros it gives either.
    #[inline(always)]
    #[track_caller]
    pub fn min(self, other: impl Broadcast<T, S>) -> Self {
        Self::new(self.simd, T::least::<S>(self.simd.raw(), self.raw, other.broadcast(self.simd).raw))
    }

    /// The greater in each lane, or NaN if either is NaN. Of two zeros it gives either.
    #[inline(always)]
    #[track_caller]
    pub fn max(self, other: impl Broadcast<T, S>) -> Self {
        Self::new(self.simd, T::greatest::<S>(self.simd.raw(), self.raw, other.broadcast(self.simd).raw))
    }

    /// Where `self < other`.
    #[inline(always)]
    #[track_caller]
    pub fn lt(self, other: impl Broadcast<T, S>) -> Mask<S> {
        Mask::new(self.simd, T::less::<S>(self.simd.raw(), self.raw, other.broadcast(self.simd).raw))
    }

    /// Where `self <= other`.
    #[inline(always)]
    #[track_caller]
    pub fn le(self, other: impl Broadcast<T, S>) -> Mask<S> {
        Mask::new(self.simd, T::less_or_equal::<S>(self.simd.raw(), self.raw, other.broadcast(self.simd).raw))
    }

    /// Where `self > other`.
    #[inline(always)]
    #[track_caller]
    pub fn gt(self, other: impl Broadcast<T, S>) -> Mask<S> {
        other.broadcast(self.simd).lt(self)
    }

    /// Where `self >= other`.
    #[inline(always)]
    #[track_caller]
    pub fn ge(self, other: impl Broadcast<T, S>) -> Mask<S> {
        other.broadcast(self.simd).le(self)
    }

    /// Where `self == other`.
    #[inline(always)]
    #[track_caller]
    pub fn eq(self, other: impl Broadcast<T, S>) -> Mask<S> {
        Mask::new(self.simd, T::equal::<S>(self.simd.raw(), self.raw, other.broadcast(self.simd).raw))
    }

    /// Where `self != other`.
    #[inline(always)]
    #[track_caller]
    pub fn ne(self, other: impl Broadcast<T, S>) -> Mask<S> {
        !self.eq(other)
    }

    reduction! {
        /// The sum of the lanes. The upper half is added to the lower, until one lane is left.
        reduce_sum by add
    }

    reduction! {
        /// The least lane, or NaN if any is NaN.
        reduce_min by min
    }

    reduction! {
        /// The greatest lane, or NaN if any is NaN.
        reduce_max by max
    }

    #[inline(always)]
    fn exchange(self, distance: i32) -> Self {
        let raw = self.simd.proof();
        Self::new(self.simd, T::from_floats::<S>(raw, raw.exchange(T::as_floats::<S>(raw, self.raw), distance)))
    }
}
