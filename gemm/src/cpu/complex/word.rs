//! A complex number as the word and the accumulator of a kernel.

#![allow(unsafe_code)]

use std::ops::Neg;

use layout_kernel::cpu::Buffers;
use layout_kernel::simd::raw::{Portable, Scalar, Simd, Vectors};

use super::vectors::Interleaved;
use crate::activate::Activate;
use crate::cpu::kernels::choice::Accumulator;
use crate::cpu::operands::accumulators::{Accumulators, Convert};
use crate::cpu::operands::number::{Number, Parts, regroup};
use crate::cpu::operands::operand::Operand;
use crate::cpu::pack::format::Format;
use crate::{Activation, Complex};

/// The type of a complex number's two parts: `f32` or `f64`.
pub(crate) trait Real: Accumulator + Parts<RealPart = Self> + Neg<Output = Self> {
    /// The vectors of this type that every CPU has.
    const PORTABLE: Self::Portable;
    type Portable: Vectors<Self>;
}

macro_rules! reals {
    ($($type:ty),*) => {$(
        impl Real for $type {
            const PORTABLE: Portable = Portable;
            type Portable = Portable;
        }
    )*};
}

reals!(f32, f64);

/// It is laid out as [`Complex`] is, for which this crate cannot implement [`Scalar`].
#[derive(Clone, Copy, Default, PartialEq)]
#[repr(C)]
pub(crate) struct ComplexWord<T> {
    pub(crate) re: T,
    pub(crate) im: T,
}

impl<T: Real> ComplexWord<T> {
    /// Such a factor scales each part by itself. Zero times an infinite part would make the other part NaN.
    #[inline(always)]
    pub(super) fn is_real(self) -> bool {
        self.im == T::ZERO
    }

    /// `self * factor + addend`, with a copy of each number in all lanes of a vector. The compiler would otherwise compute
    /// two parts in a vector that is padded with zeros, which raise a flag when they meet an infinity.
    #[inline(always)]
    fn times_plus_in_all_lanes(self, factor: Self, addend: Self) -> Self {
        let simd = Interleaved(T::PORTABLE);
        let (factor, addend) = (simd.splat(factor), simd.splat(addend));
        simd.lanes(simd.scale_and_add(self, factor, addend))[0]
    }
}

impl<T: Real> Scalar for ComplexWord<T> {
    const ZERO: Self = Self { re: T::ZERO, im: T::ZERO };
    const ONE: Self = Self { re: T::ONE, im: T::ZERO };
    const PADDING: Self = Self { re: T::PADDING, im: T::PADDING };

    /// Both parts of a zero have its sign.
    #[inline(always)]
    fn from_f64(value: f64) -> Self {
        Self { re: T::from_f64(value), im: T::from_f64(0.0_f64.copysign(value)) }
    }

    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        Self { re: self.re.plus(other.re), im: self.im.plus(other.im) }
    }

    #[inline(always)]
    fn minus(self, other: Self) -> Self {
        Self { re: self.re.minus(other.re), im: self.im.minus(other.im) }
    }

    #[inline(always)]
    fn times(self, other: Self) -> Self {
        Self {
            re: self.re.times(other.re).minus(self.im.times(other.im)),
            im: self.re.times(other.im).plus(self.im.times(other.re)),
        }
    }
}

impl<T: Real> Activate for ComplexWord<T> {
    #[inline(always)]
    fn activate<S: Simd>(_: S, _: &mut [Self], activation: Activation) {
        assert!(activation == Activation::Identity, "a complex product refuses an activation");
    }
}

impl<T: Real> Convert for ComplexWord<T> {
    #[inline(always)]
    unsafe fn add<S: Simd>(accumulators: &Accumulators<Self>, factor: Self, operand: &Operand) {
        // SAFETY: the caller's promise.
        unsafe {
            if factor == Self::ONE {
                accumulators.merge(
                    operand,
                    #[inline(always)]
                    |value, addend| value.plus(addend),
                )
            } else {
                accumulators.merge(
                    operand,
                    #[inline(always)]
                    |value, addend| factor.times_plus_in_all_lanes(addend, value),
                )
            }
        }
    }
}

// SAFETY: it is `repr(C)`.
unsafe impl<T: Real> Parts for ComplexWord<T> {
    type RealPart = T;
}

impl<T: Real> Number for ComplexWord<T> {
    /// A term is four real multiply-adds. Timing showed that threads pay from half the work of `f32` on, for either type.
    const WORK_PER_TERM: usize = size_of::<Self>();

    #[inline(always)]
    fn from_complex(value: Complex<f64>) -> Self {
        Self { re: T::from_f64(value.re), im: T::from_f64(value.im) }
    }

    #[inline(always)]
    fn buffers_in<const N: usize>(buffers: &mut Buffers, lengths: [usize; N]) -> [&mut [Self]; N] {
        buffers.split::<T, N>(lengths.map(|len| 2 * len)).map(regroup)
    }
}

/// Complex numbers are packed as they are.
pub(super) struct Whole;

impl<T: Real> Format<ComplexWord<T>> for Whole {
    type Element = ComplexWord<T>;
    const IS_VERBATIM: bool = true;

    #[inline(always)]
    fn word(element: impl Fn(usize) -> ComplexWord<T>) -> ComplexWord<T> {
        element(0)
    }
}
