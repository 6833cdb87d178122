//! Softmax and RMSNorm of one row, fused by hand on the same vectors and with the same `exp`.

use layout_kernel::simd::{Simd, Vector};

/// Independent accumulators, which hide the latency of a reduction.
const WAYS: usize = 4;

#[inline(always)]
pub fn softmax<S: Simd>(simd: S, y: &mut [f32], x: &[f32]) {
    let whole = x.len() - x.len() % (WAYS * S::LANES);
    let ((x_body, x_tail), (y_body, y_tail)) = (x.split_at(whole), y.split_at_mut(whole));

    let mut greatest = [simd.splat(f32::NEG_INFINITY); WAYS];
    for x in x_body.chunks_exact(WAYS * S::LANES) {
        for (way, greatest) in greatest.iter_mut().enumerate() {
            *greatest = greatest.max(simd.load(&x[way * S::LANES..]));
        }
    }
    let mut greatest = greatest[0].max(greatest[1]).max(greatest[2].max(greatest[3]));
    for x in x_tail.chunks(S::LANES) {
        greatest = greatest.max(simd.load_or(x, f32::NEG_INFINITY));
    }
    let greatest = greatest.reduce_max();

    let mut totals = [simd.splat(0.0); WAYS];
    for (y, x) in y_body.chunks_exact_mut(WAYS * S::LANES).zip(x_body.chunks_exact(WAYS * S::LANES)) {
        for (way, total) in totals.iter_mut().enumerate() {
            let weights = (simd.load(&x[way * S::LANES..]) - greatest).exp();
            weights.store(&mut y[way * S::LANES..]);
            *total += weights;
        }
    }
    for (y, x) in y_tail.chunks_mut(S::LANES).zip(x_tail.chunks(S::LANES)) {
        let weights = (simd.load_or(x, f32::NEG_INFINITY) - greatest).exp();
        weights.store_partial(y);
        totals[0] += weights;
    }

    let scale = sum(totals).recip();
    // The compiler vectorises this loop.
    y.iter_mut().for_each(|weight| *weight *= scale);
}

#[inline(always)]
pub fn rms_norm<S: Simd>(simd: S, y: &mut [f32], x: &[f32], weight: &[f32], epsilon: f32) {
    let body = x.chunks_exact(WAYS * S::LANES);
    let mut squares = [simd.splat(0.0); WAYS];
    for x in body.remainder().chunks(S::LANES) {
        let x = simd.load_partial(x);
        squares[0] = x.mul_add(x, squares[0]);
    }
    for x in body {
        for (way, squares) in squares.iter_mut().enumerate() {
            let x = simd.load(&x[way * S::LANES..]);
            *squares = x.mul_add(x, *squares);
        }
    }

    let scale = (sum(squares) / x.len() as f32 + epsilon).sqrt().recip();
    // The compiler vectorises this loop.
    for ((y, x), weight) in y.iter_mut().zip(x).zip(weight) {
        *y = x * scale * weight;
    }
}

#[inline(always)]
fn sum<S: Simd>([a, b, c, d]: [Vector<f32, S>; WAYS]) -> f32 {
    (a + b + (c + d)).reduce_sum()
}
