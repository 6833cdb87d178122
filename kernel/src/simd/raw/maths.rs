//! Functions of vectors of `f32`.

use core::f32::consts::LOG2_E;

use super::Floats;

/// `2 * sqrt(2 / pi)`. The tanh form of GELU is `x * sigmoid(GELU_TANH_LINEAR * x + GELU_TANH_CUBIC * x^3)`.
pub const GELU_TANH_LINEAR: f64 = 1.595_769_121_605_730_8;
/// [`GELU_TANH_LINEAR`] times 0.044715.
pub const GELU_TANH_CUBIC: f64 = 0.071_354_816_272_600_25;

/// `[$value; W]`, with `$i` as the index. Closures would not be inlined where the instruction set is enabled.
macro_rules! side_by_side {
    ($simd:ident, |$i:ident| $value:expr) => {{
        let mut vectors = [$simd.splat(0.0); W];
        #[allow(clippy::needless_range_loop)]
        for $i in 0..W {
            vectors[$i] = $value;
        }
        vectors
    }};
}

/// Declares a function that applies a vector function to each element of a slice. An element's result does not depend
/// on its place in the slice.
macro_rules! on_slices {
    ($($name:ident = $function:ident;)*) => {$(
        #[inline(always)]
        pub fn $name<S: Floats>(simd: S, values: &mut [f32]) {
            /// One result is a long chain of dependent operations, so this many vectors are taken side by side.
            const W: usize = 4;
            let mut groups = values.chunks_exact_mut(W * S::LANES);
            // SAFETY: a group is `W` vectors long, and each piece of the rest is from one element to one vector long.
            unsafe {
                for group in groups.by_ref().map(<[f32]>::as_mut_ptr) {
                    let results = $function(simd, side_by_side!(simd, |i| simd.load(group.add(i * S::LANES))));
                    for (i, result) in results.into_iter().enumerate() {
                        simd.store(group.add(i * S::LANES), result);
                    }
                }
                for piece in groups.into_remainder().chunks_mut(S::LANES) {
                    let [result] = $function(simd, [simd.load_first(piece.as_ptr(), piece.len())]);
                    simd.store_first(piece.as_mut_ptr(), piece.len(), result);
                }
            }
        }
    )*};
}

on_slices! {
    relu_in_place = relu;
    gelu_in_place = gelu;
    gelu_tanh_in_place = gelu_tanh;
    silu_in_place = silu;
}

#[inline(always)]
fn relu<S: Floats, const W: usize>(simd: S, x: [S::Vector; W]) -> [S::Vector; W] {
    side_by_side!(simd, |i| simd.max(simd.splat(0.0), x[i]))
}

/// The polynomial with these coefficients, lowest first, by Horner's rule.
#[inline(always)]
fn polynomial<S: Floats, const W: usize, const N: usize>(
    simd: S,
    x: [S::Vector; W],
    terms: [f32; N],
) -> [S::Vector; W] {
    let mut results = [simd.splat(terms[N - 1]); W];
    // The compiler would not unroll a loop here.
    macro_rules! powers {
        ($($power:literal)*) => {$(
            if const { $power + 1 < N } {
                let term = simd.splat(terms[$power % N]);
                results = side_by_side!(simd, |i| simd.pin(simd.mul_add(results[i], x[i], term)));
            }
        )*};
    }
    const { assert!(N <= 7) };
    powers!(5 4 3 2 1 0);
    results
}

/// `scale * 2^x` to within 2e-7, as two factors that the caller multiplies in a multiply-add of its own. The first is
/// `scale * 2^round(x)`, and the second is the power of what is left of `x`.
///
/// `x` must be from -127, which gives 0, to 128, which gives infinity. It then rounds to an integer in that range,
/// whichever way the thread rounds.
#[inline(always)]
fn exp2<S: Floats, const W: usize>(simd: S, scale: [S::Vector; W], x: [S::Vector; W]) -> [[S::Vector; W]; 2] {
    /// A minimax fit of `2^x` on [-0.5, 0.5].
    #[expect(clippy::approx_constant)]
    const FRACTION: [f32; 6] = [1.0, 0.693_147, 0.240_222_42, 0.055_507_336, 0.009_671_517, 0.001_326_473_9];
    // Near 1.5 * 2^23 a float has no fraction. So the sum is rounded, and its lowest bits are `round(x)` plus the bias
    // of an exponent.
    let rounder = simd.splat(12_582_912.0 + 127.0);
    let rounded = side_by_side!(simd, |i| simd.add(x[i], rounder));
    let fractions = side_by_side!(simd, |i| simd.pin(simd.sub(x[i], simd.sub(rounded[i], rounder))));
    let wholes = side_by_side!(simd, |i| simd.pin(simd.mul(scale[i], simd.shift_to_exponent(rounded[i]))));
    [wholes, polynomial(simd, fractions, FRACTION)]
}

/// `x / (1 + 2^exponent)`, for an exponent of at most 128.
#[inline(always)]
fn times_sigmoid<S: Floats, const W: usize>(simd: S, x: [S::Vector; W], exponents: [S::Vector; W]) -> [S::Vector; W] {
    let least = simd.splat(-127.0);
    let one = simd.splat(1.0);
    let [wholes, fractions] = exp2(simd, [one; W], side_by_side!(simd, |i| simd.max(least, exponents[i])));
    side_by_side!(simd, |i| simd.div(x[i], simd.mul_add(wholes[i], fractions[i], one)))
}

#[inline(always)]
pub(crate) fn silu<S: Floats, const W: usize>(simd: S, x: [S::Vector; W]) -> [S::Vector; W] {
    /// Lower inputs are raised to this, where the exponent is 127.97 and the result is 0. Negative infinity itself
    /// would be divided by infinity, which gives NaN.
    const LEAST_X: f32 = -88.7;
    let x = side_by_side!(simd, |i| simd.max(simd.splat(LEAST_X), x[i]));
    times_sigmoid(simd, x, side_by_side!(simd, |i| simd.mul(simd.splat(-LOG2_E), x[i])))
}

#[inline(always)]
pub(crate) fn gelu_tanh<S: Floats, const W: usize>(simd: S, x: [S::Vector; W]) -> [S::Vector; W] {
    const FACTORS: [f32; 2] = [-LOG2_E * GELU_TANH_LINEAR as f32, -LOG2_E * GELU_TANH_CUBIC as f32];
    /// The input at which the exponent is 127.97, as in [`silu`].
    const LEAST_X: f32 = -10.06;
    let x = side_by_side!(simd, |i| simd.max(simd.splat(LEAST_X), x[i]));
    let factors = polynomial(simd, side_by_side!(simd, |i| simd.mul(x[i], x[i])), FACTORS);
    times_sigmoid(simd, x, side_by_side!(simd, |i| simd.mul(x[i], factors[i])))
}

/// `max(x, 0) + t * P(t)` for `t = -|x|`, where P is the cumulative normal distribution.
#[inline(always)]
pub(crate) fn gelu<S: Floats, const W: usize>(simd: S, x: [S::Vector; W]) -> [S::Vector; W] {
    /// A fit of `log2(P(t))` that minimises the largest error of the result, 2e-7.
    const TAIL: [f32; 7] =
        [-1.0, 1.151_121_9, -0.459_041_54, 0.053_027_656, 0.007_823_499, 6.893_398e-4, 2.386_143_6e-5];
    /// The `t` at which the fit gives -126.7, so that P is 0.
    const LEAST_T: f32 = -12.96;
    let t = side_by_side!(simd, |i| simd.max(simd.splat(LEAST_T), simd.negative_abs(x[i])));
    let [wholes, fractions] = exp2(simd, t, polynomial(simd, t, TAIL));
    let positive = relu(simd, x);
    side_by_side!(simd, |i| simd.mul_add(wholes[i], fractions[i], positive[i]))
}
