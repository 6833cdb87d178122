//! The types of a vector's lanes.

#![expect(private_bounds, reason = "a private supertrait seals a trait and hides its items")]

use super::raw::{Arithmetic, Complete, Scalar, Vectors, Width};
use super::token::{Raw, RawMask};
use super::{Load, Simd, Store, Vector};

/// A type that a [`Vector`] holds: `f32`, `i32` or `f64`. This trait is sealed.
///
/// ```
/// use layout_kernel::simd::{Lane, Simd, Vector, dispatch};
///
/// #[inline(always)]
/// fn square<T: Lane, S: Simd>(x: Vector<T, S>) -> Vector<T, S> {
///     x * x
/// }
/// assert_eq!(dispatch!(|simd| square(simd.splat(3.0_f64)).lane(0)), 9.0);
/// ```
#[diagnostic::on_unimplemented(message = "a vector cannot hold `{Self}`", note = "use `f32`, `i32` or `f64`")]
pub trait Lane: Load<Lane = Self> + Store + SealedLane {}

pub(super) trait SealedLane: Scalar {
    /// `R` itself, as a type that is known to have vectors of this one.
    type In<R: Complete>: Arithmetic<Self>;
    /// The same, for an `R` that only products use.
    type On<R: Width>: Vectors<Self>;

    fn within<R: Complete>(raw: R) -> Self::In<R>;
    fn on<R: Width>(raw: R) -> Self::On<R>;
}

pub(super) type RawFor<T, S> = <T as SealedLane>::In<Raw<S>>;
pub(super) type RawVector<T, S> = <RawFor<T, S> as Vectors<T>>::Vector;

macro_rules! lanes {
    ($($type:ty),*) => {$(
        impl Lane for $type {}

        impl SealedLane for $type {
            type In<R: Complete> = R;
            type On<R: Width> = R;

            #[inline(always)]
            fn on<R: Width>(raw: R) -> R {
                raw
            }

            #[inline(always)]
            fn within<R: Complete>(raw: R) -> R {
                raw
            }
        }
    )*};
}

lanes!(f32, i32, f64);

/// A [`Lane`] of 32 bits: `f32` or `i32`. Vectors of these can be compared, selected and reduced. This trait is sealed.
///
/// ```
/// use layout_kernel::simd::{Lane32, Simd, dispatch};
///
/// #[inline(always)]
/// fn highest<T: Lane32>(simd: impl Simd, few: &[T]) -> T {
///     simd.load_or(few, few[0]).reduce_max()
/// }
/// assert_eq!(dispatch!(|simd| highest(simd, &[-3, -1, -2])), -1);
/// ```
#[diagnostic::on_unimplemented(message = "vectors of `{Self}` lack this operation", note = "use `f32` or `i32`")]
pub trait Lane32: Lane + Ordered {}

impl Lane32 for f32 {}
impl Lane32 for i32 {}

/// The operations that `f32` and `i32` both have, with different instructions.
pub(super) trait Ordered: SealedLane {
    fn least<S: Simd>(raw: Raw<S>, a: RawVector<Self, S>, b: RawVector<Self, S>) -> RawVector<Self, S>;
    fn greatest<S: Simd>(raw: Raw<S>, a: RawVector<Self, S>, b: RawVector<Self, S>) -> RawVector<Self, S>;
    fn less<S: Simd>(raw: Raw<S>, a: RawVector<Self, S>, b: RawVector<Self, S>) -> RawMask<S>;
    fn less_or_equal<S: Simd>(raw: Raw<S>, a: RawVector<Self, S>, b: RawVector<Self, S>) -> RawMask<S>;
    fn equal<S: Simd>(raw: Raw<S>, a: RawVector<Self, S>, b: RawVector<Self, S>) -> RawMask<S>;
    /// The same bits, for an instruction that only moves them.
    fn as_floats<S: Simd>(raw: Raw<S>, a: RawVector<Self, S>) -> RawVector<f32, S>;
    fn from_floats<S: Simd>(raw: Raw<S>, a: RawVector<f32, S>) -> RawVector<Self, S>;
}

macro_rules! ordered {
    ($raw:ident; $($name:ident($($argument:ident: $lane:ty),*) -> $result:ty = $body:expr;)*) => {$(
        #[inline(always)]
        #[allow(unused_variables)]
        fn $name<S: Simd>($raw: Raw<S>, $($argument: RawVector<$lane, S>),*) -> $result {
            $body
        }
    )*};
}

impl Ordered for f32 {
    ordered! { raw;
        least(a: f32, b: f32) -> RawVector<f32, S> = raw.minimum(a, b);
        greatest(a: f32, b: f32) -> RawVector<f32, S> = raw.maximum(a, b);
        less(a: f32, b: f32) -> RawMask<S> = raw.less(a, b);
        less_or_equal(a: f32, b: f32) -> RawMask<S> = raw.less_or_equal(a, b);
        equal(a: f32, b: f32) -> RawMask<S> = raw.equal(a, b);
        as_floats(a: f32) -> RawVector<f32, S> = a;
        from_floats(a: f32) -> RawVector<f32, S> = a;
    }
}

impl Ordered for i32 {
    ordered! { raw;
        least(a: i32, b: i32) -> RawVector<i32, S> = raw.min_i32(a, b);
        greatest(a: i32, b: i32) -> RawVector<i32, S> = raw.max_i32(a, b);
        less(a: i32, b: i32) -> RawMask<S> = raw.less_i32(a, b);
        less_or_equal(a: i32, b: i32) -> RawMask<S> = raw.mask_not(raw.less_i32(b, a));
        equal(a: i32, b: i32) -> RawMask<S> = raw.equal_i32(a, b);
        as_floats(a: i32) -> RawVector<f32, S> = raw.with_bits(a);
        from_floats(a: f32) -> RawVector<i32, S> = raw.bits(a);
    }
}

/// The other operand of a vector operation: a vector, or one value for all its lanes.
///
/// ```
/// use layout_kernel::simd::dispatch;
///
/// assert_eq!(dispatch!(|simd| (simd.iota() * 10 + simd.iota()).max(15).lane(2)), 22);
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be combined with a vector of `{T}`",
    note = "use a `{T}` or a vector of them; `to_f32` and `to_i32` convert"
)]
pub trait Broadcast<T: Lane, S: Simd>: Copy {
    /// This operand as a vector.
    fn broadcast(self, simd: S) -> Vector<T, S>;
}

impl<T: Lane, S: Simd> Broadcast<T, S> for T {
    #[inline(always)]
    fn broadcast(self, simd: S) -> Vector<T, S> {
        Vector::new(simd, T::within(simd.proof()).splat(self))
    }
}

impl<T: Lane, S: Simd> Broadcast<T, S> for Vector<T, S> {
    #[inline(always)]
    fn broadcast(self, _: S) -> Self {
        self
    }
}
