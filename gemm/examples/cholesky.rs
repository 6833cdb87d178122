//! A blocked Cholesky factorisation in safe code. `split_at` lets a product read one part of a matrix and write another.

use layout_gemm::layout_types::Layout;
use layout_gemm::layout_types::typenum::{U0, U1};
use layout_gemm::{Gemm, Matrix, View, ViewMut, layout};

type Outcome = Result<(), Box<dyn std::error::Error>>;

/// The columns that one product brings up to date.
const BLOCK: usize = 32;
/// No more columns than this are factorised by plain loops.
const NARROW: usize = 4;

/// Overwrites the lower triangle of a symmetric, positive definite A with the L for which `A = L * L'`. The upper
/// triangle is left with meaningless values.
fn cholesky(a: ViewMut<'_, f64, impl Layout>) -> Outcome {
    factorise(a.cast(), BLOCK)
}

/// Factorises the columns of a panel, which starts on the diagonal and is at least as tall as it is wide.
fn factorise(mut panel: ViewMut<'_, f64, Matrix>, block: usize) -> Outcome {
    let [_, columns] = panel.layout().extents();
    if columns <= NARROW {
        return factorise_by_loops(panel);
    }
    for start in (0..columns).step_by(block) {
        let width = block.min(columns - start);
        let (_, below) = panel.reborrow().split_at::<U0>(start);
        let (finished, rest) = below.split_at::<U1>(start);
        let (mut current, _) = rest.split_at::<U1>(width);

        // The first time, `finished` has no columns, and the product changes nothing.
        let finished = finished.as_view();
        let (beside_the_diagonal, _) = finished.split_at::<U0>(width);
        Gemm::new().alpha(-1.0).beta(1.0).run(finished, beside_the_diagonal.transposed(), current.reborrow())?;
        factorise(current, NARROW)?;
    }
    Ok(())
}

fn factorise_by_loops(mut panel: ViewMut<'_, f64, Matrix>) -> Outcome {
    let [rows, columns] = panel.layout().extents();
    for column in 0..columns {
        for row in column..rows {
            let known: f64 = (0..column).map(|step| panel[(row, step)] * panel[(column, step)]).sum();
            let rest = panel[(row, column)] - known;
            panel[(row, column)] = match row == column {
                true if rest > 0.0 => rest.sqrt(),
                true => return Err("the matrix is not positive definite".into()),
                false => rest / panel[(column, column)],
            };
        }
    }
    Ok(())
}

fn main() -> Outcome {
    const SIZE: usize = 75;
    let orders: [Matrix; 2] =
        [layout!(({SIZE}, {SIZE}):({SIZE}, 1)).cast(), layout!(({SIZE}, {SIZE}):(1, {SIZE})).cast()];
    for order in orders {
        // A is made from a known L.
        let mut lower = vec![0.0; SIZE * SIZE];
        ViewMut::new(&mut lower, order)?.fill_with(|[row, column]| match row.checked_sub(column) {
            Some(0) => 4.0,
            Some(distance) => ((row * column % 5) as f64 - 2.0) / (1 + distance) as f64,
            None => 0.0,
        });
        let lower = View::new(&lower, order)?;
        let mut data = vec![0.0; SIZE * SIZE];
        let mut a = ViewMut::new(&mut data, order)?;
        Gemm::new().run(lower, lower.transposed(), a.reborrow())?;

        cholesky(a.reborrow())?;
        let mut triangle = (0..SIZE).flat_map(|row| (0..=row).map(move |column| (row, column)));
        assert!(triangle.all(|place| (a[place] - lower[place]).abs() < 1e-12));
        println!("{order}: found L");

        a.fill(1.0);
        println!("a matrix of ones: {}", cholesky(a).expect_err("its rank is 1"));
    }
    Ok(())
}

#[test]
fn the_factor_is_found_in_either_order() -> Outcome {
    main()
}
