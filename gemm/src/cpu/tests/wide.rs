//! Vectors as wide as those of AVX-512, as plain arrays.

use std::array::from_fn;

use layout_kernel::simd::raw::{Instruction, Portable, Scalar, Simd, Vectors};

/// Unlike [`Portable`], it says that it pins its vectors, so its tiles are unrolled and prefetch as those of AVX-512
/// do. Its arithmetic is never inlined, which keeps those tiles quick to compile.
#[derive(Clone, Copy)]
pub(super) struct Wide;

// SAFETY: it needs no feature.
unsafe impl Simd for Wide {
    const FUSED: bool = false;
    const PINS: bool = true;
    type Floats = Portable;

    unsafe fn assumed() -> Self {
        Self
    }

    #[inline(never)]
    fn enable_with<A, B, C, R>(self, a: A, b: B, c: C, work: impl FnOnce(A, B, C) -> R) -> R {
        work(a, b, c)
    }
}

macro_rules! arrays {
    ($($scalar:ty, $lanes:literal;)*) => {$(
        // SAFETY: the vector is that array.
        unsafe impl Vectors<$scalar> for Wide {
            type Lanes = layout_types::Layout!($lanes);
            type Vector = [$scalar; $lanes];

            #[inline(never)]
            fn splat(self, value: $scalar) -> Self::Vector {
                [value; $lanes]
            }

            #[inline(never)]
            fn mul(self, a: Self::Vector, b: Self::Vector) -> Self::Vector {
                from_fn(|lane| a[lane].times(b[lane]))
            }

            #[inline(never)]
            fn mul_add(self, a: Self::Vector, b: Self::Vector, c: Self::Vector) -> Self::Vector {
                from_fn(|lane| a[lane].times(b[lane]).plus(c[lane]))
            }

            #[inline(never)]
            fn gather(self, element: impl FnMut(usize) -> $scalar) -> Self::Vector {
                from_fn(element)
            }
        }
    )*};
}

arrays! {
    f32, 16;
    f64, 8;
    i32, 16;
}

/// What `vpmaddwd` and an addition do.
pub(super) struct WidePairs;

impl Instruction<i32> for WidePairs {
    type Simd = Wide;
    const WORD_LEN: usize = 2;

    #[inline(never)]
    fn apply(_: Wide, a: [i32; 16], b: [i32; 16], accumulators: [i32; 16]) -> [i32; 16] {
        let low = |word: i32| i32::from(word as i16);
        let high = |word: i32| word >> 16;
        from_fn(|lane| accumulators[lane].wrapping_add(low(a[lane]) * low(b[lane]) + high(a[lane]) * high(b[lane])))
    }
}

/// What VNNI's `vpdpbusd` does.
pub(super) struct WideQuads<const B_IS_SIGNED: bool>;

impl<const B_IS_SIGNED: bool> Instruction<i32> for WideQuads<B_IS_SIGNED> {
    type Simd = Wide;
    const WORD_LEN: usize = 4;

    #[inline(never)]
    fn apply(_: Wide, a: [i32; 16], b: [i32; 16], accumulators: [i32; 16]) -> [i32; 16] {
        let (unsigned, signed) = if B_IS_SIGNED { (a, b) } else { (b, a) };
        from_fn(|lane| {
            let bytes = unsigned[lane].to_le_bytes().into_iter().zip(signed[lane].to_le_bytes());
            bytes.fold(accumulators[lane], |sum, (x, y)| sum.wrapping_add(i32::from(x) * i32::from(y as i8)))
        })
    }
}
