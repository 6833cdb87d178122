//! `Simd::mma` and `Accumulators`, on small integers, whose products are exact.

use std::panic::{AssertUnwindSafe, catch_unwind};

use layout_kernel::simd::{Accumulators, Lane, Present, Simd, dispatch};
use layout_types::prelude::*;

/// Just the memory that a layout spans, so that a sanitizer sees any access beyond it.
struct Matrix<T, L> {
    data: Box<[T]>,
    layout: L,
}

impl<T: From<i8> + Into<f64> + Copy, L: Layout> Matrix<T, L> {
    fn new(layout: L) -> Self {
        Self { data: layout.span().map(|offset| T::from((offset * offset % 7) as i8 - 2)).collect(), layout }
    }

    fn origin(&self) -> usize {
        self.layout.span().start.unsigned_abs() as usize
    }

    fn view(&self) -> View<'_, T, L> {
        View::with_origin(&self.data, self.origin(), self.layout).unwrap()
    }

    fn view_mut(&mut self) -> ViewMut<'_, T, L> {
        let origin = self.origin();
        ViewMut::with_origin(&mut self.data, origin, self.layout).unwrap()
    }

    fn memory(&self) -> Vec<f64> {
        self.data.iter().map(|&element| element.into()).collect()
    }

    /// All its memory after `A * Bᵀ` is added, so the gaps must not change.
    fn plus_product(&self, a: &Matrix<T, impl Layout>, b: &Matrix<T, impl Layout>) -> Vec<f64> {
        let ([m, n], [_, k]) = (self.layout.extents(), a.layout.extents());
        let mut wanted = self.memory();
        for [i, j, step] in make_identity_tensor((m, n, k)).iter() {
            let place = self.origin() as i64 + self.layout.at((i, j));
            wanted[place as usize] += a.view()[(i, step)].into() * b.view()[(j, step)].into();
        }
        wanted
    }
}

fn check_mma<T: Lane + From<i8> + Into<f64>>(a: impl Layout, b: impl Layout, c: impl Layout) {
    for present in Present::all() {
        let (a, b, mut c) = (Matrix::<T, _>::new(a), Matrix::new(b), Matrix::new(c));
        let wanted = c.plus_product(&a, &b);
        dispatch!(present, |simd| simd.mma(a.view(), b.view(), c.view_mut()));
        assert_eq!(c.memory(), wanted, "{}: {} += {} * {}", present.isa(), c.layout, a.layout, b.layout);
    }
}

#[test]
fn packed_panels_of_any_depth() {
    for k in [0, 1, 4, 7] {
        let panels = layout!(((16, 5), {k}):((1, {16 * k}), 16));
        check_mma::<f32>(layout!((7, {k}):({k}, 1)), panels, layout!((7, 80):(81, 1)));
    }
}

#[test]
fn a_vector_never_runs_from_one_panel_into_the_next() {
    check_mma::<f32>(layout!((2, 1):(1, 1)), layout!(((6, 3), 1):((1, 7), 0)), layout!((2, (9, 2)):(24, (1, 10))));
}

#[test]
fn ragged_column_major_doubles() {
    check_mma::<f64>(layout!((11, 18):(1, 11)), layout!((2, 18):(18, 1)), layout!((11, 2):(1, 12)));
}

#[test]
fn run_time_strides_of_either_sign() {
    for stride in [1, -1, 3] {
        let b = layout!((16, 2):({stride}, 50));
        check_mma::<i32>(layout!((2, 2):(-2, 0)), b, layout!((2, 16):(50, 1)));
    }
}

#[test]
fn swizzled_and_narrow() {
    let swizzled = layout!(Sw<1, 1, 2> o 0 o (16, 2):(1, 16));
    check_mma::<f32>(layout!((1, 2):(2, 1)), swizzled, layout!((1, 16):(16, 1)));
    check_mma::<i32>(layout!((2, 1):(1, 1)), layout!((3, 1):(1, 3)), layout!((2, 3):(3, 1)));
}

/// The last tile along N has a vector that overlaps another with AVX-512, and less than one vector with AVX2.
#[test]
fn the_last_tile_of_a_wide_c_is_ragged() {
    check_mma::<f32>(layout!((1, 1):(1, 1)), layout!((70, 1):(1, 70)), layout!((1, 70):(70, 1)));
}

#[test]
fn c_is_swizzled_or_empty() {
    let swizzled = layout!(Sw<1, 1, 2> o -3 o (2, 8):(8, 1));
    check_mma::<f32>(layout!((2, 1):(1, 1)), layout!((8, 1):(1, 8)), swizzled);
    check_mma::<f32>(layout!((0, 1):(1, 1)), layout!((2, 1):(1, 2)), layout!((0, 2):(2, 1)));
}

fn refusal(work: impl FnOnce()) -> String {
    *catch_unwind(AssertUnwindSafe(work)).unwrap_err().downcast::<String>().unwrap()
}

#[test]
fn run_time_extents_that_disagree_are_refused() {
    let matrix = |rows: usize, depth: usize| Matrix::<f32, _>::new(layout!(({rows}, {depth}):(1, 4)));
    let mut c = Matrix::new(layout!((1, 2):(2, 1)));
    let before = c.memory();
    for (a, b) in [(matrix(1, 3), matrix(2, 4)), (matrix(2, 3), matrix(2, 3)), (matrix(1, 3), matrix(1, 3))] {
        let message = refusal(|| dispatch!(|simd| simd.mma(a.view(), b.view(), c.view_mut())));
        assert!(message.contains("do not multiply to 1x2"), "{message}");
    }
    assert_eq!(c.memory(), before);
}

fn strided(rows: usize, columns: usize, strides: [usize; 2]) -> Matrix<f32, impl Layout> {
    Matrix::new(layout!(({rows}, {columns}):({strides[0]}, {strides[1]})))
}

on_each! {
    fn accumulators_are_clipped_to_c<S>(simd) {
        let width = Accumulators::<f32, S, 3, 2>::COLUMNS;
        for [rows, columns, stride] in make_identity_tensor((4, width + 1, 2)).iter() {
            let (a, b) = (strided(3, 5, [5, 1]), strided(width, 5, [stride + 1, 70]));
            let mut c = strided(rows, columns, [70, stride + 1]);
            let wanted = c.plus_product(&a, &b);
            let mut sums = Accumulators::<f32, S, 3, 2>::load(simd, c.view());
            sums.mma(a.view(), b.view());
            sums.store(c.view_mut());
            assert_eq!(c.memory(), wanted, "{}", c.layout);
        }
    }

    fn accumulators_know_their_places_and_refuse_other_extents<S>(simd) {
        let zeros = Accumulators::<f32, S, 3, 2>::zeros(simd);
        let mut places = zeros.map_at(|[row, column], _| simd.iota().to_f32() + (100 * row + column) as f32).map(|x| -x);
        assert_eq!(places.vector(2, 1).lane(1), -((201 + S::LANES) as f32));
        let mut c = strided(3, 2 * S::LANES, [100, 1]);
        places.store(c.view_mut());
        assert!(c.layout.offsets().all(|offset| c.data[offset as usize] == -(offset as f32)));

        assert!(refusal(|| places.store(strided(4, 1, [1, 4]).view_mut())).contains("C is 4x1, which is larger"));
        assert!(refusal(|| places.mma(strided(3, 2, [2, 1]).view(), c.view())).contains("do not multiply"));
    }
}
