//! The suite on the CUDA back end: in the emulator, through NVRTC, and on a GPU. `.ci/cuda` runs these.

#![allow(unsafe_code)]

#[cfg(target_os = "linux")]
mod with_emulator;
mod with_gpu;
mod with_nvrtc;

use std::env;
use std::path::PathBuf;

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use super::random::Pick;
use crate::call::Call;
use crate::cuda::compile::{self, Compiled, Hardware, Specialisation};
use crate::{Arch, Error, Schedule, TileOrder};

/// Any choice may be left to the compiler.
fn random_schedule(seed: u64) -> Schedule {
    let rng = &mut SmallRng::seed_from_u64(seed);
    let mut perhaps = |choices: &[usize]| rng.random_bool(0.6).then(|| rng.pick(choices));
    Schedule {
        warps: perhaps(&[1, 2, 3, 4, 4, 8, 8, 16]),
        stages: perhaps(&[1, 2, 2, 3, 5]),
        blocks_per_multiprocessor: perhaps(&[1, 1, 2]),
        producer: perhaps(&[0, 1]).map(|choice| choice == 1),
        persistent: perhaps(&[0, 1, 1]).map(|choice| choice == 1),
        order: perhaps(&[0, 1, 2]).map(|choice| [TileOrder::Rows, TileOrder::Columns, TileOrder::Bands(2)][choice]),
    }
}

/// The compiler's own schedule, and a random one.
fn schedules(seed: u64) -> [Schedule; 2] {
    [Schedule::new(), random_schedule(seed)]
}

/// A random schedule need not suit its kernel, and a random tile may have too many elements that no warp can share out.
fn may_refuse(schedule: Schedule, error: &Error) -> bool {
    let Error::Unsupported(reason) = error else { return false };
    schedule != Schedule::new() || reason.contains("each thread would hold")
}

/// The code for a call. There is none for no tiles, or for a schedule that the compiler refuses.
fn compile(call: &Call<'_>, schedule: Schedule, hardware: Hardware) -> Result<Option<Compiled>, String> {
    if call.tiles() == 0 {
        return Ok(None);
    }
    match compile::compile(call.program(), &Specialisation::of(call), &schedule, hardware) {
        Ok(compiled) => Ok(Some(compiled)),
        Err(error) if may_refuse(schedule, &error) => Ok(None),
        Err(refusal) => Err(format!("{:?}: {refusal}", hardware.arch)),
    }
}

/// Adds the schedule to a failure's report, and saves the source beside the test program.
fn with_source(failure: String, compiled: &Compiled, arch: Arch) -> String {
    let mut hasher = std::hash::DefaultHasher::new();
    std::hash::Hash::hash(&compiled.source, &mut hasher);
    let name = format!("failed-{:x}.cu", std::hash::Hasher::finish(&hasher));
    let file: PathBuf = env::current_exe().unwrap().with_file_name(name);
    std::fs::write(&file, &compiled.source).unwrap();
    format!("{failure}\n  for {arch:?} and {:?}\n  in {}", compiled.schedule, file.display())
}
