//! Plans without any CUDA software, set-up with mocks of it, kernels with NVRTC, and products with a GPU.

mod case;
mod options;
mod planning;
mod proofs;
mod quantised;
mod reference;
mod with_gpu;
#[cfg(target_os = "linux")]
mod with_mocks;
mod with_nvrtc;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

/// Checks every item, on all cores, and then fails with the first few messages.
fn check_all<T: Sync>(items: &[T], check: impl Fn(&T) -> Result<(), String> + Sync) {
    let next = AtomicUsize::new(0);
    let work = || {
        let taken = std::iter::from_fn(|| items.get(next.fetch_add(1, Ordering::Relaxed)));
        taken.filter_map(|item| check(item).err()).collect::<Vec<_>>()
    };
    let failures: Vec<_> = thread::scope(|scope| {
        let workers: Vec<_> =
            (0..thread::available_parallelism().map_or(1, usize::from)).map(|_| scope.spawn(work)).collect();
        workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
    });
    assert!(!items.is_empty());
    assert!(
        failures.is_empty(),
        "{} of {} failed:\n{}",
        failures.len(),
        items.len(),
        failures[..failures.len().min(60)].join("\n")
    );
}
