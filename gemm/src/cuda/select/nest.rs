//! The leaves of an operand whose modes are nested, as those of a contraction or of a convolution's patches are.

use std::fmt;
use std::ops::Range;

use layout_core::__private::leaves_by_mode;
use layout_kernel::cuda::element::per_vector;
use layout_kernel::cuda::lower::gcd;
use layout_types::{DynLayout, Leaf, Value};

use super::batch::{BATCH, Batch, COLUMNS, ROWS, batch_of};
use crate::Error;
use crate::cuda::Dtype;
use crate::cuda::kernel::spec::NestForm;
use crate::problem::wrong_rank;

/// The most leaves that an operand's three modes have together, once each is coalesced. A flat mode has one.
pub(crate) const MAX_LEAVES: usize = 10;
const NO_LEAF: Leaf = Leaf { extent: 1, stride: 0 };

/// The modes (rows, columns, batch), at least one of which has several leaves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Nest {
    /// Those of each mode in turn, and then [`NO_LEAF`]s.
    leaves: [Leaf; MAX_LEAVES],
    counts: [u8; 3],
}

fn coalesced(leaves: &[Leaf]) -> Result<Vec<Leaf>, Error> {
    let padded = || leaves.iter().chain([&NO_LEAF]);
    let extents: Value = padded().map(|leaf| leaf.extent).collect();
    let strides: Value = padded().map(|leaf| leaf.stride).collect();
    let mode = DynLayout::with_stride(extents, strides)?.coalesce()?;
    Ok(if mode.size() == 1 { vec![NO_LEAF] } else { mode.leaves()?.into() })
}

pub(crate) fn refuse_swizzle(name: &str, layout: &DynLayout) -> Result<(), Error> {
    match layout.swizzle() {
        Some(_) => Err(Error::Shape(format!("{name} has the layout {layout}, but the GPU's products take no swizzle"))),
        None => Ok(()),
    }
}

impl Nest {
    /// The layout of the operand `name`, whose modes have these leaves. If it needs a nest, the layout has only its extents, and
    /// strides of 0.
    pub(crate) fn split(name: &str, modes: [&[Leaf]; 3]) -> Result<(Batch, Option<Self>), Error> {
        let size = |leaves: &[Leaf]| leaves.iter().fold(1_i64, |size, leaf| size.saturating_mul(leaf.extent));
        let extents = modes.map(size);
        if extents.contains(&0) {
            return Ok((batch_of(extents, [0; 3])?, None));
        }
        let modes = [coalesced(modes[ROWS])?, coalesced(modes[COLUMNS])?, coalesced(modes[BATCH])?];
        if modes.iter().all(|leaves| leaves.len() == 1) {
            return Ok((batch_of(extents, modes.map(|leaves| leaves[0].stride))?, None));
        }
        let all = modes.concat();
        if all.len() > MAX_LEAVES {
            return Err(Error::Unsupported(format!(
                "the rows, columns and batch of {name} have {} leaves together, past the GPU kernels' limit of {MAX_LEAVES}",
                all.len()
            )));
        }
        let leaves = std::array::from_fn(|number| all.get(number).copied().unwrap_or(NO_LEAF));
        Ok((batch_of(extents, [0; 3])?, Some(Self { leaves, counts: modes.map(|leaves| leaves.len() as u8) })))
    }

    /// [`split`](Self::split) for a layout of one, two or three modes. One mode makes a row.
    pub(crate) fn of_layout(name: &str, layout: &DynLayout) -> Result<(Batch, Option<Self>), Error> {
        refuse_swizzle(name, layout)?;
        match Vec::from_iter(leaves_by_mode(layout)?)[..] {
            [columns] => Self::split(name, [&[], columns, &[]]),
            [rows, columns] => Self::split(name, [rows, columns, &[]]),
            [rows, columns, batch] => Self::split(name, [rows, columns, batch]),
            _ => Err(wrong_rank(name, layout)),
        }
    }

    pub(crate) fn mode(&self, mode: usize) -> &[Leaf] {
        let before: u8 = self.counts[..mode].iter().sum();
        &self.leaves[before.into()..][..self.counts[mode].into()]
    }

    pub(crate) fn transpose(&mut self) {
        let [rows, columns, _] = self.counts.map(usize::from);
        self.leaves[..rows + columns].rotate_left(rows);
        self.counts.swap(ROWS, COLUMNS);
    }

    /// From the least offset to just past the greatest.
    pub(crate) fn span(&self) -> Range<i64> {
        let reaches = || self.leaves.iter().map(|leaf| (leaf.extent - 1) * leaf.stride);
        reaches().map(|reach| reach.min(0)).sum()..reaches().map(|reach| reach.max(0)).sum::<i64>() + 1
    }

    /// The mode, [`ROWS`] or [`COLUMNS`], whose first leaf has the smaller stride. One that does not move is chosen last.
    pub(crate) fn inner_mode(&self) -> usize {
        let distance = |mode: usize| self.mode(mode)[0].stride.unsigned_abs().wrapping_sub(1);
        if distance(ROWS) < distance(COLUMNS) { ROWS } else { COLUMNS }
    }

    /// What a kernel can assume. With `is_aligned`, the first element is at a multiple of 16 bytes.
    pub(crate) fn form(&self, element: Dtype, is_aligned: bool) -> NestForm {
        let inner_mode = self.inner_mode();
        let first = self.mode(inner_mode)[0];
        let others = (ROWS..=BATCH).flat_map(|mode| &self.mode(mode)[usize::from(mode == inner_mode)..]);
        let widest = if is_aligned && first.stride == 1 { per_vector(element) } else { 1 };
        let reach = |leaf: &Leaf| i128::from(leaf.stride).abs() * i128::from(leaf.extent);
        let is_small = |leaves: &[Leaf]| leaves.len() == 1 || leaves.iter().map(reach).sum::<i128>() <= i32::MAX.into();
        NestForm {
            leaves: self.counts,
            inner_mode,
            vector: others.map(|leaf| leaf.stride % widest).chain([first.extent]).fold(widest, gcd),
            has_small_offsets: (ROWS..=BATCH).all(|mode| is_small(self.mode(mode))),
        }
    }
}

impl fmt::Display for Nest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tuples = |integer: fn(&Leaf) -> i64| {
            let of_mode =
                |mode: usize| Vec::from_iter(self.mode(mode).iter().map(|leaf| integer(leaf).to_string())).join(",");
            [ROWS, COLUMNS, BATCH].map(of_mode).join("),(")
        };
        write!(f, "(({})):(({}))", tuples(|leaf| leaf.extent), tuples(|leaf| leaf.stride))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(modes: [&[(i64, i64)]; 3]) -> Result<(String, Option<Nest>), Error> {
        let modes = modes.map(|mode| Vec::from_iter(mode.iter().map(|&(extent, stride)| Leaf { extent, stride })));
        Nest::split("A", modes.each_ref().map(Vec::as_slice)).map(|(layout, nest)| (layout.to_string(), nest))
    }

    #[test]
    fn modes_that_coalesce_need_no_nest() {
        assert_eq!(split([&[(2, 8), (3, 16)], &[(8, 1), (1, 5)], &[]]).unwrap(), ("(6,8,1):(8,1,0)".into(), None));
        assert_eq!(split([&[(2, 8), (0, 3)], &[(8, 1), (2, 99)], &[]]).unwrap(), ("(0,16,1):(0,0,0)".into(), None));
    }

    #[test]
    fn vectors_neither_cross_a_leaf_nor_lose_their_alignment() {
        let form = |run: i64, pitch: i64, is_aligned: bool| {
            let (_, nest) = split([&[(5, pitch), (3, -1024)], &[(run, 1), (3, 96)], &[]]).unwrap();
            let mut nest = nest.unwrap();
            assert_eq!(nest.span(), -2048..4 * pitch + run + 192);
            let form = nest.form(Dtype::Bf16, is_aligned);
            nest.transpose();
            assert_eq!(nest.form(Dtype::Bf16, is_aligned), NestForm { inner_mode: ROWS, ..form });
            form.vector
        };
        assert_eq!([form(24, 32, true), form(12, 32, true), form(24, 34, true), form(24, 32, false)], [8, 4, 2, 1]);
    }

    #[test]
    fn too_many_leaves_are_refused() {
        let mode: Vec<_> = (0..5).map(|leaf| (2, 3_i64.pow(leaf))).collect();
        let refusal = split([&mode, &mode, &[]]).unwrap_err().to_string();
        assert!(refusal.ends_with("of A have 11 leaves together, past the GPU kernels' limit of 10"), "{refusal}");
    }
}
