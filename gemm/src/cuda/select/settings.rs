//! What a product is planned for.

use crate::cuda::Arch;
use crate::cuda::kernel::plan::{Design, MAX_SHARED_BYTES};

/// Compute capabilities, times ten.
pub(crate) const AMPERE: u32 = 80;
pub(crate) const ADA: u32 = 89;
pub(crate) const HOPPER: u32 = 90;

const H100_MULTIPROCESSORS: i64 = 132;
/// Clusters of this many blocks or more do not pack evenly: an H100 runs them on only 120 of its 132 multiprocessors.
const LARGE_CLUSTER: i64 = 4;
const H100_MULTIPROCESSORS_IN_LARGE_CLUSTERS: i64 = 120;
const A100_MULTIPROCESSORS: i64 = 108;
const A100_SHARED_BYTES: i64 = 163 * 1024;

/// What planning needs to know of a GPU and of the caller's wishes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Settings {
    pub(crate) arch: Arch,
    /// The compute capability, times ten.
    pub(crate) capability: u32,
    pub(crate) multiprocessors: i64,
    /// The most shared memory that a block may have.
    pub(crate) shared_bytes: i64,
    /// Whether f32 may be rounded to tf32.
    pub(crate) tf32: bool,
    /// Whether FP8 products may be accumulated wholly in the tensor cores.
    pub(crate) fast_fp8_sums: bool,
    /// The caller's own plan.
    pub(crate) plan: Option<Design>,
    /// Whether tuned choices are written to the disk, and looked for there.
    pub(crate) shares_tuning: bool,
}

impl Settings {
    /// The multiprocessors that clusters of this many blocks can fill.
    pub(super) fn usable_multiprocessors(&self, cluster_size: i64) -> i64 {
        match cluster_size {
            LARGE_CLUSTER.. => self.multiprocessors * H100_MULTIPROCESSORS_IN_LARGE_CLUSTERS / H100_MULTIPROCESSORS,
            _ => self.multiprocessors,
        }
    }

    /// The defaults, on an A100 or an H100.
    pub(crate) fn typical(arch: Arch) -> Self {
        let (capability, multiprocessors, shared_bytes) = match arch {
            Arch::Sm90a => (HOPPER, H100_MULTIPROCESSORS, MAX_SHARED_BYTES),
            _ => (AMPERE, A100_MULTIPROCESSORS, A100_SHARED_BYTES),
        };
        Self {
            arch,
            capability,
            multiprocessors,
            shared_bytes,
            tf32: false,
            fast_fp8_sums: false,
            plan: None,
            shares_tuning: true,
        }
    }
}
