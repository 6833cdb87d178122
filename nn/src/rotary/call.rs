//! A call of rotary embeddings: its checks, and the division of its tensors into pairs.

use layout_kernel::Error;
use layout_kernel::erased::{AnyTarget, Argument, Grouping, Kernel, Parameters, Tensor};

use super::kernel::{self, Variant};
use super::{Options, Pairing};
use crate::cache::Cache;
use crate::shapes::{self, MATRIX};
use crate::tuning;

static KERNELS: Cache<Variant> = Cache::new();

const FEATURE: usize = 3;
/// Of (batch, head, position, feature).
const FEATURES: Grouping<'static> = [&[1, 2, 0], &[3], &[]];
/// Of the same, where the features are two modes.
const PAIRS: Grouping<'static> = [&[1, 2, 0], &[3, 4], &[]];

/// The rows and the pairs of a tile, and the kernel that has them.
#[derive(Clone, Copy)]
pub(crate) struct RotaryTile {
    extents: [usize; 2],
    rotate: fn(&mut Parameters, Variant),
}

impl RotaryTile {
    pub(crate) const fn of<const M: usize, const N: usize>() -> Self {
        Self { extents: [M, N], rotate: kernel::rotate::<M, N> }
    }
}

/// The first features of the pairs, and the second ones.
fn unzip<'a>(features: &'a mut Tensor<'_>, pairing: Pairing, pairs: i64) -> Result<[Tensor<'a>; 2], Error> {
    let (tile, mode_in_pair) = match pairing {
        Pairing::Halves => (pairs, FEATURE + 1),
        Pairing::Interleaved => (2, FEATURE),
    };
    features.divide(FEATURE, tile)?;
    features.split_at(mode_in_pair, 1)
}

/// Without `x`, it works on `y` in place.
pub(super) fn run(
    target: AnyTarget<'_>,
    mut y: Tensor<'_>,
    mut x: Option<Tensor<'_>>,
    options: Options<'_>,
) -> Result<(), Error> {
    let Options { mut cos, mut sin, pairing, start, mut positions } = options;
    let shape = shapes::extents(if x.is_some() { "y" } else { "x" }, &mut y, ["batch", "head", "position", "feature"])?;
    let [batch, heads, length, features] = shape;
    if let Some(x) = &mut x {
        shapes::expect("x", x, &shape, "that of `y`")?;
    }
    let [known, pairs] = shapes::extents("cos", &mut cos, ["position", "pair"])?;
    shapes::expect("sin", &mut sin, &[known, pairs], "that of `cos`")?;
    if !(1..=features / 2).contains(&pairs) {
        return Err(Error::Shape(format!(
            "`cos` has {pairs} columns, but needs one for each pair that is rotated, and a head has {features} features"
        )));
    }
    match &mut positions {
        Some(positions) => shapes::broadcast("positions", positions, &[batch, length])?,
        None if start as i128 + i128::from(length) > known.into() => {
            return Err(Error::Shape(format!(
                "`cos` has {known} rows, too few for {length} positions from {start} on"
            )));
        }
        None => {}
    }
    if shape.contains(&0) {
        return Ok(());
    }

    let (tile, schedule) = tuning::rotary_tile(target.processor(), pairs);
    let element = y.dtype();
    let variant = Variant {
        tile: tile.extents,
        element,
        table: cos.dtype(),
        is_in_place: x.is_none(),
        has_positions: positions.is_some(),
        copies_the_rest: x.is_some() && 2 * pairs < features,
    };
    let rotate = KERNELS.get(variant, || Kernel::new("rotary", &|parameters| (tile.rotate)(parameters, variant)))?;

    let [mut rotated_y, mut other_y] = y.split_at(FEATURE, 2 * pairs)?;
    let parts_of_x = x.as_mut().map(|x| x.split_at(FEATURE, 2 * pairs)).transpose()?;
    let (mut rotated_x, other_x) = parts_of_x.map(|[rotated, other]| (rotated, other)).unzip();
    let mut pairs_of_y = unzip(&mut rotated_y, pairing, pairs)?;
    let pairs_of_x = rotated_x.as_mut().map(|rotated| unzip(rotated, pairing, pairs)).transpose()?;
    let mut arguments: Vec<_> = pairs_of_y.iter_mut().map(|part| part.output(PAIRS)).collect();
    arguments.extend(pairs_of_x.iter().flatten().map(|part| part.input(PAIRS)));
    arguments.extend([cos.input(MATRIX), sin.input(MATRIX)]);
    arguments.extend(positions.as_ref().map(|positions| positions.input([&[], &[1, 0], &[]])));
    // The launch refuses a tensor whose rows do not fit in an `i32`.
    arguments.extend([heads as i32, length as i32, start as i32].map(Argument::from));
    if let Some(other_x) = other_x.as_ref().filter(|_| variant.copies_the_rest) {
        arguments.extend([other_y.output(FEATURES), other_x.input(FEATURES)]);
    }
    rotate.with_schedule(schedule).run(target, arguments)
}
