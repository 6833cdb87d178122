//! Choosing kernels by timing them.

#![allow(unsafe_code)]

use std::sync::{Arc, PoisonError};
use std::thread;

use cudarc::driver::sys::CUevent_flags;
use cudarc::driver::{CudaSlice, CudaStream, DevicePtrMut};
use layout_kernel::cuda::element::VECTOR_BYTES;
use layout_kernel::cuda::runtime::ReadGuard;

use super::call::{Call, Output, check_buffer};
use crate::cuda::kernel::spec::Nibbles;
use crate::cuda::run::launch::Bindings;
use crate::cuda::run::schedule::Schedule;
use crate::cuda::select::batch::extents;
use crate::cuda::select::choice::Choice;
use crate::cuda::select::problem::{Operand, Problem};
use crate::cuda::select::role::Role;
use crate::cuda::select::{cost, special, tuned};
use crate::cuda::{DeviceAddend, DeviceMap, DeviceOptions, DeviceView, DeviceViewMut, Dtype, Element, Gpu, Multiply};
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
/// Weights that take turns over this many bytes are never found in the L2 cache.
const ROTATED_BYTES: u64 = 150 << 20;
/// Tiny weights take no more turns than this.
const MAX_TURNS: usize = 4096;
/// Times of one launch that are this close are a tie. The shortest products all take as long as the host does to launch them.
const TIE_MILLISECONDS: f32 = 0.15e-3;

/// Matrices of zeros that take the place of an operand. Each spans the same offsets, and is aligned as the operand is.
struct StandIns {
    buffer: CudaSlice<u8>,
    /// The bytes from the start of the buffer to the first element of the first matrix, and from there to that of the next.
    origin: u64,
    pitch: u64,
}

impl StandIns {
    /// As many as fill `bytes`, and at least one.
    fn new(stream: &Arc<CudaStream>, operand: Operand, bindings: &Bindings, bytes: u64) -> Result<Self, Error> {
        let span = operand.span();
        let [before, after] = [span.start, span.end].map(|end| end.unsigned_abs() * operand.element.bytes() as u64);
        let misalignment = bindings.matrices[operand.role] % ALLOCATION_ALIGNMENT;
        let origin = before.next_multiple_of(ALLOCATION_ALIGNMENT) + misalignment;
        // A kernel may read all of the vector in which a matrix ends.
        let pitch = (origin + after + VECTOR_BYTES as u64).next_multiple_of(ALLOCATION_ALIGNMENT);
        Ok(Self { buffer: stream.alloc_zeros(bytes.max(1).next_multiple_of(pitch) as usize)?, origin, pitch })
    }

    /// The address of each matrix. The buffer is freed on its own stream, after the kernels that were put there.
    fn addresses(&mut self, stream: &CudaStream) -> impl Iterator<Item = u64> + use<> {
        let bytes = self.buffer.len() as u64;
        let (start, _guard) = self.buffer.device_ptr_mut(stream);
        (start + self.origin..start + bytes).step_by(self.pitch as usize)
    }
}

/// The first of the times that tie with the least, which is the one that the cost model prefers.
fn fastest(times: &[f32]) -> usize {
    let least = times.iter().copied().fold(f32::MAX, f32::min);
    times.iter().position(|&time| time <= least + TIE_MILLISECONDS).unwrap_or(0)
}

/// The choices that have schedules, and those schedules. It is an error only if none has.
fn those_that_compiled<C, S>(all: impl Iterator<Item = (C, Result<S, Error>)>) -> Result<(Vec<C>, Vec<S>), Error> {
    let mut first_refusal = None;
    let keep = |(choice, compiled): (C, Result<S, Error>)| match compiled {
        Ok(schedule) => Some((choice, schedule)),
        Err(refusal) => {
            first_refusal.get_or_insert(refusal);
            None
        }
    };
    let (choices, schedules): (Vec<C>, Vec<S>) = all.filter_map(keep).unzip();
    first_refusal.filter(|_| choices.is_empty()).map_or(Ok((choices, schedules)), Err)
}

impl Gpu {
    /// Times the most promising kernels for this product. From then on, this `Gpu` uses the fastest for matrices with these
    /// layouts. It takes seconds, waits for the stream, and writes to a buffer of its own, not to C. A single product
    /// with up to 128 rows or columns is timed with its larger input out of the L2 cache, as a model's weights would be.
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
        gemm: &Gemm<impl DeviceAddend, impl DeviceAddend, impl DeviceMap<C>, impl DeviceOptions<C>>,
        a: &DeviceView<'_, A>,
        b: &DeviceView<'_, B>,
        c: &DeviceViewMut<'_, C>,
    ) -> Result<(), Error> {
        check_buffer(self.context(), stream, &c.buffer)?;
        let (buffer_address, _c_guard) = ReadGuard::begin(&c.buffer, stream);
        let output = Output { element: C::DTYPE, placement: c.placement, buffer_address };
        self.tune_call(stream, &Call::new(self.context(), Some(stream), gemm, a, b, output)?)
    }

    /// Keeps the fastest schedule for the call's problem.
    fn tune_call(&self, stream: &Arc<CudaStream>, call: &Call<'_>) -> Result<(), Error> {
        let checked = call.problem.check()?;
        if !checked.reads_inputs() {
            return Ok(());
        }
        call.custom.into_iter().for_each(|function| self.kernels.add_epilogue(function));
        let mut choices = special::choices(&checked, &self.settings)?;
        choices.truncate(CANDIDATES);
        let (choices, mut schedules) = those_that_compiled(choices.iter().zip(self.compile_all(&choices)))?;

        let Problem { a, b, c, extras, .. } = call.problem;
        let mut bindings = call.bindings;
        let mut output = StandIns::new(stream, c, &bindings, 0)?;
        bindings.matrices[Role::C] = output.addresses(stream).next().expect("there is a stand-in");
        // The words of 4-bit weights are most of their bytes.
        let words =
            |nibbles: Nibbles| Operand { element: Dtype::I32, layout: nibbles.words_layout(extents(b.layout)), ..b };
        let weights = if checked.sizes.m > checked.sizes.n { a } else { extras.nibbles.map_or(b, words) };
        let span = weights.span();
        let could_stay_cached = span.end.abs_diff(span.start) * (weights.element.bytes() as u64) < ROTATED_BYTES;
        let rotates = cost::is_decoding(checked.sizes) && could_stay_cached;
        // Without the memory for them, the caller's weights serve.
        let mut rotated = rotates.then(|| StandIns::new(stream, weights, &bindings, ROTATED_BYTES).ok()).flatten();
        let with_weights = |address: u64| {
            let mut bindings = bindings;
            bindings.matrices[weights.role] = address;
            bindings
        };
        let turns = match &mut rotated {
            Some(rotated) => rotated.addresses(stream).take(MAX_TURNS).map(with_weights).collect(),
            None => vec![bindings],
        };

        let fastest = fastest(&self.median_times(stream, &turns, &schedules)?);
        tuned::keep(&self.kernels.device, &call.problem, &self.settings, choices[fastest]);
        let mut schedule = schedules.swap_remove(fastest);
        schedule.is_tuned = true;
        self.schedules.write().unwrap_or_else(PoisonError::into_inner).insert(call.problem, Arc::new(schedule));
        Ok(())
    }

    /// Compiles each choice on a thread of its own.
    fn compile_all(&self, choices: &[Choice]) -> Vec<Result<Schedule, Error>> {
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

    /// The milliseconds of one launch of each schedule. The launches go round `bindings`, which must suit the schedules'
    /// problem. The schedules take turns, so that a change of the GPU's clock rate affects all alike.
    fn median_times(
        &self,
        stream: &Arc<CudaStream>,
        bindings: &[Bindings],
        schedules: &[Schedule],
    ) -> Result<Vec<f32>, Error> {
        let workspace_bytes = schedules.iter().map(Schedule::workspace_bytes).fold(1, usize::max);
        let mut workspace = stream.alloc_zeros::<u8>(workspace_bytes)?;
        let (workspace_address, _guard) = workspace.device_ptr_mut(stream);
        let mut bindings = bindings.iter().cycle();
        let mut time = |schedule: &Schedule, launches: usize| {
            let event = || stream.record_event(Some(CUevent_flags::CU_EVENT_DEFAULT));
            let start = event()?;
            for bindings in bindings.by_ref().take(launches) {
                // SAFETY: the schedule is for the call's problem, stand-ins span what they replace, and the workspace suits all.
                unsafe { schedule.launch(&self.kernels, stream, bindings, workspace_address) }?;
            }
            self.kernels.device.milliseconds_between(&start, &event()?).map(|all| all / launches as f32)
        };
        // The first launch warms the GPU up.
        time(&schedules[0], 1)?;
        let launches = (MILLISECONDS / time(&schedules[0], 1)?).clamp(1.0, MAX_LAUNCHES) as usize;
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_choice_that_does_not_compile_is_left_out() {
        let refused = |name: &str| (0, Err::<u8, _>(Error::Unsupported(name.into())));
        assert_eq!(those_that_compiled([refused("first"), (1, Ok(7))].into_iter()).unwrap(), (vec![1], vec![7]));
        let refusal = those_that_compiled([refused("first"), refused("second")].into_iter()).unwrap_err();
        assert_eq!(refusal.to_string(), "first");
    }

    #[test]
    fn a_tie_goes_to_the_choice_that_the_model_prefers() {
        assert_eq!(fastest(&[2.6e-3, 2.5e-3, 2.55e-3]), 0);
        assert_eq!(fastest(&[3.0e-3, 2.6e-3, 2.5e-3]), 1);
        assert_eq!(fastest(&[1.002, 1.001, 1.0]), 2);
    }
}
