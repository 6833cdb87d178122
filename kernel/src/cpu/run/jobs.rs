//! The tiles of a call: their order and their edges.

use super::tile::Extents;
use crate::call::Call;
use crate::cpu::plan::{Demand, Need};
use crate::cpu::{Caches, Plan};
use crate::tile::ir::{Axis, COLUMNS, Parameter, ROWS, Shape};

/// Numbers the tiles of a call.
pub(super) struct Jobs {
    /// Whether the next tile is the one below, and not the one to the right.
    goes_down: bool,
    /// How many tiles there are in that direction, and in the other.
    extents: [u32; 2],
}

impl Jobs {
    /// Tiles follow one another as they do in the first output's memory, unless those of a column share a packed B.
    pub(super) fn new(plan: &Plan, call: &Call<'_>) -> Self {
        let first_output = call.program().parameters.iter().position(|parameter| parameter.is_output());
        let output = call.operand(first_output.expect("a verified program has an output"));
        let stride = |mode: usize| output.modes[mode].leaves()[0].stride.value.unsigned_abs();
        let goes_down = plan.products().any(|product| product.shelf.is_some()) || stride(ROWS) < stride(COLUMNS);
        let order = if goes_down { [ROWS, COLUMNS] } else { [COLUMNS, ROWS] };
        Self { goes_down, extents: order.map(|mode| call.grid()[mode] as u32) }
    }

    /// The row, the column and the matrix of a job's tile.
    #[inline]
    pub(super) fn position(&self, job: usize) -> [i32; 3] {
        let [length, lines] = self.extents;
        let (line, along) = (job as u32 / length, job as u32 % length);
        let (matrix, line) = (line / lines, line % lines);
        if self.goes_down { [along, line, matrix] } else { [line, along, matrix] }.map(u32::cast_signed)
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
    let limit = |need: Need| match need {
        Need::All => usize::MAX,
        Need::Stored(Axis::Rows) => stored[ROWS],
        Need::Stored(Axis::Columns) => stored[COLUMNS],
    };
    [shape.rows.min(limit(demand[ROWS])), shape.columns.min(limit(demand[COLUMNS]))]
}

/// Whether the operands are too large for a core's own caches, so that prefetching them pays.
pub(super) fn exceeds_caches(call: &Call<'_>) -> bool {
    let bytes = call.operands().map(|(parameter, operand)| {
        operand.extents().into_iter().fold(call.program().parameters[parameter].ty().bytes(), i64::saturating_mul)
    });
    bytes.fold(0, i64::saturating_add) > Caches::of_this_cpu().l2 as i64
}
