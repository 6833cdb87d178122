//! The kernel `finish`: the reduction of split-K. It adds up the parts of each element, in order, and runs the epilogue.
//! A product with no depth, or with an alpha of 0, is one with no parts.

use layout_kernel::cuda::library::{Tile, fold};

use super::epilogue::Site;
use crate::cuda::Dtype;
use crate::cuda::kernel::entry::Entry;
use crate::cuda::kernel::order::Order;
use crate::cuda::kernel::size::Size;
use crate::cuda::kernel::spec::{Formula, Stride};
use crate::cuda::select::role::Role;

/// The parts that a thread loads before it waits for the first of them.
const PARTS_IN_FLIGHT: i64 = 8;

/// The problem's A is the parts: row-major matrices of accumulators, `splits` for each matrix of C.
pub(in super::super) fn finish(entry: &Entry, accumulator: Dtype, formula: &Formula) {
    let shape = [entry.tile.m, entry.tile.n];
    let site = Site::new(entry, formula, Size::Batches);
    let Site { row, column, batch, .. } = site;

    let extents = [Size::M, Size::columns_of_b(formula.gated), Size::AllParts];
    let parts = entry.input(Role::A, accumulator, extents, Order::Strides([Stride::Any, Stride::One]));
    let splits = entry.size(Size::Splits);
    let starts = [Some(column), formula.gated.then(|| column + entry.size(Size::N))];
    let starts: Vec<_> = starts.into_iter().flatten().collect();

    let rounds = [Tile::index(0), (splits + (PARTS_IN_FLIGHT - 1)) / PARTS_IN_FLIGHT];
    let sums = fold(rounds, &vec![Tile::zeros(accumulator, shape); starts.len()], &|sums, round| {
        let load = |start: Tile, number: i64| {
            let part = round * PARTS_IN_FLIGHT + number;
            // A matrix that is outside reads as zeros.
            parts.load(shape, [row, start, part.lt(splits).select(batch * splits + part, Tile::index(-1))])
        };
        let add_parts = |(&sum, &start): (&Tile, &Tile)| {
            let loaded: Vec<_> = (0..PARTS_IN_FLIGHT).map(|number| load(start, number)).collect();
            loaded.into_iter().fold(sum, |sum, part| sum + part)
        };
        sums.iter().zip(&starts).map(add_parts).collect()
    });
    site.store(&sums);
}
