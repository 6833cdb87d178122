//! What a product is planned for.

use crate::cuda::Arch;
use crate::cuda::kernel::plan::{Design, MAX_SHARED_BYTES};

/// What planning needs to know of a GPU and of the caller's wishes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Settings {
    pub(crate) arch: Arch,
    /// The compute capability, times ten.
    pub(crate) capability: u32,
    pub(crate) multiprocessors: i64,
    /// The most that a block may have.
    pub(crate) shared_bytes: i64,
    pub(crate) tf32: bool,
    pub(crate) fast_fp8_sums: bool,
    pub(crate) plan: Option<Design>,
}

impl Settings {
    /// For an A100 or an H100.
    pub(crate) fn typical(arch: Arch) -> Self {
        let (capability, multiprocessors, shared_bytes) = match arch {
            Arch::Sm90a => (90, 132, MAX_SHARED_BYTES),
            _ => (80, 108, 166_912),
        };
        Self { arch, capability, multiprocessors, shared_bytes, tf32: false, fast_fp8_sums: false, plan: None }
    }
}
