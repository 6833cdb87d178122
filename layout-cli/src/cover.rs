//! Which elements of a tensor an operation picks.
//!
//! Offsets cannot tell: two elements may share one, and a tile that overhangs an edge lands on other elements. So the
//! operation is run again on a stand-in of the same shape, whose offsets spell out coordinates.

use anyhow::Result;
use layout_core::{DynLayout, DynTensor, Value};

use crate::tensor::{Tensor, leaves, map_leaves};

/// The bits of an offset that a stand-in may use.
const BITS: u32 = 52;

/// Parts of one tensor, such as the threads' parts.
pub(crate) struct Cover {
    /// The extents that an offset of the stand-in spells a coordinate of, each with the weight of its digit.
    digits: Vec<(i64, i64)>,
    /// What the operation made of the stand-in, for each part.
    pub(crate) parts: Vec<Tensor>,
}

/// The weights that leave room above each digit, so that a coordinate past its extent does not carry into the next.
fn spaced(extents: &[i64]) -> Option<Vec<(i64, i64)>> {
    let needed = |extent: &i64| i64::BITS - extent.leading_zeros();
    let spare = BITS.checked_sub(extents.iter().map(needed).sum())?.checked_div(extents.len() as u32)?;
    let mut shift = 0;
    let digit = |extent: &i64| {
        let weight = 1 << shift;
        shift += needed(extent) + spare;
        (*extent, weight)
    };
    Some(extents.iter().map(digit).collect())
}

impl Cover {
    /// `pick` takes the stand-in, and the number of a part.
    pub(crate) fn new(
        tensor: &Tensor,
        parts: usize,
        pick: impl Fn(&DynTensor, usize) -> Result<Value>,
    ) -> Result<Self> {
        let shape = tensor.layout.shape();
        let attempt = |digits: Vec<(i64, i64)>, sizes: &[usize]| {
            // The leaves of one digit count through it in order.
            let mut groups =
                digits.iter().zip(sizes).flat_map(|((_, weight), size)| (0..*size).map(move |leaf| (leaf, *weight)));
            let mut next = 1i64;
            let strides = map_leaves(&shape, &mut |extent| {
                let stride = groups.next().filter(|(leaf, _)| *leaf == 0).map_or(next, |(_, weight)| weight);
                next = stride.saturating_mul(extent);
                stride
            });
            let stand_in = DynTensor::make_tensor(&DynLayout::with_stride(&shape, strides)?)?;
            let parts = (0..parts).map(|part| Tensor::of(&pick(&stand_in, part)?)).collect::<Result<_>>()?;
            Ok(Self { digits, parts })
        };
        // A tiler that runs across two leaves, or two modes, needs them to lie side by side.
        let extents = leaves(&shape);
        let by_mode = shape.items().map_or(vec![1], |modes| modes.iter().map(|mode| leaves(mode).len()).collect());
        [(&extents, vec![1; extents.len()]), (&tensor.extents, by_mode)]
            .into_iter()
            .find_map(|(extents, sizes)| attempt(spaced(extents)?, &sizes).ok())
            .map_or_else(|| attempt(vec![(tensor.size(), 1)], &[extents.len()]), Ok)
    }

    /// Parts that give indices of the tensor as they are.
    pub(crate) fn of_indices(tensor: &Tensor, parts: Vec<Tensor>) -> Self {
        Self { digits: vec![(tensor.size(), 1)], parts }
    }

    /// The tensor's index at a place in a part, or `None` if that lies outside the tensor.
    pub(crate) fn index(&self, part: usize, place: i64) -> Option<i64> {
        let mut code = self.parts[part].offset(place).filter(|code| *code >= 0)?;
        self.digits.iter().rev().try_fold(0, |index, (extent, weight)| {
            let digit = code / weight;
            code %= weight;
            (digit < *extent).then(|| index * extent + digit)
        })
    }

    /// Each part that has the element at `index`, with a place that it has it at.
    pub(crate) fn places(&self, mut index: i64) -> Result<Vec<(usize, i64)>> {
        let mut code = 0;
        for (extent, weight) in &self.digits {
            code += index % extent * weight;
            index /= extent;
        }
        let found = |(number, part): (usize, &Tensor)| part.find(code).map(|place| Some((number, place?))).transpose();
        self.parts.iter().enumerate().filter_map(found).collect()
    }

    /// Whether a part reaches outside the tensor.
    pub(crate) fn overhangs(&self) -> bool {
        let ends_outside =
            |(number, part): (usize, &Tensor)| part.size() > 0 && self.index(number, part.size() - 1).is_none();
        self.parts.iter().enumerate().any(ends_outside)
    }
}
