//! How work on a GPU is timed.
//!
//! Power limits a GPU's speed within tens of milliseconds. So each time is that of a CUDA graph of about 1.5 ms, replayed
//! once to warm up after a rest. All contestants get the same normally distributed inputs.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use cudarc::driver::sys::{CUevent_flags, CUgraphInstantiate_flags, CUstreamCaptureMode};
use cudarc::driver::{CudaSlice, CudaStream, DeviceRepr, ValidAsZeroBits};
use layout_benchmarks::{Timing, interleave};

pub const GRAPH_SECONDS: f64 = 1.5e-3;
/// The inputs repeat after this many elements. It is a prime, so that rows differ.
pub const PERIOD: usize = 4_194_301;

pub const ROUNDS: usize = 11;
pub const REST: Duration = Duration::from_millis(20);
/// For ranking many contestants.
pub const QUICK_ROUNDS: usize = 3;
pub const QUICK_REST: Duration = Duration::from_millis(5);

/// Puts all of a contestant's launches on the stream.
pub type Replay<'a> = Box<dyn FnMut() -> Result<()> + 'a>;

/// `len` elements, in which `period` repeats.
pub fn repeated<T: DeviceRepr + ValidAsZeroBits>(
    stream: &Arc<CudaStream>,
    period: &[T],
    len: usize,
) -> Result<CudaSlice<T>> {
    let period = stream.clone_htod(period)?;
    let mut all = stream.alloc_zeros(len)?;
    for start in (0..len).step_by(period.len()) {
        stream.memcpy_dtod(&period.slice(..period.len().min(len - start)), &mut all.slice_mut(start..))?;
    }
    Ok(all)
}

/// Calls `launch` once, and then captures its calls with each number below `launches`.
pub fn graph<'a>(
    stream: &Arc<CudaStream>,
    launches: usize,
    mut launch: impl FnMut(usize) -> Result<()>,
) -> Result<Replay<'a>> {
    launch(0)?;
    stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED)?;
    let launched = (0..launches).try_for_each(launch);
    let graph = stream.end_capture(CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH);
    let graph = launched.and(Ok(graph?))?.context("the graph is empty")?;
    Ok(Box::new(move || Ok(graph.launch()?)))
}

/// For each contestant, the time of one of the `launches` that it replays.
pub fn time(
    stream: &CudaStream,
    launches: usize,
    contestants: &mut [Replay<'_>],
    rounds: usize,
    rest: Duration,
) -> Result<Vec<Timing>> {
    let event = || stream.record_event(Some(CUevent_flags::CU_EVENT_DEFAULT));
    interleave(contestants.len(), rounds, |contestant| {
        std::thread::sleep(rest);
        contestants[contestant]()?;
        let start = event()?;
        contestants[contestant]()?;
        Ok(f64::from(start.elapsed_ms(&event()?)?) * 1e-3 / launches as f64)
    })
}

/// The number of the timing with the least median.
pub fn fastest(timings: &[Timing]) -> usize {
    (0..timings.len()).min_by(|&x, &y| timings[x].median().total_cmp(&timings[y].median())).unwrap_or(0)
}
