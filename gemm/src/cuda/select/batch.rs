//! The one form that kernels take matrices in, (rows, columns, batch), and how a caller's layouts get it.

use layout_types::prelude::*;
use layout_types::typenum::{U0, U1, U2};

use crate::problem::{Shape, Sizes};
use crate::{Error, Matrix};

/// Matrices with any strides: (rows, columns, batch).
pub(crate) type Batch = Layout!((?, ?, ?):(?, ?, ?));

pub(crate) fn extents(batch: Batch) -> [i64; 3] {
    let shape = batch.shape();
    [shape.head().0, shape.tail().head().0, shape.tail().tail().head().0]
}

pub(crate) fn strides(batch: Batch) -> [i64; 3] {
    let stride = batch.stride();
    [stride.head().0, stride.tail().head().0, stride.tail().tail().head().0]
}

pub(crate) fn batch_of([rows, columns, count]: [i64; 3], [down, across, apart]: [i64; 3]) -> Result<Batch, Error> {
    Ok(try_layout!(({rows}, {columns}, {count}):({down}, {across}, {apart}))?)
}

pub(crate) fn transposed(batch: Batch) -> Batch {
    batch.select::<(U1, U0, U2)>()
}

/// The layout of the operand `name`, which has two or three modes that are not nested, as a batch.
pub(crate) fn as_batch<L: Layout>(name: &str, layout: L) -> Result<Batch, Error> {
    let batch = match L::RANK {
        2 => layout.try_cast::<Matrix>().map(|matrix| matrix.append(layout!(1:0)).cast()),
        _ => layout.try_cast(),
    };
    batch.map_err(|_| {
        Error::Shape(format!("{name} has the layout {layout}, but must be (rows,columns) or (rows,columns,batch)"))
    })
}

/// [`as_batch`], except that one mode makes a row.
pub(crate) fn row_or_batch(name: &str, layout: impl Layout) -> Result<Batch, Error> {
    match layout.try_cast::<Layout!(?:?)>() {
        Ok(vector) => batch_of([1, vector.shape().0, 1], [0, vector.stride().0, 0]),
        Err(_) => as_batch(name, layout),
    }
}

/// `batch` in this shape. A mode whose extent changes is repeated, by a stride of 0.
fn repeated(batch: Batch, shape: [i64; 3]) -> Result<Batch, Error> {
    let (own, strides) = (extents(batch), strides(batch));
    batch_of(shape, std::array::from_fn(|mode| if own[mode] == shape[mode] { strides[mode] } else { 0 }))
}

fn unsigned(extents: [i64; 3]) -> Shape {
    let [rows, columns, batch] = extents.map(|extent| extent as usize);
    Shape { rows, columns, batch }
}

/// A, B and C as batches of one size, if they make a product, and its M, N, K and batch.
pub(crate) fn as_product([a, b, c]: [Batch; 3]) -> Result<([Batch; 3], [i64; 4]), Error> {
    let [left, right, result] = [a, b, c].map(|batch| unsigned(extents(batch)));
    let Sizes { m, n, k, batch } = Sizes::of_product(left, right, result)?;
    let all @ [m, n, k, count] = [m, n, k, batch].map(|size| size as i64);
    Ok(([repeated(a, [m, k, count])?, repeated(b, [k, n, count])?, c], all))
}

/// A bias or a residual in the shape of C, with a stride of 0 wherever it is repeated.
pub(crate) fn as_addend(name: &str, addend: Batch, c: [i64; 3]) -> Result<Batch, Error> {
    unsigned(extents(addend)).check_addend(name, unsigned(c))?;
    repeated(addend, c)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_single_matrix_serves_the_whole_batch() -> Result<(), Error> {
        let (a, b) = (as_batch("A", layout!((2, 3):(3, 1)))?, batch_of([3, 4, 1], [4, 1, 12])?);
        let ([a, b, _], sizes) = as_product([a, b, batch_of([2, 4, 5], [4, 1, 8])?])?;
        assert_eq!((format!("{a} {b}"), sizes), ("(2,3,5):(3,1,0) (3,4,5):(4,1,0)".into(), [2, 4, 3, 5]));
        let error = as_product([a, b, batch_of([2, 4, 1], [4, 1, 0])?]).unwrap_err();
        assert_eq!(error.to_string(), "the batches of A, B and C hold 5, 5 and 1: A and B need as many as C, or 1");
        Ok(())
    }

    #[test]
    fn an_addend_is_repeated_to_the_shape_of_c() -> Result<(), Error> {
        let (row, column) = (row_or_batch("", layout!(4:2))?, row_or_batch("", layout!((3, 1):(1, 7)))?);
        assert_eq!(as_addend("the bias", row, [3, 4, 5])?.to_string(), "(3,4,5):(0,2,0)");
        assert_eq!(as_addend("the bias", column, [3, 4, 1])?.to_string(), "(3,4,1):(1,0,0)");
        let error = as_addend("the bias", row, [4, 3, 1]).unwrap_err();
        assert_eq!(error.to_string(), "the bias is 1x4 and C is 4x3: each of its sizes must be C's, or 1");
        Ok(())
    }
}
