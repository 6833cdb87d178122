//! Rough times, on a core with two vector multipliers. The axes of A and of B are (width, depth).
//!
//! Times are integers, so that planning neither raises a floating-point flag nor depends on the rounding mode.

use std::num::Saturating;

use crate::cpu::kernels::Kernel;
use crate::cpu::kernels::choice::Accumulator;
use crate::cpu::microkernel::dots;
use crate::cpu::operands::operand::Axis;
use crate::cpu::operands::problem::Problem;

/// A time in 120ths of a cycle, of which every cost below is a whole number.
pub(crate) type Ticks = Saturating<u64>;

const CYCLE: Ticks = Saturating(120);
/// What an element costs to move by itself.
const GATHER: Ticks = tenths_of_a_cycle(15);
/// What an element costs to move as a part of a run.
const COPY: Ticks = tenths_of_a_cycle(3);
/// What an element costs to transpose in registers.
const TRANSPOSE: Ticks = tenths_of_a_cycle(4);
const FREE: Ticks = Saturating(0);
/// What it costs to start storing a row of staged sums.
const STAGED_ROW: Ticks = tenths_of_a_cycle(400);
/// From the start of a multiply-add to its result.
const LATENCY: Ticks = tenths_of_a_cycle(40);
/// What one vector of a dot product costs.
const DOT_STEP: Ticks = tenths_of_a_cycle(6);

const fn tenths_of_a_cycle(tenths: u64) -> Ticks {
    Saturating(tenths * CYCLE.0 / 10)
}

/// A count, for arithmetic with [`Ticks`].
pub(crate) fn wide(count: usize) -> Saturating<u64> {
    Saturating(count as u64)
}

/// Whether the transpose of the product is the faster one to compute.
pub(crate) fn prefers_transpose<T: Accumulator>(problem: &Problem<'_, T>, kernel: &Kernel<T>) -> bool {
    let Problem { a, b, c, .. } = problem;
    let (a_axes, b_axes) = ([&a.rows, &a.columns], [&b.columns, &b.rows]);
    b.packing.is_none() && of_product(kernel, b_axes, a_axes, &c.rows) < of_product(kernel, a_axes, b_axes, &c.columns)
}

fn of_product<T>(kernel: &Kernel<T>, a: [&Axis; 2], b: [&Axis; 2], c_columns: &Axis) -> Ticks {
    let [m, n] = [a[0].size, b[0].size].map(wide);
    // Staged sums are stored a row at a time.
    let store = match c_columns.stride() {
        Some(1) => FREE,
        _ => m * (STAGED_ROW + n * if c_columns.has_runs() { COPY } else { GATHER }),
    };
    store + of_dots(kernel, a, b).min(of_tiles(kernel, a, b))
}

pub(crate) fn of_tiles<T>(kernel: &Kernel<T>, a: [&Axis; 2], b: [&Axis; 2]) -> Ticks {
    let [m, n, k, mr] = [a[0].size, b[0].size, a[1].size, kernel.tile[0]].map(wide);
    let packing = |[width, depth]: [&Axis; 2], along_width: Ticks, along_depth: Ticks| {
        let by_width = if width.has_runs() { along_width } else { GATHER };
        let by_depth = if depth.has_runs() { along_depth } else { GATHER };
        by_width.min(by_depth)
    };
    let vectors = wide(b[0].size.div_ceil(kernel.lanes));
    // Each tile waits for its multiply-adds, however few of them a step has.
    let step = (m * vectors * (CYCLE / wide(2))).max(m * (LATENCY / mr)).max(LATENCY);
    k * (step / wide(kernel.group) + m * packing(a, COPY, FREE) + n * packing(b, FREE, TRANSPOSE))
}

/// The longest time, unless the shape suits dot products.
pub(crate) fn of_dots<T>(kernel: &Kernel<T>, a: [&Axis; 2], [width, depth]: [&Axis; 2]) -> Ticks {
    let is_along_depth =
        depth.stride() == Some(1) && width.stride().is_some_and(|stride| stride != 1 || width.size == 1);
    if a[0].size > dots::MAX_ROWS || kernel.b.in_place.is_none() || !is_along_depth {
        return Ticks::MAX;
    }
    let [m, n, vectors] = [a[0].size, width.size, depth.size.div_ceil(kernel.lanes)].map(wide);
    m * n * (vectors * DOT_STEP + LATENCY)
}
