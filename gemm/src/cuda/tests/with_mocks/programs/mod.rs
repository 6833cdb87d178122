//! A user's programs. The tests of `with_mocks` run them in processes of their own, and judge what they print.

mod misuse;

use std::fmt;

use cudarc::driver::DriverError;
use cudarc::driver::sys::CUresult;
use layout_types::prelude::*;

use crate::cuda::{DeviceView, DeviceViewMut, F8E4M3, Gpu};
use crate::{Error, Gemm, bf16};

/// An error that the test harness prints as its kind and its message.
struct Failure(Error);

impl<E: Into<Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = if let Error::Unavailable(_) = self.0 { "unavailable" } else { "other" };
        write!(f, "{kind}: {}", self.0)
    }
}

#[test]
#[ignore = "needs a GPU, or a mock of one"]
fn set_up() -> Result<(), Failure> {
    let gpu = Gpu::new(0)?;
    assert!(!gpu.context().name()?.is_empty());
    // These must not wrap round to GPU 0.
    for ordinal in [usize::MAX, usize::MAX / 2 + 1] {
        assert!(Gpu::new(ordinal).unwrap_err().to_string().starts_with("there is no GPU"));
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU, or a mock of one"]
fn multiply_bf16_and_then_fp8() -> Result<(), Failure> {
    let gpu = Gpu::new(0)?;
    let square = layout!((64, 64):(64, 1));
    let mut c = vec![1.0_f32; 64 * 64];
    let zeros = View::new(&[bf16::ZERO; 64 * 64], square)?;
    gpu.run(&Gemm::new(), zeros, zeros, ViewMut::new(&mut c, square)?)?;
    println!("multiplied bf16");
    let zeros = View::new(&[F8E4M3::ZERO; 64 * 64], square)?;
    gpu.run(&Gemm::new(), zeros, zeros, ViewMut::new(&mut c, square)?)?;
    assert_eq!(c, [0.0; 64 * 64]);
    Ok(())
}

#[test]
#[ignore = "needs a GPU, or a mock of one"]
fn make_every_call() -> Result<(), Failure> {
    let gpu = Gpu::new(0)?;
    let stream = gpu.context().default_stream();
    let square = layout!((512, 512):(512, 1));
    let zeros = stream.alloc_zeros::<bf16>(square.size())?;
    let mut result = stream.alloc_zeros::<bf16>(square.size())?;
    let a = DeviceView::new(zeros.as_view(), square)?;
    let mut c = DeviceViewMut::new(result.as_view_mut(), square)?;
    gpu.tune(&stream, &Gemm::new(), &a, &a, &c)?;
    gpu.run_on(&stream, &Gemm::new(), &a, &a, &mut c)?;

    let product = gpu.prepare(&Gemm::new(), &a, &a, &c)?;
    let mut workspace = stream.alloc_zeros(product.workspace_bytes() + 1)?;
    product.launch(&stream, &a, &a, &mut c, &mut workspace.as_view_mut())?;
    let ones = View::new(&[1.0_f32; 4], layout!((2, 2):(2, 1)))?;
    let scales = View::new(&[1.0_f32; 2], layout!(2:1))?;
    let mut column = [7.0_f32; 2];
    let gemm = Gemm::new().a_scales(scales).b_scales(scales).gated().grouped([1]);
    gpu.run(&gemm, ones, ones, ViewMut::new(&mut column, layout!((2, 1):(1, 1)))?)?;
    assert_eq!(column[1], 7.0, "this row is in no group");
    let ends = stream.clone_htod(&[513])?;
    assert!(a.grouped(ends.as_view()).check_groups().unwrap_err().to_string().contains("A has 512 rows"));
    Ok(())
}

#[test]
#[ignore = "it is for a machine without a driver"]
fn convert_a_driver_error() {
    let error = Error::from(DriverError(CUresult::CUDA_ERROR_OUT_OF_MEMORY));
    assert!(error.to_string().starts_with("the CUDA driver reported CUDA_ERROR_OUT_OF_MEMORY"));
}

/// Each call comes between a product that reads `x` and a write to `x`. All three have streams of their own.
#[test]
#[ignore = "needs a GPU, or a mock of one"]
fn write_a_buffer_that_two_streams_used() -> Result<(), Failure> {
    let (gpu, gemm, square) = (Gpu::new(0)?, Gemm::new(), layout!((64, 64):(64, 1)));
    let [first, second, third] = [(); 3].map(|()| gpu.context().new_stream().unwrap());
    for call in ["multiply x", "prepare to read x", "prepare to write x", "tune for x"] {
        let [mut x, mut y, mut z] = [(); 3].map(|()| second.alloc_zeros::<f32>(square.size()).unwrap());
        let a = DeviceView::new(x.as_view(), square)?;
        gpu.run_on(&first, &gemm, &a, &a, &mut DeviceViewMut::new(y.as_view_mut(), square)?)?;
        let (input, output) =
            if matches!(call, "multiply x" | "prepare to read x") { (&x, &mut z) } else { (&z, &mut x) };
        let a = DeviceView::new(input.as_view(), square)?;
        let mut c = DeviceViewMut::new(output.as_view_mut(), square)?;
        match call {
            "multiply x" => gpu.run_on(&second, &gemm, &a, &a, &mut c)?,
            // With nothing to multiply, tuning launches nothing.
            "tune for x" => gpu.tune(&second, &Gemm::new().alpha(0), &a, &a, &c)?,
            _ => _ = gpu.prepare(&gemm, &a, &a, &c)?,
        }
        third.memset_zeros(&mut x)?;
        third.synchronize()?;
    }
    Ok(())
}
