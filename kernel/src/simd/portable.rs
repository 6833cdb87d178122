//! Vectors as plain arrays, which the compiler maps to whatever the target has.

use core::array::from_fn;

use super::{Floats, Instruction, Pairs, Scalar, Simd, Vectors};

/// Vectors of 128 bits.
#[derive(Clone, Copy, Debug)]
pub struct Portable;

// SAFETY: it needs no feature.
unsafe impl Simd for Portable {
    // Without the instruction, a fused multiply-add is a slow library call.
    const FUSED: bool = cfg!(all(feature = "std", any(target_arch = "aarch64", target_feature = "fma")));
    const PINS: bool = false;
    type Floats = Self;

    #[inline(always)]
    unsafe fn assumed() -> Self {
        Self
    }

    #[inline(never)]
    fn enable_with<A, B, C>(self, a: A, b: B, c: C, work: impl FnOnce(A, B, C)) {
        work(a, b, c);
    }
}

/// Has the compiler compute a vector of floats in one piece. It would otherwise take pairs of lanes from different
/// vectors, and fill the rest of the register with zeros, which raise a flag when they meet an infinity.
#[inline(always)]
fn in_one_piece<T: Scalar, S: Vectors<T>>(simd: S, vector: S::Vector) -> S::Vector {
    if T::IS_INTEGER { vector } else { simd.all_lanes(vector) }
}

macro_rules! arrays {
    ($($scalar:ty, $lanes:literal;)*) => {$(
        // SAFETY: the vector is that array.
        unsafe impl Vectors<$scalar> for Portable {
            type Lanes = layout_types::Layout!($lanes);
            type Vector = [$scalar; $lanes];

            #[inline(always)]
            fn splat(self, value: $scalar) -> Self::Vector {
                [value; $lanes]
            }

            #[inline(always)]
            fn mul(self, a: Self::Vector, b: Self::Vector) -> Self::Vector {
                in_one_piece::<$scalar, _>(self, from_fn(|lane| a[lane].times(b[lane])))
            }

            #[inline(always)]
            fn mul_add(self, a: Self::Vector, b: Self::Vector, c: Self::Vector) -> Self::Vector {
                in_one_piece::<$scalar, _>(self, from_fn(|lane| a[lane].times_plus::<Self>(b[lane], c[lane])))
            }

            #[inline(always)]
            #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
            fn all_lanes(self, vector: Self::Vector) -> Self::Vector {
                // SAFETY: both types are any 128 bits, and the assembly is empty.
                unsafe {
                    let mut register = core::mem::transmute::<Self::Vector, core::arch::x86_64::__m128>(vector);
                    keep_in_register!(xmm_reg, register);
                    core::mem::transmute::<core::arch::x86_64::__m128, Self::Vector>(register)
                }
            }

            #[inline(always)]
            #[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
            fn all_lanes(self, vector: Self::Vector) -> Self::Vector {
                // SAFETY: both types are any 128 bits, and the assembly is empty.
                unsafe {
                    let mut register = core::mem::transmute::<Self::Vector, core::arch::aarch64::uint32x4_t>(vector);
                    keep_in_register!(vreg, register);
                    core::mem::transmute::<core::arch::aarch64::uint32x4_t, Self::Vector>(register)
                }
            }
        }
    )*};
}

arrays! {
    f32, 4;
    f64, 2;
    i32, 4;
}

impl Floats for Portable {
    arithmetic! {
        add(a, b) = from_fn(|lane| a[lane] + b[lane]);
        sub(a, b) = from_fn(|lane| a[lane] - b[lane]);
        div(a, b) = in_one_piece::<f32, _>(Portable, from_fn(|lane| a[lane] / b[lane]));
        max(a, b) = from_fn(|lane| if a[lane] > b[lane] { a[lane] } else { b[lane] });
        negative_abs(a) = a.map(|x| -x.abs());
        shift_to_exponent(a) = a.map(|x| f32::from_bits(x.to_bits() << 23));
    }
}

impl Instruction<i32> for Pairs<Portable> {
    type Simd = Portable;
    const WORD_LEN: usize = 2;

    #[inline(always)]
    fn apply(_: Portable, a: [i32; 4], b: [i32; 4], accumulators: [i32; 4]) -> [i32; 4] {
        let low = |word: i32| i32::from(word as i16);
        let high = |word: i32| word >> 16;
        from_fn(|lane| accumulators[lane].wrapping_add(low(a[lane]) * low(b[lane]) + high(a[lane]) * high(b[lane])))
    }
}
