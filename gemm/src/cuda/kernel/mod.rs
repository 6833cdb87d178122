//! The kernels of a product. None of this needs a GPU.
//!
//! | Where | What |
//! |---|---|
//! | `plan/`, `spec/` | The tile and the schedule, and all else that tells one kernel from another |
//! | `program/` | The kernels `product` and `finish`, in the kernel language |
//! | `argument.rs`, `entry.rs` | The struct that every kernel takes, and how a program's parameters are found in it |
//! | `size.rs`, `order.rs` | What a program declares of each operand: its extents, and the order of its elements |
//! | `source.rs`, `description.rs` | A program with its schedule, compiled to CUDA, and the comment that opens it |
//! | `repack.rs` | The kernel that copies an operand which a product cannot read where it lies |

mod argument;
mod description;
pub(super) mod entry;
mod order;
pub(super) mod plan;
mod program;
pub(super) mod repack;
mod size;
pub(super) mod source;
pub(super) mod spec;
