//! `matmul`: its arguments are checked (`types.rs`, `shapes.rs`), and cut into products (`product.rs`) for a target.

#![allow(unsafe_code)]

mod cpu;
mod gpu;
mod product;
mod shapes;
mod types;
mod weights;

use layout_gemm::{Activation, Gemm};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
pub(crate) use weights::{Packed, Quantised};

use self::product::{Factor, Inputs, Settings};
use self::types::Kernel;
use crate::array::{Call, Dtype};
use crate::error::exception;

fn activation_named(name: Option<&str>) -> PyResult<Activation> {
    match name {
        None => Ok(Activation::Identity),
        Some("relu") => Ok(Activation::Relu),
        Some("gelu") => Ok(Activation::Gelu),
        Some("gelu_tanh") => Ok(Activation::GeluTanh),
        Some("silu") => Ok(Activation::Silu),
        Some(name) => Err(PyValueError::new_err(format!(
            "{name:?} is not an activation: use \"relu\", \"gelu\", \"gelu_tanh\", \"silu\" or None"
        ))),
    }
}

/// The matrix product `a @ b`, with NumPy's rules for batches and vectors, and a fused epilogue.
///
/// In full it is `activation(alpha * a_scale * b_scale * (a @ b) + beta * out + bias) + residual`, rounded once. The arrays
/// may have any strides, and must be on one device. `b` may also be `Packed` or `Quantised` weights. The result is `out`, or
/// without it a new array of `a`'s kind, whose type is `out_dtype` or follows from the inputs.
///
/// With `gated`, `b` has N columns of gates and then N of values, and the result is `activation(gate) * value + residual`.
/// `allow_tf32` lets a GPU round float32 inputs to 10 bits of mantissa.
///
/// >>> matmul(np.ones((2, 3)), np.ones(3), bias=np.array([-5.0, 1.0]), activation="relu")
/// array([0., 4.])
#[pyfunction]
#[pyo3(signature = (
    a, b, out = None, *, alpha = 1.0, beta = 0.0, bias = None, activation = None, residual = None, a_scale = None,
    b_scale = None, gated = false, out_dtype = None, allow_tf32 = false,
))]
#[expect(clippy::too_many_arguments, reason = "they are Python's keywords")]
pub(crate) fn matmul<'py>(
    a: &Bound<'py, PyAny>,
    b: &Bound<'py, PyAny>,
    out: Option<&Bound<'py, PyAny>>,
    alpha: f64,
    beta: f64,
    bias: Option<&Bound<'py, PyAny>>,
    activation: Option<&str>,
    residual: Option<&Bound<'py, PyAny>>,
    a_scale: Option<&Bound<'py, PyAny>>,
    b_scale: Option<&Bound<'py, PyAny>>,
    gated: bool,
    out_dtype: Option<&Bound<'py, PyAny>>,
    allow_tf32: bool,
) -> PyResult<Bound<'py, PyAny>> {
    let py = a.py();
    if beta != 0.0 && out.is_none() {
        return Err(PyValueError::new_err("`beta` is the factor of the old `out`, so it needs an `out`"));
    }
    let gemm = Gemm::new().alpha(alpha).beta(beta).activation(activation_named(activation)?);
    let settings = Settings { gemm, is_gated: gated, allows_tf32: allow_tf32 };

    let (mut call, a) = Call::new("a", a)?;
    let mut inputs = Inputs {
        a,
        b: match weights::prepared(b) {
            Some(weights) => Factor::Prepared(weights),
            None => Factor::Array(call.input("b", b)?),
        },
        bias: call.optional_input("bias", bias)?,
        residual: call.optional_input("residual", residual)?,
        a_scale: call.optional_input("a_scale", a_scale)?,
        b_scale: call.optional_input("b_scale", b_scale)?,
    };
    let given = out.map(|out| call.given_output(out)).transpose()?;

    let dtype = match (out_dtype, &given) {
        (Some(dtype), _) => Dtype::of_object(dtype)?,
        (None, Some(given)) => given.strided().dtype,
        (None, None) => types::usual_result(&inputs),
    };
    let kernel = types::kernel(&inputs, dtype, gated)?;
    let result = shapes::broadcast(&mut inputs, gated)?;
    let output = call.output(given, &result.shape, dtype)?;
    if output.strided().is_empty() {
        return call.finish(output);
    }
    let mut out = output.strided().clone();
    result.as_matrices(&mut out);
    shapes::simplify_batches(&mut inputs, &mut out);

    let mut products = inputs.products(&out, &settings);
    match kernel {
        Kernel::Cpu(multiply) => {
            // SAFETY: the kernel is for the products' types. `call` and `output` hold their memory, which is on the CPU.
            py.detach(|| products.try_for_each(|each| unsafe { multiply(&each?) })).map_err(exception)?
        }
        Kernel::Gpu(multiply) => {
            let stream = call.stream(&output)?.expect("the arrays are on a GPU");
            let mut workspace = call.workspace();
            // SAFETY: the stream is the framework's, and the kernel is for the products' types. Their memory is on the
            // stream's GPU, where the framework frees it only in the order of that stream, unless the stream is waited for.
            py.detach(|| unsafe {
                stream.run(|gpu, target| {
                    let gpu = if settings.allows_tf32 { &gpu.tf32_products } else { &gpu.products };
                    products
                        .try_for_each(|each| multiply(&each.map_err(exception)?, gpu, target.stream(), &mut workspace))
                })
            })?;
        }
    }
    call.finish(output)
}
