//! Products of views, by the `RegisterTile` atom.
//!
//! `tile.rs` multiplies one tile in registers. `accumulators.rs` is its public form, and `cover.rs` covers a static C with
//! such tiles, for [`Simd::mma`](super::Simd::mma) and for `layout-gemm`'s static products.
//!
//! As in CuTe, A is (M,K), B is (N,K) and C is (M,N).

#![allow(unsafe_code)]

#[macro_use]
pub mod checks;
pub(super) mod accumulators;
pub mod cover;
mod lines;
mod tile;
