//! The modes of a tensor map: which leaves of the global layout make each, as CuTe chooses them.

use alloc::vec::Vec;

use super::boxes::Run;
use super::{MAX_BOX_EXTENT, SharedLayout, VECTOR_BYTES, unfit};
use crate::dynamic::datum::Datum;
use crate::{Error, Leaf};

/// The limits of `cuTensorMapEncodeTiled`.
const MAX_RANK: usize = 5;
const MAX_EXTENT: i64 = 1 << 32;
const STRIDE_LIMIT: i64 = 1 << 40;

/// The arguments of `cuTensorMapEncodeTiled` that come from layouts. See [`DynTmaAtom`](super::DynTmaAtom) for an example.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct TensorMap {
    /// `globalDim`, innermost first.
    pub extents: Vec<i64>,
    /// `globalStrides`, which has each mode but the innermost.
    pub byte_strides: Vec<i64>,
    /// `boxDim`. With a multicast it is one block's part.
    pub box_extents: Vec<i64>,
    /// The bytes of a line of the swizzle, if there is one.
    pub swizzle_bytes: Option<i64>,
}

/// A leaf of the global layout. As in CuTe, only static integers decide which modes the map has.
pub(super) struct GlobalLeaf {
    pub(super) extent: Datum,
    pub(super) stride: Datum,
}

impl GlobalLeaf {
    /// Its integers, unless a macro cannot know them.
    fn values(&self) -> Option<Leaf> {
        Some(Leaf { extent: value_of(&self.extent)?, stride: value_of(&self.stride)? })
    }
}

fn value_of(integer: &Datum) -> Option<i64> {
    if let Datum::Integer(value) | Datum::RunTime(value) = integer { Some(*value) } else { None }
}

struct MapMode {
    /// The indices of the global leaves that it joins.
    leaves: Vec<usize>,
    box_extent: i64,
}

pub(super) struct MapModes<'a> {
    global: &'a [GlobalLeaf],
    modes: Vec<MapMode>,
}

impl<'a> MapModes<'a> {
    /// The box goes through `runs`, whose axes are indices of `global`. Every other leaf that moves gets a box extent of 1.
    pub(super) fn new(global: &'a [GlobalLeaf], runs: &[Run], shared: &SharedLayout) -> Result<Self, Error> {
        let mut modes = Vec::<MapMode>::new();
        for run in runs {
            if modes.iter().any(|mode| mode.leaves.contains(&run.axis)) {
                return Err(unfit!(
                    "the tile repeats an element of the tensor\nhelp: use a tiler whose modes do not overlap"
                ));
            }
            // CuTe would join a further run to a swizzle's whole line, and the driver would refuse that box.
            let fills_line =
                matches!(&modes[..], [line] if Some(line.box_extent * shared.element_bytes) == shared.swizzle_bytes());
            let continues = |last: &&mut MapMode| {
                let (Datum::Integer(first), Datum::Integer(next)) =
                    (&global[last.leaves[0]].stride, &global[run.axis].stride)
                else {
                    return false;
                };
                first.checked_mul(last.box_extent) == Some(*next) && last.box_extent * run.extent <= MAX_BOX_EXTENT
            };
            match modes.last_mut().filter(continues).filter(|_| !fills_line) {
                Some(last) => {
                    last.leaves.push(run.axis);
                    last.box_extent *= run.extent;
                }
                None => modes.push(MapMode { leaves: [run.axis].into(), box_extent: run.extent }),
            }
        }
        if modes.len() > MAX_RANK {
            return Err(unfit!("the box has {} modes\nhelp: use a tile with at most {MAX_RANK}", modes.len()));
        }
        for (index, leaf) in global.iter().enumerate() {
            let moves = leaf.extent != Datum::Integer(1) && leaf.stride != Datum::Integer(0);
            if moves && !runs.iter().any(|run| run.axis == index) {
                // The last mode takes all the leaves that are left.
                match modes.get_mut(MAX_RANK - 1) {
                    Some(last) => last.leaves.push(index),
                    None => modes.push(MapMode { leaves: [index].into(), box_extent: 1 }),
                }
            }
        }
        let modes = Self { global, modes };
        modes.check_box()?;
        Ok(modes)
    }

    fn check_box(&self) -> Result<(), Error> {
        let stride_of = |leaf: usize| value_of(&self.global[leaf].stride);
        if let Some(stride) = stride_of(self.modes[0].leaves[0]).filter(|stride| *stride != 1) {
            return Err(unfit!(
                "the mode that is consecutive in shared memory has the stride {stride} in global memory\n\
                 help: give both layouts the same consecutive mode"
            ));
        }
        for mode in self.modes.iter().filter(|mode| mode.box_extent > 1) {
            let first = stride_of(mode.leaves[0]);
            if first == Some(0) {
                return Err(unfit!("the tile repeats an element of the tensor\nhelp: leave out the mode of stride 0"));
            }
            if mode.leaves.len() > 1 && self.joined(mode).map(|whole| whole.stride) != first {
                return Err(unfit!(
                    "the tensor has more than {MAX_RANK} modes, and the box cannot step along the last ones together\n\
                     help: use a tile with at most {} modes",
                    MAX_RANK - 1
                ));
            }
        }
        Ok(())
    }

    /// The elements of the whole box.
    pub(super) fn box_size(&self) -> i64 {
        self.modes.iter().map(|mode| mode.box_extent).product()
    }

    /// The one leaf that reaches all the offsets of a mode's leaves. Its stride is the greatest that divides theirs.
    fn joined(&self, mode: &MapMode) -> Option<Leaf> {
        let stride = mode
            .leaves
            .iter()
            .try_fold(0, |common, leaf| Some(greatest_common_divisor(common, value_of(&self.global[*leaf].stride)?)))?;
        let steps = |leaf: &usize| match self.global[*leaf].values() {
            Some(leaf) if mode.leaves.len() == 1 => leaf.extent - 1,
            Some(leaf) => (leaf.extent - 1).saturating_mul(leaf.stride / stride.max(1)),
            None => 0,
        };
        Some(Leaf { extent: mode.leaves.iter().map(steps).fold(1, i64::saturating_add), stride })
    }

    /// What one step along each global leaf adds to TMA's coordinate.
    pub(super) fn coordinate_strides(&self) -> Result<Vec<Datum>, Error> {
        let mut strides = alloc::vec![Datum::Integer(0); self.global.len()];
        for (axis, mode) in self.modes.iter().enumerate() {
            for &leaf in mode.leaves.iter().filter(|leaf| self.global[**leaf].extent != Datum::Integer(1)) {
                let step = match (self.joined(mode), value_of(&self.global[leaf].stride)) {
                    _ if mode.leaves.len() == 1 => 1,
                    (Some(whole), Some(stride)) => stride / whole.stride.max(1),
                    _ => return Err(unfit!("a tensor of more than {MAX_RANK} modes needs its strides as numbers")),
                };
                strides[leaf] = Datum::Basis(Datum::Integer(step).into(), axis as i64);
            }
        }
        Ok(strides)
    }

    /// The map, for `blocks` that each move a part of the box. In place of an integer that a macro cannot know, it has one
    /// that passes the checks.
    pub(super) fn tensor_map(&self, shared: &SharedLayout, blocks: i64) -> Result<TensorMap, Error> {
        let stand_in = Leaf { extent: 1, stride: VECTOR_BYTES };
        let leaves: Vec<_> = self.modes.iter().map(|mode| self.joined(mode).unwrap_or(stand_in)).collect();
        let extents: Vec<_> = leaves.iter().map(|leaf| leaf.extent).collect();
        if let Some(extent) = extents.iter().find(|extent| !(1..=MAX_EXTENT).contains(extent)) {
            return Err(unfit!("a tensor map cannot have the extent {extent}\nhelp: use 1 to {MAX_EXTENT}"));
        }
        let byte_strides: Vec<_> =
            leaves[1..].iter().map(|leaf| leaf.stride.saturating_mul(shared.element_bytes)).collect();
        if let Some(bytes) = byte_strides.iter().find(|bytes| **bytes % VECTOR_BYTES != 0 || **bytes >= STRIDE_LIMIT) {
            return Err(unfit!(
                "the tensor has a stride of {bytes} bytes\nhelp: use a multiple of {VECTOR_BYTES} below 2^40"
            ));
        }
        let box_extents = self.part_of_box(blocks)?;
        shared.check_line(box_extents[0])?;
        if let Some(extent) = box_extents.iter().find(|extent| **extent > MAX_BOX_EXTENT) {
            return Err(unfit!(
                "the box would have the extent {extent}\n\
                 help: make the atom for a tile of at most {MAX_BOX_EXTENT} along that mode, and copy several"
            ));
        }
        Ok(TensorMap { extents, byte_strides, box_extents, swizzle_bytes: shared.swizzle_bytes() })
    }

    /// The extents of one block's part. The blocks split the box from its outermost mode on.
    fn part_of_box(&self, blocks: i64) -> Result<Vec<i64>, Error> {
        let mut extents: Vec<_> = self.modes.iter().map(|mode| mode.box_extent).collect();
        let mut left = blocks;
        for extent in extents.iter_mut().rev() {
            let parts = left.min(*extent);
            if left.max(*extent) % parts != 0 {
                break;
            }
            *extent /= parts;
            left /= parts;
        }
        if left > 1 {
            return Err(unfit!(
                "the box does not split into {blocks} equal boxes\nhelp: use a number of blocks that divides its outermost extent"
            ));
        }
        Ok(extents)
    }
}

fn greatest_common_divisor(first: i64, second: i64) -> i64 {
    if second == 0 { first } else { greatest_common_divisor(second, first % second) }
}
