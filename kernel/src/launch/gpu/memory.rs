//! The memory of device tensors, and the order in which streams use it.

use std::mem;
use std::sync::Arc;

use cudarc::driver::{CudaContext, CudaStream, CudaView, CudaViewMut, DeviceSlice, SyncOnDrop};

use crate::Error;
use crate::cuda::runtime::ReadGuard;

/// The memory that a device tensor lies in. Until [`lease`](Self::lease) gives its address, the `origin` of the tensor's
/// operand is counted from its start.
pub(crate) enum DeviceMemory<'a> {
    Shared(CudaView<'a, u8>),
    Exclusive(CudaViewMut<'a, u8>),
    /// All memory, from the address 0 on. Another framework uses the tensor on this stream.
    Foreign(&'a Arc<CudaStream>),
}

/// A stream's use of some memory. It must live until the kernel is on the stream. Dropping it makes later uses of the
/// memory, and freeing it, wait for that kernel.
pub(super) struct Lease<'a> {
    _read: Option<ReadGuard<'a>>,
    _write: Option<SyncOnDrop<'a>>,
    borrower: &'a CudaStream,
    /// The memory's own stream, if cudarc's events do not make it wait for the borrower.
    owner: Option<Arc<CudaStream>>,
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        if let Some(owner) = &self.owner {
            owner.context().record_err(owner.join(self.borrower));
        }
    }
}

/// The refusal of `subject`, which lies in `context`, by a `Gpu` that has the context `own`.
pub(super) fn foreign_context(subject: &str, context: &CudaContext, own: &CudaContext) -> Error {
    Error::Unsupported(if context.ordinal() == own.ordinal() {
        format!("{subject} belongs to another CUDA context than the `Gpu`\nhelp: make the `Gpu` with `from_context`")
    } else {
        format!("{subject} belongs to GPU {}, but the kernel runs on GPU {}", context.ordinal(), own.ordinal())
    })
}

impl<'a> DeviceMemory<'a> {
    fn stream(&self) -> &Arc<CudaStream> {
        match self {
            Self::Shared(buffer) => buffer.stream(),
            Self::Exclusive(buffer) => buffer.stream(),
            Self::Foreign(stream) => stream,
        }
    }

    /// Checks that kernels on `stream` can use the memory of the argument with this number, and that cudarc will not free
    /// it before they end.
    pub(super) fn check(&self, parameter: usize, stream: &CudaStream) -> Result<(), Error> {
        let (context, launch_context) = (self.stream().context(), stream.context());
        if context.cu_ctx() != launch_context.cu_ctx() {
            return Err(foreign_context(&format!("argument {}", parameter + 1), context, launch_context));
        }
        // Two `CudaContext`s can stand for one context of the driver, but each makes only its own streams wait for each other.
        let is_tracked =
            !matches!(self, Self::Foreign(_)) && (context.is_event_tracking() || launch_context.is_event_tracking());
        if is_tracked && !Arc::ptr_eq(context, launch_context) && self.stream().cu_stream() != stream.cu_stream() {
            return Err(Error::Unsupported(format!(
                "argument {} and the stream come from two `CudaContext`s, which do not wait for each other\n\
                 help: use one for both",
                parameter + 1
            )));
        }
        Ok(())
    }

    /// Makes `stream` wait for the earlier uses that conflict with its own, and gives the memory's address. The memory must
    /// have passed [`check`](Self::check).
    pub(super) fn lease(self, stream: &'a CudaStream) -> Result<(u64, Lease<'a>), Error> {
        let context = self.stream().context();
        // cudarc records events only once it has made a stream of its own. It does not count those that it borrows.
        let is_unordered =
            matches!(self, Self::Foreign(_)) || (context.is_event_tracking() && !context.is_in_multi_stream_mode());
        let owner = (is_unordered && self.stream().cu_stream() != stream.cu_stream()).then(|| self.stream().clone());
        if let Some(owner) = &owner {
            stream.join(owner)?;
        }
        let is_read = matches!(self, Self::Shared(_));
        let (address, event) = self.address_on(stream);
        let (read, write) = if is_read { (event.map(ReadGuard::new), None) } else { (None, event) };
        Ok((address, Lease { _read: read, _write: write, borrower: stream, owner }))
    }

    /// The address, for a call that is not launched.
    pub(super) fn address(self) -> u64 {
        let stream = self.stream().clone();
        let (address, event) = self.address_on(&stream);
        // Recording it would replace the event of the last real use.
        mem::forget(event);
        address
    }

    fn address_on(self, stream: &'a CudaStream) -> (u64, Option<SyncOnDrop<'a>>) {
        let (address, event) = match self {
            Self::Shared(buffer) => buffer.view_ptr(stream),
            Self::Exclusive(buffer) => buffer.view_ptr_mut(stream),
            Self::Foreign(_) => return (0, None),
        };
        (address, Some(event))
    }
}
