//! Keeps a signal from ending the command while a temporary file exists.

use std::sync::{Mutex, PoisonError};

/// Held while a temporary file exists.
static TEMPORARY_FILE: Mutex<()> = Mutex::new(());

/// Runs `work`, which removes or renames any file that it makes. A signal that comes meanwhile acts afterwards.
pub(super) fn deferred<R>(work: impl FnOnce() -> R) -> R {
    let _held = TEMPORARY_FILE.lock().unwrap_or_else(PoisonError::into_inner);
    work()
}

/// Has one thread take the signals that end a program. Call it before any other thread starts, so that all block them.
#[cfg(unix)]
pub(super) fn watch() -> anyhow::Result<()> {
    use nix::sys::signal::{SigSet, Signal, raise};

    // A write past `ulimit -f` then fails with an error.
    SigSet::from(Signal::SIGXFSZ).thread_block()?;
    let ending = SigSet::from_iter([Signal::SIGHUP, Signal::SIGINT, Signal::SIGQUIT, Signal::SIGTERM, Signal::SIGXCPU]);
    // Raised again, a signal does what it would have done: it ends the command, or under `nohup` nothing.
    let pass_on = move |signal: Signal| {
        ending.thread_unblock()?;
        raise(signal)?;
        ending.thread_block()
    };
    let watcher = move || while ending.wait().and_then(|signal| deferred(|| pass_on(signal))).is_ok() {};
    ending.thread_block()?;
    // Without a second thread the product is still computed, and signals act at once.
    if std::thread::Builder::new().stack_size(64 << 10).spawn(watcher).is_err() {
        ending.thread_unblock()?;
    }
    Ok(())
}

#[cfg(not(unix))]
pub(super) fn watch() -> anyhow::Result<()> {
    Ok(())
}
