//! Safe code that tries to make a kernel leave its buffers. Each attempt is refused before any launch.

use std::fmt::Debug;

use layout_types::prelude::*;

use super::Failure;
use crate::cuda::{Arch, DeviceView, DeviceViewMut, Gpu, Plan};
use crate::{Error, Gemm, bf16};

#[track_caller]
fn assert_refused(outcome: Result<impl Debug, Error>, phrase: &str) {
    let message = outcome.unwrap_err().to_string();
    assert!(message.contains(phrase), "{message}");
}

#[test]
#[ignore = "needs a GPU, or a mock of one"]
fn view_more_than_a_buffer_holds() -> Result<(), Failure> {
    let mut buffer = Gpu::new(0)?.context().default_stream().alloc_zeros::<f32>(64)?;
    // Each is an origin, the extents and the strides.
    for (origin, [rows, columns, count], [down, across, apart]) in [
        (0, [8, 9, 1], [8, 1, 0]),
        (1, [8, 8, 1], [8, 1, 0]),
        (0, [8, 8, 2], [8, 1, 64]),
        (55, [8, 8, 1], [-8, 1, 0]),
        (usize::MAX, [1, 1, 1], [1, 1, 1]),
        // In bytes, these two wrap round to 0.
        (usize::MAX / 4 + 1, [8, 8, 1], [8, 1, 0]),
        (0, [2, 8, 1], [1_i64 << 62, 1, 0]),
    ] {
        let layout = layout!(({rows}, {columns}, {count}):({down}, {across}, {apart}));
        assert!(DeviceView::with_origin(buffer.as_view(), origin, layout).is_err(), "{origin} {layout}");
        assert!(DeviceViewMut::with_origin(buffer.as_view_mut(), origin, layout).is_err(), "{origin} {layout}");
    }
    for [down, across] in [[0, 1], [1, 1], [7, 1]] {
        let overlapping = layout!((8, 8):({down}, {across}));
        assert!(DeviceView::new(buffer.as_view(), overlapping).is_ok());
        assert!(DeviceViewMut::new(buffer.as_view_mut(), overlapping).is_err(), "{overlapping}");
    }
    // A kernel would pass over the swizzle or the last mode.
    assert_refused(DeviceView::new(buffer.as_view(), layout!(Sw<1, 0, 3> o (8, 8):(8, 1))), "take no swizzle");
    assert_refused(DeviceView::new(buffer.as_view(), layout!((2, 2, 2, 8):(32, 8, 16, 1))), "must be (rows,columns)");
    assert!(DeviceView::new(buffer.as_view(), layout!(((2, 4), 8):((32, 8), 1))).is_ok());
    assert!(DeviceView::new(buffer.as_view(), layout!(((2, 4), 8):((33, 8), 1))).is_err());
    assert!(DeviceViewMut::new(buffer.as_view_mut(), layout!(((2, 4), 8):((16, 8), 1))).is_err());
    Ok(())
}

/// With overflow checks, cudarc would panic before it made the buffer.
#[test]
#[ignore = "needs a GPU, or a mock of one"]
#[allow(unsafe_code)]
fn view_a_buffer_whose_bytes_wrapped_round() -> Result<(), Failure> {
    let stream = Gpu::new(0)?.context().default_stream();
    let address = stream.alloc_zeros::<f32>(1)?.leak();
    // SAFETY: the buffer is never read or written. An optimised `alloc_zeros` of this length gives the same one.
    let mut buffer = unsafe { stream.upgrade_device_ptr::<f32>(address, usize::MAX / 4 + 2) };
    let square = layout!((64, 64):(64, 1));
    assert!(DeviceView::new(buffer.as_view(), square).unwrap_err().to_string().contains("more than memory holds"));
    assert!(DeviceViewMut::new(buffer.as_view_mut(), square).is_err());
    Ok(())
}

#[test]
#[ignore = "needs a GPU, or a mock of one"]
fn give_a_product_matrices_that_are_too_small() -> Result<(), Failure> {
    let gpu = Gpu::new(0)?;
    let stream = gpu.context().default_stream();
    let zeros = stream.alloc_zeros::<f32>(64)?;
    let ends = stream.clone_htod(&[4_u32, 8])?;
    let mut result = stream.alloc_zeros::<f32>(64)?;
    let matrix = |rows: usize, columns: usize| DeviceView::new(zeros.as_view(), layout!(({rows}, {columns}):(8, 1)));
    let mut c = DeviceViewMut::new(result.as_view_mut(), layout!((8, 8):(8, 1)))?;
    for (a, b, bias, residual, phrase) in [
        (matrix(7, 8)?, matrix(8, 8)?, None, None, "7x8"),
        (matrix(8, 8)?, matrix(7, 8)?, None, None, "7x8"),
        (matrix(8, 8)?, matrix(8, 8)?, Some(matrix(1, 7)?), None, "the bias is 1x7"),
        (matrix(8, 8)?, matrix(8, 8)?, None, Some(matrix(7, 8)?), "the residual is 7x8"),
        (matrix(8, 8)?.scaled(matrix(7, 1)?), matrix(8, 8)?, None, None, "A's scale is 7x1"),
        (matrix(8, 8)?, matrix(8, 8)?.scaled(matrix(1, 7)?), None, None, "B's scale is 1x7"),
        (matrix(8, 8)?, matrix(8, 8)?.gated(), None, None, "needs twice C's 8 columns"),
        (matrix(8, 8)?.grouped(ends.as_view()), matrix(8, 8)?, None, None, "2 groups need one A, 2 of B"),
    ] {
        let gemm = Gemm::new().bias(bias).residual(residual);
        assert_refused(gpu.run_on(&stream, &gemm, &a, &b, &mut c), phrase);
        assert_refused(gpu.prepare(&gemm, &a, &b, &c), phrase);
        assert_refused(gpu.tune(&stream, &gemm, &a, &b, &c), phrase);
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU, or a mock of one"]
fn launch_kernels_that_were_chosen_for_something_else() -> Result<(), Failure> {
    let gpu = Gpu::new(0)?.with_arch(Arch::Sm80)?;
    let stream = gpu.context().default_stream();
    let zeros = stream.alloc_zeros::<bf16>(80)?;
    let singles = stream.alloc_zeros::<f32>(8)?;
    let mut result = stream.alloc_zeros::<bf16>(64)?;
    let mut byte = stream.alloc_zeros(1)?;
    let workspace = &mut byte.as_view_mut();
    let square = DeviceView::new(zeros.as_view(), layout!((8, 8):(8, 1)))?;
    let mut c = DeviceViewMut::new(result.as_view_mut(), layout!((8, 8):(8, 1)))?;

    let shorter = DeviceView::new(zeros.as_view(), layout!((7, 8):(8, 1)))?;
    let unaligned = DeviceView::with_origin(zeros.as_view(), 1, layout!((8, 8):(8, 1)))?;
    for (prepared_for, given, phrase) in [
        (&square, &shorter, "not bf16 in the layout (7,8,1)"),
        (&square, &unaligned, "starting at a multiple of 16 bytes"),
    ] {
        let product = gpu.prepare(&Gemm::new(), prepared_for, &square, &c)?;
        assert_refused(product.launch(&stream, given, &square, &mut c, workspace), phrase);
    }

    // A K this deep is past the kernels that read any operand in place.
    let many_zeros = stream.alloc_zeros::<bf16>(2048)?;
    let wide = DeviceView::with_origin(many_zeros.as_view(), 1, layout!((8, 200):(200, 1)))?;
    let tall = DeviceView::new(many_zeros.as_view(), layout!((200, 8):(8, 1)))?;
    let product = gpu.prepare(&Gemm::new(), &wide, &tall, &c)?;
    assert_refused(product.launch(&stream, &wide, &tall, &mut c, workspace), "the workspace has 1 bytes");

    // The type of a bias is no part of the type of a `Prepared`.
    let wide_bias = Gemm::new().bias(DeviceView::new(singles.as_view(), layout!(8:1))?);
    let narrow_bias = Gemm::new().bias(DeviceView::new(zeros.as_view(), layout!(8:1))?);
    let product = gpu.prepare(&wide_bias, &square, &square, &c)?;
    assert_refused(product.launch_with(&stream, &narrow_bias, &square, &square, &mut c, workspace), "the bias f32");

    let for_hopper = gpu.with_plan(Plan::<bf16>::built_in(Arch::Sm90a)[0]);
    assert_refused(for_hopper.run_on(&stream, &Gemm::new(), &square, &square, &mut c), "wgmma needs sm_90a");
    // A plan for a wider type would read past the buffers, so it is not used.
    let for_doubles = gpu.with_plan(Plan::<f64>::built_in(Arch::Sm80)[0]);
    let [planned, usual] = [&for_doubles, &gpu].map(|gpu| gpu.prepare(&Gemm::new(), &square, &square, &c));
    assert_eq!(planned?.tiling().to_string(), usual?.tiling().to_string());
    Ok(())
}

#[test]
#[ignore = "needs a GPU, or a mock of one"]
fn misuse_scales_a_gate_or_groups_of_a_description() -> Result<(), Failure> {
    let gpu = Gpu::new(0)?.with_arch(Arch::Sm80)?;
    let stream = gpu.context().default_stream();
    let zeros = stream.alloc_zeros::<f32>(64)?;
    let ends = stream.clone_htod(&[8_u32])?;
    let mut result = stream.alloc_zeros::<f32>(64)?;
    let matrix = |rows: usize, columns: usize| DeviceView::new(zeros.as_view(), layout!(({rows}, {columns}):(8, 1)));
    let mut c = DeviceViewMut::new(result.as_view_mut(), layout!((8, 4):(8, 1)))?;
    let described = |a_scales, b_scales| Gemm::new().a_scales(a_scales).b_scales(b_scales).gated().grouped(&ends);
    let (one, square) = (|| matrix(1, 1), || matrix(8, 8));
    for (a, b, a_scales, b_scales, phrase) in [
        (square()?.scaled(one()?), square()?, one()?, one()?, "A is scaled twice, by `Gemm::a_scales` and by"),
        (square()?, square()?.scaled(one()?), one()?, one()?, "B is scaled twice"),
        (square()?, square()?.gated(), one()?, one()?, "B is gated twice"),
        (square()?.grouped(ends.as_view()), square()?, one()?, one()?, "A is grouped twice"),
        (square()?, square()?, one()?.gated(), one()?, "A's scale cannot be gated"),
        (square()?, square()?, matrix(7, 1)?, one()?, "A's scale is 7x1"),
        (square()?, square()?, one()?, matrix(1, 4)?, "B's scale is 1x4"),
        (square()?, matrix(8, 4)?, one()?, one()?, "needs twice C's 4 columns"),
    ] {
        let gemm = described(a_scales, b_scales);
        assert_refused(gpu.run_on(&stream, &gemm, &a, &b, &mut c), phrase);
        assert_refused(gpu.prepare(&gemm, &a, &b, &c), phrase);
        assert_refused(gpu.tune(&stream, &gemm, &a, &b, &c), phrase);
    }

    // `launch` has none of the description's buffers.
    let (a, mut byte) = (square()?, stream.alloc_zeros(1 << 16)?);
    let product = gpu.prepare(&described(one()?, one()?), &a, &a, &c)?;
    assert_refused(product.launch(&stream, &a, &a, &mut c, &mut byte.as_view_mut()), "with A's scale f32");

    let (a, mut c) = (View::new(&[1.0_f32; 4], layout!((2, 2):(2, 1)))?, [7.0_f32; 4]);
    let pair = View::new(&[1.0_f32; 4], layout!((2, 2, 2):(2, 1, 0)))?;
    let mut view = ViewMut::new(&mut c, a.layout())?;
    assert_refused(gpu.run(&Gemm::new().grouped([2, 1]), a, pair, view.reborrow()), "group 1 ends at row 1, before");
    assert_refused(gpu.run(&Gemm::new().grouped([1, 3]), a, pair, view.reborrow()), "but A has 2 rows");
    assert_refused(gpu.run(&Gemm::new().a_scales(a), a, a, view.reborrow()), "A's scale is 2x2x1");
    assert_refused(gpu.run(&Gemm::new().gated(), a, a, view), "needs twice C's 2 columns");
    assert_eq!(c, [7.0; 4]);
    Ok(())
}
