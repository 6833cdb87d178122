//! The generations of GPU that there are kernels for.

/// The instructions that kernels may use.
///
/// ```
/// use layout_kernel::Arch;
///
/// let has_wgmma = |arch: Arch| arch == Arch::Sm90a;
/// assert!(!has_wgmma(Arch::Sm80));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Arch {
    /// `cp.async`, `ldmatrix` and `mma.sync`, which Ampere and every later GPU have.
    Sm80,
    /// TMA, clusters and `wgmma`, which only Hopper has.
    Sm90a,
}
