//! The one layout in which kernels take matrices, (rows, columns, batch), and how a caller's layouts are cast to it.

use layout_types::prelude::*;
use layout_types::typenum::{U0, U1, U2};

use crate::problem::{Shape, wrong_rank};
use crate::{Error, Matrix};

/// Matrices with any strides: (rows, columns, batch).
pub(crate) type Batch = Layout!((?, ?, ?):(?, ?, ?));

/// The modes of a [`Batch`].
pub(crate) const ROWS: usize = 0;
pub(crate) const COLUMNS: usize = 1;
pub(crate) const BATCH: usize = 2;

/// [`ROWS`] for [`COLUMNS`], and the reverse.
pub(crate) fn other_mode(mode: usize) -> usize {
    ROWS + COLUMNS - mode
}

pub(crate) fn extents(batch: Batch) -> [i64; 3] {
    let shape = batch.shape();
    [shape.head().0, shape.tail().head().0, shape.tail().tail().head().0]
}

pub(crate) fn strides(batch: Batch) -> [i64; 3] {
    let stride = batch.stride();
    [stride.head().0, stride.tail().head().0, stride.tail().tail().head().0]
}

/// The shape with these extents, none of which is negative.
pub(crate) fn shape_of(extents: [i64; 3]) -> Shape {
    let [rows, columns, batch] = extents.map(|extent| extent as usize);
    Shape { rows, columns, batch }
}

pub(crate) fn batch_of(extents: [i64; 3], strides: [i64; 3]) -> Result<Batch, Error> {
    let [rows, columns, count] = extents;
    let [row_stride, column_stride, batch_stride] = strides;
    Ok(try_layout!(({rows}, {columns}, {count}):({row_stride}, {column_stride}, {batch_stride}))?)
}

pub(crate) fn transposed(batch: Batch) -> Batch {
    batch.select::<(U1, U0, U2)>()
}

/// The layout of the operand `name` as a batch. It must have two or three modes, none of them nested.
pub(crate) fn as_batch<L: Layout>(name: &str, layout: L) -> Result<Batch, Error> {
    let batch = match L::RANK {
        2 => layout.try_cast::<Matrix>().map(|matrix| matrix.append(layout!(1:0)).cast()),
        _ => layout.try_cast(),
    };
    batch.map_err(|_| wrong_rank(name, &layout))
}

/// [`as_batch`], except that a layout with one mode makes a row.
pub(crate) fn row_or_batch(name: &str, layout: impl Layout) -> Result<Batch, Error> {
    match layout.try_cast::<Layout!(?:?)>() {
        Ok(vector) => batch_of([1, vector.shape().0, 1], [0, vector.stride().0, 0]),
        Err(_) => as_batch(name, layout),
    }
}

/// `batch` with the extents `full`. A mode whose extent changes gets a stride of 0, and so is repeated.
pub(crate) fn broadcast(batch: Batch, full: [i64; 3]) -> Result<Batch, Error> {
    let stride = |mode: usize| if extents(batch)[mode] == full[mode] { strides(batch)[mode] } else { 0 };
    batch_of(full, std::array::from_fn(stride))
}

/// [`broadcast`], except that every mode of one element gets a stride of 0, even if its extent stays 1.
pub(crate) fn repeated(batch: Batch, full: [i64; 3]) -> Result<Batch, Error> {
    let stride = |mode: usize| if extents(batch)[mode] == 1 { 0 } else { strides(batch)[mode] };
    batch_of(full, std::array::from_fn(stride))
}
