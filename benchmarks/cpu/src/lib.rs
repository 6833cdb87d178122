//! What the two programs share.

pub mod aligned;
pub mod race;
pub mod report;
