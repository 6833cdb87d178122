//! A layout taken apart into what its index arithmetic adds up, and the integer types that this needs.

use std::collections::BTreeMap;

use layout_core::__private::{Kind, Node};
use layout_types::{DynLayout, DynSwizzle, Value};

use crate::Error;
use crate::cuda::emit::Type;

/// Which integers of a typed layout are known only at run time. By default none is.
#[derive(Default)]
pub(super) struct RunTimeIntegers {
    /// For each leaf, whether its extent is.
    extents: Vec<bool>,
    /// For each leaf, whether its stride is.
    strides: Vec<bool>,
    swizzle_offset: bool,
}

fn has_run_time_integer(node: &Node) -> bool {
    match node {
        Node::Cell(_, first, second) => has_run_time_integer(first) || has_run_time_integer(second),
        _ => matches!(node, Node::Symbol(Kind::RunTime)),
    }
}

impl RunTimeIntegers {
    pub(super) fn of(layout: &Node) -> Self {
        let mut found = Self::default();
        found.visit(layout);
        found
    }

    fn visit(&mut self, node: &Node) {
        match node {
            Node::Cell(Kind::Layout, modes, swizzling) => {
                self.visit(modes);
                self.swizzle_offset = has_run_time_integer(swizzling);
            }
            Node::Cell(Kind::Mode, extent, stride) => {
                self.extents.push(has_run_time_integer(extent));
                self.strides.push(has_run_time_integer(stride));
            }
            Node::Cell(_, head, tail) => {
                self.visit(head);
                self.visit(tail);
            }
            _ => {}
        }
    }

    fn in_leaves(&self) -> bool {
        self.extents.contains(&true) || self.strides.contains(&true)
    }
}

#[derive(PartialEq)]
pub(super) enum Number {
    Static(i64),
    /// A parameter with this name.
    RunTime(String),
}

impl Number {
    fn new(value: i64, is_run_time: bool, name: String) -> Self {
        if is_run_time { Self::RunTime(name) } else { Self::Static(value) }
    }

    fn known(&self) -> Option<i128> {
        if let Self::Static(value) = *self { Some(value.into()) } else { None }
    }
}

/// The path to one integer of a coordinate. An offset has the empty path.
type Axis = Vec<usize>;

pub(super) struct Leaf {
    pub(super) extent: Number,
    pub(super) stride: Number,
    axis: Axis,
}

impl Leaf {
    pub(super) fn moves_along(&self, axis: &[usize]) -> bool {
        self.axis == axis && self.stride != Number::Static(0) && self.extent != Number::Static(1)
    }
}

/// A top-level mode.
pub(super) struct Mode {
    pub(super) leaves: Vec<Leaf>,
}

impl Mode {
    pub(super) fn index_type(&self) -> Type {
        let size = self.leaves.iter().try_fold(1, |size: i128, leaf| size.checked_mul(leaf.extent.known()?));
        if size.is_some_and(|size| size <= u32::MAX.into()) { Type::U32 } else { Type::U64 }
    }
}

/// `origin + swizzle(offset + the leaves' steps)`, for each axis.
pub(super) struct Formula {
    pub(super) modes: Vec<Mode>,
    pub(super) swizzle: Option<(DynSwizzle, Number)>,
    /// Every axis of the result, with its origin.
    pub(super) origins: BTreeMap<Axis, i64>,
    notation: String,
}

/// The parts of a tree that are not tuples, each with its path.
fn flatten(tree: &Value) -> Vec<(Axis, Value)> {
    let Some(items) = tree.items() else { return vec![(Axis::new(), tree.clone())] };
    let within =
        |(place, item)| flatten(item).into_iter().map(move |(path, part)| ([vec![place], path].concat(), part));
    items.iter().enumerate().flat_map(within).collect()
}

/// The length and the axis of a stride, or of a part of an origin.
fn step_of(mut axis: Axis, mut stride: Value) -> (i64, Axis) {
    while let Some((step, part)) = stride.as_basis() {
        axis.push(part);
        stride = step;
    }
    (stride.as_integer().expect("a stride is an integer or a basis"), axis)
}

impl Formula {
    pub(super) fn new(value: &Value, run_time: &RunTimeIntegers) -> Result<Self, Error> {
        let (origin, layout) = match value.as_tensor() {
            Some(tensor) => tensor,
            None => (0.into(), DynLayout::try_from(value.clone())?),
        };
        let plain = layout.unswizzled();
        let mut number = 0;
        let mut modes = Vec::new();
        for place in 0..plain.rank() {
            let mut mode = plain.get(&[place])?;
            // The value of a run-time integer must decide nothing.
            if !run_time.in_leaves() {
                mode = mode.coalesce().unwrap_or(mode);
            }
            let mut leaves = Vec::new();
            for ((_, extent), (_, stride)) in flatten(&mode.shape()).into_iter().zip(flatten(&mode.stride()?)) {
                // An empty layout has no index, so any arithmetic is right that does not divide by 0.
                let extent = extent.as_integer().expect("an extent is an integer").max(1);
                let (stride, axis) = step_of(Axis::new(), stride);
                let flag = |flags: &[bool]| flags.get(number) == Some(&true);
                let extent = Number::new(extent, flag(&run_time.extents), format!("extent_{number}"));
                let stride = Number::new(stride, flag(&run_time.strides), format!("stride_{number}"));
                leaves.push(Leaf { extent, stride, axis });
                number += 1;
            }
            modes.push(Mode { leaves });
        }

        let mut origins: BTreeMap<_, _> =
            flatten(&origin).into_iter().map(|(path, part)| step_of(path, part)).map(|(at, axis)| (axis, at)).collect();
        for leaf in modes.iter().flat_map(|mode| &mode.leaves) {
            origins.entry(leaf.axis.clone()).or_insert(0);
        }
        let swizzle = (layout.swizzle())
            .map(|(swizzle, offset)| (swizzle, Number::new(offset, run_time.swizzle_offset, "offset".into())));
        let mut formula = Self { modes, swizzle, origins, notation: value.to_string() };
        formula.drop_outer_axes()?;
        Ok(formula)
    }

    fn leaves_along(&self, axis: &[usize]) -> impl Iterator<Item = &Leaf> {
        self.modes.iter().flat_map(|mode| &mode.leaves).filter(move |leaf| leaf.moves_along(axis))
    }

    /// Removes each axis that has other axes inside it. An integer can be added to a tuple only if it is 0, so this
    /// refuses a layout that moves along such an axis.
    fn drop_outer_axes(&mut self) -> Result<(), Error> {
        let is_outer = |axis: &&Axis| self.origins.keys().any(|other| other != *axis && other.starts_with(axis));
        for axis in self.origins.keys().filter(is_outer).cloned().collect::<Vec<_>>() {
            if self.origins.remove(&axis) != Some(0) || self.leaves_along(&axis).next().is_some() {
                let help = "help: give every stride an axis of the same coordinate, as in 1@0, or give none";
                return Err(Error::Shape(format!("{} adds an integer to a coordinate\n{help}", self.notation)));
            }
        }
        Ok(())
    }

    /// Bounds of each value on the way to the result, unless they depend on a run-time integer.
    fn bounds(&self, axis: &[usize]) -> Option<[i128; 2]> {
        let (mut least, mut greatest) = (0, 0);
        let mut seen = vec![0];
        for leaf in self.leaves_along(axis) {
            let last_step = (leaf.extent.known()? - 1) * leaf.stride.known()?;
            least += last_step.min(0);
            greatest += last_step.max(0);
        }
        seen.extend([least, greatest]);
        if let Some((swizzle, offset)) = &self.swizzle {
            // A swizzle keeps an offset within its period.
            let period = 1 << (swizzle.base() + swizzle.bits() + swizzle.shift().unsigned_abs());
            least = (least + offset.known()?) & -period;
            greatest = (greatest + offset.known()?) | (period - 1);
            seen.extend([least, greatest, offset.known()?, period]);
        }
        let origin = i128::from(self.origins[axis]);
        seen.extend([origin, least + origin, greatest + origin]);
        Some([*seen.iter().min()?, *seen.iter().max()?])
    }

    /// The narrowest type that all the arithmetic of an axis fits in.
    pub(super) fn result_type(&self, axis: &[usize]) -> Result<Type, Error> {
        let is_unwritable = |number: &Number| *number == Number::Static(i64::MIN);
        // C has no literal for the least integer of a type, so the magnitudes count.
        let fits = |[least, greatest]: [i128; 2], limit: i64| greatest.max(-least) <= limit.into();
        match self.bounds(axis) {
            Some(bounds @ [0, _]) if fits(bounds, i32::MAX.into()) => Ok(Type::U32),
            Some(bounds) if fits(bounds, i32::MAX.into()) => Ok(Type::S32),
            Some(bounds) if fits(bounds, i64::MAX) => Ok(Type::S64),
            None if !self.swizzle.iter().any(|(_, offset)| is_unwritable(offset)) => Ok(Type::S64),
            _ => Err(Error::Unsupported(format!("the offsets of {} may not fit in 64 bits", self.notation))),
        }
    }
}
