//! Element types as values, and their exact conversions.

use layout_kernel::simd::{Scalar, widen_bf16, widen_f16};

use crate::{bf16, f16};

/// An element type as a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Dtype {
    F64,
    F32,
    F16,
    Bf16,
    I32,
    I8,
    U8,
}

impl Dtype {
    #[inline]
    pub(crate) fn bytes(self) -> usize {
        match self {
            Self::F64 => 8,
            Self::F32 | Self::I32 => 4,
            Self::F16 | Self::Bf16 => 2,
            Self::I8 | Self::U8 => 1,
        }
    }
}

pub(crate) trait Sealed: bytemuck::Pod + Default + Send + Sync + 'static {
    const DTYPE: Dtype;
}

/// An element that converts exactly to `T`.
pub(crate) trait Widen<T: Scalar>: Sealed {
    fn widen(self) -> T;
}

macro_rules! elements {
    ($($type:ty = $dtype:ident, summed in $sum:ty: $widen:expr;)*) => {$(
        impl Sealed for $type {
            const DTYPE: Dtype = Dtype::$dtype;
        }

        impl Widen<$sum> for $type {
            #[inline(always)]
            fn widen(self) -> $sum {
                $widen(self)
            }
        }
    )*};
}

elements! {
    f64 = F64, summed in f64: f64::from;
    f32 = F32, summed in f32: f32::from;
    f16 = F16, summed in f32: widen_f16;
    bf16 = Bf16, summed in f32: widen_bf16;
    i32 = I32, summed in i32: i32::from;
    i8 = I8, summed in i32: i32::from;
    u8 = U8, summed in i32: i32::from;
}
