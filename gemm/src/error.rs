//! Why a product was refused or failed.

/// Why a product was refused or failed. A refusal leaves C untouched.
///
/// ```
/// let error = layout_gemm::matmul(2, 2, 2, &[1.0_f32; 3], &[1.0; 4], &mut [0.0; 4]).unwrap_err();
/// assert_eq!(error.to_string(), "A has 3 elements, but a 2x2 matrix has 4");
/// ```
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The operands' shapes or lengths do not make a product.
    #[error("{0}")]
    Shape(String),
    /// A layout or a view was refused.
    #[error(transparent)]
    Layout(#[from] layout_types::Error),
    /// The product is valid, but past a limit of this device.
    #[error("{0}")]
    Unsupported(String),
    /// An instruction set, a GPU or a library is missing. The message says what to install.
    #[error("{0}")]
    Unavailable(String),
    /// The scratch memory of a product on the CPU could not be allocated. C is untouched, and smaller
    /// [`cache_sizes`](crate::cpu::Cpu::cache_sizes) need less.
    #[error("there is no memory for the {bytes} bytes that the product packs its operands into")]
    OutOfMemory {
        /// The size of the allocation that failed.
        bytes: usize,
    },
    /// The CUDA driver or compiler reported a failure.
    #[error("{0}")]
    Cuda(String),
}
