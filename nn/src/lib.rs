//! The layers of a transformer other than its products: [`Attention`], [`Softmax`], [`Norm`] and [`Rotary`] embeddings.
//!
//! Each is a kernel in the language of `layout-kernel`. One call serves a `Cpu` and a `Gpu`, host views and device tensors,
//! and any strides. Kernels are recorded and compiled on first use, and kept.
//!
//! ```
//! use layout_nn::prelude::*;
//!
//! // The modes are (batch, head, position, feature), in any order in memory.
//! let heads = layout!((1, 2, 3, 8):(48, 8, 16, 1));
//! let (x, mut y) = (View::new(&[0.5_f32; 48], heads)?, [0.0; 48]);
//! Attention::new().causal().run(&Cpu::new(), ViewMut::new(&mut y, heads)?, x, x, x)?;
//! assert!(y.iter().all(|y| (y - 0.5).abs() < 1e-6));
//! # Ok::<(), layout_nn::Error>(())
//! ```
//!
//! # Features
//!
//! - `cuda`: NVIDIA GPUs. The driver and NVRTC are loaded at run time.

#![forbid(unsafe_code)]

mod attention;
mod cache;
mod floats;
mod rotary;
mod rows;
mod shapes;
mod tuning;

pub use attention::{Alignment, Attention, ScoreFunction, ScorePlace, Scores, WORKSPACE_LEN};
pub use layout_kernel::{Error, Readable, Target, Writable};
pub use rotary::{Pairing, Rotary};
pub use rows::{Norm, Softmax};

/// The operations, with the prelude of `layout-kernel`. See [the crate](crate) for an example.
pub mod prelude {
    pub use layout_kernel::prelude::*;

    pub use crate::{Alignment, Attention, Norm, Pairing, Rotary, ScoreFunction, ScorePlace, Scores, Softmax};
}
