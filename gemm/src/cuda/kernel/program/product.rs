//! The kernel `product`: one tile of C, or of one part of a split K.

use layout_kernel::cuda::library::{Input, Tile, fold};
use layout_kernel::cuda::lower::MmaInput;
use layout_types::DynLayout;

use super::epilogue::Site;
use crate::cuda::kernel::entry::{Entry, Number};
use crate::cuda::kernel::order::Order;
use crate::cuda::kernel::plan::{BackEnd, ROW_LOADS};
use crate::cuda::kernel::size::Size;
use crate::cuda::kernel::spec::{Access, BlockScale, Nibbles, SCALE_BLOCK, STEP_DEPTH, STEP_WORDS, Variant};
use crate::cuda::select::batch::{COLUMNS, ROWS};
use crate::cuda::select::role::Role;
use crate::cuda::{Dtype, Major};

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
    let [a_scale, b_scale] = MmaInput::BOTH.map(|input| run.block_scale(input));
    let zeros = Tile::zeros(variant.design.input.accumulator(), [entry.tile.m, entry.tile.n]);
    let sums = fold(run.steps, &vec![zeros; run.starts_in_b.len()], &|sums, step| {
        let of_b = |&start: &Tile| b_scale.as_ref().map(|scale| scale(start, step).t());
        let b_scales: Vec<_> = run.starts_in_b.iter().map(of_b).collect();
        let a_scale = a_scale.as_ref().map(|scale| scale(run.site.row, step));
        let a = a(run.site.row, step).shared_as(&stages[MmaInput::A]);
        let add = |((&sums, &start), b_scale): ((&Tile, &Tile), Option<Tile>)| {
            let b = b(start, step).shared_as(&stages[MmaInput::B]).t();
            match a_scale.into_iter().chain(b_scale).reduce(|first, second| first * second) {
                Some(scale) => sums + a.mma_by(warps, b, None) * scale,
                None => a.mma_by(warps, b, Some(sums)),
            }
        };
        sums.iter().zip(&run.starts_in_b).zip(b_scales).map(add).collect()
    });
    run.site.store(&sums);
}

/// For a B of 4-bit weights. It computes the tile's transpose, so that they are the instructions' A, and come from registers.
/// `stages` are the layouts of A and of the weights' words.
pub(in super::super) fn dequantising(entry: &Entry, variant: &Variant, stages: &[DynLayout; 2], warps: &DynLayout) {
    let run = Run::new(entry, variant);
    let Nibbles { step_scales, is_batch } = variant.nibbles.expect("B is 4-bit weights");
    let columns = Size::columns_of_b(variant.formula.gated);
    let (steps, first_step) = match is_batch {
        true => (Size::AllSteps, run.site.batch * entry.size(Size::Steps)),
        false => (Size::Steps, Tile::index(0)),
    };
    let a = run.operand(MmaInput::A, STEP_DEPTH);
    let words = entry.input(Role::B, Dtype::I32, [columns, Size::Fixed(STEP_WORDS), steps], Order::Lines(COLUMNS));
    let scales = [columns, Size::Fixed(step_scales), steps];
    let scales = entry.input(Role::WeightScales, variant.design.input, scales, order(variant, MmaInput::B));

    let zeros = Tile::zeros(Dtype::F32, [entry.tile.n, entry.tile.m]);
    let sums = fold(run.steps, &vec![zeros; run.starts_in_b.len()], &|sums, step| {
        let weights = |&start: &Tile| {
            let place = [start, Tile::index(0), first_step + step];
            let scales = by_columns(scales, [entry.tile.n, step_scales], place);
            words.load([entry.tile.n, STEP_WORDS], place).shared_as(&stages[MmaInput::B]).dequantised(scales)
        };
        let a = a(run.site.row, step).shared_as(&stages[MmaInput::A]).t();
        let add = |(&sums, start): (&Tile, &Tile)| weights(start).mma_by(warps, a, Some(sums));
        sums.iter().zip(&run.starts_in_b).map(add).collect()
    });
    run.site.store(&sums.iter().map(|sums| sums.rescaled_for(variant.design.input).t()).collect::<Vec<_>>());
}

/// A tile of scales, which runs ahead in the stages as a column-major matrix.
fn by_columns(scales: Input, shape: [i64; 2], place: [Tile; 3]) -> Tile {
    scales.load(shape, place).shared_as(&DynLayout::make_layout(shape).expect("it is a shape"))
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
        let matrix = match (design.back_end, self.variant.accesses[input]) {
            _ if formula.grouped && input == MmaInput::A => Tile::index(0),
            (BackEnd::Wgmma, Access::Lines) => batch.min(entry.number(Number::LastMatrix(role), Dtype::I32)),
            _ => batch,
        };
        let shape = [entry.tile.rows_of(input), depth];
        move |first: Tile, number: Tile| matrices.load(shape, [first, number * depth, matrix])
    }

    /// Declares the block scales of A or B, if it has any, and gives the function that loads those of the tile from a row,
    /// for a step of K: a column, or one scale for all.
    fn block_scale(&self, input: MmaInput) -> Option<impl Fn(Tile, Tile) -> Tile + use<>> {
        let Variant { design, formula, block_scales, .. } = self.variant;
        let Site { entry, mut batch, .. } = self.site;
        let form = block_scales[input]?;
        let (role, rows) = [(Role::AScale, Size::M), (Role::BScale, Size::columns_of_b(formula.gated))][input];
        let (rows, order) = match form {
            BlockScale::OfTile => (rows.in_blocks(), Order::Elements { mode: ROWS }),
            BlockScale::OfRows(access) => (rows, Order::of_input(access, Major::Mn)),
        };
        let scales = entry.input(role, Dtype::F32, [rows, Size::BlocksOfK, Size::Batches], order);
        if form == BlockScale::OfRows(Access::Lines) {
            batch = batch.min(entry.number(Number::LastMatrix(role), Dtype::I32));
        }
        let (height, steps_per_block) = (entry.tile.rows_of(input), SCALE_BLOCK / design.tile.k);
        Some(move |first: Tile, step: Tile| match form {
            BlockScale::OfTile => scales.load([1, 1], [first / SCALE_BLOCK, step / steps_per_block, batch]),
            BlockScale::OfRows(_) => by_columns(scales, [height, 1], [first, step / steps_per_block, batch]),
        })
    }
}

fn order(variant: &Variant, input: MmaInput) -> Order {
    // The tiles of groups, and those of a gated B's values, start on any row.
    let starts_anywhere = [variant.formula.grouped, variant.formula.gated][input];
    // The scales of 4-bit weights are consecutive along N.
    let major = if variant.nibbles.is_some() && input == MmaInput::B { Major::Mn } else { variant.majors[input] };
    match Order::of_input(variant.accesses[input], major) {
        Order::Lines(mode) if variant.has_edge_maps && !starts_anywhere => Order::UnpaddedLines(mode),
        order => order,
    }
}
