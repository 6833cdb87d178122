//! Vectors as plain arrays, which the compiler maps to whatever the target has.

use super::{Simd, lanes};

/// Vectors of 128 bits.
#[derive(Clone, Copy, Debug)]
pub(in crate::cpu) struct Portable;

/// Vectors of any width, to test a tile whose instruction set is missing.
#[cfg(test)]
#[derive(Clone, Copy)]
pub(in crate::cpu) struct Lanes<const N: usize>;

macro_rules! arrays {
    ($($(#[$only:meta])? $simd:ty: $scalar:ty, $lanes:literal;)*) => {$(
        $(#[$only])?
        impl Simd<$scalar> for $simd {
            lanes!($scalar, $lanes);
            type Vector = Self::Array;

            fn enable(self, work: impl FnOnce()) {
                work();
            }

            #[inline(always)]
            fn splat(self, value: $scalar) -> Self::Vector {
                [value; $lanes]
            }

            #[inline(always)]
            fn load(self, from: &Self::Array) -> Self::Vector {
                *from
            }

            #[inline(always)]
            fn store(self, to: &mut Self::Array, vector: Self::Vector) {
                *to = vector;
            }

            #[inline(always)]
            fn mul(self, a: Self::Vector, b: Self::Vector) -> Self::Vector {
                std::array::from_fn(|lane| a[lane] * b[lane])
            }

            #[inline(always)]
            fn mul_add(self, a: Self::Vector, b: Self::Vector, c: Self::Vector) -> Self::Vector {
                // Without the instruction, a fused multiply-add is a slow library call.
                let fused = cfg!(any(target_arch = "aarch64", target_feature = "fma"));
                std::array::from_fn(|lane| if fused { a[lane].mul_add(b[lane], c[lane]) } else { a[lane] * b[lane] + c[lane] })
            }
        }
    )*};
}

arrays! {
    Portable: f32, 4;
    Portable: f64, 2;
    #[cfg(test)] Lanes<16>: f32, 16;
    #[cfg(test)] Lanes<8>: f64, 8;
}
