//! The threads that a product may use. Where they cannot be had, the calling thread works alone.

#![allow(unsafe_code)]

use std::num::NonZero;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread::JoinHandle;

use rayon_core::{ThreadBuilder, ThreadPool, ThreadPoolBuilder};

/// A thread's stack is 2 MiB. As much again is for what the thread allocates.
const BYTES_PER_THREAD: usize = 4 << 20;
/// What threads must leave to the rest of the program. It is more than the calling thread's scratch memory.
const SPARE_BYTES: usize = 32 << 20;

/// The threads that may share a kernel's jobs.
#[derive(Clone, Debug)]
pub enum Pool {
    /// The calling thread alone.
    Serial,
    /// The rayon pool that the caller runs in, or else the global one.
    Callers,
    /// The calling thread, and workers that no other pool has.
    Own(Arc<OwnPool>),
}

impl Pool {
    /// `threads` counts the calling thread.
    pub fn own(threads: usize) -> Self {
        match threads.min(rayon_core::max_num_threads()) {
            0 | 1 => Self::Serial,
            threads => {
                static NEXT_IDENTITY: AtomicUsize = AtomicUsize::new(1);
                let identity = NEXT_IDENTITY.fetch_add(1, Ordering::Relaxed);
                Self::Own(Arc::new(OwnPool { threads, identity, owner: Owner::new(), workers: OnceLock::new() }))
            }
        }
    }

    /// Starts the workers unless they are running, and returns how many threads can share a product, with the caller.
    pub fn start(&self) -> usize {
        match self {
            // WebAssembly has no threads of its own, and no clock for the wait at the end of a product.
            _ if cfg!(target_family = "wasm") => 1,
            Self::Serial => 1,
            Self::Callers => start_callers_pool(),
            Self::Own(pool) => pool.start(),
        }
    }

    /// Gives a task to the workers, and does not wait for it. [`Self::start`] must have returned more than 1.
    pub(super) fn spawn(&self, task: impl FnOnce() + Send + 'static) {
        match self {
            Self::Own(pool) => pool.running().expect("the pool has started").spawn(task),
            _ => rayon_core::spawn(task),
        }
    }

    /// For one calling thread, it differs between pools that have different workers.
    pub(super) fn identity(&self) -> usize {
        if let Self::Own(pool) = self { pool.identity } else { 0 }
    }
}

/// A pool that starts with the first product that is worth sharing.
#[derive(Debug)]
pub struct OwnPool {
    threads: usize,
    /// Its address would not do: a later pool may get that while this one's helpers are still there.
    identity: usize,
    owner: Owner,
    /// `None` if the workers could not be started. A panic in a product leaves a rayon pool intact.
    workers: OnceLock<Option<AssertUnwindSafe<ThreadPool>>>,
}

impl OwnPool {
    fn running(&self) -> Option<&ThreadPool> {
        self.workers.get()?.as_deref()
    }

    fn start(&self) -> usize {
        let workers = self.threads - 1;
        if !self.owner.is_this_process() || (self.workers.get().is_none() && !has_room_for(workers)) {
            return 1;
        }
        let pool = self.workers.get_or_init(|| {
            let mut spawner = Spawner::default();
            let builder = ThreadPoolBuilder::new().num_threads(workers).thread_name(|_| "layout-gemm".into());
            let pool = builder.spawn_handler(|thread| spawner.spawn(thread)).build();
            spawner.finish();
            pool.ok().map(AssertUnwindSafe)
        });
        if pool.is_some() { self.threads } else { 1 }
    }
}

impl Drop for OwnPool {
    fn drop(&mut self) {
        if !self.owner.is_this_process() {
            // Stopping the workers takes locks, which they may have held at the fork.
            std::mem::forget(self.workers.take());
        }
    }
}

fn start_callers_pool() -> usize {
    static OWNER: Owner = Owner::new();
    static GLOBAL_THREADS: OnceLock<usize> = OnceLock::new();
    if !OWNER.is_this_process() {
        return 1;
    }
    if rayon_core::current_thread_index().is_some() {
        return rayon_core::current_num_threads();
    }
    // rayon tries to start its global pool only once, so that try is not spent while memory is short.
    if GLOBAL_THREADS.get().is_none() && !has_room_for(default_pool_size()) {
        return 1;
    }
    *GLOBAL_THREADS.get_or_init(|| {
        let mut spawner = Spawner::default();
        // An error also means that the pool is running already, so only the spawner knows of a failure.
        let _ = ThreadPoolBuilder::new().spawn_handler(|thread| spawner.spawn(thread)).build_global();
        // If the program's own try failed earlier, rayon's panic is the only way to learn of it.
        if spawner.finish() { catch_unwind(rayon_core::current_num_threads).unwrap_or(1) } else { 1 }
    })
}

/// The size that rayon documents for its global pool. Asking rayon would start the pool.
fn default_pool_size() -> usize {
    let named = std::env::var("RAYON_NUM_THREADS").ok().and_then(|text| text.parse().ok());
    named.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZero::get)
}

/// Starts a pool's threads.
#[derive(Default)]
struct Spawner {
    started: Vec<JoinHandle<()>>,
    has_failed: bool,
}

impl Spawner {
    fn spawn(&mut self, thread: ThreadBuilder) -> std::io::Result<()> {
        let mut builder = std::thread::Builder::new();
        if let Some(name) = thread.name() {
            builder = builder.name(name.into());
        }
        // The threads before this one may have taken more than their share: glibc reserves 64 MiB for each one's heap.
        let outcome =
            if has_room_for(1) { builder.spawn(|| thread.run()) } else { Err(std::io::ErrorKind::OutOfMemory.into()) };
        self.has_failed |= outcome.is_err();
        outcome.map(|handle| self.started.push(handle))
    }

    /// Whether every thread started. If not, rayon has told the others to stop, and this waits for their memory.
    fn finish(self) -> bool {
        if self.has_failed {
            self.started.into_iter().for_each(|handle| drop(handle.join()));
        }
        !self.has_failed
    }
}

/// Whether the process may map the memory for so many more threads. To spawn threads until one fails would leave
/// none, and the next small allocation of any thread would abort the program.
fn has_room_for(threads: usize) -> bool {
    can_map(threads.saturating_mul(BYTES_PER_THREAD).saturating_add(SPARE_BYTES))
}

#[cfg(unix)]
fn can_map(bytes: usize) -> bool {
    let access = libc::PROT_READ | libc::PROT_WRITE;
    // SAFETY: the mapping is new, and is removed untouched.
    unsafe {
        let start = libc::mmap(std::ptr::null_mut(), bytes, access, libc::MAP_PRIVATE | libc::MAP_ANON, -1, 0);
        start != libc::MAP_FAILED && libc::munmap(start, bytes) == 0
    }
}

/// Elsewhere a stack takes memory only as it is used.
#[cfg(not(unix))]
fn can_map(_: usize) -> bool {
    true
}

/// The process that first used a pool. A child that is forked from it has none of the pool's threads.
#[derive(Debug)]
struct Owner(OnceLock<u32>);

impl Owner {
    const fn new() -> Self {
        Self(OnceLock::new())
    }

    fn is_this_process(&self) -> bool {
        // Only Unix forks, and on some other targets asking for the process's number panics.
        let process = if cfg!(unix) { std::process::id() } else { 0 };
        *self.0.get_or_init(|| process) == process
    }
}
