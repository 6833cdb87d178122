//! What the strips of one pair of blocks fetch for the strips and the blocks after them.

use std::ops::Range;

use layout_kernel::cpu::Caches;

use super::jobs::Job;
use crate::cpu::kernels::Kernel;
use crate::cpu::microkernel::prefetch::{Ahead, Region, Stream};
use crate::cpu::operands::problem::Problem;
use crate::cpu::plan::{FormOfA, Plan, panel_strides};
use crate::problem::Sizes;

/// The hardware fetches rows of more bytes than this by itself.
const PAGE: usize = 4096;

/// Each strip of a tall block of A fetches the next. The next block of B then waits for the last strips, so that it is
/// still in L2 when it is needed.
pub(crate) struct Lookahead {
    pub(crate) ahead: Ahead,
    /// A strip of A, if each fetches the next.
    a: Option<Stream>,
    /// The next block of B, and the strip that starts on it.
    b: Option<(usize, Stream)>,
}

/// The block of the product that is being multiplied.
pub(crate) struct Place<'a, T: 'static> {
    pub(crate) problem: &'a Problem<'a, T>,
    pub(crate) kernel: &'a Kernel<T>,
    pub(crate) plan: &'a Plan,
    pub(crate) caches: &'a Caches,
    pub(crate) job: &'a Job,
    pub(crate) depth: &'a Range<usize>,
    pub(crate) columns: &'a Range<usize>,
}

impl Lookahead {
    #[inline]
    pub(crate) fn new<T>(place: &Place<'_, T>) -> Self {
        let Place { problem, kernel, plan, caches, job, depth, columns } = *place;
        let (Sizes { m, n, k, .. }, [mr, nr], word) = (problem.sizes(), kernel.tile, size_of::<T>());
        let (height, words) = (job.rows.len(), kernel.words(depth.len()));
        // A shallow tile stores too soon for fetching C to help.
        let fetches_c = words > 16 && m * n * word > caches.l1;
        let mut this = Self { ahead: Ahead { fetches_c, ..Ahead::NONE }, a: None, b: None };
        if height <= mr || m.max(n).saturating_mul(k).saturating_mul(word) <= caches.l2 / 4 {
            return this;
        }

        let (strips, mut tiles) = (height.div_ceil(mr), columns.len().div_ceil(nr));
        let pitch = if plan.a == FormOfA::InPlace {
            problem.a.strides().filter(|&[_, step]| step == 1).map(|[pitch, _]| pitch)
        } else {
            Some(words as i64)
        };
        let is_tall = height * words * word > caches.l2 / 4;
        if let Some(pitch) = pitch.filter(|&pitch| is_tall && (words * word <= PAGE || pitch == words as i64)) {
            let (stream, taken) = Stream::within(Region::new(std::ptr::null(), [mr, words], pitch, word), tiles, words);
            (this.a, tiles) = (Some(stream), tiles.saturating_sub(taken));
        }
        let mut spare = (strips - 1) * tiles;
        if let Some(region) = place.next_block_of_a().filter(|_| this.a.is_none() && spare > 1) {
            let (stream, taken) = Stream::within(region, spare / 2, words);
            (this.ahead.a, spare) = (stream, spare - taken.min(spare / 2));
        }
        if let Some(region) = place.next_block_of_b().filter(|_| spare > 0) {
            let (stream, taken) = Stream::within(region, spare, words);
            match this.a {
                Some(_) => this.b = Some((strips.saturating_sub(taken.div_ceil(tiles)), stream)),
                None => this.ahead.b = stream,
            }
        }
        this
    }

    /// Whether [`start_strip`](Self::start_strip) has anything to do.
    #[inline]
    pub(crate) fn is_by_strip(&self) -> bool {
        self.a.is_some()
    }

    /// Prepares for the strip with this number. The next one's rows of A start at `next`.
    #[inline]
    pub(crate) fn start_strip(&mut self, number: usize, next: *const u8) {
        if let Some(stream) = self.a {
            self.ahead.a = stream.moved_to(next);
        }
        if let Some((_, stream)) = self.b.filter(|&(first, _)| first == number) {
            self.ahead.b = stream;
        }
    }
}

impl<T> Place<'_, T> {
    /// The next block of a large A whose columns are consecutive, once this one is used for the last time. The hardware
    /// fetches consecutive rows by itself.
    fn next_block_of_a(&self) -> Option<Region> {
        let (a, rows, bytes) = (&self.problem.a, &self.job.rows, self.problem.a.dtype.bytes() as usize);
        let steps = self.depth.len().min(a.columns.size - self.depth.end);
        let is_last_use = steps > 0 && self.columns.end == self.job.columns.end;
        let suits_l2 = a.bytes() > self.caches.l2 / 2 && rows.len() * steps * bytes <= self.caches.l2 / 4;
        let [1, pitch] = a.strides().filter(|_| is_last_use && suits_l2)? else { return None };
        Some(Region::new(a.element([rows.start, self.depth.end, self.job.batch]), [steps, rows.len()], pitch, bytes))
    }

    /// The next block of a large B, if it lies in lines.
    fn next_block_of_b(&self) -> Option<Region> {
        let Self { problem, kernel, job, depth, columns, .. } = *self;
        let (b, Sizes { n, k, .. }, [_, nc, kc], nr) = (&problem.b, problem.sizes(), self.plan.blocks, kernel.tile[1]);
        let bytes = if b.is_in_words() { size_of::<T>() } else { b.dtype.bytes() as usize };
        if b.bytes() <= self.caches.l2 / 2 {
            return None;
        }
        let (step, column) = match (columns.end < job.columns.end, depth.end < k) {
            (true, _) => (depth.start, columns.end),
            (false, true) => (depth.end, job.columns.start),
            (false, false) => Some((0, columns.end)).filter(|_| columns.end < n)?,
        };
        let (steps, width) = (kc.min(k - step), nc.min(n - column));
        let steps = if b.is_in_words() { kernel.words(steps) } else { steps };
        let (extents, pitch) = match (panel_strides(b, nr), b.strides()) {
            (Some([step, column]), _) if step == nr as i64 => {
                ([width.div_ceil(nr), steps * nr], column.wrapping_mul(step))
            }
            (_, Some([step, 1])) => ([steps, width], step),
            (_, Some([1, column])) => ([width, steps], column),
            _ => return None,
        };
        Some(Region::new(problem.start_of_b(kernel, [step, column, job.batch]), extents, pitch, bytes))
    }
}
