//! A product with a small C and a deep K, as a batch of products over parts of K. That gives every thread work.
//!
//! The parts follow from the shape and the caches. Each is summed from zero, and they are added in their order. So the bits do not
//! depend on the threads, and one thread splits K too.

#![allow(unsafe_code)]

use std::cell::RefCell;
use std::thread::LocalKey;

use layout_kernel::cpu::{Buffers, OutOfMemory, ThreadScratch};
use layout_kernel::simd::raw::CACHE_LINE;
use layout_types::Leaf;
use layout_types::prelude::*;

use super::driver::{kernel_for, run_jobs};
use super::entry_points::EntryPoints;
use super::operands::accumulators::Accumulators;
use super::operands::axis::Axis;
use super::operands::blocks::Blocks;
use super::operands::matrix::{Position, Strides, matrix};
use super::operands::operand::Operand;
use super::operands::problem::{Extras, Problem};
use super::plan::budgets::Budgets;
use super::plan::cost::Method;
use super::{Cpu, amx};
use crate::Activation;
use crate::problem::{Epilogue, ErasedMatrix, Sizes};

/// K is deep if it is at least this many times as long as M and as N.
const DEEP: usize = 8;
/// For all matrices of the batch together. It is a few for each of many threads.
const MOST_PARTS: usize = 64;
/// With fewer, too few threads gain to pay for the partial sums.
const LEAST_PARTS: usize = 4;

/// How K is cut: into equal parts, and a short rest that may be empty.
#[derive(Clone, Copy)]
pub(super) struct Parts {
    count: usize,
    len: usize,
}

impl Parts {
    /// `None` unless K is deep, and is one flat mode in A and in B.
    #[inline]
    pub(super) fn of<T: EntryPoints>(problem: &Problem<'_, T>, budgets: Budgets) -> Option<Self> {
        let Sizes { m, n, k, batch } = problem.sizes();
        let least_len = budgets.shortest_part_of_k();
        if k < LEAST_PARTS * least_len || k / DEEP < m.max(n) || problem.epilogue.alpha == T::ZERO {
            return None;
        }
        let Problem { a, b, .. } = problem;
        a.columns.stride().and(b.rows.stride()).filter(|_| !b.is_prepacked_bytes())?;
        let fitting = budgets.partial_sums().checked_div(m.saturating_mul(n).saturating_mul(batch))?;
        let most = fitting.min(k / least_len).min(MOST_PARTS / batch);
        // A power of two suits most numbers of threads, and whole cache lines keep the parts aligned as the first is.
        let count = 1 << most.checked_ilog2().filter(|_| most >= LEAST_PARTS)?;
        let unit = (CACHE_LINE / a.element_bytes()).min(least_len);
        Some(Self { count, len: k / count / unit * unit })
    }
}

#[derive(Default)]
struct PartialSums(Buffers);

thread_local!(static OF_THIS_THREAD: RefCell<PartialSums> = const { RefCell::new(PartialSums(Buffers::EMPTY)) });

impl ThreadScratch for PartialSums {
    const OF_THIS_THREAD: &'static LocalKey<RefCell<Self>> = &OF_THIS_THREAD;
}

/// Computes the product.
///
/// # Safety
///
/// See [`Problem`]. The parts are those of this problem.
#[inline(never)]
pub(super) unsafe fn solve<T: EntryPoints>(
    cpu: &Cpu,
    problem: &mut Problem<'_, T>,
    parts: Parts,
) -> Result<(), OutOfMemory> {
    if is_faster_transposed(cpu, problem) {
        problem.transpose();
    }
    let Sizes { m, n, k, batch } = problem.sizes();
    let rest = Parts { count: 1, len: k - parts.count * parts.len };
    let all_parts = parts.count + usize::from(rest.len > 0);
    // (row, column, matrix of the batch, part)
    let layout = make_layout((n, m, batch, all_parts)).select::<Layout!((1, 0, 2, 3))>();
    PartialSums::with(|PartialSums(buffers)| {
        buffers.reserve::<T, 1>([layout.size()])?;
        let [buffer] = buffers.split::<T, 1>([layout.size()]);
        let origin = buffer.as_mut_ptr();
        // The sums of `count` parts from number `first` on, as one batch.
        let sums_of = |first: usize, count: usize| {
            let origin = origin.wrapping_offset(layout.at((0, 0, 0, first)) as isize);
            let [row, matrix] = [layout.at((1, 0, 0, 0)), layout.at((0, 0, 1, 0))];
            let layout = layout!(({m}, {n}, {batch * count}):({row}, 1, {matrix}));
            Operand::new("C", origin, T::DTYPE, layout).expect("it has three modes")
        };
        // SAFETY: the caller's promise. The parts and the rest lie within K, and the buffer has a C for each.
        unsafe {
            T::solve_whole(cpu, &mut batch_of_parts(problem, 0, parts, sums_of(0, parts.count)))?;
            if rest.len > 0 {
                T::solve_whole(cpu, &mut batch_of_parts(problem, k - rest.len, rest, sums_of(parts.count, 1)))?;
            }
            add_parts(cpu, problem, &sums_of(0, all_parts), all_parts)
        }
    })
}

/// Whether the vector kernels would transpose the whole product. If each part did so, it would scatter its sums one by one.
/// This way only their total is scattered.
fn is_faster_transposed<T: EntryPoints>(cpu: &Cpu, problem: &Problem<'_, T>) -> bool {
    let inputs = problem.input_types();
    // AMX exchanges its operands without transposing C.
    let is_for_amx = amx::has_types(inputs) && cpu.amx.is_chosen(cpu.isa);
    let choose = |inputs, is_skinny| T::kernel(cpu, inputs, is_skinny);
    !is_for_amx && Method::fastest(problem, &kernel_for(problem, &choose)(inputs), true).transposes
}

/// `alpha * A * B` for each of the parts from index `first` of K on. The batch of `sums` is (matrix of the batch, part).
fn batch_of_parts<'a, T: EntryPoints>(
    problem: &Problem<'_, T>,
    first: usize,
    parts: Parts,
    sums: Operand,
) -> Problem<'a, T> {
    // `operand` is A, or the transpose of B.
    let divide = |operand: &Operand| {
        let stride = operand.columns.first.stride;
        let mut batch = match operand.batch.size {
            1 => Axis::new(layout!({problem.c.batch.size}:0)),
            _ => operand.batch.clone(),
        };
        batch.push(Leaf { extent: parts.count as i64, stride: operand.columns.offset(parts.len) });
        let offset = operand.offset + operand.columns.offset(first);
        Operand { columns: Axis::new(layout!({parts.len}:{stride})), batch, offset, ..operand.clone() }
    };
    let transposed = |mut operand: Operand| {
        operand.transpose();
        operand
    };
    let alpha = problem.epilogue.alpha;
    Problem {
        a: divide(&problem.a),
        b: transposed(divide(&transposed(problem.b.clone()))),
        c: sums,
        epilogue: Epilogue { alpha, beta: T::ZERO, bias: None, activation: Activation::Identity, residual: None },
        extras: Extras::NONE,
        is_transposed: false,
    }
}

/// Adds the other parts to the first, and takes that through the epilogue to C.
///
/// # Safety
///
/// See [`Problem`]. `sums` is a buffer of row-major matrices of C's shape, whose batch is (matrix of the batch, part).
unsafe fn add_parts<T: EntryPoints>(
    cpu: &Cpu,
    problem: &Problem<'_, T>,
    sums: &Operand,
    parts: usize,
) -> Result<(), OutOfMemory> {
    /// The elements that are worth a job.
    const JOB_LEN: usize = 1 << 14;
    let Sizes { m, n, batch, .. } = problem.sizes();
    let kernel = T::kernel(cpu, problem.input_types(), true);
    let blocks = Blocks::new(&(0..m), JOB_LEN.div_ceil(n * parts));
    let jobs = blocks.count() * batch;
    let threads = if m * n * batch * parts > JOB_LEN { cpu.pool.start() } else { 1 };
    run_jobs(&cpu.pool, threads, jobs, &|_| Ok(()), &|job, _| {
        let rows = blocks.get(job % blocks.count());
        let corner = Position { row: rows.start, column: 0, batch: job / blocks.count() };
        let part = |part: usize| {
            let first = sums.element(Position { batch: corner.batch + part * batch, ..corner });
            std::ptr::slice_from_raw_parts_mut(first.cast::<T>(), rows.len() * n)
        };
        let layout = matrix(rows.len(), n, Strides::row_major(n as i64));
        let accumulators = Accumulators { origin: part(0).cast(), layout, rows: rows.len(), columns: n, corner };
        // SAFETY: the caller's promise, and the kernel is the CPU's. Each job has its own rows of the buffer and of C.
        unsafe {
            (1..parts).for_each(|number| (kernel.add_row)(&mut *part(0), &*part(number)));
            (kernel.finish)(problem, &accumulators, true);
        }
    })
}
