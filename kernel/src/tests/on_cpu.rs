//! The suite on the CPU.

#![allow(unsafe_code)]

use super::case::Case;
use super::of_the_suite::SEEDS;
use super::suite;
use crate::Cpu;
use crate::launch::{Bound, Run};

fn check(case: &Case, cpu: &Cpu) -> Result<(), String> {
    let mut buffers = case.buffers();
    let arguments = case.arguments_in(&mut buffers).into_iter().map(Bound::on_host).collect();
    // SAFETY: each operand lies in a buffer of its own, with its parameter's type, and no output repeats an element.
    unsafe { cpu.run(&case.kernel, arguments) }.map_err(|error| error.to_string())?;
    case.check(&mut buffers)
}

#[test]
#[ignore = "kernels do not run on the CPU yet"]
fn kernels_match_the_reference() {
    suite::run(0..SEEDS, |case, _| check(case, &Cpu::new()));
}
