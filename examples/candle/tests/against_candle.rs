//! The operations against candle's own on the CPU, on small integers, for which both are exact.

use candle_core::{DType, Device, Result, Tensor};
use layout_candle::{Linear, SquaredRelu};
use layout_gemm::Activation;

const RELU: Linear = Linear(Activation::Relu);

/// Makes tensors of one type on one device.
struct Maker<'a>(DType, &'a Device);

impl Maker<'_> {
    fn integers(&self, shape: &[usize]) -> Result<Tensor> {
        let elements = (0..shape.iter().product()).map(|index: usize| (index * index % 11 % 5) as f32 - 2.0);
        Tensor::from_iter(elements, &Device::Cpu)?.reshape(shape)?.to_dtype(self.0)?.to_device(self.1)
    }

    /// Tensors of 2 x 9 x 12: contiguous, transposed, narrowed and broadcast.
    fn strided(&self) -> Result<[Tensor; 4]> {
        Ok([
            self.integers(&[2, 9, 12])?,
            self.integers(&[12, 2, 9])?.permute((1, 2, 0))?,
            self.integers(&[3, 9, 20])?.narrow(0, 1, 2)?.narrow(2, 5, 12)?,
            self.integers(&[12])?.broadcast_as((2, 9, 12))?,
        ])
    }
}

/// The same elements, contiguous and in f32 on the CPU.
fn plain(tensor: &Tensor) -> Result<Tensor> {
    tensor.to_device(&Device::Cpu)?.to_dtype(DType::F32)?.contiguous()
}

fn candles_layer(x: &Tensor, weights: &Tensor, bias: &Tensor) -> Result<Tensor> {
    plain(x)?.broadcast_matmul(&plain(weights)?)?.broadcast_add(&plain(bias)?)?.relu()
}

fn assert_same(ours: &Tensor, candles: &Tensor) -> Result<()> {
    let elements = |tensor: &Tensor| plain(tensor)?.flatten_all()?.to_vec1::<f32>();
    assert_eq!((ours.dims(), elements(ours)?), (candles.dims(), elements(candles)?));
    Ok(())
}

fn a_layer_takes_any_strides_and_each_type(device: &Device) -> Result<()> {
    for dtype in [DType::F32, DType::F16, DType::BF16] {
        let maker = Maker(dtype, device);
        let (weights, bias) = (maker.integers(&[5, 12])?.t()?, maker.integers(&[7])?.narrow(0, 2, 5)?);
        for x in maker.strided()? {
            let (y, expected) = (x.apply_op3(&weights, &bias, RELU)?, candles_layer(&x, &weights, &bias)?);
            assert!(y.dtype() == dtype && y.device().same_device(device));
            assert_same(&y, &expected)?;
            assert_same(&x.get(1)?.get(3)?.apply_op3(&weights, &bias, RELU)?, &expected.get(1)?.get(3)?)?;
        }
    }
    Ok(())
}

fn a_kernel_takes_any_strides(device: &Device) -> Result<()> {
    let kernel = SquaredRelu::new()?;
    let tensors = Maker(DType::F32, device).strided()?;
    tensors.iter().try_for_each(|x| assert_same(&x.apply_op1(kernel.clone())?, &plain(x)?.relu()?.sqr()?))
}

/// On a GPU nothing waits between these steps, so each must be queued after the one before it.
fn operations_mix_with_candles_own(device: &Device) -> Result<()> {
    let (maker, kernel) = (Maker(DType::F32, device), SquaredRelu::new()?);
    let (x, weights, bias) = (maker.integers(&[70, 48])?, maker.integers(&[48, 40])?, maker.integers(&[40])?);
    let y = (x.neg()?.apply_op3(&weights, &bias, RELU)? - 1.0)?.apply_op1(kernel)?.neg()?;
    assert_same(&y, &(candles_layer(&plain(&x)?.neg()?, &weights, &bias)? - 1.0)?.relu()?.sqr()?.neg()?)
}

fn mistakes_are_errors(device: &Device) -> Result<()> {
    let maker = Maker(DType::F32, device);
    let (x, bias) = (maker.integers(&[3, 3])?, maker.integers(&[3])?);
    let refusals = [
        (x.apply_op3(&maker.integers(&[4, 3])?, &bias, RELU), "A needs as many columns as B has rows"),
        (x.apply_op3(&Maker(DType::F16, device).integers(&[3, 3])?, &bias, RELU), "unexpected dtype"),
        (Maker(DType::U8, device).integers(&[3, 3])?.apply_op3(&x, &bias, RELU), "unsupported dtype"),
        (maker.integers(&[1, 1, 3, 3])?.apply_op3(&x, &bias, RELU), "flatten its batch"),
        (x.apply_op3(&bias, &bias, RELU), "a matrix of weights"),
        (x.apply_op3(&maker.integers(&[2, 3, 3])?, &bias, RELU), "batch"),
    ];
    for (result, message) in refusals {
        let error = result.unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
    Ok(())
}

/// Makes each check a test on the CPU, and one on a GPU.
macro_rules! on_each_device {
    ($($check:ident),*) => {$(
        mod $check {
            use super::*;

            #[test]
            fn on_the_cpu() -> Result<()> {
                $check(&Device::Cpu)
            }

            /// With candle's per-thread stream, and with a stream of the device's own.
            #[cfg(feature = "cuda")]
            #[test]
            #[ignore = "needs a GPU"]
            fn with_gpu() -> Result<()> {
                [Device::new_cuda(0)?, Device::new_cuda_with_stream(0)?].iter().try_for_each($check)
            }
        }
    )*};
}

on_each_device!(
    a_layer_takes_any_strides_and_each_type,
    a_kernel_takes_any_strides,
    operations_mix_with_candles_own,
    mistakes_are_errors
);
