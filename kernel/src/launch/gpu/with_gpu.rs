//! Launches on a GPU: streams, graphs, raw pointers, tuning and refusals. They must run one at a time, because waiting for
//! the whole context would break the capture of a graph.

use std::ptr;

use cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use cudarc::driver::{CudaContext, CudaGraph, CudaSlice, DevicePtr};

use crate::Error;
use crate::prelude::*;

const LEN: usize = 100_003;

fn add(y: Out<i32, 1, 1024>, x: In<i32>) {
    y.store(y.load() + x.tile_under(y));
}

/// Adds 1, and takes milliseconds over it if `steps` is in the millions.
fn count_slowly(y: Out<i32, 1, 1024>, steps: Index) {
    let start = y.load();
    let mixed = range(0, steps).fold(start, |x, step| (x * 5 + step) ^ (x >> 3));
    // No compiler can tell that this never holds.
    y.store(start + 1 + mixed.eq(0x5eed_1234).cast::<i32>());
}

fn linear(y: Out<f32, 128, 128>, a: In<f16>, w: In<f16>) {
    let [i, j, _] = y.position();
    let steps = range(0, a.columns().div_ceil(64));
    let (a, w) = (a.tiles::<128, 64>(0), w.tiles::<128, 64>(0));
    y.store(steps.fold(y.load(), |sums, k| a.load(i, k).mma(w.load(j, k).t(), sums)));
}

fn input(buffer: &CudaSlice<i32>) -> DeviceTensor<'_, i32, impl Layout + use<>> {
    DeviceTensor::new(buffer.as_view(), layout!({buffer.len()}:1)).unwrap()
}

fn output(buffer: &mut CudaSlice<i32>) -> DeviceTensorMut<'_, i32, impl Layout + use<>> {
    let len = buffer.len();
    DeviceTensorMut::new(buffer.as_view_mut(), layout!({len}:1)).unwrap()
}

fn is_all(gpu: &Gpu, buffer: &CudaSlice<i32>, expected: i32) -> bool {
    gpu.stream().clone_dtoh(buffer).unwrap().iter().all(|&element| element == expected)
}

/// A GPU on a new stream, whose buffers no event orders.
fn untracked() -> Result<Gpu, Error> {
    let gpu = Gpu::new(0)?;
    // SAFETY: the tests use each buffer of this `CudaContext` on one stream, or order the streams themselves.
    unsafe { gpu.context().disable_event_tracking() };
    gpu.with_stream(gpu.context().new_stream()?)
}

fn capture(gpu: &Gpu, launches: impl FnOnce() -> Result<(), Error>) -> Result<CudaGraph, Error> {
    gpu.stream().begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)?;
    let launched = launches();
    let graph = gpu.stream().end_capture(CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH);
    launched.and(Ok(graph?.expect("the stream was capturing")))
}

#[test]
#[ignore = "needs a GPU"]
fn host_views_keep_their_gaps() -> Result<(), Error> {
    let (gpu, kernel) = (Gpu::new(0)?, Kernel::new(add)?);
    let x: Vec<_> = (0..40).collect();
    for gpu in [gpu.with_arch(Arch::Sm80)?, gpu] {
        for pitch in [9_usize, 100] {
            let mut y = vec![1000; 5 * pitch];
            let backwards = View::with_origin(&x, 39, layout!((5, 8):(-8, -1)))?;
            kernel.run(&gpu, (ViewMut::new(&mut y, layout!((5, 8):({pitch}, 1)))?, backwards))?;
            let expected = |(row, column)| if column < 8 { 1039 - (8 * row + column) as i32 } else { 1000 };
            assert_eq!(y, (0..5 * pitch).map(|at| expected((at / pitch, at % pitch))).collect::<Vec<_>>());
        }
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn device_tensors_take_any_layout_and_mix_with_host_views() -> Result<(), Error> {
    let (gpu, kernel) = (Gpu::new(0)?, Kernel::new(add)?);
    let (x, mut y) = (gpu.stream().clone_htod(&[1, 2, 3, 4])?, gpu.stream().alloc_zeros::<i32>(11)?);
    let mut odd = DeviceTensorMut::with_origin(y.as_view_mut(), 1, layout!((1, (3, 3)):(0, (3, 1))))?;
    let signal = DeviceTensor::with_origin(x.as_view(), 3, layout!((3, 1):(-1, 1)))?;
    let windows = Masked::new(signal, layout!(ArithTuple(-1, 0) o (1, (3, 3)):(1@1, (1@0, 1@0))))?;
    kernel.run(&gpu, (&mut odd, &windows))?;
    kernel.run(&gpu, (&mut odd, View::new(&[10], layout!(9:0))?))?;
    let mut on_host = [100; 9];
    kernel.run(&gpu, (ViewMut::new(&mut on_host, layout!(9:1))?, odd.as_tensor()))?;
    assert_eq!(on_host, [110, 114, 113, 114, 113, 112, 113, 112, 110]);
    assert_eq!(gpu.stream().clone_dtoh(&y)?, [0, 10, 14, 13, 14, 13, 12, 13, 12, 10, 0]);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn streams_wait_for_each_others_uses_of_a_buffer() -> Result<(), Error> {
    let gpu = Gpu::new(0)?;
    let [first, second] = [0, 1].map(|_| gpu.with_stream(gpu.context().new_stream().unwrap()).unwrap());
    let (slow, add) = (Kernel::new(count_slowly)?, Kernel::new(add)?);
    let (mut x, mut y) = (gpu.stream().alloc_zeros(LEN)?, gpu.stream().alloc_zeros(LEN)?);
    add.prepare(&gpu, (output(&mut y), input(&x)))?;
    for _ in 0..3 {
        slow.run(&first, (output(&mut x), 1_000_000))?;
        add.run(&second, (output(&mut y), input(&x)))?;
    }
    assert!(is_all(&gpu, &y, 1 + 2 + 3));
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_quick_read_of_a_buffer_does_not_hide_a_slow_one() -> Result<(), Error> {
    let gpu = Gpu::new(0)?;
    let [first, second, third] = [0, 1, 2].map(|_| gpu.with_stream(gpu.context().new_stream().unwrap()).unwrap());
    let read_late = Kernel::new(|y: Out<i32, 1, 1024>, x: In<i32>, steps: Index| {
        let mixed = range(0, steps).fold(y.load(), |x, step| (x * 5 + step) ^ (x >> 3));
        y.store(x.get(0, mixed.eq(0x5eed_1234).cast::<i32>(), 0));
    })?;
    let add = Kernel::new(add)?;
    let (mut x, mut late) = (gpu.stream().clone_htod(&[1; 1024])?, first.stream().alloc_zeros(1024)?);
    let mut early = second.stream().alloc_zeros(1024)?;
    add.prepare(&gpu, (output(&mut early), input(&x)))?;

    read_late.run(&first, (output(&mut late), input(&x), 10_000_000))?;
    add.run(&second, (output(&mut early), input(&x)))?;
    third.stream().memset_zeros(&mut x)?;
    assert!(is_all(&first, &late, 1) && is_all(&second, &early, 1));
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn raw_pointers_follow_their_own_stream() -> Result<(), Error> {
    let framework = untracked()?;
    let (slow, add) = (Kernel::new(count_slowly)?, Kernel::new(add)?);
    let (mut x, y) = (framework.stream().alloc_zeros(LEN)?, framework.stream().alloc_zeros::<i32>(LEN)?);
    let pointer =
        |buffer: &CudaSlice<i32>| ptr::without_provenance_mut(buffer.device_ptr(framework.stream()).0 as usize);
    let (x_pointer, y_pointer, all) = (pointer(&x), pointer(&y), layout!({LEN}:1));

    // SAFETY: the stream is of the primary context, and `framework` outlives its uses.
    let same_stream = unsafe { Gpu::new(0)?.with_raw_stream(framework.stream().cu_stream().cast()) };
    let other_stream = same_stream.with_stream(same_stream.context().new_stream()?)?;
    let stream = same_stream.stream();
    for gpu in [&same_stream, &other_stream, &other_stream] {
        slow.run(&framework, (output(&mut x), 1_000_000))?;
        // SAFETY: the buffers are distinct, and otherwise used only on `stream`.
        let (mut y, x) = unsafe {
            (
                DeviceTensorMut::from_raw_parts(y_pointer, all, stream)?,
                DeviceTensor::from_raw_parts(x_pointer, all, stream)?,
            )
        };
        add.run(gpu, (&mut y, x))?;
        slow.run(gpu, (y, 1_000_000))?;
    }
    assert!(is_all(&framework, &y, 1 + 2 + 3 + 3));

    // SAFETY: each is refused.
    unsafe {
        assert!(DeviceTensor::<i32, _>::from_raw_parts(ptr::null(), all, stream).is_err());
        assert!(DeviceTensor::<i32, _>::from_raw_parts(x_pointer.wrapping_byte_add(2), all, stream).is_err());
        assert!(DeviceTensorMut::<i32, _>::from_raw_parts(y_pointer, layout!({LEN}:0), stream).is_err());
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_graph_keeps_its_order_and_outlives_the_kernel_and_the_gpu() -> Result<(), Error> {
    let owner = untracked()?;
    let (mut x, mut y) = (owner.stream().clone_htod(&vec![1; LEN])?, owner.stream().alloc_zeros(LEN)?);
    let graph = {
        let (gpu, kernel) =
            (Gpu::from_context(owner.context().clone())?.with_stream(owner.stream().clone())?, Kernel::new(add)?);
        kernel.prepare(&gpu, (output(&mut y), input(&x)))?;
        capture(&gpu, || {
            for _ in 0..3 {
                kernel.run(&gpu, (output(&mut y), input(&x)))?;
                kernel.run(&gpu, (output(&mut x), input(&y)))?;
            }
            Ok(())
        })?
    };
    assert!(is_all(&owner, &y, 0));
    (0..2).try_for_each(|_| graph.launch())?;
    // The twelfth and thirteenth Fibonacci numbers.
    assert!(is_all(&owner, &y, 144) && is_all(&owner, &x, 233));
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_capture_survives_the_refusal_of_host_views_and_of_tuning() -> Result<(), Error> {
    let (gpu, kernel) = (untracked()?, Kernel::new(add)?);
    let (x, mut y) = (gpu.stream().clone_htod(&[1; 4])?, gpu.stream().alloc_zeros(4)?);
    kernel.prepare(&gpu, (output(&mut y), input(&x)))?;
    let mut refusals = Vec::new();
    let graph = capture(&gpu, || {
        refusals.extend(kernel.run(&gpu, (output(&mut y), View::new(&[1; 4], layout!(4:1))?)).err());
        refusals.extend(kernel.tune(&gpu, (output(&mut y), input(&x))).err());
        kernel.run(&gpu, (output(&mut y), input(&x)))
    })?;
    assert_eq!(refusals.iter().filter(|refusal| refusal.to_string().contains("graph cannot capture")).count(), 2);
    graph.launch()?;
    assert!(is_all(&gpu, &y, 1));
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn tuning_leaves_the_outputs_and_keeps_the_users_choices() -> Result<(), Error> {
    const SIZE: usize = 520;
    let (gpu, square) = (Gpu::new(0)?, layout!(({SIZE}, {SIZE}):({SIZE}, 1)));
    let kernel = Kernel::new(linear)?.with_schedule(Schedule::new().stages(3).persistent(false));
    let ones = gpu.stream().clone_htod(&vec![f16::ONE; SIZE * SIZE])?;
    let (mut on_host, mut on_device) = (vec![7.0; SIZE * SIZE], gpu.stream().clone_htod(&vec![7.0; SIZE * SIZE])?);
    let (a, mut y) =
        (DeviceTensor::new(ones.as_view(), square)?, DeviceTensorMut::new(on_device.as_view_mut(), square)?);

    let best = kernel.tune(&gpu, (&mut y, &a, &a))?;
    assert_eq!((best.stages, best.persistent), (Some(3), Some(false)));
    let impossible = Schedule::new().warps(33);
    assert_eq!(kernel.tune_among(&gpu, &[impossible, best], (ViewMut::new(&mut on_host, square)?, &a, &a))?, best);
    assert!(kernel.tune_among(&gpu, &[impossible], (&mut y, &a, &a)).is_err());
    assert!(kernel.tune_among(&gpu, &[], (&mut y, &a, &a)).is_err());
    assert!(on_host.iter().all(|&element| element == 7.0));

    kernel.with_schedule(best).run(&gpu, (y, &a, &a))?;
    assert!(gpu.stream().clone_dtoh(&on_device)?.iter().all(|&element| element == 7.0 + SIZE as f32));
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn refusals_leave_the_outputs_untouched() -> Result<(), Error> {
    let (gpu, kernel) = (Gpu::new(0)?, Kernel::new(add)?);
    let (ones, mut y, mut on_host) = (gpu.stream().clone_htod(&[1; 8])?, gpu.stream().alloc_zeros(8)?, [0; 8]);
    let assert_refused = |result: Result<(), Error>, reason: &str| {
        let refusal = result.unwrap_err().to_string();
        assert!(refusal.contains(reason), "{refusal}");
    };

    assert!(DeviceTensor::new(ones.as_view(), layout!(9:1)).is_err());
    assert!(DeviceTensorMut::new(y.as_view_mut(), layout!((2, 2):(1, 1))).is_err());
    let shorter = DeviceTensor::new(ones.as_view(), layout!(7:1))?;
    assert_refused(kernel.run(&gpu, (output(&mut y), &shorter)), "7 columns");
    assert_refused(kernel.run(&gpu, (ViewMut::new(&mut on_host, layout!(8:1))?, &shorter)), "7 columns");
    let impossible = kernel.with_schedule(Schedule::new().warps(33));
    assert_refused(impossible.run(&gpu, (ViewMut::new(&mut on_host, layout!(8:1))?, input(&ones))), "warps");

    let twin = CudaContext::new(0)?;
    let untied = twin.new_stream()?.clone_htod(&[1; 8])?;
    assert_refused(kernel.run(&gpu, (output(&mut y), input(&untied))), "two `CudaContext`s");
    assert!(is_all(&gpu, &y, 0) && on_host == [0; 8]);

    // Nothing is launched for an empty output.
    let mut empty = gpu.stream().null()?;
    kernel.run(&gpu, (output(&mut empty), View::new(&[0; 0], layout!(0:1))?))
}

/// cudarc declares `cuCtxCreate` differently for each version of CUDA.
#[cfg(all(feature = "cuda-any-toolkit", unix))]
#[test]
#[ignore = "needs a GPU"]
fn a_tensor_or_a_stream_of_another_context_is_refused() -> Result<(), Error> {
    let (gpu, kernel) = (Gpu::new(0)?, Kernel::new(add)?);
    let device = gpu.context().cu_device();
    let mut raw = ptr::null_mut();
    // SAFETY: the driver is loaded, and the new context is handed over to cudarc.
    let other = unsafe {
        cudarc::driver::sys::cuCtxCreate_v4(&mut raw, ptr::null_mut(), 0, device).result()?;
        CudaContext::from_raw_context(0, device, raw)?
    };
    let (x, mut y) = (other.default_stream().clone_htod(&[1; 8])?, gpu.stream().alloc_zeros(8)?);
    let refusal = kernel.run(&gpu, (output(&mut y), input(&x))).unwrap_err().to_string();
    assert!(refusal.starts_with("argument 2 belongs to another CUDA context"), "{refusal}");
    assert!(gpu.with_stream(other.default_stream()).is_err());
    assert!(is_all(&gpu, &y, 0));
    Ok(())
}
