//! From a caller's matrices to the best plan for them.

pub(super) mod alignment;
pub(super) mod batch;
mod block_scales;
mod candidate;
pub(super) mod checked;
pub(super) mod choice;
mod constants;
pub(super) mod cost;
#[cfg(test)]
mod fit;
mod fitted;
pub(super) mod nest;
mod nibbles;
pub(super) mod problem;
pub(super) mod role;
pub(super) mod settings;
pub(super) mod special;
pub(super) mod start;
mod tailored;
pub(super) mod tuned;
