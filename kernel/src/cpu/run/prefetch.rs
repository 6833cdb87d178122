//! The prefetches of a chain, which go along a row as its chunks do. Their addresses need not be valid.

use super::chain::Job;
use crate::cpu::plan::Prefetch;
use crate::simd::raw::{CACHE_LINE, prefetch};

/// Those of one pass over some columns.
pub(super) struct Streams {
    streams: [Stream; Prefetch::MOST_PER_CHAIN],
    count: usize,
}

#[derive(Clone, Copy)]
struct Stream {
    /// What the first chunk of the next row prefetches.
    next_row: *const u8,
    /// What the next chunk prefetches.
    next: *const u8,
    /// In bytes.
    pitch: isize,
    chunk_bytes: usize,
}

impl Streams {
    /// For a pass that starts at `first_column`, and whose chunks have `chunk` elements.
    #[inline(always)]
    pub(super) fn new(job: &Job<'_>, first_column: usize, chunk: usize) -> Self {
        let idle = Stream { next_row: std::ptr::null(), next: std::ptr::null(), pitch: 0, chunk_bytes: 0 };
        let mut streams = [idle; Prefetch::MOST_PER_CHAIN];
        for (stream, Prefetch { value, parts }) in streams.iter_mut().zip(job.prefetches) {
            let tile = job.tile(*value);
            // Only consecutive elements are prefetched, and an element has at most four bytes.
            let element_bytes = if (1..=4).contains(&tile.strides[1]) { tile.strides[1] as usize } else { 0 };
            let bytes = |parts: usize, elements: usize| parts * elements * element_bytes / Prefetch::PARTS;
            let next = tile.start.wrapping_add(bytes(parts.start, job.extents[1]) + bytes(parts.len(), first_column));
            *stream = Stream { next_row: next, next, pitch: tile.strides[0], chunk_bytes: bytes(parts.len(), chunk) };
        }
        Self { streams, count: job.prefetches.len().min(Prefetch::MOST_PER_CHAIN) }
    }

    #[inline(always)]
    pub(super) fn start_row(&mut self) {
        for stream in self.streams.iter_mut().take(self.count) {
            stream.next = stream.next_row;
            stream.next_row = stream.next_row.wrapping_offset(stream.pitch);
        }
    }

    #[inline(always)]
    pub(super) fn take_chunk(&mut self) {
        for stream in self.streams.iter_mut().take(self.count) {
            let mut offset = 0;
            while offset < stream.chunk_bytes {
                prefetch(stream.next.wrapping_add(offset));
                offset += CACHE_LINE;
            }
            stream.next = stream.next.wrapping_add(stream.chunk_bytes);
        }
    }
}
