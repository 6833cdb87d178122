//! A batch of small products of floats. Each is one strip, read in place, with no plan and no blocks.

#![allow(unsafe_code)]

use std::ops::Range;

use layout_kernel::cpu::OutOfMemory;

use super::Cpu;
use super::driver::{run_jobs, thread_count};
use super::entry_points::EntryPoints;
use super::microkernel::narrow::{self, Batch};
use super::microkernel::strip::{PanelsOfB, Strip};
use super::operands::accumulators::Accumulators;
use super::operands::blocks::Blocks;
use super::operands::matrix::{Position, Strides, matrix};
use super::operands::operand::Operand;
use super::operands::problem::{InputTypes, Problem};
use crate::factors::Factors;
use crate::family::Conjugates;
use crate::problem::Sizes;

/// No extent is longer. All three matrices then stay in L1.
const LONGEST: usize = 32;
/// The multiply-adds of a job.
const JOB: usize = 1 << 15;

/// Whether [`solve`] can compute the product. If so, the product may have been transposed.
#[inline]
pub(super) fn prepare<T: EntryPoints>(problem: &mut Problem<'_, T>) -> bool {
    let Sizes { m, n, k, batch } = problem.sizes();
    let is_small = batch > 1 && [m, n, k].iter().all(|extent| (1..=LONGEST).contains(extent));
    let has_floats =
        !T::IS_INTEGER && problem.input_types() == InputTypes::both(T::DTYPE) && problem.c.dtype == T::DTYPE;
    if !is_small || !has_floats || problem.epilogue.alpha == T::ZERO || problem.b.prepacked.is_some() {
        return false;
    }
    let (Some(a), Some(b), Some(c)) = (problem.a.strides(), problem.b.strides(), problem.c.strides()) else {
        return false;
    };
    let suits = |c_stride: i64, b_stride: i64, columns: usize| {
        c_stride == 1 && (b_stride == 1 || columns <= narrow::MAX_COLUMNS)
    };
    if suits(c.column, b.column, n) {
        return true;
    }
    let suits_transposed = suits(c.row, a.row, m);
    if suits_transposed {
        problem.transpose();
    }
    suits_transposed
}

/// # Safety
///
/// See [`Problem`]. [`prepare`] has accepted it.
#[inline(never)]
pub(super) unsafe fn solve<T: EntryPoints>(cpu: &Cpu, problem: &Problem<'_, T>) -> Result<(), OutOfMemory> {
    let sizes @ Sizes { m, n, k, batch } = problem.sizes();
    let kernel = T::kernel(cpu, problem.input_types(), true);
    let tiles = kernel.b.in_place.expect("floats are read in place").multiply;
    let narrow = T::narrow(cpu.isa).expect("these are floats");
    let jobs = Blocks::new(&(0..batch), JOB / (m * n * k));
    run_jobs(&cpu.pool, thread_count(sizes, 1, cpu.caches, &cpu.pool), jobs.count(), &|_| Ok(()), &|job, _| {
        let mut rest = jobs.get(job);
        while !rest.is_empty() {
            let run = first_run(problem, rest.clone());
            // SAFETY: the caller's promise, and the kernels are the CPU's. Each job has its own matrices of C.
            unsafe {
                if n > narrow::MAX_COLUMNS {
                    (0..run.len).for_each(|index| tiles(&run.get(index)))
                } else {
                    narrow(&run)
                }
                for index in (0..run.len).take_while(|_| problem.has_epilogue()) {
                    let Strip { c, c_layout, .. } = run.get(index);
                    let corner = Position { batch: rest.start + index, ..Position::default() };
                    (kernel.finish)(
                        problem,
                        &Accumulators { origin: c, layout: c_layout, rows: m, columns: n, corner },
                        false,
                    );
                }
            }
            rest.start += run.len;
        }
    })
}

/// As many of these products as are evenly spaced in all three operands.
fn first_run<T: EntryPoints>(Problem { a, b, c, epilogue, .. }: &Problem<'_, T>, products: Range<usize>) -> Batch<T> {
    let corner = Position { batch: products.start, ..Position::default() };
    let layout = |operand: &Operand| {
        let strides: Strides = operand.strides().expect("the matrices are flat");
        matrix(operand.rows.size, operand.columns.size, strides)
    };
    let run_len = |operand: &Operand| operand.batch.runs(products.clone()).next().map_or(0, |run| run.indices.len());
    Batch {
        first: Strip {
            a: a.element(corner).cast(),
            a_layout: layout(a),
            b: PanelsOfB { origin: b.element(corner), layout: layout(b) },
            c: c.element(corner).cast(),
            c_layout: layout(c),
            rows: c.rows.size,
            columns: c.columns.size,
            steps: a.columns.size,
            factors: Factors { alpha: epilogue.alpha, beta: epilogue.beta },
            conjugates: Conjugates::NEITHER,
        },
        len: run_len(a).min(run_len(b)).min(run_len(c)),
        a_stride: a.batch.first.stride,
        b_stride: b.batch.first.stride,
        c_stride: c.batch.first.stride,
    }
}
