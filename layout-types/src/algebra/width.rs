//! The widths of element types.

use crate::Int;

/// An element type's width, for [`Layout::recast`](crate::Layout::recast). A static integer stands for that many bits.
///
/// ```
/// use layout_types::{Width, prelude::*, typenum::{U4, U16}};
///
/// struct Half(u16);
///
/// impl Width for Half {
///     type Bits = U16;
/// }
/// assert_eq!(layout!(8:1).recast::<Half, U4>(), layout!(32:1));
/// ```
#[diagnostic::on_unimplemented(
    message = "the width of `{Self}` is not known",
    note = "implement `Width`, or give the bits, as in `U16`"
)]
pub trait Width {
    /// The number of bits.
    type Bits: Int;
}

macro_rules! widths {
    ($($bits:ident: $($type:ty),*;)*) => {$($(
        #[diagnostic::do_not_recommend]
        impl Width for $type {
            type Bits = typenum::$bits;
        }
    )*)*};
}

widths! {
    U8: u8, i8;
    U16: u16, i16;
    U32: u32, i32, f32;
    U64: u64, i64, f64;
    U128: u128, i128;
}

#[cfg(feature = "half")]
widths! {
    U16: half::f16, half::bf16;
}

#[diagnostic::do_not_recommend]
impl<T: Width, const N: usize> Width for [T; N]
where
    typenum::Const<N>: typenum::ToUInt<Output: Int>,
{
    type Bits = crate::results::Size<(T::Bits, typenum::U<N>)>;
}

#[diagnostic::do_not_recommend]
impl<High, Low> Width for typenum::UInt<High, Low>
where
    Self: Int,
{
    type Bits = Self;
}
