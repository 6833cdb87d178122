//! PyTorch's rules for the shapes of attention.

use pyo3::PyResult;
use pyo3::exceptions::PyValueError;
use smallvec::SmallVec;

use super::Inputs;
use crate::array::{Shape, Strided, arrange_batches, coalesce_batches};

/// Positions and features, which every array has.
const MATRIX_RANK: usize = 2;
/// Heads, positions and features, which follow the modes of the batch.
const SEQUENCE_RANK: usize = 3;

/// Checks the shapes, gives every input the result's batch, and returns the result's shape.
pub(super) fn broadcast(Inputs { query, key, value, mask }: &mut Inputs, enable_gqa: bool) -> PyResult<Shape> {
    let arrays = [&*query, &*key, &*value];
    let refusal = |fault: &str| {
        let [query, key, value] = arrays.map(Strided::shape);
        PyValueError::new_err(format!("`query` has the shape {query}, `key` {key} and `value` {value}: {fault}"))
    };
    if arrays.iter().any(|array| array.rank() < MATRIX_RANK) {
        return Err(refusal("each needs positions and features"));
    }
    let extents = |array: &Strided| array.last_modes().map(|mode| mode.extent);
    let [query_heads, queries, features] = extents(query);
    let [key_heads, keys, key_features] = extents(key);
    let [value_heads, values, value_features] = extents(value);
    if key_features != features {
        return Err(refusal("a query and a key need as many features, which is the last dimension"));
    }
    if values != keys {
        return Err(refusal("each key needs a value, along the last dimension but one"));
    }
    if key_heads != value_heads && key_heads != 1 && value_heads != 1 {
        return Err(refusal("`key` and `value` need as many heads, along the last dimension but two"));
    }
    let key_heads = if key_heads == 1 { value_heads } else { key_heads };
    let heads = if query_heads == 1 { key_heads } else { query_heads };
    if key_heads != heads && key_heads != 1 {
        if heads.checked_rem(key_heads) != Some(0) {
            return Err(refusal(&format!("{heads} heads of queries cannot share {key_heads} of keys evenly")));
        }
        if !enable_gqa {
            return Err(refusal(
                "they have different numbers of heads\nhelp: to share the keys, give `enable_gqa=True`",
            ));
        }
    }
    let batch = arrays
        .iter()
        .try_fold(Shape::default(), |batch, array| batch.broadcast_with(&array.batch_shape(SEQUENCE_RANK)));
    let batch = batch.ok_or_else(|| refusal("their batches do not broadcast"))?;

    let has_heads = arrays.iter().any(|array| array.rank() >= SEQUENCE_RANK);
    let shape =
        |heads: i64, rows: i64, columns: i64| batch.then(has_heads.then_some(heads).into_iter().chain([rows, columns]));
    query.broadcast(&shape(heads, queries, features), "the batch of the result")?;
    key.broadcast(&shape(key_heads, keys, features), "the batch of the result")?;
    value.broadcast(&shape(key_heads, keys, value_features), "the batch of the result")?;
    if let Some(mask) = mask {
        mask.broadcast(&shape(heads, queries, keys), "that of the scores")?;
    }
    Ok(shape(heads, queries, value_features))
}

/// Makes as few calls as the strides allow. The inputs are [broadcast], and the output is not empty.
pub(super) fn simplify_batches(Inputs { query, key, value, mask }: &mut Inputs, out: &mut Strided) {
    if out.rank() > SEQUENCE_RANK {
        let mut arrays: SmallVec<[_; 5]> = [out, query, key, value].into_iter().chain(mask).collect();
        coalesce_batches(&mut arrays, SEQUENCE_RANK);
        arrange_batches(&mut arrays, SEQUENCE_RANK);
    }
}
