//! Any target as a value, and temporary memory on it.

#[cfg(feature = "cuda")]
use std::cell::RefCell;

use layout_types::prelude::*;

use super::Tensor;
#[cfg(feature = "cuda")]
use crate::cuda::compile::Hardware;
use crate::launch::kernel::Run;
#[cfg(feature = "cuda")]
use crate::launch::{arguments::Bound, gpu, kernel::UntypedKernel};
#[cfg(feature = "cuda")]
use crate::{Arch, DeviceTensorMut, Emitted, Gpu};
use crate::{Cpu, Error, Target};

#[derive(Clone, Copy)]
#[non_exhaustive]
pub enum AnyTarget<'a> {
    Cpu(&'a Cpu),
    #[cfg(feature = "cuda")]
    Gpu(&'a Gpu),
    #[cfg(feature = "cuda")]
    Emitter(&'a Emitter),
}

/// What the choice of a kernel's tiles depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Processor {
    Cpu,
    /// With the most shared memory that a block can have.
    Sm80 {
        shared_bytes: i64,
    },
    Sm90a,
}

pub(crate) trait Erase {
    fn erased(&self) -> AnyTarget<'_>;
}

impl Erase for Cpu {
    fn erased(&self) -> AnyTarget<'_> {
        AnyTarget::Cpu(self)
    }
}

#[cfg(feature = "cuda")]
impl Erase for Gpu {
    fn erased(&self) -> AnyTarget<'_> {
        AnyTarget::Gpu(self)
    }
}

impl<'a> AnyTarget<'a> {
    pub fn new<T: Target>(target: &'a T) -> Self {
        target.erased()
    }

    pub fn processor(self) -> Processor {
        #[cfg(feature = "cuda")]
        let with = |Hardware { arch, shared_bytes, .. }| match arch {
            Arch::Sm90a => Processor::Sm90a,
            Arch::Sm80 => Processor::Sm80 { shared_bytes },
        };
        match self {
            Self::Cpu(_) => Processor::Cpu,
            #[cfg(feature = "cuda")]
            Self::Gpu(gpu) => with(gpu.hardware),
            #[cfg(feature = "cuda")]
            Self::Emitter(emitter) => with(Hardware::typical(emitter.arch)),
        }
    }

    pub(super) fn runner(self) -> &'a dyn Run {
        match self {
            Self::Cpu(cpu) => cpu,
            #[cfg(feature = "cuda")]
            Self::Gpu(gpu) => gpu,
            #[cfg(feature = "cuda")]
            Self::Emitter(emitter) => emitter,
        }
    }

    /// Room for `len` floats with any values. A GPU allocates and frees it in the order of its stream, and does not wait.
    pub fn scratch(self, len: usize) -> Result<Scratch, Error> {
        #[cfg(feature = "cuda")]
        if let Self::Gpu(gpu) = self {
            #[expect(unsafe_code)]
            // SAFETY: only kernels reach the memory, and any bits are a float.
            return Ok(Scratch(Floats::Device(unsafe { gpu.stream().alloc(len) }?)));
        }
        let mut floats = Vec::new();
        crate::cpu::make_room(&mut floats, len)?;
        floats.resize(len, 0.0);
        Ok(Scratch(Floats::Host(floats)))
    }
}

/// Memory that one kernel leaves for the next.
pub struct Scratch(Floats);

enum Floats {
    Host(Vec<f32>),
    #[cfg(feature = "cuda")]
    Device(cudarc::driver::CudaSlice<f32>),
}

impl Scratch {
    /// All of it, in one mode.
    pub fn tensor(&mut self) -> Result<Tensor<'_>, Error> {
        let line = |len: usize| layout!({len}:1);
        Ok(match &mut self.0 {
            Floats::Host(floats) => {
                let layout = line(floats.len());
                Tensor::writing::<_, Cpu>(ViewMut::new(floats, layout)?)
            }
            #[cfg(feature = "cuda")]
            Floats::Device(floats) => {
                let layout = line(floats.len());
                Tensor::writing(DeviceTensorMut::new(floats.as_view_mut(), layout)?)
            }
        })
    }
}

/// A target that runs nothing, and keeps what [`Kernel::emit`](crate::Kernel::emit) gives for each launch.
#[cfg(feature = "cuda")]
pub struct Emitter {
    arch: Arch,
    emitted: RefCell<Vec<Emitted>>,
}

#[cfg(feature = "cuda")]
impl Emitter {
    pub fn new(arch: Arch) -> Self {
        Self { arch, emitted: RefCell::default() }
    }

    /// The kernels of the launches since the last call.
    pub fn take(&self) -> Vec<Emitted> {
        self.emitted.take()
    }
}

#[cfg(feature = "cuda")]
impl Target for Emitter {}

#[cfg(feature = "cuda")]
impl Erase for Emitter {
    fn erased(&self) -> AnyTarget<'_> {
        AnyTarget::Emitter(self)
    }
}

#[cfg(feature = "cuda")]
#[expect(unsafe_code)]
impl Run for Emitter {
    unsafe fn run(&self, kernel: &UntypedKernel, arguments: Vec<Bound<'_>>) -> Result<(), Error> {
        let emitted = gpu::emit(kernel, self.arch, arguments)?;
        self.emitted.borrow_mut().push(emitted);
        Ok(())
    }
}
