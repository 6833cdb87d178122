//! What the tests and benchmarks of the layout crates share.

pub mod laws;
pub mod probe;
pub mod reference;
pub mod rust_call;
pub mod samples;
