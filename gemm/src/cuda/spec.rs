//! From a plan to every layout that one kernel needs, with the hardware's limits checked.
//!
//! The only facts about Hopper's instructions are the two layouts and the constants at the top.

use layout_types::prelude::*;
use layout_types::{DynLayout, Value};

use super::element::Dtype;
use super::plan::{Major, Plan};
use crate::{Error, Tiling};

/// Threads that issue one `wgmma` together.
pub(super) const WARPGROUP: i64 = 128;
/// One `wgmma` multiplies 64 x 16 of A by 16 x N of B.
const MMA_ROWS: i64 = 64;
const MMA_DEPTH: i64 = 16;
const MAX_MMA_COLUMNS: i64 = 256;
/// The rows of the matrices that descriptors and `stmatrix` count in.
const CORE_ROWS: i64 = 8;
const MAX_BOX_EXTENT: i64 = 256;
const MAX_SHARED_BYTES: i64 = 232_448;
/// Sums that fit in a consumer's registers beside its addresses.
const MAX_SUMS_PER_THREAD: i64 = 192;
/// Swizzled tiles start at a multiple of the longest swizzle pattern.
pub(super) const SHARED_ALIGNMENT: i64 = 1024;
pub(super) const BARRIER_BYTES: i64 = 8;
/// A warpgroup fills one staging buffer while the other is being stored.
pub(super) const STAGING_BUFFERS: i64 = 2;

/// From (thread, value) to the index, column-major, in the 64 x `columns` result of one `wgmma`.
fn accumulator_atom(columns: i64) -> DynLayout {
    layout!(((4, 8, 4), (2, 2, {columns / 8})):((128, 1, 16), (64, 8, 512))).to_dyn()
}

/// From (thread, call) to the (thread, value), as one index, of the element that starts the row whose address that
/// thread gives to `stmatrix.x4`. One call stores eight values of each thread.
fn stmatrix_rows(calls: i64) -> DynLayout {
    layout!(((8, 4, 4), {calls}):((4, 256, 32), 1024)).to_dyn()
}

/// What tells one compiled kernel from another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Variant {
    pub(super) plan: &'static Plan,
    pub(super) input: Dtype,
    pub(super) output: Dtype,
    /// Of A and of B.
    pub(super) majors: [Major; 2],
    /// Whether beta is not 0.
    pub(super) reads_c: bool,
    /// Whether C goes out through shared memory and TMA, or straight from the registers.
    pub(super) staged: bool,
}

/// How TMA moves one tile between a matrix and shared memory.
#[derive(Debug)]
pub(super) struct Boxes {
    /// The tile's mode whose elements are consecutive.
    pub(super) inner_mode: usize,
    /// A box's extent in that mode, and in the other.
    pub(super) extents: [i64; 2],
    pub(super) swizzle_bytes: i64,
    /// For each box, its offset in the tile and the coordinate at which it starts.
    pub(super) places: Vec<(i64, [i64; 2])>,
}

/// A or B in shared memory.
#[derive(Debug)]
pub(super) struct Operand {
    /// (rows, BK, stage).
    pub(super) layout: DynLayout,
    pub(super) boxes: Boxes,
    /// A `wgmma` descriptor, less its address.
    pub(super) descriptor: u64,
    /// From (warpgroup, repeat, step, stage) to the offset of one instruction's part, in the descriptor's 16-byte units.
    pub(super) parts: DynLayout,
}

/// C on its way through shared memory, a chunk of 64 rows and one atom's width at a time.
#[derive(Debug)]
pub(super) struct Staging {
    /// (rows, columns, buffer, warpgroup).
    pub(super) layout: DynLayout,
    pub(super) boxes: Boxes,
    /// From (thread, call, buffer, warpgroup) to the offset, before the swizzle, that goes to `stmatrix`.
    pub(super) rows: DynLayout,
    /// From (value, call, chunk) to a thread's sum.
    pub(super) values: DynLayout,
}

/// Where each part of shared memory starts, in bytes.
#[derive(Debug)]
pub(super) struct SharedMemory {
    pub(super) operands: [i64; 2],
    pub(super) staging: i64,
    pub(super) barriers: i64,
    /// What a launch asks for, with room to align the start.
    pub(super) bytes: i64,
}

#[derive(Debug)]
pub(super) struct Spec {
    pub(super) variant: Variant,
    /// The N of each `wgmma`.
    pub(super) mma_columns: i64,
    pub(super) operands: [Operand; 2],
    /// From (thread, value, warpgroup, repeat) to the row in the tile, and to the column.
    pub(super) sums: [DynLayout; 2],
    pub(super) staging: Option<Staging>,
    pub(super) shared: SharedMemory,
}

/// The size of one top-level mode.
pub(super) fn extent(layout: &DynLayout, mode: usize) -> i64 {
    layout.get(&[mode]).expect("the layout has this mode").size()
}

fn limit(holds: bool, problem: impl FnOnce() -> String) -> Result<(), Error> {
    if holds { Ok(()) } else { Err(Error::Unsupported(format!("the kernel's plan is invalid: {}", problem()))) }
}

/// The layout whose modes are those of `parts`, in order.
fn concat(parts: &[&DynLayout]) -> Result<DynLayout, Error> {
    let modes = parts.iter().flat_map(|part| (0..part.rank()).map(|mode| part.get(&[mode])));
    Ok(DynLayout::make_layout(modes.collect::<Result<Value, _>>()?)?)
}

fn integers(tuple: Value) -> Vec<i64> {
    tuple.items().unwrap_or_default().iter().filter_map(Value::as_integer).collect()
}

/// The bytes in a row of the atom. The hardware knows three atoms.
fn swizzle_bytes(atom: &DynLayout, element: Dtype) -> Result<i64, Error> {
    let in_units = atom.recast(8 * element.bytes() as usize, 128)?;
    let known = [
        layout!(Sw<1, 0, 3> o 0 o (8, 2):(2, 1)).to_dyn(),
        layout!(Sw<2, 0, 3> o 0 o (8, 4):(4, 1)).to_dyn(),
        layout!(Sw<3, 0, 3> o 0 o (8, 8):(8, 1)).to_dyn(),
    ];
    limit(known.contains(&in_units), || format!("{atom} is not the 32, 64 or 128-byte swizzle"))?;
    Ok(extent(atom, 1) * element.bytes())
}

impl Boxes {
    /// TMA fills shared memory in order, so a box is the first two runs of coordinates that the offsets go through.
    fn of(tile: &DynLayout, swizzle_bytes: i64) -> Result<Self, Error> {
        let shape = [extent(tile, 0), extent(tile, 1)];
        let index_at = tile.unswizzled().right_inverse()?;
        let runs = integers(DynLayout::make_identity_layout(shape)?.composition(&index_at)?.coalesce()?.shape());
        limit(index_at.size() == tile.size() && runs.len() >= 2, || format!("{tile} is not made of dense boxes"))?;
        let extents = [runs[0], runs[1]];
        limit(extents[1] <= MAX_BOX_EXTENT, || {
            format!("a TMA box of {} rows is past the limit of {MAX_BOX_EXTENT}", extents[1])
        })?;
        let coordinate = |offset: i64| {
            let parts = integers(Value::from(index_at.at(offset)?).idx2crd(shape)?);
            Ok::<_, Error>([parts[0], parts[1]])
        };
        let starts = (0..tile.size()).step_by((extents[0] * extents[1]) as usize);
        let places = starts.map(|offset| Ok((offset, coordinate(offset)?))).collect::<Result<_, Error>>()?;
        Ok(Self { inner_mode: coordinate(1)?[1] as usize, extents, swizzle_bytes, places })
    }
}

/// Deals the tile's grid of instructions out to the warpgroups.
struct Assignment {
    /// Instructions down and across the tile.
    grid: [i64; 2],
    /// From (warpgroup, repeat) to an index in the grid.
    order: DynLayout,
}

impl Assignment {
    fn new(grid: [i64; 2], warpgroups: &DynLayout) -> Result<Self, Error> {
        let repeats = Value::from(grid).shape_div(warpgroups.shape())?;
        let divided = DynLayout::make_layout(grid)?.zipped_divide(repeats)?;
        let by_warpgroup = divided.get(&[1])?.composition(warpgroups.right_inverse()?)?;
        limit(by_warpgroup.size() == warpgroups.size(), || {
            format!("{warpgroups} does not number its warpgroups from 0")
        })?;
        Ok(Self { grid, order: DynLayout::make_layout((by_warpgroup, divided.get(&[0])?))? })
    }

    /// A layout over the grid, as one over (warpgroup, repeat).
    fn share(&self, over_grid: &DynLayout) -> Result<DynLayout, Error> {
        Ok(over_grid.composition(&self.order)?)
    }
}

impl Operand {
    fn new(variant: &Variant, operand: usize, mma_rows: i64, assignment: &Assignment) -> Result<Self, Error> {
        let (layout, major) = (variant.plan.stages(operand, variant.majors[operand]).clone(), variant.majors[operand]);
        let swizzle_bytes = swizzle_bytes(&variant.plan.atom, variant.input)?;
        let boxes = Boxes::of(&layout.take(0..2)?, swizzle_bytes)?;
        let (plain, per_unit) = (layout.unswizzled(), 16 / variant.input.bytes());
        let units_to = |row: i64, k: i64| Ok::<_, Error>((plain.at((row, k, 0))? / per_unit) as u64);
        // The distances to the next box of rows, which only a row-major tile has, and to the next eight lines.
        let (leading, stride) = match major {
            Major::K => (1, units_to(CORE_ROWS, 0)?),
            Major::Rows => (units_to(boxes.extents[0], 0)?, units_to(0, CORE_ROWS)?),
        };
        let mode = 4 - u64::from((swizzle_bytes / 16).ilog2());
        let descriptor = leading << 16 | stride << 32 | mode << 62;

        let starts = plain.zipped_divide((mma_rows, MMA_DEPTH))?.get(&[1])?.upcast(per_unit as usize)?;
        let mut over_grid = assignment.grid.map(|count| DynLayout::with_stride(count, 0));
        over_grid[operand] = starts.get(&[0]);
        let [down, across] = over_grid;
        let parts = concat(&[&assignment.share(&DynLayout::make_layout((down?, across?))?)?, &starts.take(1..3)?])?;
        Ok(Self { layout, boxes, descriptor, parts })
    }
}

impl Staging {
    fn new(variant: &Variant, mma_columns: i64) -> Result<Self, Error> {
        let (atom, warpgroups) = (&variant.plan.atom, variant.plan.warpgroups.size());
        let columns = extent(atom, 1);
        let layout = atom.tile_to_shape((MMA_ROWS, columns, STAGING_BUFFERS, warpgroups))?;
        let (plain, sums) = (layout.unswizzled(), accumulator_atom(columns));
        let values = DynLayout::make_layout((8, extent(&sums, 1) / 8, mma_columns / columns))?;
        let rows = plain.take(0..2)?.composition(sums.composition(stmatrix_rows(extent(&values, 1)))?)?;
        let boxes = Boxes::of(&layout.take(0..2)?, swizzle_bytes(atom, variant.output)?)?;
        Ok(Self { boxes, rows: concat(&[&rows, &plain.take(2..4)?])?, values, layout })
    }
}

impl Spec {
    pub(super) fn new(variant: Variant) -> Result<Self, Error> {
        let plan = variant.plan;
        let [rows, columns, depth, stages] = plan.extents();
        let [down, across] = [0, 1].map(|mode| extent(&plan.warpgroups, mode));
        let (mma_columns, atom_columns) = (columns / across, extent(&plan.atom, 1));
        limit(plan.warpgroups.size() <= 2, || format!("{} has more than two warpgroups", plan.warpgroups))?;
        limit(rows % (down * MMA_ROWS) == 0, || {
            format!("{rows} rows do not give {down} warpgroups multiples of {MMA_ROWS}")
        })?;
        limit(columns % (across * atom_columns) == 0, || {
            format!("{columns} columns do not give {across} warpgroups whole atoms")
        })?;
        limit(mma_columns <= MAX_MMA_COLUMNS, || {
            format!("{mma_columns} columns a warpgroup are past the limit of {MAX_MMA_COLUMNS}")
        })?;
        limit(depth % MMA_DEPTH == 0 && stages >= 2, || {
            format!("it needs a depth that is a multiple of {MMA_DEPTH}, and two stages")
        })?;
        let sums_per_thread = rows * columns / (plan.warpgroups.size() * WARPGROUP);
        limit(sums_per_thread <= MAX_SUMS_PER_THREAD, || {
            format!("{sums_per_thread} sums a thread are past the limit of {MAX_SUMS_PER_THREAD}")
        })?;

        let assignment = Assignment::new([rows / MMA_ROWS, across], &plan.warpgroups)?;
        let operands =
            [Operand::new(&variant, 0, MMA_ROWS, &assignment)?, Operand::new(&variant, 1, mma_columns, &assignment)?];
        let coordinate = |projection: [i64; 2]| {
            let divided =
                DynLayout::with_stride([rows, columns], projection)?.zipped_divide((MMA_ROWS, mma_columns))?;
            concat(&[
                &divided.get(&[0])?.composition(accumulator_atom(mma_columns))?,
                &assignment.share(&divided.get(&[1])?)?,
            ])
        };
        let sums = [coordinate([1, 0])?, coordinate([0, 1])?];
        let staging = variant.staged.then(|| Staging::new(&variant, mma_columns)).transpose()?;

        let mut end = 0;
        let mut place = |bytes: i64| {
            let start = (end as u64).next_multiple_of(SHARED_ALIGNMENT as u64) as i64;
            end = start + bytes;
            start
        };
        let shared = SharedMemory {
            operands: operands.each_ref().map(|operand| place(operand.layout.size() * variant.input.bytes())),
            staging: place(staging.as_ref().map_or(0, |staging| staging.layout.size() * variant.output.bytes())),
            barriers: place(2 * stages * BARRIER_BYTES),
            bytes: end + SHARED_ALIGNMENT,
        };
        limit(shared.bytes <= MAX_SHARED_BYTES, || {
            format!("{} bytes of shared memory are past the limit of {MAX_SHARED_BYTES}", shared.bytes)
        })?;
        Ok(Self { variant, mma_columns, operands, sums, staging, shared })
    }

    /// The consumers, and a warpgroup for the producer.
    pub(super) fn threads(&self) -> i64 {
        (self.variant.plan.warpgroups.size() + 1) * WARPGROUP
    }

    pub(super) fn tiling(&self) -> Tiling {
        let plan = self.variant.plan;
        let mut lines = vec![
            ("tile (BM,BN,BK,stage)", plan.tile.shape().to_string()),
            ("warpgroups (M,N)", plan.warpgroups.to_string()),
            ("shared A (BM,BK,stage)", self.operands[0].layout.to_string()),
            ("shared B (BN,BK,stage)", self.operands[1].layout.to_string()),
            ("sums (thread,value)", accumulator_atom(self.mma_columns).to_string()),
        ];
        lines.extend(
            self.staging.as_ref().map(|staging| ("shared C (M,N,buffer,warpgroup)", staging.layout.to_string())),
        );
        Tiling(lines)
    }
}
