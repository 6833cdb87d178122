//! Vectors as plain arrays, which the compiler maps to whatever the target has.

use core::array::from_fn;

use half::f16;

use super::{Arithmetic, Complete, Floats, Instruction, Pairs, Scalar, Simd, Vectors, Width};
use crate::Isa;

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
    fn enable_with<A, B, C, R>(self, a: A, b: B, c: C, work: impl FnOnce(A, B, C) -> R) -> R {
        work(a, b, c)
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

impl Width for Portable {
    const REGISTERS: usize = 16;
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

impl<T: Scalar, const LANES: usize> Arithmetic<T> for Portable
where
    Self: Vectors<T, Vector = [T; LANES]>,
{
    arithmetic! {
        plus(a, b) = from_fn(|lane| a[lane].plus(b[lane]));
        minus(a, b) = from_fn(|lane| a[lane].minus(b[lane]));
    }
}

#[inline(always)]
fn zip<T: Copy, U>(a: [T; 4], b: [T; 4], operation: impl Fn(T, T) -> U) -> [U; 4] {
    [operation(a[0], b[0]), operation(a[1], b[1]), operation(a[2], b[2]), operation(a[3], b[3])]
}

#[inline(always)]
fn map<T: Copy, U>(a: [T; 4], operation: impl Fn(T) -> U) -> [U; 4] {
    [operation(a[0]), operation(a[1]), operation(a[2]), operation(a[3])]
}

/// A lane of a mask has all its bits set or none.
#[inline(always)]
fn compare<T: Copy>(a: [T; 4], b: [T; 4], holds: impl Fn(T, T) -> bool) -> [i32; 4] {
    zip(a, b, |x, y| -i32::from(holds(x, y)))
}

/// Rounds ties to even. The standard function is a call on a target that has no instruction for it.
#[inline(always)]
fn round(x: f32) -> f32 {
    /// From here on a float has no fraction.
    const WHOLE: f32 = (1 << 23) as f32;
    if x.abs() < WHOLE { (x.abs() + WHOLE - WHOLE).copysign(x) } else { x }
}

#[cfg(feature = "std")]
const SQRT: fn(f32) -> f32 = f32::sqrt;
#[cfg(not(feature = "std"))]
const SQRT: fn(f32) -> f32 = libm::sqrtf;

impl Complete for Portable {
    const ISA: Isa = Isa::Portable;
    type Mask = [i32; 4];

    operations! {
        min(a: [f32; 4], b: [f32; 4]) -> [f32; 4] = zip(a, b, |x, y| if x < y { x } else { y });
        minimum(a: [f32; 4], b: [f32; 4]) -> [f32; 4] = zip(a, b, |x, y| if y < x || y.is_nan() { y } else { x });
        maximum(a: [f32; 4], b: [f32; 4]) -> [f32; 4] = zip(a, b, |x, y| if y > x || y.is_nan() { y } else { x });
        sqrt(a: [f32; 4]) -> [f32; 4] = map(a, SQRT);
        floor(a: [f32; 4]) -> [f32; 4] = map(a, |x| round(x) - if round(x) > x { 1.0 } else { 0.0 });
        round(a: [f32; 4]) -> [f32; 4] = map(a, round);
        less(a: [f32; 4], b: [f32; 4]) -> [i32; 4] = compare(a, b, |x, y| x < y);
        less_or_equal(a: [f32; 4], b: [f32; 4]) -> [i32; 4] = compare(a, b, |x, y| x <= y);
        equal(a: [f32; 4], b: [f32; 4]) -> [i32; 4] = compare(a, b, |x, y| x == y);
        exchange(a: [f32; 4], distance: i32) -> [f32; 4] = map([0, 1, 2, 3], |lane| a[(lane ^ distance) as usize]);

        bits(a: [f32; 4]) -> [i32; 4] = map(a, |x| x.to_bits() as i32);
        with_bits(a: [i32; 4]) -> [f32; 4] = map(a, |x| f32::from_bits(x as u32));
        to_float(a: [i32; 4]) -> [f32; 4] = map(a, |x| x as f32);
        to_integer(a: [f32; 4]) -> [i32; 4] = map(a, |x| x as i32);

        min_i32(a: [i32; 4], b: [i32; 4]) -> [i32; 4] = zip(a, b, i32::min);
        max_i32(a: [i32; 4], b: [i32; 4]) -> [i32; 4] = zip(a, b, i32::max);
        and(a: [i32; 4], b: [i32; 4]) -> [i32; 4] = zip(a, b, |x, y| x & y);
        or(a: [i32; 4], b: [i32; 4]) -> [i32; 4] = zip(a, b, |x, y| x | y);
        xor(a: [i32; 4], b: [i32; 4]) -> [i32; 4] = zip(a, b, |x, y| x ^ y);
        shift_left(a: [i32; 4], counts: [i32; 4]) -> [i32; 4] = zip(a, counts, |x, count| x << count);
        shift_right(a: [i32; 4], counts: [i32; 4]) -> [i32; 4] = zip(a, counts, |x, count| x >> count);
        shift_right_logical(a: [i32; 4], counts: [i32; 4]) -> [i32; 4] = zip(a, counts, |x, count| (x as u32 >> count) as i32);
        less_i32(a: [i32; 4], b: [i32; 4]) -> [i32; 4] = compare(a, b, |x, y| x < y);
        equal_i32(a: [i32; 4], b: [i32; 4]) -> [i32; 4] = compare(a, b, |x, y| x == y);

        mask_and(a: [i32; 4], b: [i32; 4]) -> [i32; 4] = zip(a, b, |x, y| x & y);
        mask_or(a: [i32; 4], b: [i32; 4]) -> [i32; 4] = zip(a, b, |x, y| x | y);
        mask_xor(a: [i32; 4], b: [i32; 4]) -> [i32; 4] = zip(a, b, |x, y| x ^ y);
        mask_not(a: [i32; 4]) -> [i32; 4] = map(a, |x| !x);
        mask_bits(a: [i32; 4]) -> u32 = (a[0] & 1 | a[1] & 2 | a[2] & 4 | a[3] & 8) as u32;
        select(mask: [i32; 4], chosen: [f32; 4], other: [f32; 4]) -> [f32; 4] =
            map([0, 1, 2, 3], |lane| if mask[lane] < 0 { chosen[lane] } else { other[lane] });

        #[unsafe] store_f16(to: *mut f16, a: [f32; 4]) = to.cast::<[f16; 4]>().write(map(a, f16::from_f32));
        #[unsafe] store_u16(to: *mut u16, a: [i32; 4]) = to.cast::<[u16; 4]>().write(map(a, |x| x as u16));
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
