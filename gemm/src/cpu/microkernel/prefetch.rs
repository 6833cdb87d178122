//! Prefetching what later strips will read, two addresses in each iteration of a tile's loop over K.
//!
//! A core can wait for only a few dozen cache lines at once, so prefetching a whole block in one go would stall it.

use layout_kernel::simd::raw::CACHE_LINE;

/// The steps in one iteration of a tile's unrolled loop.
pub(crate) const STEPS_PER_ITERATION: usize = 4;
const PREFETCHES_PER_ITERATION: usize = 2;

/// Memory to prefetch: evenly spaced runs of consecutive elements. The addresses need not be valid.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Region {
    pub(crate) start: *const u8,
    pub(crate) runs: usize,
    /// The elements in a run.
    pub(crate) run_len: usize,
    /// The elements from the start of one run to the start of the next.
    pub(crate) pitch: i64,
    pub(crate) element_bytes: usize,
}

/// How far the prefetching of a [`Region`] has come.
#[derive(Clone, Copy)]
pub(crate) struct Cursor {
    /// The start of the current run.
    run: *const u8,
    /// In bytes.
    pitch: isize,
    /// It counts the current run.
    runs_left: usize,
    iterations_per_run: usize,
    /// The iterations that have been spent on the current run.
    iterations_done: usize,
    /// The bytes from one prefetch to the next.
    stride: usize,
}

impl Cursor {
    const FINISHED: Self =
        Self { run: std::ptr::null(), pitch: 0, runs_left: 0, iterations_per_run: 0, iterations_done: 0, stride: 0 };

    /// Spreads the prefetches of `region` over `tiles` tiles of `steps` steps each. It also returns how many tiles they
    /// take, which is more than `tiles` if so few cannot touch every cache line.
    pub(crate) fn spread(region: Region, tiles: usize, steps: usize) -> (Self, usize) {
        let pitch = (region.pitch as isize).wrapping_mul(region.element_bytes as isize);
        let mut runs = region.runs;
        let mut run_bytes = region.run_len * region.element_bytes;
        // Runs with no more than a cache line between them count as one.
        if pitch > 0 && pitch as usize <= run_bytes + CACHE_LINE {
            run_bytes = runs * pitch as usize;
            runs = 1;
        }
        // A run may start anywhere in a cache line.
        run_bytes += CACHE_LINE / 2;

        // The fastest stride is a cache line. At half that stride, prefetches seldom wait for one another.
        let fewest_iterations = run_bytes.div_ceil(PREFETCHES_PER_ITERATION * CACHE_LINE);
        let relaxed_iterations = run_bytes.div_ceil(PREFETCHES_PER_ITERATION * CACHE_LINE / 2);
        let iterations_per_tile = (steps / STEPS_PER_ITERATION).max(1);
        // A run gets whole tiles if it can, because a run that ends within a tile costs a branch that is hard to
        // predict.
        let available_iterations = match (tiles / runs).min(relaxed_iterations.div_ceil(iterations_per_tile)) {
            0 => tiles * iterations_per_tile / runs,
            tiles_per_run => tiles_per_run * iterations_per_tile,
        };
        let iterations_per_run = available_iterations.max(fewest_iterations);
        let stride = run_bytes.div_ceil(PREFETCHES_PER_ITERATION * iterations_per_run);
        let cursor = Self { run: region.start, pitch, runs_left: runs, iterations_per_run, iterations_done: 0, stride };
        (cursor, (runs * iterations_per_run).div_ceil(iterations_per_tile))
    }

    /// The cursor of a region with the same shape that starts at `start`.
    #[inline]
    pub(crate) fn moved_to(self, start: *const u8) -> Self {
        Self { run: start, ..self }
    }
}

/// Some iterations of a tile's unrolled loop, whose prefetches are evenly spaced.
pub(super) struct Burst {
    pub(super) iterations: usize,
    /// What to prefetch next.
    pub(super) address: *const u8,
    /// The bytes from one prefetch to the next.
    pub(super) stride: usize,
}

/// What the tiles of a strip prefetch: first a region of A, and then one of B.
pub(crate) struct Prefetcher {
    pub(crate) a: Cursor,
    pub(crate) b: Cursor,
    /// Whether each tile also prefetches its own part of C as it starts.
    pub(crate) prefetches_c: bool,
}

impl Prefetcher {
    pub(crate) const IDLE: Self = Self { a: Cursor::FINISHED, b: Cursor::FINISHED, prefetches_c: false };

    #[inline(always)]
    pub(super) fn is_idle(&self) -> bool {
        self.a.runs_left == 0 && self.b.runs_left == 0 && !self.prefetches_c
    }

    /// Hands out the next prefetches, for 1 to `most` iterations.
    #[inline(always)]
    pub(super) fn next_burst(&mut self, most: usize) -> Burst {
        let cursor = if self.a.runs_left > 0 {
            &mut self.a
        } else if self.b.runs_left > 0 {
            &mut self.b
        } else {
            // The loop has its prefetch instructions anyway, so they get an address that is in L1 already.
            return Burst { iterations: most, address: (&raw const *self).cast(), stride: 0 };
        };
        let address = cursor.run.wrapping_add(PREFETCHES_PER_ITERATION * cursor.stride * cursor.iterations_done);
        let iterations = most.min(cursor.iterations_per_run - cursor.iterations_done);
        cursor.iterations_done += iterations;
        if cursor.iterations_done == cursor.iterations_per_run {
            cursor.run = cursor.run.wrapping_offset(cursor.pitch);
            cursor.runs_left -= 1;
            cursor.iterations_done = 0;
        }
        Burst { iterations, address, stride: cursor.stride }
    }
}
