//! The checks of shapes that the operations share.

use layout_kernel::Error;
use layout_kernel::erased::{Grouping, Tensor};

/// A tensor with one mode, as one row.
pub(crate) const VECTOR: Grouping<'static> = [&[], &[0], &[]];
/// A tensor with two modes, as it is.
pub(crate) const MATRIX: Grouping<'static> = [&[0], &[1], &[]];

/// Refuses the tensor unless it has this shape. It may leave out leading modes of extent 1, and then gets them.
pub(crate) fn expect(name: &str, tensor: &mut Tensor<'_>, shape: &[i64], meaning: &str) -> Result<(), Error> {
    tensor.pad_to_rank(shape.len());
    let found = tensor.shape();
    if found != shape {
        return Err(Error::Shape(format!("`{name}` has the shape {found:?}, but must have {shape:?}: {meaning}")));
    }
    Ok(())
}

pub(crate) fn broadcast(name: &str, tensor: &mut Tensor<'_>, shape: &[i64]) -> Result<(), Error> {
    if !tensor.broadcast(shape) {
        return Err(Error::Shape(format!(
            "`{name}` has the shape {:?}, which does not broadcast to {shape:?}",
            tensor.shape()
        )));
    }
    Ok(())
}

/// The extents of a tensor with these modes. It may leave out leading modes of extent 1, and then gets them.
pub(crate) fn extents<const RANK: usize>(
    name: &str,
    tensor: &mut Tensor<'_>,
    modes: [&str; RANK],
) -> Result<[i64; RANK], Error> {
    tensor.pad_to_rank(RANK);
    tensor.shape().try_into().map_err(|shape: Vec<_>| {
        Error::Shape(format!("`{name}` has the shape {shape:?}, but its modes must be ({})", modes.join(", ")))
    })
}
