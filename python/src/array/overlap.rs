//! Whether two arrays share a byte. Disjoint blocks of one matrix do not, though their spans interleave.
//!
//! Count up from the lowest byte of one array, and down from the highest byte of the other. They share a byte if steps along
//! their modes, and within their elements, add up to the distance between those two. That is a bounded knapsack, which a
//! search from the longest stride down settles at once for the slices of one array.

use std::cmp::Reverse;

use super::Strided;

/// The search gives up after this many steps, which take about a millisecond.
const SEARCH_LIMIT: u32 = 100_000;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Overlap {
    Disjoint,
    Shared,
    Undecided,
}

/// Up to `count` steps of `stride` bytes.
#[derive(Clone, Copy)]
struct Steps {
    stride: u128,
    count: u128,
}

pub(super) fn overlap(first: &Strided, second: &Strided) -> Overlap {
    if first.is_empty() || second.is_empty() {
        return Overlap::Disjoint;
    }
    let (first_bytes, second_bytes) = (first.bytes(), second.bytes());
    if first_bytes.end <= second_bytes.start || second_bytes.end <= first_bytes.start {
        return Overlap::Disjoint;
    }
    let mut all_steps: Vec<_> = steps_of(first).chain(steps_of(second)).collect();
    all_steps.sort_by_key(|steps| Reverse(steps.stride));
    all_steps.dedup_by(|next, kept| {
        let is_same = next.stride == kept.stride;
        if is_same {
            kept.count += next.count;
        }
        is_same
    });
    search(&all_steps, (second_bytes.end - 1 - first_bytes.start) as u128, &mut { SEARCH_LIMIT })
}

fn steps_of(array: &Strided) -> impl Iterator<Item = Steps> {
    let element_bytes = array.dtype.bytes() as u128;
    let along_modes = array.modes.iter().map(move |mode| Steps {
        stride: u128::from(mode.stride.unsigned_abs()) * element_bytes,
        count: mode.extent as u128 - 1,
    });
    let within_element = Steps { stride: 1, count: element_bytes - 1 };
    along_modes.chain([within_element]).filter(|steps| steps.stride > 0 && steps.count > 0)
}

/// Whether some of these steps, the longest first, add up to `distance`.
fn search(all_steps: &[Steps], distance: u128, budget: &mut u32) -> Overlap {
    let Some((longest, shorter)) = all_steps.split_first() else {
        return if distance == 0 { Overlap::Shared } else { Overlap::Disjoint };
    };
    let reach_of_shorter: u128 = shorter.iter().map(|steps| steps.stride * steps.count).sum();
    let fewest = distance.saturating_sub(reach_of_shorter).div_ceil(longest.stride);
    let most = longest.count.min(distance / longest.stride);
    for count in fewest..=most {
        let Some(left) = budget.checked_sub(1) else { return Overlap::Undecided };
        *budget = left;
        match search(shorter, distance - count * longest.stride, budget) {
            Overlap::Disjoint => {}
            found => return found,
        }
    }
    Overlap::Disjoint
}
