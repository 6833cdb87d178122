//! The public calls, and the faults that other libraries have had.

use std::sync::Arc;
use std::thread;

use cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use cudarc::driver::{CudaSlice, CudaStream, DeviceRepr};
use half::{bf16, f16};
use layout_types::prelude::*;
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use super::GPU;
use crate::cuda::select::settings::Settings;
use crate::cuda::{Arch, DeviceView, DeviceViewMut, Element, F8E4M3, Gpu, Multiply, Plan};
use crate::{Error, Gemm};

fn row_major(rows: usize, columns: usize) -> impl Layout {
    make_ordered_layout((rows, columns), LayoutRight)
}

fn upload<T: DeviceRepr>(data: &[T]) -> CudaSlice<T> {
    GPU.context().default_stream().clone_htod(data).unwrap()
}

/// `A * B` in a compact C of this layout.
fn multiply<T: Multiply<T, C>, C: Element>(
    gpu: &Gpu,
    a: &DeviceView<'_, T>,
    b: &DeviceView<'_, T>,
    c: impl Layout,
) -> Vec<C> {
    let (stream, mut result) = (gpu.context().default_stream(), upload(&vec![C::default(); c.size()]));
    gpu.run_on(&stream, &Gemm::new(), a, b, &mut DeviceViewMut::new(result.as_view_mut(), c).unwrap()).unwrap();
    stream.clone_dtoh(&result).unwrap()
}

/// `A[i][p] = left(i, p)` times `B[p][j] = right(p, j)`, all row-major.
fn product<T: Multiply<T, C>, C: Element>(
    gpu: &Gpu,
    [m, n, k]: [usize; 3],
    left: impl Fn(usize, usize) -> T,
    right: impl Fn(usize, usize) -> T,
) -> Vec<C> {
    let a = upload(&(0..m * k).map(|index| left(index / k, index % k)).collect::<Vec<_>>());
    let b = upload(&(0..k * n).map(|index| right(index / n, index % n)).collect::<Vec<_>>());
    let (a, b) = (
        DeviceView::new(a.as_view(), row_major(m, k)).unwrap(),
        DeviceView::new(b.as_view(), row_major(k, n)).unwrap(),
    );
    multiply(gpu, &a, &b, row_major(m, n))
}

fn both_back_ends() -> [Gpu; 2] {
    [GPU.arch(), Arch::Sm80].map(|arch| GPU.with_arch(arch).unwrap())
}

#[test]
#[ignore = "needs a GPU"]
fn strides_may_be_negative_zero_or_meaningless() -> Result<(), Error> {
    let (p, steps) = (upload(&[1.0_f32, 2.0, 3.0, 4.0]), upload(&[1.0_f32, 0.0, 0.0, 1.0, 2.0, 0.0, 0.0, 2.0]));
    let view = |origin, rows: usize, stride: i64| {
        DeviceView::with_origin(p.as_view(), origin, layout!(({rows}, 2):({stride}, 1)))
    };
    let b = view(0, 2, 2)?;
    assert_eq!(multiply::<_, f32>(&GPU, &view(2, 2, -2)?, &b, row_major(2, 2)), [15.0, 22.0, 7.0, 10.0]);
    assert_eq!(multiply::<_, f32>(&GPU, &view(0, 2, 0)?, &b, row_major(2, 2)), [7.0, 10.0, 7.0, 10.0]);
    assert_eq!(multiply::<_, f32>(&GPU, &view(0, 1, 999)?, &b, row_major(1, 2)), [7.0, 10.0]);
    assert!(DeviceViewMut::new(upload(&[0.0_f32; 4]).as_view_mut(), layout!((2, 2):(0, 1))).is_err());

    let (repeated, batch) = (DeviceView::new(p.as_view(), layout!((2, 2, 2):(2, 1, 0)))?, layout!((2, 2, 2):(2, 1, 4)));
    let found = multiply::<_, f32>(&GPU, &repeated, &DeviceView::new(steps.as_view(), batch)?, batch);
    assert_eq!(found, [1.0, 2.0, 3.0, 4.0, 2.0, 4.0, 6.0, 8.0]);

    let (row, square) = (
        DeviceView::new(p.as_view(), layout!((1, 4):(999, 1)))?,
        DeviceView::new(p.as_view(), layout!((4, 1):(1, 77)))?,
    );
    let mut c = upload(&[0.0_f32]);
    assert_eq!(
        GPU.prepare(&Gemm::new(), &row, &square, &DeviceViewMut::new(c.as_view_mut(), row_major(1, 1))?)?
            .workspace_bytes(),
        0
    );
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn offsets_past_32_bits_are_reached() -> Result<(), Error> {
    const STRIDE: usize = 1 << 30;
    let stream = GPU.context().default_stream();
    let (mut long, two) = (stream.alloc_zeros::<f16>(2 * STRIDE + 1)?, upload(&[f16::from_f32(2.0)]));
    let (column, mut result) = (layout!((3, 1):({STRIDE}, 1)), stream.alloc_zeros::<f16>(2 * STRIDE + 1)?);
    for row in 0..3 {
        stream.memcpy_htod(&[f16::from_f32(row as f32 + 1.0)], &mut long.slice_mut(row * STRIDE..))?;
    }
    let (a, b) = (DeviceView::new(long.as_view(), column)?, DeviceView::new(two.as_view(), row_major(1, 1))?);
    for (gpu, alpha) in both_back_ends().iter().zip([1.0_f32, -1.0]) {
        gpu.run_on(&stream, &Gemm::new().alpha(alpha), &a, &b, &mut DeviceViewMut::new(result.as_view_mut(), column)?)?;
        let found =
            [0, 1, 2].map(|row| stream.clone_dtoh(&result.slice(row * STRIDE..=row * STRIDE)).unwrap()[0].to_f32());
        assert_eq!(found, [2.0 * alpha, 4.0 * alpha, 6.0 * alpha]);
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn odd_sizes_and_starts_follow_even_ones() -> Result<(), Error> {
    let ones = upload(&[f16::ONE; 64 * 64]);
    for (gpu, (origin, [m, n, k])) in both_back_ends()
        .iter()
        .flat_map(|gpu| [(0, [1, 64, 64]), (0, [1, 64, 47]), (1, [3, 5, 7])].map(|case| (gpu, case)))
    {
        let (a, b) = (
            DeviceView::with_origin(ones.as_view(), origin, row_major(m, k))?,
            DeviceView::new(ones.as_view(), row_major(k, n))?,
        );
        assert_eq!(multiply::<_, f16>(gpu, &a, &b, row_major(m, n)), vec![f16::from_f32(k as f32); m * n]);
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_batch_may_be_longer_than_a_grid_axis() -> Result<(), Error> {
    let (numbers, batch) = ((0..65_537).map(|i| i as f32).collect::<Vec<_>>(), layout!((1, 1, {65_537}):(1, 1, 1)));
    let (a, two) = (upload(&numbers), upload(&[2.0_f32]));
    let (a, b) = (DeviceView::new(a.as_view(), batch)?, DeviceView::new(two.as_view(), row_major(1, 1))?);
    assert!(multiply::<_, f32>(&GPU, &a, &b, batch).iter().zip(&numbers).all(|(found, i)| *found == 2.0 * i));
    // tf32 keeps 11 bits, rounded to the nearest.
    assert!(
        multiply::<_, f32>(&GPU.with_tf32(), &a, &b, batch)
            .iter()
            .zip(&numbers)
            .all(|(found, i)| (found - 2.0 * i).abs() <= i / 1024.0)
    );
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn f32_is_rounded_to_tf32_only_on_request() {
    let nearly_one = 1.0 + 3.0 / 4096.0;
    for gpu in both_back_ends() {
        let times_one = |gpu: &Gpu| product::<f32, f32>(gpu, [1, 1, 1], |_, _| nearly_one, |_, _| 1.0)[0];
        assert_eq!([times_one(&gpu), times_one(&gpu.with_tf32())], [nearly_one, 1.0 + 1.0 / 1024.0]);
    }
}

#[test]
#[ignore = "needs a GPU"]
fn sums_are_kept_in_32_bits() {
    for gpu in &both_back_ends() {
        assert_eq!(product::<_, f16>(gpu, [1, 8, 4100], |_, _| f16::ONE, |_, _| f16::ONE), [f16::from_f32(4100.0); 8]);
        let up_and_down = |_, p| f16::from_f32(if p < 4096 { 100.0 } else { -100.0 });
        assert_eq!(product::<_, f16>(gpu, [8, 8, 8192], up_and_down, |_, _| f16::ONE), [f16::ZERO; 64]);
        assert_eq!(product::<_, i32>(gpu, [2, 2, 100_000], |_, _| -128_i8, |_, _| 127), [-1_625_600_000; 4]);
    }
    // After 2^16, the tensor cores' own sums of FP8 would drop every 1. Only those that they sum together with it may go:
    // a stage of up to 256 terms for `wgmma`, and one instruction's 32 for `mma.sync`.
    let large_then_small = |p| F8E4M3::from_f32(if p == 0 { 256.0 } else { 1.0 });
    for gpu in &both_back_ends() {
        let terms_together = if gpu.arch() == Arch::Sm90a { 256.0 } else { 32.0 };
        let sums = product::<_, f32>(gpu, [2048, 2048, 1024], |_, p| large_then_small(p), |p, _| large_then_small(p));
        let allowed = 65_536.0 + 1024.0 - terms_together..=65_536.0 + 1023.0;
        assert!(sums.iter().all(|sum| allowed.contains(sum)), "{:?}: {}", gpu.arch(), sums[0]);
    }
}

/// What a GPU gets that is newer than NVRTC.
#[test]
#[ignore = "needs a Hopper GPU"]
fn every_type_multiplies_through_ptx() {
    fn check<T: Multiply<T, C>, C: Element + Into<f64>>(gpu: &Gpu, number: impl Fn(i8) -> T) {
        let left = |i: usize, p: usize| ((i + 3 * p) % 5) as i8 - 2;
        let right = |p: usize, j: usize| ((7 * p + j) % 3) as i8 - 1;
        // The odd sizes need copies, and the long K is split.
        let [m, n, k] = [33, 45, 4099];
        let found = product::<T, C>(gpu, [m, n, k], |i, p| number(left(i, p)), |p, j| number(right(p, j)));
        let wanted = (0..m * n).map(|at| (0..k).map(|p| f64::from(left(at / n, p) * right(p, at % n))).sum::<f64>());
        assert!(found.into_iter().map(C::into).eq(wanted), "{}", T::DTYPE);
    }

    for capability in [89, 90] {
        let mut gpu = Gpu::new(0).unwrap();
        Arc::get_mut(&mut gpu.kernels).unwrap().device.compile_to_ptx(capability);
        let gpu = gpu.with(Settings { arch: Arch::Sm80, capability, ..gpu.settings });
        check::<_, f32>(&gpu, bf16::from);
        check::<_, f32>(&gpu, f16::from);
        check::<_, f32>(&gpu, f32::from);
        check::<_, f32>(&gpu.with_tf32(), f32::from);
        check::<_, f64>(&gpu, f64::from);
        check::<_, i32>(&gpu, i8::from);
        check::<_, f32>(&gpu, |number| F8E4M3::from_f32(number.into()));
    }
}

#[test]
#[ignore = "needs a GPU"]
fn blocks_take_many_tiles_over_uneven_bands() {
    for (gpu, sizes @ [_, n, _]) in
        both_back_ends().iter().flat_map(|gpu| [[4300, 2056, 136], [2177, 3001, 70]].map(|sizes| (gpu, sizes)))
    {
        let c = product::<_, f16>(
            gpu,
            sizes,
            |i, p| f16::from(u8::from(p == i % 61)),
            |p, j| f16::from_f32(((7 * p + j) % 1013) as f32),
        );
        assert!(
            c.iter()
                .enumerate()
                .all(|(index, found)| found.to_f32() == ((7 * (index / n % 61) + index % n) % 1013) as f32)
        );
    }
}

#[test]
#[ignore = "needs a GPU"]
fn a_split_k_gives_the_same_bits_every_time() -> Result<(), Error> {
    let rng = &mut SmallRng::seed_from_u64(1);
    let data = upload(&(0..1 << 22).map(|_| bf16::from_f32(rng.random_range(-1.0..1.0))).collect::<Vec<_>>());
    let (a, b) = (
        DeviceView::new(data.as_view(), row_major(32, 1 << 17))?,
        DeviceView::new(data.as_view(), row_major(1 << 17, 32))?,
    );
    for gpu in &both_back_ends() {
        let tiling = gpu
            .prepare(
                &Gemm::new(),
                &a,
                &b,
                &DeviceViewMut::new(upload(&[0.0_f32; 1024]).as_view_mut(), row_major(32, 32))?,
            )?
            .tiling();
        assert!(tiling.to_string().contains("parts of K"), "{tiling}");
        let first = multiply::<_, f32>(gpu, &a, &b, row_major(32, 32));
        assert!((0..5).all(|_| multiply::<_, f32>(gpu, &a, &b, row_major(32, 32)) == first));
    }
    Ok(())
}

/// Each product reads the last one's result, although it may start before that one has ended.
#[test]
#[ignore = "needs a GPU"]
fn a_captured_chain_of_products_keeps_its_order() -> Result<(), Error> {
    const SIZE: usize = 520;
    let gpu = Gpu::new(0)?;
    #[expect(unsafe_code)]
    // SAFETY: all buffers of this `CudaContext` are used on one stream.
    unsafe {
        gpu.context().disable_event_tracking()
    };
    let (stream, square) = (gpu.context().new_stream()?, row_major(SIZE, SIZE));
    let matrix = |at: &dyn Fn(usize, usize) -> usize| {
        (0..SIZE * SIZE).map(|index| f16::from_f32(at(index / SIZE, index % SIZE) as f32)).collect::<Vec<_>>()
    };
    let rotation = stream.clone_htod(&matrix(&|i, p| usize::from(p == (i + 1) % SIZE)))?;
    let [mut from, mut to] = [0, 1].map(|_| stream.clone_htod(&matrix(&|i, j| i + j)).unwrap());
    let a = DeviceView::new(rotation.as_view(), square)?;
    let step = gpu.prepare(&Gemm::new(), &a, &a, &DeviceViewMut::new(to.as_view_mut(), square)?)?;
    let mut workspace = stream.alloc_zeros(step.workspace_bytes() + 1)?;
    stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)?;
    for turn in 0..10 {
        let (b, c) = (&DeviceView::new(from.as_view(), square)?, &mut DeviceViewMut::new(to.as_view_mut(), square)?);
        match turn % 2 {
            0 => step.launch(&stream, &a, b, c, &mut workspace.as_view_mut())?,
            _ => gpu.run_on(&stream, &Gemm::new(), &a, b, c)?,
        }
        std::mem::swap(&mut from, &mut to);
    }
    let graph = stream.end_capture(CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH)?.unwrap();
    (0..3).try_for_each(|_| graph.launch())?;
    assert!(stream.clone_dtoh(&from)? == matrix(&|i, j| (i + 30) % SIZE + j));
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn threads_share_a_gpu() {
    multiply_in_threads(|| GPU.context().new_stream().unwrap());
}

#[test]
#[ignore = "needs a GPU"]
fn per_thread_streams_share_a_gpu() {
    multiply_in_threads(|| GPU.context().per_thread_stream());
}

fn multiply_in_threads(own_stream: fn() -> Arc<CudaStream>) {
    thread::scope(|scope| {
        for k in 125..133 {
            scope.spawn(move || {
                let stream = own_stream();
                let (a, c) = (row_major(128, k), row_major(128, 128));
                let (ones, mut result) = (
                    stream.clone_htod(&vec![bf16::ONE; 128 * k]).unwrap(),
                    stream.alloc_zeros::<f32>(128 * 128).unwrap(),
                );
                let (a, b) = (
                    DeviceView::new(ones.as_view(), a).unwrap(),
                    DeviceView::new(ones.as_view(), row_major(k, 128)).unwrap(),
                );
                for _ in 0..20 {
                    GPU.run_on(
                        &stream,
                        &Gemm::new().beta(1),
                        &a,
                        &b,
                        &mut DeviceViewMut::new(result.as_view_mut(), c).unwrap(),
                    )
                    .unwrap();
                }
                assert_eq!(stream.clone_dtoh(&result).unwrap(), vec![20.0 * k as f32; 128 * 128]);
            });
        }
    });
}

#[test]
#[ignore = "needs a GPU"]
fn a_quick_read_of_a_buffer_does_not_hide_a_slow_one() -> Result<(), Error> {
    let [first, second, third] = [(); 3].map(|()| GPU.context().new_stream().unwrap());
    let (small, large) = (row_major(1, 1), row_major(4096, 4096));
    let (zeros, mut unused) = (first.alloc_zeros::<f32>(large.size())?, first.alloc_zeros::<f32>(large.size())?);
    let [mut x, mut late, mut early] = [3.0_f32, 0.0, 0.0].map(|value| upload(&[value]));
    let square = |stream: &Arc<CudaStream>, result: &mut CudaSlice<f32>| {
        let a = DeviceView::new(x.as_view(), small)?;
        GPU.run_on(stream, &Gemm::new(), &a, &a, &mut DeviceViewMut::new(result.as_view_mut(), small)?)
    };
    // This compiles the kernel, so the host is quick from the large products on.
    square(&second, &mut early)?;

    let (a, mut c) = (DeviceView::new(zeros.as_view(), large)?, DeviceViewMut::new(unused.as_view_mut(), large)?);
    (0..50).try_for_each(|_| GPU.run_on(&first, &Gemm::new(), &a, &a, &mut c))?;
    square(&first, &mut late)?;
    square(&second, &mut early)?;
    third.memset_zeros(&mut x)?;
    assert_eq!([first.clone_dtoh(&late)?, second.clone_dtoh(&early)?], [[9.0]; 2]);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_buffer_that_cudarc_would_not_order_with_the_stream_is_refused() -> Result<(), Error> {
    let (other, ones, mut result) = (Gpu::new(0)?, upload(&[1.0_f32]), upload(&[0.0_f32]));
    let a = DeviceView::new(ones.as_view(), row_major(1, 1))?;
    let mut c = DeviceViewMut::new(result.as_view_mut(), row_major(1, 1))?;
    let error = other.run_on(&other.context().new_stream()?, &Gemm::new(), &a, &a, &mut c).unwrap_err();
    assert!(error.to_string().contains("two `CudaContext`s"), "{error}");
    for stream in [other.context().default_stream(), GPU.context().default_stream()] {
        other.run_on(&stream, &Gemm::new().beta(1), &a, &a, &mut c)?;
    }
    assert_eq!(GPU.context().default_stream().clone_dtoh(&result)?, [2.0]);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn tuning_leaves_c_alone_and_later_shapes_working() -> Result<(), Error> {
    let (gpu, stream, ones) =
        (GPU.with_arch(GPU.arch())?, GPU.context().default_stream(), upload(&[f16::ONE; 64 * 64]));
    let (gemm, mut result) = (Gemm::new().beta(1), upload(&[f16::ONE; 64]));
    for k in [64, 47] {
        let (a, b) =
            (DeviceView::new(ones.as_view(), row_major(1, k))?, DeviceView::new(ones.as_view(), row_major(k, 64))?);
        let mut c = DeviceViewMut::with_origin(result.as_view_mut(), 63, layout!((1, 64):(64, -1)))?;
        if k == 64 {
            gpu.tune(&stream, &gemm, &a, &b, &c)?;
        }
        gpu.run_on(&stream, &gemm, &a, &b, &mut c)?;
    }
    assert_eq!(stream.clone_dtoh(&result)?, [f16::from_f32(112.0); 64]);
    assert_eq!(gpu.schedules.read().unwrap().values().filter(|schedule| schedule.is_tuned).count(), 1);
    Ok(())
}

#[test]
#[ignore = "needs a Hopper GPU"]
fn plans_that_are_not_built_in_work() {
    let plans = [
        Plan::<f16>::wgmma(layout!((128, 192, 64, 3)), layout!((2, 1, 1)), layout!((2, 2, 1)), layout!(Sw<2, 3, 3>)),
        Plan::wgmma(layout!((128, 96, 32, 5)), layout!((1, 2, 1)), layout!((1, 1, 1)), layout!(Sw<1, 3, 3>)),
        Plan::wgmma(layout!((64, 24, 128, 2)), layout!((1, 1, 1)), layout!((1, 2, 4)), layout!(Sw<3, 3, 3>)),
        Plan::mma(layout!((256, 64, 32, 2)), layout!((8, 1)), layout!(Sw<2, 3, 3>)),
    ];
    for plan in plans {
        let (left, right) = (|i, p| ((i + 3 * p) % 5) as f32 - 2.0, |p, j| ((7 * p + j) % 3) as f32 - 1.0);
        let found = product::<_, f16>(
            &GPU.with_plan(plan),
            [300, 408, 392],
            |i, p| f16::from_f32(left(i, p)),
            |p, j| f16::from_f32(right(p, j)),
        );
        let wanted =
            (0..300 * 408).map(|index| (0..392).map(|p| left(index / 408, p) * right(p, index % 408)).sum::<f32>());
        assert!(found.into_iter().map(f32::from).eq(wanted), "{plan}");
    }
}

#[test]
#[ignore = "needs a GPU"]
fn views_carry_scales_groups_and_gates() -> Result<(), Error> {
    let (numbers, scales, ends) = (upload(&[1_i8, 2, 3, -1]), upload(&[1.0_f32, 10.0, 100.0]), upload(&[1_u32, 3]));
    let tokens = DeviceView::new(numbers.as_view(), row_major(3, 1))?
        .scaled(DeviceView::new(scales.as_view(), layout!(3:1))?)
        .grouped(ends.as_view());
    tokens.check_groups()?;
    let too_few = DeviceView::new(numbers.as_view(), row_major(2, 1))?.grouped(ends.as_view());
    assert_eq!(too_few.check_groups().unwrap_err().to_string(), "group 1 ends at row 3, but A has 2 rows");
    let experts = DeviceView::new(numbers.as_view(), layout!((1, 2, 2):(1, 1, 2)))?.gated();
    assert_eq!(multiply::<_, f32>(&GPU, &tokens, &experts, row_major(3, 1)), [2.0, -1200.0, -270_000.0]);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_launch_that_does_not_match_is_refused_and_writes_nothing() -> Result<(), Error> {
    let (stream, aligned, odd) = (GPU.context().default_stream(), layout!((8, 8):(8, 1)), layout!((8, 8):(9, 1)));
    let (ones, mut zeros, mut workspace) = (upload(&[f16::ONE; 80]), upload(&[f16::ZERO; 64]), stream.alloc_zeros(1)?);
    let (a, shifted) =
        (DeviceView::new(ones.as_view(), aligned)?, DeviceView::with_origin(ones.as_view(), 1, aligned)?);
    let (padded, mut c) = (DeviceView::new(ones.as_view(), odd)?, DeviceViewMut::new(zeros.as_view_mut(), aligned)?);
    let (gated, workspace) = (DeviceView::new(ones.as_view(), aligned)?.gated(), &mut workspace.as_view_mut());
    for (prepared_for, given, message) in [
        (&a, &padded, "prepared with A f16 in the layout (8,8,1):(8,1,0), not f16 in the layout (8,8,1):(9,1,0)"),
        (&a, &shifted, "with A starting at a multiple of 16 bytes"),
        (&a, &gated, "A cannot be gated"),
    ] {
        let error =
            GPU.prepare(&Gemm::new(), prepared_for, &a, &c)?.launch(&stream, given, &a, &mut c, workspace).unwrap_err();
        assert!(error.to_string().contains(message), "{error}");
    }
    // A K this deep is past the kernels that read any operand in place.
    let many_ones = upload(&[f16::ONE; 2048]);
    let wide = DeviceView::new(many_ones.as_view(), layout!((8, 200):(201, 1)))?;
    let tall = DeviceView::new(many_ones.as_view(), layout!((200, 8):(9, 1)))?;
    let error =
        GPU.prepare(&Gemm::new(), &wide, &tall, &c)?.launch(&stream, &wide, &tall, &mut c, workspace).unwrap_err();
    assert!(error.to_string().contains("the workspace has 1 bytes"), "{error}");
    let with_bias = GPU.prepare(&Gemm::new().bias(&a), &a, &a, &c)?;
    let error = with_bias.launch(&stream, &a, &a, &mut c, workspace).unwrap_err();
    assert!(error.to_string().contains("with the bias f16 in the layout (8,8,1):(8,1,0), not absent"), "{error}");
    let error = with_bias.launch_with(&stream, &Gemm::new().beta(1).bias(&a), &a, &a, &mut c, workspace).unwrap_err();
    assert!(error.to_string().contains("alpha or beta"), "{error}");
    assert!(DeviceView::new(ones.as_view(), layout!((9, 9):(9, 1))).is_err());
    assert_eq!(stream.clone_dtoh(&zeros)?, [f16::ZERO; 64]);
    Ok(())
}
