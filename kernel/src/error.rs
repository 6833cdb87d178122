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
    /// The operands' shapes or lengths do not make a product, or do not suit the kernel.
    #[error("{0}")]
    Shape(String),
    /// A layout or a view was refused.
    #[error(transparent)]
    Layout(#[from] layout_types::Error),
    /// The call is valid, but past a limit of this device.
    #[error("{0}")]
    Unsupported(String),
    /// An instruction set, a GPU or a library is missing. The message says what to install.
    #[error("{0}")]
    Unavailable(String),
    /// Scratch memory on the CPU could not be allocated. The outputs are untouched. A product needs less with smaller
    /// `Cpu::cache_sizes`, and a kernel of your own with smaller tiles.
    #[error("there is no memory for the {bytes} bytes that the kernel works in")]
    OutOfMemory {
        /// The size of the allocation that failed.
        bytes: usize,
    },
    /// A kernel's function has a mistake that its types cannot show, or that only a GPU's compiler finds. The message
    /// starts with the line, or names the kernel.
    #[error("{0}")]
    Kernel(String),
    /// The CUDA driver or compiler reported a failure.
    #[error("{0}")]
    Cuda(String),
}
