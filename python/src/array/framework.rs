//! The library that an array comes from. `cute_layouts/_frameworks.py` has a class for each, and documents these methods.

use pyo3::exceptions::{PyBufferError, PyRuntimeError, PyTypeError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyString, PyTuple};

use super::dlpack::{self, Access};
use super::numpy::NumPy;
use super::{Dtype, Strided};

/// An array of the caller's, or a new result, whose memory stays valid until this is dropped.
pub(super) struct Borrowed<'py> {
    pub(super) object: Bound<'py, PyAny>,
    pub(super) framework: Bound<'py, PyAny>,
    pub(super) capsule: Bound<'py, PyAny>,
    pub(super) strided: Strided,
    pub(super) access: Access,
}

impl<'py> Borrowed<'py> {
    pub(super) fn new(name: &'static str, object: &Bound<'py, PyAny>) -> PyResult<Self> {
        static FRAMEWORK_OF: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        let py = object.py();
        if let Some(numpy) = NumPy::of(object) {
            return Self::of_framework(name, object.clone(), numpy.framework.bind(py).clone(), intern!(py, "export"));
        }
        let framework = FRAMEWORK_OF.import(py, "cute_layouts._frameworks", "framework_of")?;
        let framework = framework.call1((object.get_type(),))?;
        if framework.is_none() {
            return Err(PyTypeError::new_err(format!(
                "`{name}` must be an array with a method `__dlpack__`, not a {}",
                object.get_type().fully_qualified_name()?
            )));
        }
        Self::of_framework(name, object.clone(), framework, intern!(py, "export"))
    }

    /// `export` names the framework's method that gives the capsule.
    fn of_framework(
        name: &'static str,
        object: Bound<'py, PyAny>,
        framework: Bound<'py, PyAny>,
        export: &Bound<'py, PyString>,
    ) -> PyResult<Self> {
        let py = object.py();
        if let Some(capsule) = NumPy::of(&object).and_then(|numpy| numpy.export(&object)) {
            let (strided, _) = dlpack::read(name, &capsule)?;
            return Ok(Self { object, framework, capsule, strided, access: Access::Writable });
        }
        let capsule = framework.call_method1(export, (&object,)).map_err(|cause| {
            if !cause.is_instance_of::<PyBufferError>(py) && !cause.is_instance_of::<PyRuntimeError>(py) {
                return cause;
            }
            PyBufferError::new_err(format!("`{name}` cannot be shared: {}", cause.value(py)))
        })?;
        let (strided, access) = dlpack::read(name, &capsule)?;
        Ok(Self { object, framework, capsule, strided, access })
    }

    /// A new array on the device of `like`, whose framework is `framework`. It may hold anything.
    pub(super) fn empty(
        framework: &Bound<'py, PyAny>,
        like: &Bound<'py, PyAny>,
        shape: &[i64],
        dtype: Dtype,
    ) -> PyResult<Self> {
        let py = like.py();
        let extents = PyTuple::new(py, shape)?;
        let object = match NumPy::of(like).and_then(|numpy| numpy.empty(&extents, dtype)) {
            Some(object) => object?,
            None => framework.call_method1(intern!(py, "empty"), (like, extents, dtype.name()))?,
        };
        let array = Self::of_framework("out", object, framework.clone(), intern!(py, "export_new"))?;
        // A subclass may have its own idea of an empty array.
        if array.strided.dtype != dtype || *array.strided.shape() != *shape || !array.strided.is_row_major() {
            return Err(PyRuntimeError::new_err("the framework did not allocate the array that it was asked for"));
        }
        Ok(array)
    }

    /// What the caller gets for a `result` that was made [like](Self::empty) this array.
    pub(super) fn adopt(&self, result: Self) -> PyResult<Bound<'py, PyAny>> {
        if NumPy::of(&self.object).is_some() && result.strided.rank() > 0 {
            return Ok(result.object);
        }
        self.framework.call_method1(intern!(self.object.py(), "adopt"), (&self.object, &result.object))
    }

    pub(super) fn note_write(&self) -> PyResult<()> {
        if NumPy::of(&self.object).is_some() {
            return Ok(());
        }
        self.framework.call_method1(intern!(self.object.py(), "note_write"), (&self.object,)).map(drop)
    }

    pub(super) fn has_only_writable_legacy_capsules(&self) -> PyResult<bool> {
        self.framework.getattr(intern!(self.object.py(), "has_only_writable_legacy_capsules"))?.extract()
    }

    pub(super) fn current_stream(&self, ordinal: usize) -> PyResult<Option<usize>> {
        self.framework.call_method1(intern!(self.object.py(), "current_stream"), (ordinal,))?.extract()
    }
}
