//! Every plan with every option, against the definition, in buffers whose padding must stay as it is.

#![allow(unsafe_code)]

use std::collections::HashSet;

use cudarc::driver::DevicePtr;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use super::GPU;
use crate::Error;
use crate::cuda::element::outputs;
use crate::cuda::kernel::plan::{BackEnd, built_in};
use crate::cuda::kernel::spec::Finish;
use crate::cuda::run::launch::Bindings;
use crate::cuda::run::schedule::Schedule;
use crate::cuda::select::problem::Factor;
use crate::cuda::select::role::{ByRole, Role};
use crate::cuda::tests::case::Case;
use crate::cuda::tests::check_all;
use crate::cuda::tests::options::{
    Many, Options, PAIRWISE, Sizing, Storage, Varies, mn_major_tf32, promoted_mma, tailored, unfamiliar,
    unfamiliar_mn_major_tf32,
};
use crate::cuda::tests::reference::{Stored, compare};
use crate::cuda::{Arch, Dtype, Major};

/// C's buffer after the product.
fn run(
    case: &Case,
    schedule: &Schedule,
    matrices: &ByRole<Option<Stored>>,
    [alpha, beta]: [f64; 2],
) -> Result<Vec<u8>, Error> {
    let stream = &GPU.context().default_stream();
    let buffers = ByRole::from_fn(|role| {
        stream.clone_htod(matrices[role].as_ref().map_or(&[0][..], |matrix| &matrix.bytes)).unwrap()
    });
    let ends = stream.clone_htod(&case.group_ends)?;
    let workspace = stream.clone_htod(&vec![0xff_u8; schedule.workspace_bytes() + 1])?;
    let addresses = ByRole::from_fn(|role| {
        buffers[role].device_ptr(stream).0 + matrices[role].as_ref().map_or(0, |matrix| matrix.origin_bytes as u64)
    });
    let bindings = Bindings { matrices: addresses, group_ends: ends.device_ptr(stream).0, alpha, beta };
    // SAFETY: each buffer spans its matrix, and all are on one stream, which is waited for before they are freed.
    unsafe { schedule.launch(&GPU.kernels, stream, &bindings, workspace.device_ptr(stream).0) }?;
    let found = stream.clone_dtoh(&buffers[Role::C])?;
    stream.synchronize()?;
    Ok(found)
}

fn check(case: &Case, rng: &mut SmallRng, multiplies: bool) -> Result<(), String> {
    let (design, whole) = (&case.choice.variant.design, case.choice.checked.formula().output == Dtype::I32);
    let [alpha, beta] = if whole { [3.0, -2.0] } else { [0.03125, -0.5] };
    let reads_c = case.problem.epilogue.beta != Factor::Zero;
    let factors = [if multiplies { alpha } else { 0.0 }, if reads_c { beta } else { 0.0 }];
    let mut matrices = ByRole::from_fn(|role| {
        let value = || match role {
            Role::A | Role::B | Role::AScale | Role::BScale if !multiplies => None,
            Role::C if !reads_c => None,
            Role::AScale | Role::BScale => [0.5, 1.0, -2.0].choose(rng).copied(),
            _ => Some(rng.random_range(-3..=3).into()),
        };
        Some(Stored::new(case.problem.matrix(role)?, case.origins[role], value))
    });
    let schedule = if multiplies {
        Schedule::new(&case.choice, &GPU.kernels)
    } else {
        Schedule::without_product(&case.choice.checked, &GPU.kernels)
    };
    let mut schedule = schedule.map_err(|error| error.to_string())?;
    // With few blocks, each takes many tiles.
    for launch in schedule.launches.iter_mut().filter(|launch| design.is_persistent() && launch.kernel.tiling.is_some())
    {
        launch.blocks = design.cluster_size() * rng.random_range(1..=3);
    }
    let found = run(case, &schedule, &matrices, factors).map_err(|error| error.to_string())?;
    if !multiplies {
        matrices[Role::AScale] = None;
        matrices[Role::BScale] = None;
    }
    compare(case, &matrices, factors, found)
}

#[test]
fn the_comparison_notices_a_wrong_element_and_a_stray_write() {
    let design = built_in(Arch::Sm80, Dtype::F32)[0];
    let options = Options::plain(Arch::Sm80, design, Dtype::F32, [Major::K; 2], Storage::Odd(1));
    let case = Case::new(&options, &mut SmallRng::seed_from_u64(0), true);
    let matrices =
        ByRole::from_fn(|role| Some(Stored::new(case.problem.matrix(role)?, case.origins[role], || Some(1.0))));
    let c = matrices[Role::C].as_ref().unwrap();
    // With these factors, C must stay as it is.
    let after_flipping = |byte: usize, bits: u8| {
        let mut found = c.bytes.clone();
        found[byte] ^= bits;
        compare(&case, &matrices, [0.0, 1.0], found)
    };
    assert_eq!(after_flipping(0, 0), Ok(()));
    assert_eq!(after_flipping(0, 1).unwrap_err(), "byte 0, outside C, was written");
    assert!(after_flipping(c.origin_bytes, 1).unwrap_err().starts_with("C[0,0,0]"));
}

fn all_pass(chosen: impl Fn(&Options) -> bool, multiplies: bool) {
    each_passes(PAIRWISE.iter().copied().filter(chosen), multiplies);
}

fn each_passes(all: impl Iterator<Item = Options>, multiplies: bool) {
    let all: Vec<_> = all.enumerate().collect();
    check_all(&all, |(seed, options)| {
        let rng = &mut SmallRng::seed_from_u64(*seed as u64);
        let sizes =
            [false, true].into_iter().take(if multiplies && options.sizing != Sizing::Constant { 2 } else { 1 });
        sizes
            .into_iter()
            .try_for_each(|small| check(&Case::new(options, rng, small), rng, multiplies))
            .map_err(|error| format!("{}: {error}\n    {options:?}", options.design))
    });
}

#[test]
#[ignore = "needs a Hopper GPU"]
fn wgmma_in_single_blocks() {
    all_pass(|options| options.design.back_end == BackEnd::Wgmma && options.design.cluster_size() == 1, true);
}

#[test]
#[ignore = "needs a Hopper GPU"]
fn wgmma_in_clusters_that_share_loads() {
    all_pass(|options| options.design.cluster_size() > 1 && !options.design.cluster_splits_k(), true);
}

#[test]
#[ignore = "needs a Hopper GPU"]
fn wgmma_in_clusters_that_split_k() {
    all_pass(|options| options.design.cluster_splits_k(), true);
}

#[test]
#[ignore = "needs a GPU"]
fn mma() {
    all_pass(|options| options.design.back_end == BackEnd::Mma, true);
    each_passes(promoted_mma().into_iter(), true);
}

#[test]
#[ignore = "needs a GPU"]
fn simt() {
    all_pass(|options| options.design.back_end == BackEnd::Simt, true);
}

#[test]
#[ignore = "needs a GPU"]
fn single_rows() {
    all_pass(|options| options.design.back_end == BackEnd::Row, true);
}

#[test]
#[ignore = "needs a GPU"]
fn with_alpha_zero_the_operands_and_their_scales_are_not_read() {
    all_pass(|options| options.design.tile.m == 64 && options.design.tile.n == 64, false);
}

#[test]
#[ignore = "needs a Hopper GPU"]
fn plans_that_the_limits_accept() {
    each_passes(unfamiliar(100).into_iter(), true);
}

/// For each pair of types and way to have many products, a case whose C is large enough for `finish` to load vectors.
fn with_large_parts() -> Vec<(u64, Options)> {
    let is_in_vectors = |(seed, options): &(u64, Options)| {
        let checked = Case::new(options, &mut SmallRng::seed_from_u64(*seed), false).choice.checked;
        Finish::new(options.design.input, checked.formula(), checked.sizes).is_in_vectors
    };
    let mut seen = HashSet::new();
    let is_wanted =
        |(_, options): &(u64, Options)| seen.insert((options.design.input, options.output, options.many as u8));
    let split = |&options: &Options| Options { splits: if options.many == Many::Groups { 1 } else { 5 }, ..options };
    let seeded = |options: Options| (0..8).map(|seed| (seed, options)).find(is_in_vectors);
    PAIRWISE.iter().map(split).filter(Options::is_possible).filter_map(seeded).filter(is_wanted).collect()
}

#[test]
fn some_cases_of_each_accumulator_add_their_parts_in_vectors() {
    let all = with_large_parts();
    for accumulator in [Dtype::F32, Dtype::F64, Dtype::I32] {
        let has_type = |(_, options): &(_, Options)| options.design.input.accumulator() == accumulator;
        assert!(all.iter().any(has_type), "{accumulator}");
    }
    assert!(all.iter().filter(|(_, options)| options.splits > 1).count() >= 8);
    assert!(all.iter().any(|(_, options)| options.many == Many::Groups));
}

/// Groups cannot split K, so there an alpha of 0 brings in the kernel `finish`.
#[test]
#[ignore = "needs a Hopper GPU"]
fn a_large_c_is_finished_in_vectors() {
    check_all(&with_large_parts(), |(seed, options)| {
        let rng = &mut SmallRng::seed_from_u64(*seed);
        check(&Case::new(options, rng, false), rng, options.splits > 1)
            .map_err(|error| format!("{error}\n    {options:?}"))
    });
}

/// Lanes load a bias 32 columns at a time. With no masks, memcheck would see those past a narrower tile.
#[test]
#[ignore = "needs a Hopper GPU"]
fn a_bias_is_not_read_past_its_end() {
    let narrow = built_in(Arch::Sm90a, Dtype::Bf16).into_iter().filter(|design| design.warp_tile().n % 32 != 0);
    let all = narrow.map(|design| Options {
        bias: Some(Varies::ByColumn),
        sizing: Sizing::Whole,
        ..Options::plain(Arch::Sm90a, design, Dtype::Bf16, [Major::K; 2], Storage::Aligned(1))
    });
    each_passes(all, true);
}

#[test]
#[ignore = "needs a Hopper GPU"]
fn tailored_plans() {
    each_passes(tailored(11).into_iter(), true);
}

/// The usual product takes paths of its own: unrolled epilogues, TMA stores, and chunks that wait for the next tile.
#[test]
#[ignore = "needs a Hopper GPU"]
fn every_plan_stores_a_plain_aligned_c() {
    let kinds = [
        (Arch::Sm90a, Dtype::Bf16, Major::Mn, 1),
        (Arch::Sm90a, Dtype::F16, Major::K, 0),
        (Arch::Sm90a, Dtype::I8, Major::K, 1),
        (Arch::Sm80, Dtype::Bf16, Major::Mn, 1),
    ];
    let all = kinds.into_iter().flat_map(|(arch, input, major, c_inner)| {
        let plain =
            move |design| Options::plain(arch, design, outputs(input)[0], [Major::K, major], Storage::Aligned(c_inner));
        built_in(arch, input).into_iter().map(move |design| Options { many: Many::Batch, ..plain(design) })
    });
    each_passes(all, true);
}

/// Threads load such an operand by elements, and for `wgmma` they hold it in registers.
#[test]
#[ignore = "needs a Hopper GPU"]
fn every_plan_reads_tf32_along_m_and_n() {
    each_passes(mn_major_tf32().into_iter().chain(unfamiliar_mn_major_tf32()), true);
}
