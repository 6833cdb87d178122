//! The kernel `product`: one tile of C, or of one part of a split K.

use layout_kernel::cuda::element::per_vector;
use layout_kernel::cuda::library::{Tile, fold};
use layout_kernel::cuda::lower::MmaInput;
use layout_kernel::cuda::major::consecutive_mode;
use layout_types::DynLayout;

use super::epilogue::Site;
use crate::cuda::Dtype;
use crate::cuda::Major;
use crate::cuda::kernel::entry::{Entry, Number, Order, Size};
use crate::cuda::kernel::plan::BackEnd;
use crate::cuda::kernel::spec::Variant;
use crate::cuda::select::role::Role;

/// `stages` are the layouts of the tiles of A and B in shared memory, and `warps` arranges the warps over the tile.
pub(in super::super) fn product(entry: &Entry, variant: &Variant, stages: &[DynLayout; 2], warps: &DynLayout) {
    let Variant { design, formula, .. } = variant;
    let (tile, depth) = (entry.tile, design.tile.k);
    let matrices = match (formula.grouped, variant.may_split) {
        (true, _) => Size::One,
        (false, true) => Size::AllParts,
        (false, false) => Size::Batches,
    };
    let c = entry.output(formula.output, matrices, formula.c_layout);
    let [i, j, c_matrix] = c.position();
    let row = if formula.grouped { entry.group_start() + i * tile.m } else { i * tile.m };
    let column = j * tile.n;

    let all_steps = (entry.size(Size::K) - 1) / depth + 1;
    let (batch, steps) = if variant.may_split {
        let splits = entry.size(Size::Splits);
        let share = (all_steps - 1) / splits + 1;
        let start = c_matrix % splits * share;
        (c_matrix / splits, [start, (start + share).min(all_steps)])
    } else {
        (c_matrix, [Tile::index(0), all_steps])
    };

    // Gives the function that loads an operand's tile from a row, for a step of K.
    let operand = |input: MmaInput, role: Role, rows: Size| {
        let order = Order::InVectors(consecutive_mode(variant.majors[input]));
        let matrices = entry.input(role, design.input, [rows, Size::K, Size::Batches], order);
        let matrix = match design.back_end {
            _ if formula.grouped && input == MmaInput::A => Tile::index(0),
            BackEnd::Wgmma => batch.min(entry.number(Number::LastMatrix(role), Dtype::I32)),
            BackEnd::Mma | BackEnd::Simt => batch,
        };
        move |first: Tile, step: Tile| {
            matrices.load([tile.rows_of(input), depth], [first, step * depth, matrix]).shared_as(&stages[input])
        }
    };
    let a = operand(MmaInput::A, Role::A, Size::M);
    let b = operand(MmaInput::B, Role::B, Size::columns_of_b(formula.gated));

    // A gated B has its gates, and then its values. Read along N, it has whole vectors of each, and this says so.
    let mut starts_in_b = vec![column];
    if formula.gated {
        let vector = if variant.majors[MmaInput::B] == Major::Mn { per_vector(design.input) } else { 1 };
        starts_in_b.push(column + entry.size(Size::N) / vector * vector);
    }
    let zeros = vec![Tile::zeros(design.input.accumulator(), [tile.m, tile.n]); starts_in_b.len()];
    let sums = fold(steps, &zeros, &|sums, step| {
        let a = a(row, step);
        sums.iter().zip(&starts_in_b).map(|(&sums, &start)| a.mma_by(warps, b(start, step).t(), Some(sums))).collect()
    });
    Site { entry, formula, c, row, column, batch }.store(&sums);
}
