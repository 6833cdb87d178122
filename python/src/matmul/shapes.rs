//! NumPy's rules for the shapes of a product: vectors, and batches that broadcast.

use pyo3::PyResult;
use pyo3::exceptions::PyValueError;
use smallvec::SmallVec;

use super::product::{Factor, Inputs};
use crate::array::{Shape, Strided, UNIT, arrange_batches, coalesce_batches, try_merge};

/// The modes of a matrix, which follow those of its batch.
const MATRIX_RANK: usize = 2;

/// The arrays of a product, of which there are at most seven.
type Arrays<'a> = SmallVec<[&'a mut Strided; 8]>;

/// The shape that the caller sees. It has no rows if `a` is a vector, and no columns if `b` is one.
pub(super) struct ResultShape {
    pub(super) shape: Shape,
    has_rows: bool,
    has_columns: bool,
}

impl ResultShape {
    /// Gives an array of this shape the modes that vectors have dropped.
    pub(super) fn as_matrices(&self, array: &mut Strided) {
        if !self.has_columns {
            array.modes.push(UNIT);
        }
        if !self.has_rows {
            array.modes.insert(array.rank() - 1, UNIT);
        }
    }
}

/// Checks the shapes, and makes every input a batch of matrices with the result's batch.
pub(super) fn broadcast(inputs: &mut Inputs<'_>, is_gated: bool) -> PyResult<ResultShape> {
    let (a_shape, b_shape) = (inputs.a.shape(), inputs.b.shape());
    let refusal =
        |fault: &str| PyValueError::new_err(format!("`a` has the shape {a_shape} and `b` {b_shape}: {fault}"));
    let (a_batch, rows, depth) = match *a_shape {
        [] => return Err(refusal("a product takes vectors and matrices, not scalars")),
        [depth] => (&[][..], None, depth),
        [ref batch @ .., rows, depth] => (batch, Some(rows), depth),
    };
    let (b_batch, b_depth, b_columns) = match *b_shape {
        [] => return Err(refusal("a product takes vectors and matrices, not scalars")),
        [depth] => (&[][..], depth, None),
        [ref batch @ .., depth, columns] => (batch, depth, Some(columns)),
    };
    if depth != b_depth {
        return Err(refusal(&format!("`a` has {depth} columns, but `b` has {b_depth} rows")));
    }
    let [a_batch, b_batch] = [a_batch, b_batch].map(|batch| batch.iter().copied().collect::<Shape>());
    let batch = a_batch.broadcast_with(&b_batch).ok_or_else(|| refusal("their batches do not broadcast"))?;
    let columns = match b_columns {
        _ if !is_gated => b_columns,
        Some(columns) if columns % 2 == 0 => Some(columns / 2),
        _ => return Err(refusal("a gated `b` needs an even number of columns, of gates and then of values")),
    };
    let with_columns = |columns: Option<i64>| batch.then(rows.into_iter().chain(columns));
    let result = ResultShape { shape: with_columns(columns), has_rows: rows.is_some(), has_columns: columns.is_some() };

    if let Some(bias) = &mut inputs.bias {
        bias.broadcast(&with_columns(b_columns), "that of `a @ b`")?;
        result.as_matrices(bias);
    }
    if let Some(residual) = &mut inputs.residual {
        residual.broadcast(&result.shape, "that of the result")?;
        result.as_matrices(residual);
    }
    let (rows, b_columns) = (rows.unwrap_or(1), b_columns.unwrap_or(1));
    if let Some(scale) = &mut inputs.a_scale {
        scale.broadcast(&batch.then([rows, 1]), "which is a scale for each row of `a`")?;
    }
    if let Some(scale) = &mut inputs.b_scale {
        scale.broadcast(&batch.then([1, b_columns]), "which is a scale for each column of `b`")?;
    }
    inputs.a.broadcast(&batch.then([rows, depth]), "the batch of the result")?;
    if let Factor::Array(b) = &mut inputs.b {
        if !result.has_columns {
            b.modes.push(UNIT);
        }
        b.broadcast(&batch.then([depth, b_columns]), "the batch of the result")?;
    }
    Ok(result)
}

/// Makes as few and as large products as the strides allow. The inputs are [broadcast], and the output is not empty.
pub(super) fn simplify_batches(inputs: &mut Inputs<'_>, out: &mut Strided) {
    if out.rank() == MATRIX_RANK {
        return;
    }
    let Inputs { a, b, bias, residual, a_scale, b_scale } = inputs;
    let with_rows = [Some(out), Some(a), bias.as_mut(), residual.as_mut(), a_scale.as_mut()];
    let mut arrays: Arrays<'_> = with_rows.into_iter().flatten().collect();
    let count_with_rows = arrays.len();
    if let Factor::Array(b) = b {
        arrays.push(b);
    }
    arrays.extend(b_scale);
    coalesce_batches(&mut arrays, MATRIX_RANK);

    // Matrices that share their B, as the sequences of a layer do, are one tall matrix if their rows are evenly spaced.
    let rows = arrays[0].rank() - MATRIX_RANK;
    let (with_rows, of_b) = arrays.split_at_mut(count_with_rows);
    if of_b.iter().all(|array| array.modes[rows - 1].stride == 0) && try_merge(with_rows, rows - 1, rows) {
        of_b.iter_mut().for_each(|array| array.modes[rows - 1] = UNIT);
    }
    arrange_batches(&mut arrays, MATRIX_RANK);
}
