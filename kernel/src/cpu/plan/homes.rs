//! Gives each value a home in scratch memory.
//!
//! A home is used again when its value has ended. A step's result takes over the home of an operand that ends there, if
//! the step reads each element before it writes it. That is how a loop's accumulators come to be updated in place.

use std::collections::HashMap;

use super::lifetimes::Lifetimes;
use super::{Chain, Move, Slot, Slots, Step};
use crate::simd::raw::CACHE_LINE;
use crate::tile::ir::Value;

/// Returns the bytes of all homes.
pub(super) fn assign(steps: &mut [Step], slots: &mut Slots, lifetimes: &Lifetimes) -> usize {
    let mut allocator = Allocator {
        slots,
        lifetimes,
        homes: Vec::new(),
        of_value: HashMap::new(),
        free: HashMap::new(),
        bytes: 0,
        step: 0,
    };
    let mut endings = vec![Vec::new(); steps.len()];
    for (number, step) in steps.iter_mut().enumerate() {
        allocator.step = number;
        allocator.take_over_homes(step);
        for value in step.writes() {
            allocator.settle(value);
            endings.get_mut(lifetimes.end(value)).into_iter().for_each(|ending| ending.push(value));
        }
        match step {
            Step::Enter { moves, results, .. } => allocator.pin(moves, results),
            Step::Repeat { moves, .. } => endings[number].extend(allocator.unpin(moves)),
            _ => {}
        }
        endings[number].iter().for_each(|&value| allocator.end(value));
    }
    allocator.bytes
}

struct Home {
    offset: usize,
    bytes: usize,
    /// The live value in it.
    owner: Option<Value>,
    /// How many open loops carry a value in it. Until they end, it passes only from an operand to a result.
    pins: usize,
}

struct Allocator<'a> {
    slots: &'a mut Slots,
    lifetimes: &'a Lifetimes,
    homes: Vec<Home>,
    of_value: HashMap<Value, usize>,
    /// By size.
    free: HashMap<usize, Vec<usize>>,
    bytes: usize,
    /// The number of the present step.
    step: usize,
}

impl Allocator<'_> {
    fn place(&mut self, value: Value, home: usize) {
        self.slots[value].home = self.homes[home].offset;
        self.of_value.insert(value, home);
    }

    /// Makes `value` the owner of its home, which is a free one unless it has one already.
    fn settle(&mut self, value: Value) {
        if !self.of_value.contains_key(&value) {
            let bytes = self.slots[value].bytes().next_multiple_of(CACHE_LINE);
            let home = self.free.get_mut(&bytes).and_then(Vec::pop).unwrap_or_else(|| {
                self.homes.push(Home { offset: self.bytes, bytes, owner: None, pins: 0 });
                self.bytes = self.bytes.saturating_add(bytes);
                self.homes.len() - 1
            });
            self.place(value, home);
        }
        self.homes[self.of_value[&value]].owner = Some(value);
    }

    fn end(&mut self, value: Value) {
        let number = self.of_value[&value];
        let home = &mut self.homes[number];
        if home.owner.take_if(|owner| *owner == value).is_some() && home.pins == 0 {
            self.free.entry(home.bytes).or_default().push(number);
        }
    }

    /// Gives `heir` the home of `operand`, if that ends here and nothing else is in the way.
    fn take_over(&mut self, heir: Value, operand: Value) {
        let Some(&home) = self.of_value.get(&operand) else { return };
        let form = |slot: &Slot| (slot.shape, slot.strides, slot.bytes());
        if self.homes[home].owner == Some(operand)
            && self.lifetimes.end(operand) == self.step
            && !self.lifetimes.is_shared(operand)
            && !self.of_value.contains_key(&heir)
            && form(&self.slots[heir]) == form(&self.slots[operand])
        {
            self.place(heir, home);
            self.homes[home].owner = Some(heir);
        }
    }

    fn take_over_homes(&mut self, step: &Step) {
        match step {
            Step::Chain(chain) => self.take_over_in_chain(chain),
            Step::Product(product) => {
                let factors = [product.a.value(), product.b.value()];
                let addend = product.addend.filter(|addend| !factors.contains(addend));
                addend.into_iter().for_each(|addend| self.take_over(product.result, addend));
            }
            Step::Enter { moves, .. } | Step::Leave { moves, .. } => {
                moves.iter().for_each(|each| self.take_over(each.to, each.from));
            }
            _ => {}
        }
    }

    /// A member may replace an operand that no instruction reads after the one that saves the member.
    fn take_over_in_chain(&mut self, chain: &Chain) {
        let last_mention = |value| chain.code.iter().rposition(|each| each.a.value == value || each.b.value == value);
        let mut operands = chain.reads();
        // A carried value's home comes first, since its heir may then need no move at the end of the iteration.
        operands.sort_by_key(|operand| self.homes[self.of_value[operand]].pins == 0);
        let is_elementwise = |value: &&Value| self.slots[**value].shape == chain.shape;
        let heirs: Vec<_> = chain.writes.iter().filter(is_elementwise).copied().collect();
        for heir in heirs.into_iter().filter(|&heir| chain.members.iter().any(|&(member, _)| member == heir)) {
            for &operand in operands.iter().filter(|&&operand| last_mention(operand) < last_mention(heir)) {
                self.take_over(heir, operand);
            }
        }
    }

    fn pin(&mut self, moves: &[Move], results: &[Value]) {
        for (each, &result) in moves.iter().zip(results) {
            let home = self.of_value[&each.to];
            self.place(result, home);
            self.homes[home].pins += 1;
        }
    }

    /// Also sends through a temporary each value that a move might overwrite. Returns those temporaries.
    fn unpin(&mut self, moves: &mut [Move]) -> Vec<Value> {
        let targets: std::collections::HashSet<_> = moves.iter().map(|each| self.of_value[&each.to]).collect();
        for each in moves.iter_mut() {
            let [from, to] = [each.from, each.to].map(|value| self.of_value[&value]);
            if self.lifetimes.is_shared(each.from) || (from != to && targets.contains(&from)) {
                let via = self.slots.add(self.slots[each.to]);
                self.settle(via);
                each.via = Some(via);
            }
        }
        moves.iter().for_each(|each| self.homes[self.of_value[&each.to]].pins -= 1);
        moves.iter().filter_map(|each| each.via).collect()
    }
}
