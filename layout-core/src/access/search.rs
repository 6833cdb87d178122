//! Searches for a layout of a tile under which given accesses have no bank conflict. Everything here is a `const fn`,
//! so that a compile-time error can suggest a swizzle.

use super::tile_access::TileAccess;
use super::{Banks, ROW_BYTES, WARP};
use crate::DynSwizzle;
use crate::flat::Flat;

/// How many failed requests a `Trial` remembers. A few are enough to reject almost every candidate.
const SUSPECTS: usize = 16;

/// One request of one of a `Trial`'s accesses.
#[derive(Clone, Copy)]
struct RequestId {
    access_index: usize,
    request: usize,
}

/// Tests candidate layouts for the tile that some accesses share.
///
/// Accepting a candidate takes every request. Rejecting one should be quick, even if its first conflict comes late. So
/// the *suspects*, the requests that rejected earlier candidates, are tried first. The others follow in a scattered
/// order, alternating between the accesses.
pub(super) struct Trial<'a> {
    accesses: &'a [TileAccess<'a>],
    suspects: [Option<RequestId>; SUSPECTS],
    failures: usize,
}

impl<'a> Trial<'a> {
    pub(super) const fn new(accesses: &'a [TileAccess<'a>]) -> Self {
        Self { accesses, suspects: [None; SUSPECTS], failures: 0 }
    }

    /// Whether, with `tile` as their layout, all the accesses keep their vectors whole and have no conflict.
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
            let mut access_index = 0;
            while access_index < self.accesses.len() {
                let requests = self.accesses[access_index].requests();
                if turn < requests {
                    any_left = true;
                    let id = RequestId { access_index, request: scattered(turn, requests) };
                    if !self.passes(tile, id) {
                        return Some(id);
                    }
                }
                access_index += 1;
            }
            turn += 1;
        }
        None
    }

    const fn passes(&self, tile: Flat<'_>, id: RequestId) -> bool {
        let with_candidate = TileAccess { tile, ..self.accesses[id.access_index] };
        let Ok(request) = with_candidate.request(id.request) else { return false };
        let mut banks = Banks::NONE;
        request.add_banks(with_candidate.access, &mut banks);
        banks.ways == 1
    }
}

/// The item at position `turn` of a permutation of `0..count` in which consecutive items lie far apart.
const fn scattered(turn: usize, count: usize) -> usize {
    /// A prime above any count, so that its multiples reach every remainder. It is near 2^32 over the golden ratio.
    const STEP: u64 = 2_654_435_761;
    (turn as u64 * STEP % count as u64) as usize
}

/// A swizzle that, in place of the tile's own, frees all the accesses of conflicts. It prefers the fewest bits, then
/// the lowest base, then the lowest shift.
pub(super) const fn search_swizzle(accesses: &[TileAccess<'_>]) -> Option<DynSwizzle> {
    let [first, ..] = accesses else { return None };
    let plain = Flat { swizzle: DynSwizzle::NONE, ..first.tile };
    let mut trial = Trial::new(accesses);
    if trial.suits(plain) {
        return Some(DynSwizzle::NONE);
    }
    let Some(span) = plain.span() else { return None };
    // A useful swizzle changes only bits that choose a bank, and reads only bits that vary within the tile.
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
