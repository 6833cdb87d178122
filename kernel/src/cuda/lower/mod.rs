//! From a tile and an atom to what the hardware needs: TMA's boxes, `wgmma`'s descriptors, fragments and banks.

mod atoms;
pub mod banks;
mod boxes;
mod descriptor;

pub use atoms::{MatrixCopy, swizzled_atom};
pub use boxes::Boxes;
pub use descriptor::wgmma_descriptor;
use layout_types::{DynLayout, Value};

use crate::Error;

/// The size of one top-level mode.
pub fn extent(layout: &DynLayout, mode: usize) -> i64 {
    layout.get(&[mode]).expect("the layout has this mode").size()
}

/// The layout whose modes are these.
pub fn modes<const RANK: usize>(parts: [&DynLayout; RANK]) -> Result<DynLayout, Error> {
    Ok(DynLayout::make_layout(parts.into_iter().collect::<Value>())?)
}

/// A mode that a layout does not depend on.
pub fn idle(size: i64) -> Result<DynLayout, Error> {
    Ok(DynLayout::with_stride(size, 0)?)
}
