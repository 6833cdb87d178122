//! Who takes which job. Each thread has a queue of consecutive jobs, and helps with the other queues when its own is empty.
//!
//! Consecutive jobs share an operand. And a thread asks for the same queue in each product, so a product that is repeated
//! finds its operands in the same core's cache.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use layout_kernel::cpu::{OutOfMemory, make_room};

/// On cache lines of its own, which a core fetches in pairs.
#[repr(align(128))]
struct Queue {
    next: AtomicUsize,
    end: usize,
    has_owner: AtomicBool,
}

pub(super) struct Queues(Vec<Queue>);

impl Queues {
    /// The lengths of the queues differ by 1 at most.
    pub(super) fn new(jobs: usize, threads: usize) -> Result<Self, OutOfMemory> {
        let start = |queue: usize| (queue as u128 * jobs as u128 / threads as u128) as usize;
        let queue = |number| Queue { next: start(number).into(), end: start(number + 1), has_owner: false.into() };
        let mut queues = Vec::new();
        make_room(&mut queues, threads)?;
        queues.extend((0..threads).map(queue));
        Ok(Self(queues))
    }

    /// The queue `wanted` if it has no owner yet, and otherwise another one.
    pub(super) fn claim(&self, wanted: usize) -> usize {
        let is_won = |number: &usize| !self.0[*number].has_owner.swap(true, Relaxed);
        self.starting_at(wanted).find(is_won).unwrap_or(wanted)
    }

    /// The jobs that the owner of a queue gets. No job is given twice, and none is left when this ends.
    pub(super) fn jobs_for(&self, own: usize) -> impl Iterator<Item = usize> {
        self.starting_at(own).flat_map(|number| {
            let Queue { next, end, .. } = &self.0[number];
            std::iter::from_fn(move || next.fetch_update(Relaxed, Relaxed, |job| (job < *end).then(|| job + 1)).ok())
        })
    }

    fn starting_at(&self, first: usize) -> impl Iterator<Item = usize> {
        let first = first.min(self.0.len());
        (first..self.0.len()).chain(0..first)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thread_takes_its_own_jobs_and_then_all_that_are_left() {
        let queues = Queues::new(10, 3).unwrap();
        assert_eq!([1, 1, 7, 2].map(|wanted| queues.claim(wanted)), [1, 2, 0, 2]);
        assert_eq!(Vec::from_iter(queues.jobs_for(2).take(2)), [6, 7]);
        assert_eq!(Vec::from_iter(queues.jobs_for(1)), [3, 4, 5, 8, 9, 0, 1, 2]);
        assert_eq!(queues.jobs_for(0).next(), None);
    }
}
