//! Vectors in safe Rust, on AVX-512, AVX2, NEON, or any other CPU. Nothing here needs `std`, an allocator or a compiler
//! flag.
//!
//! [`dispatch!`] compiles a closure once for each instruction set, and runs the best that the CPU has. The closure's
//! argument, a [`Simd`], makes [`Vector`]s. They have operators, maths and reductions, and comparing them gives a
//! [`Mask`]. [`Simd::mma`] multiplies views, and [`Accumulators`] is one register tile of such a product.
//!
//! ```
//! use layout_kernel::simd::{Simd, dispatch};
//!
//! #[inline(always)]
//! fn softmax<S: Simd>(simd: S, row: &mut [f32]) {
//!     let mut highest = simd.splat(f32::NEG_INFINITY);
//!     for piece in row.chunks(S::LANES) {
//!         highest = highest.max(simd.load_or(piece, f32::NEG_INFINITY));
//!     }
//!     let highest = highest.reduce_max();
//!
//!     let mut total = simd.splat(0.0);
//!     for piece in row.chunks_mut(S::LANES) {
//!         let power = (simd.load_or(piece, f32::NEG_INFINITY) - highest).exp();
//!         power.store_partial(piece);
//!         total += power;
//!     }
//!     let scale = total.reduce_sum().recip();
//!     simd.map_in_place(row, |power| power * scale);
//! }
//!
//! let mut row = [3.0; 20];
//! dispatch!(|simd| softmax(simd, &mut row));
//! assert_eq!(row, [0.05; 20]);
//! ```
//!
//! # Inlining
//!
//! An instruction set is enabled for one function: the closure of [`dispatch!`] or of [`Simd::enable`], with all that is
//! inlined into it. So mark a function that handles vectors `#[inline(always)]`, or wrap its body in `simd.enable(|| ..)`.
//!
//! If you forget, and the compiler does not inline the function by itself, the results are still right but each operation
//! is a call. An optimised program then says so on its standard error, once, with the file and the line. The check costs
//! nothing in code that is inlined.

// This comes first, because `token` uses its macro `check_mma_at_build!`.
#[macro_use]
mod mma;

mod dispatch;
mod float;
mod functions;
pub(crate) mod groups;
mod inlining;
mod integer;
pub(crate) mod isa;
mod lane;
mod mask;
mod memory;
#[doc(hidden)]
pub mod raw;
mod token;
mod vector;

#[doc(inline)]
pub use crate::__dispatch as dispatch;
#[doc(hidden)]
pub use dispatch::Choice;
pub use isa::Present;
pub use lane::{Broadcast, Lane, Lane32};
pub use mask::Mask;
pub use memory::{Load, Store};
pub use mma::accumulators::Accumulators;
pub use token::Simd;
pub use vector::Vector;
