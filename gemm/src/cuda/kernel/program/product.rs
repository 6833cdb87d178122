//! The kernel `product`: one tile of C, or of one part of a split K.

use layout_kernel::cuda::library::{Tile, fold};
use layout_kernel::cuda::lower::MmaInput;
use layout_types::DynLayout;

use super::epilogue::Site;
use crate::cuda::Dtype;
use crate::cuda::kernel::entry::{Entry, Number, Order, Size};
use crate::cuda::kernel::plan::{BackEnd, ROW_LOADS};
use crate::cuda::kernel::spec::Variant;
use crate::cuda::select::role::Role;

/// What one run multiplies.
struct Run<'a> {
    variant: &'a Variant,
    site: Site<'a>,
    /// The first of its steps of K, each as deep as the design's tile, and the one after the last.
    steps: [Tile; 2],
    /// The row at which its tile of B starts. A gated B has a tile of gates, and then one of values.
    starts_in_b: Vec<Tile>,
}

/// `stages` are the layouts of the tiles of A and B in shared memory, and `warps` arranges the warps over the tile.
pub(in super::super) fn product(entry: &Entry, variant: &Variant, stages: &[DynLayout; 2], warps: &DynLayout) {
    let run = Run::new(entry, variant);
    let depth = variant.design.tile.k;
    let [a, b] = MmaInput::BOTH.map(|input| run.operand(input, depth));
    let zeros = Tile::zeros(variant.design.input.accumulator(), [entry.tile.m, entry.tile.n]);
    let sums = fold(run.steps, &vec![zeros; run.starts_in_b.len()], &|sums, step| {
        let a = a(run.site.row, step).shared_as(&stages[MmaInput::A]);
        let add = |(&sums, &start): (&Tile, &Tile)| {
            a.mma_by(warps, b(start, step).shared_as(&stages[MmaInput::B]).t(), Some(sums))
        };
        sums.iter().zip(&run.starts_in_b).map(add).collect()
    });
    run.site.store(&sums);
}

/// For a C of one row. Each thread sums the products of its own elements of B, and those sums meet only at the end.
pub(in super::super) fn single_row(entry: &Entry, variant: &Variant) {
    let run = Run::new(entry, variant);
    let (depth, ty) = (variant.design.tile.k / ROW_LOADS, variant.design.input.accumulator());
    let [a, b] = MmaInput::BOTH.map(|input| run.operand(input, depth));
    let zeros = Tile::zeros(ty, [entry.tile.n, depth]);
    let sums = fold(run.steps, &vec![zeros; run.starts_in_b.len()], &|sums, step| {
        let parts: Vec<_> = (0..ROW_LOADS).map(|part| step * ROW_LOADS + part).collect();
        let rows: Vec<_> = parts.iter().map(|&part| a(run.site.row, part)).collect();
        let add = |(&sums, &start): (&Tile, &Tile)| {
            let loaded: Vec<_> = parts.iter().map(|&part| b(start, part)).collect();
            rows.iter().zip(loaded).fold(sums, |sums, (a, b)| sums + a.cast(ty) * b.cast(ty))
        };
        sums.iter().zip(&run.starts_in_b).map(add).collect()
    });
    run.site.store(&sums.iter().map(|sums| sums.row_sum().t()).collect::<Vec<_>>());
}

impl<'a> Run<'a> {
    fn new(entry: &'a Entry, variant: &'a Variant) -> Self {
        let Variant { design, formula, .. } = variant;
        let matrices = if variant.may_split { Size::AllParts } else { Size::Batches };
        let mut site = Site::new(entry, formula, matrices);

        let all_steps = (entry.size(Size::K) - 1) / design.tile.k + 1;
        let mut steps = [Tile::index(0), all_steps];
        if variant.may_split {
            let splits = entry.size(Size::Splits);
            let share = (all_steps - 1) / splits + 1;
            let start = site.batch % splits * share;
            steps = [start, (start + share).min(all_steps)];
            site.batch = site.batch / splits;
        }

        let mut starts_in_b = vec![site.column];
        if formula.gated {
            // A B that is read along N has whole vectors of gates, and this tells the compiler so.
            let vector = order(variant, MmaInput::B).rows_in_a_vector(design.input);
            starts_in_b.push(site.column + entry.size(Size::N) / vector * vector);
        }
        Self { variant, site, steps, starts_in_b }
    }

    /// Declares A or B, and gives the function that loads its tile from a row. The tiles along K have this `depth`, and the
    /// function takes the number of one.
    fn operand(&self, input: MmaInput, depth: i64) -> impl Fn(Tile, Tile) -> Tile + use<> {
        let Variant { design, formula, .. } = self.variant;
        let Site { entry, batch, .. } = self.site;
        let (role, rows) = [(Role::A, Size::M), (Role::B, Size::columns_of_b(formula.gated))][input];
        let matrices = entry.input(role, design.input, [rows, Size::K, Size::Batches], order(self.variant, input));
        let matrix = match design.back_end {
            _ if formula.grouped && input == MmaInput::A => Tile::index(0),
            BackEnd::Wgmma => batch.min(entry.number(Number::LastMatrix(role), Dtype::I32)),
            BackEnd::Mma | BackEnd::Simt | BackEnd::Row => batch,
        };
        let shape = [entry.tile.rows_of(input), depth];
        move |first: Tile, number: Tile| matrices.load(shape, [first, number * depth, matrix])
    }
}

fn order(variant: &Variant, input: MmaInput) -> Order {
    // The tiles of groups, and those of a gated B's values, start on any row.
    let starts_anywhere = [variant.formula.grouped, variant.formula.gated][input];
    match Order::of_input(variant.accesses[input], variant.majors[input]) {
        Order::Lines(mode) if variant.has_edge_maps && !starts_anywhere => Order::UnpaddedLines(mode),
        order => order,
    }
}
