//! Kernels, compiled once and loaded once for each context.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use layout_kernel::cuda::runtime::{Block, Device, LoadedKernel};

use crate::cuda::Dtype;
use crate::cuda::kernel::entry::LeafUse;
use crate::cuda::kernel::plan::BackEnd;
use crate::cuda::kernel::repack::{REPACK_THREADS, Repack};
use crate::cuda::kernel::source::{KernelSource, Map};
use crate::cuda::kernel::spec::{Finish, Formula, Variant};
use crate::{CustomEpilogue, Error, Tiling};

/// All that a kernel's source, and the way it is launched, follow from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(clippy::large_enum_variant, reason = "most keys are products, and a key is copied")]
pub(crate) enum KernelKey {
    Product {
        variant: Variant,
        starts_late: bool,
    },
    Finish(Finish),
    /// Copies an input to a layout that the main kernel can read.
    Repack(Repack),
}

#[derive(Debug)]
pub(crate) struct Kernel {
    pub(crate) loaded: LoadedKernel,
    /// The tensor maps that it takes.
    pub(crate) maps: Vec<Map>,
    /// The integers of nested operands that it takes.
    pub(crate) leaves: Vec<LeafUse>,
    /// Its plan and its layouts, if it is the main kernel of a product.
    pub(crate) tiling: Option<Tiling>,
}

/// A kernel's own lock. Threads that need it wait while it is compiled, and others go on.
type Slot = Arc<Mutex<Option<Arc<Kernel>>>>;

/// A GPU and the kernels that are loaded on it.
#[derive(Debug)]
pub(crate) struct Kernels {
    pub(crate) device: Device,
    slots: Mutex<HashMap<KernelKey, Slot>>,
    /// The custom epilogues that keys may name, by their digests.
    epilogues: Mutex<HashMap<u128, CustomEpilogue>>,
}

impl Kernels {
    pub(crate) fn new(device: Device) -> Self {
        Self { device, slots: Mutex::default(), epilogues: Mutex::default() }
    }

    /// This must come before [`get`](Self::get) of a kernel with that epilogue.
    pub(crate) fn add_epilogue(&self, function: &CustomEpilogue) {
        self.epilogues
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .entry(function.digest())
            .or_insert_with(|| function.clone());
    }

    fn epilogue_of(&self, formula: &Formula) -> Option<CustomEpilogue> {
        let digest = formula.custom?.function.digest;
        self.epilogues.lock().unwrap_or_else(PoisonError::into_inner).get(&digest).cloned()
    }

    /// The kernel, which is emitted, compiled and loaded on first use.
    pub(crate) fn get(&self, key: KernelKey) -> Result<Arc<Kernel>, Error> {
        let slot = self.slots.lock().unwrap_or_else(PoisonError::into_inner).entry(key).or_default().clone();
        let mut slot = slot.lock().unwrap_or_else(PoisonError::into_inner);
        match &*slot {
            Some(kernel) => Ok(kernel.clone()),
            None => Ok(slot.insert(Arc::new(self.load(key)?)).clone()),
        }
    }

    fn load(&self, key: KernelKey) -> Result<Kernel, Error> {
        let (name, source) = match key {
            KernelKey::Product { variant, .. } => {
                if variant.design.back_end == BackEnd::Mma && variant.design.input == Dtype::E4m3 {
                    self.device.check_fp8_mma()?;
                }
                ("product", KernelSource::of_product(&variant, self.epilogue_of(&variant.formula).as_ref())?)
            }
            KernelKey::Finish(finish) => {
                ("finish", KernelSource::of_finish(&finish, self.epilogue_of(&finish.formula).as_ref())?)
            }
            KernelKey::Repack(repack) => {
                let block = Block { threads: REPACK_THREADS as u32, shared_bytes: 0, cluster_size: 1 };
                return Ok(Kernel {
                    loaded: self.device.load("repack", &repack.source(), block)?,
                    maps: Vec::new(),
                    leaves: Vec::new(),
                    tiling: None,
                });
            }
        };
        let tiling = matches!(key, KernelKey::Product { .. }).then_some(source.tiling);
        let loaded = self.device.load(name, &source.text, source.block)?;
        let starts_late = matches!(key, KernelKey::Product { starts_late: true, .. });
        Ok(Kernel {
            loaded: if starts_late { loaded.starting_late() } else { loaded },
            maps: source.maps,
            leaves: source.leaves,
            tiling,
        })
    }
}
