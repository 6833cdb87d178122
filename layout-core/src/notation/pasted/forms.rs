//! C++'s types and Python's functions, each as the plain notation writes it.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::ops::Range;

use super::operators::{INDEX, is_arithmetic};
use super::pointers::{in_elements, stored};
use super::{Storage, call, integer, template, value_of};
use crate::dynamic::datum::Datum;
use crate::notation::names::{element_bits, is_among};
use crate::notation::{ANY_THREAD, Expr, Form, LocatedError};
use crate::{ErrorKind, MAX_LEAVES};

/// C++'s types that are tuples, and the functions that make one.
const TUPLE_TYPES: &str = "Shape Stride Step Coord Tile tuple";
const TUPLE_MAKERS: &str = "make_shape make_stride make_step make_coord make_tile make_tuple";
/// The calls that are read as their one argument.
const WRAPPERS: &str = "decltype print print_layout print_tensor print_latex print_svg counting_iter layout!";

/// The other names that `construct` knows.
const OTHERS: &str = "Int Swizzle ComposedLayout TiledMMA TiledCopy make_swizzle make_composed_layout sizeof";

/// The names to suggest in place of an unknown one.
pub(super) fn names() -> impl Iterator<Item = &'static str> {
    [TUPLE_TYPES, TUPLE_MAKERS, OTHERS].into_iter().flat_map(str::split_whitespace)
}

pub(super) fn is_partition(name: &str) -> bool {
    name.starts_with("partition_")
}

/// Whether `expr` is a pointer, with or without a swizzle, that no layout follows yet.
fn is_pointer(expr: &Expr) -> bool {
    match &expr.form {
        Form::Stored(address, _) => matches!(address.form, Form::Unknown),
        Form::Chain(links) => links.last().is_some_and(is_pointer),
        _ => false,
    }
}

/// The plain form of a C++ type or of a call, whose constants and arguments have been translated already.
pub(super) fn construct(expr: Expr<'_>) -> Result<Expr<'_>, LocatedError> {
    let (Form::Named { name, name_position, constants, arguments }, position) = (&expr.form, &expr.position) else {
        return Ok(expr);
    };
    let located = |form| Expr { form, position: position.clone() };
    let get = |path: &[_], subject| {
        located(Form::Named {
            name: "get",
            name_position: name_position.clone(),
            constants: path.into(),
            arguments: Some([subject].into()),
        })
    };
    let renamed = |name, arguments: &[_]| {
        located(Form::Named {
            name,
            name_position: name_position.clone(),
            constants: Vec::new(),
            arguments: Some(arguments.into()),
        })
    };
    Ok(match (*name, &constants[..], arguments.as_deref()) {
        ("None" | "Underscore", [], None) => located(Form::Keep),
        ("Int" | "C", [value], None) | ("Int32" | "Int64", [], Some([value])) => integer(integer_of(value)?, position),
        ("E", [_, ..], None) => constants
            .iter()
            .rev()
            .try_fold(integer(1, position), |step, axis| Ok(located(Form::Basis(Box::new(step), integer_of(axis)?))))?,
        ("sizeof", [], Some([element])) => integer(bits_of(element)?.div_ceil(8).into(), position),
        ("sizeof_bits_v", [element], None) | ("width", [], Some([element])) => {
            integer(bits_of(element)?.into(), position)
        }
        (operator, [], Some([left, right])) if is_arithmetic(operator) => {
            integer(compute(operator, left, right, position)?, position)
        }
        (_, [_, ..], None) if is_among(name, TUPLE_TYPES) => located(Form::Tuple(constants.clone())),
        (_, _, Some(items)) if is_among(name, TUPLE_MAKERS) || is_among(name, TUPLE_TYPES) => {
            located(Form::Tuple(items.into()))
        }
        (_, [], Some([value])) if is_among(name, WRAPPERS) => value.clone(),
        ("tensor", [value], None) => value.clone(),
        ("layout", [], Some([tensor])) => {
            let layout = located(Form::Value(match value_of(tensor)? {
                Datum::Tensor(parts) => {
                    let [_origin, layout] = *parts;
                    layout
                }
                layout => layout,
            }));
            if let Form::Stored(_, storage) = tensor.form {
                stored(layout, Storage { address: 0, ..storage })
            } else {
                layout
            }
        }
        ("layout", [_, ..], Some(tensor)) => get(constants, construct(renamed("layout", tensor))?),
        ("size_v" | "cosize_v" | "rank_v", [subject], None) => {
            renamed(name.trim_end_matches("_v"), core::slice::from_ref(subject))
        }
        ("select", [_, ..], Some([tuple])) if is_of_integers(tuple) => {
            let item = |mode| Ok(located(Form::Value(value_of(&get(mode, tuple.clone()))?)));
            located(Form::Tuple(constants.chunks(1).take(MAX_LEAVES + 1).map(item).collect::<Result<_, _>>()?))
        }
        (INDEX, [], Some([subject, index])) => match value_of(subject)? {
            Datum::Tuple(_) => get(core::slice::from_ref(index), subject.clone()),
            _ => renamed("apply", &[subject.clone(), index.clone()]),
        },

        ("make_layout", [_, ..], None) => construct(renamed("make_layout", constants))?,
        ("make_layout", [], Some([shape, stride])) if is_of_integers(shape) && is_of_integers(stride) => {
            located(Form::Layout(Box::new([shape.clone(), stride.clone()])))
        }
        ("make_swizzle", [], Some(numbers)) => template("Sw", numbers, position),
        ("ComposedLayout", links @ [_, _, _], None) | ("make_composed_layout", [], Some(links @ [_, _, _])) => {
            chain(links.into(), position)?
        }
        ("composition", [], Some(links @ [_, _, _])) => chain(links.into(), position)?,
        ("make_tensor", [], Some([first, parts @ ..])) if is_pointer(first) => {
            chain([first.clone(), as_layout(parts, position)?].into(), position)?
        }
        ("make_tensor", [element], Some(parts)) => {
            let storage = Storage { bits: Some(bits_of(element)?), ..Storage::default() };
            stored(renamed("make_tensor", &[as_layout(parts, position)?]), storage)
        }

        ("TiledMMA", [_, ..], None) => renamed("make_tiled_mma", constants),
        ("TiledCopy", [_, ..], None) => renamed("make_tiled_copy_impl", constants),
        // `make_tiled_copy` takes other operands in Python than in C++, and only the last one tells.
        ("make_tiled_copy" | "make_tiled_copy_tv", [], Some(operands @ [_, _, last])) => {
            let is_tiler = matches!(value_of(last)?, Datum::Tuple(_) | Datum::Integer(_));
            renamed(if is_tiler { "make_tiled_copy_impl" } else { "make_tiled_copy" }, operands)
        }
        ("MMA_Traits" | "Copy_Traits", [instruction], None) => instruction.clone(),
        ("local_partition", [], Some([tensor, threads])) => {
            renamed(name, &[tensor.clone(), threads.clone(), template(ANY_THREAD, [], position)])
        }
        (_, [], Some([tiling, tensor])) if is_partition(name) => {
            let (tiling, thread) = unsliced(tiling);
            let thread = match thread.unwrap_or_else(|| template(ANY_THREAD, [], position)) {
                // Every thread's registers have the same layout.
                Expr { form: Form::Named { name: ANY_THREAD, .. }, position } if name.contains("fragment") => {
                    integer(0, &position)
                }
                thread => thread,
            };
            renamed(name, &[tiling, thread, as_layout(core::slice::from_ref(tensor), position)?])
        }
        _ => expr,
    })
}

/// The tiling and the thread of `tiling.get_slice(thread)`, or else the tiling alone.
fn unsliced<'a>(expr: &Expr<'a>) -> (Expr<'a>, Option<Expr<'a>>) {
    match &expr.form {
        Form::Named { name: "get_slice", arguments: Some(both), .. } if both.len() == 2 => {
            (both[0].clone(), Some(both[1].clone()))
        }
        Form::Stored(inner, storage) => {
            let (tiling, thread) = unsliced(inner);
            (stored(tiling, *storage), thread)
        }
        _ => (expr.clone(), None),
    }
}

/// Whether `expr` gives a shape or a stride, and not a layout or an order.
fn is_of_integers(expr: &Expr) -> bool {
    fn is_tree(value: &Datum) -> bool {
        match value {
            Datum::Tuple(items) => items.iter().all(is_tree),
            other => matches!(other, Datum::Integer(_) | Datum::Basis(..)),
        }
    }
    value_of(expr).is_ok_and(|value| is_tree(&value))
}

/// The layout that follows a pointer in `make_tensor`: a layout, a shape, or a shape and strides.
fn as_layout<'a>(parts: &[Expr<'a>], position: &Range<usize>) -> Result<Expr<'a>, LocatedError> {
    match parts {
        [layout] if !is_of_integers(layout) => Ok(layout.clone()),
        _ => construct(call("make_layout", parts, position)),
    }
}

/// `links` joined by `o`. A pointer among them becomes the origin 0, and its swizzle moves onto the layout.
pub(super) fn chain<'a>(links: Vec<Expr<'a>>, position: &Range<usize>) -> Result<Expr<'a>, LocatedError> {
    let joined = |links: Vec<_>| Expr { form: Form::Chain(links), position: position.clone() };
    let mut flat = Vec::new();
    for link in links {
        match link.form {
            Form::Chain(parts) if is_pointer(&link) => flat.extend(parts),
            Form::Tuple(origin) if flat.is_empty() => flat.push(call("ArithTuple", origin, &link.position)),
            _ => flat.push(link),
        }
    }
    let Some(at) = flat.iter().position(is_pointer) else { return Ok(joined(flat)) };
    let Form::Stored(_, storage) = flat[at].form else { unreachable!("a swizzled pointer was spliced in") };
    let pointer_position = flat[at].position.clone();
    let origin = integer(0, &pointer_position);
    match (&flat[..at], &flat[at + 1..]) {
        (_, []) => Ok(joined(flat)),
        ([], rest) => Ok(stored(joined([&[origin], rest].concat()), storage)),
        ([swizzle], [layout]) => {
            let Datum::Swizzle(numbers) = value_of(swizzle)? else {
                return Err(LocatedError::syntax(
                    &swizzle.position,
                    format_args!("only a swizzle can stand before a pointer"),
                ));
            };
            let [swizzle, offset] = in_elements(numbers, storage, &swizzle.position)?;
            // CuTe prints a layout that is meant for a swizzled pointer with no address. That is a layout, not a tensor.
            let links = (storage.address != 0).then_some(origin).into_iter().chain([swizzle, offset, layout.clone()]);
            Ok(stored(joined(links.collect()), Storage { address: 0, ..storage }))
        }
        _ => Err(LocatedError::syntax(
            &pointer_position,
            format_args!("a pointer cannot stand here\nhelp: write pointer o layout"),
        )),
    }
}

/// The value of `expr`, which must be an integer, with or without brackets.
fn integer_of(expr: &Expr) -> Result<i64, LocatedError> {
    match (value_of(expr)?, &expr.form) {
        (Datum::Integer(value), _) => Ok(value),
        (_, Form::Tuple(bracketed)) if bracketed.len() == 1 => integer_of(&bracketed[0]),
        (other, _) => {
            Err(LocatedError::new(ErrorKind::Operand, &expr.position, format_args!("{other} is not an integer")))
        }
    }
}

fn bits_of(element: &Expr) -> Result<u32, LocatedError> {
    let bits = if let Form::Named { name, .. } = element.form { element_bits(name) } else { None };
    bits.ok_or_else(|| {
        LocatedError::syntax(&element.position, format_args!("expected a type, such as half_t or float"))
    })
}

/// Integer arithmetic.
fn compute(operator: &str, left: &Expr, right: &Expr, position: &Range<usize>) -> Result<i64, LocatedError> {
    let (left, right) = (integer_of(left)?, integer_of(right)?);
    let result = match operator {
        "+" => left.checked_add(right),
        "-" => left.checked_sub(right),
        "*" => left.checked_mul(right),
        // C++ and Python round negative quotients differently.
        _ if left < 0 || right <= 0 => {
            let message = format_args!("cannot divide {left} by {right}\nhelp: write the result");
            return Err(LocatedError::new(ErrorKind::Operand, position, message));
        }
        "/" => Some(left / right),
        _ => Some(left % right),
    };
    result.ok_or_else(|| {
        LocatedError::new(ErrorKind::Overflow, position, format_args!("this number does not fit in 64 bits"))
    })
}
