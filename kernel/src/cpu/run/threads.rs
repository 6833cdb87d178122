//! How many threads a call is worth, by a rough estimate of its work. That decides no result.

use super::Launch;
use super::jobs::demanded;
use super::tile::Extents;
use crate::cpu::Pool;
use crate::cpu::plan::{Access, Demand, Factor, Need, Step};
use crate::tile::ir::{Axis, Op, Shape, Value};

/// Starts the pool if the call is worth sharing.
pub(super) fn count(launch: &Launch<'_>, pool: &Pool) -> usize {
    /// Offering work costs the caller a few microseconds if a worker has to be woken.
    const CYCLES_PER_THREAD: f64 = 20_000.0;
    let tiles = launch.call.tiles() as usize;
    if tiles == 1 || matches!(pool, Pool::Serial) {
        return 1;
    }
    let estimate = Estimate { launch, stored: launch.stored.at([0; 3]) };
    let worth =
        (tiles as f64 * estimate.cycles(&launch.plan.steps[launch.plan.prologue..]) / CYCLES_PER_THREAD) as usize;
    if worth < 2 { 1 } else { pool.start().min(worth).min(tiles) }
}

/// Of the first tile.
struct Estimate<'a> {
    launch: &'a Launch<'a>,
    stored: Extents,
}

impl Estimate<'_> {
    fn cycles(&self, mut steps: &[Step]) -> f64 {
        const PER_STEP: f64 = 50.0;
        const PER_ELEMENT_MOVED: f64 = 0.4;
        const PER_ELEMENT_AND_INSTRUCTION: f64 = 0.1;
        const PER_MULTIPLY_ADD: f64 = 0.04;
        let mut total = 0.0;
        while let Some(step) = steps.split_off_first() {
            total += match step {
                Step::Scalar { .. } => continue,
                Step::Chain(chain) => {
                    self.elements(chain.shape, chain.demand) * chain.cost() as f64 * PER_ELEMENT_AND_INSTRUCTION
                }
                Step::Product(product) => {
                    let result = &self.launch.plan.slots[product.result];
                    let [rows, _] = demanded(result.shape, result.demand, self.stored);
                    let of_b = match &product.b {
                        Factor::Held(b) => self.elements_of(*b),
                        Factor::Loaded { load, .. } => self.elements_inside(&load.access),
                    };
                    of_b * (PER_ELEMENT_MOVED + rows as f64 * PER_MULTIPLY_ADD)
                }
                Step::Load(load) => self.elements_of(load.access.value) * PER_ELEMENT_MOVED,
                Step::Store { access, .. } => self.elements_of(access.value) * PER_ELEMENT_MOVED,
                &Step::Enter { counter, end, .. } => {
                    let is_last = |step: &Step| matches!(step, Step::Repeat { counter: own, .. } if *own == counter);
                    let (body, rest) = steps.split_at(steps.iter().position(is_last).unwrap_or(0));
                    steps = rest;
                    self.iterations(body, end) * self.cycles(body)
                }
                _ => 0.0,
            } + PER_STEP;
        }
        total
    }

    fn elements(&self, shape: Shape, demand: Demand) -> f64 {
        demanded(shape, demand, self.stored).into_iter().product::<usize>() as f64
    }

    fn elements_of(&self, value: Value) -> f64 {
        let slot = &self.launch.plan.slots[value];
        self.elements(slot.shape, slot.demand)
    }

    /// The extent of an access's operand, and that of its tile.
    fn extents(&self, access: &Access, axis: Axis) -> (f64, f64) {
        let of_operand = self.launch.call.operand(access.place.parameter).modes[axis as usize].extent();
        (of_operand as f64, self.launch.plan.slots[access.value].shape.along(axis) as f64)
    }

    fn elements_inside(&self, access: &Access) -> f64 {
        Axis::BOTH.map(|axis| self.extents(access, axis)).into_iter().map(|(operand, tile)| operand.min(tile)).product()
    }

    /// A loop's end if that is known. Otherwise the loop is taken to go through the longest mode that its body reads, other
    /// than those along which the grid goes.
    fn iterations(&self, body: &[Step], end: Value) -> f64 {
        /// For a loop that touches no operand.
        const GUESS: f64 = 16.0;
        let call = self.launch.call;
        match call.program()[end].op {
            Op::Constant(bits) => return bits.cast_signed().max(0).into(),
            Op::Argument(parameter) => return call.scalar(parameter).cast_signed().max(0).into(),
            Op::Extent { parameter, mode } => return call.operand(parameter).modes[mode].extent() as f64,
            _ => {}
        }
        let tiles = |access: &Access| {
            let demand = self.launch.plan.slots[access.value].demand;
            let free = Axis::BOTH.into_iter().filter(|&axis| demand[axis as usize] == Need::All);
            free.map(|axis| self.extents(access, axis)).map(|(operand, tile)| operand / tile).fold(1.0, f64::max)
        };
        let of_step = |step: &Step| match step {
            Step::Load(load) => Some(tiles(&load.access)),
            Step::Store { access, .. } => Some(tiles(access)),
            Step::Product(product) => [&product.b, &product.a].into_iter().find_map(|factor| match factor {
                Factor::Loaded { load, .. } => Some(tiles(&load.access)),
                Factor::Held(_) => None,
            }),
            _ => None,
        };
        body.iter().filter_map(of_step).reduce(f64::max).unwrap_or(GUESS)
    }
}
