//! Every kind of kernel becomes CUDA source for each architecture, with no GPU.

use layout_kernel::Emitted;
use layout_kernel::erased::Emitter;
use layout_nn::prelude::*;

use crate::attention::case::{Case, Keys};
use crate::{Device, attention, rotary, rows};

const ARCHS: [Arch; 2] = [Arch::Sm90a, Arch::Sm80];

impl Device for Emitter {
    const COMPUTES: bool = false;
}

/// The kernel of each launch of the cases.
fn kernels(cases: fn(&Emitter), arch: Arch) -> Vec<Emitted> {
    let emitter = Emitter::new(arch);
    cases(&emitter);
    emitter.take()
}

fn assert_emitted(cases: fn(&Emitter), least_kernels: usize) {
    for arch in ARCHS {
        let kernels = kernels(cases, arch);
        assert!(kernels.len() >= least_kernels, "only {} kernels for {arch:?}", kernels.len());
        assert!(kernels.iter().all(|kernel| kernel.source.contains("__global__")));
    }
}

#[test]
fn each_tile_of_attention() {
    assert_emitted(attention::head_sizes, 10);
}

#[test]
fn each_option_of_attention() {
    assert_emitted(attention::each_option, 27);
}

#[test]
fn attention_in_any_order_of_memory() {
    assert_emitted(attention::any_order_of_memory, 36);
}

#[test]
fn decoding_on_hopper_has_three_stages() {
    let decode = |emitter: &Emitter| {
        for (size, keys) in [(64, Keys::Dense), (128, Keys::Dense), (128, Keys::Paged(256)), (128, Keys::Paged(16))] {
            Case { head_size: size, value_size: size, group: 4, keys, ..Case::new(&[(1, 9)]) }.check::<bf16>(emitter);
        }
    };
    let schedules: Vec<_> = kernels(decode, Arch::Sm90a).iter().map(|kernel| kernel.schedule.to_string()).collect();
    assert_eq!(schedules.iter().filter(|schedule| schedule.contains("stages(3)")).count(), 4, "{schedules:#?}");
}

#[test]
fn splits_of_attention() {
    assert_emitted(attention::split_keys_in_the_chosen_tiles, 6);
}

#[test]
fn softmax_and_norms() {
    assert_emitted(rows::lengths, 20);
    assert_emitted(rows::options, 20);
}

#[test]
fn rotary_embeddings() {
    assert_emitted(rotary::pairings, 20);
}

mod with_nvrtc {
    use layout_kernel::cuda::runtime::{Code, Nvrtc};

    use super::*;

    /// NVRTC is slow, so this takes every `step`th kernel, and other ones for each architecture.
    fn compile(step: usize) {
        #[expect(unsafe_code)]
        // SAFETY: these are the names of NVRTC's files.
        let open = |file| unsafe { Nvrtc::open(file) }.unwrap();
        let nvrtc = ["libnvrtc.so.13", "libnvrtc.so.12"].into_iter().find_map(open).expect("NVRTC is on the path");
        for (first, (arch, capability)) in ARCHS.into_iter().zip([90, 80]).enumerate() {
            let all = [attention::each_option, attention::head_sizes, rows::options, rotary::pairings];
            for kernel in all.into_iter().flat_map(|cases| kernels(cases, arch)).skip(first % step).step_by(step) {
                let compiled = nvrtc.compile(&kernel.source, Code::Cubin(capability));
                assert!(!compiled.unwrap_or_else(|log| panic!("{log}\n{}", kernel.source)).image.is_empty());
            }
        }
    }

    #[test]
    #[ignore = "needs NVRTC"]
    fn some_kernels_compile() {
        compile(15);
    }

    #[test]
    #[ignore = "needs NVRTC"]
    fn kernels_compile_exhaustively() {
        compile(1);
    }
}
