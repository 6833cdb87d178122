//! One kernel: its plan, the layouts that follow from that, and its source.

pub(super) mod emit;
pub(super) mod plan;
pub(super) mod spec;
