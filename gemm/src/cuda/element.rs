//! The element types of GPU products.

#![expect(private_bounds, reason = "a private supertrait seals the trait")]

use cudarc::driver::{DeviceRepr, ValidAsZeroBits};
use float8::F8E4M3;
use half::{bf16, f16};
use layout_kernel::Element as _;

use super::Dtype;

trait SealedFor<B, C> {}

/// An element of a matrix on the GPU: `bf16`, `f16`, `f32`, `f64`, [`F8E4M3`], `i8` or `i32`. This trait is sealed. See
/// [`Multiply`] for an example.
pub trait Element: layout_kernel::Element + DeviceRepr + ValidAsZeroBits {}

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

/// Each row is an element type, and after `=>` the types of C that its products can give.
macro_rules! elements {
    ($($type:ty $(=> $($output:ty),*)?;)*) => {$(
        impl Element for $type {}

        $($(
            impl SealedFor<$type, $output> for $type {}
            #[diagnostic::do_not_recommend]
            impl Multiply<$type, $output> for $type {}
        )*)?
    )*

        /// The types that C may have when A and B have the type `input`, the usual one first.
        pub(super) fn outputs(input: Dtype) -> &'static [Dtype] {
            let stored = if input == Dtype::Tf32 { Dtype::F32 } else { input };
            $(if stored == <$type>::DTYPE {
                return &[$($(<$output>::DTYPE),*)?];
            })*
            &[]
        }
    };
}

elements! {
    bf16 => bf16, f32;
    f16 => f16, f32;
    f32 => f32;
    f64 => f64;
    F8E4M3 => bf16, f16, f32;
    i8 => i32, bf16, f16, f32;
    i32;
}
