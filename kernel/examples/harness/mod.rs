//! What the examples share: their options, their inputs, and the check of their results.

use std::error::Error;
use std::process::ExitCode;

use layout_kernel::Arguments;
use layout_kernel::prelude::*;
use layout_kernel::tile::Function;
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

pub type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

/// What to do with an example's kernel.
pub enum Action {
    RunOnCpu,
    RunOnGpu(Gpu),
    /// Print its CUDA source, and to stderr its layouts.
    Emit(Arch),
}

impl Action {
    fn from_options(options: &[&str]) -> Result<Self> {
        Ok(match options {
            [] | ["--device", "cpu"] => Self::RunOnCpu,
            ["--device", "cuda"] => Self::RunOnGpu(Gpu::new(0)?),
            ["--emit", "sm_90a"] => Self::Emit(Arch::Sm90a),
            ["--emit", "sm_80"] => Self::Emit(Arch::Sm80),
            _ => return Err("the options are --device cpu, --device cuda, --emit sm_90a and --emit sm_80".into()),
        })
    }

    /// Whether kernels run, so that there are results.
    pub fn runs(&self) -> bool {
        !matches!(self, Self::Emit(_))
    }

    /// Each target has its own instance of the kernel's function, since each is fastest with its own tile sizes.
    pub fn launch<OnCpu, OnGpu>(
        &self,
        on_cpu: impl Function<OnCpu>,
        on_gpu: impl Function<OnGpu>,
        arguments: impl Arguments<OnCpu, Cpu> + Arguments<OnGpu, Gpu>,
    ) -> Result {
        match self {
            Self::RunOnCpu => Kernel::new(on_cpu)?.run(&Cpu::new(), arguments)?,
            Self::RunOnGpu(gpu) => Kernel::new(on_gpu)?.run(gpu, arguments)?,
            Self::Emit(arch) => {
                let emitted = Kernel::new(on_gpu)?.emit(*arch, arguments)?;
                print!("{}", emitted.source);
                eprintln!("{emitted}");
            }
        }
        Ok(())
    }

    /// Compares each result with `expected` of its index, if there are results.
    pub fn verify<E: Copy + Into<f64>>(
        &self,
        name: &str,
        results: &[E],
        Tolerance { relative, absolute }: Tolerance,
        expected: impl Fn(usize) -> f64,
    ) -> Result {
        if !self.runs() {
            return Ok(());
        }
        for (index, &result) in results.iter().enumerate() {
            let (result, expected) = (result.into(), expected(index));
            let is_close = (result - expected).abs() <= relative * expected.abs() + absolute;
            if !is_close {
                return Err(format!("{name}: element {index} is {result}, and should be {expected}").into());
            }
        }
        println!("{name}: all {} results are right", results.len());
        Ok(())
    }
}

/// A result may be off by `relative` times its value, plus `absolute`.
#[derive(Clone, Copy)]
pub struct Tolerance {
    pub relative: f64,
    pub absolute: f64,
}

/// Numbers from -1 to 1, which are the same for the same seed.
pub fn random(count: usize, seed: u64) -> impl Iterator<Item = f32> {
    let mut generator = SmallRng::seed_from_u64(seed);
    (0..count).map(move |_| generator.random_range(-1.0..1.0))
}

/// Runs `example` as the command line says.
pub fn main(example: fn(&Action) -> Result) -> ExitCode {
    let options: Vec<_> = std::env::args_os().skip(1).map(|option| option.to_string_lossy().into_owned()).collect();
    let options: Vec<_> = options.iter().flat_map(|option| option.split('=')).collect();
    match Action::from_options(&options).and_then(|action| example(&action)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

#[test]
fn is_right_on_the_cpu() -> Result {
    crate::example(&Action::from_options(&[])?)
}

#[test]
fn emits_cuda() -> Result {
    ["sm_90a", "sm_80"].into_iter().try_for_each(|arch| crate::example(&Action::from_options(&["--emit", arch])?))
}

#[test]
#[ignore = "needs a GPU"]
fn is_right_with_gpu() -> Result {
    crate::example(&Action::from_options(&["--device", "cuda"])?)?;
    crate::example(&Action::RunOnGpu(Gpu::new(0)?.with_arch(Arch::Sm80)?))
}

#[test]
fn a_wrong_result_or_a_nan_fails() {
    let verify =
        |result: f32| Action::RunOnCpu.verify("one", &[result], Tolerance { relative: 0.1, absolute: 0.0 }, |_| 1.0);
    assert!(verify(1.05).is_ok() && verify(1.2).is_err() && verify(f32::NAN).is_err());
}
