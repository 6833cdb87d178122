//! The views that a library of kernels takes, with any number of modes.

#![expect(private_bounds, reason = "private supertraits seal the traits")]

use std::marker::PhantomData;

use layout_types::{Layout, View, ViewMut};

use super::Tensor;
use crate::launch::arguments::Memory;
use crate::tile::Stored;

/// A tensor of `E` that the target `T` can read: a `View`, or on a `Gpu` also a `DeviceTensor` or a reference to one. The
/// operations of `layout-nn` take these. This trait is sealed.
///
/// ```
/// use layout_kernel::prelude::*;
/// use layout_kernel::{Readable, Writable};
///
/// fn takes<T>(_target: &T, _y: impl Writable<f32, T>, _x: impl Readable<f32, T>) {}
///
/// takes(&Cpu::new(), ViewMut::new(&mut [0.0; 2], layout!(2:1))?, View::new(&[1.0; 2], layout!(2:1))?);
/// # Ok::<(), layout_kernel::Error>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "a `{T}` cannot read this as a tensor of `{E}`",
    note = "give a `View` of that element type; a `Gpu` also takes a `DeviceTensor`"
)]
pub trait Readable<E, T>: IntoInput<E, T> {}

#[diagnostic::do_not_recommend]
impl<E, T, V: IntoInput<E, T>> Readable<E, T> for V {}

/// A tensor of `E` that the target `T` can write: a `ViewMut`, on a `Gpu` also a `DeviceTensorMut`, or a mutable reference
/// to either. This trait is sealed. See [`Readable`] for an example.
#[diagnostic::on_unimplemented(
    message = "a `{T}` cannot write this as a tensor of `{E}`",
    note = "give a `ViewMut` of that element type; a `Gpu` also takes a `DeviceTensorMut`"
)]
pub trait Writable<E, T>: IntoOutput<E, T> {}

#[diagnostic::do_not_recommend]
impl<E, T, V: IntoOutput<E, T>> Writable<E, T> for V {}

pub(crate) trait IntoInput<E, T> {
    fn into_input<'a>(self) -> Tensor<'a>
    where
        Self: 'a;
}

pub(crate) trait IntoOutput<E, T> {
    fn into_output<'a>(self) -> Tensor<'a>
    where
        Self: 'a;
}

impl<'a> Tensor<'a> {
    pub fn reading<E, T>(view: impl Readable<E, T> + 'a) -> Self {
        view.into_input()
    }

    pub fn writing<E, T>(view: impl Writable<E, T> + 'a) -> Self {
        view.into_output()
    }
}

impl<E: Stored, L: Layout, T> IntoInput<E, T> for View<'_, E, L> {
    fn into_input<'a>(self) -> Tensor<'a>
    where
        Self: 'a,
    {
        Tensor::new(self.as_ptr().cast_mut(), self.layout(), Memory::Host(PhantomData))
    }
}

fn output<'a, E: Stored, L: Layout>(view: &mut ViewMut<'_, E, L>) -> Tensor<'a> {
    Tensor::new(view.as_mut_ptr(), view.layout(), Memory::Host(PhantomData)).writable()
}

impl<E: Stored, L: Layout, T> IntoOutput<E, T> for ViewMut<'_, E, L> {
    fn into_output<'a>(mut self) -> Tensor<'a>
    where
        Self: 'a,
    {
        output(&mut self)
    }
}

impl<E: Stored, L: Layout, T> IntoOutput<E, T> for &mut ViewMut<'_, E, L> {
    fn into_output<'a>(self) -> Tensor<'a>
    where
        Self: 'a,
    {
        output(self)
    }
}
