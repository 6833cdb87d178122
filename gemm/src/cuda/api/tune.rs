//! Choosing kernels by timing them.

#![allow(unsafe_code)]

use std::sync::{Arc, PoisonError};
use std::thread;

use cudarc::driver::sys::CUevent_flags;
use cudarc::driver::{CudaStream, DevicePtr, DevicePtrMut};
use layout_types::Layout;

use super::call::{Call, Inputs, check_buffer};
use crate::cuda::run::schedule::Schedule;
use crate::cuda::select::choice;
use crate::cuda::{DeviceAddend, DeviceView, DeviceViewMut, Element, Gpu, Multiply};
use crate::{Error, Gemm};

/// The cost model's best, which are timed.
const CANDIDATES: usize = 12;
const ROUNDS: usize = 5;
/// Each timing repeats its product for about this long, so that the events' own cost does not count.
const MILLISECONDS: f32 = 0.5;

impl Gpu {
    /// Times the most promising kernels for this product. From then on, this `Gpu` uses the fastest for matrices with these
    /// layouts. It takes seconds, waits for the stream, and writes to a buffer of its own, not to C.
    ///
    /// Another kernel may add in another order, so the last bits of results can differ from one tuning to the next.
    ///
    /// ```no_run
    /// use layout_gemm::cuda::{DeviceView, DeviceViewMut, Gpu};
    /// use layout_gemm::{Gemm, bf16, layout};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let (stream, square) = (gpu.context().default_stream(), layout!((1536, 1536):(1536, 1)));
    /// let (input, mut output) = (stream.clone_htod(&vec![bf16::ONE; 1536 * 1536])?, stream.alloc_zeros::<bf16>(1536 * 1536)?);
    /// let (a, mut c) = (DeviceView::new(input.as_view(), square)?, DeviceViewMut::new(output.as_view_mut(), square)?);
    /// gpu.tune(&stream, &Gemm::new(), &a, &a, &c)?;
    /// gpu.run_on(&stream, &Gemm::new(), &a, &a, &mut c)?;
    /// # Ok::<(), layout_gemm::Error>(())
    /// ```
    pub fn tune<A: Multiply<B, C>, B: Element, C: Element>(
        &self,
        stream: &Arc<CudaStream>,
        gemm: &Gemm<impl DeviceAddend, impl DeviceAddend>,
        a: &DeviceView<'_, A>,
        b: &DeviceView<'_, B>,
        c: &DeviceViewMut<'_, C>,
    ) -> Result<(), Error> {
        check_buffer(self.context(), stream, &c.buffer)?;
        let (address, _guard) = c.buffer.device_ptr(stream);
        let mut call = Inputs::new(gemm, a, b).bind(self.context(), Some(stream), (C::DTYPE, c.placement, address))?;
        let (span, bytes) = (c.placement.layout.span(), size_of::<C>() as u64);
        let (before, after) = (span.start.unsigned_abs() * bytes, span.end.unsigned_abs() * bytes);
        // The stand-in starts as far from a multiple of 256 bytes as C does.
        let origin = before.next_multiple_of(256) + call.bindings.addresses[2] % 256;
        let mut stand_in = stream.alloc_zeros::<u8>((origin + after + 1) as usize)?;
        let (start, _stand_in_guard) = stand_in.device_ptr_mut(stream);
        call.bindings.addresses[2] = start + origin;
        self.tune_call(stream, &call)
    }

    fn tune_call(&self, stream: &Arc<CudaStream>, call: &Call<'_>) -> Result<(), Error> {
        let product = call.problem.check()?;
        if !product.has_sums() {
            return Ok(());
        }
        let choices = choice::ranked(&product, &self.settings)?;
        let mut schedules = thread::scope(|scope| {
            let compile = |choice| Schedule::new(choice, &self.kernels);
            let start = |choice| (choice, thread::Builder::new().spawn_scoped(scope, move || compile(choice)));
            let compiling: Vec<_> = choices.iter().take(CANDIDATES).map(start).collect();
            compiling
                .into_iter()
                .map(|(choice, started)| match started {
                    Ok(thread) => thread.join().expect("compiling does not panic"),
                    // The process may have no more threads.
                    Err(_) => compile(choice),
                })
                .collect::<Result<Vec<_>, _>>()
        })?;
        let mut workspace =
            stream.alloc_zeros::<u8>(schedules.iter().map(Schedule::workspace_bytes).fold(1, usize::max))?;
        let (spare, _guard) = workspace.device_ptr_mut(stream);
        let time = |schedule: &Schedule, launches: u32| {
            let event = || stream.record_event(Some(CUevent_flags::CU_EVENT_DEFAULT));
            let start = event()?;
            // SAFETY: the schedule is for the call's problem, the stand-in spans what C does, and the workspace suits all.
            (0..launches).try_for_each(|_| unsafe { schedule.launch(&self.kernels, stream, &call.bindings, spare) })?;
            self.kernels.device.milliseconds_between(&start, &event()?)
        };
        time(&schedules[0], 1)?;
        let launches = (MILLISECONDS / time(&schedules[0], 1)?).clamp(1.0, 100.0) as u32;
        let mut times = vec![[0.0; ROUNDS]; schedules.len()];
        for round in 0..ROUNDS {
            for (schedule, times) in schedules.iter().zip(&mut times) {
                times[round] = time(schedule, launches)?;
            }
        }
        times.iter_mut().for_each(|times| times.sort_by(f32::total_cmp));
        let fastest = (0..times.len()).min_by(|&x, &y| times[x][ROUNDS / 2].total_cmp(&times[y][ROUNDS / 2]));
        let mut schedule = schedules.swap_remove(fastest.expect("there is a choice"));
        schedule.tuned = true;
        self.schedules.write().unwrap_or_else(PoisonError::into_inner).insert(call.problem, Arc::new(schedule));
        Ok(())
    }
}
