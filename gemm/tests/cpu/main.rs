//! Products on the CPU, through the public API. Each test of the suite runs on every instruction set that the CPU has.

#![cfg(unix)]
#![allow(unsafe_code)]

mod amx;
mod cases;
mod custom;
mod family;
mod floats;
mod memory;
mod operands;
mod options;
mod packed;
mod quantised;
mod released;
mod soundness;
mod statics;
mod suite;
mod threads;

use std::collections::HashSet;

use layout_gemm::cpu::{Cpu, Isa};

/// Every instruction set of this CPU, or only the one that `LAYOUT_ISA` forces.
fn cpus() -> Vec<Cpu> {
    match std::env::var_os("LAYOUT_ISA") {
        Some(_) => vec![Cpu::new()],
        None => Isa::available().map(|isa| Cpu::with_isa(isa).unwrap()).collect(),
    }
}

/// Runs the ignored test `name` in a process of its own, and returns whether it passed and what it printed.
#[cfg(target_arch = "x86_64")]
fn in_new_process(name: &str, isa: &str) -> (bool, String) {
    let mut command = std::process::Command::new(std::env::current_exe().unwrap());
    let output = command.args(["--ignored", "--exact", name, "--nocapture"]).env("LAYOUT_ISA", isa).output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    (text.contains("1 passed"), text)
}

#[test]
fn no_instruction_set_of_this_cpu_is_skipped() {
    #[cfg(target_arch = "x86_64")]
    let expected = [
        (Isa::Amx, std::fs::read_to_string("/proc/cpuinfo").is_ok_and(|flags| flags.contains(" amx_int8"))),
        (Isa::Avx512Bf16, is_x86_feature_detected!("avx512bf16")),
        (Isa::Avx512Vnni, is_x86_feature_detected!("avx512vnni")),
        (Isa::Avx512, is_x86_feature_detected!("avx512bw")),
        (Isa::Avx2, is_x86_feature_detected!("avx2")),
    ];
    #[cfg(not(target_arch = "x86_64"))]
    let expected = [(Isa::Neon, cfg!(target_arch = "aarch64"))];
    let expected = expected.into_iter().filter_map(|(isa, is_present)| is_present.then_some(isa));
    assert_eq!(HashSet::<Isa>::from_iter(Isa::available()), expected.chain([Isa::Portable]).collect());
}

#[test]
#[ignore = "`the_environment_forces_an_instruction_set` runs it"]
fn print_the_chosen_instruction_set() {
    match layout_gemm::matmul(1, 1, 1, &[1.0_f32], &[1.0], &mut [0.0]) {
        Ok(()) => println!("chose {}.", Cpu::new().isa()),
        Err(error) => println!("{error}"),
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn the_environment_forces_an_instruction_set() {
    let says = |value: &str, wanted: &str| {
        let (passed, text) = in_new_process("print_the_chosen_instruction_set", value);
        assert!(passed && text.contains(wanted), "{value}: {text}");
    };
    Isa::available().for_each(|isa| says(&format!(" {isa}\r"), &format!("chose {isa}.")));
    says("", &format!("chose {}.", Isa::available().next().unwrap()));
    says("neon", "LAYOUT_ISA is wrong: this CPU does not have NEON: use one of ");
    says("sse", r#"LAYOUT_ISA is wrong: "sse" is not an instruction set: use one of amx, avx512bf16, avx512vnni,"#);
}
