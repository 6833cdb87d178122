//! The handles through which a kernel reads its inputs.

use std::marker::PhantomData;

use super::array::{Array, Col, Index, IntoArray, IntoIndex, Mat, Row, bits_of};
use super::element::{Literal, Stored};
use super::ir::{COLUMNS, Shape};
use super::output::Out;
use super::place::{Along, Selection, extents};
use super::shape::{self, Broadcast, Extents};
use super::trace::{Handle, TensorHandle};

/// A parameter that a kernel reads: a batch of matrices, with the modes (row, column, matrix). A view with two modes is
/// one matrix, and a view with one mode is one row.
///
/// Any index is safe. Elements outside the operand read as zeros, or as the value given to [`padded`](Tiles::padded).
/// See [`Array::mma`] for an example.
#[derive(Clone, Copy, Debug)]
pub struct In<E> {
    pub(super) tensor: TensorHandle,
    pub(super) element: PhantomData<E>,
}

/// One matrix of an input, cut into tiles of `M` rows and `N` columns. See [`Array::mma`] for an example.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Tiles<E, const M: usize, const N: usize> {
    tensor: TensorHandle,
    batch: Handle,
    /// The bits of an element that is outside.
    padding: u32,
    /// The first row, and the row after the last.
    window: Option<[Index; 2]>,
    has_whole_rows: bool,
    element: PhantomData<E>,
}

/// The shape of the elements at rows and columns with these types.
type Gathered<Rows, Columns> =
    <<Rows as IntoArray<i32>>::Shape as Broadcast<<Columns as IntoArray<i32>>::Shape>>::Output;

impl<E: Stored> In<E> {
    extents!();

    /// The tiles of the matrix with this number. See [`Array::mma`] for an example.
    #[track_caller]
    pub fn tiles<const M: usize, const N: usize>(self, matrix: impl IntoIndex) -> Tiles<E, M, N> {
        let batch = matrix.untyped().handle;
        Tiles { tensor: self.tensor, batch, padding: 0, window: None, has_whole_rows: false, element: PhantomData }
    }

    /// [`tiles`](Self::tiles) that hold whole rows, as a reduction along them needs. A launch with more than `N` columns
    /// is refused.
    ///
    /// ```
    /// use layout_kernel::prelude::*;
    ///
    /// fn softmax(y: Out<f32, 4, 8>, x: In<f32>) {
    ///     let [i, _, batch] = y.position();
    ///     let x = x.whole_rows::<4, 8>(batch).padded(f32::NEG_INFINITY).load(i, 0);
    ///     let weights = (x - x.row_max()).exp();
    ///     y.store(weights * weights.row_sum().recip());
    /// }
    ///
    /// let (kernel, x, mut y) = (Kernel::new(softmax)?, [1.0; 9], [0.0; 9]);
    /// kernel.run(&Cpu::new(), (ViewMut::new(&mut y, layout!(2:1))?, View::new(&x, layout!(2:1))?))?;
    /// assert_eq!(y[..2], [0.5, 0.5]);
    /// assert!(kernel.run(&Cpu::new(), (ViewMut::new(&mut y, layout!(9:1))?, View::new(&x, layout!(9:1))?)).is_err());
    /// # Ok::<(), layout_kernel::Error>(())
    /// ```
    #[track_caller]
    pub fn whole_rows<const M: usize, const N: usize>(self, matrix: impl IntoIndex) -> Tiles<E, M, N> {
        self.tensor.limit(COLUMNS, N);
        Tiles { has_whole_rows: true, ..self.tiles(matrix) }
    }

    /// The tile at the same place as this run's tile of `output`. See [`Array`] for an example.
    #[track_caller]
    pub fn tile_under<Other: Stored, const M: usize, const N: usize>(self, output: Out<Other, M, N>) -> Mat<E, M, N> {
        let [i, j, batch] = output.position();
        self.tiles(batch).load(i, j)
    }

    /// Tile `j` of a vector, such as a bias, as a row. [`t`](Array::t) makes it a column.
    ///
    /// ```
    /// use layout_kernel::prelude::*;
    ///
    /// fn add_bias(y: Out<f32, 8, 64>, bias: In<f32>) {
    ///     let [_, j, _] = y.position();
    ///     y.store(y.load() + bias.row::<64>(j));
    /// }
    ///
    /// let mut y = [1.0; 4];
    /// let bias = View::new(&[10.0, 20.0], layout!(2:1))?;
    /// Kernel::new(add_bias)?.run(&Cpu::new(), (ViewMut::new(&mut y, layout!((2, 2):(2, 1)))?, bias))?;
    /// assert_eq!(y, [11.0, 21.0, 11.0, 21.0]);
    /// # Ok::<(), layout_kernel::Error>(())
    /// ```
    #[track_caller]
    pub fn row<const N: usize>(self, j: impl IntoIndex) -> Row<E, N> {
        self.tensor.limit(super::ir::ROWS, 1);
        self.tiles::<1, N>(0_i32).load(0_i32, j).into_row()
    }

    /// The elements at `row` and `column` of a matrix. Each is an index or an array of them, and the two broadcast.
    ///
    /// ```
    /// use layout_kernel::prelude::*;
    ///
    /// /// `y[i] = scores[i, labels[i]]`.
    /// fn pick(y: Out<f32, 8, 1>, scores: In<f32>, labels: In<i32>) {
    ///     let [i, _, _] = y.position();
    ///     y.store(scores.get(Col::<_, 8>::iota(i * 8), labels.row::<8>(i).t(), 0));
    /// }
    ///
    /// let mut y = [0.0; 2];
    /// let (scores, labels) = (View::new(&[1.0, 2.0, 3.0, 4.0], layout!((2, 2):(2, 1)))?, View::new(&[1, 0], layout!(2:1))?);
    /// Kernel::new(pick)?.run(&Cpu::new(), (ViewMut::new(&mut y, layout!((2, 1):(1, 1)))?, scores, labels))?;
    /// assert_eq!(y, [2.0, 3.0]);
    /// # Ok::<(), layout_kernel::Error>(())
    /// ```
    #[track_caller]
    pub fn get<Rows: IntoArray<i32, Shape: Broadcast<Columns::Shape>>, Columns: IntoArray<i32>>(
        self,
        row: Rows,
        column: Columns,
        matrix: impl IntoIndex,
    ) -> Array<E, Gathered<Rows, Columns>> {
        let selection = Selection {
            tensor: self.tensor,
            rows: Along::Each(row.untyped().handle),
            columns: Along::Each(column.untyped().handle),
            batch: matrix.untyped().handle,
        };
        Array::from_handle(selection.load(E::TYPE, <Gathered<Rows, Columns> as Extents>::SHAPE, 0))
    }
}

impl<E: Stored, const M: usize, const N: usize> Tiles<E, M, N> {
    const SHAPE: Shape = shape::Mat::<M, N>::SHAPE;

    /// The same tiles, in which elements outside the operand read as `value`. See [`In::whole_rows`] for an example.
    #[track_caller]
    pub fn padded(self, value: impl Literal<E>) -> Self {
        Self { padding: bits_of(value), ..self }
    }

    /// The tiles of the rows from `start` to just below `end`, such as one of several packed sequences. Rows are then counted
    /// from `start`, and all others are outside. A window of a window lies within both, and is empty if
    /// `start` is negative.
    ///
    /// ```
    /// use layout_kernel::prelude::*;
    ///
    /// /// Sums each sequence, of up to 8 rows.
    /// fn totals(y: Out<f32, 1, 4>, x: In<f32>, starts: In<i32>) {
    ///     let [sequence, j, _] = y.position();
    ///     let x = x.tiles::<8, 4>(0).window(starts.get(0, sequence, 0), starts.get(0, sequence + 1, 0));
    ///     y.store(x.load(0, j).column_sum());
    /// }
    ///
    /// let mut y = [0.0; 2];
    /// let (x, starts) = (View::new(&[1.0, 2.0, 4.0], layout!((3, 1):(1, 1)))?, View::new(&[0, 2, 3], layout!(3:1))?);
    /// Kernel::new(totals)?.run(&Cpu::new(), (ViewMut::new(&mut y, layout!((2, 1):(1, 1)))?, x, starts))?;
    /// assert_eq!(y, [3.0, 4.0]);
    /// # Ok::<(), layout_kernel::Error>(())
    /// ```
    #[track_caller]
    pub fn window(self, start: impl IntoIndex, end: impl IntoIndex) -> Self {
        let (start, end) = (Index::splat(start), Index::splat(end));
        let window = match self.window {
            Some([outer_start, outer_end]) => {
                // The sums stop at `i32::MAX`, and do not wrap.
                let room = i32::MAX - outer_start.max(0_i32);
                let [inner_start, inner_end] = [start.clamp(0_i32, room), end.clamp(0_i32, room)];
                let (inner_start, inner_end) = (outer_start + inner_start, outer_start + inner_end);
                [inner_start, start.lt(0_i32).select(inner_start, inner_end.min(outer_end))]
            }
            None => [start, end],
        };
        Self { window: Some(window), ..self }
    }

    /// Tile `(i, j)`, whose first element is at row `i * M` and column `j * N`. Those products wrap, as all arithmetic on
    /// indices does.
    ///
    /// If `i` or `j` is a position or a loop's counter, the kernel goes through that mode tile by tile. A launch is then
    /// refused unless the modes that it is combined with have the same extent. See [`Array::mma`] for an example.
    #[track_caller]
    pub fn load(self, i: impl IntoIndex, j: impl IntoIndex) -> Mat<E, M, N> {
        let rows = match self.window {
            Some(_) => self.rows_from(Index::splat(i) * M),
            None => Along::Tile(i.untyped().handle),
        };
        self.select(rows, self.tile_of_columns(j))
    }

    /// The tile whose first element is at any row and column. It implies nothing about the number of either.
    ///
    /// ```
    /// use layout_kernel::prelude::*;
    ///
    /// fn differences(y: Out<f32, 1, 64>, x: In<f32>) {
    ///     let [i, j, batch] = y.position();
    ///     let x = x.tiles::<1, 64>(batch);
    ///     y.store(x.load_at(i, j * 64 + 1) - x.load_at(i, j * 64));
    /// }
    ///
    /// let (x, mut y) = (View::new(&[1.0, 4.0, 9.0], layout!(3:1))?, [0.0; 2]);
    /// Kernel::new(differences)?.run(&Cpu::new(), (ViewMut::new(&mut y, layout!(2:1))?, x))?;
    /// assert_eq!(y, [3.0, 5.0]);
    /// # Ok::<(), layout_kernel::Error>(())
    /// ```
    #[track_caller]
    pub fn load_at(self, row: impl IntoIndex, column: impl IntoIndex) -> Mat<E, M, N> {
        self.select(self.rows_from(Index::splat(row)), Along::From(column.untyped().handle))
    }

    /// Tile `j` of each of these rows.
    ///
    /// ```
    /// use layout_kernel::prelude::*;
    ///
    /// fn embed(y: Out<f32, 8, 64>, table: In<f32>, tokens: In<i32>) {
    ///     let [i, j, _] = y.position();
    ///     y.store(table.tiles::<8, 64>(0).gather(tokens.row::<8>(i).t(), j));
    /// }
    ///
    /// let mut y = [9.0; 4];
    /// let (table, tokens) = (View::new(&[1.0, 2.0, 3.0, 4.0], layout!((2, 2):(2, 1)))?, View::new(&[1, -7], layout!(2:1))?);
    /// Kernel::new(embed)?.run(&Cpu::new(), (ViewMut::new(&mut y, table.layout())?, table, tokens))?;
    /// assert_eq!(y, [3.0, 4.0, 0.0, 0.0]);
    /// # Ok::<(), layout_kernel::Error>(())
    /// ```
    #[track_caller]
    pub fn gather(self, rows: Col<i32, M>, j: impl IntoIndex) -> Mat<E, M, N> {
        let rows = match self.window {
            Some([start, end]) => {
                let rows = rows + start;
                rows.keep(rows.ge(start) & rows.lt(end), -1_i32)
            }
            None => rows,
        };
        self.select(Along::Each(rows.handle), self.tile_of_columns(j))
    }

    #[track_caller]
    fn rows_from(self, row: Index) -> Along {
        match self.window {
            Some([start, end]) => Along::Window { first: (start + row).handle, start: start.handle, end: end.handle },
            None => Along::From(row.handle),
        }
    }

    #[track_caller]
    fn tile_of_columns(self, j: impl IntoIndex) -> Along {
        let j = j.untyped().handle;
        if self.has_whole_rows { Along::TileOfWhole(j) } else { Along::Tile(j) }
    }

    #[track_caller]
    fn select(self, rows: Along, columns: Along) -> Mat<E, M, N> {
        let selection = Selection { tensor: self.tensor, rows, columns, batch: self.batch };
        Array::from_handle(selection.load(E::TYPE, Self::SHAPE, self.padding))
    }
}
