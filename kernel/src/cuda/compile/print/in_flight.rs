//! The products of a block whose `wgmma`s may still run. Each is awaited only before a statement that needs it.

use std::collections::VecDeque;

use super::Printer;
use super::product::fence_accumulators;
use super::values::Storage;
use crate::cuda::compile::plan::{Group, Source};
use crate::cuda::emit::Writer;
use crate::cuda::emit::headers::builtin::sync_warp;
use crate::cuda::emit::headers::hopper::wgmma_wait;
use crate::tile::ir::{Op, Statement, Value};

struct Issued<'a> {
    product: Value,
    /// The stages that go back to the producer when it ends.
    releases: Vec<&'a Group>,
}

/// The oldest first, which is the order in which they end.
#[derive(Default)]
pub(super) struct InFlight<'a>(VecDeque<Issued<'a>>);

impl<'a> Printer<'a> {
    /// Whether a product leaves the wait for its instructions to the block. One that reads scratch memory cannot, since
    /// the next statement may reuse that memory. Nor can a promoted one, whose sums are added to its addend afterwards.
    pub(super) fn stays_in_flight(&self, value: Value) -> bool {
        let (Some(plan), Op::Product(product)) = (self.plan.products.get(&value), &self.program[value].op) else {
            return false;
        };
        plan.is_wgmma()
            && plan.a.iter().chain([&plan.b]).all(|factor| factor.source != Source::FromRegisters)
            && !(plan.is_promoted && product.addend.is_some())
            && !self.is_overlapped(value)
    }

    /// Prints the waits that must come before a statement.
    pub(super) fn await_operands(&self, w: &mut Writer, in_flight: &mut InFlight<'a>, statement: &Statement) {
        let reads = match *statement {
            Statement::Loop(_) | Statement::Branch(_) => return self.await_all(w, in_flight),
            Statement::Define(value) if self.context.facts.is_inline(value) => Vec::new(),
            _ => self.variables_in(statement.operands(self.program)),
        };
        if let Some(newest) = in_flight.0.iter().rposition(|issued| reads.contains(&issued.product)) {
            self.await_oldest(w, in_flight, newest + 1);
        }
    }

    /// These values, with each inline one replaced by those in its expression.
    fn variables_in(&self, mut values: Vec<Value>) -> Vec<Value> {
        let mut variables = Vec::new();
        while let Some(value) = values.pop() {
            if self.context.facts.is_inline(value) {
                values.extend(self.program[value].op.operands());
            } else {
                variables.push(value);
            }
        }
        variables
    }

    pub(super) fn add_in_flight(&self, in_flight: &mut InFlight<'a>, product: Value) {
        in_flight.0.push_back(Issued { product, releases: Vec::new() });
    }

    /// Hands a group's stage back once every product so far has ended.
    pub(super) fn release_after(&self, w: &mut Writer, in_flight: &mut InFlight<'a>, group: &'a Group) {
        match in_flight.0.back_mut() {
            Some(newest) => newest.releases.push(group),
            None => self.release_now(w, group),
        }
    }

    /// Hands back a stage that no product in flight reads.
    fn release_now(&self, w: &mut Writer, group: &Group) {
        // Elsewhere, `wgmma_wait` brings the lanes together.
        w.run(sync_warp());
        self.release_and_advance(w, group);
    }

    pub(super) fn await_all(&self, w: &mut Writer, in_flight: &mut InFlight<'a>) {
        if !in_flight.0.is_empty() {
            self.await_oldest(w, in_flight, in_flight.0.len());
        }
    }

    fn await_oldest(&self, w: &mut Writer, in_flight: &mut InFlight<'a>, count: usize) {
        w.run(wgmma_wait((in_flight.0.len() - count) as i64));
        for Issued { product, releases } in in_flight.0.drain(..count) {
            let Some(Storage::Registers { array, held }) = self.stored(product) else {
                unreachable!("a product's accumulators are in registers")
            };
            fence_accumulators(w, &array, held.values());
            releases.into_iter().for_each(|group| self.release_and_advance(w, group));
        }
    }

    fn release_and_advance(&self, w: &mut Writer, group: &Group) {
        let ring = &self.kernel.rings[&group.ring];
        self.release(w, group, ring.stage(), true.into());
        w.run(ring.advance());
    }
}
