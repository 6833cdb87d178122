//! Spreads the prefetching of each load and store over the chains near it.
//!
//! A kernel such as softmax reads its tile in one pass, computes in a second and writes in a third. Left alone, memory
//! idles during the second. So the chains prefetch the tile that each access is expected to go to next. Each chain takes a
//! part of every row, in proportion to its own time, which keeps the traffic even. The chain that reads or writes the tile
//! itself takes none if there are others, since the CPU's own prefetcher is then at work on that operand.

use super::{Access, Chain, Forecast, Prefetch, Slot, Slots, Step};

/// For a smaller tile, the forecast would cost more than it saves.
const LEAST_ELEMENTS: usize = 256;
/// How many steps from an access, either way, a chain may be. This bounds the time that planning takes.
const REACH: usize = 32;

pub(super) fn assign(steps: &mut [Step], slots: &mut Slots) {
    let jumps = |step: &Step| {
        matches!(step, Step::Enter { .. } | Step::Repeat { .. } | Step::JumpUnless { .. } | Step::Leave { .. })
    };
    for straight in steps.split_mut(jumps) {
        (0..straight.len()).for_each(|number| spread(straight, number, slots));
    }
}

fn access_of(step: &mut Step) -> Option<&mut Access> {
    match step {
        Step::Load(load) => Some(&mut load.access),
        Step::Aim(access) => Some(&mut **access),
        _ => None,
    }
    .filter(|access| access.corner.is_some())
}

/// Gives the step with this number a forecast, if it is an access that some chains can prefetch.
fn spread(steps: &mut [Step], number: usize, slots: &mut Slots) {
    let Some(value) = access_of(&mut steps[number]).map(|access| access.value) else { return };
    let shape = slots[value].shape;
    let nearby = steps.iter_mut().skip(number.saturating_sub(REACH)).take(2 * REACH);
    let chains = nearby.filter_map(|step| if let Step::Chain(chain) = step { Some(&mut **chain) } else { None });
    let mut chains: Vec<&mut Chain> =
        chains.filter(|chain| chain.shape == shape && chain.prefetches.len() < Prefetch::MOST_PER_CHAIN).collect();
    if chains.is_empty() || shape.size() < LEAST_ELEMENTS {
        return;
    }
    let first_user = chains.iter().position(|chain| chain.writes.contains(&value) || chain.reads().contains(&value));
    if let Some(first_user) = first_user.filter(|_| chains.len() > 1) {
        chains.remove(first_user);
    }
    let forecast = Forecast { last: slots.add(Slot::HOMELESS), next: slots.add(Slot::HOMELESS) };
    let total: usize = chains.iter().map(|chain| chain.cost()).sum();
    let parts_for = |cost: usize| (Prefetch::PARTS * cost + total / 2) / total;
    let mut cost_before = 0;
    for chain in chains {
        let parts = parts_for(cost_before)..parts_for(cost_before + chain.cost());
        cost_before += chain.cost();
        chain.prefetches.extend((!parts.is_empty()).then_some(Prefetch { value: forecast.next, parts }));
    }
    access_of(&mut steps[number]).into_iter().for_each(|access| access.forecast = Some(forecast));
}
