//! Values between Python and `layout-core`. An integer, `None` and a tuple are Python's own, and all else is a [`Value`].

use layout_core::{DynSwizzle, MAX_DEPTH, ValueKind};
use pyo3::exceptions::{PyOverflowError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use pyo3::{IntoPyObjectExt, intern};

use super::LayoutError;

/// The most parts that an operand may have. A tuple that repeats its items can have far more than it takes memory.
const MAX_PARTS: usize = 1 << 12;

/// A basis, a swizzle, a layout, a tensor, an atom or a tiling. It prints in the notation.
#[pyclass(frozen, eq, hash, module = "cute_layouts._native")]
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Value(pub(super) layout_core::Value);

#[pymethods]
impl Value {
    /// The stride `step@axis@..`, whose axes start from the innermost.
    #[staticmethod]
    fn basis(py: Python<'_>, step: i64, axes: Vec<u32>) -> PyResult<Bound<'_, PyAny>> {
        super::parse(py, &axes.iter().fold(step.to_string(), |text, axis| format!("{text}@{axis}")))
    }

    /// The name of its `ValueKind`.
    #[getter]
    fn kind(&self) -> String {
        format!("{:?}", self.0.kind())
    }

    /// What it is made of: a basis's step and axis, a swizzle's three numbers, a tensor's origin and layout, or a swizzled
    /// layout's swizzle, offset and plain layout. Anything else has no parts.
    fn parts<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let value = &self.0;
        let numbers = |swizzle: DynSwizzle| [swizzle.bits().into(), swizzle.base().into(), i64::from(swizzle.shift())];
        let swizzled = |layout: layout_core::DynLayout| {
            layout.swizzle().map(|(swizzle, offset)| (swizzle, offset, layout.unswizzled()).into())
        };
        let parts = match value.kind() {
            ValueKind::Basis => value.as_basis().map(|(step, axis)| (step, axis as i64).into()),
            ValueKind::Swizzle => value.as_swizzle().map(|swizzle| numbers(swizzle).into()),
            ValueKind::Tensor => value.as_tensor().map(Into::into),
            _ => value.as_layout().and_then(swizzled),
        };
        to_python(py, parts.unwrap_or(().into()))
    }

    fn __str__(&self) -> String {
        self.0.to_string()
    }

    /// It is copied and pickled as its notation.
    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyAny>, (String,))> {
        Ok((py.import("cute_layouts._native")?.getattr("parse")?, (self.0.to_string(),)))
    }
}

/// The value of an integer, of `None`, of a tuple, or of an object whose `_value` is a [`Value`]. As in the DSL, a list is
/// no tuple.
pub(super) fn from_python(object: &Bound<'_, PyAny>) -> PyResult<layout_core::Value> {
    convert(object, &leaf, 0, &mut 0)
}

/// Refuses tuples that nest deeper, or have more parts, than an operand may. Their leaves may be anything.
#[pyfunction]
pub(crate) fn check_parts(tree: &Bound<'_, PyAny>) -> PyResult<()> {
    convert(tree, &|_| Ok(layout_core::Value::KEEP), 0, &mut 0).map(drop)
}

/// `parts` counts those that have been converted.
fn convert(
    object: &Bound<'_, PyAny>,
    leaf: &dyn Fn(&Bound<'_, PyAny>) -> PyResult<layout_core::Value>,
    depth: usize,
    parts: &mut usize,
) -> PyResult<layout_core::Value> {
    *parts += 1;
    if depth > MAX_DEPTH || *parts > MAX_PARTS {
        return Err(LayoutError::new_err(format!(
            "an operand nests more than {MAX_DEPTH} deep, or has more than {MAX_PARTS} parts\nhelp: use fewer modes"
        )));
    }
    match object.cast::<PyTuple>() {
        Ok(items) => items.iter().map(|item| convert(&item, leaf, depth + 1, parts)).collect(),
        Err(_) => leaf(object),
    }
}

fn leaf(object: &Bound<'_, PyAny>) -> PyResult<layout_core::Value> {
    let py = object.py();
    if object.is_none() {
        return Ok(layout_core::Value::KEEP);
    }
    let inner = object.getattr_opt(intern!(py, "_value"))?;
    if let Ok(value) = inner.as_ref().unwrap_or(object).cast::<Value>() {
        return Ok(value.get().0.clone());
    }
    match object.extract::<i64>() {
        Ok(integer) => Ok(integer.into()),
        Err(error) if error.is_instance_of::<PyOverflowError>(py) => {
            Err(LayoutError::new_err("an integer does not fit in 64 bits\nhelp: use smaller extents and strides"))
        }
        Err(_) => Err(PyTypeError::new_err(format!(
            "expected an integer, None, a tuple or a layout, not a {}",
            object.get_type().name()?
        ))),
    }
}

pub(super) fn to_python(py: Python<'_>, value: layout_core::Value) -> PyResult<Bound<'_, PyAny>> {
    if let Some(items) = value.items() {
        let items = items.into_iter().map(|item| to_python(py, item)).collect::<PyResult<Vec<_>>>()?;
        return PyTuple::new(py, items)?.into_bound_py_any(py);
    }
    match value.kind() {
        ValueKind::Integer | ValueKind::Keep => value.as_integer().into_bound_py_any(py),
        _ => Value(value).into_bound_py_any(py),
    }
}
