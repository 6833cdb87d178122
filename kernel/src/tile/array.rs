//! The handles of a kernel's values, and the operations that make them or change their shape.

#![expect(private_bounds, reason = "a private supertrait seals the trait")]

use std::fmt;
use std::marker::PhantomData;

use half::{bf16, f16};

use super::element::{Float, Item, Literal, LiteralBits, Number, Stored};
use super::ir::{Axis, Binary, Op, Type};
use super::shape::{self, Fits, Shape};
use super::trace::Handle;
use super::untyped::{Untyped, checked_bits};

/// A value in a kernel: elements of the type `E`, in the shape `S`. It is usually named as a [`Mat`], a [`Col`], a [`Row`]
/// or a [`Scalar`].
///
/// It is a handle, and holds no numbers. Its operations are recorded while [`Kernel::new`](crate::Kernel::new) calls the
/// kernel's function, and panic at any other time.
///
/// ```
/// use layout_kernel::prelude::*;
///
/// fn centre(y: Out<f32, 2, 4>, x: In<f32>) {
///     let x: Mat<f32, 2, 4> = x.tile_under(y);
///     let means: Col<f32, 2> = x.row_sum() / 4.0;
///     y.store(x - means);
/// }
///
/// let (x, mut y) = ([1.0, 2.0, 3.0, 6.0], [0.0; 4]);
/// Kernel::new(centre)?.run(&Cpu::new(), (ViewMut::new(&mut y, layout!(4:1))?, View::new(&x, layout!(4:1))?))?;
/// assert_eq!(y, [-2.0, -1.0, 0.0, 3.0]);
/// # Ok::<(), layout_kernel::Error>(())
/// ```
#[must_use = "an operation gives a new array, and does not change its operands"]
pub struct Array<E, S> {
    pub(super) handle: Handle,
    types: PhantomData<(E, S)>,
}

/// A tile of `M` rows and `N` columns. See [`Array`] for an example.
pub type Mat<E, const M: usize, const N: usize> = Array<E, shape::Mat<M, N>>;
/// One element for each of a tile's `M` rows. See [`Array::iota`] for an example.
pub type Col<E, const M: usize> = Array<E, shape::Col<M>>;
/// One element for each of a tile's `N` columns. See [`Array::iota`] for an example.
pub type Row<E, const N: usize> = Array<E, shape::Row<N>>;
/// One element. As a kernel's parameter, it takes an `f32`, an `i32` or a `bool`. See [`Shape`] for an example.
pub type Scalar<E> = Array<E, shape::Scalar>;
/// A position, an extent or a count. Its arithmetic wraps, `a / 0` is 0, and `a % 0` is `a`. See
/// [`range`](super::range) for an example.
pub type Index = Scalar<i32>;

impl<E, S> Clone for Array<E, S> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<E, S> Copy for Array<E, S> {}

impl<E: Item, S: Shape> fmt::Debug for Array<E, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Array<{}, {}>", E::TYPE, S::SHAPE)
    }
}

/// An [`Array`] of `E`, or a [`Literal`] that stands for a scalar one. This trait is sealed.
///
/// ```
/// use layout_kernel::prelude::*;
/// use layout_kernel::tile::shape::{self, Fits};
/// use layout_kernel::tile::{IntoArray, IntoIndex};
///
/// /// Takes a constant or an array of any shape that fits, and any kind of index.
/// fn from_row(start: impl IntoIndex, value: impl IntoArray<f32, Shape: Fits<shape::Mat<2, 2>>>) -> Mat<f32, 2, 2> {
///     Mat::splat(value).keep(Col::<_, 2>::iota(0).ge(start), 0.0)
/// }
/// fn steps(y: Out<f32, 2, 2>) {
///     y.store(from_row(1, 10.0) + from_row(y.rows() - 2, Row::<_, 2>::iota(1).cast::<f32>()));
/// }
///
/// let mut y = [0.0; 4];
/// Kernel::new(steps)?.run(&Cpu::new(), (ViewMut::new(&mut y, layout!((2, 2):(2, 1)))?,))?;
/// assert_eq!(y, [1.0, 2.0, 11.0, 12.0]);
/// # Ok::<(), layout_kernel::Error>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "expected elements of the type `{E}`, found `{Self}`",
    label = "not an array or a constant of `{E}`",
    note = "convert an array with `cast::<{E}>()`; write floats as `1.0` and integers as `1`"
)]
pub trait IntoArray<E>: Recorded<E> + Copy {
    /// Its shape.
    type Shape: Shape;
}

pub(super) trait Recorded<E> {
    #[track_caller]
    fn untyped(self) -> Untyped;
}

impl<E: Item, S: Shape> Recorded<E> for Array<E, S> {
    fn untyped(self) -> Untyped {
        Untyped { handle: self.handle, ty: E::TYPE, shape: S::SHAPE }
    }
}

#[diagnostic::do_not_recommend]
impl<E: Item, S: Shape> IntoArray<E> for Array<E, S> {
    type Shape = S;
}

#[track_caller]
pub(super) fn bits_of<E: Item>(literal: impl Literal<E>) -> u32 {
    checked_bits(LiteralBits::<E>::bits(literal), &literal, E::TYPE)
}

macro_rules! literals {
    ($([$($generics:tt)*] $literal:ty => $element:ty;)*) => {$(
        impl<$($generics)*> Recorded<$element> for $literal {
            fn untyped(self) -> Untyped {
                Untyped::constant(<$element as super::element::Typed>::TYPE, bits_of::<$element>(self))
            }
        }

        #[diagnostic::do_not_recommend]
        impl<$($generics)*> IntoArray<$element> for $literal {
            type Shape = shape::Scalar;
        }
    )*};
}

literals! {
    [E: Float] f32 => E;
    [] f16 => f16;
    [] bf16 => bf16;
    [] i32 => i32;
    [] usize => i32;
    [] bool => bool;
    [] i8 => i8;
    [] u8 => u8;
}

impl<E, S> Array<E, S> {
    pub(super) fn from_handle(handle: Handle) -> Self {
        Self { handle, types: PhantomData }
    }

    pub(super) fn typed(untyped: Untyped) -> Self {
        Self::from_handle(untyped.handle)
    }
}

impl<E: Item, S: Shape> Array<E, S> {
    /// Zeros, or `false`s. See [`mma`](Self::mma) for an example.
    #[track_caller]
    pub fn zeros() -> Self {
        Self::typed(Untyped::constant(E::TYPE, 0).broadcast(S::SHAPE))
    }

    /// A constant, a scalar, a row or a column, repeated to this shape. See [`range`](super::range) for an example.
    #[track_caller]
    pub fn splat(value: impl IntoArray<E, Shape: Fits<S>>) -> Self {
        Self::typed(value.untyped().broadcast(S::SHAPE))
    }

    /// Converts each element as Rust's `as` does. Floats are rounded to nearest, and `F8E4M3` saturates. See
    /// [`iota`](Self::iota) for an example.
    #[track_caller]
    pub fn cast<To: Stored>(self) -> Array<To, S> {
        Array::typed(self.untyped().cast(To::TYPE))
    }

    /// The transpose. As an operand of a product it costs nothing. See [`mma`](Self::mma) for an example.
    #[track_caller]
    pub fn t(self) -> Array<E, S::Transposed> {
        Array::typed(self.untyped().transposed())
    }
}

impl<const M: usize> Col<i32, M> {
    /// `first`, `first + 1` and so on, down a column.
    ///
    /// ```
    /// use layout_kernel::prelude::*;
    ///
    /// fn times_table(y: Out<f32, 2, 2>) {
    ///     let [i, j, _] = y.position();
    ///     y.store((Col::<_, 2>::iota(i * 2 + 1) * Row::<_, 2>::iota(j * 2 + 1)).cast::<f32>());
    /// }
    ///
    /// let mut y = [0.0; 6];
    /// Kernel::new(times_table)?.run(&Cpu::new(), (ViewMut::new(&mut y, layout!((2, 3):(3, 1)))?,))?;
    /// assert_eq!(y, [1.0, 2.0, 3.0, 2.0, 4.0, 6.0]);
    /// # Ok::<(), layout_kernel::Error>(())
    /// ```
    #[track_caller]
    pub fn iota(first: impl IntoIndex) -> Self {
        Self::typed(iota(Axis::Rows, <shape::Col<M> as shape::Extents>::SHAPE, first.untyped()))
    }
}

impl<const N: usize> Row<i32, N> {
    /// `first`, `first + 1` and so on, along a row. See [`Col::iota`](Array::iota) for an example.
    #[track_caller]
    pub fn iota(first: impl IntoIndex) -> Self {
        Self::typed(iota(Axis::Columns, <shape::Row<N> as shape::Extents>::SHAPE, first.untyped()))
    }
}

#[track_caller]
fn iota(axis: Axis, shape: super::ir::Shape, first: Untyped) -> Untyped {
    Untyped::source(Op::Iota(axis), Type::I32, shape).binary(Binary::Add, first)
}

/// An [`Index`], an `i32` or a `usize`. This trait is sealed. See [`IntoArray`] for an example.
#[diagnostic::on_unimplemented(
    message = "expected an index, found `{Self}`",
    note = "give an `Index`, an `i32` or a `usize`"
)]
pub trait IntoIndex: IntoArray<i32, Shape = shape::Scalar> {}

#[diagnostic::do_not_recommend]
impl<T: IntoArray<i32, Shape = shape::Scalar>> IntoIndex for T {}

impl<E: Item, const N: usize> Mat<E, 1, N> {
    /// The one row, which broadcasts as a [`Row`].
    ///
    /// ```
    /// use layout_kernel::prelude::*;
    ///
    /// fn outer_product(y: Out<f32, 2, 2>, column: In<f32>, row: In<f32>) {
    ///     let [i, j, _] = y.position();
    ///     y.store(column.tiles::<2, 1>(0).load(i, 0).into_col() * row.tiles::<1, 2>(0).load(0, j).into_row());
    /// }
    ///
    /// let (column, row) = (View::new(&[1.0, 10.0], layout!((2, 1):(1, 1)))?, View::new(&[2.0, 3.0], layout!(2:1))?);
    /// let mut y = [0.0; 4];
    /// Kernel::new(outer_product)?.run(&Cpu::new(), (ViewMut::new(&mut y, layout!((2, 2):(2, 1)))?, column, row))?;
    /// assert_eq!(y, [2.0, 3.0, 20.0, 30.0]);
    /// # Ok::<(), layout_kernel::Error>(())
    /// ```
    pub fn into_row(self) -> Row<E, N> {
        Array::from_handle(self.handle)
    }
}

impl<E: Item, const M: usize> Mat<E, M, 1> {
    /// The one column, which broadcasts as a [`Col`]. See [`into_row`](Array::into_row) for an example.
    pub fn into_col(self) -> Col<E, M> {
        Array::from_handle(self.handle)
    }
}

macro_rules! reductions {
    ($($name:ident: $operator:ident along $($axis:ident),* => $result:ty, $doc:literal;)*) => {$(
        #[doc = concat!($doc, " See [`sum`](Array::sum) for an example.")]
        #[track_caller]
        pub fn $name(self) -> $result
        where
            E: Number,
        {
            Array::typed(self.untyped().reduce(Binary::$operator, &[$(Axis::$axis),*]))
        }
    )*};
}

/// Reductions. They include a tile's padding, so load it [`padded`](super::Tiles::padded) with a value that changes
/// nothing. A NaN makes its minimum or maximum NaN. The order of a sum depends on the target, but not on the run.
impl<E: Item, const M: usize, const N: usize> Mat<E, M, N> {
    reductions! {
        row_sum: Add along Columns => Col<E, M>, "The sum of each row.";
        row_min: Min along Columns => Col<E, M>, "The least element of each row.";
        row_max: Max along Columns => Col<E, M>, "The greatest element of each row.";
        column_sum: Add along Rows => Row<E, N>, "The sum of each column.";
        column_min: Min along Rows => Row<E, N>, "The least element of each column.";
        column_max: Max along Rows => Row<E, N>, "The greatest element of each column.";
    }
}

impl<E: Item, S: Shape> Array<E, S> {
    /// The sum of all elements.
    ///
    /// ```
    /// use layout_kernel::prelude::*;
    ///
    /// /// Each digit of a result is one reduction of the matrix.
    /// fn summarise(rows: Out<i32, 2, 1>, columns: Out<i32, 1, 2>, all: Out<i32, 1, 1>, x: In<i32>) {
    ///     let x = x.tiles::<2, 2>(0).load(0, 0);
    ///     rows.store(100 * x.row_sum() + 10 * x.row_min() + x.row_max());
    ///     columns.store(100 * x.column_sum() + 10 * x.column_min() + x.column_max());
    ///     all.store(100 * x.sum() + 10 * x.least() + x.greatest());
    /// }
    ///
    /// let (mut rows, mut columns, mut all) = ([0; 2], [0; 2], [0]);
    /// let arguments = (
    ///     ViewMut::new(&mut rows, layout!((2, 1):(1, 1)))?,
    ///     ViewMut::new(&mut columns, layout!(2:1))?,
    ///     ViewMut::new(&mut all, layout!(1:1))?,
    ///     View::new(&[0, 1, 2, 4], layout!((2, 2):(2, 1)))?,
    /// );
    /// Kernel::new(summarise)?.run(&Cpu::new(), arguments)?;
    /// assert_eq!((rows, columns, all), ([101, 624], [202, 514], [704]));
    /// # Ok::<(), layout_kernel::Error>(())
    /// ```
    #[track_caller]
    pub fn sum(self) -> Scalar<E>
    where
        E: Number,
    {
        Array::typed(self.untyped().reduce(Binary::Add, &Axis::BOTH))
    }

    reductions! {
        least: Min along Rows, Columns => Scalar<E>, "The least of all elements.";
        greatest: Max along Rows, Columns => Scalar<E>, "The greatest of all elements.";
    }
}

impl<S: Shape> Array<bool, S> {
    /// Whether some element is true. See [`if_else`](Self::if_else) for an example.
    #[track_caller]
    pub fn any(self) -> Scalar<bool> {
        self.cast::<i32>().greatest().ne(0)
    }

    /// Whether every element is true. See [`then`](Self::then) for an example.
    #[track_caller]
    pub fn all(self) -> Scalar<bool> {
        self.cast::<i32>().least().ne(0)
    }
}
