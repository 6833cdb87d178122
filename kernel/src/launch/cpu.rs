//! The CPU as a target of kernels.

use super::arguments::Bound;
use super::kernel::{Run, Target, UntypedKernel};
use crate::Error;
use crate::call::Call;

/// Runs kernels on this machine's vectors and threads. See [`Kernel`](crate::Kernel) for an example.
#[derive(Clone, Debug, Default)]
pub struct Cpu {}

impl Cpu {
    /// The best instruction set, and all cores. See [`Kernel`](crate::Kernel) for an example.
    pub fn new() -> Self {
        Self::default()
    }
}

impl Target for Cpu {}

#[expect(unsafe_code)]
impl Run for Cpu {
    unsafe fn run(&self, kernel: &UntypedKernel, arguments: Vec<Bound<'_>>) -> Result<(), Error> {
        Call::new(&kernel.program, arguments.into_iter().map(|bound| bound.argument).collect())?;
        Err(Error::Unsupported("kernels do not run on the CPU yet".into()))
    }
}
