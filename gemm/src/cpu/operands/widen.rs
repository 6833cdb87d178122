//! The exact conversion of each element type to the type of its accumulators.

use layout_kernel::Element;
use layout_kernel::simd::raw::{Scalar, widen_bf16, widen_f16};

use crate::{bf16, f16};

/// An element that converts exactly to `T`.
pub(crate) trait Widen<T: Scalar>: Element {
    fn widen(self) -> T;
}

macro_rules! elements {
    ($($type:ty => $accumulator:ty: $widen:expr;)*) => {$(
        impl Widen<$accumulator> for $type {
            #[inline(always)]
            fn widen(self) -> $accumulator {
                $widen(self)
            }
        }
    )*};
}

elements! {
    f64 => f64: f64::from;
    f32 => f32: f32::from;
    f16 => f32: widen_f16;
    bf16 => f32: widen_bf16;
    i32 => i32: i32::from;
    i8 => i32: i32::from;
    u8 => i32: i32::from;
}
