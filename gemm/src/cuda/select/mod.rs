//! From a caller's matrices to the best plan for them.

pub(super) mod alignment;
pub(super) mod batch;
pub(super) mod checked;
pub(super) mod choice;
pub(super) mod cost;
pub(super) mod problem;
pub(super) mod role;
pub(super) mod settings;
