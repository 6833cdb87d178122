//! Rough times on a core with two vector multipliers, to choose between a product and its transpose, and between tiles
//! and dot products. The costs are estimates, and only their order matters.
//!
//! Times are integers, so that planning neither raises a floating-point flag nor depends on the rounding mode.

use std::num::Saturating;

use crate::cpu::kernels::Kernel;
use crate::cpu::microkernel::dots;
use crate::cpu::operands::axis::Axis;
use crate::cpu::operands::operand::Axes;
use crate::cpu::operands::problem::Problem;

/// A time in 120ths of a cycle, of which every cost below is a whole number.
type Ticks = Saturating<u64>;

const CYCLE: Ticks = Saturating(120);
const FREE: Ticks = Saturating(0);
/// Moving one element by itself.
const GATHER: Ticks = tenths_of_a_cycle(15);
/// Moving one element into a packed row of A, from an A that is not consecutive along K.
const GATHER_INTO_ROW: Ticks = tenths_of_a_cycle(60);
/// Moving one element of a consecutive run.
const COPY: Ticks = tenths_of_a_cycle(3);
/// Moving one element through a transpose in registers.
const TRANSPOSE: Ticks = tenths_of_a_cycle(4);
/// Starting to store a row of buffered accumulators in C.
const BUFFERED_ROW: Ticks = tenths_of_a_cycle(400);
/// One multiply-add of vectors in a tile.
const MULTIPLY_ADD: Ticks = tenths_of_a_cycle(5);
/// One multiply-add of vectors in a dot product.
const DOT_MULTIPLY_ADD: Ticks = tenths_of_a_cycle(6);
/// From the start of a multiply-add to its result.
const LATENCY: Ticks = tenths_of_a_cycle(40);

const fn tenths_of_a_cycle(tenths: u64) -> Ticks {
    Saturating(tenths * CYCLE.0 / 10)
}

/// A count, for arithmetic that cannot overflow.
pub(crate) fn saturating(count: usize) -> Saturating<u64> {
    Saturating(count as u64)
}

/// The fastest way to compute a product.
#[derive(Clone, Copy)]
pub(crate) struct Method {
    /// Whether to compute `C' = B' * A'`.
    pub(crate) transposes: bool,
    /// Whether dot products suit the problem, after any transpose, and are faster than tiles.
    pub(super) prefers_dots: bool,
}

impl Method {
    pub(crate) fn fastest<T>(problem: &Problem<'_, T>, kernel: &Kernel<T>, may_transpose: bool) -> Self {
        let a = problem.a.axes_as_a();
        let b = problem.b.axes_as_b();
        let direct = Estimate::new(kernel, a, b, &problem.c.columns);
        // Prepacked weights can only be B.
        if may_transpose && problem.b.prepacked.is_none() {
            let transposed = Estimate::new(kernel, b, a, &problem.c.rows);
            if transposed.time < direct.time {
                return Self { transposes: true, prefers_dots: transposed.uses_dots };
            }
        }
        Self { transposes: false, prefers_dots: direct.uses_dots }
    }
}

/// The time of one orientation of the product.
struct Estimate {
    time: Ticks,
    uses_dots: bool,
}

impl Estimate {
    fn new<T>(kernel: &Kernel<T>, a: Axes<'_>, b: Axes<'_>, c_columns: &Axis) -> Self {
        let m = saturating(a.width.size);
        let n = saturating(b.width.size);
        // Unless the rows of C are consecutive, the accumulators are buffered, and then stored a row at a time.
        let store = match c_columns.stride() {
            Some(1) => FREE,
            _ => m * (BUFFERED_ROW + n * if c_columns.has_vector_runs() { COPY } else { GATHER }),
        };
        let tiles = time_of_tiles(kernel, a, b);
        let dots = time_of_dots(kernel, a, b).filter(|&dots| dots < tiles);
        Self { time: store + dots.unwrap_or(tiles), uses_dots: dots.is_some() }
    }
}

fn time_of_tiles<T>(kernel: &Kernel<T>, a: Axes<'_>, b: Axes<'_>) -> Ticks {
    let m = saturating(a.width.size);
    let n = saturating(b.width.size);
    let k = saturating(a.depth.size);
    let vectors = saturating(b.width.size.div_ceil(kernel.lanes));
    // A step of a tile takes at least the latency of a multiply-add, however few accumulators the tile has.
    let step = (m * vectors * MULTIPLY_ADD).max(m * (LATENCY / saturating(kernel.mr))).max(LATENCY);
    // Tiles read A as it is if it runs along the depth, and B if it runs along the width.
    let packing = m * cost_of_packing(a, COPY, FREE) + n * cost_of_packing(b, FREE, TRANSPOSE);
    k * (step / saturating(kernel.word_len) + packing)
}

/// The cost for one element, given the costs where the operand has runs along its width and along its depth.
fn cost_of_packing(axes: Axes<'_>, along_width: Ticks, along_depth: Ticks) -> Ticks {
    let by_width = if axes.width.has_vector_runs() { along_width } else { GATHER };
    let by_depth = if axes.depth.has_vector_runs() { along_depth } else { GATHER };
    by_width.min(by_depth)
}

/// `None` unless A has few rows, and B is flat, column-major and of a type that can be read in place.
fn time_of_dots<T>(kernel: &Kernel<T>, a: Axes<'_>, b: Axes<'_>) -> Option<Ticks> {
    let is_column_major =
        b.depth.stride() == Some(1) && b.width.stride().is_some_and(|stride| stride != 1 || b.width.size == 1);
    if a.width.size > dots::MAX_ROWS
        || kernel.b.in_place.as_ref().is_none_or(|readers| readers.dots.is_none())
        || !is_column_major
    {
        return None;
    }
    let vectors = saturating(b.depth.size.div_ceil(kernel.lanes));
    let packing = if a.depth.has_vector_runs() { FREE } else { saturating(a.depth.size) * GATHER_INTO_ROW };
    Some(saturating(a.width.size) * (packing + saturating(b.width.size) * (vectors * DOT_MULTIPLY_ADD + LATENCY)))
}
