//! What the tests and benchmarks of the layout crates share.

pub mod laws;
pub mod opaque;
pub mod probe;
pub mod reference;
pub mod rust_call;
pub mod samples;

/// The code in the manual runs as tests. That of `interop.md` runs in the package beside this one.
#[cfg(all(doctest, feature = "manual"))]
mod manual {
    #[doc = include_str!("../../README.md")]
    mod readme {}
    #[doc = include_str!("../../docs/tutorial.md")]
    mod tutorial {}
    #[doc = include_str!("../../docs/notation.md")]
    mod notation {}
    #[doc = include_str!("../../docs/algebra.md")]
    mod algebra {}
    #[doc = include_str!("../../docs/views.md")]
    mod views {}
    #[doc = include_str!("../../docs/atoms.md")]
    mod atoms {}
    #[doc = include_str!("../../docs/simd.md")]
    mod simd {}
    #[doc = include_str!("../../docs/runtime.md")]
    mod runtime {}
    #[doc = include_str!("../../docs/gemm.md")]
    mod gemm {}
    #[doc = include_str!("../../docs/cuda.md")]
    mod cuda {}
    #[doc = include_str!("../../docs/kernels.md")]
    mod kernels {}
    #[doc = include_str!("../../docs/nn.md")]
    mod nn {}
    #[doc = include_str!("../../docs/command.md")]
    mod command {}
    #[doc = include_str!("../../docs/cute.md")]
    mod cute {}
}
