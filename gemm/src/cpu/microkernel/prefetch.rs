//! Fetching what the next strips will need, a little in each step of a tile.
//!
//! A core can wait for only a few dozen cache lines at once. Asked for all at once, they would stall it.

use layout_kernel::simd::CACHE_LINE;

/// A tile takes so many steps in each round of its loop, and asks for two addresses.
pub(crate) const ROUND: usize = 4;

/// Memory to fetch: `lines` of `bytes` each, `pitch` bytes apart. The addresses need not be valid.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Region {
    start: *const u8,
    pitch: isize,
    lines: usize,
    bytes: usize,
}

impl Region {
    /// From `lines` of `len` elements, `pitch` elements apart, where an element has so many bytes.
    #[inline]
    pub(crate) fn new(start: *const u8, [lines, len]: [usize; 2], pitch: i64, bytes: usize) -> Self {
        Self { start, pitch: (pitch as isize).wrapping_mul(bytes as isize), lines, bytes: len * bytes }
    }
}

/// A region that is being fetched, line by line.
#[derive(Clone, Copy)]
pub(crate) struct Stream {
    /// The line that is being fetched.
    line: *const u8,
    pitch: isize,
    /// How many are left, with that one.
    lines: usize,
    /// The rounds that a line takes, and those that have been spent on this one.
    rounds: usize,
    spent: usize,
    /// The bytes from one fetch to the next.
    pace: usize,
}

impl Stream {
    pub(crate) const NONE: Self = Self { line: std::ptr::null(), pitch: 0, lines: 0, rounds: 0, spent: 0, pace: 0 };

    /// Fetches `region` within `tiles` tiles of `depth` steps, as far as they can. It also returns how many it takes.
    pub(crate) fn within(
        Region { start, pitch, mut lines, mut bytes }: Region,
        tiles: usize,
        depth: usize,
    ) -> (Self, usize) {
        if pitch > 0 && pitch as usize <= bytes + CACHE_LINE {
            (lines, bytes) = (1, lines * pitch as usize);
        }
        let in_tile = (depth / ROUND).max(1);
        // A line may start anywhere in a cache line. At half the fastest pace, fetches seldom wait for one another.
        let bytes = bytes + CACHE_LINE / 2;
        let [fewest, gentle] = [CACHE_LINE, CACHE_LINE / 2].map(|pace| bytes.div_ceil(2 * pace));
        // Whole tiles are best, because the end of each piece is a branch that is hard to predict.
        let rounds = match (tiles / lines).min(gentle.div_ceil(in_tile)) {
            0 => tiles * in_tile / lines,
            whole => whole * in_tile,
        };
        let (rounds, pace) = (rounds.max(fewest), bytes.div_ceil(2 * rounds.max(fewest)));
        (Self { line: start, pitch, lines, rounds, spent: 0, pace }, (lines * rounds).div_ceil(in_tile))
    }

    /// The same for a region that starts elsewhere.
    #[inline]
    pub(crate) fn moved_to(self, start: *const u8) -> Self {
        Self { line: start, ..self }
    }
}

/// What the tiles of a strip fetch: first for A, and then for B.
pub(crate) struct Ahead {
    pub(crate) a: Stream,
    pub(crate) b: Stream,
    /// Whether each tile also fetches its own part of C as it starts.
    pub(crate) fetches_c: bool,
}

impl Ahead {
    pub(crate) const NONE: Self = Self { a: Stream::NONE, b: Stream::NONE, fetches_c: false };

    #[inline(always)]
    pub(crate) fn is_idle(&self) -> bool {
        self.a.lines == 0 && self.b.lines == 0 && !self.fetches_c
    }

    /// Where a tile starts fetching, the bytes from one fetch to the next, and for how many rounds, from 1 to `most`.
    #[inline(always)]
    pub(crate) fn next(&mut self, most: usize) -> (*const u8, usize, usize) {
        let stream = if self.a.lines > 0 {
            &mut self.a
        } else if self.b.lines > 0 {
            &mut self.b
        } else {
            return ((&raw const *self).cast(), 0, most);
        };
        let (start, rounds) =
            (stream.line.wrapping_add(2 * stream.pace * stream.spent), most.min(stream.rounds - stream.spent));
        stream.spent += rounds;
        if stream.spent == stream.rounds {
            (stream.line, stream.lines, stream.spent) =
                (stream.line.wrapping_offset(stream.pitch), stream.lines - 1, 0);
        }
        (start, stream.pace, rounds)
    }
}
