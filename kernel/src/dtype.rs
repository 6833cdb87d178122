//! The element types of GPU kernels.

use std::fmt;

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
    /// `i32`, which only a result can be.
    I32,
}

#[doc(hidden)]
impl Dtype {
    /// The name in PTX, and in the emitted source.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Bf16 => "bf16",
            Self::F16 => "f16",
            Self::Tf32 => "tf32",
            Self::F32 => "f32",
            Self::F64 => "f64",
            Self::E4m3 => "e4m3",
            Self::I8 => "s8",
            Self::I32 => "s32",
        }
    }

    pub const fn bytes(self) -> i64 {
        match self {
            Self::E4m3 | Self::I8 => 1,
            Self::Bf16 | Self::F16 => 2,
            Self::Tf32 | Self::F32 | Self::I32 => 4,
            Self::F64 => 8,
        }
    }

    /// The elements in 16 bytes, which is the widest access and what every copy engine aligns to.
    pub const fn per_vector(self) -> i64 {
        16 / self.bytes()
    }

    /// The type that products of this one are summed in. For C, it is the type that the epilogue computes in.
    pub const fn sum(self) -> Self {
        match self {
            Self::F64 => Self::F64,
            Self::I8 | Self::I32 => Self::I32,
            _ => Self::F32,
        }
    }

    /// What tensor cores make of this type.
    pub const fn on_tensor_cores(self) -> Self {
        if let Self::F32 = self { Self::Tf32 } else { self }
    }
}

impl fmt::Display for Dtype {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::I8 => "i8",
            Self::I32 => "i32",
            _ => self.name(),
        })
    }
}
