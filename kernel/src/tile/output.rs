//! The handles through which a kernel writes its outputs.

use std::marker::PhantomData;

use super::array::{Array, Index, IntoArray, IntoIndex, Mat, Recorded, bits_of};
use super::element::{Literal, Stored};
use super::ir::{BATCH, COLUMNS, Op, ROWS, Shape, Type};
use super::place::{Along, Selection, extents};
use super::shape::{self, Extents, Fits};
use super::trace::TensorHandle;
use super::untyped::Untyped;

/// A parameter that a kernel writes: a batch of matrices, cut into tiles of `M` rows and `N` columns.
///
/// The kernel runs once for each tile, and reaches no other. So it cannot race. All of a kernel's outputs must have the
/// same number of tiles along each mode.
///
/// ```
/// use layout_kernel::prelude::*;
///
/// /// Doubles `x` in place, and gives the sums of its rows.
/// fn double(x: Out<f32, 4, 8>, sums: Out<f32, 4, 1>) {
///     let doubled = x.load() * 2.0;
///     x.store(doubled);
///     sums.store(doubled.row_sum());
/// }
///
/// let (mut x, mut sums) = ([1.0, 2.0, 3.0, 4.0], [0.0; 2]);
/// let outputs = (ViewMut::new(&mut x, layout!((2, 2):(2, 1)))?, ViewMut::new(&mut sums, layout!((2, 1):(1, 1)))?);
/// Kernel::new(double)?.run(&Cpu::new(), outputs)?;
/// assert_eq!((x, sums), ([2.0, 4.0, 6.0, 8.0], [6.0, 14.0]));
/// # Ok::<(), layout_kernel::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Out<E, const M: usize, const N: usize> {
    pub(super) tensor: TensorHandle,
    pub(super) element: PhantomData<E>,
}

/// An output of which each run owns `M` whole rows, however long they are. It writes them a tile at a time.
///
/// ```
/// use layout_kernel::prelude::*;
///
/// /// Subtracts each row's greatest element, in two passes.
/// fn shift(y: OutRows<f32, 2>, x: In<f32>) {
///     let [i, _, batch] = y.position();
///     let (columns, steps) = (x.columns(), range(0, x.columns().div_ceil(4)));
///     let x = x.tiles::<2, 4>(batch);
///     let greatest = steps.fold(Col::splat(f32::MIN), |greatest, j| {
///         greatest.max(x.load(i, j).keep(Row::iota(j * 4).lt(columns), f32::MIN).row_max())
///     });
///     steps.for_each(|j| y.store(j, x.load(i, j) - greatest));
/// }
///
/// let (x, mut y) = (View::new(&[-5.0, -4.0, -3.0, -2.0, -1.0], layout!(5:1))?, [0.0; 5]);
/// Kernel::new(shift)?.run(&Cpu::new(), (ViewMut::new(&mut y, layout!(5:1))?, x))?;
/// assert_eq!(y, [-4.0, -3.0, -2.0, -1.0, 0.0]);
/// # Ok::<(), layout_kernel::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct OutRows<E, const M: usize> {
    pub(super) tensor: TensorHandle,
    pub(super) element: PhantomData<E>,
}

#[track_caller]
fn position(mode: usize) -> Index {
    Index::typed(Untyped::source(Op::Position(mode), Type::I32, Shape::SCALAR))
}

/// Tile `j` of this run's rows.
#[track_caller]
fn own_tile(tensor: TensorHandle, j: Index) -> Selection {
    let rows = Along::Tile(position(ROWS).handle);
    Selection { tensor, rows, columns: Along::Tile(j.handle), batch: position(BATCH).handle }
}

impl<E: Stored, const M: usize, const N: usize> Out<E, M, N> {
    const SHAPE: Shape = shape::Mat::<M, N>::SHAPE;

    extents!();

    /// The number of this run's tile: down, across, and in the batch. See [`Array::mma`] for an example.
    #[track_caller]
    pub fn position(self) -> [Index; 3] {
        [position(ROWS), position(COLUMNS), position(BATCH)]
    }

    /// Writes this run's tile, as far as it lies inside the output. See [`Out`] for an example.
    #[track_caller]
    pub fn store(self, tile: impl IntoArray<E, Shape: Fits<shape::Mat<M, N>>>) {
        own_tile(self.tensor, position(COLUMNS)).store(tile.untyped().broadcast(Self::SHAPE));
    }

    /// What this run's tile holds now, with zeros outside the output. See [`Out`] for an example.
    #[track_caller]
    pub fn load(self) -> Mat<E, M, N> {
        Array::from_handle(own_tile(self.tensor, position(COLUMNS)).load(E::TYPE, Self::SHAPE, 0))
    }

    /// [`load`](Self::load), with `padding` outside the output.
    ///
    /// ```
    /// use layout_kernel::prelude::*;
    ///
    /// fn subtract_greatest(x: Out<f32, 1, 8>) {
    ///     x.store(x.load() - x.load_padded(f32::MIN).row_max());
    /// }
    ///
    /// let mut x = [-3.0, -1.0];
    /// Kernel::new(subtract_greatest)?.run(&Cpu::new(), (ViewMut::new(&mut x, layout!(2:1))?,))?;
    /// assert_eq!(x, [-2.0, 0.0]);
    /// # Ok::<(), layout_kernel::Error>(())
    /// ```
    #[track_caller]
    pub fn load_padded(self, padding: impl Literal<E>) -> Mat<E, M, N> {
        Array::from_handle(own_tile(self.tensor, position(COLUMNS)).load(E::TYPE, Self::SHAPE, bits_of(padding)))
    }
}

impl<E: Stored, const M: usize> OutRows<E, M> {
    extents!();

    /// The number of this run's rows, then 0, and the number of their matrix. See [`OutRows`] for an example.
    #[track_caller]
    pub fn position(self) -> [Index; 3] {
        [position(ROWS), position(COLUMNS), position(BATCH)]
    }

    /// Writes this run's rows from column `j * N` on, as far as they lie inside the output. See [`OutRows`] for an example.
    #[track_caller]
    pub fn store<const N: usize>(self, j: impl IntoIndex, tile: Mat<E, M, N>) {
        own_tile(self.tensor, Index::splat(j)).store(tile.untyped());
    }

    /// What this run's rows hold now from column `j * N` on, with zeros outside the output.
    ///
    /// ```
    /// use layout_kernel::prelude::*;
    ///
    /// fn subtract_greatest(x: OutRows<f32, 1>) {
    ///     let steps = range(0, x.columns().div_ceil(2));
    ///     let greatest = steps.fold(Col::splat(f32::MIN), |so_far, j| so_far.max(x.load_padded::<2>(j, f32::MIN).row_max()));
    ///     steps.for_each(|j| x.store(j, x.load::<2>(j) - greatest));
    /// }
    ///
    /// let mut x = [-3.0, -1.0, -2.0];
    /// Kernel::new(subtract_greatest)?.run(&Cpu::new(), (ViewMut::new(&mut x, layout!(3:1))?,))?;
    /// assert_eq!(x, [-2.0, 0.0, -1.0]);
    /// # Ok::<(), layout_kernel::Error>(())
    /// ```
    #[track_caller]
    pub fn load<const N: usize>(self, j: impl IntoIndex) -> Mat<E, M, N> {
        Array::from_handle(own_tile(self.tensor, Index::splat(j)).load(E::TYPE, shape::Mat::<M, N>::SHAPE, 0))
    }

    /// [`load`](Self::load), with `padding` outside the output. See [`load`](Self::load) for an example.
    #[track_caller]
    pub fn load_padded<const N: usize>(self, j: impl IntoIndex, padding: impl Literal<E>) -> Mat<E, M, N> {
        let shape = shape::Mat::<M, N>::SHAPE;
        Array::from_handle(own_tile(self.tensor, Index::splat(j)).load(E::TYPE, shape, bits_of(padding)))
    }
}
