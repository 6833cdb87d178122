//! The kernel of rotary embeddings. A tensor's rows are (head, position, batch).

use layout_kernel::Dtype;
use layout_kernel::erased::Parameters;
use layout_kernel::prelude::*;

use crate::floats::{FloatIn, FloatOut};

/// Calls that agree in this share a recorded kernel.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Variant {
    pub(super) tile: [usize; 2],
    pub(super) element: Dtype,
    pub(super) table: Dtype,
    pub(super) is_in_place: bool,
    pub(super) has_positions: bool,
    /// Whether there are features past the pairs, which are not yet in the output.
    pub(super) copies_the_rest: bool,
}

/// `call.rs` gives the arguments in the order in which this declares them.
pub(super) fn rotate<const M: usize, const N: usize>(parameters: &mut Parameters, variant: Variant) {
    let Variant { element, table, is_in_place, has_positions, .. } = variant;
    // The first and the second features of the pairs are operands of their own, so the pairing is only in their layouts.
    let y: [_; 2] = std::array::from_fn(|_| FloatOut::<M>::declare(parameters, element));
    let x: Option<[_; 2]> = (!is_in_place).then(|| std::array::from_fn(|_| FloatIn::declare(parameters, element)));
    let [cos, sin] = std::array::from_fn(|_| FloatIn::declare(parameters, table));
    let positions = has_positions.then(|| parameters.declare::<In<i32>>());
    let [heads, length, start] = std::array::from_fn(|_| parameters.declare::<Index>());

    let [i, ..] = y[0].position();
    let token = Col::<i32, M>::iota(i * M) / heads;
    let position = positions.map_or_else(|| token % length + start, |positions| positions.get(0, token, 0));
    range(0, cos.columns().div_ceil(N)).for_each(|j| {
        let [cos, sin] = [cos, sin].map(|table| table.gather::<M, N>(position, j));
        let [first, second] = x.map_or_else(|| y.map(|y| y.load::<N>(j, 0.0)), |x| x.map(|x| x.load(i, j, 0.0)));
        _ = y[0].store(j, first * cos - second * sin);
        _ = y[1].store(j, second * cos + first * sin);
    });

    if variant.copies_the_rest {
        let other_y = FloatOut::<M>::declare(parameters, element);
        let other_x = FloatIn::declare(parameters, element);
        range(0, other_y.columns().div_ceil(N)).for_each(|j| _ = other_y.store::<N>(j, other_x.load(i, j, 0.0)));
    }
}
