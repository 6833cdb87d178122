//! Loads and stores of slices, and the conversions on the way.

#![allow(unsafe_code)]
#![expect(private_bounds, reason = "a private supertrait seals a trait and hides its items")]

use half::{bf16, f16};

use super::lane::SealedLane;
use super::raw::{Complete, Floats, MAX_LANES, Vectors};
use super::{Lane, Simd, Vector};
use crate::Element;

/// A type that vectors are loaded from. This trait is sealed.
///
/// | In memory | In a lane |
/// |---|---|
/// | `f32`, `f16`, `bf16` | `f32` |
/// | `i32`, `i8`, `u8` | `i32` |
/// | `f64` | `f64` |
///
/// ```
/// use layout_kernel::simd::dispatch;
///
/// assert_eq!(dispatch!(|simd| simd.load_partial(&[half::f16::ONE; 3]).reduce_sum()), 3.0_f32);
/// ```
#[diagnostic::on_unimplemented(
    message = "a vector cannot be loaded from a slice of `{Self}`",
    note = "use `f32`, `f16`, `bf16`, `i32`, `i8`, `u8` or `f64`"
)]
pub trait Load: Element + Source<Self::Lane> {
    /// What an element becomes, exactly.
    type Lane: Lane;
}

/// A type that vectors are stored as: any [`Load`] but the bytes. This trait is sealed.
///
/// `f16` and `bf16` are rounded to the nearest, with ties to even. What is too large becomes infinite, and NaN stays NaN.
///
/// ```
/// use half::bf16;
/// use layout_kernel::simd::dispatch;
///
/// let mut narrow = [bf16::ZERO; 2];
/// dispatch!(|simd| simd.load_partial(&[257.0_f32, 259.0]).store_partial(&mut narrow));
/// assert_eq!(narrow.map(bf16::to_f32), [256.0, 260.0]);
/// ```
#[diagnostic::on_unimplemented(
    message = "a vector cannot be stored in a slice of `{Self}`",
    note = "use `f32`, `f16`, `bf16`, `i32` or `f64`"
)]
pub trait Store: Load + Destination<Self::Lane> {}

trait Source<T>: Element {
    /// # Safety
    ///
    /// `from` must point to an element for each lane.
    #[track_caller]
    unsafe fn read<S: Simd>(simd: S, from: *const Self) -> Vector<T, S>
    where
        T: Lane;

    /// # Safety
    ///
    /// `from` must have at least one element, and fewer than there are lanes.
    #[inline(always)]
    #[track_caller]
    unsafe fn read_short<S: Simd>(simd: S, from: &[Self]) -> Vector<T, S>
    where
        T: Lane,
    {
        let mut padded = [Self::default(); MAX_LANES];
        padded[..from.len()].copy_from_slice(from);
        // SAFETY: no vector is longer than the array.
        unsafe { Self::read(simd, padded.as_ptr()) }
    }
}

trait Destination<T>: Element {
    /// # Safety
    ///
    /// `to` must point to an element for each lane.
    #[track_caller]
    unsafe fn write<S: Simd>(to: *mut Self, vector: Vector<T, S>)
    where
        T: Lane;

    /// # Safety
    ///
    /// `to` must have at least one element, and fewer than there are lanes.
    #[inline(always)]
    #[track_caller]
    unsafe fn write_short<S: Simd>(to: &mut [Self], vector: Vector<T, S>)
    where
        T: Lane,
    {
        let mut padded = [Self::default(); MAX_LANES];
        // SAFETY: no vector is longer than the array.
        unsafe { Self::write(padded.as_mut_ptr(), vector) };
        to.copy_from_slice(&padded[..to.len()]);
    }
}

macro_rules! unconverted {
    ($($type:ty),*) => {$(
        impl Load for $type {
            type Lane = Self;
        }

        impl Store for $type {}

        impl Source<Self> for $type {
            #[inline(always)]
            unsafe fn read<S: Simd>(simd: S, from: *const Self) -> Vector<Self, S> {
                // SAFETY: the caller's promise.
                Vector::new(simd, unsafe { Self::within(simd.proof()).load(from) })
            }

            #[inline(always)]
            unsafe fn read_short<S: Simd>(simd: S, from: &[Self]) -> Vector<Self, S> {
                // SAFETY: the caller's promise.
                Vector::new(simd, unsafe { simd.raw().load_first(from.as_ptr(), from.len()) })
            }
        }

        impl Destination<Self> for $type {
            #[inline(always)]
            unsafe fn write<S: Simd>(to: *mut Self, vector: Vector<Self, S>) {
                // SAFETY: the caller's promise.
                unsafe { vector.simd.proof().store(to, vector.raw) }
            }

            #[inline(always)]
            unsafe fn write_short<S: Simd>(to: &mut [Self], vector: Vector<Self, S>) {
                // SAFETY: the caller's promise.
                unsafe { vector.simd.raw().store_first(to.as_mut_ptr(), to.len(), vector.raw) }
            }
        }
    )*};
}

unconverted!(f32, i32, f64);

macro_rules! widened {
    ($($type:ty => $lane:ty, by $load:ident;)*) => {$(
        impl Load for $type {
            type Lane = $lane;
        }

        impl Source<$lane> for $type {
            #[inline(always)]
            unsafe fn read<S: Simd>(simd: S, from: *const Self) -> Vector<$lane, S> {
                // SAFETY: the caller's promise.
                Vector::new(simd, unsafe { simd.raw().$load(from) })
            }
        }
    )*};
}

widened! {
    f16 => f32, by load_f16;
    bf16 => f32, by load_bf16;
    i8 => i32, by load_i8;
    u8 => i32, by load_u8;
}

impl Store for f16 {}

impl Destination<f32> for f16 {
    #[inline(always)]
    unsafe fn write<S: Simd>(to: *mut Self, vector: Vector<f32, S>) {
        // SAFETY: the caller's promise.
        unsafe { vector.simd.raw().store_f16(to, vector.raw) }
    }
}

impl Store for bf16 {}

impl Destination<f32> for bf16 {
    #[inline(always)]
    unsafe fn write<S: Simd>(to: *mut Self, vector: Vector<f32, S>) {
        /// Without this bit, a NaN whose payload lies in the lower half would become infinite.
        const QUIET: i32 = 1 << 22;
        let bits = vector.to_bits();
        // The lower half carries into the upper if it is above a tie, or if it is a tie and the upper half is odd.
        let rounded = bits + 0x7fff + ((bits >> 16) & 1);
        let upper_halves = vector.is_nan().select(bits | QUIET, rounded).shr_logical(16);
        // SAFETY: the caller's promise, and a `bf16` is any 16 bits.
        unsafe { vector.simd.proof().store_u16(to.cast(), upper_halves.raw) }
    }
}

#[inline(always)]
#[track_caller]
fn check_length(length: usize, lanes: usize) {
    #[cold]
    #[track_caller]
    fn refuse(length: usize, lanes: usize) -> ! {
        panic!("a slice of {length} is too short for {lanes} lanes\nhelp: use `load_partial` or `store_partial`")
    }
    if length < lanes {
        refuse(length, lanes);
    }
}

#[inline(always)]
#[track_caller]
pub(super) fn load<E: Load, S: Simd>(simd: S, from: &[E]) -> Vector<E::Lane, S> {
    check_length(from.len(), Vector::<E::Lane, S>::LANES);
    // SAFETY: that was the check.
    unsafe { E::read(simd, from.as_ptr()) }
}

/// Loads a slice that is shorter than a vector.
#[inline(always)]
#[track_caller]
pub(super) fn load_short<E: Load, S: Simd>(simd: S, from: &[E]) -> Vector<E::Lane, S> {
    if (1..Vector::<E::Lane, S>::LANES).contains(&from.len()) {
        // SAFETY: that was the check.
        unsafe { E::read_short(simd, from) }
    } else {
        simd.splat(E::Lane::default())
    }
}

impl<T: Lane, S: Simd> Vector<T, S> {
    /// Stores the lanes at the start of a slice, converted as [`Store`] says. It panics if the slice is shorter than a
    /// vector.
    ///
    /// ```
    /// # use layout_kernel::simd::dispatch;
    /// let mut numbers = [0; 16];
    /// dispatch!(|simd| simd.iota().store(&mut numbers));
    /// assert_eq!(numbers[..4], [0, 1, 2, 3]);
    /// ```
    #[inline(always)]
    #[track_caller]
    pub fn store<E: Store<Lane = T>>(self, to: &mut [E]) {
        check_length(to.len(), Self::LANES);
        // SAFETY: that was the check.
        unsafe { E::write(to.as_mut_ptr(), self) }
    }

    /// [`store`](Self::store) for a slice of any length. The lanes past its end are dropped.
    ///
    /// ```
    /// # use layout_kernel::simd::dispatch;
    /// let mut numbers = [0; 3];
    /// dispatch!(|simd| simd.iota().store_partial(&mut numbers));
    /// assert_eq!(numbers, [0, 1, 2]);
    /// ```
    #[inline(always)]
    #[track_caller]
    pub fn store_partial<E: Store<Lane = T>>(self, to: &mut [E]) {
        if to.len() >= Self::LANES {
            self.store(to);
        } else if !to.is_empty() {
            // SAFETY: those were the checks.
            unsafe { E::write_short(to, self) }
        }
    }
}
