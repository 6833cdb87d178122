//! Every choice that changes only the speed and the order of sums: tile sizes, schedules, and the splitting of keys.
//!
//! A choice depends on the kind of processor and on shapes, and never on a number of threads or multiprocessors. So results
//! repeat bit for bit. Each tile size here is compiled for three element types, so keep them few.

use layout_kernel::erased::Processor;
use layout_kernel::{Dtype, Schedule};

use crate::attention::{AttentionTile, KeyBounds, Scaling, Variant, attention_tiles};
use crate::rotary::RotaryTile;
use crate::rows::RowTile;

// (rows, keys, head size). Each list is in the order of head sizes, and ends with the greatest.
attention_tiles! {
    CPU_PREFILL = [(128, 128, 64), (128, 128, 96), (128, 128, 128), (128, 64, 256)];
    CPU_DECODING = [(4, 256, 64), (4, 256, 128), (4, 256, 256)];
    HOPPER_PREFILL = [(128, 128, 64), (128, 128, 96), (128, 128, 128), (128, 64, 256)];
    SM80_PREFILL = [(128, 128, 64), (128, 64, 96), (128, 64, 128), (128, 64, 256), (64, 32, 256)];
    GPU_DECODING = [(16, 64, 64), (16, 64, 128), (16, 32, 256)];
}

/// Up to this many queries in a sequence are decoded: the heads of a group share a tile, and the keys may be split.
pub(crate) const FEW_QUERIES: i64 = 16;

/// The splits that one step of the combining kernel takes.
pub(crate) const SPLITS_PER_STEP: usize = 32;

/// The tile for matrices of queries with so many rows: the first whose head size is enough, and which fits in shared memory.
pub(crate) fn attention_tile(processor: Processor, element: Dtype, rows: i64, head_size: i64) -> AttentionTile {
    let tiles = match processor {
        Processor::Cpu if rows <= 16 => CPU_DECODING,
        Processor::Cpu => CPU_PREFILL,
        // Large tiles of `f32` would not fit in shared memory.
        _ if rows <= 32 || element == Dtype::F32 => GPU_DECODING,
        Processor::Sm90a => HOPPER_PREFILL,
        Processor::Sm80 { .. } => SM80_PREFILL,
    };
    let fits = |tile: &&AttentionTile| match processor {
        // The queries, and two stages of keys and values, in 16 bits.
        Processor::Sm80 { shared_bytes } => (2 * (tile.rows + 4 * tile.keys) * tile.head_size) as i64 <= shared_bytes,
        Processor::Cpu | Processor::Sm90a => true,
    };
    let enough = tiles.iter().filter(|tile| tile.head_size as i64 >= head_size);
    *enough.clone().find(fits).or(enough.clone().next_back()).expect("the head size was checked")
}

pub(crate) fn attention_schedule(processor: Processor, variant: &Variant) -> Schedule {
    let schedule = Schedule::new();
    let head_size = variant.tile_head_size;
    // Masks, score functions and searches take registers of their own.
    let has_plain_scores = variant.scaling == Scaling::Exponents && variant.mask.is_none();
    let is_plain = has_plain_scores && variant.key_bounds == KeyBounds::Shape && !variant.has_packed_queries;
    match processor {
        Processor::Cpu => schedule,
        _ if variant.element == Dtype::F32 => schedule,
        // Decoding waits for memory, so as many loads as possible should be in flight.
        Processor::Sm90a if variant.tile_rows < 64 && has_plain_scores && head_size <= 128 => {
            let schedule = schedule.producer(true).blocks_per_multiprocessor(2).persistent(false);
            // Larger heads get the stages that fit: three, or two if the values at the edges need buffers of their own.
            if head_size <= 64 { schedule.stages(3) } else { schedule }
        }
        _ if variant.tile_rows < 64 => schedule,
        // With 32 rows, a warp loads each fragment of the keys for two instructions.
        Processor::Sm80 { .. } if is_plain && head_size <= 128 => schedule.warps(4).stages(2),
        Processor::Sm80 { .. } => schedule.warps(variant.tile_rows / 16),
        // Small heads leave little for tensor cores to do, and two blocks keep the other units busier than one.
        Processor::Sm90a if is_plain && head_size <= 64 => schedule.producer(false).blocks_per_multiprocessor(2),
        Processor::Sm90a if head_size <= 128 => schedule,
        Processor::Sm90a => schedule.lazy_scaling(true),
    }
}

/// The parts into which decoding splits up to `keys` keys, if there would otherwise be so many tiles.
pub(crate) fn splits(processor: Processor, tiles: i64, keys: i64) -> i64 {
    let (wanted_tiles, least_keys) = match processor {
        Processor::Cpu => (32, 512),
        // Two blocks for nearly each of an H100's multiprocessors.
        Processor::Sm80 { .. } | Processor::Sm90a => (256, 512),
    };
    (wanted_tiles / tiles.max(1)).min(keys / least_keys)
}

pub(crate) fn combining_schedule(_processor: Processor) -> Schedule {
    Schedule::new()
}

/// The tile of softmax and the norms. A longer row than it holds is read once for each pass.
pub(crate) fn row_tile(_processor: Processor, columns: i64) -> (RowTile, Schedule) {
    let tile = match columns {
        ..=128 => RowTile::of::<32, 128>(),
        129..=512 => RowTile::of::<8, 512>(),
        513..=1024 => RowTile::of::<4, 1024>(),
        1025..=2048 => RowTile::of::<2, 2048>(),
        2049..=4096 => RowTile::of::<1, 4096>(),
        _ => RowTile::of::<1, 8192>(),
    };
    (tile, Schedule::new())
}

/// The tile of rotary embeddings, which has a column for each pair.
pub(crate) fn rotary_tile(_processor: Processor, pairs: i64) -> (RotaryTile, Schedule) {
    (if pairs <= 32 { RotaryTile::of::<64, 32>() } else { RotaryTile::of::<32, 64>() }, Schedule::new())
}
