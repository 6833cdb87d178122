//! A product with its types erased, the packed format of its operands, and access to their elements.

pub(super) mod accumulators;
pub(super) mod axis;
pub(super) mod blocks;
pub(super) mod custom;
pub(super) mod matrix;
pub(super) mod number;
pub(super) mod operand;
pub(super) mod panels;
pub(super) mod problem;
pub(super) mod tensor;
pub(super) mod widen;
