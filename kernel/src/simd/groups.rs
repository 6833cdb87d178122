//! Functions of several vectors at once, and a way to hold vectors in registers.
//!
//! One exponential is a long chain of dependent operations, and a CPU's scheduler looks too short a way ahead to overlap
//! enough of them. Taken side by side, each operation has independent ones next to it.

use core::f32::consts::LOG2_E;

use super::raw::{Complete, Floats};
#[cfg(feature = "std")]
use super::raw::{Vectors, maths};
use super::{Simd, Vector};

/// The first nine bits of `ln 2`, whose product with any exponent is exact.
const LN_2_HIGH: f32 = 355.0 / 512.0;
const LN_2_LOW: f32 = (core::f64::consts::LN_2 - LN_2_HIGH as f64) as f32;

/// `[$value; W]`, with `$i` as the index. A closure would not be inlined for certain.
macro_rules! each {
    ($like:expr, |$i:ident| $value:expr) => {{
        let mut vectors = $like;
        #[allow(clippy::needless_range_loop)]
        for $i in 0..W {
            vectors[$i] = $value;
        }
        vectors
    }};
}

/// [`Vector::exp2`] of each.
#[inline(always)]
#[track_caller]
pub(crate) fn exp2<S: Simd, const W: usize>(x: [Vector<f32, S>; W]) -> [Vector<f32, S>; W] {
    let x = clamped(x, -127.0, 128.0);
    let whole = each!(x, |i| x[i].floor());
    // A minimax fit of `2^x` on [0, 1].
    let terms = [1.0, 0.693_151_3, 0.240_164_44, 0.055_799_93, 0.009_017_006, 0.001_867_141_9];
    scaled_polynomial(each!(x, |i| x[i] - whole[i]), terms, whole)
}

/// [`Vector::exp`] of each.
#[inline(always)]
#[track_caller]
pub(crate) fn exp<S: Simd, const W: usize>(x: [Vector<f32, S>; W]) -> [Vector<f32, S>; W] {
    // At these bounds `whole` is -127 and 128, which give 0 and infinity.
    let x = clamped(x, -88.0, 89.0);
    let whole = each!(x, |i| (x[i] * LOG2_E).floor());
    let rest = each!(x, |i| whole[i].mul_add(-LN_2_HIGH, x[i]));
    // A minimax fit of `e^x` on [0, ln 2].
    let terms = [1.0, 1.000_006, 0.499_870_8, 0.167_555, 0.039_062_46, 0.011_669_496];
    scaled_polynomial(each!(x, |i| whole[i].mul_add(-LN_2_LOW, rest[i])), terms, whole)
}

macro_rules! activations {
    ($($name:ident),*) => {$(
        /// The method of [`Vector`] with this name, of each.
        #[cfg(feature = "std")]
        #[inline(always)]
        #[track_caller]
        pub(crate) fn $name<S: Simd, const W: usize>(x: [Vector<f32, S>; W]) -> [Vector<f32, S>; W] {
            let results = maths::$name(x[0].simd.raw(), each!([x[0].raw; W], |i| x[i].raw));
            each!(x, |i| Vector::new(x[0].simd, results[i]))
        }
    )*};
}

activations!(gelu, gelu_tanh, silu);

/// A vector whose first four lanes are the sums of the lanes of these four. It takes half the work of summing each alone.
#[cfg(feature = "std")]
#[inline(always)]
#[track_caller]
pub(crate) fn sums_of_four<S: Simd>([a, b, c, d]: [Vector<f32, S>; 4]) -> Vector<f32, S> {
    #[inline(always)]
    fn exchanged<S: Simd>(x: Vector<f32, S>, distance: i32) -> Vector<f32, S> {
        Vector::new(x.simd, x.simd.proof().exchange(x.raw, distance))
    }
    /// The sum of each pair of lanes at this distance: of `low` in the pair's first lane, and of `high` in its second.
    #[inline(always)]
    fn folded<S: Simd>(low: Vector<f32, S>, high: Vector<f32, S>, distance: i32) -> Vector<f32, S> {
        let is_first = (low.simd.iota() & distance).eq(0);
        is_first.select(low, high) + exchanged(is_first.select(high, low), distance)
    }
    let mut sums = folded(folded(a, b, 1), folded(c, d, 1), 2);
    if const { S::LANES > 4 } {
        sums += exchanged(sums, 4);
    }
    if const { S::LANES > 8 } {
        sums += exchanged(sums, 8);
    }
    sums
}

/// Returns `vector`, and makes the compiler have it in a register at this point of the program.
#[cfg(feature = "std")]
#[inline(always)]
pub(crate) fn pinned<S: Simd>(vector: Vector<f32, S>) -> Vector<f32, S> {
    Vector::new(vector.simd, Vectors::<f32>::pin(vector.simd.proof(), vector.raw))
}

/// NaN stays NaN.
#[inline(always)]
#[track_caller]
fn clamped<S: Simd, const W: usize>(x: [Vector<f32, S>; W], least: f32, greatest: f32) -> [Vector<f32, S>; W] {
    let simd = x[0].simd;
    let raised = each!(x, |i| Vector::new(simd, simd.proof().max(simd.splat(least).raw, x[i].raw)));
    each!(x, |i| Vector::new(simd, simd.proof().min(simd.splat(greatest).raw, raised[i].raw)))
}

/// `2^whole` times the polynomial of `x` with these terms, lowest first. `whole` is an integer from -127, which gives 0, to
/// 128, which gives infinity.
#[inline(always)]
#[track_caller]
fn scaled_polynomial<S: Simd, const W: usize>(
    x: [Vector<f32, S>; W],
    terms: [f32; 6],
    whole: [Vector<f32, S>; W],
) -> [Vector<f32, S>; W] {
    /// Near 1.5 * 2^23 the lowest bit of a float is worth 1, so the lowest bits of the sum are the biased exponent.
    const TO_EXPONENT: f32 = 12_582_912.0 + 127.0;
    let simd = x[0].simd;
    let sum = each!(x, |i| x[i].mul_add(terms[5], terms[4]));
    let sum = each!(x, |i| x[i].mul_add(sum[i], terms[3]));
    let sum = each!(x, |i| x[i].mul_add(sum[i], terms[2]));
    let sum = each!(x, |i| x[i].mul_add(sum[i], terms[1]));
    let sum = each!(x, |i| x[i].mul_add(sum[i], terms[0]));
    each!(x, |i| sum[i] * Vector::new(simd, simd.proof().shift_to_exponent((whole[i] + TO_EXPONENT).raw)))
}
