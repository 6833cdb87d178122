//! Our attention on PyTorch's tensors. `ours.py` declares the same structures.

#![allow(unsafe_code)]

mod choices;

use std::ffi::c_void;
use std::slice;
use std::sync::LazyLock;

use anyhow::{Result, anyhow};
use layout_kernel::{Arch, Target};
use layout_nn::prelude::*;

use self::choices::Choices;

/// A tensor whose elements fill their memory, in any order. Its modes are (batch, head, position, feature).
#[repr(C)]
#[derive(Clone, Copy)]
struct Tensor {
    address: *mut c_void,
    extents: [usize; 4],
    strides: [usize; 4],
}

/// One call of attention.
#[repr(C)]
pub struct Request {
    out: Tensor,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    is_causal: bool,
    /// These are for a GPU. The tables are null unless the keys are paged.
    forces_sm80: bool,
    workspace: *mut f32,
    page_table: *const i32,
    pages_per_sequence: usize,
    key_lengths: *const i32,
    choices: Choices,
}

impl Tensor {
    fn layout(self) -> impl Layout {
        let ([batch, heads, positions, features], [of_batch, of_head, of_position, of_feature]) =
            (self.extents, self.strides);
        layout!(({batch}, {heads}, {positions}, {features}):({of_batch}, {of_head}, {of_position}, {of_feature}))
    }

    fn len(self) -> usize {
        self.extents.iter().product()
    }
}

fn report(result: Result<()>) -> bool {
    result.inspect_err(|error| eprintln!("{error}")).is_ok()
}

/// Runs attention in `f32`, and says whether that worked.
///
/// # Safety
///
/// The tensors are in the host's memory, and nothing else uses them meanwhile.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn attention_on_cpu(request: &Request) -> bool {
    let run = || {
        // SAFETY: the caller's promise.
        let out = unsafe { slice::from_raw_parts_mut(request.out.address.cast::<f32>(), request.out.len()) };
        // SAFETY: the same.
        let input = |x: Tensor| View::new(unsafe { slice::from_raw_parts(x.address.cast(), x.len()) }, x.layout());
        let out = ViewMut::new(out, request.out.layout())?;
        Ok(request.attention()?.run(&Cpu::new(), out, input(request.q)?, input(request.k)?, input(request.v)?)?)
    };
    report(run())
}

/// Launches attention in `bf16` on a stream, and says whether that worked.
///
/// # Safety
///
/// The tensors and the stream are those of the first GPU. The workspace has `WORKSPACE_LEN` elements.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn attention_on_gpu(request: &Request, stream: *mut c_void) -> bool {
    // SAFETY: the caller's promise.
    report(unsafe { launch(request, stream) })
}

/// # Safety
///
/// As for [`attention_on_gpu`].
unsafe fn launch(request: &Request, stream: *mut c_void) -> Result<()> {
    static GPUS: LazyLock<Result<[Gpu; 2]>> = LazyLock::new(|| {
        let gpu = Gpu::new(0)?;
        Ok([gpu.clone(), gpu.with_arch(Arch::Sm80)?])
    });
    let [own, sm80] = GPUS.as_ref().map_err(|error| anyhow!("{error}"))?;
    // SAFETY: the caller's promise covers the stream and every address.
    unsafe {
        let gpu = if request.forces_sm80 { sm80 } else { own }.with_raw_stream(stream);
        let stream = gpu.stream();
        let input = |x: Tensor| DeviceTensor::from_raw_parts(x.address.cast::<bf16>(), x.layout(), stream);
        let out = DeviceTensorMut::from_raw_parts(request.out.address.cast(), request.out.layout(), stream)?;
        let workspace =
            DeviceTensorMut::from_raw_parts(request.workspace, layout!({layout_nn::WORKSPACE_LEN}:1), stream)?;
        let mut attention = request.attention()?.workspace(workspace);
        if !request.page_table.is_null() {
            let (batch, pages) = (request.q.extents[0], request.pages_per_sequence);
            let table =
                DeviceTensor::from_raw_parts(request.page_table, layout!(({batch}, {pages}):({pages}, 1)), stream)?;
            let lengths = DeviceTensor::from_raw_parts(request.key_lengths, layout!({batch}:1), stream)?;
            attention = attention.page_table(table).key_lengths(lengths);
        }
        Ok(attention.run(&gpu, out, input(request.q)?, input(request.k)?, input(request.v)?)?)
    }
}

impl Request {
    fn attention<'a, T: Target>(&self) -> Result<Attention<'a, T>> {
        let attention = self.choices.apply(Attention::new())?;
        Ok(if self.is_causal { attention.causal() } else { attention })
    }
}
