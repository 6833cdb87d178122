//! What a kernel can do with each type of element.

#![expect(private_bounds, reason = "a private supertrait seals the traits")]

use half::{bf16, f16};

use super::ir::Type;

/// An element of an [`Array`](super::Array): a [`Stored`] type, or `bool`. This trait is sealed.
///
/// ```
/// use layout_kernel::prelude::*;
/// use layout_kernel::tile::{Bits, Item, Literal};
///
/// // Each bound allows some operations.
/// fn transposed<E: Item>(x: Mat<E, 16, 16>) -> Mat<E, 16, 16> { x.t() }
/// fn first_tile<E: Stored>(x: In<E>, padding: impl Literal<E>) -> Mat<E, 16, 16> { x.tiles(0).padded(padding).load(0, 0) }
/// fn doubled<E: Number>(x: Mat<E, 16, 16>) -> Mat<E, 16, 16> { x + x }
/// fn squared<E: Factor>(x: Mat<E, 16, 16>) -> Mat<E::Accumulator, 16, 16> { x.dot(x) }
/// fn inverted<E: Bits>(x: Mat<E, 16, 16>) -> Mat<E, 16, 16> { !x }
///
/// Kernel::new(|y: Out<i32, 16, 16>, x: In<i8>| y.store(inverted(doubled(squared(transposed(first_tile(x, 1_i8)))))))?;
/// # Ok::<(), layout_kernel::Error>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "a kernel has no tiles of `{Self}`",
    note = "tiles hold f32, f16, bf16, i32, bool, F8E4M3, i8 or u8"
)]
pub trait Item: Typed + Copy + 'static {}

pub(crate) trait Typed {
    const TYPE: Type;
}

/// An element of a kernel's operands: a [`Number`], `i8`, `u8`, or with the feature `cuda` also `F8E4M3`. This trait is
/// sealed. See [`Item`] for an example.
#[diagnostic::on_unimplemented(
    message = "a kernel's operands cannot hold `{Self}`",
    note = "they hold f32, f16, bf16, i32, F8E4M3, i8 or u8"
)]
pub trait Stored: Item + crate::Element {}

/// An element with arithmetic: a [`Float`], or `i32`. This trait is sealed. See [`Item`] for an example.
#[diagnostic::on_unimplemented(
    message = "tiles of `{Self}` have no arithmetic",
    note = "convert them first, with `cast::<f32>()` or `cast::<i32>()`"
)]
pub trait Number: Stored {}

/// `f32`, `f16` or `bf16`. An operation on 16-bit floats is done in `f32`, and then rounded. This trait is sealed.
///
/// ```
/// use layout_kernel::prelude::*;
///
/// fn halve<E: Float>(y: Out<E, 8, 64>, x: In<E>) {
///     y.store(x.tile_under(y) * 0.5);
/// }
/// Kernel::new(halve::<bf16>)?;
/// # Ok::<(), layout_kernel::Error>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "this needs tiles of f32, f16 or bf16, not of `{Self}`",
    note = "convert them first, with `cast::<f32>()`"
)]
pub trait Float: Number + Factor<Accumulator = f32> + Rounded {}

pub(super) trait Rounded {
    /// The bits of the nearest value of this type.
    fn bits_of(value: f32) -> u32;
}

/// An element of the operands of a product. This trait is sealed. See [`Item`] for an example.
#[diagnostic::on_unimplemented(
    message = "tiles of `{Self}` cannot be the operands of a product",
    note = "products take f32, f16, bf16, F8E4M3, i8 or u8"
)]
pub trait Factor: Stored {
    /// The type of the product: `f32` for floats, and `i32` for bytes.
    type Accumulator: Number;
}

/// `i32` or `bool`, which have `&`, `|`, `^` and `!`. This trait is sealed. See [`Item`] for an example.
#[diagnostic::on_unimplemented(
    message = "tiles of `{Self}` have no logical operators",
    note = "only bool and i32 have"
)]
pub trait Bits: Item {}

impl Bits for i32 {}
impl Bits for bool {}

/// A Rust value that stands for a constant of the element type `E`: one of that type, an `f32` for any [`Float`], or a
/// `usize` for `i32`. An `f32` is rounded to `E` before it is used. This trait is sealed. See [`Item`] for an example.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a constant of the type `{E}`",
    note = "write floats as `1.0` and integers as `1`"
)]
pub trait Literal<E>: LiteralBits<E> {}

#[diagnostic::do_not_recommend]
impl<E, T: LiteralBits<E>> Literal<E> for T {}

pub(super) trait LiteralBits<E>: Copy + std::fmt::Debug {
    /// `None` if `E` cannot hold it.
    fn bits(self) -> Option<u32>;
}

impl<E: Float> LiteralBits<E> for f32 {
    fn bits(self) -> Option<u32> {
        Some(E::bits_of(self))
    }
}

impl LiteralBits<i32> for usize {
    fn bits(self) -> Option<u32> {
        i32::try_from(self).ok().map(i32::cast_unsigned)
    }
}

macro_rules! items {
    ($($type:ty = $variant:ident: [$($marker:ident),*] $(sums in $accumulator:ty,)? $(bits $bits:expr)?;)*) => {$(
        impl Typed for $type {
            const TYPE: Type = Type::$variant;
        }

        $(#[diagnostic::do_not_recommend] impl $marker for $type {})*

        $(#[diagnostic::do_not_recommend] impl Factor for $type {
            type Accumulator = $accumulator;
        })?

        $(impl LiteralBits<$type> for $type {
            fn bits(self) -> Option<u32> {
                Some($bits(self).into())
            }
        })?
    )*};
}

items! {
    bool = Bool: [Item] bits u8::from;
    i32 = I32: [Item, Stored, Number] bits i32::cast_unsigned;
    f32 = F32: [Item, Stored, Number, Float] sums in f32,;
    f16 = F16: [Item, Stored, Number, Float] sums in f32, bits f16::to_bits;
    bf16 = Bf16: [Item, Stored, Number, Float] sums in f32, bits bf16::to_bits;
    i8 = I8: [Item, Stored] sums in i32, bits i8::cast_unsigned;
    u8 = U8: [Item, Stored] sums in i32, bits u8::from;
}
#[cfg(feature = "cuda")]
items! {
    float8::F8E4M3 = E4m3: [Item, Stored] sums in f32, bits |value: float8::F8E4M3| value.to_bits();
}

impl Rounded for f32 {
    fn bits_of(value: f32) -> u32 {
        value.to_bits()
    }
}

impl Rounded for f16 {
    fn bits_of(value: f32) -> u32 {
        Self::from_f32(value).to_bits().into()
    }
}

impl Rounded for bf16 {
    fn bits_of(value: f32) -> u32 {
        Self::from_f32(value).to_bits().into()
    }
}
