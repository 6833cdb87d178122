//! Planning each group, and numbering the jobs of all of them.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::ops::Range;

use layout_kernel::cpu::{OutOfMemory, make_room};
use layout_types::Dyn;
use layout_types::prelude::*;

use super::ErasedOptions;
use super::no_terms::Zeros;
use crate::Error;
use crate::cpu::Cpu;
use crate::cpu::driver::jobs::{Job, JobSize};
use crate::cpu::driver::route::{Cut, Request, Route};
use crate::cpu::driver::scratch::Scratch;
use crate::cpu::driver::{LEAST_EFFECTIVE_EXTENT, thread_count};
use crate::cpu::entry_points::EntryPoints;
use crate::cpu::operands::axis::Axis;
use crate::cpu::operands::blocks::Blocks;
use crate::cpu::operands::problem::Problem;
use crate::cpu::plan::budgets::Budgets;
use crate::cpu::plan::equal_part;
use crate::problem::Sizes;

/// A group is cut for this many times its share of the threads, so that jobs of unequal groups still end together.
const OVERSUBSCRIPTION: usize = 3;

/// One plan. It serves all groups that have its number of rows, unless B is a slice of weights.
pub(super) struct Planned<'a, Sum> {
    /// The whole problem, perhaps transposed, so that jobs have their positions in all of C.
    pub(super) problem: Problem<'a, Sum>,
    pub(super) route: Box<dyn Route<Sum>>,
    /// For the route. It has room for the columns that [`aligned`](Self::aligned) adds.
    pub(super) largest_job: JobSize,
    cut: Cut,
}

impl<Sum> Planned<'_, Sum> {
    /// The job, widened to whole micro-panels if B can only be read from their starts.
    pub(super) fn aligned(&self, job: Job) -> Job {
        let b = &self.problem.b;
        if b.prepacked.is_none() && b.columns.stride().is_some() {
            return job;
        }
        let unit = self.cut.unit.columns;
        Job {
            columns: job.columns.start / unit * unit..job.columns.end.next_multiple_of(unit).min(b.columns.size),
            ..job
        }
    }
}

/// Rows of some matrices of the batch that have one plan: a group, a product with its own weights, or else all of C.
struct Span {
    rows: Range<usize>,
    batch: Range<usize>,
}

/// The jobs of a [`Span`], in the rows and columns of its plan's problem.
struct JobsOfSpan {
    plan: usize,
    first_job: usize,
    rows: Blocks,
    columns: Blocks,
    batch: Range<usize>,
}

impl JobsOfSpan {
    fn end(&self) -> usize {
        self.first_job + self.rows.count() * self.columns.count() * self.batch.len()
    }
}

/// All the jobs of a product. Those of a gated one cover the columns of the gates.
pub(super) struct Workload<'a, Sum> {
    plans: Vec<Planned<'a, Sum>>,
    spans: Vec<JobsOfSpan>,
    is_gated: bool,
    pub(super) threads: usize,
}

impl<'a, Sum: EntryPoints> Workload<'a, Sum> {
    /// # Safety
    ///
    /// See [`Problem`] and [`ErasedOptions`]. The shapes are checked, and C is not empty. Without terms, the problem has
    /// a sink.
    pub(super) unsafe fn new(
        cpu: &Cpu,
        problem: &Problem<'a, Sum>,
        options: &ErasedOptions<'_>,
        has_terms: bool,
    ) -> Result<Self, Error> {
        let sizes = problem.sizes();
        let spans = spans(sizes, options)?;
        let work = |span: &Span| span.rows.len().max(LEAST_EFFECTIVE_EXTENT).saturating_mul(span.batch.len());
        let all_work = spans.iter().map(work).fold(0, usize::saturating_add);
        let k = if has_terms { sizes.k } else { 0 };
        let threads = thread_count(Sizes { m: all_work, k, batch: 1, ..sizes }, 1, cpu.caches, &cpu.pool);
        let threads_for =
            |span: &Span| work(span).saturating_mul(OVERSUBSCRIPTION * threads).div_ceil(all_work).min(threads);

        let columns = if options.is_gated { sizes.n / 2 } else { sizes.n };
        let planner = SpanPlanner { cpu, problem, options, columns, has_terms, has_small_bytes: Default::default() };
        let mut this = Self { plans: Vec::new(), spans: Vec::new(), is_gated: options.is_gated, threads };
        make_room(&mut this.spans, spans.len())?;
        let mut plan_for_rows = BTreeMap::new();
        for span in &spans {
            let may_share = options.weights.is_none() && spans.len() > 1;
            let new = this.plans.len();
            let plan = if may_share { *plan_for_rows.entry(span.rows.len()).or_insert(new) } else { new };
            if plan == new {
                // SAFETY: the caller's promise.
                this.plans.push(unsafe { planner.plan(span, threads_for(span)) }?);
            }
            this.push_jobs(plan, span, columns);
        }
        Ok(this)
    }

    fn push_jobs(&mut self, plan: usize, Span { rows, batch }: &Span, columns: usize) {
        let Planned { problem, cut, .. } = &self.plans[plan];
        let (rows, batch) = match cut.folds_batch {
            // A span of several matrices has all their rows.
            true => (rows.start..rows.end * batch.len(), batch.start..batch.start + 1),
            false => (rows.clone(), batch.clone()),
        };
        let (rows, columns) = if problem.is_transposed { (0..columns, rows) } else { (rows, 0..columns) };
        self.spans.push(JobsOfSpan {
            plan,
            first_job: self.job_count(),
            rows: Blocks::new(&rows, cut.size.rows),
            columns: Blocks::new(&columns, cut.size.columns),
            batch,
        });
    }

    pub(super) fn job_count(&self) -> usize {
        self.spans.last().map_or(0, JobsOfSpan::end)
    }

    pub(super) fn has_orientation(&self, is_transposed: bool) -> bool {
        self.plans.iter().any(|planned| planned.problem.is_transposed == is_transposed)
    }

    /// After this, the thread's jobs allocate nothing.
    pub(super) fn reserve(&self, scratch: &mut Scratch) -> Result<(), OutOfMemory> {
        for Planned { problem, route, largest_job, cut } in &self.plans {
            route.reserve(problem, *largest_job, scratch)?;
            if self.is_gated {
                scratch.gates.reserve::<Sum, 1>([cut.size.rows * cut.size.columns])?;
            }
        }
        scratch.forget_operands();
        Ok(())
    }

    /// The job with this number, and its plan. The thread forgets what it has packed for another plan.
    pub(super) fn start_job(&self, index: usize, scratch: &mut Scratch) -> (&Planned<'a, Sum>, Job) {
        let span = &self.spans[self.spans.partition_point(|span| span.first_job <= index) - 1];
        if std::mem::replace(&mut scratch.plan, span.plan) != span.plan {
            scratch.forget_operands();
        }
        let planned = &self.plans[span.plan];
        let (rows, columns) = (span.rows.count(), span.columns.count());
        let (inner, outer) = if planned.cut.goes_across_first { (columns, rows) } else { (rows, columns) };
        let coordinate = idx2crd(index - span.first_job, (inner, outer, span.batch.len()));
        let Dyn(inner) = coordinate.head();
        let Dyn(outer) = coordinate.tail().head();
        let Dyn(matrix) = coordinate.tail().tail().head();
        let (down, across) = if planned.cut.goes_across_first { (outer, inner) } else { (inner, outer) };
        let rows = span.rows.get(down as usize);
        (planned, Job { rows, columns: span.columns.get(across as usize), batch: span.batch.start + matrix as usize })
    }
}

/// The spans that are not empty.
fn spans(Sizes { m, batch, .. }: Sizes, options: &ErasedOptions<'_>) -> Result<Vec<Span>, OutOfMemory> {
    let mut spans = Vec::new();
    if let Some(ends) = options.group_ends {
        make_room(&mut spans, ends.len().min(m))?;
        let starts = std::iter::once(&0).chain(ends);
        let groups = starts.zip(ends).enumerate().filter(|(_, (start, end))| start < end);
        spans.extend(
            groups.map(|(group, (&start, &end))| Span { rows: start as usize..end as usize, batch: group..group + 1 }),
        );
    } else if options.weights.is_some() {
        make_room(&mut spans, batch)?;
        spans.extend((0..batch).map(|matrix| Span { rows: 0..m, batch: matrix..matrix + 1 }));
    } else {
        spans.push(Span { rows: 0..m, batch: 0..batch });
    }
    Ok(spans)
}

/// What the plans of one product share.
struct SpanPlanner<'a, 'p, Sum> {
    cpu: &'a Cpu,
    problem: &'a Problem<'p, Sum>,
    options: &'a ErasedOptions<'a>,
    /// Those of the caller's C.
    columns: usize,
    has_terms: bool,
    has_small_bytes: [OnceCell<bool>; 2],
}

impl<'p, Sum: EntryPoints> SpanPlanner<'_, 'p, Sum> {
    /// # Safety
    ///
    /// See [`Workload::new`]. The span is one of the product's.
    unsafe fn plan(&self, span: &Span, threads: usize) -> Result<Planned<'p, Sum>, Error> {
        let Self { cpu, options, .. } = *self;
        let mut problem = self.problem.clone();
        let own_scan = Default::default();
        let mut has_small_bytes = &self.has_small_bytes;
        if let Some(weights) = options.weights {
            problem.b = weights(span.batch.start)?;
            has_small_bytes = &own_scan;
        }
        let mut sample = problem.clone();
        let shorten = |axis: &mut Axis, size: usize| axis.size = axis.size.min(size.max(2));
        shorten(&mut sample.a.rows, span.rows.len());
        shorten(&mut sample.c.rows, span.rows.len());
        shorten(&mut sample.b.columns, self.columns);
        shorten(&mut sample.c.columns, self.columns);
        sample.c.batch.size = span.batch.len();

        // A group's rows start anywhere, so they cannot become columns that are nested as micro-panels.
        let may_transpose = options.group_ends.is_none() || problem.a.rows.stride().is_some();
        let is_gated = options.is_gated;
        let request = Request { problem: &mut problem, sample, threads, may_transpose, is_gated, has_small_bytes };
        // SAFETY: the caller's promise, and with terms no size is 0.
        let route = if self.has_terms { unsafe { Sum::route(cpu, request) } } else { Box::new(Zeros) };
        let mut cut = route.cut();
        let mut largest_job = cut.size;
        if is_gated {
            cut.size = size_for_gates(cut, Budgets::from(cpu.caches).awaiting_values() / size_of::<Sum>());
            largest_job = JobSize { columns: cut.size.columns + cut.unit.columns, ..cut.size };
        }
        Ok(Planned { problem, route, largest_job, cut })
    }
}

/// The size of the cut's jobs, reduced so that their gates are about `most` elements at most.
fn size_for_gates(Cut { size, unit, .. }: Cut, most: usize) -> JobSize {
    // Each job packs its own B, which takes longer than packing A. So it may be taller than a square.
    let rows = equal_part(size.rows, (2 * most.isqrt()).max(most / size.columns), unit.rows).min(size.rows);
    JobSize { rows, columns: equal_part(size.columns, most / rows, unit.columns) }
}
