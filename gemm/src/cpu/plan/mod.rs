//! How a product is cut up, and which operands are packed.
//!
//! A plan follows from the shape, the strides and the caches. It never depends on addresses or on threads, because it
//! fixes the order in which each element of C is summed.

pub(super) mod budgets;
pub(super) mod cost;
pub(super) mod small_bytes;

use layout_kernel::cpu::Caches;

use super::kernels::Kernel;
use super::kernels::choice::Accumulator;
use super::operands::operand::Operand;
use super::operands::problem::Problem;
use crate::problem::Sizes;
use budgets::Budgets;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum FormOfA {
    InPlace,
    /// Packed row by row.
    Lines,
    /// Packed in panels of MR rows.
    Panels,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum FormOfB {
    InPlace,
    /// Read in place by the first strip, which packs it for the others.
    Kept,
    Packed,
    /// Read in place, a few rows at a time.
    Streamed,
    /// Read in place, along K.
    Dots,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Plan {
    pub(super) a: FormOfA,
    pub(super) b: FormOfB,
    /// Whether the sums are made in scratch memory, because C has another type or rows that are not consecutive.
    pub(super) is_staged: bool,
    /// MC, NC and KC.
    pub(super) blocks: [usize; 3],
    /// The most columns that are taken through all of K together.
    pub(super) job_columns: usize,
}

/// The strides of [`Panels`](super::microkernel::strip::Panels), if a tile can read B where it lies.
pub(super) fn panel_strides(b: &Operand, nr: usize) -> Option<[i64; 2]> {
    let (nr, first) = (nr as i64, b.columns.first);
    let column = match &b.columns.rest[..] {
        [] if b.columns.stride() == Some(1) => 1,
        [panels] if (first.extent, first.stride, panels.stride % nr) == (nr, 1, 0) => panels.stride / nr,
        _ => return None,
    };
    Some([b.rows.stride()?, column]).filter(|_| !b.is_swizzled())
}

/// The size of each of the fewest equal parts of `total` that are at most `limit`, as a multiple of `unit`.
pub(super) fn even_part(total: usize, limit: usize, unit: usize) -> usize {
    let part = if total <= limit { total } else { total.div_ceil(total.div_ceil((limit - limit % unit).max(unit))) };
    part.max(1).next_multiple_of(unit)
}

/// MC, NC and KC for a large product.
pub(super) fn large_blocks<T>(kernel: &Kernel<T>, caches: &Caches) -> [usize; 3] {
    let ([mr, nr], [words, bytes]) = (kernel.tile, caches.block_of_b::<T>(true));
    let fitting = |bytes: usize, unit: usize| (bytes / (words * size_of::<T>()) / unit).max(1) * unit;
    [fitting(caches.outer(), mr), fitting(bytes, nr), words * kernel.group]
}

impl Plan {
    pub(super) fn new<T: Accumulator>(problem: &Problem<'_, T>, kernel: &Kernel<T>, caches: &Caches) -> Self {
        let facts = Facts::new(problem, kernel, caches);
        let (Problem { a, c, .. }, Sizes { m, k, .. }) = (problem, problem.sizes());
        let [depth, nc] = facts.block_of_b();
        let (a_form, b_form) = (facts.form_of_a(a, [depth, nc]), facts.form_of_b(&problem.b, [depth, nc]));
        let is_staged = c.dtype != T::DTYPE || c.columns.stride() != Some(1) || c.strides().is_none();

        // A block of A that is packed for a single use need not leave L2.
        let is_used_once = a_form != FormOfA::InPlace && facts.n <= nc && b_form != FormOfB::Packed;
        let mut mc = if is_used_once { caches.l2 / 2 } else { caches.outer() } / bytes::<T>(1, depth);
        // A few rows of C stay in a cache if some of their columns are taken through all of K before the others.
        let mut job_columns = match facts.streams {
            true if m > kernel.tile[0] => nc.max(2 * caches.l2 / bytes::<T>(m, 1)),
            _ if a_form == FormOfA::InPlace && (facts.streams || bytes::<T>(m, k) <= caches.l2) => nc,
            _ => usize::MAX,
        };
        if is_staged && depth < facts.words {
            mc = mc.min((caches.outer() / size_of::<T>()).isqrt());
            job_columns = job_columns.min(caches.outer() / bytes::<T>(mc.clamp(1, m), 1));
        }
        let mc = even_part(m, mc.min(caches.longest()), if facts.is_dots { m } else { kernel.tile[0] });
        Self { a: a_form, b: b_form, is_staged, blocks: [mc, nc, depth * kernel.group], job_columns }
    }
}

/// Those of so many rows and columns of words.
fn bytes<T>(rows: usize, columns: usize) -> usize {
    rows.saturating_mul(columns).saturating_mul(size_of::<T>())
}

/// What the choices of a plan rest on.
struct Facts<'a, T: 'static> {
    kernel: &'a Kernel<T>,
    caches: &'a Caches,
    m: usize,
    n: usize,
    /// K in words.
    words: usize,
    is_dots: bool,
    /// The distance between the steps of B, if tiles can read it where it lies.
    b_step: Option<i64>,
    /// The same for an A that tiles would read across its rows, if a strip has so few tiles that packing may not pay.
    a_step: Option<i64>,
    /// With few rows, the time goes into reading B from memory. That is fastest along a few of its rows at a time.
    streams: bool,
    /// The usual KC in words, and the bytes of a block of B.
    usual: [usize; 2],
}

impl<'a, T> Facts<'a, T> {
    fn new(problem: &Problem<'_, T>, kernel: &'a Kernel<T>, caches: &'a Caches) -> Self {
        let (Problem { a, b, .. }, Sizes { m, n, k, .. }, nr) = (problem, problem.sizes(), kernel.tile[1]);
        let (words, a_axes, b_axes) = (kernel.words(k), [&a.rows, &a.columns], [&b.columns, &b.rows]);
        let is_dots =
            cost::of_dots(kernel, a_axes, b_axes) < cost::of_tiles(kernel, a_axes, b_axes) && !b.is_swizzled();
        let b_step =
            panel_strides(b, nr).filter(|_| kernel.b.in_place.is_some() || b.is_in_words()).map(|[step, _]| step);
        let a_step = a.strides().map(|[_, step]| step).filter(|&step| step != 1 && kernel.a.is_words && n <= 12 * nr);
        let usual =
            caches.block_of_b::<T>(bytes::<T>(m, n) > caches.outer() && m >= caches.l1 / 32 && words > caches.l1 / 64);
        let has_long_rows = b.columns.stride() == Some(1) && bytes::<T>(1, n.next_multiple_of(nr)) > caches.l1 / 64;
        let streams = b_step.is_some()
            && has_long_rows
            && m < (caches.l1 / 256).min(128)
            && bytes::<T>(n, words) > caches.l2 / 2
            && !is_dots;
        Self { kernel, caches, m, n, words, is_dots, b_step, a_step, streams, usual }
    }

    /// Whether the steps of B follow one another as they do in a packed panel, or more closely.
    fn is_b_compact(&self) -> bool {
        self.b_step.is_some_and(|step| step.unsigned_abs() <= self.kernel.tile[1] as u64)
    }

    /// KC in words, and NC.
    fn block_of_b(&self) -> [usize; 2] {
        let (&Self { caches, m, n, words, usual: [usual, budget], .. }, [mr, nr]) = (self, self.kernel.tile);
        let (shallow, deepest) = (caches.l1 / 256, caches.l1 / 8);
        let filling = |limit: usize| (even_part(words, limit, 1), budget / even_part(words, limit, 1));
        // The depth, and the bytes of a step.
        let (depth, width) = match (self.streams, m <= mr) {
            _ if self.is_dots => (
                even_part(words, (caches.l2 / 2 / bytes::<T>(m, 1)).min(caches.longest()), self.kernel.lanes),
                caches.l2 / 2 / m,
            ),
            (true, true) => (deepest, caches.l2 / 8 / m),
            (true, false) => (m.next_multiple_of(4), (budget / 2).min(128 << 10) / m),
            (false, true) if self.is_b_compact() => (deepest, usize::MAX),
            // In shallow blocks, this A stays in L1 where it lies.
            _ if n <= 8 * nr
                && self.a_step.is_some_and(|step| Caches::footprint::<T>(shallow, step) <= caches.l1 / 2) =>
            {
                filling(shallow)
            }
            // Narrow panels can be deeper. Their source shares L2 with them.
            _ => filling((budget / 2 / bytes::<T>(1, n.next_multiple_of(nr))).clamp(usual, deepest.max(usual))),
        };
        [depth.clamp(1, words), even_part(n, (width / size_of::<T>()).min(caches.longest()), nr)]
    }

    fn form_of_a(&self, a: &Operand, [depth, nc]: [usize; 2]) -> FormOfA {
        let &Self { kernel, caches, m, n, streams, .. } = self;
        // In place, the rows of A can collide in the caches. Packing them pays if they are read for several blocks of B.
        let is_reread = n > 2 * nc && (bytes::<T>(m, depth) > caches.l2 / 4 || streams && m > kernel.tile[0]);
        // A step of wider vectors takes longer, which leaves more time to wait for A.
        let reach = caches.l2 / 8 * bytes::<T>(1, kernel.lanes).div_ceil(32);
        match a.strides().filter(|_| kernel.a.is_words) {
            Some([_, 1]) if !is_reread => FormOfA::InPlace,
            _ if self.is_dots || a.columns.has_runs() => FormOfA::Lines,
            _ if self.a_step.is_some_and(|step| Caches::footprint::<T>(depth, step) <= reach) => FormOfA::InPlace,
            _ => FormOfA::Panels,
        }
    }

    fn form_of_b(&self, b: &Operand, [depth, nc]: [usize; 2]) -> FormOfB {
        let (&Self { kernel, caches, m, streams, .. }, mr) = (self, self.kernel.tile[0]);
        // Packing pays only if enough strips read the copy: more of them if each takes whole cache lines from L2.
        let few_strips = if streams { 2 } else { bytes::<T>(1, kernel.lanes) / 6 };
        let stays_near =
            |step: i64| Caches::footprint::<T>(depth, step) <= caches.l1 / 2 && bytes::<T>(depth, nc) <= 2 * caches.l1;
        match self.b_step {
            _ if self.is_dots => FormOfB::Dots,
            None => FormOfB::Packed,
            Some(_) if m <= mr && streams => FormOfB::Streamed,
            Some(_) if m <= mr || b.is_in_words() => FormOfB::InPlace,
            Some(step) if kernel.b.is_words && (self.is_b_compact() || m <= few_strips * mr || stays_near(step)) => {
                FormOfB::InPlace
            }
            Some(_) => FormOfB::Kept,
        }
    }
}
