//! Calls of NumPy that skip `_frameworks.py`, whose frames and keywords are much of what a tiny product costs.

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyTuple;

use super::Dtype;

static NUMPY: PyOnceLock<NumPy> = PyOnceLock::new();

/// What a call needs for an `ndarray` that is of no subclass.
pub(super) struct NumPy {
    /// NumPy's object in `_frameworks.py`.
    pub(super) framework: Py<PyAny>,
    ndarray: Py<PyAny>,
    dlpack: Py<PyAny>,
    empty: Py<PyAny>,
    /// The types that NumPy has.
    dtypes: Vec<(Dtype, Py<PyAny>)>,
}

/// Tells the native module of NumPy, once the caller has imported that.
#[pyfunction]
pub(crate) fn know_numpy(framework: Py<PyAny>, numpy: &Bound<'_, PyAny>) -> PyResult<()> {
    let ndarray = numpy.getattr("ndarray")?;
    let own_type = |&dtype: &Dtype| Some((dtype, numpy.call_method1("dtype", (dtype.name(),)).ok()?.unbind()));
    let known = NumPy {
        framework,
        dlpack: ndarray.getattr("__dlpack__")?.unbind(),
        ndarray: ndarray.unbind(),
        empty: numpy.getattr("empty")?.unbind(),
        dtypes: Dtype::ALL.iter().filter_map(own_type).collect(),
    };
    NUMPY.get_or_init(numpy.py(), || known);
    Ok(())
}

impl NumPy {
    /// NumPy, if `object` is a plain array of it.
    pub(super) fn of(object: &Bound<'_, PyAny>) -> Option<&'static Self> {
        NUMPY.get(object.py()).filter(|numpy| object.get_type_ptr().cast() == numpy.ndarray.as_ptr())
    }

    /// A capsule without flags, which NumPy gives only for an array that can be written.
    pub(super) fn export<'py>(&self, array: &Bound<'py, PyAny>) -> Option<Bound<'py, PyAny>> {
        self.dlpack.bind(array.py()).call1((array,)).ok()
    }

    /// A new row-major array, if NumPy has the type.
    pub(super) fn empty<'py>(&self, shape: &Bound<'py, PyTuple>, dtype: Dtype) -> Option<PyResult<Bound<'py, PyAny>>> {
        let (_, own) = self.dtypes.iter().find(|(known, _)| *known == dtype)?;
        Some(self.empty.bind(shape.py()).call1((shape, own)))
    }
}
