//! Kernels, compiled once and loaded once for each context.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use cudarc::driver::sys::{CUdevice_attribute, CUfunction_attribute};
use cudarc::driver::{CudaContext, CudaFunction};
use cudarc::nvrtc::Ptx;
use layout_kernel::cuda::runtime::{Compiler, Driver, cache};

use super::Dtype;
use super::emit::{self, FINISH_THREADS, REPACK_THREADS, Repack};
use super::plan::BackEnd;
use super::spec::{Formula, Spec, Variant};
use crate::Error;

/// What a kernel's source follows from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Recipe {
    Product(Variant),
    /// For sums of this input type.
    Finish(Dtype, Formula),
    Repack(Repack),
}

#[derive(Debug)]
pub(super) struct Kernel {
    pub(super) function: CudaFunction,
    pub(super) threads: u32,
    pub(super) shared_bytes: u32,
    /// The blocks that the GPU holds at once.
    pub(super) resident: i64,
    /// A product's layouts.
    pub(super) spec: Option<Spec>,
}

/// A kernel's own lock. Threads that need it wait while it is compiled, and others go on.
type Slot = Arc<Mutex<Option<Arc<Kernel>>>>;

#[derive(Debug)]
pub(super) struct Kernels {
    pub(super) driver: &'static Driver,
    pub(super) context: Arc<CudaContext>,
    /// The compute capability, times ten.
    pub(super) capability: u32,
    pub(super) compiler: Compiler,
    slots: Mutex<HashMap<Recipe, Slot>>,
}

impl Kernels {
    pub(super) fn new(driver: &'static Driver, context: Arc<CudaContext>, capability: u32, compiler: Compiler) -> Self {
        Self { driver, context, capability, compiler, slots: Mutex::default() }
    }

    pub(super) fn get(&self, recipe: Recipe) -> Result<Arc<Kernel>, Error> {
        let slot = self.slots.lock().unwrap_or_else(PoisonError::into_inner).entry(recipe).or_default().clone();
        let mut slot = slot.lock().unwrap_or_else(PoisonError::into_inner);
        match &*slot {
            Some(kernel) => Ok(kernel.clone()),
            None => Ok(slot.insert(Arc::new(self.load(recipe)?)).clone()),
        }
    }

    fn load(&self, recipe: Recipe) -> Result<Kernel, Error> {
        let (name, source, threads, spec) = match recipe {
            Recipe::Product(variant) => {
                if variant.design.back_end == BackEnd::Mma && variant.design.input == Dtype::E4m3 {
                    self.compiler.check_fp8_mma()?;
                }
                let spec = Spec::new(variant)?;
                ("product", emit::product(&spec), variant.design.threads(), Some(spec))
            }
            Recipe::Finish(input, formula) => ("finish", emit::finish(input, &formula), FINISH_THREADS, None),
            Recipe::Repack(repack) => ("repack", repack.source(), REPACK_THREADS, None),
        };
        let image = cache::compiled(&source, &self.compiler)?;
        let function = self.context.load_module(Ptx::from_binary(image))?.load_function(name)?;
        let (threads, shared_bytes) = (threads as u32, spec.as_ref().map_or(0, |spec| spec.shared.bytes) as u32);
        function.set_attribute(
            CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
            shared_bytes as i32,
        )?;
        let resident = match spec.as_ref().map_or(1, |spec| spec.variant.design.cluster_size() as u32) {
            1 => {
                let attribute = CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT;
                let each =
                    function.occupancy_max_active_blocks_per_multiprocessor(threads, shared_bytes as usize, None)?;
                each * self.context.attribute(attribute)? as u32
            }
            cluster => cluster * self.driver.resident_clusters(&function, cluster, threads, shared_bytes)?,
        };
        if resident == 0 {
            return Err(Error::Unsupported(format!(
                "this GPU has no room for a block or cluster of the kernel `{name}`"
            )));
        }
        Ok(Kernel { function, threads, shared_bytes, resident: resident.into(), spec })
    }
}
