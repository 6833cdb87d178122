//! One suite for every target of the kernel language.
//!
//! A case (`case.rs`) is a program with its arguments: a seeded random one (`random/`), or a kernel in the public language
//! (`written/`). `reference/` says what it must compute. `suite.rs` says how to run one case alone, or more seeds.

mod case;
mod coverage;
#[cfg(all(feature = "cuda", target_os = "linux"))]
pub(crate) mod emulator;
mod of_the_suite;
mod on_cpu;
#[cfg(feature = "cuda")]
mod on_cuda;
mod random;
mod reference;
mod suite;
mod tensor;
mod written;
