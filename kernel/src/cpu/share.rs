//! Sharing independent jobs between the calling thread and a pool's.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::float_environment::FloatEnvironment;
use super::helpers::with_helpers;
use super::{OutOfMemory, Pool, ThreadScratch};

/// Runs `count` jobs on the calling thread and on `threads - 1` of the pool's. `threads` is from 2 to what
/// [`Pool::start`] returned.
///
/// A worker that cannot `reserve` its scratch memory leaves the jobs to the others. If the calling thread cannot, no
/// job is run.
pub fn share<Scratch: ThreadScratch>(
    pool: &Pool,
    threads: usize,
    count: usize,
    reserve: &(dyn Fn(&mut Scratch) -> Result<(), OutOfMemory> + Sync),
    run: &(dyn Fn(usize, &mut Scratch) + Sync),
) -> Result<(), OutOfMemory> {
    /// Many tiny jobs are taken several at a time, so that threads do not queue for the counter. Each thread still
    /// takes about this many portions.
    const PORTIONS_PER_THREAD: usize = 16;
    let next_job = AtomicUsize::new(0);
    let portion = (count / (PORTIONS_PER_THREAD * threads)).max(1);
    let take_jobs = |scratch: &mut Scratch| {
        let firsts = std::iter::repeat_with(|| next_job.fetch_add(portion, Ordering::Relaxed));
        for first in firsts.take_while(|&first| first < count) {
            (first..count.min(first + portion)).for_each(|job| run(job, scratch));
        }
    };
    let environment = FloatEnvironment::of_this_thread();
    let help = || {
        environment.enter(&|| {
            Scratch::with(|scratch| {
                if next_job.load(Ordering::Relaxed) < count && reserve(scratch).is_ok() {
                    take_jobs(scratch);
                }
            })
        });
    };
    // The scratch memory is free again before the wait for the helpers, in which this thread may run another kernel.
    with_helpers(pool, threads - 1, &help, |open_seats| {
        Scratch::with(|scratch| {
            reserve(scratch)?;
            open_seats();
            take_jobs(scratch);
            Ok(())
        })
    })?;
    environment.raise_workers_flags();
    Ok(())
}
