//! Offers the calling thread's work to a pool's workers, which stay a moment for the next offer.
//!
//! Waking a worker takes tens of microseconds, and so may a whole launch. So a *helper*, which is a task in the pool, watches
//! its caller's [`Board`] between launches. And a caller waits only for the helpers that have begun its work.

#![allow(unsafe_code)]

use std::any::Any;
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, PoisonError, RwLock};
use std::time::{Duration, Instant};

use rayon_core::Yield;

use super::Pool;

/// How long a caller spins for its last helpers before it sleeps, and a helper for the next work before it leaves. Going to
/// sleep and being woken takes about as long.
const SPIN: Duration = Duration::from_micros(100);
/// A worker that waits runs its pool's other tasks this often.
const TURN: Duration = Duration::from_micros(20);
/// After this a helper makes way for a new one. Its worker may have taken it up while waiting for something else.
const LONGEST_STAY: Duration = Duration::from_millis(5);

type Work<'a> = &'a (dyn Fn() + Sync);

/// What one calling thread shares with its helpers in one pool.
#[derive(Default)]
struct Board {
    /// Its [`Pool::identity`].
    pool: usize,
    /// A helper holds the read lock while it works. The lifetime really ends when the [`Offer`] does.
    work: RwLock<Option<Work<'static>>>,
    /// How many more helpers may begin the work.
    seats: AtomicUsize,
    /// The helpers that are certain to look for a seat again.
    helpers: AtomicUsize,
    /// The first of the helpers' panics in the present offer.
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

thread_local! {
    /// It is taken out during a launch, so a launch within another gets a board of its own.
    static BOARD: Cell<Option<Arc<Board>>> = const { Cell::new(None) };
    static IS_HELPING: Cell<bool> = const { Cell::new(false) };
}

/// Runs `own` on the calling thread. From when `own` calls its argument, up to `count` of the pool's threads may run `work`.
/// A panic in either reaches the caller.
pub(super) fn with_helpers<R>(pool: &Pool, count: usize, work: Work<'_>, own: impl FnOnce(&dyn Fn()) -> R) -> R {
    let kept = BOARD.try_with(Cell::take).ok().flatten().filter(|board| board.pool == pool.identity());
    let board = kept.unwrap_or_else(|| Arc::new(Board { pool: pool.identity(), ..Board::default() }));

    let offer = Offer(&board);
    // SAFETY: the offer is dropped before `work` ends, also in a panic. That takes the reference back, under a lock which
    // every helper holds for as long as it uses the reference.
    let work = unsafe { std::mem::transmute::<Work<'_>, Work<'static>>(work) };
    *board.work.write().unwrap_or_else(PoisonError::into_inner) = Some(work);
    let outcome = catch_unwind(AssertUnwindSafe(|| own(&|| board.open_seats(pool, count))));
    board.close_seats();
    drop(offer);

    let helpers_panic = board.panic.lock().unwrap_or_else(PoisonError::into_inner).take();
    // A thread that is ending keeps no board.
    let _ = BOARD.try_with(|kept| kept.set(Some(board)));
    match (outcome, helpers_panic) {
        (Err(payload), _) | (_, Some(payload)) => resume_unwind(payload),
        (Ok(result), None) => result,
    }
}

/// Dropping it sleeps until no helper is at the work, and withdraws the work.
struct Offer<'a>(&'a Board);

impl Drop for Offer<'_> {
    fn drop(&mut self) {
        *self.0.work.write().unwrap_or_else(PoisonError::into_inner) = None;
    }
}

/// The caller's side.
impl Board {
    fn open_seats(self: &Arc<Self>, pool: &Pool, count: usize) {
        self.seats.store(count, SeqCst);
        for _ in self.helpers.load(SeqCst)..count {
            self.helpers.fetch_add(1, SeqCst);
            let board = Arc::clone(self);
            pool.spawn(move || board.help());
        }
    }

    /// Lets no more helpers begin, and waits a moment for those that are at the work. A caller that is a rayon worker waits
    /// until they finish, and runs its own pool's tasks meanwhile, since a user's closure in a helper may be waiting for one.
    fn close_seats(&self) {
        self.seats.store(0, SeqCst);
        let is_finished = || self.work.try_write().is_ok();
        spin_until(SPIN, is_finished);
        while !is_finished() {
            match rayon_core::yield_now() {
                Some(Yield::Executed) => {}
                Some(Yield::Idle) => std::thread::sleep(TURN),
                None => return,
            }
        }
    }
}

/// A helper's side.
impl Board {
    fn help(&self) {
        // A helper that runs within another does not stay, or they could pile up on the stack.
        let is_nested = IS_HELPING.replace(true);
        self.watch_for_seats(if is_nested { Duration::ZERO } else { LONGEST_STAY });
        IS_HELPING.set(is_nested);
    }

    /// Takes each seat that it finds. After some work it stays for the next offer, unless `longest_stay` has passed.
    fn watch_for_seats(&self, longest_stay: Duration) {
        let arrival = Instant::now();
        let mut last_work = None;
        loop {
            if self.take_seat() {
                last_work = Some(Instant::now());
            }
            let stays = arrival.elapsed() < longest_stay && last_work.is_some_and(|at| at.elapsed() < SPIN);
            if stays && spin_until(TURN, || self.has_seat()) {
                continue;
            }
            // A helper lowers the count and then reads the seats, and a caller opens the seats and then reads the count. All
            // four are `SeqCst`, so either this helper sees the seats or the caller spawns another.
            self.helpers.fetch_sub(1, SeqCst);
            if !self.has_seat() {
                if !stays {
                    return;
                }
                rayon_core::yield_now();
            }
            self.helpers.fetch_add(1, SeqCst);
        }
    }

    fn has_seat(&self) -> bool {
        self.seats.load(SeqCst) > 0
    }

    /// Does the work if there is a seat, and says whether there was.
    fn take_seat(&self) -> bool {
        let Ok(offered) = self.work.try_read() else { return false };
        let is_seated = || self.seats.fetch_update(SeqCst, SeqCst, |seats| seats.checked_sub(1)).is_ok();
        let Some(work) = offered.filter(|_| is_seated()) else { return false };
        if let Err(payload) = catch_unwind(AssertUnwindSafe(work)) {
            self.panic.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(payload);
        }
        true
    }
}

/// Whether the condition came to hold in time.
fn spin_until(limit: Duration, holds: impl Fn() -> bool) -> bool {
    let start = Instant::now();
    while !holds() {
        if start.elapsed() >= limit {
            return false;
        }
        std::hint::spin_loop();
    }
    true
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;
    use std::sync::{Barrier, OnceLock};

    use super::*;

    /// Opens the seats at once.
    fn with_helpers(pool: &Pool, count: usize, work: Work<'_>, own: impl FnOnce()) {
        super::with_helpers(pool, count, work, |open_seats| {
            open_seats();
            own();
        });
    }

    #[test]
    fn every_offer_finds_its_helpers_whether_they_stayed_or_left() {
        let pool = Pool::own(3);
        assert_eq!(pool.start(), 3);
        let all_three = Barrier::new(3);
        let meet = || _ = all_three.wait();
        for pause in 0..60 {
            with_helpers(&pool, 2, &meet, meet);
            spin_until(pause * SPIN / 40, || false);
        }
    }

    #[test]
    fn a_caller_does_not_wait_for_a_busy_pool() {
        let pool = Pool::own(2);
        assert_eq!(pool.start(), 2);
        let meeting = Arc::new(Barrier::new(2));
        let in_worker = Arc::clone(&meeting);
        pool.spawn(move || (0..2).for_each(|_| _ = in_worker.wait()));
        meeting.wait();
        with_helpers(&pool, 1, &|| panic!("the only worker is busy"), || {});
        meeting.wait();
    }

    #[test]
    fn a_helpers_panic_reaches_the_caller_and_the_next_offer_works() {
        let pool = Pool::own(2);
        assert_eq!(pool.start(), 2);
        let both = Barrier::new(2);
        let meet = || _ = both.wait();
        let fail = || {
            meet();
            resume_unwind(Box::new(7));
        };
        let outcome = catch_unwind(AssertUnwindSafe(|| with_helpers(&pool, 1, &fail, meet)));
        assert_eq!(outcome.unwrap_err().downcast_ref(), Some(&7));
        with_helpers(&pool, 1, &meet, meet);
    }

    #[test]
    fn a_caller_that_panics_waits_for_its_helper() {
        let pool = Pool::own(2);
        assert_eq!(pool.start(), 2);
        let (both, finished) = (Barrier::new(2), AtomicUsize::new(0));
        let work = || {
            both.wait();
            std::thread::sleep(20 * SPIN);
            finished.fetch_add(1, SeqCst);
        };
        let fail = || {
            both.wait();
            resume_unwind(Box::new(7));
        };
        let outcome = catch_unwind(AssertUnwindSafe(|| with_helpers(&pool, 1, &work, fail)));
        assert_eq!(outcome.unwrap_err().downcast_ref(), Some(&7));
        assert_eq!(finished.into_inner(), 1);
    }

    #[test]
    fn a_helper_may_wait_for_the_callers_own_pool() {
        let callers_pool = rayon_core::ThreadPoolBuilder::new().num_threads(2).build().unwrap();
        for pool in [Pool::Callers, Pool::own(2)] {
            let (both, reached) = (Barrier::new(2), AtomicUsize::new(0));
            let work = || {
                both.wait();
                callers_pool.broadcast(|_| reached.fetch_add(1, SeqCst));
            };
            callers_pool.install(|| {
                assert_eq!(pool.start(), 2);
                with_helpers(&pool, 1, &work, || _ = both.wait());
            });
            assert_eq!(reached.into_inner(), 2);
        }
    }

    #[test]
    fn a_new_pool_never_gets_the_helpers_of_a_dropped_one() {
        let mut helpers = HashSet::new();
        for _ in 0..50 {
            let pool = Pool::own(2);
            assert_eq!(pool.start(), 2);
            let (both, helper) = (Barrier::new(2), OnceLock::new());
            let work = || {
                helper.get_or_init(|| std::thread::current().id());
                both.wait();
            };
            with_helpers(&pool, 1, &work, || _ = both.wait());
            assert!(helpers.insert((helper.into_inner(), pool.identity())));
        }
        let (threads, identities): (HashSet<_>, HashSet<_>) = helpers.into_iter().unzip();
        assert_eq!([threads.len(), identities.len()], [50, 50]);
    }

    #[test]
    fn several_callers_share_a_pool_and_their_helpers_leave() {
        let pool = Pool::own(3);
        assert_eq!(pool.start(), 3);
        let call = || {
            for _ in 0..200 {
                let (next, sum) = (AtomicUsize::new(0), AtomicUsize::new(0));
                let work = || {
                    let jobs = std::iter::repeat_with(|| next.fetch_add(1, SeqCst)).take_while(|&job| job <= 100);
                    sum.fetch_add(jobs.sum(), SeqCst);
                };
                with_helpers(&pool, 2, &work, work);
                assert_eq!(sum.into_inner(), 5050);
            }
            // Each helper holds the board until it leaves.
            let board = BOARD.take().unwrap();
            assert!(spin_until(Duration::from_secs(60), || Arc::strong_count(&board) == 1));
        };
        std::thread::scope(|scope| (0..4).for_each(|_| _ = scope.spawn(call)));
    }
}
