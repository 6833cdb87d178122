//! The operations against their definitions in `f64`: on the CPU, on a GPU, and as far as their CUDA source without one.

mod attention;
mod buffer;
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
                crate::with_gpu::gpus().iter().for_each(super::$test);
            })*
        }
    };
}
use on_each_target;

#[cfg(feature = "cuda")]
mod emitted {
    use layout_kernel::erased::Emitter;

    use super::*;

    impl Device for Emitter {
        const COMPUTES: bool = false;
    }

    fn compiles(cases: fn(&Emitter), least_kernels: usize) {
        for arch in [Arch::Sm90a, Arch::Sm80] {
            let emitter = Emitter::new(arch);
            cases(&emitter);
            let kernels = emitter.take();
            assert!(kernels.len() >= least_kernels, "only {} kernels for {arch:?}", kernels.len());
            assert!(kernels.iter().all(|kernel| kernel.source.contains("__global__")));
        }
    }

    #[test]
    fn each_tile_of_attention() {
        compiles(attention::head_sizes, 10);
    }

    #[test]
    fn each_option_of_attention() {
        compiles(attention::each_option, 20);
    }

    #[test]
    fn softmax_and_norms() {
        compiles(rows::lengths, 20);
        compiles(rows::options, 20);
    }

    #[test]
    fn rotary_embeddings() {
        compiles(rotary::pairings, 20);
    }
}
