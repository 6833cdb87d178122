//! Real NVRTCs from pip, beside a mock of the driver.

use super::machine::Machine;
use super::{MULTIPLY, PASSED, assert_says};

/// Shell commands that put this NVRTC of CUDA 12 on the library path.
fn install(version: &str) -> String {
    format!(
        "pip install --quiet --target {version} nvidia-cuda-nvrtc-cu12=={version}
        export LD_LIBRARY_PATH=$PWD/{version}/nvidia/cuda_nvrtc/lib:$LD_LIBRARY_PATH"
    )
}

/// The commands are run as they are printed, and the real NVRTC that they install then compiles the products.
#[test]
#[ignore = "needs pip, and downloads NVRTC"]
fn the_advice_works() {
    for (driver, capability) in [([12, 0], 89), ([13, 0], 90)] {
        let machine = Machine::new(driver, capability, &[]);
        let refusal = machine.run(MULTIPLY);
        let commands: Vec<_> = refusal.split("run:\n").nth(1).expect(&refusal).lines().take(2).collect();
        assert_says(&machine.run_after(&commands.join("\n"), MULTIPLY), &[PASSED, "loaded ELF"]);
    }
}

#[test]
#[ignore = "needs pip, and downloads NVRTC"]
fn the_oldest_nvrtc_compiles_for_hopper_and_for_gpus_that_it_does_not_know() {
    let install = &install("12.0.140");
    assert_says(&Machine::new([12, 0], 90, &[]).run_after(install, MULTIPLY), &[PASSED, "loaded ELF"]);
    let printed = Machine::new([12, 8], 120, &[]).run_after(install, MULTIPLY);
    // In PTX, `compute_90` is written `sm_90`.
    assert_says(&printed, &["loaded sm_90\n", "multiplied bf16", "needs NVRTC 12.4 or later, and this is 12.0"]);
}

#[test]
#[ignore = "needs pip, and downloads NVRTC"]
fn real_patches_of_nvrtc_do_not_share_cached_kernels() {
    let machine = Machine::new([12, 4], 89, &[]);
    let counts = ["12.4.99", "12.4.127"].map(|version| {
        assert_says(&machine.run_after(&install(version), MULTIPLY), &[PASSED, "loaded ELF"]);
        machine.cached_kernels()
    });
    assert_eq!(counts[1], 2 * counts[0]);
}
