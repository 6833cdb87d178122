//! The element types of a product: the usual result, and the kernel for them.

use pyo3::PyResult;
use pyo3::exceptions::{PyTypeError, PyValueError};

use super::product::{Factor, Inputs};
use super::{cpu, gpu};
use crate::array::{Device, Dtype};

pub(super) enum Kernel {
    Cpu(cpu::Multiply),
    Gpu(gpu::Multiply),
}

/// The result's type, if the caller names none.
pub(super) fn usual_result(inputs: &Inputs<'_>) -> Dtype {
    match inputs.a.dtype {
        Dtype::I8 | Dtype::U8 if inputs.is_scaled() => Dtype::F32,
        Dtype::I8 | Dtype::U8 => Dtype::I32,
        Dtype::E4m3 => Dtype::Bf16,
        same if same == inputs.b.dtype() || inputs.b.is_quantised() || !same.widens_to_f32() => same,
        _ => Dtype::F32,
    }
}

/// The kernel that multiplies these inputs into `out`, if there is one.
pub(super) fn kernel(inputs: &Inputs<'_>, out: Dtype, is_gated: bool) -> PyResult<Kernel> {
    let (a, b) = (inputs.a.dtype, inputs.b.dtype());
    let device = inputs.a.device;
    if device != Device::Cpu && matches!(inputs.b, Factor::Prepared(_)) {
        return Err(PyValueError::new_err(format!(
            "`a` is on {device}, but packed and quantised weights are only for the CPU\nhelp: give `b` as an array"
        )));
    }
    if inputs.is_scaled() && out == Dtype::I32 {
        return Err(PyTypeError::new_err("a result of int32 cannot have scales\nhelp: ask for one of floats"));
    }
    if out.is_complex() && (inputs.is_scaled() || is_gated) {
        return Err(PyTypeError::new_err("a complex product has no scales and no gate"));
    }
    let [bias, residual] = [&inputs.bias, &inputs.residual].map(|addend| addend.as_ref().map_or(out, |own| own.dtype));
    let (kernel, help) = match device {
        Device::Cpu => (cpu::kernel(a, b, out, inputs.is_scaled()).map(Kernel::Cpu), cpu::TYPES),
        Device::Cuda(_) => (gpu::kernel(a, b, out, bias, residual).map(Kernel::Gpu), gpu::TYPES),
    };
    let kernel = kernel.ok_or_else(|| {
        let b = if inputs.b.is_quantised() { "quantised weights" } else { b.name() };
        PyTypeError::new_err(format!("{device} cannot multiply {a} by {b} into {out}\nhelp: it takes {help}"))
    })?;

    for addend in [&inputs.bias, &inputs.residual].into_iter().flatten() {
        if addend.dtype != out && !(addend.dtype.widens_to_f32() && out.widens_to_f32()) {
            let wanted = if out.widens_to_f32() { "float32, float16 or bfloat16" } else { out.name() };
            return Err(PyTypeError::new_err(format!(
                "`{}` holds {}, but for a result of {out} it must hold {wanted}",
                addend.name, addend.dtype
            )));
        }
    }
    match [&inputs.a_scale, &inputs.b_scale].into_iter().flatten().find(|scale| scale.dtype != Dtype::F32) {
        Some(scale) => {
            Err(PyTypeError::new_err(format!("`{}` holds {}, but must hold float32", scale.name, scale.dtype)))
        }
        None => Ok(kernel),
    }
}
