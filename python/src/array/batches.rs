//! Batches of any rank, for kernels that take one batch mode.
//!
//! The arrays of these functions have the same rank. All but their last `inner_rank` modes are the batch, whose extents
//! they share and none of which is 0.

use layout_core::__private::Flat;

use super::{Strided, UNIT};

/// Joins the mode `outer` to the mode `inner` and leaves a unit in its place, if `coalesce` can in every array.
pub(crate) fn try_merge(arrays: &mut [&mut Strided], outer: usize, inner: usize) -> bool {
    let merged = |array: &Strided| Flat::coalesce_pair(array.modes[inner], array.modes[outer]);
    if arrays.iter().any(|array| merged(array).is_none()) {
        return false;
    }
    for array in arrays {
        array.modes[inner] = merged(array).expect("every array can");
        array.modes[outer] = UNIT;
    }
    true
}

/// Gives the batch as few modes as the strides of all the arrays allow.
pub(crate) fn coalesce_batches(arrays: &mut [&mut Strided], inner_rank: usize) {
    for inner in (1..arrays[0].rank() - inner_rank).rev() {
        if try_merge(arrays, inner - 1, inner) {
            arrays.iter_mut().for_each(|array| _ = array.modes.remove(inner - 1));
        }
    }
}

/// Makes the longest mode of the batch its last, which is the one that a kernel takes. The caller loops over the others.
pub(crate) fn arrange_batches(arrays: &mut [&mut Strided], inner_rank: usize) {
    let batch = arrays[0].batch_shape(inner_rank);
    if let Some(longest) = (0..batch.len()).max_by_key(|&mode| batch[mode]) {
        arrays.iter_mut().for_each(|array| array.modes.swap(longest, batch.len() - 1));
    }
}
