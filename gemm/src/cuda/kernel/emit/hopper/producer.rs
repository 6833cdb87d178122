//! The producer: one thread, which asks TMA to fill each stage as soon as the consumers have emptied it.

use layout_kernel::cuda::emit::headers::hopper::{barrier_expect, barrier_wait, tma_load, tma_multicast};
use layout_kernel::cuda::emit::indexing::offset;
use layout_kernel::cuda::emit::{Counter, Expr, Type, Writer};
use layout_kernel::cuda::lower::{BoxStart, MmaInput, Mnk};

use super::{Block, blocks_sharing_loads, rank_in_cluster};
use crate::cuda::kernel::emit::tiles::block_in_cluster;
use crate::cuda::kernel::plan::Design;

pub(super) fn produce(w: &mut Writer, block: &Block<'_>) {
    let Block { design, ring, barriers, .. } = block;
    // On the first lap this waits for the phase before the first, which counts as ended.
    let await_empty = || barrier_wait(&barriers.empty + ring.stage(), ring.previous_phase());
    block.for_each_tile(w, 1, |w| {
        let masks = MmaInput::BOTH.map(|input| declare_multicast_mask(w, design, input));
        block.for_each_k_tile(w, |w, k_tile| {
            w.run(await_empty());
            w.comment("TMA fills what lies outside a matrix with zeros, and counts those bytes too.");
            w.run(barrier_expect(&barriers.full + ring.stage(), design.stage_bytes()));
            for input in MmaInput::BOTH {
                for start in &block.operands[input].boxes.starts {
                    w.run(load_box(block, input, start, &k_tile, masks[input].as_ref()));
                }
            }
        });
    });
    if blocks_sharing_loads(design) > 1 && design.is_persistent() {
        w.comment("A block must outlive the other blocks' arrivals on its barriers.");
        w.for_each(Counter::below("i", design.stages).after_each(ring.advance()), |w, _| w.run(await_empty()));
    }
}

/// Declares the mask with a bit for the rank of each block that shares this block's slices of an operand, if any other does.
fn declare_multicast_mask(w: &mut Writer, design: &Design, input: MmaInput) -> Option<Expr> {
    if design.sharers(input) == 1 {
        return None;
    }
    // The sharers of A differ only along N, and those of B only along M.
    let sharer = |block: Mnk<Expr>, index: i64| match input {
        MmaInput::A => rank_in_cluster(design, Mnk { n: index.into(), ..block }),
        MmaInput::B => rank_in_cluster(design, Mnk { m: index.into(), ..block }),
    };
    let origin = || Mnk::new(0.into(), 0.into(), 0.into());
    // Any block's mask is that of block 0, shifted by the rank of its own first sharer.
    let of_first_block =
        (0..design.sharers(input)).fold(Expr::from(0), |mask, index| mask + (Expr::from(1) << sharer(origin(), index)));
    let mask = of_first_block << sharer(block_in_cluster(design), 0);
    Some(w.constant(["sharers_a", "sharers_b"][input], &Type::U16, mask.cast(&Type::U16)))
}

/// Loads this block's lines of one box into the current stage. With a mask, they go to all the blocks that share the box.
fn load_box(block: &Block<'_>, input: MmaInput, start: &BoxStart, k_tile: &Expr, mask: Option<&Expr>) -> Expr {
    let Block { design, tile, ring, parameters, .. } = block;
    let operand = &block.operands[input];
    let first_line = block_in_cluster(design).rows_of(input.other()) * operand.boxes.lines;
    let in_stage = &first_line * operand.boxes.line_length + start.offset;
    let to = &block.stages[input] + offset(&operand.stages, (0, 0, ring.stage())) + in_stage;
    let barrier = &block.barriers.full + ring.stage();

    let [row_in_tile, k_in_tile] = start.coordinate;
    let half_start = offset(&operand.source.half, row_in_tile) * &parameters.p.sizes.n;
    let row = tile.first_row(input) + offset(&operand.source.row, row_in_tile) + half_start;
    let k = &tile.k + k_tile * design.tile.k + k_in_tile;
    let [inner, outer] = operand.boxes.inner_first([row, k]);
    let outer = outer + first_line;
    // The map of an operand that the whole batch shares has only one matrix.
    let batch = parameters.p.inputs[input].batch_stride.differs_from(0).select(&tile.batch, 0);
    let map = &parameters.maps[input];
    match mask {
        Some(mask) => tma_multicast(to, barrier, map, inner, outer, batch, mask),
        None => tma_load(to, barrier, map, inner, outer, batch),
    }
}
