//! What a product on the CPU takes as B, as a bias or a residual, and as a closure.

#![expect(private_bounds, reason = "a private supertrait hides its items from other crates, even behind a bound")]

use std::marker::PhantomData;

use layout_kernel::Dtype;
use layout_types::prelude::*;

use super::element::Element;
use super::operands::operand::Operand;
use super::shortcut::{Flat, as_flat};
use super::{Cpu, Packed};
use crate::Error;
use crate::problem::{Erase, Memory};

/// The operand B: a [`View`] of `T`, or a reference to [`Packed`] weights. This trait is sealed. See [`Packed`] for an
/// example.
#[diagnostic::on_unimplemented(message = "`{Self}` is not an operand B", note = "pass a `View`, or a `&Packed`")]
pub trait Weights<T>: SealedWeights<T> {}

pub(crate) trait SealedWeights<T> {
    /// The address and the layout, if this is a view with two flat modes.
    fn as_flat(&self) -> Option<Flat<T>>;
    fn operand(&self, cpu: &Cpu, dtype: Dtype) -> Result<Operand, Error>;
}

impl<T, L: Layout> Weights<T> for View<'_, T, L> {}

impl<T, L: Layout> SealedWeights<T> for View<'_, T, L> {
    #[inline(always)]
    fn as_flat(&self) -> Option<Flat<T>> {
        as_flat(*self)
    }

    #[inline(always)]
    fn operand(&self, _: &Cpu, dtype: Dtype) -> Result<Operand, Error> {
        Operand::new("B", (self.as_ptr(), dtype), self.layout(), 2)
    }
}

impl<T: Element> Weights<T> for &Packed<T> {}

impl<T: Element> SealedWeights<T> for &Packed<T> {
    #[inline(always)]
    fn as_flat(&self) -> Option<Flat<T>> {
        None
    }

    fn operand(&self, cpu: &Cpu, _: Dtype) -> Result<Operand, Error> {
        Packed::operand(self, cpu)
    }
}

/// A bias or a residual for a product that is summed in `T`: a [`View`] of any [`Element`] that is, or `()` for none.
/// This trait is sealed. See [`Activation`](crate::Activation) for an example.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be added to sums of `{T}` on the CPU",
    note = "a bias or a residual is a `View` whose elements are summed in `{T}`"
)]
pub trait Addend<T>: Erase<HostMemory<T>> {}

/// Host memory, as the CPU's kernels with accumulators of `T` read it.
pub(crate) struct HostMemory<T>(PhantomData<T>);

impl<T> Memory for HostMemory<T> {
    type Matrix<'a> = Operand;
}

impl<T> Addend<T> for () {}

impl<T: Element, L: Layout> Addend<T::Sum> for View<'_, T, L> {}

impl<T: Element, L: Layout> Erase<HostMemory<T::Sum>> for View<'_, T, L> {
    fn erase(&self, name: &str) -> Result<Option<Operand>, Error> {
        Operand::new(name, (self.as_ptr(), T::DTYPE), self.layout(), 1).map(Some)
    }
}

/// The closure of a product that is summed in `T`, or `()` for none. This trait is sealed. See
/// [`Gemm::map`](crate::Gemm::map) for an example.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be applied to sums of `{T}`",
    note = "the closure is a `Fn({T}, [usize; 3]) -> {T} + Sync`"
)]
pub trait Map<T>: SealedMap<T> {}

pub(crate) trait SealedMap<T>: Sync {
    const IS_SOME: bool;

    /// Applies the closure to elements that run along a mode from `place`.
    fn apply(&self, values: &mut [T], place: [usize; 3], mode: usize);
}

impl<T> Map<T> for () {}

impl<T> SealedMap<T> for () {
    const IS_SOME: bool = false;

    fn apply(&self, _: &mut [T], _: [usize; 3], _: usize) {}
}

impl<T: Copy, F: Fn(T, [usize; 3]) -> T + Sync> Map<T> for F {}

impl<T: Copy, F: Fn(T, [usize; 3]) -> T + Sync> SealedMap<T> for F {
    const IS_SOME: bool = true;

    fn apply(&self, values: &mut [T], [row, column, batch]: [usize; 3], mode: usize) {
        let values = values.iter_mut().enumerate();
        match mode {
            0 => values.for_each(|(index, value)| *value = self(*value, [row + index, column, batch])),
            _ => values.for_each(|(index, value)| *value = self(*value, [row, column + index, batch])),
        }
    }
}
