//! What the tests and benchmarks of the layout crates share.

pub mod rust_call;
