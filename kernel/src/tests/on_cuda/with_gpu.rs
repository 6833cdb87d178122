//! The suite on a GPU, with device tensors that are whole copies of the buffers.

use super::{Failure, run_suite};
use crate::launch::{Bound, DeviceMemory, Memory, Run};
use crate::tests::case::{Buffers, Case};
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

fn check_all(arch: Arch) {
    let gpu = Gpu::new(0).and_then(|gpu| gpu.with_arch(arch)).unwrap();
    run_suite(arch, SEEDS, |case, schedule, _| {
        let mut buffers = run(case, &gpu, schedule).map_err(Failure::Refused)?;
        case.check(&mut buffers).map_err(|report| Failure::Wrong(format!("{report}\n  with {schedule:?}")))
    });
}

#[test]
#[ignore = "needs a GPU"]
fn kernels_for_sm_80_match_the_reference() {
    check_all(Arch::Sm80);
}

#[test]
#[ignore = "needs a Hopper GPU"]
fn kernels_for_sm_90a_match_the_reference() {
    check_all(Arch::Sm90a);
}
