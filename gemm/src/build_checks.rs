//! The shapes of a static product, checked when the product is built.
//!
//! The compiler reports every constant that fails, so only [`check_product`] may.

use layout_core::__private::{Node, refuse_types};
use layout_kernel::simd::raw::static_extents;
use layout_types::prelude::*;

/// A statement that runs a `const` check when its function is instantiated. It must be used in another file than this.
macro_rules! check_at_build {
    ($($check:tt)*) => {
        layout_macros::straddle_build_check!(a_token_of_this_file $($check)*)
    };
}

/// What `check_at_build!` calls in its dead branch.
#[inline(never)]
pub(crate) const fn never_called() {}

/// The rows and the columns of a static matrix, and zeros for any other layout.
pub(crate) const fn extents<L: Layout>() -> [usize; 2] {
    if let [Some(rows), Some(columns)] = static_extents::<L>() { [rows, columns] } else { [0, 0] }
}

pub(crate) const fn is_static_matrix<L: Layout>() -> bool {
    L::RANK == 2 && has_static_shape::<L>()
}

const fn has_static_shape<L: Layout>() -> bool {
    size_of::<L::Shape>() == 0
}

const fn count(count: usize) -> Node {
    Node::Known(count as i128)
}

macro_rules! check_operands {
    ($($L:ident)*) => {$(
        if $L::RANK != 2 {
            let message = concat!(
                stringify!($L), " has rank {0}, but a static product needs (rows,columns)\n",
                "help: give it two modes, or use `run` for a batch",
            );
            refuse_types(message, &[&count($L::RANK)]);
        }
        if !has_static_shape::<$L>() {
            let message = concat!(
                stringify!($L), " has a run-time extent, but a static product needs static shapes\n",
                "help: use `run`",
            );
            refuse_types(message, &[]);
        }
    )*};
}

/// Checks that these layouts of A, B and C make a static product.
#[track_caller]
pub(crate) const fn check_product<A: Layout, B: Layout, C: Layout>() {
    check_operands!(A B C);
    let [m, k] = extents::<A>();
    let [b_rows, n] = extents::<B>();
    let [c_rows, c_columns] = extents::<C>();
    let message = if k != b_rows {
        "A is {0}x{1} and B is {2}x{3}: A needs as many columns as B has rows\n\
         help: give B {1} rows, or swap a view's modes with `transposed()`"
    } else if c_rows != m || c_columns != n {
        "A is {0}x{1} and B is {2}x{3}, so C must be {0}x{3}, not {4}x{5}\n\
         help: give C the shape ({0},{3})"
    } else {
        return;
    };
    refuse_types(message, &[&count(m), &count(k), &count(b_rows), &count(n), &count(c_rows), &count(c_columns)]);
}
