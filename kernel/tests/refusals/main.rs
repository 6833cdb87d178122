//! What `Kernel::new` and a launch refuse, and what they must not, through the public API.

#![cfg(feature = "std")]

mod erased;
mod launches;
mod recording;

use layout_kernel::Error;

/// Checks that `result` is a refusal that holds each of `parts`.
#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T, Error>, parts: &[&str]) {
    let refusal = result.expect_err("this must be refused").to_string();
    assert!(parts.iter().all(|part| refusal.contains(part)), "{refusal:?} lacks one of {parts:?}");
}

/// How a refusal names the line that is `distance` above the caller's.
#[track_caller]
fn lines_above(distance: u32) -> String {
    let caller = std::panic::Location::caller();
    format!("{}:{}", caller.file(), caller.line() - distance)
}
