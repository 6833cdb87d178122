//! The kernel `finish`: the reduction of split-K. It adds up the parts of each element, in order, and runs the epilogue.
//! A product with no depth, or with an alpha of 0, is one with no parts.

use layout_kernel::cuda::element::per_vector;
use layout_kernel::cuda::library::{Tile, fold};

use super::epilogue::Site;
use crate::cuda::kernel::entry::Entry;
use crate::cuda::kernel::order::Order;
use crate::cuda::kernel::size::Size;
use crate::cuda::kernel::spec::{Finish, Stride};
use crate::cuda::select::batch::COLUMNS;
use crate::cuda::select::role::Role;

/// The parts that a thread loads before it waits for the first of them, by elements and in vectors.
const ELEMENTS_IN_FLIGHT: i64 = 8;
const VECTORS_IN_FLIGHT: i64 = 4;

/// The problem's A is the parts: row-major matrices of accumulators, `splits` for each matrix of C.
pub(in super::super) fn finish(entry: &Entry, &Finish { accumulator, ref formula, is_in_vectors }: &Finish) {
    let shape = [entry.tile.m, entry.tile.n];
    let site = Site::new(entry, formula, Size::Batches);
    let Site { row, column, batch, .. } = site;

    let extents = [Size::M, Size::columns_of_b(formula.gated), Size::AllParts];
    let (order, in_flight) = match is_in_vectors {
        true => (Order::Vectors { mode: COLUMNS, elements: per_vector(accumulator) }, VECTORS_IN_FLIGHT),
        false => (Order::Strides([Stride::Any, Stride::One]), ELEMENTS_IN_FLIGHT),
    };
    let parts = entry.input(Role::A, accumulator, extents, order);
    let splits = entry.size(Size::Splits);
    let starts = [Some(column), formula.gated.then(|| column + entry.size(Size::N))];
    let starts: Vec<_> = starts.into_iter().flatten().collect();

    let rounds = [Tile::index(0), (splits + (in_flight - 1)) / in_flight];
    let sums = fold(rounds, &vec![Tile::zeros(accumulator, shape); starts.len()], &|sums, round| {
        let load = |start: Tile, number: i64| {
            let part = round * in_flight + number;
            // A matrix that is outside reads as zeros.
            parts.load(shape, [row, start, part.lt(splits).select(batch * splits + part, Tile::index(-1))])
        };
        let add_parts = |(&sum, &start): (&Tile, &Tile)| {
            let loaded: Vec<_> = (0..in_flight).map(|number| load(start, number)).collect();
            loaded.into_iter().fold(sum, |sum, part| sum + part)
        };
        sums.iter().zip(&starts).map(add_parts).collect()
    });
    site.store(&sums);
}
