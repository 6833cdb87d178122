//! A kernel's code on a GPU: compiled once for each kind of call, and launched.

use std::ffi::c_void;
use std::sync::{Arc, Mutex, Once, PoisonError};
use std::{mem, ptr};

use super::Gpu;
use crate::call::Call;
use crate::cuda::compile::{Compiled, Hardware, LaunchArgument, Specialisation, compile};
use crate::cuda::runtime::{Device, LoadedKernel, TensorMap};
use crate::launch::kernel::UntypedKernel;
use crate::tile::ir::{Op, Program, Type};
use crate::{Error, Schedule};

/// A value's own lock. Threads that need the value wait while it is made, and others go on.
type Slot<V> = Arc<Mutex<Option<Arc<V>>>>;

/// Values that are each made once, on first use. A failure is not kept.
///
/// The latest in use comes first. A launch mostly repeats a recent key, and comparing a few is quicker than hashing one.
struct Memo<K, V>(Mutex<Vec<(K, Slot<V>)>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq, V> Memo<K, V> {
    fn slot(&self, key: K) -> Slot<V> {
        let mut slots = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        match slots.iter().position(|(known, _)| *known == key) {
            Some(place) => slots[..=place].rotate_right(1),
            None => slots.insert(0, (key, Slot::default())),
        }
        slots[0].1.clone()
    }

    fn get(&self, key: K, make: impl FnOnce() -> Result<V, Error>) -> Result<Arc<V>, Error> {
        let slot = self.slot(key);
        let mut slot = slot.lock().unwrap_or_else(PoisonError::into_inner);
        match &*slot {
            Some(value) => Ok(value.clone()),
            None => Ok(slot.insert(Arc::new(make()?)).clone()),
        }
    }
}

/// A GPU, and the modules that are loaded on it, by their source. Unloading can wait for the whole GPU, so a module stays
/// when its [`Kernel`](crate::Kernel) is dropped.
pub(super) struct Loader {
    pub(super) device: Device,
    modules: Memo<(String, [u32; 3]), Module>,
}

struct Module {
    kernel: LoadedKernel,
    /// Completed when a graph first captures a launch. Nothing tells when the graph ends, so the module is never unloaded.
    pinned: Once,
}

impl Loader {
    pub(super) fn new(device: Device) -> Self {
        Self { device, modules: Memo::default() }
    }

    fn load(&self, compiled: &Compiled) -> Result<Arc<Module>, Error> {
        let block = compiled.block;
        self.modules.get((compiled.source.clone(), [block.threads, block.shared_bytes, block.cluster_size]), || {
            Ok(Module { kernel: self.device.load(&compiled.name, &compiled.source, block)?, pinned: Once::new() })
        })
    }
}

/// The code that has been compiled for one program.
#[derive(Default)]
pub(crate) struct Variants(Memo<Variant, Code>);

#[derive(PartialEq, Eq)]
struct Variant {
    /// The address of the driver's context. The code keeps that context alive, so no other takes the address.
    context: usize,
    hardware: Hardware,
    schedule: Schedule,
    specialisation: Specialisation,
}

/// A program that is ready to launch, for the calls with one [`Specialisation`].
pub(super) struct Code {
    pub(super) compiled: Compiled,
    module: Arc<Module>,
}

fn multiplies_fp8(program: &Program) -> bool {
    let is_of_fp8 = |op: &Op| matches!(op, Op::Product(product) if program[product.a].ty == Type::E4m3);
    program.definitions.iter().any(|definition| is_of_fp8(&definition.op))
}

impl Gpu {
    /// The code for `call`, which must be a call of the kernel's program.
    pub(super) fn code(&self, kernel: &UntypedKernel, call: &Call<'_>, schedule: Schedule) -> Result<Arc<Code>, Error> {
        let variant = Variant {
            context: self.context().cu_ctx().addr(),
            hardware: self.hardware,
            schedule,
            specialisation: Specialisation::of(call),
        };
        kernel.on_gpu.0.get(variant, || {
            let compiled = compile(&kernel.program, &Specialisation::of(call), &schedule, self.hardware)?;
            let loaded = self.loader.load(&compiled);
            if loaded.is_err() && multiplies_fp8(&kernel.program) {
                self.loader.device.check_fp8_mma()?;
            }
            Ok(Code { module: loaded?, compiled })
        })
    }

    /// Puts the kernel on the stream.
    ///
    /// # Safety
    ///
    /// `code` must be this GPU's for `call`. The call's operands must lie in this context, and last until the kernel has
    /// run. Until then nothing else may write them, or read the outputs.
    pub(super) unsafe fn launch(&self, code: &Code, call: &Call<'_>) -> Result<(), Error> {
        let (device, module) = (&self.loader.device, &code.module);
        let blocks = code.compiled.blocks(call, module.kernel.resident_blocks());
        if blocks == 0 {
            return Ok(());
        }
        // This also binds the context to the thread.
        if device.is_capturing(&self.stream)? {
            module.pinned.call_once(|| mem::forget(module.clone()));
        }

        let arguments = code.compiled.arguments(call);
        let mut maps = Vec::new();
        for argument in &arguments {
            if let LaunchArgument::Map { shape, address } = argument {
                let mut map = TensorMap::default();
                device.encode_tensor_map(shape, *address, &mut map)?;
                maps.push(map);
            }
        }
        let mut maps = maps.iter();
        // The driver copies each parameter from the start of its word, where a little-endian host has the low bytes.
        let pointer = |argument: &LaunchArgument| match argument {
            LaunchArgument::Word(word) => ptr::from_ref(word).cast::<c_void>().cast_mut(),
            LaunchArgument::Map { .. } => ptr::from_ref(maps.next().expect("each was encoded")).cast_mut().cast(),
        };
        let mut pointers: Vec<_> = arguments.iter().map(pointer).collect();
        // SAFETY: the compiler gave these parameters for its own source, which keeps to the call's operands and waits for
        // the kernel before it. The caller vouches for the operands.
        unsafe { device.launch(&module.kernel, blocks, &self.stream, &mut pointers) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_made_once_and_a_failure_is_not_kept() {
        let (memo, mut made) = (Memo::default(), Vec::new());
        assert!(memo.get(2, || Err(Error::Cuda("out of memory".into()))).is_err());
        for key in [1, 2, 3, 1, 3, 3, 2, 1] {
            let make = || {
                made.push(key);
                Ok(10 * key)
            };
            assert_eq!(*memo.get(key, make).unwrap(), 10 * key);
        }
        assert_eq!(made, [1, 2, 3]);
    }
}
