//! What a product on the CPU takes as B, as a bias or a residual, and as a closure.

#![expect(private_bounds, reason = "a private supertrait hides its items from other crates, even behind a bound")]

use std::marker::PhantomData;

use layout_kernel::Dtype;
use layout_types::prelude::*;

use super::element::{Element, dtype_of};
use super::operands::matrix::Position;
use super::operands::number::Number;
use super::operands::operand::Operand;
use super::operands::problem::Direction;
use super::shortcut::FlatView;
use super::{Cpu, Packed, Quantised};
use crate::problem::{Epilogue, Erase, EraseOperands, Memory, Operands};
use crate::{Applied, CustomEpilogue, Error, Gemm};

/// The operand B: a [`View`] of `T`, or a reference to [`Packed`] or [`Quantised`] weights. A reference to a slice,
/// an array or a `Vec` of such weights is a batch. This trait is sealed. See [`Packed`] for an example.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an operand B",
    note = "pass a `View`, a `&Packed`, a `&Quantised`, or a slice of `Packed` or of `Quantised`"
)]
pub trait Weights<T>: SealedWeights<T> {}

pub(crate) trait SealedWeights<T> {
    /// Whether this is a batch whose matrices are operands of their own. [`operand`](Self::operand) has only its shape.
    /// A constant would rule out `dyn Weights`.
    #[inline(always)]
    fn is_slice(&self) -> bool {
        false
    }

    /// `None` unless this is a view with two flat modes.
    fn as_flat(&self) -> Option<FlatView<T>>;
    fn operand(&self, cpu: &Cpu, dtype: Dtype) -> Result<Operand, Error>;

    /// In a slice, the weights for this place in the batch.
    fn matrix(&self, _place: usize, cpu: &Cpu, dtype: Dtype) -> Result<Operand, Error> {
        self.operand(cpu, dtype)
    }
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

/// Each row is a slice of weights, or a type that holds one, and after `=>` the type that they count as.
macro_rules! slices_of_weights {
    ($([$($generics:tt)*] $slice:ty => $element:ty;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> Weights<$element> for &$slice {}

        impl<$($generics)*> SealedWeights<$element> for &$slice {
            #[inline(always)]
            fn is_slice(&self) -> bool {
                true
            }

            fn as_flat(&self) -> Option<FlatView<$element>> {
                None
            }

            fn operand(&self, cpu: &Cpu, dtype: Dtype) -> Result<Operand, Error> {
                check_slice(self.iter().map(|weights| weights.shape()))?;
                let mut first = self.matrix(0, cpu, dtype)?;
                first.batch.size = self.len();
                Ok(first)
            }

            fn matrix(&self, place: usize, cpu: &Cpu, dtype: Dtype) -> Result<Operand, Error> {
                SealedWeights::operand(&&self[place], cpu, dtype)
            }
        }
    )*};
}

slices_of_weights! {
    [T: Element] [Packed<T>] => T;
    [T: Element] Vec<Packed<T>> => T;
    [T: Element, const N: usize] [Packed<T>; N] => T;
    [] [Quantised] => f32;
    [] Vec<Quantised> => f32;
    [const N: usize] [Quantised; N] => f32;
}

/// Checks that a slice has weights, and that they all have the same K and N.
fn check_slice(shapes: impl Iterator<Item = [usize; 2]>) -> Result<(), Error> {
    let mut shapes = shapes.enumerate();
    let (_, first @ [k, n]) = shapes.next().ok_or_else(|| Error::Shape("B is a slice with no weights".into()))?;
    let Some((place, [rows, columns])) = shapes.find(|&(_, shape)| shape != first) else { return Ok(()) };
    Err(Error::Shape(format!(
        "B's first matrix is {k}x{n}, but matrix {place} is {rows}x{columns}: a batch has one shape"
    )))
}

/// A bias or a residual for a product whose epilogue is in `T`: a [`View`] of any [`Element`] whose `Sum` is `T`, or `()`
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
        Operand::or_row(name, self.as_ptr(), dtype_of::<T>(), self.layout()).map(Some)
    }
}

impl<Bias, Residual, F, Options> Gemm<Bias, Residual, F, Options> {
    /// The epilogue, if its arithmetic is defined in the type `T`. Shapes are not checked yet.
    #[inline(always)]
    pub(super) fn epilogue_in<M: Memory, T: Number>(&self) -> Result<Epilogue<M::Matrix<'_>, T>, Error>
    where
        Bias: Erase<M>,
        Residual: Erase<M>,
    {
        if T::IS_COMPLEX { self.check_complex() } else { self.check_real(dtype_of::<T>()) }?;
        self.erase_epilogue::<M, T>(T::from_complex)
    }
}

/// What is applied last in a product whose epilogue is in `T`: a closure, for `f32` also an [`Applied`] epilogue, or `()`
/// for none. This trait is sealed. See [`Gemm::map`](crate::Gemm::map) for an example.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be applied to sums of `{T}`",
    note = "the closure is a `Fn({T}, [usize; 3]) -> {T} + Sync`",
    note = "a `CustomEpilogue` needs a C of `f32`, `f16` or `bf16`, and operands that are `View`s of those types"
)]
pub trait Map<T>: SealedMap<T> {}

pub(crate) trait SealedMap<T>: Sync {
    const IS_SOME: bool;

    /// Applies the closure to elements of C that follow one another in `direction`, from `first` on.
    fn apply(&self, _values: &mut [T], _first: Position, _direction: Direction) {}

    /// The epilogue that stands in the closure's place, if any. Only `f32` has one.
    #[inline(always)]
    fn custom(&self) -> Option<&CustomEpilogue> {
        None
    }

    /// Those of the [`custom`](Self::custom) epilogue.
    #[inline(always)]
    fn operands(&self) -> Result<Operands<Operand>, Error> {
        Ok(Operands::default())
    }
}

#[diagnostic::do_not_recommend]
impl<T> Map<T> for () {}

impl<T> SealedMap<T> for () {
    const IS_SOME: bool = false;
}

/// Only `f32`. An impl of `Map<f32>` would make the compiler infer that type, and then report a mismatch without the advice.
trait IsF32 {}

impl IsF32 for f32 {}

#[diagnostic::do_not_recommend]
impl<T: IsF32, Tuple: EraseOperands<HostMemory<f32>> + Sync> Map<T> for Applied<Tuple> {}

impl<T: IsF32, Tuple: EraseOperands<HostMemory<f32>> + Sync> SealedMap<T> for Applied<Tuple> {
    const IS_SOME: bool = true;

    #[inline(always)]
    fn custom(&self) -> Option<&CustomEpilogue> {
        Some(&self.function)
    }

    #[inline(always)]
    fn operands(&self) -> Result<Operands<Operand>, Error> {
        self.erase::<HostMemory<f32>>()
    }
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
