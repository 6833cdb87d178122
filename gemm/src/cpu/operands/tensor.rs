//! A tensor of a contraction, and the operand that it is once its indices are grouped.

use std::borrow::Cow;

use layout_kernel::Dtype;
use layout_types::{DynLayout, DynSwizzle};

use super::axis::Axis;
use super::operand::Operand;
use crate::contraction::{Loop, Role};

/// A view of any rank, with its element type as a value.
pub(crate) struct Tensor<'a> {
    pub(crate) origin: *const u8,
    pub(crate) dtype: Dtype,
    pub(crate) layout: Cow<'a, DynLayout>,
}

impl Tensor<'_> {
    /// The operand whose modes step through these loops of a contraction, in which this tensor has `role`.
    pub(crate) fn grouped(&self, role: Role, rows: &[Loop], columns: &[Loop], batch: &[Loop]) -> Operand {
        let axis = |loops: &[Loop]| {
            let leaves = loops.iter().map(|each| each.leaf(role));
            let mut axis = Axis::ONE;
            // The epilogue is faster if an addend that does not vary along a mode has one element there.
            if !matches!(role, Role::Bias | Role::Residual) || leaves.clone().any(|leaf| leaf.stride != 0) {
                leaves.for_each(|leaf| axis.push(leaf));
            }
            axis
        };
        let (swizzle, offset) = self.layout.swizzle().unwrap_or((DynSwizzle::NONE, 0));
        Operand {
            origin: self.origin.cast_mut(),
            dtype: self.dtype,
            is_complex: false,
            rows: axis(rows),
            columns: axis(columns),
            batch: axis(batch),
            swizzle,
            offset,
            prepacked: None,
            triangle: None,
        }
    }
}
