//! NVRTC compiles the suite's kernels.

use std::sync::LazyLock;

use super::{compile, run_suite, with_source};
use crate::Arch;
use crate::call::Call;
use crate::cuda::compile::Hardware;
use crate::cuda::runtime::{Code, Nvrtc};

const SEEDS: u64 = 12;

static NVRTC: LazyLock<Nvrtc> = LazyLock::new(|| {
    // SAFETY: these are the names of NVRTC's files.
    let open = |file| unsafe { Nvrtc::open(file) }.unwrap();
    ["libnvrtc.so.13", "libnvrtc.so.12"].into_iter().find_map(open).expect("NVRTC is on the library path")
});

/// ptxas says so when it serialises `wgmma`s whose registers are written or read in flight, or adds a wait or a fence.
const REPAIRS: [&str; 4] = ["C7513", "C7514", "C7517", "C7519"];

/// The compute capabilities that take the source for `sm_80`, each with its KiB of shared memory.
const OTHER_GPUS: [(u32, i64); 5] = [(80, 163), (86, 99), (89, 99), (100, 227), (120, 99)];

fn hardware(turn: u64) -> Hardware {
    let known = OTHER_GPUS.iter().filter(|(capability, _)| NVRTC.capabilities.contains(capability));
    match known.cycle().nth(turn as usize / 6) {
        Some(&(capability, kib)) if turn % 3 == 2 => Hardware { arch: Arch::Sm80, capability, shared_bytes: kib << 10 },
        _ => Hardware::typical(Arch::Sm90a),
    }
}

/// NVRTC is slow, so the GPUs and the schedules take turns.
#[test]
#[ignore = "needs NVRTC"]
fn kernels_compile() {
    run_suite(Arch::Sm80, SEEDS, |case, schedule, turn| {
        let hardware = hardware(turn);
        let call = Call::new(&case.program, case.arguments_in(&mut case.buffers())).unwrap();
        if call.tiles() == 0 || turn % 2 == 1 {
            return Ok(());
        }
        let compiled = compile(&call, schedule, hardware)?;
        assert!(i64::from(compiled.block.shared_bytes) <= hardware.shared_bytes);
        let failure = match NVRTC.compile(&compiled.source, Code::Cubin(hardware.capability)) {
            Ok(code) if !code.image.is_empty() && !REPAIRS.iter().any(|note| code.log.contains(note)) => return Ok(()),
            Ok(code) => code.log,
            Err(log) => log,
        };
        Err(with_source(failure, &compiled, hardware.arch))
    });
}
