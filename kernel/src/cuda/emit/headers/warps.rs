//! The calls of `warps.cuh`: `cp.async`, and the loads of fragments. Addresses in shared memory are `u32`.

use super::{Expr, Name, Type};

declare! {
    fn copy_async<bytes>(to: Type::U32, from: Type::Void.const_pointer(), present: Type::U32);
    fn copy_commit();
    fn copy_wait<pending>();

    fn ldmatrix(to: Type::U32.pointer(), row: Type::U32);
    fn ldmatrix_transposed(to: Type::U32.pointer(), row: Type::U32);
    /// `to` points to four `f32` or one `f64`.
    fn load_vector(to: Type::Void.pointer(), from: Type::U32);
}

#[track_caller]
pub fn round_to_tf32(register: Expr) -> Expr {
    register.check_assignable();
    register.check_converts_to(&Type::U32);
    Expr::call(Name::new("round_to_tf32"), vec![register], Type::Void)
}
