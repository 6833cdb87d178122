//! What Hopper's TMA and `wgmma` need of a layout.
//!
//! [`SharedLayout`] says whether they can use a tile in shared memory, and derives its boxes and its descriptor. The
//! compiler of the kernel language emits what it derives. [`DynTmaAtom`] is CuTe's TMA atom, with its partitions.
//!
//! ```
//! use layout_core::hopper::SharedLayout;
//!
//! let tile = SharedLayout::new(&"Sw<3,3,3> o (128,64):(64,1)".parse()?, 16)?;
//! let boxes = tile.tma_boxes(1)?;
//! assert_eq!((boxes.line_length, boxes.lines, boxes.starts.len()), (64, 128, 1));
//! assert_eq!(tile.wgmma_descriptor(64)?.bits(), 0x4000_0040_0001_0000);
//!
//! let padded = SharedLayout::new(&"(128,64):(72,1)".parse()?, 16)?;
//! assert!(padded.tma_boxes(1).is_err() && padded.wgmma_descriptor(64).is_err());
//! # Ok::<(), layout_core::Error>(())
//! ```

mod atom;
mod boxes;
mod descriptor;
mod map;
mod shared;

pub use atom::{DynTmaAtom, DynTmaSlice, create_tma_multicast_mask};
pub(crate) use atom::{TmaLayouts, TmaOperands};
pub use boxes::{BoxStart, TmaBoxes};
pub use descriptor::WgmmaDescriptor;
pub use map::TensorMap;
pub use shared::SharedLayout;

/// The bytes that a swizzle moves together. TMA and `wgmma` count addresses and distances in this unit.
const VECTOR_BYTES: i64 = 16;
/// A swizzle's pattern repeats after this many lines, which is also how many make one of `wgmma`'s core matrices.
pub const PATTERN_LINES: i64 = 8;
/// The most elements that a box may have along any mode.
pub const MAX_BOX_EXTENT: i64 = 256;
/// The most blocks that a cluster has.
const MAX_CLUSTER: i64 = 16;

/// The `Error` for a layout that the hardware cannot use, with a formatted message.
macro_rules! unfit {
    ($($message:tt)*) => { $crate::Error::new($crate::ErrorKind::Operand, format_args!($($message)*)) };
}

use unfit;
