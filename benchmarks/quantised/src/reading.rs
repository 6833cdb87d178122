//! Loops that only read memory. The fastest of them is the limit for a product of one row.

use std::hint::black_box;

use layout_kernel::simd::raw::{CACHE_LINE, prefetch};
use rayon::prelude::*;

/// In bytes.
const PREFETCH_DISTANCE: usize = 8192;
const LINES_PER_PAGE: usize = 64;
/// As in the product, a line of each of the next pages is prefetched early, so that their addresses are translated together.
const PAGES_AT_ONCE: usize = 8;

/// Each loop takes the bytes and a number of threads.
pub const LOOPS: [fn(&[u8], usize); 3] = [read::<1>, read::<4>, read::<8>];

/// Each thread follows `STREAMS` parts of its share at once, and loads one byte of each cache line.
fn read<const STREAMS: usize>(bytes: &[u8], threads: usize) {
    let read_share = |share: &[u8]| {
        let lines = share.as_chunks::<CACHE_LINE>().0;
        let len = lines.len() / STREAMS;
        let mut sum = 0;
        for index in 0..len {
            for stream in 0..STREAMS {
                let line = &lines[stream * len + index];
                prefetch(line.as_ptr().wrapping_add(PREFETCH_DISTANCE / STREAMS));
                if index % (PAGES_AT_ONCE * LINES_PER_PAGE) == 0 {
                    for page in PAGES_AT_ONCE..2 * PAGES_AT_ONCE {
                        prefetch(std::ptr::from_ref(line).wrapping_add(page * LINES_PER_PAGE));
                    }
                }
                sum ^= line[0];
            }
        }
        black_box(sum);
    };
    if threads == 1 { read_share(bytes) } else { bytes.par_chunks(bytes.len().div_ceil(threads)).for_each(read_share) }
}
