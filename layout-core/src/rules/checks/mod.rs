//! The checks that the rules call. They compute no part of a result, so they are not translated to types.

mod bounds;
pub(crate) mod validate;
pub(crate) mod verify;

use super::*;

rule_files!(bounds);
