//! The element types of GPU products.

use cudarc::driver::{DeviceRepr, ValidAsZeroBits};
use half::{bf16, f16};

/// An element type, as the emitter knows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Dtype {
    Bf16,
    F16,
    F32,
}

impl Dtype {
    /// The name in PTX, and in the emitted source.
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Bf16 => "bf16",
            Self::F16 => "f16",
            Self::F32 => "f32",
        }
    }

    pub(super) fn bytes(self) -> i64 {
        if self == Self::F32 { 4 } else { 2 }
    }
}

pub trait Sealed {
    const DTYPE: Dtype;
}

pub trait SealedFor<B, C> {}

/// An element of a matrix on the GPU: `bf16`, `f16` or `f32`. This trait is sealed. See [`Multiply`] for an example.
pub trait Element: Sealed + Copy + Default + DeviceRepr + ValidAsZeroBits {}

/// An element type of A that the GPU multiplies by `B` into `C`: A and B both `bf16` or both `f16`, and C the same or
/// `f32`. This trait is sealed.
///
/// ```
/// use layout_gemm::cuda::{Element, Multiply};
///
/// fn supported<A: Multiply<A, C>, C: Element>() {}
/// supported::<layout_gemm::bf16, f32>();
/// ```
#[diagnostic::on_unimplemented(
    message = "the GPU cannot multiply `{Self}` by `{B}` into `{C}`",
    note = "A and B must both be `bf16` or both be `f16`, and C the same or `f32`"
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
            impl Multiply<$type, $output> for $type {}
        )*)?
    )*};
}

elements! {
    bf16 = Bf16 into bf16, f32;
    f16 = F16 into f16, f32;
    f32 = F32;
}
