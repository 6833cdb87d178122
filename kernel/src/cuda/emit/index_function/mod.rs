//! A layout as a CUDA function that stands alone, for kernels that are written by hand.

mod formula;

use std::fmt;

use layout_core::__private::{Node, write_node};
use layout_types::{Layout, Value};

use super::headers::Header;
use super::indexing::{dot, split_index};
use super::name::is_identifier;
use super::{Expr, Signature, Type, Writer};
use crate::Error;
use formula::{Formula, Number, RunTimeIntegers};

/// The names that the source defines before its functions, from `types.cuh`.
const PRELUDE: [&str; 5] = ["u32", "u64", "s32", "s64", "DEVICE"];

/// The source of a CUDA function `name` that gives a layout's offsets. It needs no header, and no GPU to print.
///
/// The function takes one index for each top-level mode, which must lie within that mode. Then come the layout's run-time
/// integers, whose values here do not matter: `extent_N` and `stride_N` for leaf N, and a swizzle's `offset`.
///
/// It computes in 32 bits where the layout's type shows that they are enough. A layout of coordinates, such as
/// `(4,6):(1@0,1@1)`, gives one function for each axis that it steps along: `name_0`, `name_1` and so on.
///
/// It refuses a name that is not an identifier, and strides that mix offsets with coordinates.
///
/// ```
/// use layout_types::layout;
///
/// let source = layout_kernel::index_function("paired", layout!(((2, 8), 64):((1, {128}), 2)))?;
/// assert!(source.contains("DEVICE s64 paired(u32 i0, u32 i1, s64 stride_1) {"));
/// assert!(source.contains("return s64(i0 % 2) + s64(i0 / 2) * stride_1 + s64(i1) * 2;"));
/// # Ok::<(), layout_kernel::Error>(())
/// ```
pub fn index_function<L: Layout>(name: &str, layout: L) -> Result<String, Error> {
    let node = layout_types::__private::node_of::<L>();
    let formula = Formula::new(&layout.to_dyn().into(), &RunTimeIntegers::of(node))?;
    print(name, TypeNotation(node), &formula)
}

/// [`index_function`] for a `DynLayout` or a `DynTensor`, all of whose integers become constants. A tensor's origin is
/// added to the result.
///
/// ```
/// let tile = layout_types::eval("local_tile((8,24):(1,8), (4,8), (1,2))")?;
/// assert!(layout_kernel::dyn_index_function("tile", tile)?.contains("return i0 + i1 * 8 + 132;"));
/// # Ok::<(), layout_kernel::Error>(())
/// ```
pub fn dyn_index_function(name: &str, layout: impl Into<Value>) -> Result<String, Error> {
    let layout = layout.into();
    print(name, &layout, &Formula::new(&layout, &RunTimeIntegers::default())?)
}

/// Prints a layout's type, with `?` for each run-time integer.
struct TypeNotation(&'static Node);

impl fmt::Display for TypeNotation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_node(self.0, &[], f)
    }
}

fn print(name: &str, notation: impl fmt::Display, formula: &Formula) -> Result<String, Error> {
    if !is_identifier(name) || PRELUDE.contains(&name) {
        let help = "help: use ASCII letters, digits and underscores, and no keyword or type";
        return Err(Error::Unsupported(format!("{name:?} cannot name a CUDA function\n{help}")));
    }
    let mut w = Writer::default();
    for axis in formula.origins.keys() {
        let suffix: String = axis.iter().map(|part| format!("_{part}")).collect();
        w.comment(&notation);
        define(&mut w, &format!("{name}{suffix}"), formula, axis)?;
    }
    // C++ lets each of these lines be repeated, so several such sources can share a file.
    let is_needed = |line: &&str| {
        let defines =
            |name: &&str| line.ends_with(&format!(" {name};")) || line.starts_with(&format!("#define {name} "));
        PRELUDE.iter().any(defines)
    };
    let prelude: Vec<_> = Header::Types.text().lines().filter(is_needed).collect();
    Ok(format!("{}\n\n{}\n", prelude.join("\n"), w.finish().trim_end()))
}

/// Defines the function of one axis of the result.
fn define(w: &mut Writer, name: &str, formula: &Formula, axis: &[usize]) -> Result<(), Error> {
    let result = formula.result_type(axis)?;
    let mut signature = Signature::new(name, result.clone());
    let indices: Vec<_> = (formula.modes.iter().enumerate())
        .map(|(number, mode)| signature.value(&format!("i{number}"), &mode.index_type()))
        .collect();
    let mut value_of = |number: &Number, ty: &Type| match number {
        Number::Static(value) => Expr::from(*value),
        Number::RunTime(name) => signature.value(name, ty),
    };

    let mut total = Expr::from(0);
    for (mode, mut rest) in formula.modes.iter().zip(indices) {
        for (place, leaf) in mode.leaves.iter().enumerate() {
            let extent = value_of(&leaf.extent, &Type::U64);
            let stride = value_of(&leaf.stride, &Type::S64);
            // The last leaf needs no remainder, since an index lies within its mode.
            let mut index = rest.clone();
            if place + 1 < mode.leaves.len() {
                (index, rest) = split_index(&rest, extent);
            }
            if leaf.moves_along(axis) {
                total = total + dot([index.cast(&result)], [stride]);
            }
        }
    }
    let swizzle = formula.swizzle.as_ref().map(|(swizzle, offset)| (*swizzle, value_of(offset, &Type::S64)));

    w.function(signature, |w| {
        if let Some((swizzle, offset)) = swizzle {
            let plain = w.constant("plain", &result, total + offset);
            // A swizzle XORs one field of bits onto another. Unsigned, a division and a remainder extract the first.
            let source = swizzle.base() + swizzle.shift().max(0).unsigned_abs();
            let target = swizzle.base() + swizzle.shift().min(0).unsigned_abs();
            let unsigned = if result.is_wide_integer() { Type::U64 } else { Type::U32 };
            let field = plain.cast(&unsigned) / (1 << source) % (1 << swizzle.bits());
            total = plain ^ (field.cast(&result) * (1 << target));
        }
        w.return_value(total + formula.origins[axis]);
    });
    Ok(())
}
