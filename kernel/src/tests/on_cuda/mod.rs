//! The suite on the CUDA back end: in the emulator, through NVRTC, and on a GPU. `.ci/cuda` runs these.

#![allow(unsafe_code)]

#[cfg(target_os = "linux")]
mod with_emulator;
mod with_gpu;
mod with_nvrtc;

use std::env;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::{AtomicUsize, Ordering};

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use super::case::Case;
use super::random::{self, Pick};
use super::suite;
use super::written::{CASES, GPU_CASES, HOPPER_CASES};
use crate::call::Call;
use crate::cuda::compile::{self, Compiled, Hardware, Specialisation};
use crate::{Arch, Error, Schedule, TileOrder};

/// Any choice may be left to the compiler.
fn random_schedule(seed: u64) -> Schedule {
    let rng = &mut SmallRng::seed_from_u64(seed);
    let orders = [TileOrder::Rows, TileOrder::Columns, TileOrder::Bands(2), TileOrder::Upwards(2), TileOrder::Folded];
    let mut perhaps = |choices: &[usize]| rng.random_bool(0.6).then(|| rng.pick(choices));
    Schedule {
        warps: perhaps(&[1, 2, 3, 4, 4, 8, 8, 16]),
        stages: perhaps(&[1, 2, 2, 3, 5]),
        blocks_per_multiprocessor: perhaps(&[1, 1, 2]),
        producer: perhaps(&[0, 1]).map(|choice| choice == 1),
        persistent: perhaps(&[0, 1, 1]).map(|choice| choice == 1),
        order: perhaps(&[0, 1, 2, 3, 4]).map(|choice| orders[choice]),
        rotated: perhaps(&[0, 1, 1]).map(|choice| choice == 1),
        lazy_scaling: perhaps(&[0, 1, 1]).map(|choice| choice == 1),
        cluster: perhaps(&[0, 1, 2]).map(|choice| [[2, 1], [1, 2], [2, 2]][choice]),
        // Few kernels can follow these two.
        split_k: perhaps(&[1, 1, 1, 1, 1, 2]),
        ping_pong: perhaps(&[0, 0, 1]).map(|choice| choice == 1),
        // The reference's bounds are those of sums in `f32`.
        fast_fp8_sums: None,
    }
}

enum Failure {
    Refused(Error),
    Wrong(String),
}

/// A random schedule need not suit its kernel, and a random kernel may be past a GPU's limits.
fn may_refuse(case: &Case, schedule: Schedule, refusal: &Error) -> bool {
    const LIMITS: [&str; 2] = ["each thread would hold", "bytes of shared memory"];
    let is_past_limit =
        case.program.name == random::NAME && LIMITS.iter().any(|limit| refusal.to_string().contains(limit));
    matches!(refusal, Error::Unsupported(_) | Error::Kernel(_)) && (schedule != case.kernel.schedule || is_past_limit)
}

/// Checks each case with its own schedule, which mostly leaves all to the compiler, and with a random one. `check` also gets the number of its turn, by
/// which it can vary what it does. A case's two turns are consecutive. The cases are those that `oldest_arch` can run.
fn run_suite(oldest_arch: Arch, seeds: u64, check: impl Fn(&Case, Schedule, u64) -> Result<(), Failure> + Sync) {
    let [tried, refused] = [(); 2].map(|()| AtomicUsize::new(0));
    let more = [GPU_CASES, if oldest_arch == Arch::Sm90a { HOPPER_CASES } else { &[] }].concat();
    suite::run_with(&more, 0..seeds, |case, seed| {
        for (schedule, turn) in [case.kernel.schedule, random_schedule(seed)].into_iter().zip(seed..) {
            tried.fetch_add(1, Ordering::Relaxed);
            match check(case, schedule, turn) {
                Ok(()) => {}
                Err(Failure::Refused(refusal)) if may_refuse(case, schedule, &refusal) => {
                    refused.fetch_add(1, Ordering::Relaxed);
                }
                Err(Failure::Refused(refusal)) => return Err(format!("{refusal}\n  with {schedule:?}")),
                Err(Failure::Wrong(report)) => return Err(report),
            }
        }
        Ok(())
    });
    let [tried, refused] = [tried, refused].map(AtomicUsize::into_inner);
    println!("{refused} of {tried} kernels were refused");
    assert!(4 * refused <= tried || env::var_os(suite::VARIABLE).is_some(), "too few kernels ran");
}

fn compile(call: &Call<'_>, schedule: Schedule, hardware: Hardware) -> Result<Compiled, Failure> {
    compile::compile(call.program(), &Specialisation::of(call), &schedule, hardware).map_err(Failure::Refused)
}

/// Adds the schedule to a failure's report, and saves the source beside the test program.
fn with_source(failure: String, compiled: &Compiled, arch: Arch) -> Failure {
    let mut hasher = DefaultHasher::new();
    compiled.source.hash(&mut hasher);
    let name = format!("failed-{:x}.cu", hasher.finish());
    let file = env::current_exe().unwrap().with_file_name(name);
    std::fs::write(&file, &compiled.source).unwrap();
    Failure::Wrong(format!("{failure}\n  for {arch:?} and {:?}\n  in {}", compiled.schedule, file.display()))
}

/// A case that fell back to other instructions would still pass.
#[test]
fn the_cases_for_twins_and_for_hopper_get_those_instructions() {
    let is_of_twins = |name: &str| name.starts_with("twins") || name.contains("gated_layer");
    for (name, make) in CASES.iter().filter(|(name, _)| is_of_twins(name)).chain(HOPPER_CASES) {
        let case = make();
        let call = Call::new(&case.program, case.arguments_in(&mut case.buffers())).unwrap();
        let Ok(compiled) = compile(&call, case.kernel.schedule, Hardware::typical(Arch::Sm90a)) else {
            panic!("{name} is refused")
        };
        assert!(compiled.source.contains("the product by wgmma"), "{name}");
        assert_eq!(compiled.source.contains("left_accumulators"), is_of_twins(name), "{name}");
    }
}
