//! A tensor argument, with its layout as a value.

use layout_types::{DynLayout, DynSwizzle, Layout, Value};

use crate::Error;
use crate::tile::ir::COLUMNS;

/// The most [`Guard`]s of an operand.
pub(crate) const MAX_GUARDS: usize = 4;

/// A batch of matrices in the memory of some target. The element at (row, column, matrix) is
/// `swizzle(offset + rows(row) + columns(column) + batch(matrix))` elements from `origin`.
///
/// Its maker promises that every element which no guard excludes lies in its buffer, and for an output, that no two
/// coincide. An output has no guards. An operand does not hold the borrow, so it must not outlive the call that made it.
#[derive(Clone, Debug)]
pub(crate) struct Operand {
    /// A host pointer, or a device address without provenance. It need not be an element itself.
    pub(crate) origin: *mut u8,
    /// The rows, the columns and the batch.
    pub(crate) modes: [Mode; 3],
    pub(crate) swizzle: DynSwizzle,
    pub(crate) offset: i64,
    pub(crate) guards: Vec<Guard>,
}

// SAFETY: only `unsafe` code follows `origin`, and it points to plain numbers.
#[expect(unsafe_code)]
unsafe impl Sync for Operand {}

/// Some leaves, the fastest first. There is at least one, and only a lone leaf has an extent of 0.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Mode(Vec<Leaf>);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Leaf {
    pub(crate) extent: Integer,
    pub(crate) stride: Integer,
    /// What one step adds to each guard's coordinate.
    pub(crate) guard_steps: [i64; MAX_GUARDS],
}

/// An extent or a stride.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Integer {
    pub(crate) value: i64,
    /// Whether the layout's type fixes it, so that generated code may have it as a constant.
    pub(crate) is_static: bool,
}

/// A coordinate that must lie from 0 to just below `extent`, or the element is outside, as in the halo of an image.
/// It is `start` plus the steps of all leaves, and over the whole operand it fits in an `i32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Guard {
    pub(crate) start: i64,
    pub(crate) extent: i64,
}

impl Integer {
    pub(crate) const fn fixed(value: i64) -> Self {
        Self { value, is_static: true }
    }
}

impl Leaf {
    const ONE: Self = Self { extent: Integer::fixed(1), stride: Integer::fixed(0), guard_steps: [0; MAX_GUARDS] };

    /// The one leaf that goes through `self` and then `next`, if there is one.
    fn joined(self, next: Self) -> Option<Self> {
        let continues = |step: i64, next_step: i64| step.checked_mul(self.extent.value) == Some(next_step);
        let guards_continue = self.guard_steps.iter().zip(next.guard_steps).all(|(&step, next)| continues(step, next));
        let extent = Integer {
            value: self.extent.value.checked_mul(next.extent.value)?,
            is_static: self.extent.is_static && next.extent.is_static,
        };
        (continues(self.stride.value, next.stride.value) && guards_continue).then_some(Self { extent, ..self })
    }
}

impl Mode {
    /// Coalesces the leaves.
    pub(crate) fn new(leaves: &[Leaf]) -> Self {
        if leaves.iter().any(|leaf| leaf.extent.value == 0) {
            return Self(vec![Leaf { extent: Integer { value: 0, is_static: false }, ..Leaf::ONE }]);
        }
        let mut coalesced: Vec<Leaf> = Vec::new();
        for &leaf in leaves {
            match coalesced.last_mut() {
                None => coalesced.push(leaf),
                Some(_) if leaf.extent.value == 1 => {}
                Some(last) if last.extent.value == 1 => *last = leaf,
                Some(last) => match last.joined(leaf) {
                    Some(joined) => *last = joined,
                    None => coalesced.push(leaf),
                },
            }
        }
        Self(if coalesced.is_empty() { vec![Leaf::ONE] } else { coalesced })
    }

    pub(crate) fn leaves(&self) -> &[Leaf] {
        &self.0
    }

    /// The number of indices, or `i64::MAX` if there are more.
    pub(crate) fn extent(&self) -> i64 {
        self.0.iter().fold(1, |extent, leaf| extent.saturating_mul(leaf.extent.value))
    }

    /// The stride, unless the mode is nested.
    pub(crate) fn stride(&self) -> Option<i64> {
        if let [leaf] = self.leaves() { Some(leaf.stride.value) } else { None }
    }

    /// Each leaf with its part of `index`, which must lie in the mode.
    pub(crate) fn coordinate(&self, mut index: i64) -> impl Iterator<Item = (&Leaf, i64)> {
        self.0.iter().map(move |leaf| {
            let part = index % leaf.extent.value;
            index /= leaf.extent.value;
            (leaf, part)
        })
    }
}

impl Operand {
    /// A view's elements. A layout with one mode is a row, and one with two is a batch of one matrix.
    pub(crate) fn new<L: Layout>(origin: *mut u8, layout: L) -> Result<Self, Error> {
        let modes = modes(L::RANK, &leaves(layout), &layout)?;
        let (swizzle, offset) = layout.swizzle_and_offset();
        Ok(Self { origin, modes, swizzle, offset, guards: Vec::new() })
    }

    /// The elements of a view with any number of modes, as one row.
    #[cfg(feature = "cuda")]
    pub(crate) fn flattened<L: Layout>(origin: *mut u8, layout: L) -> Self {
        let row: Vec<_> = leaves(layout).into_iter().map(|(_, leaf)| leaf).collect();
        let (swizzle, offset) = layout.swizzle_and_offset();
        Self { origin, modes: [&[], &row[..], &[]].map(Mode::new), swizzle, offset, guards: Vec::new() }
    }

    pub(crate) fn extents(&self) -> [i64; 3] {
        self.modes.each_ref().map(Mode::extent)
    }

    #[cfg(any(test, feature = "cuda"))]
    pub(crate) fn is_empty(&self) -> bool {
        self.extents().contains(&0)
    }

    pub(crate) fn is_swizzled(&self) -> bool {
        self.swizzle.bits() != 0
    }

    /// The elements from `origin` to the one at `coordinate`, unless that is outside. This defines an operand, slowly.
    #[cfg(test)]
    pub(crate) fn offset_of(&self, coordinate: [i64; 3]) -> Option<i64> {
        if self.modes.iter().zip(coordinate).any(|(mode, index)| !(0..mode.extent()).contains(&index)) {
            return None;
        }
        let parts = || self.modes.iter().zip(coordinate).flat_map(|(mode, index)| mode.coordinate(index));
        let is_inside = self.guards.iter().enumerate().all(|(number, guard)| {
            (0..guard.extent)
                .contains(&parts().fold(guard.start, |sum, (leaf, part)| sum + part * leaf.guard_steps[number]))
        });
        let offset =
            parts().fold(self.offset, |sum, (leaf, part)| sum.wrapping_add(part.wrapping_mul(leaf.stride.value)));
        is_inside.then(|| self.swizzle.apply(offset))
    }

    /// The modes in the layouts' notation, for a message.
    pub(crate) fn describe(&self) -> String {
        let tuples = |part: fn(&Leaf) -> i64| -> Value {
            let of_mode = |mode: &Mode| match mode.leaves() {
                [leaf] => Value::from(part(leaf)),
                leaves => leaves.iter().map(part).collect(),
            };
            self.modes.iter().map(of_mode).collect()
        };
        let layout = DynLayout::with_stride(tuples(|leaf| leaf.extent.value), tuples(|leaf| leaf.stride.value));
        layout.map_or_else(|_| format!("{:?}", self.extents()), |layout| layout.to_string())
    }
}

/// A layout's leaves, with the numbers of their modes.
pub(crate) fn leaves<L: Layout>(layout: L) -> Vec<(usize, Leaf)> {
    let mut leaves = Vec::new();
    layout.for_each_leaf(|mode, leaf| leaves.push((mode, leaf)));
    let mut statics = Vec::new();
    layout_types::__private::for_each_static_leaf::<L>(|leaf| statics.push(leaf));
    let typed_leaves = leaves.iter().zip(statics).map(|(&(mode, leaf), fixed)| {
        let integer = |value: i64, fixed: i64| Integer { value, is_static: value == fixed };
        let (extent, stride) = (integer(leaf.extent, fixed.extent), integer(leaf.stride, fixed.stride));
        (mode, Leaf { extent, stride, guard_steps: [0; MAX_GUARDS] })
    });
    typed_leaves.collect()
}

/// The three modes of a layout of this rank, from its leaves with the numbers of their modes.
pub(crate) fn modes(rank: usize, leaves: &[(usize, Leaf)], layout: &dyn std::fmt::Display) -> Result<[Mode; 3], Error> {
    if !(1..=3).contains(&rank) {
        return Err(Error::Shape(format!(
            "a kernel's operand has the modes (row, column, matrix), but {layout} has {rank}\n\
             help: nest some of them in one mode, with `group`"
        )));
    }
    let first = if rank == 1 { COLUMNS } else { 0 };
    Ok(std::array::from_fn(|mode| {
        let own = leaves.iter().filter(|(number, _)| first + number == mode);
        Mode::new(&own.map(|&(_, leaf)| leaf).collect::<Vec<_>>())
    }))
}
