//! The innermost loops: register tiles, and the strips of a product that they cover.

pub(super) mod dots;
pub(super) mod load;
pub(super) mod prefetch;
pub(super) mod skinny;
pub(super) mod strip;
pub(super) mod tile;
pub(super) mod walk;
