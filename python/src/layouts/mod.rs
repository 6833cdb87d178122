//! The run-time values of `layout-core`, and the `layout` command. The package's Python gives them the names and the
//! printing of CuTe's Python DSL.

mod value;

use std::collections::HashMap;
use std::sync::LazyLock;

use layout_core::hopper::{DynTmaAtom, create_tma_multicast_mask};
use layout_core::trace::Function;
use layout_core::{DynCopyAtom, DynLayout, DynMmaAtom, Error};
use pyo3::exceptions::PyKeyError;
use pyo3::prelude::*;
pub(crate) use value::{Value, check_parts};
use value::{from_python, to_python};

pyo3::import_exception!(cute_layouts._errors, LayoutError);

fn refusal(error: Error) -> PyErr {
    LayoutError::new_err(error.to_string())
}

fn layout_from_python(object: &Bound<'_, PyAny>) -> PyResult<DynLayout> {
    from_python(object)?.try_into().map_err(refusal)
}

/// Applies a function of the notation. Its name is that of its variant in Rust, such as `MmaPartition(A)`.
#[pyfunction]
#[pyo3(signature = (function, *operands))]
pub(crate) fn apply<'py>(
    py: Python<'py>,
    function: &str,
    operands: Vec<Bound<'py, PyAny>>,
) -> PyResult<Bound<'py, PyAny>> {
    static BY_NAME: LazyLock<HashMap<String, Function>> =
        LazyLock::new(|| Function::all().into_iter().map(|function| (format!("{function:?}"), function)).collect());
    let function = BY_NAME.get(function).ok_or_else(|| PyKeyError::new_err(function.to_owned()))?;
    let operands = operands.iter().map(from_python).collect::<PyResult<Vec<_>>>()?;
    to_python(py, function.apply(&operands.iter().collect::<Vec<_>>()).map_err(refusal)?)
}

/// The value of a text in the notation.
#[pyfunction]
pub(crate) fn parse<'py>(py: Python<'py>, text: &str) -> PyResult<Bound<'py, PyAny>> {
    to_python(py, layout_core::eval(text).map_err(refusal)?)
}

/// The atom of an MMA instruction. Its depth is the instruction's own, unless it is an `mma.sync`.
#[pyfunction]
pub(crate) fn mma_atom(instruction: &str, shape: [i64; 3], input_bits: usize) -> PyResult<Value> {
    let [m, n, _] = shape;
    let atom = match instruction {
        "fma" => Ok(DynMmaAtom::universal_fma()),
        "mma.sync" => DynMmaAtom::mma_sync(shape, input_bits),
        "wgmma.ss" => DynMmaAtom::wgmma_ss(n, input_bits),
        "wgmma.rs" => DynMmaAtom::wgmma_rs(n, input_bits),
        "tcgen05.1" => DynMmaAtom::tcgen05(1, [m, n], input_bits),
        "tcgen05.2" => DynMmaAtom::tcgen05(2, [m, n], input_bits),
        _ => return Err(PyKeyError::new_err(instruction.to_owned())),
    };
    Ok(Value(atom.map_err(refusal)?.into()))
}

/// The atom of one thread's copy of so many bits. Its elements are bits.
#[pyfunction]
pub(crate) fn copy_atom(bits: usize) -> PyResult<Value> {
    Ok(Value(DynCopyAtom::universal_copy(bits).map_err(refusal)?.into()))
}

/// A layout of shared memory for `wgmma`, whose swizzle acts on element offsets.
#[pyfunction]
pub(crate) fn shared_atom(is_k_major: bool, line_bytes: usize, element_bits: usize) -> PyResult<Value> {
    let atom = if is_k_major { DynLayout::k_major_atom } else { DynLayout::mn_major_atom };
    Ok(Value(atom(line_bytes, element_bits).map_err(refusal)?.into()))
}

/// TMA's atom for the tiles of `whole`, and the tensor of its coordinates. The swizzle of `shared` acts on element offsets.
#[pyfunction]
pub(crate) fn tma_atom(
    element_bits: usize,
    whole: &Bound<'_, PyAny>,
    shared: &Bound<'_, PyAny>,
    tiler: &Bound<'_, PyAny>,
    multicast: usize,
) -> PyResult<(Value, Value)> {
    let whole = layout_from_python(whole)?;
    let tma =
        DynTmaAtom::make_tma_atom(element_bits, &whole, &layout_from_python(shared)?, from_python(tiler)?, multicast)
            .map_err(refusal)?;
    Ok((Value(tma.atom().into()), Value(tma.get_tma_tensor(whole.shape()).map_err(refusal)?.into())))
}

/// A bit for each block that a slice of the cluster has.
#[pyfunction]
pub(crate) fn multicast_mask(cluster: &Bound<'_, PyAny>, coordinate: &Bound<'_, PyAny>) -> PyResult<u16> {
    create_tma_multicast_mask(&layout_from_python(cluster)?, from_python(coordinate)?).map_err(refusal)
}

/// Runs the `layout` command. Returns what it printed, and the message if it refused.
#[pyfunction]
pub(crate) fn command(py: Python<'_>, arguments: Vec<String>) -> (String, Option<String>) {
    let mut output = Vec::new();
    let refusal = py.detach(|| layout_command::capture(&arguments, &mut output)).err();
    (String::from_utf8_lossy(&output).into(), refusal.map(|refusal| format!("{refusal:#}")))
}
