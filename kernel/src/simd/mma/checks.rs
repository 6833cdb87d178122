//! The shapes of a product, checked when it is built.
//!
//! The compiler reports every constant that fails, so only [`check_mma`] may.

use layout_core::__private::{Node, refuse_types};
use layout_types::prelude::*;
use layout_types::results::Get;
use layout_types::typenum::{U0, U1};

/// A statement that runs a `const` check when its function is instantiated. It must be used in another file than this.
macro_rules! check_mma_at_build {
    ($($check:tt)*) => {
        layout_macros::straddle_build_check!(a_token_of_this_file $($check)*)
    };
}

/// The rows and the columns of a matrix, each if it is static. Any other layout has neither.
pub const fn static_extents<L: Layout>() -> [Option<usize>; 2] {
    // These are functions of their own, because the constants of a function are evaluated as soon as it is called.
    const fn size<Mode: Layout>() -> usize {
        Mode::SIZE
    }
    const fn static_size<Mode: Layout>() -> Option<usize> {
        if size_of::<Mode::Shape>() == 0 { Some(size::<Mode>()) } else { None }
    }
    const fn of_matrix<L: Layout>() -> [Option<usize>; 2] {
        [static_size::<Get<L, U0>>(), static_size::<Get<L, U1>>()]
    }
    if L::RANK == 2 { of_matrix::<L>() } else { [None, None] }
}

/// Whether the ranks are right and C is static. Otherwise the kernel would add errors of its own to [`check_mma`]'s.
pub(in crate::simd) const fn can_instantiate<A: Layout, B: Layout, C: Layout>() -> bool {
    A::RANK == 2 && B::RANK == 2 && matches!(static_extents::<C>(), [Some(_), Some(_)])
}

const fn count(count: usize) -> Node {
    Node::Known(count as i128)
}

macro_rules! check_ranks {
    ($($L:ident is $modes:literal),*) => {$(
        if $L::RANK != 2 {
            let message = concat!(
                stringify!($L), " has rank {0}, but `mma` needs ", $modes, "\nhelp: `slice` or `group` it to two modes",
            );
            refuse_types(message, &[&count($L::RANK)]);
        }
    )*};
}

macro_rules! check_equal {
    ($mode:literal: $first:literal has $x:ident, $second:literal has $y:ident) => {
        if let (Some(x), Some(y)) = ($x, $y)
            && x != y
        {
            let message = concat!(
                $mode,
                " is {0} in ",
                $first,
                " but {1} in ",
                $second,
                "\nhelp: `mma` takes A as (M,K), B as (N,K) and C as (M,N); `transposed()` swaps a view's modes",
            );
            refuse_types(message, &[&count(x), &count(y)]);
        }
    };
}

/// Checks what the types say of `C += A * Bᵀ`.
#[track_caller]
pub(in crate::simd) const fn check_mma<A: Layout, B: Layout, C: Layout>() {
    check_ranks!(A is "(M,K)", B is "(N,K)", C is "(M,N)");
    if !can_instantiate::<A, B, C>() {
        let message = "C has a run-time extent, but `mma` needs a static C\n\
                       help: accumulate in a `Fragment`, and move that with `store_masked`";
        refuse_types(message, &[]);
    }
    let [a_rows, a_depth] = static_extents::<A>();
    let [b_rows, b_depth] = static_extents::<B>();
    let [c_rows, c_columns] = static_extents::<C>();
    check_equal!("K": "A" has a_depth, "B" has b_depth);
    check_equal!("M": "A" has a_rows, "C" has c_rows);
    check_equal!("N": "B" has b_rows, "C" has c_columns);
}

/// Panics unless A and B multiply to an `m` by `n` matrix. Where the extents are static, it compiles to nothing.
#[inline(always)]
#[track_caller]
pub(super) fn check_extents(a: impl Layout, b: impl Layout, [m, n]: [usize; 2]) {
    #[cold]
    #[track_caller]
    fn refuse([a_rows, a_depth]: [usize; 2], [b_rows, b_depth]: [usize; 2], [m, n]: [usize; 2]) -> ! {
        panic!(
            "A is {a_rows}x{a_depth} and B is {b_rows}x{b_depth}, which do not multiply to {m}x{n}\n\
             help: `mma` takes A as (M,K), B as (N,K) and C as (M,N); `transposed()` swaps a view's modes"
        )
    }
    let [a_rows, a_depth] = a.extents();
    let [b_rows, b_depth] = b.extents();
    if a_rows != m || b_rows != n || a_depth != b_depth {
        refuse([a_rows, a_depth], [b_rows, b_depth], [m, n]);
    }
}
