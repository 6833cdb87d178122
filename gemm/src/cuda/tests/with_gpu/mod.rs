//! Products on a GPU. On one that is not a Hopper, the tests of `wgmma` fail.
//!
//! They must run one at a time, because waiting for the whole context would break the capture of a graph.

mod activations;
mod custom;
mod description;
mod every_choice;
mod host;
mod interface;
mod kernels;
mod nested;
mod quantised;

use std::sync::LazyLock;

use crate::cuda::Gpu;

/// One for all tests, so that they share its kernels.
static GPU: LazyLock<Gpu> = LazyLock::new(|| Gpu::new(0).unwrap());
