//! Reads of one buffer by several streams.

use std::sync::{Mutex, PoisonError};

use cudarc::driver::{CudaStream, DevicePtr, SyncOnDrop};

/// A stream's read of a buffer. It must live until the kernel is on the stream. Dropping it makes later writes to the
/// buffer, and freeing it, wait for that kernel and for every earlier read.
///
/// cudarc's own guard keeps only the latest read of a buffer. So a quick read would hide a slow one that is still running on
/// another stream.
pub struct ReadGuard<'a>(Option<SyncOnDrop<'a>>);

impl<'a> ReadGuard<'a> {
    /// Makes `stream` wait for earlier writes to `buffer`, and gives the buffer's address.
    pub fn begin<T>(buffer: &'a impl DevicePtr<T>, stream: &'a CudaStream) -> (u64, Self) {
        let (address, guard) = buffer.device_ptr(stream);
        (address, Self::new(guard))
    }

    /// `guard` is cudarc's, for a read.
    pub(crate) fn new(guard: SyncOnDrop<'a>) -> Self {
        Self(Some(guard))
    }
}

impl Drop for ReadGuard<'_> {
    fn drop(&mut self) {
        if let Some(SyncOnDrop::Record(Some((earlier_read, stream)))) = self.0
            && stream.context().is_managing_stream_synchronization()
        {
            // No other thread's read may come between the wait and the record.
            static RECORDING: Mutex<()> = Mutex::new(());
            let _alone = RECORDING.lock().unwrap_or_else(PoisonError::into_inner);
            stream.context().record_err(stream.wait(earlier_read));
            // cudarc's guard records the event.
            self.0 = None;
        }
    }
}
