//! A kernel's arguments without their types, and the checks that every target makes of them.

mod checked;
mod operand;

pub(crate) use checked::{Argument, Call};
pub(crate) use operand::{Guard, Integer, Leaf, MAX_GUARDS, Mode, Operand, leaves, modes};
