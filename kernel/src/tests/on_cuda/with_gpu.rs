//! The suite on a GPU, with device tensors that are whole copies of the buffers.

use super::schedules;
use crate::launch::{Bound, DeviceMemory, Memory, Run};
use crate::tests::case::{Buffers, Case};
use crate::tests::suite;
use crate::{Arch, Error, Gpu, Schedule};

const SEEDS: u64 = 100;

fn run(case: &Case, gpu: &Gpu, schedule: Schedule) -> Result<Buffers, Error> {
    let stream = gpu.stream();
    let mut buffers = case.buffers();
    let mut copies = Vec::new();
    for buffer in &mut buffers {
        copies.push(buffer.as_mut().map(|buffer| stream.clone_htod(&*buffer.bytes())).transpose()?);
    }
    // The origin of a device tensor is counted from the start of its memory.
    let arguments = case.arguments_at(|_| std::ptr::null_mut()).into_iter().zip(&mut copies);
    let arguments = arguments.map(|(argument, copy)| match copy {
        Some(copy) => Bound { argument, memory: Memory::Device(DeviceMemory::Exclusive(copy.as_view_mut())) },
        None => Bound::on_host(argument),
    });
    let mut kernel = case.kernel.clone();
    kernel.schedule = schedule;
    // SAFETY: each operand lies in a buffer of its own, with its parameter's type, and no output repeats an element.
    unsafe { gpu.run(&kernel, arguments.collect()) }?;
    for (copy, buffer) in copies.iter().flatten().zip(buffers.iter_mut().flatten()) {
        stream.memcpy_dtoh(copy, buffer.bytes())?;
    }
    stream.synchronize()?;
    Ok(buffers)
}

fn run_suite(arch: Arch) {
    let gpu = Gpu::new(0).and_then(|gpu| gpu.with_arch(arch)).unwrap();
    suite::run(0..SEEDS, |case, seed| {
        schedules(seed).into_iter().try_for_each(|schedule| {
            let outcome = match run(case, &gpu, schedule) {
                Ok(mut buffers) => case.check(&mut buffers),
                Err(error) if super::may_refuse(schedule, &error) => Ok(()),
                Err(error) => Err(error.to_string()),
            };
            outcome.map_err(|failure| format!("{failure}\n  with {schedule:?}"))
        })
    });
}

#[test]
#[ignore = "needs a GPU"]
fn kernels_for_sm_80_match_the_reference() {
    run_suite(Arch::Sm80);
}

#[test]
#[ignore = "needs a Hopper GPU"]
fn kernels_for_sm_90a_match_the_reference() {
    run_suite(Arch::Sm90a);
}
