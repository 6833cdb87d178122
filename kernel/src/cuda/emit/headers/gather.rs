//! The calls of `gather.cuh`: loads of 16 bytes that are not aligned or not consecutive.

use super::{Expr, Name, Type, vector_type};

/// The 16 bytes that these functions give.
pub fn four_words() -> Type {
    vector_type(&Type::U32, 4)
}

declare! {
    fn load_unaligned(from: Type::Void.const_pointer()) -> four_words();
    /// `from` points to unsigned integers as wide as the elements.
    fn gather(from: Type::Void.const_pointer(), stride: Type::S64, present: Type::S32) -> four_words();
}
