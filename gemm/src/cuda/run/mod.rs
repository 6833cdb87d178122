//! Compiling the kernels of a choice, and launching them.

pub(super) mod kernels;
pub(super) mod launch;
pub(super) mod schedule;
