//! C++'s types and Python's functions, each as the plain notation writes it.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::ops::Range;

use super::operators::{INDEX, is_arithmetic};
use super::pointers::{in_elements, stored};
use super::{Storage, call, integer, template, value_of};
use crate::dynamic::datum::Datum;
use crate::notation::names::{is_among, width};
use crate::notation::{ANY_THREAD, Expr, Form, Problem};
use crate::{ErrorKind, MAX_LEAVES};

/// C++'s types that are tuples, and the functions that make one.
const TUPLE_TYPES: &str = "Shape Stride Step Coord Tile tuple";
const TUPLE_MAKERS: &str = "make_shape make_stride make_step make_coord make_tile make_tuple";
/// The calls that give their argument.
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

fn is_pointer(expr: &Expr) -> bool {
    match &expr.form {
        Form::Stored(address, _) => matches!(address.form, Form::Unknown),
        Form::Chain(links) => links.last().is_some_and(is_pointer),
        _ => false,
    }
}

/// The plain form of a call or a type whose parts are plain already.
pub(super) fn construct(expr: Expr<'_>) -> Result<Expr<'_>, Problem> {
    let (Form::Named { name, name_place, constants, arguments }, place) = (&expr.form, &expr.place) else {
        return Ok(expr);
    };
    let placed = |form| Expr { form, place: place.clone() };
    let get = |path: &[_], subject| {
        let (name_place, constants, arguments) = (name_place.clone(), path.into(), Some([subject].into()));
        placed(Form::Named { name: "get", name_place, constants, arguments })
    };
    let renamed = |name, arguments: &[_]| {
        let (name_place, constants) = (name_place.clone(), Vec::new());
        placed(Form::Named { name, name_place, constants, arguments: Some(arguments.into()) })
    };
    Ok(match (*name, &constants[..], arguments.as_deref()) {
        ("None" | "Underscore", [], None) => placed(Form::Keep),
        ("Int" | "C", [value], None) | ("Int32" | "Int64", [], Some([value])) => integer(integer_of(value)?, place),
        ("E", [_, ..], None) => constants.iter().rev().try_fold(integer(1, place), |step, coordinate| {
            Ok(placed(Form::Basis(Box::new(step), integer_of(coordinate)?)))
        })?,
        ("sizeof", [], Some([element])) => integer((bits_of(element)? + 7) / 8, place),
        ("sizeof_bits_v", [element], None) | ("width", [], Some([element])) => integer(bits_of(element)?, place),
        (operator, [], Some([left, right])) if is_arithmetic(operator) => {
            integer(compute(operator, left, right, place)?, place)
        }
        (_, [_, ..], None) if is_among(name, TUPLE_TYPES) => placed(Form::Tuple(constants.clone())),
        (_, _, Some(items)) if is_among(name, TUPLE_MAKERS) || is_among(name, TUPLE_TYPES) => {
            placed(Form::Tuple(items.into()))
        }
        (_, [], Some([value])) if is_among(name, WRAPPERS) => value.clone(),
        ("tensor", [value], None) => value.clone(),
        ("layout", [], Some([tensor])) => {
            let layout = placed(Form::Value(match value_of(tensor)? {
                Datum::Tensor(parts) => parts[1].clone(),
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
            let item = |mode| Ok(placed(Form::Value(value_of(&get(mode, tuple.clone()))?)));
            placed(Form::Tuple(constants.chunks(1).take(MAX_LEAVES + 1).map(item).collect::<Result<_, _>>()?))
        }
        (INDEX, [], Some([subject, index])) => match value_of(subject)? {
            Datum::Tuple(_) => get(core::slice::from_ref(index), subject.clone()),
            _ => renamed("apply", &[subject.clone(), index.clone()]),
        },

        ("make_layout", [_, ..], None) => construct(renamed("make_layout", constants))?,
        ("make_layout", [], Some([shape, stride])) if is_of_integers(shape) && is_of_integers(stride) => {
            placed(Form::Layout(Box::new([shape.clone(), stride.clone()])))
        }
        ("make_swizzle", [], Some(numbers)) => template("Sw", numbers, place),
        ("ComposedLayout", links @ [_, _, _], None) | ("make_composed_layout", [], Some(links @ [_, _, _])) => {
            chain(links.into(), place)?
        }
        ("composition", [], Some(links @ [_, _, _])) => chain(links.into(), place)?,
        ("make_tensor", [], Some([first, parts @ ..])) if is_pointer(first) => {
            chain([first.clone(), as_layout(parts, place)?].into(), place)?
        }
        ("make_tensor", [element], Some(parts)) => {
            let storage = Storage { bits: Some(bits_of(element)? as u32), ..Storage::default() };
            stored(renamed("make_tensor", &[as_layout(parts, place)?]), storage)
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
            renamed(name, &[tensor.clone(), threads.clone(), template(ANY_THREAD, [], place)])
        }
        (_, [], Some([tiling, tensor])) if is_partition(name) => {
            let (tiling, thread) = unsliced(tiling);
            let thread = match thread.unwrap_or_else(|| template(ANY_THREAD, [], place)) {
                // Every thread's registers have the same layout.
                Expr { form: Form::Named { name: ANY_THREAD, .. }, place } if name.contains("fragment") => {
                    integer(0, &place)
                }
                thread => thread,
            };
            renamed(name, &[tiling, thread, as_layout(core::slice::from_ref(tensor), place)?])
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
fn as_layout<'a>(parts: &[Expr<'a>], place: &Range<usize>) -> Result<Expr<'a>, Problem> {
    match parts {
        [layout] if !is_of_integers(layout) => Ok(layout.clone()),
        _ => construct(call("make_layout", parts, place)),
    }
}

/// `links` joined by `o`, with a pointer among them restated in offsets.
pub(super) fn chain<'a>(links: Vec<Expr<'a>>, place: &Range<usize>) -> Result<Expr<'a>, Problem> {
    let joined = |links: Vec<_>| Expr { form: Form::Chain(links), place: place.clone() };
    let mut flat = Vec::new();
    for link in links {
        match link.form {
            Form::Chain(parts) if is_pointer(&link) => flat.extend(parts),
            Form::Tuple(origin) if flat.is_empty() => flat.push(call("ArithTuple", origin, &link.place)),
            _ => flat.push(link),
        }
    }
    let Some(at) = flat.iter().position(is_pointer) else { return Ok(joined(flat)) };
    let Form::Stored(_, storage) = flat[at].form else { unreachable!("a swizzled pointer was spliced in") };
    let pointer_place = flat[at].place.clone();
    let origin = integer(0, &pointer_place);
    match (&flat[..at], &flat[at + 1..]) {
        (_, []) => Ok(joined(flat)),
        ([], rest) => Ok(stored(joined([&[origin], rest].concat()), storage)),
        ([swizzle], [layout]) => {
            let Datum::Swizzle(numbers) = value_of(swizzle)? else {
                return Err(Problem::syntax(&swizzle.place, format_args!("only a swizzle can stand before a pointer")));
            };
            let [swizzle, offset] = in_elements(numbers, storage, &swizzle.place)?;
            // With no address it is a layout that has yet to be given its pointer.
            let links = (storage.address != 0).then_some(origin).into_iter().chain([swizzle, offset, layout.clone()]);
            Ok(stored(joined(links.collect()), Storage { address: 0, ..storage }))
        }
        _ => Err(Problem::syntax(
            &pointer_place,
            format_args!("a pointer cannot stand here\nhelp: write pointer o layout"),
        )),
    }
}

fn integer_of(expr: &Expr) -> Result<i64, Problem> {
    match (value_of(expr)?, &expr.form) {
        (Datum::Integer(value), _) => Ok(value),
        (_, Form::Tuple(bracketed)) if bracketed.len() == 1 => integer_of(&bracketed[0]),
        (other, _) => Err(Problem::new(ErrorKind::Operand, &expr.place, format_args!("{other} is not an integer"))),
    }
}

fn bits_of(element: &Expr) -> Result<i64, Problem> {
    let bits = if let Form::Named { name, .. } = element.form { width(name) } else { None };
    bits.ok_or_else(|| Problem::syntax(&element.place, format_args!("expected a type, such as half_t or float")))
}

fn compute(operator: &str, left: &Expr, right: &Expr, place: &Range<usize>) -> Result<i64, Problem> {
    let (left, right) = (integer_of(left)?, integer_of(right)?);
    let result = match operator {
        "+" => left.checked_add(right),
        "-" => left.checked_sub(right),
        "*" => left.checked_mul(right),
        // C++ and Python round negative quotients differently.
        _ if left < 0 || right <= 0 => {
            let message = format_args!("cannot divide {left} by {right}\nhelp: write the result");
            return Err(Problem::new(ErrorKind::Operand, place, message));
        }
        "/" => Some(left / right),
        _ => Some(left % right),
    };
    result.ok_or_else(|| Problem::new(ErrorKind::Overflow, place, format_args!("this number does not fit in 64 bits")))
}
