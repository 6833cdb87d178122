//! The CPU as a target of kernels.

use super::arguments::Bound;
use super::kernel::{Run, Target, UntypedKernel};
use crate::call::Call;
use crate::cpu::{self, AmxRoutines, Plan, Pool};
use crate::simd::Present;
use crate::simd::raw::amx::Access;
use crate::{Error, Isa};

/// Runs kernels on this machine's vectors and threads, with one instruction set.
///
/// A call that is large enough shares its tiles between the calling thread and those of its rayon pool: the one that it
/// runs in, or else the global one. The result has the same bits for any number of threads, and if threads cannot be
/// started the calling thread works alone.
///
/// ```
/// use layout_kernel::Isa;
/// use layout_kernel::prelude::*;
///
/// fn halve(x: Out<f32, 1, 1024>) {
///     x.store(x.load() * 0.5);
/// }
///
/// let (kernel, mut x) = (Kernel::new(halve)?, [8.0; 3]);
/// let portable = Cpu::with_isa(Isa::Portable)?;
/// assert_eq!(portable.isa(), Isa::Portable);
/// for cpu in [portable, Cpu::new().serial(), Cpu::try_new()?.own_threads(2)] {
///     kernel.run(&cpu, (ViewMut::new(&mut x, layout!(3:1))?,))?;
/// }
/// assert_eq!(x, [1.0; 3]);
/// # Ok::<(), layout_kernel::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Cpu {
    isa: Present,
    pool: Pool,
    /// Only the tests have one.
    amx: Access<AmxRoutines>,
}

impl Default for Cpu {
    fn default() -> Self {
        Self::new()
    }
}

impl Cpu {
    /// The CPU with the instruction set that the variable `LAYOUT_ISA` names, or else its best. It panics where
    /// [`try_new`](Self::try_new) refuses. See [`Cpu`] for an example.
    pub fn new() -> Self {
        Self::with(Present::chosen())
    }

    /// [`new`](Self::new), with an error if the variable names no instruction set of this CPU. See [`Cpu`] for an example.
    pub fn try_new() -> Result<Self, Error> {
        Present::try_chosen().map(Self::with)
    }

    /// The CPU with the given instruction set, if it has that. See [`Cpu`] for an example.
    pub fn with_isa(isa: Isa) -> Result<Self, Error> {
        Present::new(isa).map(Self::with)
    }

    fn with(isa: Present) -> Self {
        Self { isa, pool: Pool::Callers, amx: Access::HARDWARE }
    }

    #[cfg(test)]
    pub(crate) fn with_amx_model(self, model: impl crate::simd::raw::amx::Amx) -> Self {
        Self { amx: Access::to_model(model), ..self }
    }

    /// The same, on the calling thread alone. It never starts or touches a pool. See [`Cpu`] for an example.
    #[must_use]
    pub fn serial(self) -> Self {
        Self { pool: Pool::Serial, ..self }
    }

    /// The same, on up to `count` threads: the calling one, and workers that no other rayon pool has. With 0 or 1 it is
    /// [`serial`](Self::serial). See [`Cpu`] for an example.
    ///
    /// The workers start with the first call that is worth sharing. Clones share them, and the last one stops them.
    #[must_use]
    pub fn own_threads(self, count: usize) -> Self {
        Self { pool: Pool::own(count), ..self }
    }

    /// The instruction set in use. See [`Cpu`] for an example.
    pub fn isa(&self) -> Isa {
        self.isa.isa()
    }
}

impl Target for Cpu {}

#[expect(unsafe_code)]
impl Run for Cpu {
    unsafe fn run(&self, kernel: &UntypedKernel, arguments: Vec<Bound<'_>>) -> Result<(), Error> {
        let call = Call::new(&kernel.program, arguments.into_iter().map(|bound| bound.argument).collect())?;
        let plan = kernel.cpu_plan.get_or_init(|| Plan::new(&kernel.program));
        // SAFETY: the plan is the program's, and only views of the host's memory are arguments for a `Cpu`. The rest is
        // the caller's promise.
        Ok(unsafe { cpu::run(plan, &call, self.isa, &self.pool, &|| self.amx.request(self.isa)) }?)
    }
}
