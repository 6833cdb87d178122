//! The public types, and the checks of each call.

pub(super) mod call;
pub(super) mod device_view;
pub(super) mod gpu;
pub(super) mod host;
pub(super) mod prepare;
pub(super) mod source;
pub(super) mod tune;
