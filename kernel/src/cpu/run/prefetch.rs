//! The prefetches of a chain, which go along a row as its chunks do. Their addresses need not be valid.

use super::chain::Job;
use super::tile::Extents;
use crate::cpu::plan::Prefetch;
use crate::simd::raw::{CACHE_LINE, prefetch};

/// One [`Stream`] for each of a job's prefetches.
pub(super) struct Streams {
    streams: [Stream; Prefetch::MOST_PER_CHAIN],
    count: usize,
}

/// A chain's part of each row of a tile.
#[derive(Clone, Copy)]
struct Stream {
    /// Where the part starts in the first row.
    start: *const u8,
    /// The bytes from one row to the next.
    pitch: isize,
    /// The bytes that are prefetched while the chain goes through [`Prefetch::PARTS`] columns.
    pace: usize,
}

impl Streams {
    #[inline(always)]
    pub(super) fn new(job: &Job<'_>) -> Self {
        let mut streams = [Stream { start: std::ptr::null(), pitch: 0, pace: 0 }; Prefetch::MOST_PER_CHAIN];
        for (stream, Prefetch { value, parts }) in streams.iter_mut().zip(job.prefetches) {
            let tile = job.tile(*value);
            // Only consecutive elements are prefetched, and an element has at most four bytes.
            let element_bytes = if (1..=4).contains(&tile.strides[1]) { tile.strides[1] as usize } else { 0 };
            let start = tile.start.wrapping_add(parts.start * job.extents[1] * element_bytes / Prefetch::PARTS);
            *stream = Stream { start, pitch: tile.strides[0], pace: parts.len() * element_bytes };
        }
        Self { streams, count: job.prefetches.len().min(Prefetch::MOST_PER_CHAIN) }
    }

    /// Prefetches the share of the chunk of `count` columns at this position.
    #[inline(always)]
    pub(super) fn prefetch(&self, [row, column]: Extents, count: usize) {
        for stream in self.streams.iter().take(self.count) {
            let row_start = stream.start.wrapping_offset(stream.pitch.wrapping_mul(row as isize));
            let mut offset = column * stream.pace / Prefetch::PARTS;
            let end = (column + count) * stream.pace / Prefetch::PARTS;
            while offset < end {
                prefetch(row_start.wrapping_add(offset));
                offset += CACHE_LINE;
            }
        }
    }
}
