//! A tile in registers: which thread holds each element, and as which of its values.

use layout_types::{DynLayout, Leaf, Value};

use super::{Positions, WARP, extent, from_modes, modes};
use crate::Error;
use crate::tile::ir::{Axis, Shape};

const IS_SEPARABLE: &str = "`Held::new` found that each leaf moves along one axis";

/// A thread-value layout: (thread, value) -> column-major index of a tile.
///
/// Every element is held. Where a leaf has a stride of 0, threads hold the same elements or a thread's values repeat.
/// The other leaves give each index once.
#[derive(Clone, Debug)]
pub(crate) struct Held {
    shape: Shape,
    layout: DynLayout,
    /// (thread, value) -> row, and -> column.
    positions: [DynLayout; 2],
}

impl PartialEq for Held {
    fn eq(&self, other: &Self) -> bool {
        self.shape == other.shape && self.layout == other.layout
    }
}

/// The greatest common divisor, which is not negative.
pub fn gcd(a: i64, b: i64) -> i64 {
    if b == 0 { a.abs() } else { gcd(b, a % b) }
}

fn extents(shape: Shape) -> [i64; 2] {
    [shape.rows as i64, shape.columns as i64]
}

/// The mode with these leaves.
fn mode_of(leaves: &[Leaf]) -> DynLayout {
    let extents: Value = leaves.iter().map(|leaf| leaf.extent).collect();
    let strides: Value = leaves.iter().map(|leaf| leaf.stride).collect();
    DynLayout::with_stride(extents, strides).and_then(|mode| mode.coalesce()).expect("a tile's indices are small")
}

fn leaves(mode: &DynLayout) -> &[Leaf] {
    mode.leaves().expect("a tile's indices are integers")
}

/// The mode that numbers the coordinates of those leaves of `mode` that are `chosen`, and ignores the others.
fn numbering(mode: &DynLayout, chosen: impl Fn(&Leaf) -> bool) -> DynLayout {
    let mut count = 1;
    let mut number = |leaf: &Leaf| {
        let stride = if chosen(leaf) { count } else { 0 };
        count *= if chosen(leaf) { leaf.extent } else { 1 };
        Leaf { stride, ..*leaf }
    };
    mode_of(&leaves(mode).iter().map(&mut number).collect::<Vec<_>>())
}

impl Held {
    /// **Refused** unless each leaf moves along one axis, and the threads' leaves part at whole warps.
    pub(crate) fn new(shape: Shape, layout: &DynLayout) -> Result<Self, Error> {
        let layout = layout.coalesce_by((1, 1))?;
        let Positions { row, column } = Positions::in_tile(extents(shape), &layout)?;
        let held = Self { shape, positions: [row.coalesce_by((1, 1))?, column.coalesce_by((1, 1))?], layout };
        held.positions.iter().try_for_each(|position| lanes_and_warps(&position.get(&[0])?).map(drop))?;
        Ok(held)
    }

    /// A layout for `layout`'s threads and then, up to `threads`, for replicas of them.
    pub(crate) fn replicated(shape: Shape, layout: &DynLayout, threads: i64) -> Result<Self, Error> {
        let [own_threads, values] = modes(layout);
        let replicas = DynLayout::with_stride(threads / own_threads.size(), 0)?;
        Self::new(shape, &from_modes([&from_modes([&own_threads, &replicas])?, &values])?)
    }

    /// The layout in which neighbouring lanes hold neighbouring vectors of up to `vector` elements along `axis`.
    ///
    /// Warps go across the axis first, so that a reduction along it seldom leaves a warp. Threads for which the extents
    /// have no factor left are replicas.
    pub(crate) fn coalesced(shape: Shape, axis: Axis, vector: i64, threads: i64) -> Self {
        Self::in_runs(shape, axis, vector, threads, WARP)
    }

    /// [`coalesced`](Self::coalesced), with no more than `lanes_along` lanes of a warp side by side along the axis.
    pub(crate) fn in_runs(shape: Shape, axis: Axis, vector: i64, threads: i64, lanes_along: i64) -> Self {
        let steps = [1, shape.rows as i64];
        // For each axis, the extent that the leaves so far cover.
        let mut covered = [1, 1];
        let mut take = |axis: Axis, most: i64| {
            let covered = &mut covered[axis as usize];
            let extent = gcd(most, shape.along(axis) as i64 / *covered);
            let leaf = Leaf { extent, stride: *covered * steps[axis as usize] };
            *covered *= extent;
            leaf
        };
        // A small tile is spread over the threads before any has a whole vector.
        let share = (shape.size() as i64 / threads).max(1);
        // Nor does a vector take the factors of two that a warp's lanes need.
        let spare_twos = 1 << shape.size().trailing_zeros().saturating_sub(WARP.ilog2());
        let in_vector = take(axis, vector.min(1 << share.ilog2()).min(spare_twos));
        let mut thread_leaves = Vec::new();
        let warps = threads / WARP;
        for (count, most_first, axes) in
            [(WARP, lanes_along, [axis, axis.other()]), (warps, warps, [axis.other(), axis])]
        {
            let first = take(axes[0], most_first);
            let second = take(axes[1], count / first.extent);
            thread_leaves.extend([first, second, Leaf { extent: count / first.extent / second.extent, stride: 0 }]);
        }
        // The greatest common divisor with 0 is all that is left.
        let values = mode_of(&[in_vector, take(axis, 0), take(axis.other(), 0)]);
        from_modes([&mode_of(&thread_leaves), &values])
            .and_then(|layout| Self::new(shape, &layout))
            .expect(IS_SEPARABLE)
    }

    pub(crate) fn shape(&self) -> Shape {
        self.shape
    }

    pub(crate) fn layout(&self) -> &DynLayout {
        &self.layout
    }

    /// (thread, value) -> row or column.
    pub(crate) fn position(&self, axis: Axis) -> &DynLayout {
        &self.positions[axis as usize]
    }

    /// The values of each thread.
    pub(crate) fn values(&self) -> i64 {
        extent(&self.layout, 1)
    }

    /// The same threads and values in a tile of another shape, in which a step along each axis of this tile has `strides`.
    fn mapped(&self, shape: Shape, strides: [i64; 2]) -> Self {
        let map =
            || Self::new(shape, &DynLayout::with_stride(extents(self.shape), strides)?.composition(&self.layout)?);
        map().expect(IS_SEPARABLE)
    }

    pub(crate) fn transposed(&self) -> Self {
        self.mapped(self.shape.transposed(), [self.shape.columns as i64, 1])
    }

    /// For a tile that broadcasts to this one, the element that each of these values needs.
    pub(crate) fn projected(&self, shape: Shape) -> Self {
        if shape == self.shape {
            return self.clone();
        }
        let stride = |extent: usize, step: usize| if extent == 1 { 0 } else { step as i64 };
        self.mapped(shape, [stride(shape.rows, 1), stride(shape.columns, shape.rows)])
    }

    /// For a tile of `shape` with the same rows, the element that each of these values needs. `columns` gives that tile's
    /// column for each of this one's.
    pub(crate) fn in_columns(&self, shape: Shape, columns: &DynLayout) -> Self {
        let map = || {
            let [rows, own_columns] = modes(&DynLayout::make_layout(extents(shape))?);
            Self::new(shape, &from_modes([&rows, &own_columns.composition(columns)?])?.composition(&self.layout)?)
        };
        map().expect(IS_SEPARABLE)
    }

    /// The same elements, numbered so that neighbours along `axis` follow one another.
    pub(crate) fn sorted_along(&self, axis: Axis) -> Self {
        let [threads, values] = modes(&self.layout);
        let mut sorted = leaves(&values).to_vec();
        sorted.sort_by_key(|leaf| (axis == Axis::Columns && leaf.stride < self.shape.rows as i64, leaf.stride));
        from_modes([&threads, &mode_of(&sorted)]).and_then(|layout| Self::new(self.shape, &layout)).expect(IS_SEPARABLE)
    }

    /// The same, without the values that repeat.
    pub(crate) fn distinct(&self) -> Self {
        let [threads, values] = modes(&self.layout);
        let distinct = || Self::new(self.shape, &from_modes([&threads, &values.filter()?])?);
        distinct().expect(IS_SEPARABLE)
    }

    /// Only the first of each `width` values in a row. The result does not hold every element.
    pub(crate) fn firsts(&self, width: i64) -> Self {
        let [threads, values] = modes(&self.layout);
        let firsts = || {
            let values = values.composition(DynLayout::with_stride(values.size() / width, width)?)?;
            Self::new(self.shape, &from_modes([&threads, &values])?)
        };
        firsts().expect("the width divides a run")
    }

    /// Value of `wanted` -> value of this layout, if each thread already holds all the elements that it wants.
    pub(crate) fn registers_for(&self, wanted: &Self) -> Option<DynLayout> {
        let [threads, values] = modes(&self.layout);
        let [wanted_threads, wanted_values] = modes(&wanted.layout);
        if threads != wanted_threads {
            return None;
        }
        // The threads' leaves are the same, so the values of both layouts cover the same remaining indices.
        values.left_inverse().and_then(|inverse| inverse.composition(&wanted_values)).ok()
    }

    /// Thread -> 0 for the first of each set of threads that hold the same elements.
    pub(crate) fn replica(&self) -> DynLayout {
        let [threads, _] = modes(&self.layout);
        numbering(&threads, |leaf| leaf.stride == 0)
    }

    /// How many of a thread's values in a row are neighbours along `axis`. Such runs are aligned to their length.
    pub(crate) fn run(&self, axis: Axis) -> i64 {
        let [_, values] = modes(self.position(axis));
        let first = leaves(&values)[0];
        if first.stride == 1 { first.extent } else { 1 }
    }

    /// How many neighbours along `axis` a warp holds in one run of each lane.
    pub(crate) fn warp_run(&self, axis: Axis) -> i64 {
        let spread = self.spread(axis);
        let mut run = self.run(axis);
        while let Some(next) = leaves(&spread.lanes).iter().find(|leaf| leaf.stride == run && leaf.extent > 1) {
            run *= next.extent;
        }
        run
    }

    /// Which threads hold different places along `axis`.
    pub(crate) fn spread(&self, axis: Axis) -> Spread {
        let [threads, _] = modes(self.position(axis));
        let [lanes, warps] = lanes_and_warps(&threads).expect(IS_SEPARABLE);
        Spread { warp_group: numbering(&warps, |leaf| leaf.stride != 0), lanes }
    }

    /// The first warp's part: (lane, value) -> column-major index.
    pub(crate) fn first_warp(&self) -> Result<DynLayout, Error> {
        let [threads, values] = modes(&self.layout);
        let [lanes, _] = lanes_and_warps(&threads)?;
        from_modes([&lanes, &values])
    }
}

/// The threads that a reduction along one axis must bring together.
pub(crate) struct Spread {
    /// Lane -> place along the axis.
    pub(crate) lanes: DynLayout,
    /// Warp -> its number among the warps that hold parts of the same rows, or columns.
    pub(crate) warp_group: DynLayout,
}

fn lanes_and_warps(threads: &DynLayout) -> Result<[DynLayout; 2], Error> {
    Ok(modes(&threads.with_shape((WARP, threads.size() / WARP))?.coalesce_by((1, 1))?))
}
