//! The operations against their definitions in `f64`: on the CPU, on a GPU, and as far as their CUDA source without one.

mod attention;
mod buffer;
#[cfg(feature = "cuda")]
mod emitted;
mod refusals;
mod rotary;
mod rows;
#[cfg(feature = "cuda")]
mod with_gpu;

use layout_nn::Target;
use layout_nn::prelude::*;

/// A target of the tests.
trait Device: Target {
    /// Whether it writes results. If not, a case only has to be accepted.
    const COMPUTES: bool = true;
}

impl Device for Cpu {}

/// Makes a test of each function for each target.
macro_rules! on_each_target {
    ($($test:ident),* $(,)?) => {
        mod on_cpu {
            $(#[test]
            fn $test() {
                super::$test(&layout_nn::prelude::Cpu::new());
            })*
        }

        #[cfg(feature = "cuda")]
        mod with_gpu {
            $(#[test]
            #[ignore = "needs a GPU"]
            fn $test() {
                // Compiling takes most of the time, so each architecture gets a thread.
                let gpus = crate::with_gpu::gpus();
                std::thread::scope(|scope| gpus.iter().for_each(|gpu| _ = scope.spawn(move || super::$test(gpu))));
            })*
        }
    };
}
use on_each_target;

#[test]
fn the_core_has_under_60_lines_of_code() {
    let lines = include_str!("../../src/attention/core.rs").lines().map(str::trim);
    assert!(lines.filter(|line| !line.is_empty() && !line.starts_with("//")).count() < 60);
}

#[test]
fn the_manual_quotes_the_core_as_it_is() {
    let core: Vec<_> = include_str!("../../src/attention/core.rs").lines().map(str::trim).collect();
    let quotes: Vec<_> = include_str!("../../../docs/nn.md").split("```rust,ignore").skip(1).collect();
    assert!(!quotes.is_empty());
    for quote in quotes {
        let lines: Vec<_> = quote.lines().skip(1).take_while(|&line| line != "```").map(str::trim).collect();
        assert!(core.windows(lines.len()).any(|window| window == lines), "the core no longer has {lines:#?}");
    }
}
