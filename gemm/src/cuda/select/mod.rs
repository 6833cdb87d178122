//! From a caller's matrices to the best plan for them.

pub(super) mod batch;
pub(super) mod choice;
pub(super) mod cost;
pub(super) mod matrix;
pub(super) mod problem;
pub(super) mod settings;
