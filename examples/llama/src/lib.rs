//! A language model of the Llama family, such as SmolLM2: prefill and greedy decoding, with a cache of keys and values.
//!
//! The model has one source for the CPU and for a GPU, and no arithmetic of its own. Every number comes from `layout-nn`,
//! `layout-gemm` or a kernel in the language of `layout-kernel`.
//!
//! ```
//! use layout_llama::{Config, Llama, PackedLinear, Seeded};
//! use layout_nn::prelude::*;
//!
//! let config = Config { layers: 1, vocabulary: 100, ..Config::SMOLLM2_135M };
//! let linear = PackedLinear::<f32>::new()?;
//! let mut model = Llama::new(Cpu::new(), linear, config, 16, &mut Seeded::new(0))?;
//! let first = model.predict(&[1, 2, 3])?;
//! let second = model.predict(&[first])?;
//! assert!(second < 100 && model.len() == 4);
//! # Ok::<(), anyhow::Error>(())
//! ```

#![forbid(unsafe_code)]

mod config;
mod device;
mod kernels;
mod linear;
mod matrix;
mod model;
mod weights;

pub use config::Config;
pub use device::{Device, Element};
pub use layout_gemm::cpu::Quantisation;
pub use linear::{KernelLinear, Linear, PackedLinear, PackedWeights};
pub use matrix::{Matrix, Rows, RowsMut};
pub use model::Llama;
pub use weights::{Checkpoint, Seeded};

/// The linear layers for a GPU, with activations of `E`.
pub type GpuLinear<E> = KernelLinear<E, 64, 64, 64>;
