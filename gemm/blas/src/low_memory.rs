//! Products whose scratch memory could not be allocated. BLAS has no way to refuse one.

use layout_gemm::layout_types::prelude::*;

use crate::environment::CPU;
use crate::product::{Number, Product};

/// The sizes of L1 and L2 whose blocks need under 400 KB of scratch memory.
const SMALL_CACHES: (usize, usize) = (4 << 10, 16 << 10);

#[cold]
pub(crate) fn multiply<T: Number>(mut product: Product<'_, T>) {
    let (l1, l2) = SMALL_CACHES;
    if product.run(&CPU.clone().serial().cache_sizes(l1, l2)).is_err() {
        with_plain_loops(product);
    }
}

fn with_plain_loops<T: Number>(Product { alpha, a, b, beta, mut c }: Product<'_, T>) {
    let [rows, depth] = a.layout().extents();
    let [_, columns] = b.layout().extents();
    for column in 0..columns {
        for row in 0..rows {
            let terms = (0..depth).map(|step| a[(row, step)] * b[(step, column)]);
            let product = terms.reduce(T::add).map_or(T::default(), |sum| alpha * sum);
            let element = &mut c[(row, column)];
            *element = if beta.is_zero() { product } else { product + beta * *element };
        }
    }
}
