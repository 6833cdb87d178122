//! The calls of `nibbles.cuh`: 4-bit weights, two at a time.

use super::{Expr, Name, Type, argument};
use crate::Dtype;

#[track_caller]
pub fn dequantised(word: Expr, shift: Expr, scale: Expr) -> Expr {
    assert!(matches!(scale.ty(), Type::Narrow(Dtype::F16 | Dtype::Bf16)), "the scale `{scale}` is {}", scale.ty());
    Expr::call(
        Name::new("dequantised"),
        vec![argument(word, &Type::U32), argument(shift, &Type::U32), scale],
        Type::U32,
    )
}
