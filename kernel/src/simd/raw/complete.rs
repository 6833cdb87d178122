//! What an instruction set needs, beyond what products use, to stand behind the safe vectors.

use core::fmt::Debug;

use half::f16;

use super::{Floats, Scalar, Vectors};
use crate::Isa;

/// Sums and differences. Integers wrap round.
pub trait Arithmetic<T: Scalar>: Vectors<T> {
    fn plus(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn minus(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
}

/// Vectors of one width, with every type of lane.
pub trait Width: Vectors<f32> + Vectors<f64> + Vectors<i32> {
    /// How many vector registers there are.
    const REGISTERS: usize;
}

type F32s<S> = <S as Vectors<f32>>::Vector;
type I32s<S> = <S as Vectors<i32>>::Vector;

/// Every operation of the safe vectors. Its vectors of `f32` and of `i32` have the same number of lanes.
pub trait Complete: Width + Floats + Arithmetic<f32> + Arithmetic<f64> + Arithmetic<i32> + Debug + Send + Sync {
    const ISA: Isa;
    /// A truth value for each lane of 32 bits.
    type Mask: Copy + Send + Sync;

    /// The lesser of the two. If `b` is NaN, so is the result.
    fn min(self, a: F32s<Self>, b: F32s<Self>) -> F32s<Self>;
    /// The lesser of the two, or NaN if either is.
    fn minimum(self, a: F32s<Self>, b: F32s<Self>) -> F32s<Self>;
    /// The greater of the two, or NaN if either is.
    fn maximum(self, a: F32s<Self>, b: F32s<Self>) -> F32s<Self>;
    fn sqrt(self, a: F32s<Self>) -> F32s<Self>;
    fn floor(self, a: F32s<Self>) -> F32s<Self>;
    /// Ties go to the even integer.
    fn round(self, a: F32s<Self>) -> F32s<Self>;
    fn less(self, a: F32s<Self>, b: F32s<Self>) -> Self::Mask;
    fn less_or_equal(self, a: F32s<Self>, b: F32s<Self>) -> Self::Mask;
    fn equal(self, a: F32s<Self>, b: F32s<Self>) -> Self::Mask;
    /// Gives each lane the value of lane `lane ^ distance`. The distance is a power of two below the number of lanes.
    fn exchange(self, a: F32s<Self>, distance: i32) -> F32s<Self>;

    fn bits(self, a: F32s<Self>) -> I32s<Self>;
    fn with_bits(self, a: I32s<Self>) -> F32s<Self>;
    /// As Rust's `as`.
    fn to_float(self, a: I32s<Self>) -> F32s<Self>;
    /// As Rust's `as`: it truncates, saturates, and gives 0 for NaN.
    fn to_integer(self, a: F32s<Self>) -> I32s<Self>;

    fn min_i32(self, a: I32s<Self>, b: I32s<Self>) -> I32s<Self>;
    fn max_i32(self, a: I32s<Self>, b: I32s<Self>) -> I32s<Self>;
    fn and(self, a: I32s<Self>, b: I32s<Self>) -> I32s<Self>;
    fn or(self, a: I32s<Self>, b: I32s<Self>) -> I32s<Self>;
    fn xor(self, a: I32s<Self>, b: I32s<Self>) -> I32s<Self>;
    /// The counts of the three shifts are from 0 to 31.
    fn shift_left(self, a: I32s<Self>, counts: I32s<Self>) -> I32s<Self>;
    fn shift_right(self, a: I32s<Self>, counts: I32s<Self>) -> I32s<Self>;
    fn shift_right_logical(self, a: I32s<Self>, counts: I32s<Self>) -> I32s<Self>;
    fn less_i32(self, a: I32s<Self>, b: I32s<Self>) -> Self::Mask;
    fn equal_i32(self, a: I32s<Self>, b: I32s<Self>) -> Self::Mask;

    fn mask_and(self, a: Self::Mask, b: Self::Mask) -> Self::Mask;
    fn mask_or(self, a: Self::Mask, b: Self::Mask) -> Self::Mask;
    fn mask_xor(self, a: Self::Mask, b: Self::Mask) -> Self::Mask;
    fn mask_not(self, a: Self::Mask) -> Self::Mask;
    /// Lane 0 is the lowest bit.
    fn mask_bits(self, a: Self::Mask) -> u32;
    /// `chosen` where the mask is true. No bit of either changes.
    fn select(self, mask: Self::Mask, chosen: F32s<Self>, other: F32s<Self>) -> F32s<Self>;

    /// # Safety
    ///
    /// `from` must point to an element for each lane.
    #[inline(always)]
    unsafe fn load_i8(self, from: *const i8) -> I32s<Self> {
        // SAFETY: the caller's promise.
        self.gather(|lane| i32::from(unsafe { *from.add(lane) }))
    }

    /// # Safety
    ///
    /// `from` must point to an element for each lane.
    #[inline(always)]
    unsafe fn load_u8(self, from: *const u8) -> I32s<Self> {
        // SAFETY: the caller's promise.
        self.gather(|lane| i32::from(unsafe { *from.add(lane) }))
    }

    /// Rounds ties to even.
    ///
    /// # Safety
    ///
    /// `to` must point to an element for each lane.
    unsafe fn store_f16(self, to: *mut f16, a: F32s<Self>);

    /// Stores lanes that are from 0 to `u16::MAX`.
    ///
    /// # Safety
    ///
    /// `to` must point to an element for each lane.
    unsafe fn store_u16(self, to: *mut u16, a: I32s<Self>);
}
