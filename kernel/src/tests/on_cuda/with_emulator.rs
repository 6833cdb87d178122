//! The suite in the emulator.

use super::{Failure, compile, run_suite, with_source};
use crate::call::Call;
use crate::cuda::compile::{Hardware, LaunchArgument};
use crate::tests::case::{Buffers, Case};
use crate::tests::emulator::{Argument, Emulated, Launch, Region, TensorMap, Timing};
use crate::tests::tensor::Buffer;
use crate::{Arch, Schedule};

const SEEDS: u64 = 60;

fn argument(argument: LaunchArgument) -> Argument {
    match argument {
        LaunchArgument::Word(bits) => bits.into(),
        LaunchArgument::Map { shape, address } => {
            let [element_bytes, swizzle_bytes] = shape.element_and_line_bytes();
            Argument::Map(TensorMap {
                address,
                element_bytes: element_bytes.into(),
                sizes: shape.sizes[..shape.rank].into(),
                pitches: shape.pitches[..shape.rank - 1].into(),
                box_extents: shape.box_extents[..shape.rank].into(),
                swizzle_bytes,
            })
        }
    }
}

/// Each operand, from its first element to its last.
fn regions(case: &Case, buffers: &mut Buffers) -> Vec<Region> {
    let region = |(parameter, buffer): (usize, &mut Option<Buffer>)| {
        let bytes = &mut buffer.as_mut()?.bytes()[case.tensor(parameter).span()];
        Some(if case.program.parameters[parameter].is_output() { Region::output(bytes) } else { Region::input(bytes) })
    };
    buffers.iter_mut().enumerate().filter_map(region).collect()
}

/// The emulator finds a race in any order of the threads, so the timings take turns.
fn check(case: &Case, schedule: Schedule, arch: Arch, turn: u64) -> Result<(), Failure> {
    let timing = Timing::ALL[turn as usize % Timing::ALL.len()];
    let resident_blocks = 1 + turn as i64 % 5 / 2;
    let mut buffers = case.buffers();
    let call = Call::new(&case.program, case.arguments_in(&mut buffers)).unwrap();
    if call.tiles() == 0 {
        return Ok(());
    }
    let compiled = compile(&call, schedule, Hardware::typical(arch))?;
    let launch = Launch {
        blocks: compiled.blocks(&call, resident_blocks),
        threads: compiled.block.threads,
        shared_bytes: compiled.block.shared_bytes,
        arguments: compiled.arguments(&call).into_iter().map(argument).collect(),
        regions: regions(case, &mut buffers),
    };
    Emulated::compile(&compiled.source, &compiled.name, arch)
        // SAFETY: the regions lie in the buffers.
        .and_then(|kernel| unsafe { kernel.run(&launch, timing) })
        .and_then(|()| case.check(&mut buffers))
        .map_err(|failure| with_source(failure, &compiled, arch))
}

#[test]
#[ignore = "needs g++"]
fn kernels_for_sm_80_match_the_reference() {
    run_suite(Arch::Sm80, SEEDS, |case, schedule, turn| check(case, schedule, Arch::Sm80, turn));
}

#[test]
#[ignore = "needs g++"]
fn kernels_for_sm_90a_match_the_reference() {
    run_suite(Arch::Sm90a, SEEDS, |case, schedule, turn| check(case, schedule, Arch::Sm90a, turn));
}
