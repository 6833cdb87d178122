//! The inputs of `matmul`, and the products with one batch mode that they are cut into.

use std::ptr;

use layout_gemm::{Error, Gemm};
use layout_types::Leaf;
use layout_types::prelude::*;

use super::weights::Prepared;
use crate::array::{Dtype, Shape, Strided, UNIT};

/// A product takes the last three modes of an array.
const BLOCK_RANK: usize = 3;

/// (rows, columns, batch).
pub(super) type Batch = Layout!((?, ?, ?):(?, ?, ?));

pub(super) struct Settings {
    /// With `alpha`, `beta` and the activation.
    pub(super) gemm: Gemm,
    pub(super) is_gated: bool,
    pub(super) allows_tf32: bool,
}

/// The operand B.
pub(super) enum Factor<'a, Array = Strided> {
    Array(Array),
    Prepared(&'a Prepared),
}

impl Factor<'_> {
    pub(super) fn dtype(&self) -> Dtype {
        match self {
            Self::Array(array) => array.dtype,
            Self::Prepared(weights) => weights.dtype,
        }
    }

    pub(super) fn shape(&self) -> Shape {
        match self {
            Self::Array(array) => array.shape(),
            Self::Prepared(weights) => weights.shape.iter().map(|&extent| extent as i64).collect(),
        }
    }

    pub(super) fn is_quantised(&self) -> bool {
        matches!(self, Self::Prepared(weights) if weights.quantised().is_some())
    }
}

pub(super) struct Inputs<'a, Array = Strided> {
    pub(super) a: Array,
    pub(super) b: Factor<'a, Array>,
    pub(super) bias: Option<Array>,
    pub(super) residual: Option<Array>,
    pub(super) a_scale: Option<Array>,
    pub(super) b_scale: Option<Array>,
}

/// One call of `layout-gemm`.
///
/// A function that takes one relies on this promise: its type parameters are the element types, the memory is alive and on
/// its device, and no element of `out` lies on another or on an input.
pub(super) struct Product<'a> {
    pub(super) inputs: Inputs<'a, Matrices>,
    pub(super) out: Matrices,
    pub(super) settings: &'a Settings,
}

impl<'a> Inputs<'a> {
    pub(super) fn is_scaled(&self) -> bool {
        self.a_scale.is_some() || self.b_scale.is_some()
    }

    /// The products, once the inputs have the batch of `out`. They differ only in their addresses.
    pub(super) fn products(
        &'a self,
        out: &'a Strided,
        settings: &'a Settings,
    ) -> impl Iterator<Item = Result<Product<'a>, Error>> + Send {
        (0..out.block_count(BLOCK_RANK)).map(move |block| {
            let addend =
                |array: &Option<Strided>| array.as_ref().map(|array| Matrices::addend(array, block)).transpose();
            let inputs = Inputs {
                a: Matrices::factor(&self.a, block)?,
                b: match &self.b {
                    Factor::Array(b) => Factor::Array(Matrices::factor(b, block)?),
                    Factor::Prepared(weights) => Factor::Prepared(weights),
                },
                bias: addend(&self.bias)?,
                residual: addend(&self.residual)?,
                a_scale: addend(&self.a_scale)?,
                b_scale: addend(&self.b_scale)?,
            };
            Ok(Product { inputs, out: Matrices::new(out, block, out.last_modes())?, settings })
        })
    }
}

/// A batch of matrices in host or device memory.
#[derive(Clone, Copy)]
pub(super) struct Matrices {
    pub(super) dtype: Dtype,
    pub(super) address: usize,
    pub(super) layout: Batch,
}

/// A unit in place of a mode that repeats its elements, since that is the form in which kernels know of the repetition.
fn without_repeats(mode: Leaf) -> Leaf {
    if mode.stride == 0 { UNIT } else { mode }
}

impl Matrices {
    fn new(array: &Strided, block: i64, [batch, rows, columns]: [Leaf; BLOCK_RANK]) -> Result<Self, Error> {
        let layout = try_layout!(
            ({rows.extent}, {columns.extent}, {batch.extent}):({rows.stride}, {columns.stride}, {batch.stride})
        )?;
        Ok(Self { dtype: array.dtype, address: array.block_address(BLOCK_RANK, block), layout })
    }

    /// A block of A or of B, whose batch may be shared.
    pub(super) fn factor(array: &Strided, block: i64) -> Result<Self, Error> {
        let [batch, rows, columns] = array.last_modes();
        Self::new(array, block, [without_repeats(batch), rows, columns])
    }

    /// A block of a bias, a residual or scales, of which any mode may be repeated.
    fn addend(array: &Strided, block: i64) -> Result<Self, Error> {
        Self::new(array, block, array.last_modes().map(without_repeats))
    }

    /// # Safety
    ///
    /// The elements must be `T`s in host memory that lasts for `'a`.
    pub(super) unsafe fn view<'a, T>(self) -> View<'a, T, Batch> {
        // SAFETY: the caller's promise. A `Strided` is aligned, and any bits are an element.
        unsafe { View::from_raw_parts(ptr::with_exposed_provenance(self.address), self.layout) }
    }

    /// # Safety
    ///
    /// As for [`view`](Self::view). Also, the matrices must be those of an [`Output`](crate::array::Output).
    pub(super) unsafe fn view_mut<'a, T>(self) -> ViewMut<'a, T, Batch> {
        // SAFETY: the caller's promise.
        unsafe { ViewMut::from_raw_parts(ptr::with_exposed_provenance_mut(self.address), self.layout) }
    }
}
