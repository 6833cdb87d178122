//! A product with given options and random sizes.

use layout_kernel::cuda::element::per_vector;
use layout_types::Layout;
use rand::Rng;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;

use super::options::{Many, Options, Sizing, Storage, Varies};
use crate::cuda::select::batch::{Batch, batch_of, transposed};
use crate::cuda::select::choice::Choice;
use crate::cuda::select::matrix::round_up;
use crate::cuda::select::problem::{MATRICES, Problem};
use crate::cuda::select::settings::Settings;
use crate::cuda::{Arch, Dtype};

#[derive(Clone, Debug)]
pub(super) struct Case {
    pub(super) problem: Problem,
    /// For each matrix, the element of its buffer at which it starts.
    pub(super) origins: [i64; MATRICES],
    pub(super) group_ends: Vec<u32>,
    pub(super) choice: Choice,
}

/// A layout, and its origin in a buffer.
fn stored(shape: [i64; 3], storage: Storage) -> (Batch, i64) {
    let (inner, step, pitch, lead) = match storage {
        Storage::Aligned(inner) => (inner, 1, round_up(shape[inner], 16) + 16, 16),
        Storage::Odd(inner) => (inner, 1, (shape[inner] + 1) | 1, 1),
        Storage::Scattered => (1, 3, -3 * shape[1] - 1, 2),
    };
    let mut strides = [pitch, pitch, pitch.abs() * (shape[1 - inner] + 1)];
    strides[inner] = step;
    let layout = batch_of(shape, strides).unwrap();
    (layout, lead - layout.span().start)
}

impl Case {
    /// With `small`, a size may be 1, although that can change the kernel.
    pub(super) fn new(options: &Options, rng: &mut SmallRng, small: bool) -> Self {
        let (design, halves) = (&options.design, 1 + i64::from(options.gated));
        let [rows, columns, depth] = design.cluster_tile();
        let mut size = |tile: i64, most: i64, unit: i64| match options.sizing {
            Sizing::Whole => tile * rng.random_range(1..=most),
            _ if small => round_up(*[1, 2, tile - 1, tile, tile + 1].choose(rng).unwrap(), unit),
            _ => round_up(tile * (most - 1) + rng.random_range(2..tile), unit),
        };
        let in_vectors =
            options.storage[2] == Storage::Aligned(1) || options.gated && options.storage[1] == Storage::Aligned(0);
        let m =
            size(rows, if rows > 128 { 2 } else { 3 }, if options.storage[2] == Storage::Aligned(0) { 8 } else { 1 });
        let n = size(columns / halves, if columns > 128 { 2 } else { 3 }, if in_vectors { 8 } else { 1 });
        let k = size(depth * options.splits, (design.tile[3] + 2) / options.splits + 1, 1);
        let ([a_count, b_count, c_count], wide) = match options.many {
            Many::One => ([1, 1, 1], n * halves),
            Many::Batch => ([2, 2, 2], n * halves),
            Many::Broadcast => ([1, 2, 2], n * halves),
            Many::Groups => ([1, 5, 1], n * halves),
        };
        let shaped = |varies: Varies, columns: i64| match varies {
            Varies::Not => [1, 1, 1],
            Varies::ByRow => [m, 1, 1],
            Varies::ByColumn => [1, columns, b_count],
            Varies::Everywhere => [m, columns, c_count],
        };
        let scale =
            |varies| options.scales.map(|each| (Dtype::F32, shaped(if each { varies } else { Varies::Not }, wide)));
        let given = if design.input == Dtype::Tf32 { Dtype::F32 } else { design.input };
        let shapes = [
            Some((given, [m, k, a_count])),
            Some((given, [wide, k, b_count])),
            Some((options.output, [m, n, c_count])),
            scale(Varies::ByRow),
            scale(Varies::ByColumn),
            options.bias.map(|varies| {
                (
                    if varies == Varies::ByRow { options.output.accumulator() } else { options.output },
                    shaped(varies, wide),
                )
            }),
            options.residual.map(|varies| (options.output, shaped(varies, n))),
        ];
        let mut placed: [_; MATRICES] = std::array::from_fn(|index| {
            shapes[index].map(|(element, shape)| {
                (element, stored(shape, *options.storage.get(index).unwrap_or(&Storage::Odd(1))))
            })
        });
        // So far the matrices are the kernel's. The caller's B is (K,N).
        if options.transposed {
            placed.swap(0, 1);
            placed.swap(3, 4);
        }
        let turned = |index: usize| index == 1 || index > 1 && options.transposed;
        let matrices = std::array::from_fn(|index| {
            placed[index]
                .map(|(element, (layout, _))| (element, if turned(index) { transposed(layout) } else { layout }))
        });
        let origins = placed.map(|matrix| matrix.map_or(0, |(_, (_, origin))| origin));
        // One group is empty, one end goes back, and the last is short of M or past it.
        let group_ends =
            [m / 7, m / 7, m * 5 / 6, m / 2, *[m * 9 / 10, m, m + 999].choose(rng).unwrap()].map(|end| end as u32);
        let problem = Problem {
            matrices,
            aligned: [0, 1, 2].map(|index| origins[index] % per_vector(matrices[index].unwrap().0) == 0),
            padded: [true; 2],
            factors: [true, options.reads_c],
            activation: options.activation,
            gated: options.gated,
            groups: (options.many == Many::Groups).then_some(group_ends.len()),
            constant: options.sizing == Sizing::Constant,
        };
        let product = problem.check().unwrap();
        let product = if options.transposed { product.transposed().unwrap() } else { product };
        let capability = if options.arch == Arch::Sm80 { 89 } else { 90 };
        let settings = Settings {
            arch: options.arch,
            capability,
            fast_fp8_sums: options.fast_fp8_sums,
            ..Settings::typical(Arch::Sm90a)
        };
        let choice = Choice::new(product, *design, options.splits, &settings).unwrap();
        Self { problem, origins, group_ends: group_ends.into(), choice }
    }
}
