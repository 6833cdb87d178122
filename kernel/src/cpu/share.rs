//! Sharing independent jobs between the calling thread and a pool's.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use super::float_environment::FloatEnvironment;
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
    /// How long the caller spins for the last workers before it sleeps. Going to sleep and being woken takes about as
    /// long.
    const SPIN: Duration = Duration::from_micros(100);
    /// Many tiny jobs are taken several at a time, so that threads do not queue for the counter. Each thread still
    /// takes about this many portions.
    const PORTIONS_PER_THREAD: usize = 16;
    let next_job = AtomicUsize::new(0);
    let busy_workers = AtomicUsize::new(0);
    let portion = (count / (PORTIONS_PER_THREAD * threads)).max(1);
    let take_jobs = |scratch: &mut Scratch| {
        let firsts = std::iter::repeat_with(|| next_job.fetch_add(portion, Ordering::Relaxed));
        for first in firsts.take_while(|&first| first < count) {
            (first..count.min(first + portion)).for_each(|job| run(job, scratch));
        }
    };
    let environment = FloatEnvironment::of_this_thread();
    let help = || {
        busy_workers.fetch_add(1, Ordering::Relaxed);
        environment.enter(&|| {
            Scratch::with(|scratch| {
                if reserve(scratch).is_ok() {
                    take_jobs(scratch);
                }
            })
        });
        busy_workers.fetch_sub(1, Ordering::Relaxed);
    };
    pool.scope(|scope| {
        Scratch::with(|scratch| {
            reserve(scratch)?;
            (1..threads).for_each(|_| scope.spawn(|_| help()));
            take_jobs(scratch);
            Ok(())
        })?;
        let start = Instant::now();
        while busy_workers.load(Ordering::Relaxed) > 0 && start.elapsed() < SPIN {
            std::hint::spin_loop();
        }
        Ok(())
    })?;
    environment.raise_workers_flags();
    Ok(())
}
