//! The suite on the CPU, and the paths of its back end that the suite seldom takes.

#![allow(unsafe_code)]

mod amx;
mod chains;
mod copies;
mod products;

use layout_types::{Layout, layout};

use super::case::Case;
use super::coverage::Coverage;
use super::suite;
use crate::launch::{Bound, Run};
use crate::{Cpu, Isa};

const SEEDS: u64 = 160;

/// Each instruction set that has routines of its own, the model of AMX, and the best on threads.
fn cpus() -> Vec<Cpu> {
    let is_extension = |isa: &Isa| matches!(isa, Isa::Avx512Vnni | Isa::Avx512Bf16);
    let serial = Isa::available().filter(|isa| !is_extension(isa)).map(|isa| Cpu::with_isa(isa).unwrap().serial());
    serial.chain([amx::model().serial(), Cpu::new().own_threads(3)]).collect()
}

/// Integers from -3 to 3 with no short period, whose sums and products are exact in every float type.
fn small_integers(count: usize) -> Vec<f32> {
    (0..count).map(|at| (at * at / 3 % 1009 % 7) as f32 - 3.0).collect()
}

fn strided([rows, columns]: [usize; 2], [down, across]: [usize; 2]) -> Layout!((?, ?):(?, ?)) {
    layout!(({rows}, {columns}):({down}, {across}))
}

fn row_major(rows: usize, columns: usize) -> Layout!((?, ?):(?, ?)) {
    strided([rows, columns], [columns, 1])
}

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
    let cpus = cpus();
    let coverage = Coverage::default();
    suite::run(0..SEEDS, |case, _| {
        coverage.add(case);
        cpus.iter().try_for_each(|cpu| check(case, cpu).map_err(|failure| format!("{failure}\n  on {cpu:?}")))
    });
    if std::env::var_os(suite::VARIABLE).is_none() {
        coverage.assert_complete();
    }
}
