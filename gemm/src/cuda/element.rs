//! The element types of GPU products.

use std::fmt;

use cudarc::driver::{DeviceRepr, ValidAsZeroBits};
use float8::F8E4M3;
use half::{bf16, f16};

/// An element type as a value, for [`Source`](super::Source), which has an example.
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
    /// `i32`, which only C can be.
    I32,
}

impl Dtype {
    /// The name in PTX, and in the emitted source.
    pub(super) const fn name(self) -> &'static str {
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

    pub(super) const fn bytes(self) -> i64 {
        match self {
            Self::E4m3 | Self::I8 => 1,
            Self::Bf16 | Self::F16 => 2,
            Self::Tf32 | Self::F32 | Self::I32 => 4,
            Self::F64 => 8,
        }
    }

    /// The elements in 16 bytes, which is the widest access and what every copy engine aligns to.
    pub(super) const fn per_vector(self) -> i64 {
        16 / self.bytes()
    }

    /// The type that products of this one are summed in. For C, it is the type that the epilogue computes in.
    pub(super) const fn sum(self) -> Self {
        match self {
            Self::F64 => Self::F64,
            Self::I8 | Self::I32 => Self::I32,
            _ => Self::F32,
        }
    }

    /// The types that C may have when A and B have this one, the usual one first.
    pub(super) const fn outputs(self) -> &'static [Self] {
        match self {
            Self::Bf16 => &[Self::Bf16, Self::F32],
            Self::F16 => &[Self::F16, Self::F32],
            Self::Tf32 | Self::F32 => &[Self::F32],
            Self::F64 => &[Self::F64],
            Self::E4m3 => &[Self::Bf16, Self::F16, Self::F32],
            Self::I8 => &[Self::I32, Self::Bf16, Self::F16, Self::F32],
            Self::I32 => &[],
        }
    }

    /// What tensor cores make of this type.
    pub(super) const fn on_tensor_cores(self) -> Self {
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

pub trait Sealed {
    const DTYPE: Dtype;
}

pub trait SealedFor<B, C> {}

/// An element of a matrix on the GPU: `bf16`, `f16`, `f32`, `f64`, [`F8E4M3`], `i8` or `i32`. This trait is sealed. See
/// [`Multiply`] for an example.
pub trait Element: Sealed + Copy + Default + DeviceRepr + ValidAsZeroBits {}

/// An element type of A that the GPU multiplies by `B` into `C`. This trait is sealed.
///
/// | A and B | C |
/// |---|---|
/// | `bf16` or `f16` | the same, or `f32` |
/// | `f32` or `f64` | the same |
/// | [`F8E4M3`] | `bf16`, `f16` or `f32` |
/// | `i8` | `i32`, `bf16`, `f16` or `f32` |
///
/// ```
/// use layout_gemm::cuda::{Element, Multiply};
///
/// fn supported<A: Multiply<A, C>, C: Element>() {}
/// supported::<layout_gemm::bf16, f32>();
/// ```
#[diagnostic::on_unimplemented(
    message = "the GPU cannot multiply `{Self}` by `{B}` into `{C}`",
    note = "A and B must have one type; the documentation of `Multiply` lists the types of C for each"
)]
pub trait Multiply<B = Self, C = Self>: Element + SealedFor<B, C> {}

macro_rules! elements {
    ($($type:ty = $dtype:ident $(into $($output:ty),*)?;)*) => {$(
        impl Sealed for $type {
            const DTYPE: Dtype = Dtype::$dtype;
        }

        impl Element for $type {}

        $($(
            impl SealedFor<$type, $output> for $type {}
            #[diagnostic::do_not_recommend]
            impl Multiply<$type, $output> for $type {}
        )*)?
    )*};
}

elements! {
    bf16 = Bf16 into bf16, f32;
    f16 = F16 into f16, f32;
    f32 = F32 into f32;
    f64 = F64 into f64;
    F8E4M3 = E4m3 into bf16, f16, f32;
    i8 = I8 into i32, bf16, f16, f32;
    i32 = I32;
}
