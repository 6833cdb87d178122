//! Designs for 16-bit inputs on Hopper whose width is left open, so that `select/` can cut it to a problem.

use layout_kernel::cuda::lower::{Mn, Mnk};

use super::{BackEnd, Design, PlanSwizzle};
use crate::cuda::Dtype;

/// The most shared memory that the stages take. The rest holds barriers, and buffers of C.
const PIPELINE_BYTES: i64 = 210 << 10;
/// The same without multicast. Blocks that run further ahead drift apart, and the L2 cache then serves them more slowly.
const UNSHARED_PIPELINE_BYTES: i64 = 105 << 10;
/// Fewer leave the tensor cores waiting, so they are taken only if no more fit.
const FEW_STAGES: i64 = 4;
const DEPTH: i64 = 64;

/// All of a design but its width, and the stages that follow from that.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pattern {
    pub(crate) rows: i64,
    warpgroups: i64,
    pub(crate) widest: i64,
    pub(crate) cluster: Mnk,
}

impl Pattern {
    pub(crate) fn all() -> impl Iterator<Item = Self> {
        let clusters = [(1, 1, 1), (2, 1, 1), (1, 2, 1), (4, 1, 1), (1, 4, 1), (1, 1, 2)];
        let blocks = [(64, 1, 128), (128, 2, 256), (192, 3, 192), (256, 2, 192)];
        blocks.into_iter().flat_map(move |(rows, warpgroups, widest)| {
            clusters.map(|(m, n, k)| Self { rows, warpgroups, widest, cluster: Mnk::new(m, n, k) })
        })
    }

    /// Its design for every width.
    #[cfg(test)]
    pub(crate) fn designs(self, input: Dtype) -> impl Iterator<Item = Design> {
        use layout_kernel::cuda::lower::MMA_COLUMNS;
        (1..=self.widest / MMA_COLUMNS).filter_map(move |units| self.cut(input, units * MMA_COLUMNS))
    }

    /// Its design with this width, unless that breaks a limit.
    pub(crate) fn cut(&self, input: Dtype, width: i64) -> Option<Design> {
        let design = Design {
            back_end: BackEnd::Wgmma,
            input,
            tile: Mnk::new(self.rows, width, DEPTH),
            stages: FEW_STAGES,
            atom_grid: Mn::new(self.warpgroups, 1),
            ping_pong_sides: 1,
            cluster: self.cluster,
            swizzle: PlanSwizzle { bits: 3, base: 3, shift: 3 },
            reads_in_place: false,
            dequantises: false,
        };
        let wanted_bytes = if design.has_multicast() { PIPELINE_BYTES } else { UNSHARED_PIPELINE_BYTES };
        let [wanted, most] = [wanted_bytes, PIPELINE_BYTES].map(|bytes| bytes / design.stage_bytes());
        let design = Design { stages: wanted.max(FEW_STAGES).min(most), ..design };
        design.broken_limit().is_none().then_some(design)
    }
}
