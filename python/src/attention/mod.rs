//! `attention`: its arguments are checked (`shapes.rs`), and cut into calls of `layout-nn` on a target (`run.rs`).

#![allow(unsafe_code)]

mod run;
mod shapes;

use layout_kernel::Cpu;
use layout_nn::WORKSPACE_LEN;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;

use self::run::Problem;
use crate::array::{Call, Dtype, Strided};
use crate::error::exception;

struct Inputs {
    query: Strided,
    key: Strided,
    value: Strided,
    mask: Option<Strided>,
}

impl Inputs {
    fn check_types(&self) -> PyResult<()> {
        let [query, key, value] = [&self.query, &self.key, &self.value].map(|array| array.dtype);
        if !query.widens_to_f32() || key != query || value != query {
            return Err(PyTypeError::new_err(format!(
                "`query`, `key` and `value` hold {query}, {key} and {value}, but must all hold float32, float16 or bfloat16"
            )));
        }
        match self.mask.as_ref().map(|mask| mask.dtype) {
            Some(mask) if mask != Dtype::Bool && !mask.widens_to_f32() => Err(PyTypeError::new_err(format!(
                "`attn_mask` holds {mask}, but must hold bool, float32, float16 or bfloat16"
            ))),
            _ => Ok(()),
        }
    }
}

/// `softmax(scale * query @ key.mT + attn_mask) @ value`, with the arguments of PyTorch's `scaled_dot_product_attention`.
///
/// The shapes are (..., heads, positions, features), with any strides. A boolean `attn_mask` hides the keys where it is
/// false, and `is_causal` those after the query's own position. With `enable_gqa`, neighbouring query heads share a head of
/// keys and values. `dropout_p` must be 0. The result is `out`, or without it a new array of `query`'s kind.
///
/// >>> x = np.array([[0], [2], [4]], np.float32)
/// >>> attention(0 * x, x, x, is_causal=True).round().ravel()
/// array([0., 1., 2.], dtype=float32)
#[pyfunction]
#[pyo3(signature = (
    query, key, value, attn_mask = None, dropout_p = 0.0, is_causal = false, *, scale = None, enable_gqa = false, out = None,
))]
#[expect(clippy::too_many_arguments, reason = "they are PyTorch's")]
pub(crate) fn attention<'py>(
    query: &Bound<'py, PyAny>,
    key: &Bound<'py, PyAny>,
    value: &Bound<'py, PyAny>,
    attn_mask: Option<&Bound<'py, PyAny>>,
    dropout_p: f64,
    is_causal: bool,
    scale: Option<f32>,
    enable_gqa: bool,
    out: Option<&Bound<'py, PyAny>>,
) -> PyResult<Bound<'py, PyAny>> {
    let py = query.py();
    if dropout_p != 0.0 {
        return Err(PyValueError::new_err(format!("`dropout_p` is {dropout_p}, but must be 0: there is no dropout")));
    }
    let (mut call, query) = Call::new("query", query)?;
    let mut inputs = Inputs {
        query,
        key: call.input("key", key)?,
        value: call.input("value", value)?,
        mask: call.optional_input("attn_mask", attn_mask)?,
    };
    let given = out.map(|out| call.given_output(out)).transpose()?;
    inputs.check_types()?;
    let shape = shapes::broadcast(&mut inputs, enable_gqa)?;
    let output = call.output(given, &shape, inputs.query.dtype)?;
    if output.strided().is_empty() {
        return call.finish(output);
    }
    let mut out = output.strided().clone();
    shapes::simplify_batches(&mut inputs, &mut out);

    let problem = Problem { inputs, out, is_causal, scale };
    match call.stream(&output)? {
        // SAFETY: the types are checked. `call` and `output` hold the memory, which is on the CPU.
        None => py.detach(|| unsafe { problem.run(&Cpu::try_new()?, None) }).map_err(exception)?,
        Some(stream) => {
            let mut workspace = call.workspace();
            let floats = workspace.reserve(WORKSPACE_LEN * size_of::<f32>())?;
            // SAFETY: the stream is the framework's, and the types are checked. The memory is on the stream's GPU, where the
            // framework frees it only in the order of that stream, unless the stream is waited for.
            py.detach(|| unsafe { stream.run(|_, gpu| problem.run(gpu, Some(floats)).map_err(exception)) })?;
        }
    }
    call.finish(output)
}
