//! The index arithmetic of layouts, as expressions. No index or stride is negative, and an offset must fit in the type
//! of its indices.

use layout_types::DynLayout;

use super::Expr;
use super::headers::functions::swizzle;

/// A coordinate in a layout: a tuple with an index for each top-level mode, or one index for the whole layout.
pub trait Coordinate {
    fn indices(self) -> Vec<Expr>;
}

impl<Index: Into<Expr>> Coordinate for Index {
    fn indices(self) -> Vec<Expr> {
        vec![self.into()]
    }
}

macro_rules! tuple_coordinates {
    ($(($($index:ident: $Index:ident),*))*) => {$(
        impl<$($Index: Into<Expr>),*> Coordinate for ($($Index,)*) {
            fn indices(self) -> Vec<Expr> {
                let ($($index,)*) = self;
                vec![$($index.into()),*]
            }
        }
    )*};
}

tuple_coordinates! {
    (a: A, b: B)
    (a: A, b: B, c: C)
    (a: A, b: B, c: C, d: D)
    (a: A, b: B, c: C, d: D, e: E)
}

/// `(index % extent, index / extent)`: the coordinate of `index` in a shape of two modes, of which the first has `extent`.
pub fn split_index(index: &Expr, extent: impl Into<Expr>) -> (Expr, Expr) {
    let extent = extent.into();
    (index % &extent, index / extent)
}

/// The offset of a coordinate under strides that may be known only at run time.
pub fn dot<const RANK: usize>(coordinate: [Expr; RANK], strides: [Expr; RANK]) -> Expr {
    coordinate.into_iter().zip(strides).fold(0.into(), |offset, (index, stride)| offset + index * stride)
}

/// `dividend / divisor`, rounded up.
pub fn ceil_div(dividend: impl Into<Expr>, divisor: impl Into<Expr>) -> Expr {
    let divisor = divisor.into();
    (dividend.into() + (&divisor - 1)) / divisor
}

/// What one leaf of a layout adds to an offset.
struct LeafOffset {
    index: Expr,
    stride: i64,
}

/// Appends the offset of `index` in each leaf of `mode`. A leaf whose offsets cross `boundary` is first split there,
/// which a boundary of 1 never does.
fn add_leaf_offsets(offsets: &mut Vec<LeafOffset>, mode: &DynLayout, index: Expr, boundary: i64) {
    let mode = mode.coalesce().expect("any layout can be coalesced");
    let mut leaves = Vec::new();
    for leaf in mode.leaves().expect("emitted layouts have integer strides") {
        assert!(leaf.stride >= 0, "{mode} has a negative stride, which an unsigned index cannot take");
        let steps_to_boundary = if leaf.stride > 0 && boundary % leaf.stride == 0 { boundary / leaf.stride } else { 1 };
        if 1 < steps_to_boundary && steps_to_boundary < leaf.extent && leaf.extent % steps_to_boundary == 0 {
            leaves.extend([(steps_to_boundary, leaf.stride), (leaf.extent / steps_to_boundary, boundary)]);
        } else {
            leaves.push((leaf.extent, leaf.stride));
        }
    }
    let (_, last_stride) = leaves.pop().expect("a layout has a leaf");
    let mut rest = index;
    for (extent, stride) in leaves {
        let index;
        (index, rest) = split_index(&rest, extent);
        offsets.push(LeafOffset { index, stride });
    }
    // The last leaf needs no remainder, since an index lies within its mode.
    offsets.push(LeafOffset { index: rest, stride: last_stride });
}

fn leaf_offsets(layout: &DynLayout, coordinate: impl Coordinate, boundary: i64) -> Vec<LeafOffset> {
    let indices = coordinate.indices();
    let rank = indices.len();
    assert!(rank == 1 || rank == layout.rank(), "{layout} has no coordinate of {rank} indices");
    let mut offsets = Vec::new();
    for (mode, index) in indices.into_iter().enumerate() {
        let mode = if rank == 1 { layout.clone() } else { layout.get(&[mode]).expect("the ranks agree") };
        add_leaf_offsets(&mut offsets, &mode, index, boundary);
    }
    offsets
}

fn total(offsets: Vec<LeafOffset>) -> Expr {
    offsets.into_iter().fold(0.into(), |total, leaf| total + leaf.index * leaf.stride)
}

/// The offset of a coordinate in `layout`, before any swizzle.
pub fn offset(layout: &DynLayout, coordinate: impl Coordinate) -> Expr {
    total(leaf_offsets(&layout.unswizzled(), coordinate, 1))
}

/// An offset in a swizzled tile, as the sum of two parts.
///
/// A swizzle repeats after some period, so whole periods can be added after it. The compiler then makes them the
/// immediate offset of a load or a store, and keeps fewer addresses in registers.
pub struct SwizzledOffset {
    /// The offset within a period, swizzled.
    pub within_period: Expr,
    pub whole_periods: Expr,
}

impl SwizzledOffset {
    /// The offset of a coordinate in `layout`, through the swizzle of `tile`.
    pub fn new(tile: &DynLayout, layout: &DynLayout, coordinate: impl Coordinate) -> Self {
        let Some((pattern, offset_before_swizzle)) = tile.swizzle() else {
            return Self { within_period: 0.into(), whole_periods: offset(layout, coordinate) };
        };
        assert!(offset_before_swizzle == 0 && pattern.shift() > 0, "`swizzle` in functions.cuh cannot compute {tile}");
        let period = 1 << (pattern.bits() + pattern.base() + pattern.shift().unsigned_abs());
        let (whole, within) =
            leaf_offsets(layout, coordinate, period).into_iter().partition(|leaf| leaf.stride % period == 0);
        let within = total(within);
        let within_period = match within.as_integer() {
            Some(offset) => pattern.apply(offset).into(),
            None => swizzle(pattern.bits().into(), pattern.base().into(), pattern.shift().into(), within),
        };
        Self { within_period, whole_periods: total(whole) }
    }
}

/// The offset of a coordinate in `layout`, through the swizzle of `tile`.
pub fn swizzled_offset(tile: &DynLayout, layout: &DynLayout, coordinate: impl Coordinate) -> Expr {
    let parts = SwizzledOffset::new(tile, layout, coordinate);
    parts.within_period + parts.whole_periods
}
