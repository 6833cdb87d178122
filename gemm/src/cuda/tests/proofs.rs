//! What a kernel's source shows without a compiler.

use std::collections::HashSet;

use layout_kernel::cuda::lower::{Mnk, WARP};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use super::case::Case;
use super::check_all;
use super::options::{
    Options, PAIRWISE, Storage, exhaustive, tailored_with_options, unfamiliar, unfamiliar_mn_major_tf32,
};
use crate::cuda::element::outputs;
use crate::cuda::kernel::plan::{BackEnd, Design, PlanSwizzle, built_in};
use crate::cuda::kernel::source::KernelSource;
use crate::cuda::kernel::spec::Finish;
use crate::cuda::select::batch::{COLUMNS, ROWS};
use crate::cuda::select::settings::Settings;
use crate::cuda::select::special::choices;
use crate::cuda::{Arch, Dtype, Major, Plan};
use crate::layout;

/// The language runs any program somehow. A plan must get its own threads, instructions and pipeline.
fn follows_its_plan(options: &Options) -> Result<(), String> {
    let variant = Case::new(options, &mut SmallRng::seed_from_u64(0), false).choice.variant;
    let design = variant.design;
    let failure = |problem: &dyn std::fmt::Display| format!("{design}: {problem}: {variant:?}");
    let source = KernelSource::of_product(&variant, None).map_err(|error| failure(&error))?;
    let (_, body) = source.text.split_once(" product(").ok_or_else(|| failure(&"there is no kernel"))?;
    let is_wgmma = design.back_end == BackEnd::Wgmma;
    let expected = [
        ("the product by wgmma", is_wgmma),
        ("the product by mma.sync", design.back_end == BackEnd::Mma),
        ("wgmma_wait<1>", is_wgmma && !variant.promoted && !variant.loads_a_for_wgmma()),
        ("tma_multicast(", design.has_multicast()),
        ("store_in(", design.cluster_splits_k()),
        ("turn_phase", design.is_ping_pong()),
    ];
    let of_aligned_operands = [
        ("the load by cp.async", !is_wgmma),
        ("the load through registers", false),
        ("the exchange", false),
        ("u32 unmasked =", !is_wgmma),
        ("u32 streamed =", !is_wgmma),
    ];
    let expected = expected.into_iter().chain(of_aligned_operands.into_iter().filter(|_| !design.reads_in_place));
    if let Some((text, is_expected)) =
        expected.into_iter().find(|(text, is_expected)| body.contains(text) != *is_expected)
    {
        return Err(failure(&format_args!("`{text}` is {}", if is_expected { "missing" } else { "there" })));
    }
    let threads = if is_wgmma { design.threads() } else { variant.warps().m * variant.warps().n * WARP };
    let block = (i64::from(source.block.threads), i64::from(source.block.cluster_size));
    if block == (threads, design.cluster_size()) { Ok(()) } else { Err(failure(&format_args!("{block:?}"))) }
}

#[test]
fn every_built_in_plan_is_followed_and_has_no_bank_conflicts() {
    let mut all = exhaustive();
    // Layouts depend only on the sizes of types, and those of the operands are apart from those of C.
    let mut seen = HashSet::new();
    all.retain(|Options { design, output, storage: [a, b, c], arch, .. }| {
        let plan = (design.to_string(), design.input.bytes(), *arch);
        [
            seen.insert(format!("{plan:?} A {a:?}")),
            seen.insert(format!("{plan:?} B {b:?}")),
            seen.insert(format!("{plan:?} C {} {c:?}", output.bytes())),
        ]
        .contains(&true)
    });
    all.extend(PAIRWISE.iter());
    check_all(&all, follows_its_plan);
}

#[test]
fn a_plan_that_the_limits_accept_is_followed() {
    check_all(&unfamiliar(100), follows_its_plan);
    check_all(&unfamiliar_mn_major_tf32(), follows_its_plan);
}

/// Each fits in shared memory by its own count, which leaves out a gated B's second tile or its padding.
#[test]
fn a_plan_that_fills_shared_memory_serves_a_gated_product() {
    let narrow = Plan::<f64>::mma(layout!((64, 16, 64, 5)), layout!((4, 1)), layout!(Sw<2, 2, 2>)).design;
    let padded = Plan::simt(layout!((128, 256, 16, 9)), layout!((2, 4))).design;
    let all = [narrow, padded].map(|design| Options {
        gated: true,
        ..Options::plain(Arch::Sm90a, design, design.input, [Major::K; 2], Storage::Aligned(COLUMNS))
    });
    check_all(&all, follows_its_plan);
}

#[test]
fn a_tailored_plan_is_followed_with_any_options() {
    check_all(&tailored_with_options(7), follows_its_plan);
}

/// A block's share of B need not be a whole pattern of the swizzle, but it must be a multiple of 128 bytes.
#[test]
fn blocks_multicast_parts_of_a_pattern() {
    let mut all = Vec::new();
    for (input, bits, blocks) in [(Dtype::Bf16, 3, 8), (Dtype::Tf32, 2, 4), (Dtype::E4m3, 1, 2), (Dtype::I8, 3, 2)] {
        let written = built_in(Arch::Sm90a, input)[0];
        let design = Design {
            tile: Mnk { n: 24, ..written.tile },
            cluster: Mnk::new(blocks, 1, 1),
            swizzle: PlanSwizzle { bits, ..written.swizzle },
            ..written
        };
        assert!(design.broken_limit().is_none(), "{design}");
        all.push(Options::plain(Arch::Sm90a, design, outputs(input)[0], [Major::K; 2], Storage::Aligned(ROWS)));

        let too_narrow =
            Design { cluster: Mnk::new(4, 1, 1), swizzle: PlanSwizzle { bits: 1, ..design.swizzle }, ..design };
        let broken = too_narrow.broken_limit().unwrap();
        assert!(broken.as_str().contains("4 blocks cannot each load a multiple of 4 of B's 24 columns"));
    }
    check_all(&all, follows_its_plan);
}

/// Only problems of realistic sizes get tailored plans, and add the parts of K in vectors.
#[test]
fn the_first_choice_for_a_large_problem_has_its_kernels() {
    let rng = &mut SmallRng::seed_from_u64(0);
    let has_16_bits = |options: &&Options| matches!(options.design.input, Dtype::Bf16 | Dtype::F16);
    let with_sizes = |options| {
        let sizes = [(); 3].map(|()| 8 * rng.random_range(1.0..11.0_f64).exp2() as i64);
        Case::of_size(options, sizes, rng).problem
    };
    let problems: Vec<_> = PAIRWISE.iter().filter(has_16_bits).map(with_sizes).collect();
    check_all(&problems, |problem| {
        let choice = choices(&problem.check().unwrap(), &Settings::typical(Arch::Sm90a)).unwrap()[0];
        let finish = Finish::new(problem.a.element, choice.checked.formula(), choice.checked.sizes);
        let sources = KernelSource::of_product(&choice.variant, None).and(KernelSource::of_finish(&finish, None));
        sources.map(drop).map_err(|error| format!("{error}: {choice:?}"))
    });
}
