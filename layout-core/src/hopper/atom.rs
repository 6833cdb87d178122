//! CuTe's TMA atom: the box that one instruction moves, the tensor of TMA's coordinates, and the blocks' partitions.

use alloc::vec::Vec;

use super::boxes::{check_multicast, leading_runs, no_consecutive_mode};
use super::map::{GlobalLeaf, MapModes};
use super::{MAX_CLUSTER, SharedLayout, TensorMap, unfit};
use crate::dynamic::count;
use crate::dynamic::datum::Datum;
use crate::dynamic::value::{apply, run};
use crate::evaluation::op::Op;
use crate::{CopySide, DynCopyAtom, DynLayout, DynTensor, DynTiledCopy, Error, Value};

/// What an atom is made of. The notation's global layout may have run-time integers.
pub(crate) struct TmaOperands<'a> {
    pub(crate) element_bits: usize,
    pub(crate) global: &'a Datum,
    pub(crate) shared: &'a DynLayout,
    pub(crate) tiler: &'a Datum,
    pub(crate) multicast: usize,
}

/// An atom's layouts, which need no value of a run-time integer.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct TmaLayouts {
    pub(crate) atom: DynCopyAtom,
    /// The tiling for one block that moves the whole of each box.
    pub(crate) tiling: DynTiledCopy,
    /// From a block to the index, within a box, at which its part starts.
    pub(crate) part_starts: DynLayout,
    /// The strides of the tensor of coordinates, which nest as the global layout does, and its origin.
    pub(crate) strides: Value,
    pub(crate) origin: Value,
}

/// The leaves of a layout's modes, in order.
fn gather(modes: &Datum, leaves: &mut Vec<GlobalLeaf>) -> Option<()> {
    match modes {
        Datum::Layout { modes, swizzling: None } => gather(modes, leaves),
        Datum::Tuple(items) => items.iter().try_for_each(|item| gather(item, leaves)),
        Datum::Mode(parts) => {
            let [extent, stride] = (**parts).clone();
            matches!(stride, Datum::Integer(0..) | Datum::RunTime(0..) | Datum::Unknown)
                .then(|| leaves.push(GlobalLeaf { extent, stride }))
        }
        _ => None,
    }
}

/// `shape`, with the next of `leaves` in place of each extent.
fn nested_like(shape: &Datum, leaves: &mut dyn Iterator<Item = Datum>) -> Datum {
    match shape {
        Datum::Tuple(items) => Datum::Tuple(items.iter().map(|item| nested_like(item, leaves)).collect()),
        _ => leaves.next().expect("a shape has an extent for each leaf"),
    }
}

/// A leaf of the static extent 1 adds nothing to TMA's coordinate. If the tile reaches past it, the boxes there would then
/// move the tensor's elements again, so it counts as a leaf whose extent is 1 at run time.
fn keep_tiled_leaves(leaves: &mut [GlobalLeaf], coordinates: &DynLayout) -> Result<(), Error> {
    let last_coordinate = coordinates.apply(coordinates.size() - 1)?.items().unwrap_or_default();
    for (leaf, last) in leaves.iter_mut().zip(last_coordinate) {
        if leaf.extent == Datum::Integer(1) && last.as_integer() != Some(0) {
            leaf.extent = Datum::RunTime(1);
        }
    }
    Ok(())
}

impl TmaOperands<'_> {
    pub(crate) fn derive(&self) -> Result<(TmaLayouts, TensorMap), Error> {
        let shared = SharedLayout::new(self.shared, self.element_bits)?;
        let blocks = check_multicast(self.multicast)?;
        let mut leaves = Vec::new();
        gather(self.global, &mut leaves).ok_or_else(|| {
            unfit!(
                "TMA cannot read {}\nhelp: give a layout of offsets, with no swizzle or negative stride",
                self.global
            )
        })?;
        let shape = run(Op::Shape, &[self.global])?.0;
        let (coordinates, plain) = (self.tile_coordinates(&shape)?, self.shared.unswizzled());
        let runs = leading_runs(&plain, &coordinates)?;
        if runs.is_empty() {
            return Err(no_consecutive_mode());
        }
        keep_tiled_leaves(&mut leaves, &coordinates)?;
        let modes = MapModes::new(&leaves, &runs, &shared)?;
        let map = modes.tensor_map(&shared, blocks)?;

        // From an index of the box to one of the tile, and then the same for all the boxes.
        let in_box = plain.right_inverse()?.composition(modes.box_size())?;
        let values = DynLayout::make_layout((&in_box,))?.tile_to_shape(plain.size())?;
        let part_starts = DynLayout::with_stride(blocks, modes.box_size() / blocks)?;
        shared.check_box_starts(&part_starts)?;
        shared.check_box_starts(&plain.logical_divide(&in_box)?.get(&[1])?)?;

        let atom =
            DynCopyAtom::universal_copy(modes.box_size() as usize * self.element_bits)?.recast(self.element_bits)?;
        let thread_values = DynLayout::make_layout((DynLayout::with_stride(1, 0)?, values))?;
        let tiling =
            DynTiledCopy::make_tiled_copy_impl(&atom, &thread_values, Value::from(coordinates).product_each()?)?;
        let strides = Value(nested_like(&shape, &mut modes.coordinate_strides()?.into_iter()));
        let origin = map.extents.iter().map(|_| 0).collect();
        Ok((TmaLayouts { atom, tiling, part_starts, strides, origin }, map))
    }

    /// From an index of the tile to a coordinate that has a part for each leaf of the global `shape`.
    fn tile_coordinates(&self, shape: &Datum) -> Result<DynLayout, Error> {
        let mut axes = (0..).map(|axis| Value::basis(1, axis).0);
        let whole = run(Op::WithStride, &[shape, &nested_like(shape, &mut axes)])?.0;
        let tile = run(Op::Composition, &[&whole, self.tiler])?.0;
        if !tile.is_static() {
            return Err(unfit!(
                "the tile {tile} has run-time extents\nhelp: use a static tiler that nests as the tensor does"
            ));
        }
        let tile = DynLayout::try_from(Value(tile))?;
        if tile.size() != self.shared.size() {
            return Err(unfit!(
                "the tile has {} elements, and the layout of shared memory has {}\nhelp: give the layout of one stage",
                tile.size(),
                self.shared.size()
            ));
        }
        Ok(tile)
    }
}

/// One TMA instruction for a tensor and a tile of it in shared memory. Loads and stores have the same layouts.
///
/// ```
/// use layout_core::hopper::DynTmaAtom;
/// use layout_core::{DynLayout, DynTensor, Value};
///
/// let matrix = DynLayout::with_stride((512, 256), (256, 1))?;
/// let stages: DynLayout = "tile_to_shape(Layout_K_SW128_Atom<f16>, (128,64,3))".parse()?;
/// let tma = DynTmaAtom::make_tma_atom(16, &matrix, &stages.take(0..2)?, (128, 64), 2)?;
/// assert_eq!((&tma.tensor_map().box_extents[..], &tma.tensor_map().byte_strides[..]), (&[64, 64][..], &[512][..]));
///
/// // Block 1 of the pair loads the second half of each tile in the matrix's third band of rows.
/// let tiles = tma.get_tma_tensor(matrix.shape())?.local_tile((128, 64), (2, Value::KEEP))?;
/// let (shared, pair) = (DynTensor::make_tensor(&stages)?.group(0..2)?, DynLayout::make_layout(2)?);
/// let (from, to) = tma.atom().tma_partition(1, &pair, &shared, &tiles.group(0..2)?)?;
/// assert_eq!(from.to_string(), "ArithTuple(0,320) o (((64,128),1),4):(((1@0,1@1),0),64@0)");
/// assert_eq!(to.at((0, 1))?, 128 * 64 + 64 * 64);
/// # Ok::<(), layout_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct DynTmaAtom {
    layouts: TmaLayouts,
    map: TensorMap,
}

impl DynTmaAtom {
    /// The atom for the tiles of `global` that `tiler` cuts, each laid out as `shared`. Each of `multicast` blocks moves an
    /// equal part of each box. The box is CuTe's: as much of `shared`, from its start, as goes through whole runs of the
    /// tensor's modes.
    ///
    /// **Refused** if the driver would refuse the tensor map, or a box would not be aligned in shared memory. See
    /// [`DynTmaAtom`] for an example.
    pub fn make_tma_atom(
        element_bits: usize,
        global: &DynLayout,
        shared: &DynLayout,
        tiler: impl Into<Value>,
        multicast: usize,
    ) -> Result<Self, Error> {
        let operands = TmaOperands { element_bits, global: &global.datum, shared, tiler: &tiler.into().0, multicast };
        operands.derive().map(|(layouts, map)| Self { layouts, map })
    }

    /// The same as [`make_tma_atom`](Self::make_tma_atom), since here one type has the methods of both of CuTe's. See
    /// [`get_slice`](Self::get_slice) for an example.
    pub fn make_tma_copy(
        element_bits: usize,
        global: &DynLayout,
        shared: &DynLayout,
        tiler: impl Into<Value>,
        multicast: usize,
    ) -> Result<Self, Error> {
        Self::make_tma_atom(element_bits, global, shared, tiler, multicast)
    }

    /// The copy atom, in which one thread moves a whole box. See [`DynTmaAtom`] for an example.
    pub fn atom(&self) -> &DynCopyAtom {
        &self.layouts.atom
    }

    /// What to tell the driver. See [`DynTmaAtom`] for an example.
    pub fn tensor_map(&self) -> &TensorMap {
        &self.map
    }

    /// The tensor that gives TMA's coordinate of each element. `shape` nests as the global layout does. See [`DynTmaAtom`]
    /// for an example.
    pub fn get_tma_tensor(&self, shape: impl Into<Value>) -> Result<DynTensor, Error> {
        DynTensor::with_origin(&self.layouts.origin, &DynLayout::with_stride(shape, &self.layouts.strides)?)
    }

    /// One block's view of the copy. If there is no such block, its partitions are refused.
    ///
    /// ```
    /// # use layout_core::{DynLayout, hopper::DynTmaAtom};
    /// let (matrix, tile) = (DynLayout::make_layout((64, 48))?, DynLayout::make_layout((32, 16))?);
    /// let tma = DynTmaAtom::make_tma_copy(32, &matrix, &tile, (32, 16), 2)?;
    /// let from = tma.get_slice(1).partition_S(tma.get_tma_tensor((64, 48))?)?;
    /// assert_eq!(from.to_string(), "ArithTuple(0,8) o (((32,16),1),2,3):(((1@0,1@1),0),32@0,16@1)");
    /// assert_eq!(tma.get_slice(1).partition_D(&tile)?.to_string(), "256 o ((512,1),1,1):((1,0),0,0)");
    /// # Ok::<(), layout_core::Error>(())
    /// ```
    pub fn get_slice(&self, block: usize) -> DynTmaSlice {
        DynTmaSlice { layouts: self.layouts.clone(), block }
    }
}

/// One block of a [`DynTmaAtom`]. See [`DynTmaAtom::get_slice`] for an example.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct DynTmaSlice {
    layouts: TmaLayouts,
    block: usize,
}

impl DynTmaSlice {
    /// The boxes of a tensor or a layout, as ((element of a box, box), then the repeats of the tile along each mode).
    ///
    /// As in CuTe, the result starts at this block's part of the first box, but its first mode counts a whole box. See
    /// [`DynTmaAtom::get_slice`] for an example.
    pub fn partition(&self, side: CopySide, tensor: impl Into<Value>) -> Result<DynTensor, Error> {
        let start = self.layouts.part_start(count(self.block))?;
        self.layouts.tiling.get_slice(0).partition(side, tensor)?.domain_offset(start)
    }

    cute_names! {
        partition(tensor: impl Into<Value>) -> Result<DynTensor, Error>;
        partition_S = CopySide::Source, partition_D = CopySide::Destination
    }
}

impl TmaLayouts {
    /// The index, within a box, at which the part of `block` starts.
    pub(crate) fn part_start(&self, block: i64) -> Result<i64, Error> {
        let blocks = self.part_starts.size();
        if !(0..blocks).contains(&block) {
            return Err(unfit!("the multicast has no block {block}\nhelp: use a number below {blocks}"));
        }
        self.part_starts.at(block)
    }
}

impl DynCopyAtom {
    /// CuTe's `tma_partition`, for an atom of TMA. The first mode of each tensor is the tile. It becomes (element of a
    /// box, box), in the order of `shared`. Returns the part of `global` and then that of `shared`, as C++ does.
    ///
    /// `blocks` maps `block` to its place in a multicast, and both parts start at that block's share of the first box.
    /// Without a multicast they are 0 and `1:0`. See [`DynTmaAtom`] for an example.
    pub fn tma_partition(
        &self,
        block: impl Into<Value>,
        blocks: &DynLayout,
        shared: &DynTensor,
        global: &DynTensor,
    ) -> Result<(DynTensor, DynTensor), Error> {
        let sharing = Value::from((self.src_layout(), block, blocks));
        let part = |tensor: &DynTensor| apply(Op::TmaPart, &[&tensor.into(), &shared.into(), &sharing]);
        Ok((part(global)?, part(shared)?))
    }
}

/// The mask of the blocks that a multicast reaches. `cluster` maps a block's coordinate to its rank, and `coordinate` has a
/// `_` in each mode that the multicast runs along. **Refused** if a rank is not below 16.
///
/// ```
/// use layout_core::{DynLayout, Value, hopper::create_tma_multicast_mask};
///
/// assert_eq!(create_tma_multicast_mask(&DynLayout::make_layout((2, 4))?, (1, Value::KEEP))?, 0b1010_1010);
/// # Ok::<(), layout_core::Error>(())
/// ```
pub fn create_tma_multicast_mask(cluster: &DynLayout, coordinate: impl Into<Value>) -> Result<u16, Error> {
    let ranks = cluster.span()?;
    if cluster.size() > MAX_CLUSTER || ranks.start < 0 || ranks.end > MAX_CLUSTER {
        return Err(unfit!(
            "{cluster} does not number a cluster\nhelp: use up to {MAX_CLUSTER} blocks, numbered from 0"
        ));
    }
    let reached = DynTensor::make_tensor(cluster)?.slice(coordinate)?;
    Ok(reached.offsets()?.fold(0, |mask, rank| mask | 1 << rank))
}
