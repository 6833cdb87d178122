//! What only a GPU has: device tensors, and graphs.

use layout_kernel::cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use layout_nn::prelude::*;
use layout_nn::{Error, WORKSPACE_LEN};

use crate::Device;
use crate::attention::case::{Case, Keys};
use crate::buffer::matrix;

impl Device for Gpu {}

/// The first GPU, with each set of instructions that it has.
pub fn gpus() -> Vec<Gpu> {
    let gpu = Gpu::new(0).unwrap();
    [Arch::Sm90a, Arch::Sm80].into_iter().filter_map(|arch| gpu.with_arch(arch).ok()).collect()
}

/// Sizes that would take too long on a CPU in a debug build: many steps of each loop, and many tiles.
#[test]
#[ignore = "needs a GPU"]
fn long_sequences() {
    let case = |size, lengths: &[_]| Case { head_size: size, value_size: size, group: 2, ..Case::new(lengths) };
    let ragged = [(150, 700), (1, 300), (130, 130)];
    let cases = [
        Case { causal: true, ..case(64, &[(520, 520)]) },
        Case { window: Some((400, 0)), ..case(128, &[(200, 900)]) },
        case(256, &[(130, 450)]),
        Case { causal: true, packs_queries: true, keys: Keys::Packed, ..case(64, &ragged) },
        Case { causal: true, packs_queries: true, keys: Keys::Paged(128), ..case(64, &ragged) },
        Case { key_heads: 2, group: 4, keys: Keys::Paged(64), ..case(128, &[(1, 4100), (1, 777)]) },
    ];
    for case in cases {
        let inputs = case.inputs::<bf16>();
        for gpu in gpus() {
            let outputs = case.run(&gpu, &inputs);
            case.compare(&inputs, &outputs);
            assert_eq!(case.run(&gpu, &inputs).out.data, outputs.out.data);
        }
    }
}

/// The lengths change between replays, as in decoding.
#[test]
#[ignore = "needs a GPU"]
fn a_graph_captures_decoding() -> Result<(), Error> {
    let gpu = Gpu::new(0)?;
    #[expect(unsafe_code)]
    // SAFETY: one stream uses every buffer.
    unsafe {
        gpu.context().disable_event_tracking();
    }
    let gpu = gpu.with_stream(gpu.context().new_stream()?)?;
    let stream = gpu.stream();
    let case =
        Case { keys: Keys::Cached, key_heads: 2, group: 4, has_log_sum_exp: false, ..Case::new(&[(1, 2000); 2]) };
    let mut inputs = case.inputs::<bf16>();
    let mut outputs = case.outputs(&inputs);
    let [q, k, v] = [&inputs.q, &inputs.k, &inputs.v].map(|x| (stream.clone_htod(&x.data).unwrap(), x.layout()));
    let [q, k, v] = [&q, &k, &v].map(|(buffer, layout)| DeviceTensor::new(buffer.as_view(), *layout).unwrap());
    let (mut out, mut lengths) = (stream.clone_htod(&outputs.out.data)?, stream.clone_htod(&inputs.key_lengths)?);
    let mut workspace = stream.alloc_zeros(WORKSPACE_LEN)?;

    for has_workspace in [true, false] {
        let mut decode = || {
            let mut call = Attention::new().key_lengths(DeviceTensor::new(lengths.as_view(), layout!(2:1))?);
            if has_workspace {
                call = call.workspace(DeviceTensorMut::new(workspace.as_view_mut(), layout!({WORKSPACE_LEN}:1))?);
            }
            call.run(&gpu, DeviceTensorMut::new(out.as_view_mut(), outputs.out.layout())?, &q, &k, &v)
        };
        decode()?;
        stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)?;
        decode()?;
        let flags = CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
        let graph = stream.end_capture(flags)?.expect("a call was captured");
        for key_lengths in [[1, 700], [2000, 0]] {
            inputs.key_lengths = key_lengths.into();
            stream.memcpy_htod(&key_lengths, &mut lengths)?;
            graph.launch()?;
            outputs.out.data = stream.clone_dtoh(&out)?;
            case.compare(&inputs, &outputs);
        }
    }
    Ok(())
}

/// The two outputs of rotary embeddings then lie in one buffer.
#[test]
#[ignore = "needs a GPU"]
fn device_tensors_are_updated_in_place() -> Result<(), Error> {
    let gpu = Gpu::new(0)?;
    let mut buffer = gpu.stream().clone_htod(&[1.0_f32, 1.0, 7.0, 7.0])?;
    let mut x = DeviceTensorMut::new(buffer.as_view_mut(), layout!(4:1))?;
    Rotary::new(Pairing::Halves, matrix(&[0.0_f32; 2], 1, 2), matrix(&[1.0; 2], 1, 2)).run_in_place(&gpu, &mut x)?;
    Norm::rms(0.0).run_in_place(&gpu, x)?;
    let found = gpu.stream().clone_dtoh(&buffer)?;
    assert!(
        found.iter().zip([-1.4, -1.4, 0.2, 0.2]).all(|(found, expected)| (found - expected).abs() < 1e-6),
        "{found:?}"
    );
    Ok(())
}
