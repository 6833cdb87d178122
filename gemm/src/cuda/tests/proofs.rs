//! What a kernel's source shows without a compiler.

use std::collections::HashSet;

use layout_kernel::cuda::lower::WARP;
use rand::SeedableRng;
use rand::rngs::SmallRng;

use super::case::Case;
use super::check_all;
use super::options::{Options, PAIRWISE, exhaustive, tailored_with_options, unfamiliar};
use crate::cuda::kernel::plan::BackEnd;
use crate::cuda::kernel::source::KernelSource;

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
        ("wgmma_wait<1>", is_wgmma && !variant.promoted),
        ("tma_multicast(", design.cluster.m * design.cluster.n > 1),
        ("store_in(", design.cluster_splits_k()),
        ("turn_phase", design.is_ping_pong()),
    ];
    let of_aligned_operands = [
        ("the load by cp.async", !is_wgmma),
        ("the load through registers", false),
        ("the exchange", false),
        ("u32 unmasked =", !is_wgmma),
        ("u32 streamed =", design.back_end == BackEnd::Simt),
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
}

#[test]
fn a_tailored_plan_is_followed_with_any_options() {
    check_all(&tailored_with_options(7), follows_its_plan);
}
