//! The tiles of a call: their order, their edges, and how many threads are worth waking for them.

use super::tile::Extents;
use crate::call::Call;
use crate::cpu::plan::{Access, Factor, Step};
use crate::cpu::{Caches, Plan, Pool};
use crate::tile::ir::{Axis, BATCH, COLUMNS, Op, Parameter, ROWS, Value};

/// Numbers the tiles of a call.
pub(super) struct Jobs {
    /// Each mode of the grid with its extent, the fastest first.
    modes: [(usize, u32); 3],
}

impl Jobs {
    /// Tiles follow one another as they do in the first output's memory, unless those of a column share a packed B.
    pub(super) fn new(plan: &Plan, call: &Call<'_>) -> Self {
        let first_output = call.program().parameters.iter().position(|parameter| parameter.is_output());
        let output = call.operand(first_output.expect("a verified program has an output"));
        let stride = |mode: usize| output.modes[mode].leaves()[0].stride.value.unsigned_abs();
        let goes_down = plan.products().any(|product| product.shelf.is_some()) || stride(ROWS) < stride(COLUMNS);
        let order = if goes_down { [ROWS, COLUMNS, BATCH] } else { [COLUMNS, ROWS, BATCH] };
        Self { modes: order.map(|mode| (mode, call.grid()[mode] as u32)) }
    }

    #[inline]
    pub(super) fn position(&self, job: usize) -> [i32; 3] {
        let mut position = [0; 3];
        let mut rest = job as u32;
        for (mode, extent) in self.modes {
            position[mode] = (rest % extent) as i32;
            rest /= extent;
        }
        position
    }
}

/// The most rows and columns that any of a run's tiles has inside its output.
pub(super) struct Stored {
    usual: Extents,
    /// In the last tiles down, and in the last across.
    at_edge: Extents,
    last_position: [i32; 2],
}

impl Stored {
    pub(super) fn new(call: &Call<'_>) -> Self {
        let last_position = [ROWS, COLUMNS].map(|mode| call.grid()[mode] as i32 - 1);
        let mut stored = Self { usual: [1; 2], at_edge: [1; 2], last_position };
        for (number, parameter) in call.program().parameters.iter().enumerate() {
            let &Parameter::Output { rows, columns, .. } = parameter else { continue };
            for (mode, tile) in [rows].into_iter().chain(columns).enumerate() {
                let rest = call.operand(number).modes[mode].extent() as usize - last_position[mode] as usize * tile;
                stored.usual[mode] = stored.usual[mode].max(tile);
                stored.at_edge[mode] = stored.at_edge[mode].max(rest);
            }
        }
        stored
    }

    #[inline]
    pub(super) fn at(&self, position: [i32; 3]) -> Extents {
        [ROWS, COLUMNS]
            .map(|mode| if position[mode] == self.last_position[mode] { self.at_edge[mode] } else { self.usual[mode] })
    }
}

/// Whether the operands are too large for a core's own caches, so that prefetching them pays.
pub(super) fn exceeds_caches(call: &Call<'_>) -> bool {
    let bytes = call.operands().map(|(parameter, operand)| {
        operand.extents().into_iter().fold(call.program().parameters[parameter].ty().bytes(), i64::saturating_mul)
    });
    bytes.fold(0, i64::saturating_add) > Caches::of_this_cpu().l2 as i64
}

/// Starts the pool if the call is worth sharing.
pub(super) fn threads(plan: &Plan, call: &Call<'_>, pool: &Pool) -> usize {
    /// Waking a thread takes some tens of microseconds.
    const CYCLES_PER_THREAD: f64 = 100_000.0;
    if call.tiles() == 1 || matches!(pool, Pool::Serial) {
        return 1;
    }
    let worth = (call.tiles() as f64 * cycles(plan, call, &plan.steps[plan.prologue..]) / CYCLES_PER_THREAD) as usize;
    if worth < 2 { 1 } else { pool.start().min(worth).min(call.tiles() as usize) }
}

/// A rough estimate for one tile. It decides no result.
fn cycles(plan: &Plan, call: &Call<'_>, mut steps: &[Step]) -> f64 {
    const PER_STEP: f64 = 20.0;
    const PER_ELEMENT_MOVED: f64 = 0.4;
    const PER_ELEMENT_AND_INSTRUCTION: f64 = 0.1;
    const PER_MULTIPLY_ADD: f64 = 0.05;
    let size = |value: Value| plan.slots[value].shape.size() as f64;
    let mut total = 0.0;
    while let Some(step) = steps.split_off_first() {
        total += match step {
            Step::Scalar { .. } => continue,
            Step::Chain(chain) => (chain.shape.size() * chain.cost()) as f64 * PER_ELEMENT_AND_INSTRUCTION,
            Step::Product(product) => size(product.result) * product.depth as f64 * PER_MULTIPLY_ADD,
            Step::Load(load) => size(load.access.value) * PER_ELEMENT_MOVED,
            Step::Store { access, .. } => size(access.value) * PER_ELEMENT_MOVED,
            &Step::Enter { counter, end, .. } => {
                let is_last = |step: &Step| matches!(step, Step::Repeat { counter: own, .. } if *own == counter);
                let (body, rest) = steps.split_at(steps.iter().position(is_last).unwrap_or(0));
                steps = rest;
                iterations(plan, call, body, end) * cycles(plan, call, body)
            }
            _ => 0.0,
        } + PER_STEP;
    }
    total
}

/// A loop's end if that is known. Otherwise the loop is taken to go through the longest mode that its body reads.
fn iterations(plan: &Plan, call: &Call<'_>, body: &[Step], end: Value) -> f64 {
    /// For a loop that touches no operand.
    const GUESS: f64 = 16.0;
    match call.program()[end].op {
        Op::Constant(bits) => return bits.cast_signed().max(0).into(),
        Op::Argument(parameter) => return call.scalar(parameter).cast_signed().max(0).into(),
        Op::Extent { parameter, mode } => return call.operand(parameter).modes[mode].extent() as f64,
        _ => {}
    }
    let tiles = |access: &Access| {
        let extents = call.operand(access.place.parameter).extents();
        let along = |axis: Axis| extents[axis as usize] as f64 / plan.slots[access.value].shape.along(axis) as f64;
        along(Axis::Rows).max(along(Axis::Columns)).max(1.0)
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
