//! The calls of `warps.cuh`: `cp.async`, and the loads of fragments. Addresses in shared memory are `u32`.

use super::{Expr, Name, Type, argument, pointer_to_one_of};

declare! {
    fn copy_async<bytes>(to: Type::U32, from: Type::Void.const_pointer(), present: Type::U32);
    fn copy_commit();
    fn copy_wait<pending>();

    fn ldmatrix(to: Type::U32.pointer(), row: Type::U32);
    fn ldmatrix_transposed(to: Type::U32.pointer(), row: Type::U32);
}

/// `to` points to four `f32`, one `f64` or one word.
#[track_caller]
pub fn load_vector(to: Expr, from: impl Into<Expr>) -> Expr {
    let to = pointer_to_one_of(&[Type::F32, Type::F64, Type::U32], argument(to, &Type::Void.pointer()));
    Expr::call(Name::new("load_vector"), vec![to, argument(from, &Type::U32)], Type::Void)
}

#[track_caller]
pub fn round_to_tf32(register: Expr) -> Expr {
    register.check_binds_to(&Type::U32);
    Expr::call(Name::new("round_to_tf32"), vec![register], Type::Void)
}
