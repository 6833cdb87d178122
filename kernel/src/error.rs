//! Why a product or another kernel was refused or failed.

/// Why a product or another kernel was refused or failed. A refusal leaves the outputs untouched.
///
/// ```
/// use layout_kernel::{Error, Isa};
///
/// assert!(matches!("mmx".parse::<Isa>(), Err(Error::Unavailable(_))));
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
    /// `Cpu::cache_sizes` need less.
    #[error("there is no memory for the {bytes} bytes that the product packs its operands into")]
    OutOfMemory {
        /// The size of the allocation that failed.
        bytes: usize,
    },
    /// A kernel's function has a mistake that its types cannot show. The message starts with its line.
    #[error("{0}")]
    Kernel(String),
    /// The CUDA driver or compiler reported a failure.
    #[error("{0}")]
    Cuda(String),
}
