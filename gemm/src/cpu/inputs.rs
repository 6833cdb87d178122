//! What a product on the CPU takes as B, as a bias or a residual, and as a closure.

#![expect(private_bounds, reason = "a private supertrait hides its items from other crates, even behind a bound")]

use std::marker::PhantomData;

use layout_kernel::Dtype;
use layout_types::prelude::*;

use super::element::Element;
use super::operands::matrix::Position;
use super::operands::operand::Operand;
use super::operands::problem::Direction;
use super::shortcut::FlatView;
use super::{Cpu, Packed, Quantised};
use crate::Error;
use crate::problem::{Erase, Memory};

/// The operand B: a [`View`] of `T`, or a reference to [`Packed`] or [`Quantised`] weights. This trait is sealed. See
/// [`Packed`] for an example.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an operand B",
    note = "pass a `View`, a `&Packed` or a `&Quantised`"
)]
pub trait Weights<T>: SealedWeights<T> {}

pub(crate) trait SealedWeights<T> {
    /// `None` unless this is a view with two flat modes.
    fn as_flat(&self) -> Option<FlatView<T>>;
    fn operand(&self, cpu: &Cpu, dtype: Dtype) -> Result<Operand, Error>;
}

impl<T, L: Layout> Weights<T> for View<'_, T, L> {}

impl<T, L: Layout> SealedWeights<T> for View<'_, T, L> {
    #[inline(always)]
    fn as_flat(&self) -> Option<FlatView<T>> {
        FlatView::new(self.as_ptr(), self.layout())
    }

    #[inline(always)]
    fn operand(&self, _: &Cpu, dtype: Dtype) -> Result<Operand, Error> {
        Operand::new("B", self.as_ptr(), dtype, self.layout())
    }
}

impl<T: Element> Weights<T> for &Packed<T> {}

impl<T: Element> SealedWeights<T> for &Packed<T> {
    #[inline(always)]
    fn as_flat(&self) -> Option<FlatView<T>> {
        None
    }

    fn operand(&self, cpu: &Cpu, _: Dtype) -> Result<Operand, Error> {
        Packed::operand(self, cpu)
    }
}

impl Weights<f32> for &Quantised {}

impl SealedWeights<f32> for &Quantised {
    #[inline(always)]
    fn as_flat(&self) -> Option<FlatView<f32>> {
        None
    }

    fn operand(&self, _: &Cpu, _: Dtype) -> Result<Operand, Error> {
        Ok(Quantised::operand(self))
    }
}

/// A bias or a residual for a product that is summed in `T`: a [`View`] of any [`Element`] whose `Sum` is `T`, or `()`
/// for none. This trait is sealed. See [`Activation`](crate::Activation) for an example.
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
        Operand::or_row(name, self.as_ptr(), T::DTYPE, self.layout()).map(Some)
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

    /// Applies the closure to elements of C that follow one another in `direction`, from `first` on.
    fn apply(&self, values: &mut [T], first: Position, direction: Direction);
}

impl<T> Map<T> for () {}

impl<T> SealedMap<T> for () {
    const IS_SOME: bool = false;

    fn apply(&self, _: &mut [T], _: Position, _: Direction) {}
}

impl<T: Copy, F: Fn(T, [usize; 3]) -> T + Sync> Map<T> for F {}

impl<T: Copy, F: Fn(T, [usize; 3]) -> T + Sync> SealedMap<T> for F {
    const IS_SOME: bool = true;

    fn apply(&self, values: &mut [T], Position { row, column, batch }: Position, direction: Direction) {
        let values = values.iter_mut().enumerate();
        match direction {
            Direction::DownColumn => {
                values.for_each(|(index, value)| *value = self(*value, [row + index, column, batch]))
            }
            Direction::AlongRow => {
                values.for_each(|(index, value)| *value = self(*value, [row, column + index, batch]))
            }
        }
    }
}
