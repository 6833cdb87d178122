//! What the rules check. None of this computes a result, so none of it becomes a type.

mod bounds;
pub(crate) mod validate;
pub(crate) mod verify;

use super::*;

rule_files!(bounds);
