//! A product with its types erased, and access to the elements of its operands.

pub(super) mod blocks;
pub(super) mod operand;
pub(super) mod problem;
pub(super) mod rows;
pub(super) mod widen;
