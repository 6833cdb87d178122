//! Element types, and which of them multiply.

#![expect(private_bounds, reason = "a private supertrait hides its items from other crates, even behind a bound")]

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
    pub(super) fn bytes(self) -> usize {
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

/// An element of a matrix on the CPU: `f64`, `f32`, `f16`, `bf16`, `i32`, `i8` or `u8`. This trait is sealed.
///
/// ```
/// use layout_gemm::{bf16, cpu::Element};
///
/// let sum: <bf16 as Element>::Sum = 1.0_f32;
/// ```
pub trait Element: Sealed {
    /// The type that its products are summed in: `f64`, `f32` or `i32`.
    type Sum: Element<Sum = Self::Sum> + super::kernels::Sum;
}

/// An element that converts exactly to `T`.
pub(super) trait Widen<T: Scalar>: Sealed {
    fn widen(self) -> T;
}

macro_rules! elements {
    ($($type:ty = $dtype:ident, summed in $sum:ty: $widen:expr;)*) => {$(
        impl Sealed for $type {
            const DTYPE: Dtype = Dtype::$dtype;
        }

        impl Element for $type {
            type Sum = $sum;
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

pub(crate) trait SealedFor<B, C>: Sized {
    /// The types of A, B and C. All three are summed in the same type.
    const DTYPES: [Dtype; 3];
}

/// An element type of A that the CPU multiplies by `B` into `C`. This trait is sealed.
///
/// | A and B | C | Summed in |
/// |---|---|---|
/// | `f64` | `f64` | `f64` |
/// | `f32` | `f32`, `f16` or `bf16` | `f32` |
/// | `f16`, or one `f16` and one `f32` | `f32` or `f16` | `f32` |
/// | `bf16`, or one `bf16` and one `f32` | `f32` or `bf16` | `f32` |
/// | each `i8` or `u8` | `i32` | `i32` |
///
/// ```
/// fn square<T: layout_gemm::cpu::Multiply>(matrix: [T; 4]) -> [T; 4] {
///     let mut result = matrix;
///     layout_gemm::matmul(2, 2, 2, &matrix, &matrix, &mut result).unwrap();
///     result
/// }
/// assert_eq!(square([1.0_f64, 2.0, 3.0, 4.0]), [7.0, 10.0, 15.0, 22.0]);
/// ```
#[diagnostic::on_unimplemented(
    message = "the CPU cannot multiply `{Self}` by `{B}` into `{C}`",
    note = "use `f64` throughout, `f32` mixed with `f16` or with `bf16`, or `i8` and `u8` into `i32`"
)]
pub trait Multiply<B = Self, C = Self>: Element + SealedFor<B, C> {}

macro_rules! products {
    ($($a:ty, $b:ty => $($c:ty),*;)*) => {$($(
        impl SealedFor<$b, $c> for $a {
            const DTYPES: [Dtype; 3] = [<$a>::DTYPE, <$b>::DTYPE, <$c>::DTYPE];
        }

        impl Multiply<$b, $c> for $a {}
    )*)*};
}

products! {
    f64, f64 => f64;
    f32, f32 => f32, f16, bf16;
    f16, f16 => f32, f16;
    f32, f16 => f32, f16;
    f16, f32 => f32, f16;
    bf16, bf16 => f32, bf16;
    f32, bf16 => f32, bf16;
    bf16, f32 => f32, bf16;
    i8, i8 => i32;
    i8, u8 => i32;
    u8, i8 => i32;
    u8, u8 => i32;
}
