//! Random layouts and contents of tensors.

use layout_types::DynSwizzle;
use rand::Rng;
use rand::rngs::SmallRng;
use rand::seq::SliceRandom;

use super::Pick;
use crate::call::{Guard, Leaf, MAX_GUARDS, Mode};
use crate::tests::tensor::{Tensor, leaf, operand};
use crate::tile::ir::{BATCH, COLUMNS, ROWS, Type};

pub const WILD: [i32; 7] = [-1, -70, i32::MIN, i32::MIN + 3, i32::MAX, i32::MAX - 5, 1 << 30];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Contents {
    /// Small integers, whose sums and products are exact.
    Small,
    /// Any byte, any integer, or floats that use all their bits.
    Varied,
    /// Small integers, and a few values at the edges of a type or of a conversion.
    Special,
    /// Indices below this, and a few wild ones.
    Indices(i64),
}

impl Contents {
    pub fn draw(self, ty: Type, rng: &mut SmallRng) -> f64 {
        const EDGES: [f64; 14] = [
            f64::NAN,
            f64::INFINITY,
            f64::NEG_INFINITY,
            -0.0,
            0.5,
            -2.5,
            257.0,
            464.0,
            2049.0,
            65520.0,
            3e9,
            -3e9,
            1e-6,
            3e38,
        ];
        let is_float = ty.wide() == Type::F32;
        match self {
            _ if ty == Type::Bool => rng.random_bool(0.5).into(),
            Self::Varied if is_float => rng.random_range(-4.0..4.0_f32).into(),
            Self::Varied => (rng.random::<i32>() >> rng.pick(&[0, 12, 22])).into(),
            Self::Special if is_float && rng.one_in(40) => rng.pick(&EDGES),
            Self::Special | Self::Indices(_) if !is_float && rng.one_in(12) => rng.pick(&WILD).into(),
            Self::Indices(end) => rng.random_range(0..end.max(1)) as f64,
            _ if ty == Type::U8 => rng.random_range(0..6).into(),
            _ => rng.random_range(-3..=3).into(),
        }
    }
}

/// The extents of a mode's leaves: its own, or when `nested`, perhaps two or three factors.
fn factors(extent: i64, nested: bool, rng: &mut SmallRng) -> Vec<i64> {
    let divisors: Vec<i64> = (2..extent).filter(|divisor| extent % divisor == 0).collect();
    if !nested || divisors.is_empty() || rng.one_in(3) {
        return vec![extent];
    }
    let first = rng.pick(&divisors);
    [vec![first], factors(extent / first, rng.one_in(3), rng)].concat()
}

/// A guard that excludes the edges of some of the leaves, as the halo of an image does.
fn guard(modes: &mut [Vec<Leaf>; 3], number: usize, rng: &mut SmallRng) -> Guard {
    let (mut least, mut greatest) = (0, 0);
    for leaf in modes.iter_mut().flatten() {
        leaf.guard_steps[number] = rng.pick(&[0, 0, 0, 1, 1, 2, -1]);
        let reach = leaf.guard_steps[number] * (leaf.extent.value - 1).max(0);
        least += reach.min(0);
        greatest += reach.max(0);
    }
    let halo = (greatest - least) / 8 + 1;
    let [before, after] = [(); 2].map(|()| rng.random_range(0..=halo));
    Guard { start: -least - before, extent: (greatest - least + 1 - before - after).max(1) }
}

/// A plain tensor is matrices with aligned rows or columns, which the fastest copies take.
pub fn tensor(
    ty: Type,
    extents: [i64; 3],
    is_output: bool,
    is_plain: bool,
    contents: Contents,
    rng: &mut SmallRng,
) -> Tensor {
    let unusually = |rng: &mut SmallRng, odds: u32| !is_plain && rng.one_in(odds);
    let nested = unusually(rng, 3);
    let mut modes =
        extents.map(|extent| factors(extent, nested, rng).iter().map(|&extent| leaf(extent, 0)).collect::<Vec<_>>());

    // The mode and the number of each leaf, the fastest first.
    let fastest = if rng.one_in(3) { [ROWS, COLUMNS, BATCH] } else { [COLUMNS, ROWS, BATCH] };
    let mut order: Vec<_> =
        fastest.iter().flat_map(|&mode| (0..modes[mode].len()).map(move |leaf| (mode, leaf))).collect();
    if nested || unusually(rng, 4) {
        order[usize::from(!unusually(rng, 3))..].shuffle(rng);
    }
    let vector = if unusually(rng, 2) { rng.pick(&[1, 1, 2, 4]) } else { 16 / ty.bytes() };
    let mut stride = if unusually(rng, 10) { 2 } else { 1 };
    let mut below_origin = 0;
    for (mode, number) in order {
        let extent = modes[mode][number].extent.value;
        let repeats = !is_output && (unusually(rng, 12) || mode == BATCH && rng.one_in(6));
        let direction = if repeats {
            0
        } else if unusually(rng, 10) {
            -1
        } else {
            1
        };
        let leaf = &mut modes[mode][number];
        *leaf = self::leaf(extent, direction * stride);
        leaf.extent.is_static = rng.one_in(if nested { 2 } else { 6 });
        leaf.stride.is_static = leaf.stride.is_static != rng.one_in(5);
        below_origin += (-direction * stride * (extent - 1)).max(0);
        if !repeats {
            stride = ((stride * extent.max(1) + vector - 1) / vector + rng.pick(&[0, 0, 1])) * vector;
        }
    }

    let guard_count = if !is_output && unusually(rng, 4) { rng.pick(&[1, 1, 2, 2, MAX_GUARDS]) } else { 0 };
    let guards = (0..guard_count).map(|number| guard(&mut modes, number, rng)).collect();
    let (swizzle, offset) = if unusually(rng, 8) {
        let (bits, base, shift) = rng.pick(&[(3, 3, 3), (2, 0, 3), (1, 4, 2), (2, 1, -2)]);
        (DynSwizzle::new(bits, base, shift).unwrap(), below_origin + rng.pick(&[0, 0, 5, 64]))
    } else {
        (DynSwizzle::NONE, if guard_count > 0 { rng.pick(&[0, -16, -3]) } else { 0 })
    };
    let misalignment = if unusually(rng, 3) { rng.random_range(1..9) } else { rng.pick(&[0, 16 / ty.bytes()]) };
    let operand = operand(modes.map(|leaves| Mode::new(&leaves)), swizzle, offset, guards);
    Tensor::new(ty, operand, misalignment, |_| contents.draw(ty, rng))
}
