//! Choosing a schedule by timing.

use std::num::NonZero;
use std::sync::Arc;
use std::thread;

use cudarc::driver::sys::CUevent_flags;

use super::Gpu;
use super::code::Code;
use super::resident::{Outputs, Resident};
use crate::call::Call;
use crate::launch::arguments::{Arguments, Bound};
use crate::launch::kernel::{Kernel, UntypedKernel};
use crate::tile::ir::Op;
use crate::{Error, Schedule, TileOrder};

/// The number of times that each candidate is timed.
const ROUNDS: usize = 5;
/// Each timing repeats its launch for about this long, so that the events' own cost does not count.
const MILLISECONDS: f32 = 0.5;
/// A candidate is dropped after one launch if that takes this many times as long as another's, as when it spills registers.
const HOPELESS: f32 = 3.0;
/// The time that any launch may seem to take, for the driver's own work.
const LATENCY_MILLISECONDS: f32 = 0.2;
/// The most launches in one timing.
const MAX_LAUNCHES: f32 = 100.0;

const ORDERS: [TileOrder; 6] = [
    TileOrder::Rows,
    TileOrder::Columns,
    TileOrder::Bands(8),
    TileOrder::Bands(16),
    TileOrder::Upwards(8),
    TileOrder::Folded,
];

impl<P> Kernel<P> {
    /// Searches for the fastest schedule for these arguments. What the kernel's own schedule sets is kept.
    ///
    /// It compiles some dozens of kernels, which takes seconds, and waits for the stream. The outputs stay as they are,
    /// since the kernel runs on stand-ins: zeros for a device tensor, and a copy for a host view.
    ///
    /// ```no_run
    /// use layout_kernel::prelude::*;
    ///
    /// fn double(y: Out<f32, 8, 512>) {
    ///     y.store(y.load() * 2.0);
    /// }
    ///
    /// let (gpu, kernel) = (Gpu::new(0)?, Kernel::new(double)?);
    /// let mut buffer = gpu.stream().alloc_zeros::<f32>(4096 * 4096)?;
    /// let mut y = DeviceTensorMut::new(buffer.as_view_mut(), layout!((4096, 4096):(4096, 1)))?;
    /// let searched = kernel.tune(&gpu, (&mut y,))?;
    /// let best = kernel.tune_among(&gpu, &[searched, Schedule::new().warps(32)], (&mut y,))?;
    /// kernel.with_schedule(best).run(&gpu, (y,))?;
    /// # Ok::<(), layout_kernel::Error>(())
    /// ```
    pub fn tune(&self, gpu: &Gpu, mut arguments: impl Arguments<P, Gpu>) -> Result<Schedule, Error> {
        // SAFETY: `Arguments` ties each argument to its parameter's type, and the views are borrowed until this returns.
        unsafe { Tuner::new(gpu, &self.untyped, arguments.bind()?) }?.search()
    }

    /// The fastest of `candidates`, timed as in [`tune`](Self::tune), which has an example. Those that the compiler refuses
    /// are left out.
    ///
    /// **Refused** if none is left, with the first one's reason.
    pub fn tune_among(
        &self,
        gpu: &Gpu,
        candidates: &[Schedule],
        mut arguments: impl Arguments<P, Gpu>,
    ) -> Result<Schedule, Error> {
        // SAFETY: as in `tune`.
        let tuner = unsafe { Tuner::new(gpu, &self.untyped, arguments.bind()?) }?;
        Ok(tuner.fastest(candidates)?.schedule)
    }
}

struct Tuner<'a> {
    gpu: &'a Gpu,
    kernel: &'a UntypedKernel,
    resident: Resident<'a>,
}

struct Candidate {
    schedule: Schedule,
    code: Arc<Code>,
}

/// The values to try for a choice: the user's own if there is one, and otherwise the compiler's and `others`.
fn choices<T: Copy>(own: Option<T>, others: &[T]) -> Vec<Option<T>> {
    [own].into_iter().chain(others.iter().filter(|_| own.is_none()).copied().map(Some)).collect()
}

/// A schedule for each pair of values.
fn pairs<A: Copy, B: Copy>(firsts: &[A], seconds: &[B], schedule: impl Fn(A, B) -> Schedule) -> Vec<Schedule> {
    let pairs = firsts.iter().flat_map(|&first| seconds.iter().map(move |&second| (first, second)));
    pairs.map(|(first, second)| schedule(first, second)).collect()
}

impl<'a> Tuner<'a> {
    /// # Safety
    ///
    /// As for [`Run::run`](crate::launch::kernel::Run::run).
    unsafe fn new(gpu: &'a Gpu, kernel: &'a UntypedKernel, arguments: Vec<Bound<'a>>) -> Result<Self, Error> {
        gpu.refuse_in_capture("tuning", "tune before the capture begins")?;
        // SAFETY: the caller's promise.
        let resident = unsafe { Resident::new(gpu, &kernel.program, arguments, Outputs::StandIns) }?;
        Ok(Self { gpu, kernel, resident })
    }

    /// Tunes two choices that depend on each other at a time. Each round includes the winner of the one before.
    fn search(&self) -> Result<Schedule, Error> {
        let own = self.kernel.schedule;
        let default = self.gpu.code(self.kernel, &self.resident.call, own)?.compiled.schedule;
        let nearby_warps: Vec<_> = default.warps.into_iter().flat_map(|warps| [warps.div_ceil(2), warps * 2]).collect();
        let occupancies = pairs(
            &choices(own.warps, &nearby_warps),
            &choices(own.blocks_per_multiprocessor, &[1, 2, 3, 4]),
            |warps, blocks_per_multiprocessor| Schedule { warps, blocks_per_multiprocessor, ..own },
        );
        let mut best = self.fastest(&occupancies)?.schedule;

        if self.kernel.program.definitions.iter().any(|definition| matches!(definition.op, Op::Product(_))) {
            let pipelines = pairs(
                &choices(own.stages, &[2, 3, 4, 6]),
                &choices(own.producer, &[false, true]),
                |stages, producer| Schedule { stages, producer, ..best },
            );
            best = self.fastest(&pipelines)?.schedule;

            // For most kernels these change nothing, and give the same source.
            let loops = pairs(
                &choices(own.rotated, &[false, true]),
                &choices(own.lazy_scaling, &[true]),
                |rotated, lazy_scaling| Schedule { rotated, lazy_scaling, ..best },
            );
            best = self.fastest(&loops)?.schedule;

            let teams = pairs(
                &choices(own.cluster, &[[2, 1], [1, 2]]),
                &choices(own.ping_pong, &[true]),
                |cluster, ping_pong| Schedule { cluster, ping_pong, ..best },
            );
            let splits = choices(own.split_k, &[2, 4]).into_iter().map(|split_k| Schedule { split_k, ..best });
            best = self.fastest(&teams.into_iter().chain(splits).collect::<Vec<_>>())?.schedule;
        }

        let orders =
            pairs(&choices(own.persistent, &[false, true]), &choices(own.order, &ORDERS), |persistent, order| {
                Schedule { persistent, order, ..best }
            });
        Ok(self.fastest(&orders)?.schedule)
    }

    fn fastest(&self, schedules: &[Schedule]) -> Result<Candidate, Error> {
        let mut candidates: Vec<Candidate> = Vec::new();
        let mut refusal = None;
        for (&schedule, code) in schedules.iter().zip(self.compile_all(schedules)) {
            match code {
                Ok(code) if candidates.iter().any(|known| known.code.compiled.source == code.compiled.source) => {}
                Ok(code) => candidates.push(Candidate { schedule, code }),
                Err(error @ (Error::Kernel(_) | Error::Unsupported(_))) => refusal = refusal.or(Some(error)),
                Err(error) => return Err(error),
            }
        }
        if candidates.is_empty() {
            return Err(refusal.unwrap_or_else(|| Error::Unsupported("there is no schedule to choose from".into())));
        }
        let timed = self.median_times(self.contenders(candidates)?)?.into_iter();
        Ok(timed.min_by(|(x, _), (y, _)| x.total_cmp(y)).expect("the quickest is a contender").1)
    }

    /// Compiles as many at a time as there are cores.
    fn compile_all(&self, schedules: &[Schedule]) -> Vec<Result<Arc<Code>, Error>> {
        let (gpu, kernel, call): (_, _, &Call<'_>) = (self.gpu, self.kernel, &self.resident.call);
        let compile = move |schedule: Schedule| gpu.code(kernel, call, schedule);
        let compile_together = |schedules: &[Schedule]| {
            thread::scope(|scope| {
                let start =
                    |&schedule| (schedule, thread::Builder::new().spawn_scoped(scope, move || compile(schedule)));
                let compiling: Vec<_> = schedules.iter().map(start).collect();
                let finish = |(schedule, started): (_, std::io::Result<thread::ScopedJoinHandle<'_, _>>)| match started
                {
                    Ok(thread) => thread.join().expect("compiling does not panic"),
                    // The process may have no more threads.
                    Err(_) => compile(schedule),
                };
                compiling.into_iter().map(finish).collect::<Vec<_>>()
            })
        };
        schedules.chunks(thread::available_parallelism().map_or(1, NonZero::get)).flat_map(compile_together).collect()
    }

    /// The milliseconds for each of some launches in a row.
    fn time(&self, candidate: &Candidate, launches: u32) -> Result<f32, Error> {
        let event = || self.gpu.stream.record_event(Some(CUevent_flags::CU_EVENT_DEFAULT));
        let start = event()?;
        for _ in 0..launches {
            // SAFETY: the code is for this call, whose memory `resident` holds for this stream.
            unsafe { self.gpu.launch(&candidate.code, &self.resident.call) }?;
        }
        Ok(self.gpu.loader.device.milliseconds_between(&start, &event()?)? / launches as f32)
    }

    /// Keeps the candidates that may be the fastest.
    fn contenders(&self, candidates: Vec<Candidate>) -> Result<Vec<Candidate>, Error> {
        // A first launch also loads the code, and finds the caches cold.
        let second_launch = |candidate| self.time(candidate, 1).and_then(|_| self.time(candidate, 1));
        let times = candidates.iter().map(second_launch).collect::<Result<Vec<_>, _>>()?;
        let limit = HOPELESS * times.iter().copied().fold(f32::MAX, f32::min) + LATENCY_MILLISECONDS;
        Ok(candidates
            .into_iter()
            .zip(times)
            .filter(|&(_, time)| time <= limit)
            .map(|(candidate, _)| candidate)
            .collect())
    }

    /// The candidates take turns, so that a change of the GPU's clock rate affects all alike.
    fn median_times(&self, candidates: Vec<Candidate>) -> Result<Vec<(f32, Candidate)>, Error> {
        let launches = |candidate| Ok((MILLISECONDS / self.time(candidate, 1)?).clamp(1.0, MAX_LAUNCHES) as u32);
        let launches = candidates.iter().map(launches).collect::<Result<Vec<_>, Error>>()?;
        let mut times = vec![[0.0; ROUNDS]; candidates.len()];
        for round in 0..ROUNDS {
            for ((candidate, &launches), times) in candidates.iter().zip(&launches).zip(&mut times) {
                times[round] = self.time(candidate, launches)?;
            }
        }
        let median = |mut times: [f32; ROUNDS]| {
            times.sort_by(f32::total_cmp);
            times[ROUNDS / 2]
        };
        Ok(times.into_iter().map(median).zip(candidates).collect())
    }
}
