//! Functions of vectors of `f32`.

use core::f32::consts::LOG2_E;

use super::Floats;

/// `2 * sqrt(2 / pi)`, and that times 0.044715: the tanh form of GELU is `x * sigmoid(x * (GELU_TANH[0] + GELU_TANH[1] * x^2))`.
pub const GELU_TANH: [f64; 2] = [1.595_769_121_605_730_8, 0.071_354_816_272_600_25];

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

/// Declares a function that applies a vector function to each element of a slice. An element's result does not depend on
/// its place in the slice.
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

/// The polynomial with these coefficients, lowest first.
#[inline(always)]
fn polynomial<S: Floats, const W: usize, const N: usize>(
    simd: S,
    x: [S::Vector; W],
    terms: [f32; N],
) -> [S::Vector; W] {
    let mut sums = [simd.splat(terms[N - 1]); W];
    // The compiler would not unroll a loop here.
    macro_rules! powers {
        ($($power:literal)*) => {$(
            if const { $power + 1 < N } {
                sums = side_by_side!(simd, |i| simd.pin(simd.mul_add(sums[i], x[i], simd.splat(terms[$power % N]))));
            }
        )*};
    }
    const { assert!(N <= 7) };
    powers!(5 4 3 2 1 0);
    sums
}

/// `scale * 2^x` to 2e-7 as two factors, for an `x` that rounds to an integer from -127, which gives 0, to 128, which
/// gives infinity. Callers keep `x` between those two, so that it is in range whichever way the thread rounds.
#[inline(always)]
fn exp2<S: Floats, const W: usize>(simd: S, scale: [S::Vector; W], x: [S::Vector; W]) -> [[S::Vector; W]; 2] {
    /// A minimax fit on [-0.5, 0.5].
    #[expect(clippy::approx_constant)]
    const FRACTION: [f32; 6] = [1.0, 0.693_147, 0.240_222_42, 0.055_507_336, 0.009_671_517, 0.001_326_473_9];
    // Adding this rounds to an integer, and leaves that with the exponent's bias in the lowest bits.
    let rounder = simd.splat(12_582_912.0 + 127.0);
    let rounded = side_by_side!(simd, |i| simd.add(x[i], rounder));
    let fractions = side_by_side!(simd, |i| simd.pin(simd.sub(x[i], simd.sub(rounded[i], rounder))));
    let wholes = side_by_side!(simd, |i| simd.pin(simd.mul(scale[i], simd.shift_to_exponent(rounded[i]))));
    [wholes, polynomial(simd, fractions, FRACTION)]
}

/// `x / (1 + 2^exponent)`, for an exponent of at most 128.
#[inline(always)]
fn gate<S: Floats, const W: usize>(simd: S, x: [S::Vector; W], exponents: [S::Vector; W]) -> [S::Vector; W] {
    let least = simd.splat(-127.0);
    let one = simd.splat(1.0);
    let [wholes, fractions] = exp2(simd, [one; W], side_by_side!(simd, |i| simd.max(least, exponents[i])));
    side_by_side!(simd, |i| simd.div(x[i], simd.mul_add(wholes[i], fractions[i], one)))
}

#[inline(always)]
fn silu<S: Floats, const W: usize>(simd: S, x: [S::Vector; W]) -> [S::Vector; W] {
    /// Here the exponent is 127.97, so the result is 0. Unlike negative infinity, this can be divided by infinity.
    const END: f32 = -88.7;
    let x = side_by_side!(simd, |i| simd.max(simd.splat(END), x[i]));
    gate(simd, x, side_by_side!(simd, |i| simd.mul(simd.splat(-LOG2_E), x[i])))
}

#[inline(always)]
fn gelu_tanh<S: Floats, const W: usize>(simd: S, x: [S::Vector; W]) -> [S::Vector; W] {
    const FACTORS: [f32; 2] = [-LOG2_E * GELU_TANH[0] as f32, -LOG2_E * GELU_TANH[1] as f32];
    /// Here the exponent is 127.97, as in [`silu`].
    const END: f32 = -10.06;
    let x = side_by_side!(simd, |i| simd.max(simd.splat(END), x[i]));
    let factors = polynomial(simd, side_by_side!(simd, |i| simd.mul(x[i], x[i])), FACTORS);
    gate(simd, x, side_by_side!(simd, |i| simd.mul(x[i], factors[i])))
}

/// `max(x, 0) + t * P(t)` for `t = -|x|`, where P is the normal distribution.
#[inline(always)]
fn gelu<S: Floats, const W: usize>(simd: S, x: [S::Vector; W]) -> [S::Vector; W] {
    /// A fit of `log2(P(t))` that minimises the largest error of the result, 2e-7.
    const TAIL: [f32; 7] =
        [-1.0, 1.151_121_9, -0.459_041_54, 0.053_027_656, 0.007_823_499, 6.893_398e-4, 2.386_143_6e-5];
    /// Here the fit reaches -126.7, so P is 0.
    const END: f32 = -12.96;
    let t = side_by_side!(simd, |i| simd.max(simd.splat(END), simd.negative(x[i])));
    let [wholes, fractions] = exp2(simd, t, polynomial(simd, t, TAIL));
    let positive = relu(simd, x);
    side_by_side!(simd, |i| simd.mul_add(wholes[i], fractions[i], positive[i]))
}
