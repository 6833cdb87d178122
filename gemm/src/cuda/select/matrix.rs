//! What the copy engines need of a matrix in device memory, and layouts that meet it.

use layout_kernel::cuda::element::per_vector;

use super::batch::{Batch, batch_of, extents, strides};
use crate::Error;
use crate::cuda::Dtype;

/// Copies need addresses and the distances between lines to be multiples of this many bytes.
pub(crate) const ALIGNMENT: i64 = 16;
/// In bytes. Long lines, and copies in the workspace, start on one.
pub(crate) const CACHE_LINE: i64 = 128;
const MAX_PITCH: i64 = 1 << 40;

/// The mode, 0 or 1, along which neighbours lie closer together.
pub(crate) fn inner_mode(batch: Batch) -> usize {
    let ([rows, columns, _], [down, across, _]) = (extents(batch), strides(batch));
    usize::from(rows <= 1 || columns > 1 && down.unsigned_abs() >= across.unsigned_abs())
}

/// The same matrices with the strides that TMA and `cp.async` need, if they have them along `inner` wherever it matters.
pub(crate) fn in_vectors(batch: Batch, inner: usize, element: Dtype) -> Option<Batch> {
    let (extents, mut strides, vector) = (extents(batch), strides(batch), per_vector(element));
    // The stride of a mode of extent 1 means nothing.
    for (mode, meaningless) in [(inner, 1), (1 - inner, round_up(extents[inner], vector)), (2, 0)] {
        if extents[mode] == 1 {
            strides[mode] = meaningless;
        }
    }
    let suits =
        |stride: i64, least: i64| stride % vector == 0 && (least..MAX_PITCH / element.bytes()).contains(&stride);
    let suited = strides[inner] == 1
        && u32::try_from(strides[1 - inner]).is_ok()
        && suits(strides[1 - inner], extents[inner])
        && suits(strides[2], 0);
    batch_of(extents, strides).ok().filter(|_| suited)
}

/// A compact layout of this shape that is in vectors along `inner`, and the bytes that it takes with its padding.
pub(crate) fn padded(shape: [i64; 3], inner: usize, element: Dtype) -> Result<(Batch, i64), Error> {
    let line = if shape[inner] >= CACHE_LINE { CACHE_LINE } else { ALIGNMENT };
    let mut strides = [round_up(shape[inner], line / element.bytes()); 3];
    strides[inner] = 1;
    strides[2] = strides[2].saturating_mul(shape[1 - inner]);
    let bytes = strides[2].saturating_mul(shape[2]).saturating_mul(element.bytes());
    if bytes >= MAX_PITCH {
        let [rows, columns, count] = shape;
        return Err(Error::Unsupported(format!(
            "a copy of {count} matrices of {rows}x{columns} would not fit in memory"
        )));
    }
    Ok((batch_of(shape, strides)?, bytes))
}

pub(crate) fn ceil_div(dividend: i64, divisor: i64) -> i64 {
    (dividend + divisor - 1) / divisor
}

pub(crate) fn round_up(number: i64, multiple: i64) -> i64 {
    ceil_div(number, multiple) * multiple
}
