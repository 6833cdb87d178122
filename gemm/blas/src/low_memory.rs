//! Products whose scratch memory could not be allocated. BLAS has no way to refuse one.

use layout_gemm::Triangle;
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

fn with_plain_loops<T: Number>(Product { alpha, a, b, beta, mut c, variant }: Product<'_, T>) {
    let [rows, depth] = a.layout().extents();
    let [_, columns] = b.layout().extents();
    let operated = |element: T, conjugates: bool| if conjugates { element.conjugate() } else { element };
    // A complex 1 would turn an infinity into NaN.
    let scaled = |factor: T, value: T| if factor.widened() == 1.0.into() { value } else { factor * value };
    for column in 0..columns {
        let rows = match variant.triangle {
            None => 0..rows,
            Some(Triangle::Lower) => column..rows,
            Some(Triangle::Upper) => 0..rows.min(column + 1),
        };
        for row in rows {
            let terms = (0..depth).map(|step| {
                operated(a[(row, step)], variant.conjugates_a) * operated(b[(step, column)], variant.conjugates_b)
            });
            let product = terms.reduce(T::add).map_or(T::default(), |sum| scaled(alpha, sum));
            let element = &mut c[(row, column)];
            *element = if beta.is_zero() { product } else { product + scaled(beta, *element) };
        }
    }
}

#[cfg(test)]
mod tests {
    use layout_gemm::{Complex, Matrix};

    use super::*;
    use crate::product::Variant;

    #[test]
    fn plain_loops_agree_with_the_kernels() {
        let data: [_; 9] = std::array::from_fn(|index| Complex::new(index as f64, 5.0 - index as f64));
        let square: Matrix = layout!((3, 3):(3, 1)).cast();
        let a = View::new(&data, square).unwrap();
        for (index, triangle) in [None, Some(Triangle::Lower), Some(Triangle::Upper)].into_iter().enumerate() {
            let variant = Variant { conjugates_a: index > 0, conjugates_b: index < 2, triangle };
            let product =
                |c| Product { alpha: data[1], a, b: a, beta: data[2], c: ViewMut::new(c, square).unwrap(), variant };
            let [mut found, mut wanted] = [data; 2];
            with_plain_loops(product(&mut found));
            product(&mut wanted).run(&CPU).unwrap();
            assert_eq!(found, wanted, "{triangle:?}");
        }
    }
}
