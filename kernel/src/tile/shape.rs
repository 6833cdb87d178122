//! The shapes of [`Array`](super::Array)s, as types, and how they broadcast.
//!
//! Kernels name the aliases, such as [`Mat<E, M, N>`](super::Mat). A function that is generic over all four takes an
//! `Array<E, S>` with `S: Shape`.

#![expect(private_bounds, reason = "a private supertrait seals the trait")]

use super::ir;

/// `M` rows and `N` columns. See [`Broadcast`] for an example.
#[derive(Clone, Copy, Debug)]
pub enum Mat<const M: usize, const N: usize> {}

/// One element for each of `M` rows. See [`Broadcast`] for an example.
#[derive(Clone, Copy, Debug)]
pub enum Col<const M: usize> {}

/// One element for each of `N` columns. See [`Broadcast`] for an example.
#[derive(Clone, Copy, Debug)]
pub enum Row<const N: usize> {}

/// One element. See [`Broadcast`] for an example.
#[derive(Clone, Copy, Debug)]
pub enum Scalar {}

/// One of the four shapes. This trait is sealed.
///
/// ```
/// use layout_kernel::prelude::*;
///
/// fn leaky_relu<S: Shape>(x: Array<f32, S>) -> Array<f32, S> {
///     x.max(x * 0.01)
/// }
/// fn layer(y: Out<f32, 8, 64>, x: In<f32>, shift: Scalar<f32>) {
///     y.store(leaky_relu(x.tile_under(y)) + leaky_relu(shift));
/// }
/// Kernel::new(layer)?;
/// # Ok::<(), layout_kernel::Error>(())
/// ```
pub trait Shape: Extents + Copy + Broadcast<Self, Output = Self> + BroadcastsScalars {
    /// The shape with rows and columns exchanged.
    type Transposed: Shape;
}

/// Lets generic code combine any shape with a scalar. For `Scalar` itself the bound would repeat that of [`Shape`].
#[doc(hidden)]
pub trait BroadcastsScalars: Broadcast<Scalar, Output = Self> {}

impl<S: Broadcast<Scalar, Output = S>> BroadcastsScalars for S {}

pub(super) trait Extents: 'static {
    const SHAPE: ir::Shape;
}

/// A shape that combines with `Other`, element by element. A column is repeated across, a row down, and a scalar both
/// ways. So a `Col` and a `Row` give a `Mat`.
///
/// ```
/// use layout_kernel::prelude::*;
/// use layout_kernel::tile::shape::{self, Broadcast};
///
/// fn sum<A: Shape + Broadcast<B>, B: Shape>(a: Array<i32, A>, b: Array<i32, B>) -> Array<i32, <A as Broadcast<B>>::Output> {
///     a + b
/// }
/// fn number(y: Out<i32, 2, 2>, first: Array<i32, shape::Scalar>) {
///     let rows: Array<i32, shape::Col<2>> = sum(Col::<_, 2>::iota(0) * 2, first);
///     let columns: Array<i32, shape::Row<2>> = Row::iota(0);
///     let all: Array<i32, shape::Mat<2, 2>> = sum(rows, columns);
///     y.store(all);
/// }
///
/// let mut y = [0; 4];
/// Kernel::new(number)?.run(&Cpu::new(), (ViewMut::new(&mut y, layout!((2, 2):(2, 1)))?, 10))?;
/// assert_eq!(y, [10, 11, 12, 13]);
/// # Ok::<(), layout_kernel::Error>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "cannot combine the shapes `{Self}` and `{Other}`",
    label = "their extents differ",
    note = "a `Col` has an element for each row, and a `Row` one for each column; `t()` turns one into the other"
)]
pub trait Broadcast<Other>: Extents {
    /// The shape of the result.
    type Output: Shape;
}

/// A shape that becomes `Target` when it is repeated. See [`IntoArray`](super::IntoArray) for an example.
#[diagnostic::on_unimplemented(
    message = "the shape `{Self}` does not broadcast to `{Target}`",
    label = "its extents differ",
    note = "a `Col` has an element for each row, and a `Row` one for each column; `t()` turns one into the other"
)]
pub trait Fits<Target>: Extents {}

// The compiler quotes these in its advice, so no macro writes them.
#[diagnostic::do_not_recommend]
impl<S: Extents> Fits<S> for S {}
#[diagnostic::do_not_recommend]
impl<const M: usize, const N: usize> Fits<Mat<M, N>> for Col<M> {}
#[diagnostic::do_not_recommend]
impl<const M: usize, const N: usize> Fits<Mat<M, N>> for Row<N> {}
#[diagnostic::do_not_recommend]
impl<const M: usize, const N: usize> Fits<Mat<M, N>> for Scalar {}
#[diagnostic::do_not_recommend]
impl<const M: usize> Fits<Col<M>> for Scalar {}
#[diagnostic::do_not_recommend]
impl<const N: usize> Fits<Row<N>> for Scalar {}

macro_rules! shapes {
    ($([$($extent:ident),*] $shape:ty = $rows:tt x $columns:tt, transposed $transposed:ty;)*) => {$(
        impl<$(const $extent: usize),*> Extents for $shape {
            const SHAPE: ir::Shape = ir::Shape { rows: $rows, columns: $columns };
        }

        impl<$(const $extent: usize),*> Shape for $shape {
            type Transposed = $transposed;
        }

        broadcasts!(@one [$($extent),*] $shape, $shape => $shape);
    )*};
}

/// Each line is a shape and a larger one that it is repeated to.
macro_rules! broadcasts {
    (@one [$($extent:ident),*] $left:ty, $right:ty => $output:ty) => {
        #[diagnostic::do_not_recommend]
        impl<$(const $extent: usize),*> Broadcast<$right> for $left {
            type Output = $output;
        }
    };
    ($([$($extent:ident),*] $small:ty => $large:ty;)*) => {$(
        broadcasts!(@one [$($extent),*] $small, $large => $large);
        broadcasts!(@one [$($extent),*] $large, $small => $large);
    )*};
}

shapes! {
    [M, N] Mat<M, N> = M x N, transposed Mat<N, M>;
    [M] Col<M> = M x 1, transposed Row<M>;
    [N] Row<N> = 1 x N, transposed Col<N>;
    [] Scalar = 1 x 1, transposed Scalar;
}

broadcasts! {
    [M, N] Col<M> => Mat<M, N>;
    [M, N] Row<N> => Mat<M, N>;
    [M, N] Scalar => Mat<M, N>;
    [M] Scalar => Col<M>;
    [N] Scalar => Row<N>;
}
broadcasts!(@one [M, N] Col<M>, Row<N> => Mat<M, N>);
broadcasts!(@one [M, N] Row<N>, Col<M> => Mat<M, N>);
