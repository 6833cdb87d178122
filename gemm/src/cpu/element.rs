//! Element types, and which of them multiply.

#![expect(private_bounds, reason = "a private supertrait hides its items from other crates, even behind a bound")]

use layout_kernel::{Dtype, Element as _};

use super::complex::ComplexWord;
use super::entry_points::Solve;
use super::operands::number::Parts;
use super::operands::problem::InputTypes;
use crate::{Complex, bf16, f16};

/// An element of a matrix on the CPU: `f64`, `f32`, `f16`, `bf16`, `i32`, `i8`, `u8`, `Complex<f64>` or `Complex<f32>`. This
/// trait is sealed.
///
/// ```
/// use layout_gemm::{bf16, cpu::Element};
///
/// let sum: <bf16 as Element>::Sum = 1.0_f32;
/// ```
pub trait Element: Copy + Default + Send + Sync + 'static + Sealed {
    /// The type of the accumulators that its products are summed in: `f64`, `f32`, `i32`, or a complex type itself.
    type Sum: Element<Sum = Self::Sum> + Summed;
}

trait Sealed: Parts {}

/// A type that products are summed in.
pub(crate) trait Summed: Parts + PartialEq {
    /// The same numbers, as the kernels know them. It has the same parts.
    type KernelWord: Solve<RealPart = Self::RealPart>;
}

/// The [`Summed::KernelWord`] of a type that products are summed in.
pub(crate) type WordOf<Sum> = <Sum as Summed>::KernelWord;

macro_rules! sums {
    ($($type:ty => $word:ty),*) => {$(
        impl Summed for $type {
            type KernelWord = $word;
        }
    )*};
}

sums!(f64 => f64, f32 => f32, i32 => i32, Complex<f64> => ComplexWord<f64>, Complex<f32> => ComplexWord<f32>);

/// The type of the elements, or of each part of a complex one.
pub(crate) const fn dtype_of<T: Parts>() -> Dtype {
    T::RealPart::DTYPE
}

macro_rules! elements {
    ($($($type:ty),* => $accumulator:ty;)*) => {$($(
        impl Sealed for $type {}

        impl Element for $type {
            type Sum = $accumulator;
        }
    )*)*};
}

elements! {
    f64 => f64;
    f32, f16, bf16 => f32;
    i32, i8, u8 => i32;
    Complex<f64> => Complex<f64>;
    Complex<f32> => Complex<f32>;
}

/// The element types of a product, or the types of their parts.
pub(crate) struct Dtypes {
    pub(super) inputs: InputTypes,
    pub(super) c: Dtype,
}

pub(crate) trait SealedFor<B, C>: Sized {
    const DTYPES: Dtypes;
}

/// An element type of A that the CPU multiplies by `B` into `C`, where all three are summed in one type. This trait is
/// sealed.
///
/// | A and B | C | Summed in |
/// |---|---|---|
/// | `f64` | `f64` | `f64` |
/// | `f32` | `f32`, `f16` or `bf16` | `f32` |
/// | `f16`, or one `f16` and one `f32` | `f32` or `f16` | `f32` |
/// | `bf16`, or one `bf16` and one `f32` | `f32` or `bf16` | `f32` |
/// | each `i8` or `u8` | `i32` | `i32` |
/// | `Complex<f64>`, or `Complex<f32>` | The same | The same |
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
    note = "use `f64` or one complex type throughout, `f32` mixed with `f16` or with `bf16`, or `i8` and `u8` into `i32`"
)]
pub trait Multiply<B = Self, C = Self>:
    Element + MultiplyInto<B, C, Epilogue = <Self as Element>::Sum> + NeedsNoOptions<C>
{
}

/// An element type of A that [`Cpu::run`](super::Cpu::run) multiplies by `B` into `C`. This trait is sealed.
///
/// It has the products of [`Multiply`], and those of `i8` or `u8` by `i8` or `u8` into `f32`, `f16` or `bf16`. Those are
/// summed in `i32`, and their epilogue is computed in `f32`. They need [scales, a gate or groups](super::Permits). See
/// [`Gemm::a_scales`](crate::Gemm::a_scales) for an example.
#[diagnostic::on_unimplemented(
    message = "the CPU cannot multiply `{Self}` by `{B}` into `{C}`",
    note = "use `f64` or one complex type throughout, `f32` mixed with `f16` or with `bf16`, or `i8` and `u8` into `i32`, `f32`, `f16` or `bf16`"
)]
pub trait MultiplyInto<B, C>: Element + SealedFor<B, C> {
    /// The type that alpha, beta, the bias, the activation, the residual and the closure work in: C's `Sum`.
    type Epilogue: Element<Sum = Self::Epilogue> + Summed;
}

/// An element type of A for which a C of this type asks nothing of the description. See [`Permits`](super::Permits).
///
/// All but bytes have it for every C, so that types that do not multiply give only the error of [`MultiplyInto`].
pub(crate) trait NeedsNoOptions<C> {}

impl<C> NeedsNoOptions<C> for f64 {}
impl<C> NeedsNoOptions<C> for f32 {}
impl<C> NeedsNoOptions<C> for f16 {}
impl<C> NeedsNoOptions<C> for bf16 {}
impl<C> NeedsNoOptions<C> for i32 {}
impl<T, C> NeedsNoOptions<C> for Complex<T> {}
impl NeedsNoOptions<i32> for i8 {}
impl NeedsNoOptions<i32> for u8 {}

macro_rules! products_into {
    ($($a:ty, $b:ty => $($c:ty),*;)*) => {$($(
        impl SealedFor<$b, $c> for $a {
            const DTYPES: Dtypes =
                Dtypes { inputs: InputTypes { a: dtype_of::<$a>(), b: dtype_of::<$b>() }, c: dtype_of::<$c>() };
        }

        impl MultiplyInto<$b, $c> for $a {
            type Epilogue = <$c as Element>::Sum;
        }
    )*)*};
}

products_into! {
    i8, i8 => f32, f16, bf16;
    i8, u8 => f32, f16, bf16;
    u8, i8 => f32, f16, bf16;
    u8, u8 => f32, f16, bf16;
}

macro_rules! products {
    ($($a:ty, $b:ty => $($c:ty),*;)*) => {$($(
        products_into!($a, $b => $c;);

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
    Complex<f64>, Complex<f64> => Complex<f64>;
    Complex<f32>, Complex<f32> => Complex<f32>;
}
