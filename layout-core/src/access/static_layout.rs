//! The leaves of a static layout, read from its type in a constant.

use crate::evaluation::plan::Node;
use crate::flat::Flat;
use crate::term::Kind;
use crate::{DynSwizzle, Leaf, MAX_LEAVES};

/// A layout of static extents and integer strides.
pub struct StaticLayout {
    leaves: [Leaf; MAX_LEAVES],
    count: usize,
    /// How many of the leaves its first mode has.
    first_count: usize,
    swizzle: DynSwizzle,
    offset: i64,
}

impl StaticLayout {
    /// The layout that `layout` describes, if it is such a one. `swizzle` is that layout's swizzle.
    pub const fn new(layout: &Node, swizzle: DynSwizzle) -> Option<Self> {
        let Node::Cell(Kind::Layout, modes, swizzling) = *layout else { return None };
        let offset = match *swizzling {
            Node::Symbol(Kind::Nil) => 0,
            Node::Cell(_, _, &Node::Cell(_, &Node::Known(offset), _)) => offset as i64,
            _ => return None,
        };
        let (first, others) = if let Node::Cell(Kind::List, first, others) = *modes {
            (first, others)
        } else {
            (modes, &Node::Symbol(Kind::Nil))
        };
        let leaves = [Leaf { extent: 1, stride: 0 }; MAX_LEAVES];
        let mut layout = Self { leaves, count: 0, first_count: 0, swizzle, offset };
        if !layout.gather(first) {
            return None;
        }
        layout.first_count = layout.count;
        if layout.gather(others) { Some(layout) } else { None }
    }

    /// Appends the leaves of a tree of modes. Returns whether they are all known.
    const fn gather(&mut self, mut modes: &Node) -> bool {
        while let Node::Cell(Kind::List, item, rest) = *modes {
            if !self.gather(item) {
                return false;
            }
            modes = rest;
        }
        match *modes {
            Node::Cell(Kind::Mode, &Node::Known(extent), &Node::Known(stride)) if self.count < MAX_LEAVES => {
                self.leaves[self.count] = Leaf { extent: extent as i64, stride: stride as i64 };
                self.count += 1;
                true
            }
            Node::Symbol(Kind::Nil) => true,
            _ => false,
        }
    }

    /// All its leaves, with its swizzle.
    pub const fn flat(&self) -> Flat<'_> {
        Flat { leaves: self.leaves.split_at(self.count).0, swizzle: self.swizzle, offset: self.offset }
    }

    /// The size of its first mode, unless that overflows.
    pub const fn first_size(&self) -> Option<i64> {
        Flat { leaves: self.leaves.split_at(self.first_count).0, ..self.flat() }.size()
    }
}
