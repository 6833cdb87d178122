//! The plans that products choose from.

use half::bf16;
use layout_types::layout;

use super::{Design, Plan};
use crate::cuda::{Arch, Dtype};

/// The plans for an architecture and an input type, the best for large products first.
///
/// An instruction takes the same bytes of K whatever its type, so the plans for bf16 are recast for all types but f64.
pub(crate) fn built_in(arch: Arch, input: Dtype) -> Vec<Design> {
    let recast = |plans: Vec<Design>| {
        plans.into_iter().map(|plan| plan.recast(input)).filter(|plan| plan.broken_limit().is_none()).collect()
    };
    match (arch, input) {
        (_, Dtype::I32) => Vec::new(),
        (_, Dtype::F32) => exact_f32(),
        (_, Dtype::F64) => double(),
        (Arch::Sm90a, _) => recast(hopper()),
        (_, Dtype::E4m3) => recast([ampere(), ada()].concat()),
        _ => recast(ampere()),
    }
}

fn hopper() -> Vec<Design> {
    macro_rules! plans {
        ($($tile:tt $warpgroups:tt $cluster:tt,)*) => {
            vec![$(Plan::<bf16>::wgmma(layout!($tile), layout!($warpgroups), layout!($cluster), layout!(Sw<3, 3, 3>)).design),*]
        };
    }
    // Each row is (BM, BN, BK, stages), the warpgroups and the cluster.
    plans! {
        // Large products. Having many widths lets one of them fill its last wave.
        (128, 256, 64, 4) (2, 1, 1) (2, 1, 1),
        (128, 256, 64, 4) (2, 1, 1) (1, 1, 1),
        (256, 128, 64, 4) (2, 1, 1) (1, 2, 1),
        (256, 192, 64, 3) (2, 1, 1) (1, 2, 1),
        (256, 160, 64, 4) (2, 1, 1) (1, 2, 1),
        (192, 192, 64, 4) (3, 1, 1) (2, 1, 1),
        (192, 192, 64, 4) (3, 1, 1) (1, 1, 1),
        (128, 224, 64, 4) (2, 1, 1) (2, 1, 1),
        (128, 208, 64, 4) (2, 1, 1) (2, 1, 1),
        (128, 192, 64, 5) (2, 1, 1) (2, 1, 1),
        (128, 176, 64, 5) (2, 1, 1) (2, 1, 1),
        (128, 160, 64, 5) (2, 1, 1) (2, 1, 1),
        (192, 144, 64, 5) (3, 1, 1) (1, 1, 1),
        (192, 128, 64, 5) (3, 1, 1) (1, 2, 1),
        (192, 96, 64, 5) (3, 1, 1) (1, 2, 1),
        // Ping-pong, for a short K or a long epilogue.
        (128, 192, 64, 5) (1, 1, 2) (2, 1, 1),
        (128, 128, 64, 6) (1, 1, 2) (2, 1, 1),
        (128, 128, 64, 6) (1, 1, 2) (1, 1, 1),
        (64, 128, 64, 8) (1, 1, 2) (1, 1, 1),
        // Products with about one tile for each multiprocessor.
        (128, 128, 64, 6) (2, 1, 1) (1, 1, 1),
        (128, 128, 64, 6) (2, 1, 1) (4, 1, 1),
        (128, 112, 64, 7) (2, 1, 1) (1, 2, 1),
        (128, 112, 64, 7) (2, 1, 1) (1, 1, 1),
        (128, 96, 64, 7) (2, 1, 1) (1, 2, 1),
        (128, 96, 64, 7) (2, 1, 1) (2, 1, 1),
        (128, 96, 64, 7) (2, 1, 1) (1, 1, 1),
        (128, 64, 64, 8) (2, 1, 1) (1, 1, 1),
        (128, 48, 64, 9) (2, 1, 1) (1, 1, 1),
        (64, 128, 64, 4) (1, 1, 1) (1, 1, 1),
        (64, 96, 64, 11) (1, 1, 1) (2, 1, 1),
        (64, 64, 64, 13) (1, 1, 1) (2, 1, 1),
        (64, 64, 64, 13) (1, 1, 1) (1, 1, 1),
        (64, 64, 64, 6) (1, 1, 1) (1, 1, 1),
        (64, 32, 128, 4) (1, 1, 1) (1, 1, 1),
        (192, 192, 64, 4) (3, 1, 1) (1, 1, 2),
        (128, 128, 64, 6) (2, 1, 1) (1, 1, 2),
        (128, 64, 64, 8) (2, 1, 1) (1, 1, 2),
        (64, 64, 64, 6) (1, 1, 1) (1, 1, 2),
        // Skinny products, which are computed as their transposes.
        (128, 16, 128, 3) (1, 1, 1) (1, 1, 1),
        (64, 16, 128, 10) (1, 1, 1) (1, 1, 1),
        (64, 16, 128, 5) (1, 1, 1) (1, 1, 1),
        (64, 16, 128, 5) (1, 1, 1) (1, 1, 2),
    }
}

/// Each row is (BM, BN, BK, stages), the warps, and the bits of the swizzle.
macro_rules! mma_plans {
    ($($tile:tt $warps:tt $bits:tt,)*) => {
        vec![$(Plan::<bf16>::mma(layout!($tile), layout!($warps), layout!(Sw<$bits, 3, 3>)).design),*]
    };
}

fn ampere() -> Vec<Design> {
    mma_plans! {
        (128, 256, 64, 3) (2, 4) 3,
        (128, 128, 64, 3) (2, 2) 3,
        (128, 128, 32, 4) (2, 2) 2,
        (64, 64, 64, 4) (2, 2) 3,
        (16, 128, 64, 4) (1, 4) 3,
    }
}

/// Large tiles for FP8. Twice the warps leave each thread registers for promoted accumulation.
fn ada() -> Vec<Design> {
    mma_plans! {
        (128, 128, 64, 3) (2, 4) 3,
    }
}

fn double() -> Vec<Design> {
    macro_rules! plans {
        ($($tile:tt $warps:tt,)*) => {
            vec![$(Plan::<f64>::mma(layout!($tile), layout!($warps), layout!(Sw<2, 2, 2>)).design),*]
        };
    }
    plans! {
        (128, 64, 16, 4) (2, 2),
        (64, 64, 16, 3) (2, 2),
        (32, 32, 16, 4) (2, 2),
    }
}

fn exact_f32() -> Vec<Design> {
    macro_rules! plans {
        ($($tile:tt $warps:tt,)*) => { vec![$(Plan::simt(layout!($tile), layout!($warps)).design),*] };
    }
    plans! {
        (128, 256, 16, 3) (2, 4),
        (128, 256, 8, 4) (2, 4),
        (128, 128, 16, 3) (4, 2),
        (128, 128, 8, 4) (2, 2),
        (128, 64, 16, 3) (4, 1),
        (64, 64, 16, 3) (2, 2),
        (16, 128, 32, 3) (1, 4),
        (64, 128, 16, 3) (2, 2),
        (64, 128, 8, 4) (2, 2),
        (64, 256, 8, 4) (1, 4),
        (64, 64, 8, 4) (2, 2),
        (64, 128, 16, 4) (2, 4),
    }
}
