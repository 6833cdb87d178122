//! The caller's arrays: borrowing them, checking them against each other, and making results of their kind.

mod batches;
mod buffer;
mod call;
mod dlpack;
mod dtype;
mod framework;
mod numpy;
mod overlap;
mod strided;

pub(crate) use batches::{arrange_batches, coalesce_batches, try_merge};
pub(crate) use buffer::Buffer;
pub(crate) use call::{Call, Output, Workspace};
pub(crate) use dlpack::Outline;
pub(crate) use dtype::Dtype;
pub(crate) use numpy::know_numpy;
pub(crate) use strided::{Device, Shape, Strided, UNIT};
