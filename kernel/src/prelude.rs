//! All that is needed to write a kernel and to run it, with the prelude of `layout-types`.
//!
//! ```
//! // No name means two things, so a program can import both.
//! use layout_kernel::prelude::*;
//! use layout_types::prelude::*;
//!
//! fn fill(y: Out<f16, 8, 8>) {
//!     y.store(1.0);
//! }
//!
//! let mut y = [f16::ZERO; 4];
//! Kernel::new(fill)?.run(&Cpu::new(), (ViewMut::new(&mut y, layout!((2, 2):(2, 1)))?,))?;
//! assert_eq!(y, [f16::ONE; 4]);
//! # Ok::<(), layout_kernel::Error>(())
//! ```

#[cfg(feature = "cuda")]
pub use float8::F8E4M3;
pub use half::{bf16, f16};
pub use layout_types::prelude::*;

pub use crate::tile::{
    Array, Col, Factor, Float, In, Index, Mat, Number, Out, OutRows, Row, Scalar, Shape, Stored, Tiles, range, require,
};
#[cfg(feature = "cuda")]
pub use crate::{Arch, DeviceTensor, DeviceTensorMut, Gpu};
pub use crate::{Cpu, Kernel, Masked, Schedule, TileOrder};
