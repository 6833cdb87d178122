//! A tensor's elements by index, by coordinate and by offset.

use anyhow::{Context, Result, bail, ensure};
use layout_core::{DynLayout, DynTensor, Value, ValueKind};

use crate::words::{count, tuple};

/// The search for one offset gives up after this many steps. Only modes that overlap take more than one each.
const SEARCH_STEPS: u32 = 1 << 12;

/// A layout and where it starts.
#[derive(Clone)]
pub(crate) struct Tensor {
    /// As it was given, or the column-major layout of a shape.
    pub(crate) value: Value,
    pub(crate) layout: DynLayout,
    /// The first offset, unless the elements are coordinates.
    pub(crate) start: Option<i64>,
    /// The size of each mode.
    pub(crate) extents: Vec<i64>,
    /// The leaves that move, with the longest stride first.
    steps: Vec<Stride>,
}

#[derive(Clone, Copy)]
struct Stride {
    extent: i128,
    stride: i128,
    /// What one step adds to the index.
    weight: i64,
    /// How far the shorter strides reach together.
    rest: i128,
}

/// The modes of a layout. One that is a single leaf is its own.
pub(crate) fn modes(layout: &DynLayout) -> Result<Vec<DynLayout>> {
    let plain = layout.unswizzled();
    Ok((0..plain.rank()).map(|mode| plain.get(&[mode])).collect::<Result<_, _>>()?)
}

/// A tree with `change` applied to each integer, in order.
pub(crate) fn map_leaves(tree: &Value, change: &mut dyn FnMut(i64) -> i64) -> Value {
    match tree.items() {
        Some(items) => items.iter().map(|item| map_leaves(item, change)).collect(),
        None => tree.as_integer().map_or_else(|| tree.clone(), |number| change(number).into()),
    }
}

/// The integers of a tree, in order.
pub(crate) fn leaves(tree: &Value) -> Vec<i64> {
    let mut numbers = Vec::new();
    map_leaves(tree, &mut |number| {
        numbers.push(number);
        number
    });
    numbers
}

/// The coordinate of an index, first extent fastest.
pub(crate) fn digits(mut index: i64, extents: &[i64]) -> Vec<i64> {
    let digit = |extent: &i64| {
        let digit = index % extent.max(&1);
        index /= extent.max(&1);
        digit
    };
    extents.iter().map(digit).collect()
}

impl Tensor {
    /// A tensor, a layout, or a shape.
    pub(crate) fn of(value: &Value) -> Result<Self> {
        let (value, start, layout) = match (value.as_tensor(), DynLayout::try_from(value.clone())) {
            (Some((origin, layout)), _) => (value.clone(), origin.as_integer(), layout),
            (None, Ok(layout)) => (value.clone(), Some(0), layout),
            (None, Err(error)) => match DynLayout::make_ordered_layout(value, Value::LAYOUT_LEFT) {
                Ok(layout) => (Value::from(&layout), Some(0), layout),
                Err(_) => return Err(error.into()),
            },
        };
        let (mut steps, mut weight) = (Vec::new(), 1i64);
        for leaf in layout.leaves().unwrap_or_default() {
            if leaf.extent > 1 && leaf.stride != 0 {
                steps.push(Stride { extent: leaf.extent.into(), stride: leaf.stride.into(), weight, rest: 0 });
            }
            weight = weight.saturating_mul(leaf.extent);
        }
        steps.sort_by_key(|step| -step.stride.abs());
        steps.iter_mut().rev().fold(0, |rest, step| {
            step.rest = rest;
            rest + (step.extent - 1) * step.stride.abs()
        });
        let extents = modes(&layout)?.iter().map(DynLayout::size).collect();
        Ok(Self { value, start: start.filter(|_| layout.leaves().is_ok()), layout, extents, steps })
    }

    pub(crate) fn size(&self) -> i64 {
        self.extents.iter().fold(1, |size, extent| extent.saturating_mul(size))
    }

    pub(crate) fn offset(&self, index: i64) -> Option<i64> {
        self.start?.checked_add(self.layout.at(index).ok()?)
    }

    /// The offset at an index, or the coordinate if that is what the tensor holds.
    pub(crate) fn element(&self, index: i64) -> Result<Value> {
        Ok(match self.offset(index) {
            Some(offset) => offset.into(),
            None if self.value.kind() == ValueKind::Tensor => DynTensor::try_from(self.value.clone())?.apply(index)?,
            None => self.layout.apply(index)?,
        })
    }

    /// The coordinate with one integer for each mode.
    pub(crate) fn coordinate(&self, index: i64) -> Vec<i64> {
        digits(index, &self.extents)
    }

    pub(crate) fn index(&self, coordinate: &[i64]) -> Result<i64> {
        let (given, shape) = (tuple(coordinate), tuple(&self.extents));
        ensure!(
            coordinate.len() == self.extents.len(),
            "{given} is not a coordinate of {shape}\nhelp: give {}",
            count(self.extents.len(), "integer")
        );
        let places = || coordinate.iter().zip(&self.extents);
        ensure!(places().all(|(at, extent)| at < extent), "{given} is outside {shape}\nhelp: coordinates count from 0");
        Ok(places().rev().fold(0, |index, (at, extent)| index * extent + at))
    }

    /// An index that has this offset, if there is one.
    pub(crate) fn find(&self, offset: i64) -> Result<Option<i64>> {
        let start = self.start.with_context(|| format!("{} holds coordinates, not offsets", self.value))?;
        let (Some(swizzled), 1..) = (offset.checked_sub(start), self.size()) else { return Ok(None) };
        // A swizzle is its own inverse.
        let (unswizzled, inner) =
            self.layout.swizzle().map_or((swizzled, 0), |(swizzle, inner)| (swizzle.apply(swizzled), inner));
        // A mode with a negative stride is searched from its far end, where it is lowest.
        let lowest: i128 = self.steps.iter().map(|step| (step.extent - 1) * step.stride.min(0)).sum();
        search(&self.steps, i128::from(unswizzled) - i128::from(inner) - lowest, &mut { SEARCH_STEPS })
    }
}

fn search(steps: &[Stride], distance: i128, budget: &mut u32) -> Result<Option<i64>> {
    let [step, shorter @ ..] = steps else { return Ok((distance == 0).then_some(0)) };
    let length = step.stride.abs();
    if distance < 0 || distance > step.rest + (step.extent - 1) * length {
        return Ok(None);
    }
    for taken in ((distance - step.rest).max(0) + length - 1) / length..step.extent.min(distance / length + 1) {
        let Some(left) = budget.checked_sub(1) else {
            bail!("the modes overlap too much to trace an offset back to its element\nhelp: use a smaller layout");
        };
        *budget = left;
        if let Some(index) = search(shorter, distance - taken * length, budget)? {
            let digit = if step.stride < 0 { step.extent - 1 - taken } else { taken };
            return Ok(Some(index + digit as i64 * step.weight));
        }
    }
    Ok(None)
}
