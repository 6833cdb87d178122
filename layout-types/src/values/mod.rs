//! The types of the notation's values: integers, tuples, modes and swizzles, and the arithmetic that each does at run time.

pub(crate) mod coord;
pub(crate) mod derived;
pub(crate) mod int;
pub(crate) mod modes;
pub(crate) mod structure;
pub(crate) mod swizzle;
pub(crate) mod tree;
pub(crate) mod walk;
