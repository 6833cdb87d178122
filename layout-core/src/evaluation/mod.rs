//! Running the rules: the table of operations, their plans for typed operands, and their messages.

pub(crate) mod op;
pub(crate) mod plan;
pub(crate) mod text;
