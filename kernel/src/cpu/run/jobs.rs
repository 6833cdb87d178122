//! The tiles of a call: their order and their edges.

use super::tile::Extents;
use crate::call::Call;
use crate::cpu::plan::{Demand, Need};
use crate::cpu::{Caches, Plan};
use crate::tile::ir::{Axis, BATCH, COLUMNS, Parameter, ROWS, Shape};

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

/// The rows and columns of a shape that a demand asks for, in a run that stores so many.
#[inline]
pub(super) fn demanded(shape: Shape, demand: Demand, stored: Extents) -> Extents {
    Axis::BOTH.map(|axis| match demand[axis as usize] {
        Need::All => shape.along(axis),
        Need::Stored(along) => shape.along(axis).min(stored[along as usize]),
    })
}

/// Whether the operands are too large for a core's own caches, so that prefetching them pays.
pub(super) fn exceeds_caches(call: &Call<'_>) -> bool {
    let bytes = call.operands().map(|(parameter, operand)| {
        operand.extents().into_iter().fold(call.program().parameters[parameter].ty().bytes(), i64::saturating_mul)
    });
    bytes.fold(0, i64::saturating_add) > Caches::of_this_cpu().l2 as i64
}
