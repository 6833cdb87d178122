//! A product with given options and random sizes.

use layout_kernel::cuda::element::per_vector;
use layout_types::Layout;
use rand::Rng;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;

use super::options::{Many, Options, Sizing, Storage, Varies};
use crate::cuda::select::alignment::round_up;
use crate::cuda::select::batch::{Batch, batch_of, transposed};
use crate::cuda::select::choice::Choice;
use crate::cuda::select::problem::{Extras, Factor, Operand, Problem};
use crate::cuda::select::role::{ByRole, Role};
use crate::cuda::select::settings::Settings;
use crate::cuda::{Arch, Dtype};
use crate::problem::Epilogue;

#[derive(Clone, Debug)]
pub(super) struct Case {
    pub(super) problem: Problem,
    /// For each matrix, the element of its buffer at which it starts.
    pub(super) origins: ByRole<i64>,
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
        let [rows, columns, depth] = design.cluster_tile().into();
        let mut size = |tile: i64, most: i64, unit: i64| match options.sizing {
            _ if tile == 1 => 1,
            Sizing::Whole => tile * rng.random_range(1..=most),
            _ if small => round_up(*[1, 2, tile - 1, tile, tile + 1].choose(rng).unwrap(), unit),
            _ => round_up(tile * (most - 1) + rng.random_range(2..tile), unit),
        };
        let in_vectors =
            options.storage[2] == Storage::Aligned(1) || options.gated && options.storage[1] == Storage::Aligned(0);
        let m =
            size(rows, if rows > 128 { 2 } else { 3 }, if options.storage[2] == Storage::Aligned(0) { 8 } else { 1 });
        let n = size(columns / halves, if columns > 128 { 2 } else { 3 }, if in_vectors { 8 } else { 1 });
        let k = size(depth * options.splits, (design.stages + 2) / options.splits + 1, 1);
        Self::of_size(options, [m, n, k], rng)
    }

    /// The sizes are those of the kernel's product.
    pub(super) fn of_size(options: &Options, [m, n, k]: [i64; 3], rng: &mut SmallRng) -> Self {
        let (design, halves) = (&options.design, 1 + i64::from(options.gated));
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
        let [a_storage, b_storage, c_storage] = options.storage;
        // The matrices as the kernel takes them, with B as (N,K).
        let of_kernel = ByRole::from_fn(|role| {
            let in_epilogue = |(element, shape)| (element, stored(shape, Storage::Odd(1)));
            match role {
                Role::A => Some((given, stored([m, k, a_count], a_storage))),
                Role::B => Some((given, stored([wide, k, b_count], b_storage))),
                Role::C => Some((options.output, stored([m, n, c_count], c_storage))),
                Role::AScale => scale(Varies::ByRow).map(in_epilogue),
                Role::BScale => scale(Varies::ByColumn).map(in_epilogue),
                Role::Bias => options.bias.map(|varies| {
                    let element = if varies == Varies::ByRow { options.output.accumulator() } else { options.output };
                    in_epilogue((element, shaped(varies, wide)))
                }),
                Role::Residual => options.residual.map(|varies| in_epilogue((options.output, shaped(varies, n)))),
                Role::WeightScales | Role::FirstOperand | Role::SecondOperand => None,
            }
        });
        let of_caller = ByRole::from_fn(|role| {
            let (element, (layout, origin)) = of_kernel[match (role, options.transposed) {
                (Role::A, true) => Role::B,
                (Role::B, true) => Role::A,
                (Role::AScale, true) => Role::BScale,
                (Role::BScale, true) => Role::AScale,
                _ => role,
            }]?;
            // The caller's B is (K,N).
            let is_turned = role == Role::B || role != Role::A && options.transposed;
            let layout = if is_turned { transposed(layout) } else { layout };
            let is_aligned = origin % per_vector(element) == 0;
            Some((Operand { role, element, layout, nest: None, is_aligned, is_padded: true }, origin))
        });
        let operand = |role: Role| of_caller[role].map(|(operand, _)| operand);
        let origins = ByRole::from_fn(|role| of_caller[role].map_or(0, |(_, origin)| origin));
        // One group is empty, one end goes back, and the last is short of M or past it.
        let group_ends =
            [m / 7, m / 7, m * 5 / 6, m / 2, *[m * 9 / 10, m, m + 999].choose(rng).unwrap()].map(|end| end as u32);
        let problem = Problem {
            a: operand(Role::A).unwrap(),
            b: operand(Role::B).unwrap(),
            c: operand(Role::C).unwrap(),
            epilogue: Epilogue {
                alpha: Factor::NonZero,
                beta: if options.reads_c { Factor::NonZero } else { Factor::Zero },
                bias: operand(Role::Bias),
                activation: options.activation,
                residual: operand(Role::Residual),
            },
            extras: Extras {
                a_scale: operand(Role::AScale),
                b_scale: operand(Role::BScale),
                is_gated: options.gated,
                groups: (options.many == Many::Groups).then_some(group_ends.len()),
                is_static: options.sizing == Sizing::Constant,
                ..Extras::default()
            },
            is_transposed: false,
        };
        let checked = problem.check().unwrap();
        let checked = if options.transposed { checked.transposed().unwrap() } else { checked };
        let capability = if options.arch == Arch::Sm80 { 89 } else { 90 };
        let settings = Settings {
            arch: options.arch,
            capability,
            fast_fp8_sums: options.fast_fp8_sums,
            ..Settings::typical(Arch::Sm90a)
        };
        let choice = Choice::new(checked, *design, options.splits, &settings).unwrap();
        Self { problem, origins, group_ends: group_ends.into(), choice }
    }
}
