//! A call whose operands all lie on the device.

use std::sync::Arc;

use cudarc::driver::{CudaSlice, CudaStream, DevicePtr};

use super::Gpu;
use super::memory::Lease;
use super::staging::{Arrangement, Staging};
use crate::Error;
use crate::call::{Argument, Call, Operand};
use crate::cuda::element::VECTOR_BYTES;
use crate::launch::arguments::{Bound, Memory};
use crate::tile::Verified;

/// What a launch writes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Outputs {
    Own,
    /// Zeros with the layout and the alignment of each device output, and the copy of each host output.
    StandIns,
}

/// A call whose memory is ready for kernels on a stream. It must live until they are on that stream.
pub(super) struct Resident<'a> {
    pub(super) call: Call<'a>,
    stream: &'a Arc<CudaStream>,
    /// They are allocated, used and freed on the stream.
    buffers: Vec<Buffer>,
    _leases: Vec<Lease<'a>>,
}

/// The copy or the stand-in of an operand.
struct Buffer {
    bytes: CudaSlice<u8>,
    staging: Staging,
    is_host_output: bool,
}

pub(super) fn check_contexts(arguments: &[Bound<'_>], stream: &CudaStream) -> Result<(), Error> {
    arguments.iter().enumerate().try_for_each(|(parameter, bound)| match &bound.memory {
        Memory::Device(memory) => memory.check(parameter, stream),
        Memory::Host(_) | Memory::HostView(_) => Ok(()),
    })
}

fn has_host_tensor(arguments: &[Bound<'_>]) -> bool {
    arguments
        .iter()
        .any(|bound| matches!(bound.argument, Argument::Tensor(_)) && !matches!(bound.memory, Memory::Device(_)))
}

/// The call with the operands that `place` gives for each parameter's own operand and memory.
fn placed_call<'a, 'memory>(
    program: &'a Verified,
    arguments: Vec<Bound<'memory>>,
    mut place: impl FnMut(usize, Operand, Memory<'memory>) -> Result<Operand, Error>,
) -> Result<Call<'a>, Error> {
    // Shapes are refused before time and memory are spent on copies.
    if has_host_tensor(&arguments) {
        Call::new(program, arguments.iter().map(|bound| bound.argument.clone()).collect())?;
    }
    let placed = arguments.into_iter().enumerate().map(|(parameter, Bound { argument, memory })| match argument {
        Argument::Tensor(operand) => place(parameter, operand, memory).map(Argument::Tensor),
        scalar => Ok(scalar),
    });
    Call::new(program, placed.collect::<Result<_, _>>()?)
}

fn in_memory_at(address: u64, operand: Operand) -> Operand {
    Operand { origin: operand.origin.wrapping_add(address as usize), ..operand }
}

/// A call that needs the same code as the [`Resident`] one would. It must not be launched, since it has no copies.
pub(super) fn planned_call<'a>(program: &'a Verified, arguments: Vec<Bound<'_>>) -> Result<Call<'a>, Error> {
    placed_call(program, arguments, |parameter, operand, memory| {
        let element_bytes = program.parameters[parameter].ty().bytes();
        Ok(match memory {
            Memory::Host(_) => Staging::new(&operand, element_bytes, Arrangement::Best).operand_at(0),
            Memory::HostView(view) => Staging::of_masked(&operand, &view, element_bytes).operand_at(0),
            Memory::Device(memory) => in_memory_at(memory.address(), operand),
        })
    })
}

/// Zeros in whole vectors. compute-sanitizer counts all of a vector as read, even if `cp.async` copies only its first part.
fn allocate(stream: &Arc<CudaStream>, staging: &Staging) -> Result<CudaSlice<u8>, Error> {
    Ok(stream.alloc_zeros(staging.bytes.max(1).next_multiple_of(VECTOR_BYTES as usize))?)
}

impl<'a> Resident<'a> {
    /// Uploads the host tensors, and makes the GPU's stream wait for earlier uses of the device tensors.
    ///
    /// # Safety
    ///
    /// As for [`Run::run`](crate::launch::kernel::Run::run).
    pub(super) unsafe fn new(
        gpu: &'a Gpu,
        program: &'a Verified,
        arguments: Vec<Bound<'a>>,
        outputs: Outputs,
    ) -> Result<Self, Error> {
        let stream = &gpu.stream;
        check_contexts(&arguments, stream)?;
        if has_host_tensor(&arguments) {
            gpu.refuse_in_capture("a launch with host views", "give it `DeviceTensor`s")?;
        }
        let mut buffers = Vec::new();
        let mut leases = Vec::with_capacity(arguments.len());
        let call = placed_call(program, arguments, |parameter, operand, memory| {
            let parameter = program.parameters[parameter];
            let element_bytes = parameter.ty().bytes();
            let upload = |staging: Staging| -> Result<Buffer, Error> {
                let mut bytes = allocate(stream, &staging)?;
                // SAFETY: the caller's promise. The driver has read pageable memory by the time that it returns.
                stream.memcpy_htod(&unsafe { staging.gather() }?, &mut bytes)?;
                Ok(Buffer { bytes, staging, is_host_output: parameter.is_output() })
            };
            let buffer = match memory {
                Memory::Host(_) => upload(Staging::new(&operand, element_bytes, Arrangement::Best))?,
                Memory::HostView(view) => upload(Staging::of_masked(&operand, &view, element_bytes))?,
                Memory::Device(memory) if outputs == Outputs::StandIns && parameter.is_output() => {
                    let operand = in_memory_at(memory.address(), operand);
                    let staging = Staging::new(&operand, element_bytes, Arrangement::Same);
                    Buffer { bytes: allocate(stream, &staging)?, staging, is_host_output: false }
                }
                Memory::Device(memory) => {
                    let (address, lease) = memory.lease(stream)?;
                    leases.push(lease);
                    return Ok(in_memory_at(address, operand));
                }
            };
            let operand = buffer.staging.operand_at(buffer.bytes.device_ptr(stream).0);
            buffers.push(buffer);
            Ok(operand)
        })?;
        Ok(Self { call, stream, buffers, _leases: leases })
    }

    /// If there are host outputs, waits for the stream and then writes them all. After a failure it writes none.
    ///
    /// # Safety
    ///
    /// As for [`new`](Self::new).
    pub(super) unsafe fn download_outputs(self) -> Result<(), Error> {
        let mut downloads = Vec::new();
        for Buffer { bytes, staging, .. } in self.buffers.iter().filter(|buffer| buffer.is_host_output) {
            let mut downloaded = staging.zeros()?;
            self.stream.memcpy_dtoh(&bytes.slice(..staging.bytes), &mut downloaded)?;
            downloads.push((staging, downloaded));
        }
        if !downloads.is_empty() {
            self.stream.synchronize()?;
        }
        // SAFETY: the caller's promise.
        downloads.iter().for_each(|(staging, downloaded)| unsafe { staging.scatter(downloaded) });
        Ok(())
    }
}
