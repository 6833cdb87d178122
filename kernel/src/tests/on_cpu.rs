//! The suite on the CPU.

#![allow(unsafe_code)]

use super::case::Case;
use super::coverage::Coverage;
use super::suite;
use crate::launch::{Bound, Run};
use crate::{Cpu, Isa};

const SEEDS: u64 = 160;

fn check(case: &Case, cpu: &Cpu) -> Result<(), String> {
    let mut buffers = case.buffers();
    let arguments = case.arguments_in(&mut buffers).into_iter().map(Bound::on_host).collect();
    // SAFETY: each operand lies in a buffer of its own, with its parameter's type, and no output repeats an element.
    unsafe { cpu.run(&case.kernel, arguments) }.map_err(|error| error.to_string())?;
    case.check(&mut buffers)
}

/// Making the cases takes most of the time, so the test of what they cover is done here too.
#[test]
fn kernels_match_the_reference_on_every_instruction_set() {
    let mut cpus: Vec<Cpu> = Isa::available().map(|isa| Cpu::with_isa(isa).unwrap().serial()).collect();
    cpus.push(Cpu::new().own_threads(3));
    let coverage = Coverage::default();
    suite::run(0..SEEDS, |case, _| {
        coverage.add(case);
        cpus.iter().try_for_each(|cpu| check(case, cpu).map_err(|failure| format!("{failure}\n  on {cpu:?}")))
    });
    if std::env::var_os(suite::VARIABLE).is_none() {
        coverage.assert_complete();
    }
}
