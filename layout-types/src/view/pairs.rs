//! The innermost loops over two memories.

use layout_core::__private::{Block, Loop, Starts, UnevenBlock};

use super::nest::Pairing;

/// Calls `work` so that the optimiser knows that nothing else reaches `elements`, which lets it vectorise.
///
/// It learns that only from a reference among a function's parameters. Going through a pointer to the function keeps
/// rustc from inlining the parameter away first.
#[inline(always)]
fn with_exclusive<T, Work: FnOnce(&mut [T])>(elements: &mut [T], work: Work) {
    #[inline(always)]
    fn call<T>(elements: &mut [T], work: impl FnOnce(&mut [T])) {
        work(elements);
    }
    let call: fn(&mut [T], Work) = call;
    call(elements, work);
}

/// [`with_exclusive`], for `work` that indexes other views. The optimiser chooses when to inline it: forced, it leaves
/// a stencil's rows of 16 elements scalar.
#[inline(always)]
pub(super) fn with_exclusive_apart<T, Work: FnOnce(&mut [T])>(elements: &mut [T], work: Work) {
    #[inline]
    fn call<T>(elements: &mut [T], work: impl FnOnce(&mut [T])) {
        work(elements);
    }
    let call: fn(&mut [T], Work) = call;
    call(elements, work);
}

/// What is done with each pair of elements.
pub(super) trait Visit<S, T> {
    fn one(&mut self, source: &S, target: &mut T);

    /// The slices have one length.
    #[inline(always)]
    fn run(&mut self, sources: &[S], targets: &mut [T]) {
        for index in 0..targets.len().min(sources.len()) {
            self.one(&sources[index], &mut targets[index]);
        }
    }

    /// [`run`](Self::run), for runs whose lengths vary and are often short.
    #[inline(always)]
    fn uneven_run(&mut self, sources: &[S], targets: &mut [T]) {
        self.run(sources, targets);
    }
}

impl<S, T, F: FnMut(&S, &mut T)> Visit<S, T> for F {
    #[inline(always)]
    fn one(&mut self, source: &S, target: &mut T) {
        self(source, target);
    }
}

/// A run of up to this many numbers is moved inline, which is quicker than a call of `memcpy`.
const MAX_SHORT_RUN: usize = 16;

/// Copies the source to the target.
pub(super) struct Assign;

impl<T: Copy> Visit<T, T> for Assign {
    #[inline(always)]
    fn one(&mut self, source: &T, target: &mut T) {
        *target = *source;
    }

    #[inline(always)]
    fn run(&mut self, sources: &[T], targets: &mut [T]) {
        let len = targets.len().min(sources.len());
        // SAFETY: both slices have `len` elements, and the target's borrow is exclusive.
        unsafe { core::ptr::copy_nonoverlapping(sources.as_ptr(), targets.as_mut_ptr(), len) };
    }

    /// A short run is two moves of a constant length, from its two ends. They overlap in the middle.
    #[inline(always)]
    fn uneven_run(&mut self, sources: &[T], targets: &mut [T]) {
        let len = targets.len().min(sources.len());
        if len > MAX_SHORT_RUN || size_of::<T>() > size_of::<u64>() {
            return self.run(sources, targets);
        }
        #[inline(always)]
        fn move_ends<T: Copy>(part: usize, sources: &[T], targets: &mut [T]) {
            let last = targets.len() - part;
            targets[..part].copy_from_slice(&sources[..part]);
            targets[last..][..part].copy_from_slice(&sources[last..][..part]);
        }
        let (sources, targets) = (&sources[..len], &mut targets[..len]);
        match len {
            0 => {}
            1 => move_ends(1, sources, targets),
            2..4 => move_ends(2, sources, targets),
            4..8 => move_ends(4, sources, targets),
            _ => move_ends(MAX_SHORT_RUN / 2, sources, targets),
        }
    }
}

/// The origins of a source and a target, and what is done with their elements.
///
/// The unsafe methods all have one contract. Each offset that the loops reach from the starts must, after the swizzles
/// of `P`, be an element that is borrowed from that origin: exclusively, for the target.
pub(super) struct Pairs<S, T, V> {
    pub(super) source: *const S,
    pub(super) target: *mut T,
    pub(super) visit: V,
}

impl<S, T, V: Visit<S, T>> Pairs<S, T, V> {
    #[inline(always)]
    fn addresses<P: Pairing>(&self, at: Starts) -> (*const S, *mut T) {
        let source = const { P::NEST.from_swizzle }.apply(at.from);
        let target = const { P::NEST.to_swizzle }.apply(at.to);
        (self.source.wrapping_offset(source as isize), self.target.wrapping_offset(target as isize))
    }

    /// The `len` elements from `at`, which must be consecutive in both memories. No other slice of them may be live.
    #[inline(always)]
    unsafe fn slices<'a, P: Pairing>(&self, at: Starts, len: i64) -> (&'a [S], &'a mut [T]) {
        let (source, target) = self.addresses::<P>(at);
        // SAFETY: by the contract of `Pairs`, the source's elements are borrowed.
        let sources = unsafe { core::slice::from_raw_parts(source, len as usize) };
        // SAFETY: by the same contract, the target's elements are borrowed exclusively.
        (sources, unsafe { core::slice::from_raw_parts_mut(target, len as usize) })
    }

    /// Visits a block that was planned at run time. Of the nest of `P`, only the swizzles and the lengths of runs are used.
    #[inline(always)]
    pub(super) unsafe fn visit_block<P: Pairing>(&mut self, block: &Block) {
        // SAFETY: the caller's.
        unsafe {
            match block {
                Block::Even { starts, loops } => self.visit_even::<P>(*starts, loops),
                Block::Uneven(block) => self.visit_uneven::<P>(block),
            }
        }
    }

    /// Not inlined: `&mut self` as a parameter tells the optimiser that no store changes the origins.
    #[inline(never)]
    unsafe fn visit_even<P: Pairing>(&mut self, starts: Starts, &[inner, middle, outer]: &[Loop; 3]) {
        let likely_run = const { P::NEST.likely_run };
        let is_run = inner.from == 1 && inner.to == 1;
        for step in 0..outer.count {
            let starts = starts.after(step, outer);
            // SAFETY: the caller's. Each branch only tells the compiler what it has tested.
            unsafe {
                if const { P::NEST.likely_run > 0 } && is_run && inner.count == likely_run {
                    self.by_row::<P>(starts, likely_run, middle);
                } else if is_run {
                    self.by_row::<P>(starts, inner.count, middle);
                } else if inner.to == 1 && middle.from == 1 {
                    self.by_element::<P>(starts, Loop { to: 1, ..inner }, Loop { from: 1, ..middle });
                } else {
                    self.by_element::<P>(starts, inner, middle);
                }
            }
        }
    }

    #[inline(never)]
    unsafe fn visit_uneven<P: Pairing>(&mut self, block: &UnevenBlock) {
        // No store can change a local copy of the block, so the copy stays in registers.
        let block = *block;
        let UnevenBlock { inner, outer, .. } = block;
        let along = block.first_step();
        let is_run = along.from == 1 && along.to == 1;
        let starts = (0..outer.count).map(|step| block.starts.after(step, outer));
        macro_rules! for_each_stretch {
            ($visit:expr) => {
                for starts in starts {
                    block.for_each_stretch(starts, $visit);
                }
            };
        }
        // SAFETY: the caller's. A stride is taken to be 1 only where it has been tested, and slices are made only
        // without a swizzle.
        unsafe {
            if inner.count > 1 && inner.from == 1 && inner.to == 1 {
                for_each_stretch!(|starts, stretch| self.by_row::<P>(starts, inner.count, stretch));
            } else if inner.count > 1 {
                for_each_stretch!(|starts, stretch| self.by_element::<P>(starts, inner, stretch));
            } else if !is_run {
                for_each_stretch!(|starts, stretch| self.by_element::<P>(starts, stretch, Loop::ONCE));
            } else if const { P::NEST.is_swizzled() } {
                for_each_stretch!(|starts, run| self.by_row::<P>(starts, run.count, Loop::ONCE));
            } else {
                for_each_stretch!(|starts, run| {
                    let (sources, targets) = self.slices::<P>(starts, run.count);
                    self.visit.uneven_run(sources, targets);
                });
            }
        }
    }

    /// Visits `rows`, each of which has `len` offsets that are consecutive in both layouts before their swizzles.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) unsafe fn by_row<P: Pairing>(&mut self, starts: Starts, len: i64, rows: Loop) {
        if const { !P::NEST.is_swizzled() } {
            // SAFETY: the caller's, and without a swizzle consecutive offsets are consecutive in memory.
            return unsafe { self.by_run::<P>(starts, len, rows) };
        }
        let run = const { P::NEST.swizzle_run };
        let source_bits = if const { P::NEST.from_swizzle.bits() > 0 } { starts.from | rows.from } else { 0 };
        let target_bits = if const { P::NEST.to_swizzle.bits() > 0 } { starts.to | rows.to } else { 0 };
        if const { P::NEST.swizzle_run == 1 } || (source_bits | target_bits) & (run - 1) != 0 {
            // SAFETY: the caller's.
            return unsafe { self.by_element::<P>(starts, Loop { count: len, from: 1, to: 1 }, rows) };
        }
        let runs = Loop { count: len / run, from: run, to: run };
        // SAFETY: the caller's. Under a swizzle each of these starts at a multiple of `run`, and is no longer than
        // that, so the swizzle moves it as one piece.
        unsafe {
            for row in 0..rows.count {
                self.by_run::<P>(starts.after(row, rows), run, runs);
            }
            if len % run > 0 {
                self.by_run::<P>(starts.after(runs.count, runs), len % run, rows);
            }
        }
    }

    /// Each step of `runs` must start `len` elements that are consecutive in both memories.
    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn by_run<P: Pairing>(&mut self, starts: Starts, len: i64, runs: Loop) {
        for step in 0..runs.count {
            // SAFETY: the caller's, since `step` is below the count. The slices end with this step.
            let (sources, targets) = unsafe { self.slices::<P>(starts.after(step, runs), len) };
            with_exclusive(
                targets,
                #[inline(always)]
                |targets| self.visit.run(sources, targets),
            );
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) unsafe fn by_element<P: Pairing>(&mut self, starts: Starts, inner: Loop, outer: Loop) {
        for row in 0..outer.count {
            for step in 0..inner.count {
                let (source, target) = self.addresses::<P>(starts.after(row, outer).after(step, inner));
                // SAFETY: both elements are borrowed, and the target's borrow is exclusive.
                unsafe { self.visit.one(&*source, &mut *target) };
            }
        }
    }
}
