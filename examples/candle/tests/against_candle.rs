//! The operations against candle's own, on small integers, for which both are exact.

use candle_core::{DType, Device, Result, Tensor};
use layout_candle::{Linear, SquaredRelu};
use layout_gemm::Activation;

const RELU: Linear = Linear(Activation::Relu);

fn integers(shape: &[usize]) -> Result<Tensor> {
    let elements = (0..shape.iter().product()).map(|index: usize| (index * index % 7) as f32 - 2.0);
    Tensor::from_iter(elements, &Device::Cpu)?.reshape(shape)
}

/// Tensors of 2 x 9 x 12: contiguous, transposed, narrowed and broadcast.
fn strided() -> Result<[Tensor; 4]> {
    Ok([
        integers(&[2, 9, 12])?,
        integers(&[12, 2, 9])?.permute((1, 2, 0))?,
        integers(&[3, 9, 20])?.narrow(0, 1, 2)?.narrow(2, 5, 12)?,
        integers(&[12])?.broadcast_as((2, 9, 12))?,
    ])
}

fn assert_same(ours: &Tensor, candles: &Tensor) -> Result<()> {
    let elements = |tensor: &Tensor| tensor.to_dtype(DType::F32)?.flatten_all()?.to_vec1::<f32>();
    assert_eq!((ours.dims(), elements(ours)?), (candles.dims(), elements(candles)?));
    Ok(())
}

#[test]
fn a_layer_takes_any_strides_and_each_type() -> Result<()> {
    let (weights, bias) = (integers(&[5, 12])?.t()?, integers(&[5])?);
    for x in strided()? {
        let expected = x.contiguous()?.broadcast_matmul(&weights)?.broadcast_add(&bias)?.relu()?;
        for dtype in [DType::F32, DType::F16, DType::BF16] {
            let y = x.to_dtype(dtype)?.apply_op3(&weights.to_dtype(dtype)?, &bias.to_dtype(dtype)?, RELU)?;
            assert_eq!(y.dtype(), dtype);
            assert_same(&y, &expected)?;
        }
        assert_same(&x.get(1)?.get(3)?.apply_op3(&weights, &bias, RELU)?, &expected.get(1)?.get(3)?)?;
    }
    Ok(())
}

#[test]
fn a_kernel_takes_any_strides() -> Result<()> {
    let kernel = SquaredRelu::new()?;
    strided()?.iter().try_for_each(|x| assert_same(&x.apply_op1(kernel.clone())?, &x.relu()?.sqr()?))
}

#[test]
fn mistakes_are_errors() -> Result<()> {
    let (x, bias) = (integers(&[3, 3])?, integers(&[3])?);
    let refusals = [
        (x.apply_op3(&integers(&[4, 3])?, &bias, RELU), "A needs as many columns as B has rows"),
        (x.apply_op3(&x.to_dtype(DType::F16)?, &bias, RELU), "unexpected dtype"),
        (integers(&[1, 1, 3, 3])?.apply_op3(&x, &bias, RELU), "flatten its batch"),
    ];
    for (result, message) in refusals {
        let error = result.unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
    Ok(())
}
