//! Loops with two products of one A, which a GPU may issue as one instruction.

use crate::prelude::*;

type Sums = [Mat<f32, 64, 32>; 2];

/// The difference of two products. The second one's B is loaded first.
pub fn two_products<E: Factor, const N: usize, const K: usize>(y: Out<f32, 64, N>, a: In<E>, b: In<E>) {
    let [i, j, _] = y.position();
    let steps = range(0, a.columns().div_ceil(K));
    let (a, b) = (a.tiles::<64, K>(0), b.tiles::<N, K>(0));
    let warps = layout!((4, 1):(1, 4));
    let [first, second] = steps.fold([Mat::zeros(); 2], |[first, second], k| {
        let (second_b, a, first_b) = (b.load(j + 1, k), a.load(i, k), b.load(j, k));
        [a.mma_by(warps, first_b.t(), first), a.mma_by(warps, second_b.t(), second)]
    });
    y.store(first.cast::<f32>() - second.cast::<f32>());
}

/// Adds to each sum the product of a row of tiles of A with a row of B.
fn add_products([a, b]: [In<bf16>; 2], [i, j]: [Index; 2], steps: Index, sums: Sums) -> Sums {
    let (a, b) = (a.tiles::<64, 32>(0), b.tiles::<32, 32>(0));
    range(0, steps).fold(sums, |[first, second], k| {
        let a = a.load(i, k);
        [a.mma(b.load(j, k).t(), first), a.mma(b.load(j + 1, k).t(), second)]
    })
}

/// Two loops that share a ring. The first starts from the output, and in the first row of tiles it has no steps.
pub fn two_loops(y: Out<f32, 64, 32>, a: In<bf16>, b: In<bf16>) {
    let [i, j, _] = y.position();
    let [first, second] = add_products([a, b], [i, j], i * 3, [y.load(), y.load() * 2.0]);
    let [first, second] = add_products([a, b], [i, j + 1], a.columns().div_ceil(32), [second, first]);
    y.store(first - second);
}

/// Only one of the sums starts at zero.
pub fn unequal_starts(y: Out<f32, 64, 32>, a: In<bf16>, b: In<bf16>) {
    let [i, j, _] = y.position();
    let [first, second] = add_products([a, b], [i, j], a.columns().div_ceil(32), [y.load(), Mat::zeros()]);
    y.store(first - second);
}

/// The first product's B is A itself, and the second's has a window.
pub fn product_with_itself(y: Out<f32, 64, 64>, a: In<bf16>, b: In<bf16>) {
    let [i, j, _] = y.position();
    let steps = range(0, a.columns().div_ceil(32));
    let (a, b) = (a.tiles::<64, 32>(0), b.tiles::<64, 32>(0).window(3, 50));
    let [first, second] = steps.fold([Mat::zeros(); 2], |[first, second], k| {
        let a = a.load(i, k);
        [a.mma(a.t(), first), a.mma(b.load(j, k).t(), second)]
    });
    y.store(first - second);
}

/// A load and a reduction lie between the two products.
pub fn products_around_a_sum(y: Out<f32, 64, 32>, a: In<bf16>, b: In<bf16>) {
    let [i, j, _] = y.position();
    let steps = range(0, a.columns().div_ceil(32));
    let (a, b) = (a.tiles::<64, 32>(0), b.tiles::<32, 32>(0));
    let ([first, second], total) = steps.fold(([Mat::zeros(); 2], Col::zeros()), |([first, second], total), k| {
        let own = a.load(i, k);
        let first = own.mma(b.load(j, k).t(), first);
        let total = total + a.load(i + 1, k).cast::<f32>().row_sum();
        ([first, own.mma(b.load(j + 1, k).t(), second)], total)
    });
    y.store(first - second + total);
}
