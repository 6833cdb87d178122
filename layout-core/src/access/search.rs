//! Trying one tile after another on the same accesses. It is all `const`, as the walks are.

use super::walk::Walk;
use super::{Banks, ROW_BYTES, WARP};
use crate::DynSwizzle;
use crate::flat::Flat;

/// The requests that a `Trial` remembers. A few of them are enough to fail almost every candidate.
const SUSPECTS: usize = 16;

/// One request of one walk.
#[derive(Clone, Copy)]
struct RequestId {
    walk: usize,
    request: usize,
}

/// Tests candidates for the tile of some walks.
///
/// Only a candidate that suits must pay for every request. The others should fail at once, though their first conflict
/// may lie far into a later walk. So the requests that failed earlier candidates come first, and then each walk's in
/// turn, in an order that is soon spread over all of them.
pub(super) struct Trial<'a> {
    walks: &'a [Walk<'a>],
    suspects: [Option<RequestId>; SUSPECTS],
    failures: usize,
}

impl<'a> Trial<'a> {
    pub(super) const fn new(walks: &'a [Walk<'a>]) -> Self {
        Self { walks, suspects: [None; SUSPECTS], failures: 0 }
    }

    /// Whether every walk, with its tile replaced by `tile`, keeps its vectors whole and has no conflict.
    pub(super) const fn suits(&mut self, tile: Flat<'_>) -> bool {
        let mut index = 0;
        while index < SUSPECTS
            && let Some(suspect) = self.suspects[index]
        {
            if !self.passes(tile, suspect) {
                return false;
            }
            index += 1;
        }
        let Some(failed) = self.find_failure(tile) else { return true };
        self.suspects[self.failures % SUSPECTS] = Some(failed);
        self.failures += 1;
        false
    }

    const fn find_failure(&self, tile: Flat<'_>) -> Option<RequestId> {
        let mut turn = 0;
        let mut any_left = true;
        while any_left {
            any_left = false;
            let mut walk = 0;
            while walk < self.walks.len() {
                let requests = self.walks[walk].requests();
                if turn < requests {
                    any_left = true;
                    let id = RequestId { walk, request: scattered(turn, requests) };
                    if !self.passes(tile, id) {
                        return Some(id);
                    }
                }
                walk += 1;
            }
            turn += 1;
        }
        None
    }

    const fn passes(&self, tile: Flat<'_>, id: RequestId) -> bool {
        let walk = Walk { tile, ..self.walks[id.walk] };
        let Ok(request) = walk.request(id.request) else { return false };
        let mut banks = Banks::NONE;
        request.add_banks(walk.access, &mut banks);
        banks.ways == 1
    }
}

/// The number that comes at `turn` in a permutation of `0..count` whose every stretch is spread over that range.
const fn scattered(turn: usize, count: usize) -> usize {
    /// A prime above any count, so that its multiples reach every remainder. It is near 2^32 over the golden ratio.
    const STEP: u64 = 2_654_435_761;
    (turn as u64 * STEP % count as u64) as usize
}

/// The swizzle of the fewest bits, then the lowest base and shift, that suits walks over one tile in place of its own.
pub(super) const fn search_swizzle(walks: &[Walk<'_>]) -> Option<DynSwizzle> {
    let [first, ..] = walks else { return None };
    let plain = Flat { swizzle: DynSwizzle::NONE, ..first.tile };
    let mut trial = Trial::new(walks);
    if trial.suits(plain) {
        return Some(DynSwizzle::NONE);
    }
    let Some(span) = plain.span() else { return None };
    // Only the bits that choose a bank are worth changing, and only those that vary are worth reading.
    let row_bits = (ROW_BYTES * 8 / first.access.element_bits as i64).ilog2() as i64;
    let varying = (i64::BITS - (span.start ^ (span.end - 1)).leading_zeros()) as i64;
    let mut bits = 1;
    while bits <= WARP.ilog2() as i64 {
        let mut base = first.access.elements().ilog2() as i64;
        while base + bits <= row_bits {
            let mut shift = bits;
            while base + shift + bits <= varying {
                let Some(swizzle) = DynSwizzle::checked(bits, base, shift) else { break };
                if trial.suits(Flat { swizzle, ..plain }) {
                    return Some(swizzle);
                }
                shift += 1;
            }
            base += 1;
        }
        bits += 1;
    }
    None
}
