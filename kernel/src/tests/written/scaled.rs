//! Loops whose products have scales or 4-bit weights, which run ahead in the products' stages.

use crate::prelude::*;

/// A has a scale for each row of each step of K, and B one for each tile.
pub fn block_scaled<E: Factor<Accumulator = f32>, const M: usize, const N: usize, const K: usize>(
    c: Out<f32, M, N>,
    a: In<E>,
    b: In<E>,
    a_scales: In<f32>,
    b_scales: In<f32>,
) {
    let [i, j, _] = c.position();
    let steps = range(0, a.columns().div_ceil(K));
    let (a, b) = (a.tiles::<M, K>(0), b.tiles::<N, K>(0));
    c.store(steps.fold(Mat::zeros(), |sums, k| {
        let of_rows = a_scales.tiles::<M, 1>(0).load(i, k).shared_as(layout!(({M}, 1):(1, 0)));
        sums + a.load(i, k).dot(b.load(j, k).t()) * (of_rows.into_col() * b_scales.get(j, k, 0))
    }));
}

/// Each step's product is scaled by a whole tile, and another tile is added up after it.
pub fn scaled_by_tiles(c: Out<f32, 64, 32>, a: In<bf16>, b: In<bf16>, scales: In<f32>) {
    let [i, j, _] = c.position();
    let (a, b, scales) = (a.tiles::<64, 32>(0), b.tiles::<32, 32>(0), scales.tiles::<64, 32>(0));
    let [sums, totals] = range(0, 5).fold([Mat::zeros(); 2], |[sums, totals], k| {
        let product = a.load(i, k).dot(b.load(j, k).t());
        let sums = scales.load_at(i * 64, k * 32).shared_as(layout!(Sw<3, 2, 3> o (64, 32):(32, 1))) * product + sums;
        let late = scales.window(3, 40).load_at(k * 8, 0).shared_as(layout!((64, 32):(32, 1)));
        [sums, totals + late]
    });
    c.store(sums - totals);
}

/// `c = weights * x^T`, with `groups` scales in each 128 columns. Only a library can record it.
#[cfg(feature = "cuda")]
pub fn with_nibbles(element: crate::Dtype, groups: i64) -> crate::tile::Verified {
    use layout_types::DynLayout;

    use crate::Dtype;
    use crate::tile::dynamic::{Input, Output, Recording, Tile, fold};

    let layout = |text: String| text.parse::<DynLayout>().unwrap();
    let function = || {
        let c = Output::declare(Dtype::F32, [64, 16]);
        let [words, scales, x] = [Dtype::I32, element, element].map(Input::declare);
        let [i, j, matrix] = c.position();
        let sums = fold([0, 3].map(Tile::index), &[Tile::zeros(Dtype::F32, [64, 16])], &|sums, k| {
            let words =
                words.load([64, 16], [i * 64, k * 16, matrix]).shared_as(&layout("Sw<2,2,3> o (64,16):(16,1)".into()));
            let scales = scales.load([64, groups], [i * 64, k * groups, matrix]);
            let weights = words.dequantised(scales.shared_as(&layout(format!("(64,{groups}):(1,64)"))));
            let x = x.load([16, 128], [j * 16, k * 128, matrix]);
            vec![weights.mma_by(&layout("(4,1):(1,4)".into()), x.t(), Some(sums[0]))]
        });
        c.store(sums[0].rescaled_for(element));
    };
    Recording::new("with_nibbles", &function).unwrap().0
}

/// One entry of a table says both where a step's A is and which scale it has.
pub fn scaled_pages(c: Out<f32, 64, 32>, a: In<bf16>, b: In<bf16>, scales: In<f32>, pages: In<i32>) {
    let [i, j, _] = c.position();
    let (a, b) = (a.tiles::<64, 32>(0), b.tiles::<32, 32>(0));
    c.store(range(0, pages.columns()).fold(Mat::zeros(), |sums, k| {
        let page = pages.get(0, k, 0);
        sums + a.load(i, page).dot(b.load(j, k).t()) * scales.get(0, page, 0)
    }));
}
