//! The algebra as free functions, with CuTe's names and order of operands.
//!
//! Where CuTe overloads a name, the form with more operands has a suffix, as in [`complement_in`]. Operations that
//! take static indices, such as `get` and `upcast`, are methods of [`Layout`](trait@crate::Layout) only.

pub use crate::algebra::free::*;
pub use crate::algebra::functions::*;
pub use crate::tensor::free::*;
pub use crate::tensor::{
    composition, flat_divide, logical_divide, make_identity_tensor, make_tensor, tiled_divide, with_shape,
    zipped_divide,
};
