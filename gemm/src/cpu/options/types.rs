//! What a product on the CPU takes as scales, as a gate and as groups.

#![expect(private_bounds, reason = "a private supertrait hides its items from other crates, even behind a bound")]

use layout_kernel::Dtype;
use layout_types::prelude::*;

use super::ErasedOptions;
use crate::cpu::element::NeedsNoOptions;
use crate::cpu::operands::operand::Operand;
use crate::problem::{A_SCALE, B_SCALE, ErasedMatrix, Gate, HostEnds, Scaled, Suits, Unscaled};
use crate::{Error, Gated, With, bf16, f16};

/// The scales, the gate and the groups of a product on the CPU into a C of this type. This trait is sealed.
///
/// Scales are a [`View`] of `f32`, and need a C of floating-point numbers. The ends of groups are a slice, an array or a
/// `Vec` of `u32`.
///
/// ```
/// use layout_gemm::cpu::Options;
/// use layout_gemm::{Error, Gemm, View, ViewMut, layout};
///
/// fn apply(layer: &Gemm<(), (), (), impl Options<f32>>, x: f32, weights: [f32; 2]) -> Result<f32, Error> {
///     let (x, mut y, one) = ([x], [0.0], layout!((1, 1):(1, 1)));
///     layer.run(View::new(&x, one)?, View::new(&weights, layout!((1, 2):(2, 1)))?, ViewMut::new(&mut y, one)?)?;
///     Ok(y[0])
/// }
/// assert_eq!(apply(&Gemm::new().gated(), 2.0, [3.0, 5.0])?, 60.0);
/// # Ok::<(), Error>(())
/// ```
pub trait Options<C>: SealedOptions<C> {}

impl<C, T: SealedOptions<C>> Options<C> for T {}

pub(crate) trait SealedOptions<C> {
    /// Whether there is a scale, a gate or groups.
    const IS_SOME: bool;

    fn erase(&self) -> Result<ErasedOptions<'_>, Error>;
}

impl<C, AScales, BScales, G: Gate, Groups: HostEnds> SealedOptions<C> for With<AScales, BScales, G, Groups>
where
    AScales: Scales<Presence: Suits<C>>,
    BScales: Scales<Presence: Suits<C>>,
{
    const IS_SOME: bool = AScales::IS_SOME || BScales::IS_SOME || G::MAY_BE_GATED || Groups::IS_SOME;

    fn erase(&self) -> Result<ErasedOptions<'_>, Error> {
        let mut a_scale = self.a_scales.erase(A_SCALE)?;
        if AScales::IS_VECTOR {
            a_scale.iter_mut().for_each(Operand::transpose);
        }
        Ok(ErasedOptions {
            a_scale,
            b_scale: self.b_scales.erase(B_SCALE)?,
            is_gated: self.gate.is_gated(),
            group_ends: self.groups.ends(),
            weights: None,
        })
    }
}

/// The [`Options`] with which the CPU multiplies an A of this type into a C of this type.
///
/// Bytes go into floating-point numbers only with scales, a gate or groups. With none, their C has the one type `i32`, which
/// the compiler can therefore infer. Every product of [`Multiply`](crate::cpu::Multiply) is permitted with any options.
///
/// ```
/// use layout_gemm::cpu::{Options, Permits};
/// use layout_gemm::{Error, Gemm, View, ViewMut, layout};
///
/// fn square(layer: &Gemm<(), (), (), impl Options<f32> + Permits<i8, f32>>, x: i8) -> Result<f32, Error> {
///     let (x, mut y, one) = ([x], [0.0], layout!((1, 1):(1, 1)));
///     layer.run(View::new(&x, one)?, View::new(&x, one)?, ViewMut::new(&mut y, one)?)?;
///     Ok(y[0])
/// }
/// assert_eq!(square(&Gemm::new().a_scales(View::new(&[0.5_f32], layout!(1:0))?), 3)?, 4.5);
/// # Ok::<(), Error>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "with no scales, the CPU multiplies `{A}` into `i32`, not `{C}`",
    label = "this needs a C of `i32`",
    note = "for a C of `f32`, `f16` or `bf16`, set `a_scales` or `b_scales`; a single scale of 1 will do"
)]
pub trait Permits<A, C> {}

#[diagnostic::do_not_recommend]
impl<A: NeedsNoOptions<C>, C, O> Permits<A, C> for O {}

macro_rules! need_options {
    ($($a:ty => $($c:ty),*;)*) => {$($(
        #[diagnostic::do_not_recommend]
        impl<O: SomeOption> Permits<$a, $c> for O {}
    )*)*};
}

need_options! {
    i8 => f32, f16, bf16;
    u8 => f32, f16, bf16;
}

/// Options with a scale, a gate or groups. Each impl is for those whose first option is the one that it names.
pub(crate) trait SomeOption {}

impl<T, L, BScales, G, Groups> SomeOption for With<View<'_, T, L>, BScales, G, Groups> {}
impl<T, L, G, Groups> SomeOption for With<(), View<'_, T, L>, G, Groups> {}
impl<Groups> SomeOption for With<(), (), Gated, Groups> {}
impl<Groups: AsRef<[u32]>> SomeOption for With<(), (), (), Groups> {}

#[diagnostic::on_unimplemented(message = "`{Self}` cannot be scales on the CPU", note = "give a `View` of `f32`")]
pub(crate) trait Scales {
    /// [`Scaled`] or [`Unscaled`].
    type Presence;
    const IS_SOME: bool;
    /// Whether the layout has one mode.
    const IS_VECTOR: bool;

    /// A layout with one mode makes a row. `name` is for the message of a refusal.
    fn erase(&self, name: &str) -> Result<Option<Operand>, Error>;
}

#[diagnostic::do_not_recommend]
impl Scales for () {
    type Presence = Unscaled;
    const IS_SOME: bool = false;
    const IS_VECTOR: bool = false;

    fn erase(&self, _: &str) -> Result<Option<Operand>, Error> {
        Ok(None)
    }
}

#[diagnostic::do_not_recommend]
impl<L: Layout> Scales for View<'_, f32, L> {
    type Presence = Scaled;
    const IS_SOME: bool = true;
    const IS_VECTOR: bool = L::RANK == 1;

    fn erase(&self, name: &str) -> Result<Option<Operand>, Error> {
        Operand::or_row(name, self.as_ptr(), Dtype::F32, self.layout()).map(Some)
    }
}
