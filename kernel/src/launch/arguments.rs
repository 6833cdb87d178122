//! Which Rust values may be given for which of a kernel's parameters.

#![expect(private_bounds, reason = "private supertraits seal the traits")]

use std::marker::PhantomData;

use layout_types::{Layout, View, ViewMut};

use crate::Error;
use crate::call::{self, Operand};
use crate::tile::{In, Out, OutRows, Scalar, Stored};

/// An argument without its type, and the memory that it lies in.
pub(crate) struct Bound<'a> {
    pub(crate) argument: call::Argument,
    pub(crate) memory: Memory<'a>,
}

pub(crate) enum Memory<'a> {
    /// Also that of a scalar.
    Host(PhantomData<&'a ()>),
    /// The host's view that a [`Masked`](crate::Masked) operand reads.
    #[cfg(feature = "cuda")]
    HostView(Box<Operand>),
    #[cfg(feature = "cuda")]
    Device(super::gpu::DeviceMemory<'a>),
}

impl Bound<'_> {
    pub(crate) fn on_host(argument: call::Argument) -> Self {
        Self { argument, memory: Memory::Host(PhantomData) }
    }
}

/// A value that can be given for the parameter `P` of a kernel that runs on the target `T`. This trait is sealed.
///
/// | Parameter | Argument |
/// |---|---|
/// | `In<E>` | a `View` of `E`, or a [`Masked`](crate::Masked) one |
/// | `Out<E, M, N>`, `OutRows<E, M>` | a `ViewMut` of `E`, or a mutable reference to one |
/// | `Scalar<E>` | an `E` |
///
/// A `Gpu` also takes a `DeviceTensor` for a `View`, and a `DeviceTensorMut` for a `ViewMut`. See
/// [`Kernel`](crate::Kernel) for an example.
#[diagnostic::on_unimplemented(
    message = "this cannot be given for the parameter `{P}` on a `{T}`",
    label = "not an argument of that kind",
    note = "an `In` takes a `View` of its element type, an `Out` a `ViewMut`, and a `Scalar` a number",
    note = "only a `Gpu` takes device tensors"
)]
pub trait Argument<P, T>: Bind<P, T> {}

#[diagnostic::do_not_recommend]
impl<P, T, A: Bind<P, T>> Argument<P, T> for A {}

pub(crate) trait Bind<P, T> {
    fn bind(&mut self) -> Result<Bound<'_>, Error>;
}

impl<E: Stored, L: Layout, T> Bind<In<E>, T> for View<'_, E, L> {
    fn bind(&mut self) -> Result<Bound<'_>, Error> {
        let operand = Operand::new(self.as_ptr().cast_mut().cast(), self.layout())?;
        Ok(Bound::on_host(call::Argument::Tensor(operand)))
    }
}

fn bind_output<'a, E, L: Layout>(view: &'a mut ViewMut<'_, E, L>) -> Result<Bound<'a>, Error> {
    Ok(Bound::on_host(call::Argument::Tensor(Operand::new(view.as_mut_ptr().cast(), view.layout())?)))
}

macro_rules! outputs {
    ($([$($extent:ident),*] $argument:ty => $parameter:ty;)*) => {$(
        impl<E: Stored, L: Layout, T, $(const $extent: usize),*> Bind<$parameter, T> for $argument {
            fn bind(&mut self) -> Result<Bound<'_>, Error> {
                bind_output(self)
            }
        }
    )*};
}

outputs! {
    [M, N] ViewMut<'_, E, L> => Out<E, M, N>;
    [M, N] &mut ViewMut<'_, E, L> => Out<E, M, N>;
    [M] ViewMut<'_, E, L> => OutRows<E, M>;
    [M] &mut ViewMut<'_, E, L> => OutRows<E, M>;
}

macro_rules! scalars {
    ($($type:ty => $bits:expr),*) => {$(
        impl<T> Bind<Scalar<$type>, T> for $type {
            fn bind(&mut self) -> Result<Bound<'_>, Error> {
                Ok(Bound::on_host(call::Argument::Scalar($bits(*self))))
            }
        }
    )*};
}

scalars!(f32 => f32::to_bits, i32 => i32::cast_unsigned, bool => u32::from);

/// A tuple with an [`Argument`] for each of the parameters `P`. This trait is sealed. See [`Target`](crate::Target) for
/// an example.
#[diagnostic::on_unimplemented(
    message = "these are not arguments for the parameters `{P}`",
    label = "not a tuple of that length",
    note = "give a tuple with one argument for each parameter; a tuple of one is written `(argument,)`"
)]
pub trait Arguments<P, T>: BindAll<P, T> {}

impl<P, T, A: BindAll<P, T>> Arguments<P, T> for A {}

pub(crate) trait BindAll<P, T> {
    fn bind(&mut self) -> Result<Vec<Bound<'_>>, Error>;
}

macro_rules! tuples {
    () => {};
    ($first:ident: $FirstArgument:ident $FirstParameter:ident $(, $name:ident: $Argument:ident $Parameter:ident)*) => {
        tuples!(@one $first: $FirstArgument $FirstParameter $(, $name: $Argument $Parameter)*);
        tuples!($($name: $Argument $Parameter),*);
    };
    (@one $($name:ident: $Argument:ident $Parameter:ident),*) => {
        impl<T, $($Parameter, $Argument: Argument<$Parameter, T>),*> BindAll<($($Parameter,)*), T> for ($($Argument,)*) {
            fn bind(&mut self) -> Result<Vec<Bound<'_>>, Error> {
                let ($($name,)*) = self;
                Ok(vec![$($name.bind()?),*])
            }
        }
    };
}

tuples!(
    a: A1 P1, b: A2 P2, c: A3 P3, d: A4 P4, e: A5 P5, f: A6 P6,
    g: A7 P7, h: A8 P8, i: A9 P9, j: A10 P10, k: A11 P11, l: A12 P12
);
