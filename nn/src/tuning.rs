//! Every choice that changes only the speed and the order of sums: tile sizes, schedules, and the splitting of keys.
//!
//! A choice depends on the kind of processor and on shapes, and never on a number of threads or multiprocessors. So results
//! repeat bit for bit. Each tile size here is compiled for three element types, so keep them few.

use layout_kernel::erased::Processor;
use layout_kernel::{Dtype, Schedule};

use crate::attention::{AttentionTile, Variant, attention_tiles};
use crate::rotary::RotaryTile;
use crate::rows::RowTile;

// (rows, keys, head size). Each list is in the order of head sizes, and ends with the greatest.
attention_tiles! {
    CPU_PREFILL = [(128, 128, 64), (128, 128, 96), (128, 128, 128), (128, 64, 256)];
    CPU_DECODING = [(4, 256, 64), (4, 256, 128), (4, 256, 256)];
    GPU_PREFILL = [(128, 128, 64), (128, 128, 96), (128, 128, 128), (128, 64, 256)];
    GPU_DECODING = [(16, 64, 64), (16, 64, 128), (16, 32, 256)];
}

/// Up to this many queries in a sequence are decoded: the heads of a group share a tile, and the keys may be split.
pub(crate) const FEW_QUERIES: i64 = 16;

/// The splits that one step of the combining kernel takes.
pub(crate) const SPLITS_PER_STEP: usize = 32;

/// The tile for matrices of queries with so many rows. Among those for the least head size that is enough, it is the first
/// that never crosses a page, or else the first.
pub(crate) fn attention_tile(
    processor: Processor,
    element: Dtype,
    rows: i64,
    head_size: i64,
    page_size: Option<i64>,
) -> AttentionTile {
    let tiles = match processor {
        Processor::Cpu if rows <= 16 => CPU_DECODING,
        Processor::Cpu => CPU_PREFILL,
        // Large tiles of `f32` would not fit in shared memory.
        _ if rows <= 32 || element == Dtype::F32 => GPU_DECODING,
        _ => GPU_PREFILL,
    };
    let first = tiles.iter().find(|tile| tile.head_size as i64 >= head_size).expect("the head size was checked");
    let stays_in_pages = |tile: &&AttentionTile| page_size.is_none_or(|size| size % tile.keys as i64 == 0);
    *tiles.iter().filter(|tile| tile.head_size == first.head_size).find(stays_in_pages).unwrap_or(first)
}

pub(crate) fn attention_schedule(_processor: Processor, _variant: &Variant) -> Schedule {
    Schedule::new()
}

/// The parts into which decoding splits up to `keys` keys, if there would otherwise be so many tiles.
pub(crate) fn splits(processor: Processor, tiles: i64, keys: i64) -> i64 {
    let (wanted_tiles, least_keys) = match processor {
        Processor::Cpu => (32, 512),
        // Two blocks for nearly each of an H100's multiprocessors.
        Processor::Sm80 | Processor::Sm90a => (256, 256),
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
