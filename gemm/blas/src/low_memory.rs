//! Products whose scratch memory could not be allocated. BLAS has no way to refuse one.

use layout_gemm::layout_types::prelude::*;
use layout_gemm::layout_types::typenum::{U0, U1};
use layout_gemm::{Gemm, Matrix};

use crate::call::Real;
use crate::environment::CPU;

/// The sizes of L1 and L2 whose blocks need under 400 KB of scratch memory.
const SMALL_CACHES: (usize, usize) = (4 << 10, 16 << 10);

#[cold]
pub(crate) fn multiply<T: Real>(
    alpha: T,
    a: View<'_, T, Matrix>,
    b: View<'_, T, Matrix>,
    beta: T,
    mut c: ViewMut<'_, T, Matrix>,
) {
    let (l1, l2) = SMALL_CACHES;
    let frugal = CPU.clone().serial().cache_sizes(l1, l2);
    if frugal.run(&Gemm::new().alpha(alpha).beta(beta), a, b, c.reborrow()).is_ok() {
        return;
    }
    let depth = a.layout().get::<U1>().size();
    for column in 0..c.layout().get::<U1>().size() {
        for row in 0..c.layout().get::<U0>().size() {
            let terms = (0..depth).map(|step| a[(row, step)] * b[(step, column)]);
            let product = terms.reduce(T::add).map_or(T::default(), |sum| alpha * sum);
            let element = &mut c[(row, column)];
            *element = if beta.into() == 0.0 { product } else { product + beta * *element };
        }
    }
}
