//! The calls of `gather.cuh`: loads of 16 bytes that are not aligned or not consecutive.

use super::{Expr, Name, Type, argument, pointer_to_one_of, vector_type};

/// The 16 bytes that these functions give.
pub fn four_words() -> Type {
    vector_type(&Type::U32, 4)
}

declare! {
    fn load_unaligned(from: Type::Void.const_pointer()) -> four_words();
}

/// `from` points to unsigned integers as wide as the elements. Signed ones would spread their signs over their neighbours.
#[track_caller]
pub fn gather(from: impl Into<Expr>, stride: impl Into<Expr>, present: impl Into<Expr>) -> Expr {
    let from = pointer_to_one_of(&[8, 16, 32, 64].map(Type::unsigned), from.into());
    let arguments = vec![from, argument(stride, &Type::S64), argument(present, &Type::S32)];
    Expr::call(Name::new("gather"), arguments, four_words())
}
