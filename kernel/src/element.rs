//! The element types of kernels, as types and as values.

#![expect(private_bounds, reason = "a private supertrait seals the trait")]

use core::fmt;

use half::{bf16, f16};

/// An element type as a value.
///
/// ```
/// assert_eq!(layout_kernel::Dtype::Bf16.to_string(), "bf16");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Dtype {
    /// `bf16`.
    Bf16,
    /// `f16`.
    F16,
    /// `f32` in memory, rounded to 10 bits of mantissa for the tensor cores.
    Tf32,
    /// `f32`, multiplied exactly.
    F32,
    /// `f64`.
    F64,
    /// `F8E4M3`.
    E4m3,
    /// `i8`.
    I8,
    /// `i32`, the result of a product of integers. No kernel multiplies it.
    I32,
    /// `u8`. The products of `layout-gemm` take it only on the CPU.
    U8,
}

impl Dtype {
    /// The size of an element in memory. It is an `i64`, as the offsets of a layout are.
    ///
    /// ```
    /// assert_eq!(layout_kernel::Dtype::Tf32.bytes(), 4);
    /// ```
    #[inline]
    pub const fn bytes(self) -> i64 {
        match self {
            Self::E4m3 | Self::I8 | Self::U8 => 1,
            Self::Bf16 | Self::F16 => 2,
            Self::Tf32 | Self::F32 | Self::I32 => 4,
            Self::F64 => 8,
        }
    }

    /// The type in which products of this type are accumulated. An epilogue computes in the accumulator type of its result.
    ///
    /// ```
    /// use layout_kernel::Dtype;
    ///
    /// assert_eq!([Dtype::Bf16, Dtype::I8].map(Dtype::accumulator), [Dtype::F32, Dtype::I32]);
    /// ```
    #[inline]
    pub const fn accumulator(self) -> Self {
        match self {
            Self::F64 => Self::F64,
            Self::I8 | Self::U8 | Self::I32 => Self::I32,
            Self::Bf16 | Self::F16 | Self::Tf32 | Self::F32 | Self::E4m3 => Self::F32,
        }
    }
}

impl fmt::Display for Dtype {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Bf16 => "bf16",
            Self::F16 => "f16",
            Self::Tf32 => "tf32",
            Self::F32 => "f32",
            Self::F64 => "f64",
            Self::E4m3 => "e4m3",
            Self::I8 => "i8",
            Self::I32 => "i32",
            Self::U8 => "u8",
        })
    }
}

/// A type of number that kernels read and write: `f64`, `f32`, `f16`, `bf16`, `i32`, `i8`, `u8`, and with the feature
/// `cuda` also `F8E4M3`. Each target takes some of them. This trait is sealed.
///
/// ```
/// use layout_kernel::{Dtype, Element};
///
/// assert_eq!(<half::f16 as Element>::DTYPE, Dtype::F16);
/// ```
pub trait Element: Sealed + Copy + Default + Send + Sync + 'static {
    /// This type as a value.
    const DTYPE: Dtype;
}

/// Unsafe code relies on this: an element has no padding, and any bits are a value of it.
trait Sealed {}

macro_rules! elements {
    ($($type:ty = $dtype:ident),*) => {$(
        impl Sealed for $type {}

        impl Element for $type {
            const DTYPE: Dtype = Dtype::$dtype;
        }
    )*};
}

elements!(f64 = F64, f32 = F32, f16 = F16, bf16 = Bf16, i32 = I32, i8 = I8, u8 = U8);
#[cfg(feature = "cuda")]
elements!(float8::F8E4M3 = E4m3);
