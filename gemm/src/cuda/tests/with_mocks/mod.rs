//! Set-up on machines with old, new, missing and broken libraries. It ends in a product or in advice, never in a panic.

mod machine;
mod programs;
mod with_pip;

use machine::{DRIVER_SOURCE, Machine, NVRTC_SOURCE};

const PASSED: &str = "test result: ok. 1 passed";
const MULTIPLY: &str = "multiply_bf16_and_then_fp8";

#[track_caller]
fn assert_says(printed: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(printed.contains(phrase), "no `{phrase}` in:\n{printed}");
    }
}

fn with_nvrtc_12_4(machine: Machine) -> Machine {
    machine.with_nvrtc("libnvrtc.so.12", [12, 4, 127], &[])
}

/// The mock has neither `cuEventElapsedTime_v2` nor anything else that came after CUDA 12.0.
#[test]
fn every_call_runs_on_the_oldest_driver() {
    for capability in [80, 90] {
        let machine = Machine::new([12, 0], capability, &[]).with_nvrtc("libnvrtc.so.12", [12, 0, 140], &[]);
        assert_says(&machine.run("make_every_call"), &[PASSED, "launched"]);
    }
}

#[test]
fn a_missing_or_old_driver_is_named_with_the_version_to_install() {
    let bare = Machine::without_cuda();
    assert_says(&bare.run("set_up"), &["unavailable: the NVIDIA driver (libcuda) was not found", "525 or later"]);
    assert_says(&bare.run("convert_a_driver_error"), &[PASSED]);
    let old = Machine::new([11, 8], 90, &["cuTensorMapEncodeTiled=absent"]);
    assert_says(&old.run("set_up"), &["unavailable: the NVIDIA driver supports CUDA 11.8", "525 or later"]);
}

#[test]
fn a_driver_that_cannot_start_says_why() {
    for (fault, message) in [
        ("VERSION_STATUS=34", "unavailable: the libcuda that was found is the CUDA toolkit's stub"),
        ("INIT_STATUS=34", "unavailable: the libcuda that was found is the CUDA toolkit's stub"),
        ("INIT_STATUS=100", "unavailable: there is no GPU 0"),
        ("INIT_STATUS=802", "start the service nvidia-fabricmanager"),
        ("INIT_STATUS=803", "reboot if the driver was updated"),
        ("INIT_STATUS=804", "remove the package cuda-compat"),
        ("INIT_STATUS=2", "other: the CUDA driver reported CUDA_ERROR_OUT_OF_MEMORY: out of memory"),
        ("INIT_STATUS=999", "other: the CUDA driver reported error 999"),
    ] {
        assert_says(&Machine::new([12, 4], 90, &[fault]).run("set_up"), &[message]);
    }
    assert_says(&Machine::new([12, 4], 75, &[]).run("set_up"), &["unavailable: Mock GPU has compute capability 7.5"]);
}

/// The names in a mock's source that are the prefix and then a capital.
fn functions<'a>(source: &'a str, prefix: &str) -> Vec<&'a str> {
    let words = source.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
    let is_function = |word: &&str| word.strip_prefix(prefix).is_some_and(|rest| rest.starts_with(char::is_uppercase));
    let mut names: Vec<_> = words.filter(is_function).collect();
    names.sort_unstable();
    names.dedup();
    assert!(names.len() > 10);
    names
}

/// The mocks have all that products call, so each of their functions is one that must be looked up first.
#[test]
fn any_missing_function_is_named_at_set_up() {
    let (for_products, _) = DRIVER_SOURCE.split_once("// Only a program calls these").unwrap();
    for function in functions(for_products, "cu") {
        let machine = Machine::new([12, 4], 90, &[&format!("{function}=absent")]);
        assert_says(&machine.run("set_up"), &["unavailable: ", &format!("has no function {function}: install it")]);
    }
    let mut machine = Machine::new([12, 4], 90, &[]);
    for function in functions(NVRTC_SOURCE, "nvrtc") {
        machine = machine.with_nvrtc("libnvrtc.so.12", [12, 4, 127], &[&format!("{function}=absent")]);
        assert_says(&machine.run("set_up"), &[&format!("libnvrtc.so.12 has no function {function}\n"), "pip install"]);
    }
}

#[test]
fn nvrtc_is_found_under_any_of_its_names() {
    for (driver, file, version) in [
        ([13, 0], "libnvrtc.so.13", [13, 0, 88]),
        ([13, 0], "libnvrtc.so.12", [12, 9, 86]),
        ([12, 2], "libnvrtc.so", [12, 4, 127]),
        ([14, 0], "libnvrtc.so.14", [14, 0, 1]),
    ] {
        let printed = Machine::new(driver, 90, &[]).with_nvrtc(file, version, &[]).run("set_up");
        assert_says(&printed, &[PASSED, &format!("loaded sm_90a from {}.{}", version[0], version[1])]);
    }
}

#[test]
fn an_nvrtc_that_will_not_do_is_passed_over_or_named_with_advice() {
    let too_new = Machine::new([12, 8], 90, &[]).with_nvrtc("libnvrtc.so.13", [13, 0, 88], &[]);
    let advice = r#"pip install --upgrade --target nvrtc "nvidia-cuda-nvrtc-cu12<12.9""#;
    assert_says(
        &too_new.run("set_up"),
        &["unavailable: libnvrtc.so.13 is NVRTC 13.0, whose code needs a driver", advice],
    );
    assert_says(&with_nvrtc_12_4(too_new).run("set_up"), &[PASSED, "loaded sm_90a from 12.4"]);

    let broken = Machine::new([13, 0], 90, &[]).with_nvrtc("libnvrtc.so.13", [13, 0, 88], &["NO_BUILTINS"]);
    assert_says(&broken.run("set_up"), &["failed to open libnvrtc-builtins", r#""nvidia-cuda-nvrtc<13.1""#]);
    assert_says(&with_nvrtc_12_4(broken).run("set_up"), &[PASSED, "loaded sm_90a from 12.4"]);

    let too_old = Machine::new([12, 8], 90, &[]).with_nvrtc("libnvrtc.so.11.2", [11, 5, 119], &[]);
    assert_says(&too_old.run("set_up"), &["is NVRTC 11.5, but the kernels need 12.0 or later", advice]);
    let absent = Machine::new([12, 8], 90, &[]);
    assert_says(&absent.run("set_up"), &["unavailable: NVRTC (libnvrtc.so.12) was not found", advice]);
}

#[test]
fn a_gpu_newer_than_nvrtc_gets_ptx() {
    let printed = with_nvrtc_12_4(Machine::new([12, 8], 120, &[])).run(MULTIPLY);
    assert_says(&printed, &[PASSED, "loaded compute_90 from 12.4"]);
    assert!(!printed.contains("loaded sm_"));
    let without_ptx_compiler = with_nvrtc_12_4(Machine::new([12, 8], 120, &["LOAD_STATUS=221"]));
    assert_says(&without_ptx_compiler.run("set_up"), &["CUDA_ERROR_JIT_COMPILER_NOT_FOUND", "nvrtc-cu12<12.9"]);
}

#[test]
fn only_fp8_through_mma_needs_nvrtc_12_4() {
    let with_nvrtc_12_3 =
        |capability| Machine::new([12, 2], capability, &[]).with_nvrtc("libnvrtc.so.12", [12, 3, 107], &[]);
    let ada = with_nvrtc_12_3(89);
    let refusal = "unavailable: FP8 through mma.sync needs NVRTC 12.4 or later, and this is 12.3";
    assert_says(&ada.run(MULTIPLY), &["multiplied bf16", refusal, "nvrtc-cu12<12.5"]);
    assert_says(&with_nvrtc_12_4(ada).run(MULTIPLY), &[PASSED]);
    assert_says(&with_nvrtc_12_3(90).run(MULTIPLY), &[PASSED]);
}

#[test]
fn another_patch_of_nvrtc_does_not_share_cached_kernels() {
    let mut machine = Machine::new([12, 4], 90, &[]);
    let mut counts = Vec::new();
    for patch in [99, 99, 127] {
        machine = machine.with_nvrtc("libnvrtc.so.12", [12, 4, patch], &[]);
        assert_says(&machine.run(MULTIPLY), &[PASSED]);
        counts.push(machine.cached_kernels());
    }
    assert_eq!(counts, [counts[0], counts[0], 2 * counts[0]]);
}

#[test]
fn no_call_hides_an_earlier_read_of_a_buffer() {
    let printed = with_nvrtc_12_4(Machine::new([12, 4], 90, &[])).run("write_a_buffer_that_two_streams_used");
    assert_says(&printed, &[PASSED]);
    assert_eq!(printed.matches("awaited every launch").count(), 4, "{printed}");
}

#[test]
fn no_misuse_reaches_a_kernel() {
    let machine = with_nvrtc_12_4(Machine::new([12, 4], 90, &[]));
    for program in [
        "view_more_than_a_buffer_holds",
        "view_a_buffer_whose_bytes_wrapped_round",
        "give_a_product_matrices_that_are_too_small",
        "launch_kernels_that_were_chosen_for_something_else",
        "misuse_scales_a_gate_or_groups_of_a_description",
    ] {
        let printed = machine.run(&format!("misuse::{program}"));
        assert_says(&printed, &[PASSED]);
        assert!(!printed.contains("launched"), "{printed}");
    }
}
