//! Weights that are prepared once for many products on the CPU: `Packed` and `Quantised`.

use std::any::Any;
use std::{ptr, slice};

use layout_gemm::cpu::{self, Cpu, Element, Quantisation, RoundingOfA, Weights};
use layout_gemm::{Complex, Error, bf16, f16};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;

use super::product::Matrices;
use crate::array::{Call, Device, Dtype, Output, Strided, UNIT};
use crate::error::exception;

/// A `Packed` or a `Quantised` of `layout-gemm`, without its type.
pub(super) struct Prepared {
    /// The element type that a product takes the weights for.
    pub(super) dtype: Dtype,
    pub(super) shape: [usize; 2],
    weights: Box<dyn Any + Send + Sync>,
}

impl Prepared {
    pub(super) fn quantised(&self) -> Option<&cpu::Quantised> {
        self.weights.downcast_ref()
    }

    fn packed<T: Element>(&self) -> &cpu::Packed<T> {
        self.weights.downcast_ref().expect("the kernel was chosen by the weights' type")
    }
}

/// The weights in `object`, unless it is something else, such as an array.
pub(super) fn prepared<'a>(object: &'a Bound<'_, PyAny>) -> Option<&'a Prepared> {
    let packed = object.cast_exact::<Packed>().ok().map(|packed| &packed.get().0);
    packed.or_else(|| object.cast_exact::<Quantised>().ok().map(|quantised| &quantised.get().0))
}

/// An element type of B.
pub(super) trait WeightElement: Element {
    fn weights(prepared: &Prepared) -> Box<dyn Weights<Self> + '_> {
        Box::new(prepared.packed())
    }
}

impl WeightElement for f64 {}
impl WeightElement for f16 {}
impl WeightElement for bf16 {}
impl WeightElement for i8 {}
impl WeightElement for u8 {}
impl WeightElement for Complex<f32> {}
impl WeightElement for Complex<f64> {}

impl WeightElement for f32 {
    fn weights(prepared: &Prepared) -> Box<dyn Weights<Self> + '_> {
        match prepared.quantised() {
            Some(quantised) => Box::new(quantised),
            None => Box::new(prepared.packed()),
        }
    }
}

fn check_on_cpu(array: &Strided) -> PyResult<()> {
    if array.device == Device::Cpu {
        return Ok(());
    }
    Err(PyValueError::new_err(format!(
        "`{}` is on {}, but packed and quantised weights are only for the CPU",
        array.name, array.device
    )))
}

/// The array, if it is one matrix in host memory.
fn host_matrix(array: &Strided) -> PyResult<Matrices> {
    check_on_cpu(array)?;
    if array.rank() != 2 {
        return Err(PyValueError::new_err(format!(
            "`{}` has the shape {}, but must be a matrix",
            array.name,
            array.shape()
        )));
    }
    Matrices::factor(array, 0).map_err(exception)
}

fn wrong_type(array: &Strided, wanted: &str) -> PyErr {
    PyTypeError::new_err(format!("`{}` holds {}, but must hold {wanted}", array.name, array.dtype))
}

/// Evaluates `$body` with `$float` as the element type of `$array`, or refuses an array that does not widen to `f32`.
macro_rules! with_float_of {
    ($array:expr, $float:ident => $body:expr) => {
        match $array.dtype {
            Dtype::F32 => with_float_of!(@as f32, $float => $body),
            Dtype::F16 => with_float_of!(@as f16, $float => $body),
            Dtype::Bf16 => with_float_of!(@as bf16, $float => $body),
            _ => Err(wrong_type(&$array, "float32, float16 or bfloat16")),
        }
    };
    (@as $type:ty, $float:ident => $body:expr) => {{
        type $float = $type;
        $body.map_err(exception)
    }};
}

/// A copy of the K x N matrix `b` in the order that this CPU's kernels read, to take its place in `matmul`.
///
/// >>> matmul(np.ones(3), Packed(np.ones((3, 2))))
/// array([3., 3.])
#[pyclass(frozen, module = "cute_layouts")]
pub(crate) struct Packed(Prepared);

/// # Safety
///
/// The matrix must hold `T`s in host memory that is alive.
unsafe fn pack<T: Element>(b: Matrices) -> Result<Prepared, Error> {
    // SAFETY: the caller's promise.
    let packed = Cpu::try_new()?.pack(unsafe { b.view::<T>() })?;
    Ok(Prepared { dtype: b.dtype, shape: packed.shape(), weights: Box::new(packed) })
}

#[pymethods]
impl Packed {
    #[new]
    fn new(py: Python<'_>, b: &Bound<'_, PyAny>) -> PyResult<Self> {
        let (_call, b) = Call::new("b", b)?;
        let matrix = host_matrix(&b)?;
        let pack = match b.dtype {
            Dtype::F64 => pack::<f64>,
            Dtype::F32 => pack::<f32>,
            Dtype::F16 => pack::<f16>,
            Dtype::Bf16 => pack::<bf16>,
            Dtype::Complex64 => pack::<Complex<f32>>,
            Dtype::Complex128 => pack::<Complex<f64>>,
            Dtype::I8 => pack::<i8>,
            Dtype::U8 => pack::<u8>,
            _ => {
                return Err(wrong_type(
                    &b,
                    "float64, float32, float16, bfloat16, complex64, complex128, int8 or uint8",
                ));
            }
        };
        // SAFETY: the function is for the matrix's type, and the call holds its memory.
        py.detach(|| unsafe { pack(matrix) }).map(Self).map_err(exception)
    }

    /// K and N.
    #[getter]
    fn shape(&self) -> (usize, usize) {
        self.0.shape.into()
    }

    fn __repr__(&self) -> String {
        format!("<Packed {:?} of {}>", self.shape(), self.0.dtype)
    }
}

/// The K x N matrix `b` as integers of 8 or 4 bits with scales, to take its place in `matmul` on the CPU.
///
/// `scheme` is "int8" or "int4", with a scale for each column or for each `group_size` weights of it, or GGUF's "q8_0" or
/// "q4_0". A product rounds each 32 elements of a row of `a` to integers of `a_bits` bits, which is 8 or 16.
///
/// >>> Quantised(np.ones((256, 64), np.float32), "int4", group_size=128).nbytes
/// 8704
#[pyclass(frozen, module = "cute_layouts")]
pub(crate) struct Quantised(Prepared);

/// A number of elements, which the argument `name` gives.
fn count(name: &str, value: i64) -> PyResult<usize> {
    usize::try_from(value).map_err(|_| PyValueError::new_err(format!("`{name}` gives {value}, but cannot be negative")))
}

fn quantisation(scheme: &str, group_size: Option<i64>) -> PyResult<Quantisation> {
    let group_size = group_size.map(|size| count("group_size", size)).transpose()?;
    match (scheme.to_ascii_lowercase().as_str(), group_size) {
        ("int8", None) => Ok(Quantisation::INT8),
        ("int4", None) => Ok(Quantisation::INT4),
        ("int8", Some(size)) => Ok(Quantisation::INT8.groups_of(size)),
        ("int4", Some(size)) => Ok(Quantisation::INT4.groups_of(size)),
        ("q8_0", None) => Ok(Quantisation::Q8_0),
        ("q4_0", None) => Ok(Quantisation::Q4_0),
        ("q8_0" | "q4_0", Some(_)) => {
            Err(PyValueError::new_err(format!("{scheme:?} has groups of 32: leave out `group_size`")))
        }
        _ => Err(PyValueError::new_err(format!(
            "{scheme:?} is not a scheme: use \"int8\", \"int4\", \"q8_0\" or \"q4_0\""
        ))),
    }
}

fn rounding_of_a(bits: i64) -> PyResult<RoundingOfA> {
    match bits {
        8 => Ok(RoundingOfA::Int8),
        16 => Ok(RoundingOfA::Int16),
        _ => Err(PyValueError::new_err(format!("`a_bits` is {bits}, but must be 8 or 16"))),
    }
}

impl Quantised {
    fn of(weights: cpu::Quantised, rounding: RoundingOfA) -> Self {
        Self(Prepared {
            dtype: Dtype::F32,
            shape: weights.shape(),
            weights: Box::new(weights.with_rounding_of_a(rounding)),
        })
    }

    fn weights(&self) -> &cpu::Quantised {
        self.0.quantised().expect("`of` made it")
    }
}

#[pymethods]
impl Quantised {
    #[new]
    #[pyo3(signature = (b, scheme = "int8", *, group_size = None, a_bits = 8))]
    fn new(py: Python<'_>, b: &Bound<'_, PyAny>, scheme: &str, group_size: Option<i64>, a_bits: i64) -> PyResult<Self> {
        let (quantisation, rounding) = (quantisation(scheme, group_size)?, rounding_of_a(a_bits)?);
        let (_call, b) = Call::new("b", b)?;
        let matrix = host_matrix(&b)?;
        let weights =
            // SAFETY: the view has the matrix's type, and the call holds its memory.
            with_float_of!(b, T => py.detach(|| cpu::Quantised::new(unsafe { matrix.view::<T>() }, quantisation)));
        Ok(Self::of(weights?, rounding))
    }

    /// Takes weights that are quantised already, exactly: K x N `integers` of int8, and a row of `scales` for each group.
    #[staticmethod]
    #[pyo3(signature = (integers, scales, scheme = "int8", *, group_size = None, a_bits = 8))]
    fn from_integers<'py>(
        integers: &Bound<'py, PyAny>,
        scales: &Bound<'py, PyAny>,
        scheme: &str,
        group_size: Option<i64>,
        a_bits: i64,
    ) -> PyResult<Self> {
        let py = integers.py();
        let (quantisation, rounding) = (quantisation(scheme, group_size)?, rounding_of_a(a_bits)?);
        let (mut call, integers) = Call::new("integers", integers)?;
        let mut scales = call.input("scales", scales)?;
        if integers.dtype != Dtype::I8 {
            return Err(wrong_type(&integers, "int8"));
        }
        if scales.rank() == 1 {
            scales.modes.insert(0, UNIT);
        }
        let (integer_matrix, scale_matrix) = (host_matrix(&integers)?, host_matrix(&scales)?);
        // SAFETY: the views have the matrices' types, and the call holds their memory.
        let weights = with_float_of!(scales, T => py.detach(|| unsafe {
            cpu::Quantised::from_integers(integer_matrix.view(), scale_matrix.view::<T>(), quantisation)
        }));
        Ok(Self::of(weights?, rounding))
    }

    /// Takes the `data` of a GGUF tensor of the type "q8_0" or "q4_0", exactly, as a contiguous array of uint8.
    ///
    /// `shape` is K and N, which is the order in which GGUF lists them.
    #[staticmethod]
    #[pyo3(signature = (data, shape, scheme, *, a_bits = 8))]
    fn from_gguf(
        py: Python<'_>,
        data: &Bound<'_, PyAny>,
        shape: [i64; 2],
        scheme: &str,
        a_bits: i64,
    ) -> PyResult<Self> {
        let (quantisation, rounding) = (quantisation(scheme, None)?, rounding_of_a(a_bits)?);
        let shape = [count("shape", shape[0])?, count("shape", shape[1])?];
        let (_call, data) = Call::new("data", data)?;
        check_on_cpu(&data)?;
        if data.dtype != Dtype::U8 {
            return Err(wrong_type(&data, "uint8"));
        }
        if !data.is_row_major() {
            return Err(PyValueError::new_err("`data` must be contiguous, as it is in the file"));
        }
        let start = ptr::with_exposed_provenance(data.block_address(data.rank(), 0));
        let len = if data.is_empty() { 0 } else { data.block_count(0) as usize };
        // SAFETY: the array is so many consecutive bytes, and the call holds them.
        let bytes = unsafe { slice::from_raw_parts(start, len) };
        let weights = py.detach(|| cpu::Quantised::from_gguf(bytes, shape, quantisation));
        Ok(Self::of(weights.map_err(exception)?, rounding))
    }

    /// Writes each integer times its scale into the K x N array `out`, and returns that.
    fn dequantise<'py>(&self, py: Python<'py>, out: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let output = Output::given(out)?;
        let matrix = host_matrix(output.strided())?;
        // SAFETY: the view has the matrix's type, and `output` holds its memory.
        with_float_of!(output.strided(), T => py.detach(|| self.weights().dequantise(unsafe { matrix.view_mut::<T>() })))?;
        output.finish()
    }

    /// K and N.
    #[getter]
    fn shape(&self) -> (usize, usize) {
        self.0.shape.into()
    }

    /// The memory that the integers and the scales take.
    #[getter]
    fn nbytes(&self) -> usize {
        self.weights().size_in_bytes()
    }

    fn __repr__(&self) -> String {
        format!("<Quantised {:?} in {} bytes>", self.shape(), self.nbytes())
    }
}
