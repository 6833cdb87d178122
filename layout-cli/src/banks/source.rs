//! A layout as source code, to paste back into a kernel.

use anyhow::Result;
use layout_core::{DynLayout, Value};

use crate::words::joined;

/// The name of each language, and the expression in it.
pub(crate) fn in_each_language(layout: &DynLayout) -> Result<[(&'static str, String); 3]> {
    let plain = layout.unswizzled();
    let (shape, stride) = (plain.shape(), plain.stride()?);
    let rust = format!("{}:{}", spaced(&shape), spaced(&stride));
    let cpp = format!("Layout<{}, {}>{{}}", template("Shape", &shape), template("Stride", &stride));
    let python = format!("cute.make_layout({}, stride={})", spaced(&shape), spaced(&stride));
    let [rust, cpp, python] = match layout.swizzle() {
        None => [rust, cpp, python],
        Some((swizzle, offset)) => {
            let numbers = format!("{}, {}, {}", swizzle.bits(), swizzle.base(), swizzle.shift());
            let (in_rust, in_cpp) =
                if offset == 0 { Default::default() } else { (format!("{offset} o "), format!("Int<{offset}>{{}}, ")) };
            [
                format!("Sw<{numbers}> o {in_rust}{rust}"),
                format!("composition(Swizzle<{numbers}>{{}}, {in_cpp}{cpp})"),
                format!("cute.make_composed_layout(cute.make_swizzle({numbers}), {offset}, {python})"),
            ]
        }
    };
    Ok([("Rust", format!("layout!({rust})")), ("C++", cpp), ("Python", python)])
}

/// A tree as Python and Rust write tuples.
fn spaced(tree: &Value) -> String {
    match tree.items() {
        Some(items) => {
            format!("({}{})", joined(items.iter().map(spaced), ", "), if items.len() == 1 { "," } else { "" })
        }
        None => tree.to_string(),
    }
}

fn template(name: &str, tree: &Value) -> String {
    match (tree.items(), tree.as_integer()) {
        (Some(items), _) => format!("{name}<{}>", joined(items.iter().map(|item| template(name, item)), ",")),
        // CuTe has short names for only some numbers.
        (_, Some(number @ 0..=4096)) if number <= 10 || number.count_ones() == 1 => format!("_{number}"),
        _ => format!("Int<{tree}>"),
    }
}
