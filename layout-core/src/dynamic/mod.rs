//! Layouts and other values whose structure is known only at run time.

pub(crate) mod datum;
pub(crate) mod layout;
pub(crate) mod listing;
pub(crate) mod value;
