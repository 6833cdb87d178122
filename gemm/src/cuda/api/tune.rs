//! Choosing kernels by timing them.

#![allow(unsafe_code)]

use std::sync::{Arc, PoisonError};
use std::thread;

use cudarc::driver::sys::CUevent_flags;
use cudarc::driver::{CudaStream, DevicePtrMut};
use layout_kernel::cuda::runtime::ReadGuard;
use layout_types::Layout;

use super::call::{Call, Output, check_buffer};
use crate::cuda::run::schedule::Schedule;
use crate::cuda::select::choice::{self, Choice};
use crate::cuda::select::role::Role;
use crate::cuda::select::tuned;
use crate::cuda::{DeviceAddend, DeviceOptions, DeviceView, DeviceViewMut, Element, Gpu, Multiply};
use crate::{Error, Gemm};

/// The number of choices that are timed: those that the cost model ranks best.
const CANDIDATES: usize = 12;
/// The number of times that each is timed.
const ROUNDS: usize = 5;
/// Each timing repeats its product for about this long, so that the events' own cost does not count.
const MILLISECONDS: f32 = 0.5;
/// The most launches in one timing.
const MAX_LAUNCHES: f32 = 100.0;
/// CUDA's allocations start at a multiple of this many bytes.
const ALLOCATION_ALIGNMENT: u64 = 256;

impl Gpu {
    /// Times the most promising kernels for this product. From then on, this `Gpu` uses the fastest for matrices with these
    /// layouts. It takes seconds, waits for the stream, and writes to a buffer of its own, not to C.
    ///
    /// The choice is kept on disk with the compiled kernels, where later processes find it if they have the same model of
    /// GPU and the same settings.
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
        gemm: &Gemm<impl DeviceAddend, impl DeviceAddend, (), impl DeviceOptions<C>>,
        a: &DeviceView<'_, A>,
        b: &DeviceView<'_, B>,
        c: &DeviceViewMut<'_, C>,
    ) -> Result<(), Error> {
        check_buffer(self.context(), stream, &c.buffer)?;
        let (buffer_address, _c_guard) = ReadGuard::begin(&c.buffer, stream);
        let output = Output { element: C::DTYPE, placement: c.placement, buffer_address };
        let mut call = Call::new(self.context(), Some(stream), gemm, a, b, output)?;

        // A stand-in takes C's place. It spans the same offsets, and its first element is aligned as C's is.
        let span = c.placement.layout.span();
        let bytes_before = span.start.unsigned_abs() * size_of::<C>() as u64;
        let bytes_after = span.end.unsigned_abs() * size_of::<C>() as u64;
        let misalignment = call.bindings.matrices[Role::C] % ALLOCATION_ALIGNMENT;
        let origin = bytes_before.next_multiple_of(ALLOCATION_ALIGNMENT) + misalignment;
        let mut stand_in = stream.alloc_zeros::<u8>((origin + bytes_after + 1) as usize)?;
        let (stand_in_address, _stand_in_guard) = stand_in.device_ptr_mut(stream);
        call.bindings.matrices[Role::C] = stand_in_address + origin;
        self.tune_call(stream, &call)
    }

    /// Keeps the fastest schedule for the call's problem. The launches write to the call's C.
    fn tune_call(&self, stream: &Arc<CudaStream>, call: &Call<'_>) -> Result<(), Error> {
        let checked = call.problem.check()?;
        if !checked.reads_inputs() {
            return Ok(());
        }
        let mut choices = choice::ranked(&checked, &self.settings)?;
        choices.truncate(CANDIDATES);
        let mut schedules = self.compile_all(&choices)?;
        let times = self.median_times(stream, call, &schedules)?;
        let fastest = (0..times.len()).min_by(|&x, &y| times[x].total_cmp(&times[y])).expect("there is a choice");
        tuned::keep(&self.kernels.device, &call.problem, &self.settings, &choices[fastest]);
        let mut schedule = schedules.swap_remove(fastest);
        schedule.is_tuned = true;
        self.schedules.write().unwrap_or_else(PoisonError::into_inner).insert(call.problem, Arc::new(schedule));
        Ok(())
    }

    /// Compiles each choice on a thread of its own.
    fn compile_all(&self, choices: &[Choice]) -> Result<Vec<Schedule>, Error> {
        thread::scope(|scope| {
            let compile = |choice| Schedule::new(choice, &self.kernels);
            let start = |choice| (choice, thread::Builder::new().spawn_scoped(scope, move || compile(choice)));
            let compiling: Vec<_> = choices.iter().map(start).collect();
            compiling
                .into_iter()
                .map(|(choice, started)| match started {
                    Ok(thread) => thread.join().expect("compiling does not panic"),
                    // The process may have no more threads.
                    Err(_) => compile(choice),
                })
                .collect()
        })
    }

    /// Times schedules that were made for the call's problem. They take turns, so that a change of the GPU's clock rate
    /// affects all alike.
    fn median_times(
        &self,
        stream: &Arc<CudaStream>,
        call: &Call<'_>,
        schedules: &[Schedule],
    ) -> Result<Vec<f32>, Error> {
        let workspace_bytes = schedules.iter().map(Schedule::workspace_bytes).fold(1, usize::max);
        let mut workspace = stream.alloc_zeros::<u8>(workspace_bytes)?;
        let (workspace_address, _guard) = workspace.device_ptr_mut(stream);
        let time = |schedule: &Schedule, launches: u32| {
            let event = || stream.record_event(Some(CUevent_flags::CU_EVENT_DEFAULT));
            let start = event()?;
            for _ in 0..launches {
                // SAFETY: the schedule is for the call's problem, the stand-in spans what C does, and the workspace suits all.
                unsafe { schedule.launch(&self.kernels, stream, &call.bindings, workspace_address) }?;
            }
            self.kernels.device.milliseconds_between(&start, &event()?)
        };
        // The first launch warms the GPU up.
        time(&schedules[0], 1)?;
        let launches = (MILLISECONDS / time(&schedules[0], 1)?).clamp(1.0, MAX_LAUNCHES) as u32;
        let mut times = vec![[0.0; ROUNDS]; schedules.len()];
        for round in 0..ROUNDS {
            for (schedule, times) in schedules.iter().zip(&mut times) {
                times[round] = time(schedule, launches)?;
            }
        }
        let median = |mut times: [f32; ROUNDS]| {
            times.sort_by(f32::total_cmp);
            times[ROUNDS / 2]
        };
        Ok(times.into_iter().map(median).collect())
    }
}
