//! What tells one kernel from another, and which products a design can serve.

mod formula;
mod support;
mod variant;

pub(crate) use formula::{CLayout, Formula, MatrixForm, Stride};
pub(crate) use variant::{Access, LaunchSizes, Variant};
