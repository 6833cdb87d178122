//! Our GPU product against cuBLASLt: its first choice of kernel, and the best of its first eight.
//!
//! Power limits a GPU's speed within tens of milliseconds. So each time is that of a CUDA graph of about 1.5 ms,
//! replayed once to warm up after 20 ms of rest. Both sides get the same normally distributed inputs.

#![allow(unsafe_code)]

use std::ffi::c_void;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use cudarc::cublaslt::{result as lt, sys};
use cudarc::driver::sys::{CUevent_flags, CUgraphInstantiate_flags, CUstreamCaptureMode};
use cudarc::driver::{CudaGraph, CudaSlice, CudaStream, DevicePtr};
use layout_benchmarks::{interleave, normal};
use layout_gemm::cuda::{DeviceView, DeviceViewMut, Gpu, Multiply};
use layout_gemm::{Gemm, bf16, f16, layout};

const SHAPES: [[usize; 3]; 3] = [[4096, 4096, 4096], [8192, 8192, 8192], [4095, 4097, 4093]];
const ROUNDS: usize = 21;
const PEER_CHOICES: usize = 8;
const PEER_WORKSPACE: usize = 32 << 20;
/// The work in one graph.
const GRAPH_FLOPS: f64 = 1.1e12;

/// cuBLASLt's row-major product. Its handles live until the process ends.
struct Peer {
    handle: sys::cublasLtHandle_t,
    operation: sys::cublasLtMatmulDesc_t,
    /// Of B, A and C: column-major, it computes the transpose.
    layouts: [sys::cublasLtMatrixLayout_t; 3],
    choices: Vec<sys::cublasLtMatmulHeuristicResult_t>,
    workspace: CudaSlice<u8>,
}

impl Peer {
    fn new(stream: &Arc<CudaStream>, element: sys::cudaDataType, [m, n, k]: [usize; 3]) -> Result<Self> {
        let (handle, preference) = (lt::create_handle()?, lt::create_matmul_pref()?);
        let operation =
            lt::create_matmul_desc(sys::cublasComputeType_t::CUBLAS_COMPUTE_32F, sys::cudaDataType::CUDA_R_32F)?;
        let layout =
            |rows: usize, columns: usize| lt::create_matrix_layout(element, rows as u64, columns as u64, rows as i64);
        let layouts @ [b, a, c] = [layout(n, k)?, layout(k, m)?, layout(n, m)?];
        let (mut choices, mut found) = (Vec::with_capacity(PEER_CHOICES), 0);
        // SAFETY: the handles were just made, the attribute is a `usize`, and cuBLASLt fills `found` of the choices.
        unsafe {
            let attribute = sys::cublasLtMatmulPreferenceAttributes_t::CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES;
            lt::set_matmul_pref_attribute(
                preference,
                attribute,
                std::ptr::from_ref(&PEER_WORKSPACE).cast(),
                size_of::<usize>(),
            )?;
            let room = PEER_CHOICES as i32;
            sys::cublasLtMatmulAlgoGetHeuristic(
                handle,
                operation,
                b,
                a,
                c,
                c,
                preference,
                room,
                choices.as_mut_ptr(),
                &mut found,
            )
            .result()?;
            choices.set_len(found as usize);
        }
        ensure!(!choices.is_empty(), "cuBLASLt has no kernel for {m}x{n}x{k}");
        Ok(Self { handle, operation, layouts, choices, workspace: stream.alloc_zeros(PEER_WORKSPACE)? })
    }

    fn launch<T>(&self, stream: &CudaStream, choice: usize, matrices: [&CudaSlice<T>; 3]) -> Result<()> {
        let [a, b, c] = matrices.map(|matrix| matrix.device_ptr(stream).0 as *mut c_void);
        let ([b_layout, a_layout, c_layout], workspace) =
            (self.layouts, self.workspace.device_ptr(stream).0 as *mut c_void);
        let [one, zero] = [&1.0_f32, &0.0].map(|scalar| std::ptr::from_ref(scalar).cast());
        let (algorithm, stream) = (&self.choices[choice].algo, stream.cu_stream().cast());
        // SAFETY: the buffers have the sizes that the layouts were made for.
        Ok(unsafe {
            lt::matmul(
                self.handle,
                self.operation,
                one,
                zero,
                b,
                b_layout,
                a,
                a_layout,
                c,
                c_layout,
                c,
                c_layout,
                algorithm,
                workspace,
                PEER_WORKSPACE,
                stream,
            )
        }?)
    }
}

fn capture(stream: &Arc<CudaStream>, launches: usize, mut launch: impl FnMut() -> Result<()>) -> Result<CudaGraph> {
    stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED)?;
    (0..launches).try_for_each(|_| launch())?;
    stream
        .end_capture(CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH)?
        .context("the graph is empty")
}

fn compare<T: Multiply + Into<f32>>(
    gpu: &Gpu,
    round: fn(f32) -> T,
    element: sys::cudaDataType,
    shape @ [m, n, k]: [usize; 3],
) -> Result<()> {
    let stream = gpu.context().new_stream()?;
    let upload = |count, seed| stream.clone_htod(&normal(count, seed).map(round).collect::<Vec<_>>());
    let poisoned = || stream.clone_htod(&vec![round(f32::NAN); m * n]);
    let (a, b, mut ours, theirs) = (upload(m * k, 1)?, upload(k * n, 2)?, poisoned()?, poisoned()?);
    let launches = (GRAPH_FLOPS / (2 * m * n * k) as f64).ceil() as usize;

    let left = DeviceView::new(a.as_view(), layout!(({m}, {k}):({k}, 1)))?;
    let right = DeviceView::new(b.as_view(), layout!(({k}, {n}):({n}, 1)))?;
    let mut result = DeviceViewMut::new(ours.as_view_mut(), layout!(({m}, {n}):({n}, 1)))?;
    let product = gpu.prepare(&Gemm::new(), &left, &right, &result)?;
    let mut workspace = stream.alloc_zeros(product.workspace_bytes())?;
    let mut graphs = vec![capture(&stream, launches, || {
        Ok(product.launch(&stream, &left, &right, &mut result, &mut workspace.as_view_mut())?)
    })?];
    let peer = Peer::new(&stream, element, shape)?;
    for choice in 0..peer.choices.len() {
        peer.launch(&stream, choice, [&a, &b, &theirs])?;
        graphs.push(capture(&stream, launches, || peer.launch(&stream, choice, [&a, &b, &theirs]))?);
    }

    graphs[..2].iter().try_for_each(CudaGraph::launch)?;
    let (found, wanted) = (stream.clone_dtoh(&ours)?, stream.clone_dtoh(&theirs)?);
    stream.synchronize()?;
    // They may differ by one rounding of the result, and by the order of an f32 sum whose terms are near 1.
    let differences =
        found.iter().zip(&wanted).map(|(&x, &y)| (x.into(), y.into())).filter(|(x, y): &(f32, f32)| x != y);
    let close = |(x, y): (f32, f32)| (x - y).abs() <= y.abs() / 128.0 + 8.0 * k as f32 * f32::EPSILON;
    ensure!(differences.clone().all(close), "the results differ at {m}x{n}x{k}");

    let event = || stream.record_event(Some(CUevent_flags::CU_EVENT_DEFAULT));
    let timings = interleave(graphs.len(), ROUNDS, |contestant| {
        std::thread::sleep(Duration::from_millis(20));
        graphs[contestant].launch()?;
        let start = event()?;
        graphs[contestant].launch()?;
        Ok(f64::from(start.elapsed_ms(&event()?)?) * 1e-3 / launches as f64)
    })?;
    let best = timings[1..].iter().min_by(|x, y| x.median().total_cmp(&y.median())).context("no peer")?;
    let [speed, peer_speed] = [0, 1].map(|contestant| timings[contestant].rate(2e-12 * (m * n * k) as f64));
    let (ratio, ratio_to_best) = (timings[0].speed_over(&timings[1]), timings[0].speed_over(best));
    let name = std::any::type_name::<T>().rsplit("::").next().unwrap_or_default();
    println!(
        "| {name} | {m}x{n}x{k} | {speed} | {peer_speed} | {ratio:.2} | {ratio_to_best:.2} | {} |",
        differences.count()
    );
    Ok(())
}

fn main() -> Result<()> {
    let gpu = Gpu::new(0)?;
    // SAFETY: each buffer is used on one stream only. The first call just loads NVIDIA's library.
    let version = unsafe {
        ensure!(
            sys::is_culib_present(),
            "cuBLASLt was not found: put the folder that holds libcublasLt on LD_LIBRARY_PATH"
        );
        gpu.context().disable_event_tracking();
        sys::cublasLtGetVersion()
    };
    println!("{}, cuBLASLt {version}, row-major\n", gpu.context().name()?);
    println!("| Type | M x N x K | TFLOP/s (spread) | cuBLASLt | Ratio | To its best of 8 | Elements that differ |");
    println!("|---|---|---|---|---|---|---|");
    SHAPES.into_iter().try_for_each(|shape| compare(&gpu, bf16::from_f32, sys::cudaDataType::CUDA_R_16BF, shape))?;
    SHAPES[..2].iter().try_for_each(|&shape| compare(&gpu, f16::from_f32, sys::cudaDataType::CUDA_R_16F, shape))
}
