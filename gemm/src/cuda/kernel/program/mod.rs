//! The kernels of a product, in the kernel language. Their types and tile sizes are values, so they use its dynamic handles.

mod epilogue;
mod finish;
mod product;

pub(super) use finish::finish;
pub(super) use product::{dequantising, product, single_row};
