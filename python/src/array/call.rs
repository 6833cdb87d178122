//! The arrays of one call, checked against each other.

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use smallvec::SmallVec;

use super::dlpack::Access;
use super::framework::Borrowed;
use super::overlap::{Overlap, overlap};
use super::{Device, Dtype, Shape, Strided};
use crate::gpu::Stream;

/// Holds the memory of a call's inputs, which are all on one device. The first input decides the kind of the result.
pub(crate) struct Call<'py> {
    first: Borrowed<'py>,
    others: SmallVec<[Borrowed<'py>; 2]>,
}

/// Holds the memory of a call's output. It is writable, and no element of it lies on another or on an input.
pub(crate) struct Output<'py> {
    array: Borrowed<'py>,
    is_new: bool,
}

impl Output<'_> {
    pub(crate) fn strided(&self) -> &Strided {
        &self.array.strided
    }
}

impl<'py> Call<'py> {
    /// The call, and its first input.
    pub(crate) fn new(name: &'static str, first: &Bound<'py, PyAny>) -> PyResult<(Self, Strided)> {
        let first = Borrowed::new(name, first)?;
        let strided = first.strided.clone();
        Ok((Self { first, others: SmallVec::new() }, strided))
    }

    pub(crate) fn input(&mut self, name: &'static str, object: &Bound<'py, PyAny>) -> PyResult<Strided> {
        let input = Borrowed::new(name, object)?;
        self.check_device(&input.strided)?;
        let strided = input.strided.clone();
        self.others.push(input);
        Ok(strided)
    }

    pub(crate) fn optional_input(
        &mut self,
        name: &'static str,
        object: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Option<Strided>> {
        object.map(|object| self.input(name, object)).transpose()
    }

    fn inputs(&self) -> impl Iterator<Item = &Borrowed<'py>> {
        [&self.first].into_iter().chain(&self.others)
    }

    fn check_device(&self, array: &Strided) -> PyResult<()> {
        let first = &self.first.strided;
        if array.device == first.device {
            return Ok(());
        }
        Err(PyValueError::new_err(format!(
            "`{}` is on {} and `{}` on {}, but a call's arrays must be on one device",
            first.name, first.device, array.name, array.device
        )))
    }

    fn check_disjoint(&self, out: &Strided) -> PyResult<()> {
        for Borrowed { strided: input, .. } in self.inputs() {
            let verb = match overlap(out, input) {
                Overlap::Disjoint => continue,
                Overlap::Shared => "overlaps",
                Overlap::Undecided => "may overlap",
            };
            let help =
                if input.name == "residual" { "to add the old `out`, give `beta=1`" } else { "copy one of them" };
            return Err(PyValueError::new_err(format!("`out` {verb} `{}` in memory\nhelp: {help}", input.name)));
        }
        Ok(())
    }

    /// The caller's `out`. The call must have all of its inputs by now.
    pub(crate) fn given_output(&self, object: &Bound<'py, PyAny>) -> PyResult<Output<'py>> {
        let output = Output::given(object)?;
        self.check_device(output.strided())?;
        self.check_disjoint(output.strided())?;
        Ok(output)
    }

    /// The given output if it has this shape and type, or without one a new array.
    pub(crate) fn output(&self, given: Option<Output<'py>>, shape: &Shape, dtype: Dtype) -> PyResult<Output<'py>> {
        let Some(given) = given else {
            let array = Borrowed::empty(&self.first.framework, &self.first.object, shape, dtype)?;
            self.check_device(&array.strided)?;
            // A subclass of the framework's array can return any array as a new one.
            self.check_disjoint(&array.strided)?;
            return Ok(Output { array, is_new: true });
        };
        let out = given.strided();
        if out.dtype != dtype {
            return Err(PyTypeError::new_err(format!("`out` holds {}, but the result is {dtype}", out.dtype)));
        }
        if out.shape() != *shape {
            return Err(PyValueError::new_err(format!(
                "`out` has the shape {}, but the result has {shape}",
                out.shape()
            )));
        }
        Ok(given)
    }

    /// The stream that the call runs on, or `None` on the CPU.
    pub(crate) fn stream(&self, output: &Output<'py>) -> PyResult<Option<Stream>> {
        let Device::Cuda(ordinal) = self.first.strided.device else { return Ok(None) };
        let mut handle = self.first.current_stream(ordinal)?;
        let mut must_wait = handle.is_none();
        let others = self.others.iter().chain([&output.array]);
        for other in others.filter(|other| !other.framework.is(&self.first.framework)) {
            // PyTorch is the one framework whose stream is known, so of two frameworks one has none.
            handle = handle.or(other.current_stream(ordinal)?);
            must_wait = true;
        }
        Ok(Some(Stream { ordinal, handle: handle.unwrap_or(0), must_wait }))
    }

    pub(crate) fn workspace(&self) -> Workspace {
        let Borrowed { framework, object, .. } = &self.first;
        Workspace { framework: framework.clone().unbind(), like: object.clone().unbind(), blocks: Vec::new() }
    }

    /// What the caller gets, once the output is written or its kernels are on the stream.
    pub(crate) fn finish(self, output: Output<'py>) -> PyResult<Bound<'py, PyAny>> {
        if output.is_new { self.first.adopt(output.array) } else { output.finish() }
    }
}

impl<'py> Output<'py> {
    /// The caller's `out`, for a function that has no other array.
    pub(crate) fn given(object: &Bound<'py, PyAny>) -> PyResult<Self> {
        let array = Borrowed::new("out", object)?;
        let fault = match array.access {
            Access::ReadOnly => "is read-only",
            Access::Copied => "was exported as a copy, so the result would not reach it",
            Access::Unstated if !array.has_only_writable_legacy_capsules()? => {
                "may be read-only: its library exports a DLPack older than 1.0, which does not say\nhelp: omit `out`"
            }
            _ if !array.strided.is_provably_injective() => "has strides that overlap or interleave its elements",
            _ => return Ok(Self { array, is_new: false }),
        };
        Err(PyValueError::new_err(format!("`out` {fault}")))
    }

    /// The caller's `out`, once it is written.
    pub(crate) fn finish(self) -> PyResult<Bound<'py, PyAny>> {
        self.array.note_write()?;
        Ok(self.array.object)
    }
}

/// Temporary device memory from the caller's framework, whose allocator knows about its streams and its CUDA graphs.
pub(crate) struct Workspace {
    framework: Py<PyAny>,
    like: Py<PyAny>,
    /// Each is larger than the one before it, which kernels may still be using.
    blocks: Vec<Block>,
}

struct Block {
    address: usize,
    bytes: usize,
    _capsule: Py<PyAny>,
}

impl Workspace {
    /// The address of at least so many bytes, which last as long as the workspace. It takes the GIL only to allocate.
    pub(crate) fn reserve(&mut self, bytes: usize) -> PyResult<usize> {
        if let Some(block) = self.blocks.last().filter(|block| block.bytes >= bytes) {
            return Ok(block.address);
        }
        Python::attach(|py| {
            let array = Borrowed::empty(self.framework.bind(py), self.like.bind(py), &[bytes as i64], Dtype::U8)?;
            let address = array.strided.address;
            self.blocks.push(Block { address, bytes, _capsule: array.capsule.unbind() });
            Ok(address)
        })
    }
}
