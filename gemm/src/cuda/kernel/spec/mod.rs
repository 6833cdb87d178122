//! What tells one kernel from another, and which products a design can serve.

mod finish;
mod formula;
mod nibbles;
mod support;
mod variant;

pub(crate) use finish::Finish;
pub(crate) use formula::{CLayout, CustomForm, CustomId, Formula, MatrixForm, NestForm, Stride};
pub(crate) use nibbles::{Nibbles, STEP_DEPTH, STEP_WORDS};
pub(crate) use variant::{Access, BlockScale, LaunchSizes, SCALE_BLOCK, Variant};
