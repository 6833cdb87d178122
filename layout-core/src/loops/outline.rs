//! Outlines: a layout's leaves as its type describes them, so that loops can be planned in a `const`.
//!
//! A static extent or stride is a number. A run-time one is a reference to a leaf, which is read when the loops run.

use core::ops::Range;

use crate::evaluation::plan::Node;
use crate::flat::Flat;
use crate::term::Kind;
use crate::{DynSwizzle, Leaf, MAX_LEAVES};

/// The leaves of up to three layouts, with their run-time values. An [`Outline`] refers to its layout by an index into
/// this array.
pub type RunTimeLeaves<'a> = [&'a [Leaf]; 3];

/// The most run-time integers in an [`Amount`]: enough for a run-time stride times three run-time extents.
const MAX_INPUTS: usize = 4;

/// A reference to one extent or stride in the [`RunTimeLeaves`].
#[derive(Clone, Copy)]
struct Input {
    layout: u8,
    leaf: u8,
    is_stride: bool,
}

/// A symbolic integer: a static factor times up to `MAX_INPUTS` run-time extents and strides.
#[derive(Clone, Copy)]
pub(super) struct Amount {
    factor: i64,
    /// The run-time factors, with every `Some` before the first `None`.
    inputs: [Option<Input>; MAX_INPUTS],
}

impl Amount {
    pub(super) const fn known(factor: i64) -> Self {
        Self { factor, inputs: [None; MAX_INPUTS] }
    }

    /// The run-time extent of a leaf of the layout at `layout_index`.
    pub(super) const fn extent_of(layout_index: u8, leaf: usize) -> Self {
        Self::input(Input { layout: layout_index, leaf: leaf as u8, is_stride: false })
    }

    const fn input(input: Input) -> Self {
        Self { factor: 1, inputs: [Some(input), None, None, None] }
    }

    /// The integer that `node` describes: its value if it is static, and otherwise the reference `input`.
    const fn of(node: &Node, input: Input) -> Self {
        match *node {
            Node::Known(value) => Self::known(value as i64),
            _ => Self::input(input),
        }
    }

    pub(super) const fn as_known(&self) -> Option<i64> {
        if self.inputs[0].is_none() { Some(self.factor) } else { None }
    }

    /// Whether this is known to be `value`.
    pub(super) const fn is(&self, value: i64) -> bool {
        self.inputs[0].is_none() && self.factor == value
    }

    /// The product, or `None` if it has more than `MAX_INPUTS` run-time factors.
    ///
    /// The multiplication wraps, here and in `value`. That is harmless, because in a valid layout only the stride of a
    /// loop that takes no step can overflow.
    pub(super) const fn times(mut self, other: Self) -> Option<Self> {
        self.factor = self.factor.wrapping_mul(other.factor);
        if self.factor == 0 {
            return Some(Self::known(0));
        }
        let mut used = 0;
        while used < MAX_INPUTS && self.inputs[used].is_some() {
            used += 1;
        }
        let mut added = 0;
        while added < MAX_INPUTS && other.inputs[added].is_some() {
            if used + added == MAX_INPUTS {
                return None;
            }
            self.inputs[used + added] = other.inputs[added];
            added += 1;
        }
        Some(self)
    }

    /// The value at run time. The code has no loop, so for a constant `self` it compiles to the multiplications alone.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn value(&self, leaves: &RunTimeLeaves<'_>) -> i64 {
        let first = read(self.inputs[0], leaves);
        let second = read(self.inputs[1], leaves);
        let third = read(self.inputs[2], leaves);
        let fourth = read(self.inputs[3], leaves);
        self.factor.wrapping_mul(first).wrapping_mul(second).wrapping_mul(third).wrapping_mul(fourth)
    }
}

#[inline(always)]
fn read(input: Option<Input>, leaves: &RunTimeLeaves<'_>) -> i64 {
    let Some(input) = input else { return 1 };
    let leaf = &leaves[input.layout as usize][input.leaf as usize];
    if input.is_stride { leaf.stride } else { leaf.extent }
}

/// What the type says about one leaf.
#[derive(Clone, Copy)]
pub(super) struct LeafOutline {
    pub(super) extent: Amount,
    pub(super) stride: Amount,
    /// The top-level mode that the leaf is in.
    pub(super) mode: u8,
    /// The axis of a basis stride, such as 1 for `2@1`. It is 0 for an integer stride.
    pub(super) axis: u8,
}

/// Where a static layout's offsets lie.
pub struct Footprint {
    /// From the least offset to the greatest.
    pub span: Range<i64>,
    /// Whether the strides show that no offset repeats.
    pub is_provably_injective: bool,
}

/// What a layout's type says about its leaves and its swizzle.
#[derive(Clone, Copy)]
pub struct Outline {
    pub(super) leaves: [LeafOutline; MAX_LEAVES],
    pub(super) len: usize,
    pub(super) swizzle: DynSwizzle,
    /// The offset that is added before the swizzle, if it is static.
    pub(super) offset: Option<i64>,
}

impl Outline {
    /// The outline of the layout type `node`, whose leaves are at `layout_index` among the [`RunTimeLeaves`].
    ///
    /// Returns `None` if every layout of that type is empty or invalid. The result of a refused `try_` call can have
    /// such a type, so planning for it must not fail the build.
    pub const fn new(node: &Node, swizzle: Option<DynSwizzle>, layout_index: u8) -> Option<Self> {
        let (Node::Cell(Kind::Layout, modes, swizzling), Some(swizzle)) = (node, swizzle) else { return None };
        let mut modes = *modes;
        let offset = match **swizzling {
            Node::Symbol(Kind::Nil) => Some(0),
            Node::Cell(_, _, &Node::Cell(_, &Node::Known(offset), _)) => Some(offset as i64),
            _ => None,
        };
        let mut outline = Self::empty(swizzle, offset);
        let mut mode = 0;
        while let Node::Cell(Kind::List, item, rest) = *modes {
            if !outline.gather(item, mode, layout_index) {
                return None;
            }
            modes = rest;
            mode += 1;
        }
        // A lone leaf is its own only mode.
        if outline.gather(modes, 0, layout_index) && outline.may_have_elements() { Some(outline) } else { None }
    }

    /// Whether the static extents are positive, and neither their product nor any `(extent - 1) * stride` overflows.
    const fn may_have_elements(&self) -> bool {
        let mut size = 1i64;
        let mut index = 0;
        while index < self.len {
            let leaf = &self.leaves[index];
            if let Some(extent) = leaf.extent.as_known() {
                let (1.., Some(product)) = (extent, size.checked_mul(extent)) else { return false };
                if matches!(leaf.stride.as_known(), Some(stride) if stride.checked_mul(extent - 1).is_none()) {
                    return false;
                }
                size = product;
            }
            index += 1;
        }
        true
    }

    /// The outline of `():()`.
    pub const NO_LEAVES: Self = Self::empty(DynSwizzle::NONE, None);

    pub(super) const fn empty(swizzle: DynSwizzle, offset: Option<i64>) -> Self {
        let unused = LeafOutline { extent: Amount::known(1), stride: Amount::known(0), mode: 0, axis: 0 };
        Self { leaves: [unused; MAX_LEAVES], len: 0, swizzle, offset }
    }

    /// Adds the leaves of `modes`. Returns whether there was room.
    const fn gather(&mut self, mut modes: &Node, mode: usize, layout_index: u8) -> bool {
        while let Node::Cell(Kind::List, item, rest) = *modes {
            if !self.gather(item, mode, layout_index) {
                return false;
            }
            modes = rest;
        }
        let Node::Cell(Kind::Mode, extent, stride) = *modes else { return true };
        if self.len == MAX_LEAVES {
            return false;
        }
        let (stride, axis) = match *stride {
            Node::Cell(Kind::Basis, step, &Node::Known(axis)) => (step, axis as u8),
            _ => (stride, 0),
        };
        let leaf = self.len as u8;
        let extent = Amount::of(extent, Input { layout: layout_index, leaf, is_stride: false });
        let stride = Amount::of(stride, Input { layout: layout_index, leaf, is_stride: true });
        self.push(LeafOutline { extent, stride, mode: mode as u8, axis });
        true
    }

    pub(super) const fn push(&mut self, leaf: LeafOutline) {
        self.leaves[self.len] = leaf;
        self.len += 1;
    }

    /// The axis of each leaf's basis stride.
    pub const fn axes(&self) -> [u8; MAX_LEAVES] {
        let mut axes = [0; MAX_LEAVES];
        let mut index = 0;
        while index < self.len {
            axes[index] = self.leaves[index].axis;
            index += 1;
        }
        axes
    }

    /// The number of top-level modes, up to the last that has a leaf.
    pub(super) const fn rank(&self) -> usize {
        if self.len == 0 { 0 } else { self.leaves[self.len - 1].mode as usize + 1 }
    }

    /// The leaves of one top-level mode.
    pub(super) const fn mode(&self, mode: usize) -> Self {
        let mut part = Self::empty(self.swizzle, None);
        let mut index = 0;
        while index < self.len {
            if self.leaves[index].mode as usize == mode {
                part.push(self.leaves[index]);
            }
            index += 1;
        }
        part
    }

    /// The product of the extents, unless it has too many run-time integers.
    pub(super) const fn size(&self) -> Option<Amount> {
        let mut size = Amount::known(1);
        let mut index = 0;
        while index < self.len {
            let Some(product) = size.times(self.leaves[index].extent) else { return None };
            size = product;
            index += 1;
        }
        Some(size)
    }

    pub(super) const fn has_known_extents(&self) -> bool {
        let mut index = 0;
        while index < self.len && self.leaves[index].extent.as_known().is_some() {
            index += 1;
        }
        index == self.len
    }

    /// The leaves' values, if all are static. The array is padded with `1:0`.
    pub(super) const fn known_leaves(&self) -> Option<[Leaf; MAX_LEAVES]> {
        let mut known = [Leaf { extent: 1, stride: 0 }; MAX_LEAVES];
        let mut index = 0;
        while index < self.len {
            let leaf = &self.leaves[index];
            let (Some(extent), Some(stride)) = (leaf.extent.as_known(), leaf.stride.as_known()) else { return None };
            known[index] = Leaf { extent, stride };
            index += 1;
        }
        Some(known)
    }

    /// Where a static layout's offsets lie. `None` for a run-time integer or an overflow.
    pub const fn footprint(&self) -> Option<Footprint> {
        let (Some(leaves), Some(offset)) = (self.known_leaves(), self.offset) else { return None };
        let flat = Flat { leaves: leaves.split_at(self.len).0, swizzle: self.swizzle, offset };
        let Some(span) = flat.span() else { return None };
        Some(Footprint { span, is_provably_injective: flat.is_provably_injective() })
    }

    /// The sum of `(extent - 1) * stride` over the leaves along `axis` that have a static negative stride: how far
    /// below its origin a coordinate is certain to go. `None` if an extent is a run-time integer, which could be 0.
    pub const fn known_descent(&self, axis: usize) -> Option<i128> {
        let mut descent = 0;
        let mut index = 0;
        while index < self.len {
            let leaf = &self.leaves[index];
            let Some(extent) = leaf.extent.as_known() else { return None };
            if let (true, Some(stride @ ..0)) = (leaf.axis as usize == axis, leaf.stride.as_known()) {
                descent += (extent - 1) as i128 * stride as i128;
            }
            index += 1;
        }
        Some(descent)
    }

    /// Drops the leaves of extent 1, and merges neighbours where the type shows that the second continues the first.
    pub(super) const fn coalesce(&mut self) {
        let given = self.len;
        self.len = 0;
        let mut index = 0;
        while index < given {
            let next = self.leaves[index];
            index += 1;
            if next.extent.is(1) {
                continue;
            }
            if self.len > 0
                && let last = &mut self.leaves[self.len - 1]
                && let (Some(extent), Some(more)) = (last.extent.as_known(), next.extent.as_known())
                && is_product(extent, last.stride, next.stride)
            {
                last.extent = Amount::known(extent * more);
            } else {
                self.push(next);
            }
        }
    }
}

/// Whether `product` is known to equal `count * amount`. With a `count` of 1, it tests two amounts for equality.
pub(super) const fn is_product(count: i64, amount: Amount, product: Amount) -> bool {
    let Some(whole) = amount.factor.checked_mul(count) else { return false };
    let mut index = 0;
    while index < MAX_INPUTS {
        match (amount.inputs[index], product.inputs[index]) {
            (None, None) => {}
            (Some(a), Some(b)) if a.layout == b.layout && a.leaf == b.leaf && a.is_stride == b.is_stride => {}
            _ => return false,
        }
        index += 1;
    }
    whole == product.factor
}
