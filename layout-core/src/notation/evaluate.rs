//! An expression to its value, with each refusal traced to the guilty tokens.

use alloc::boxed::Box;
use alloc::string::String;
use alloc::vec::Vec;
use core::ops::Range;

use super::{Expr, Form, Problem};
use crate::fault::Blame;
use crate::op::Op;
use crate::validate::Param;
use crate::value::{Datum, Failure};
use crate::{DynLayout, ErrorKind};

/// The most elements that `values` lists.
const MAX_VALUES: i64 = 1 << 20;

/// Operations that have syntax instead of a name, or that only views use.
const UNNAMED: &[Op] = &[
    Op::Cast,
    Op::WithStride,
    Op::MakeSwizzle,
    Op::Swizzled,
    Op::At,
    Op::Transpose,
    Op::SliceWithin,
    Op::TileCount,
    Op::TileAt,
];

/// The element types that `recast` knows, by CuTe's names and Rust's, with their widths in bits.
const WIDTHS: [(i64, &str); 7] = [
    (1, "uint1_t uint1b_t"),
    (4, "int4_t uint4_t int4b_t uint4b_t"),
    (8, "int8_t uint8_t float_e4m3_t float_e5m2_t i8 u8"),
    (16, "half_t bfloat16_t int16_t uint16_t f16 bf16 i16 u16"),
    (32, "float tfloat32_t int int32_t uint32_t f32 i32 u32"),
    (64, "double int64_t uint64_t f64 i64 u64"),
    (128, "uint128_t i128 u128"),
];

/// One operation and the expressions of its operands. `None` is an operand that was left out.
pub struct Call<'a> {
    /// The operation.
    pub op: Op,
    /// One for each of its slots, or fewer.
    pub operands: Vec<Option<Expr<'a>>>,
}

impl<'a> Call<'a> {
    fn new(op: Op, operands: impl IntoIterator<Item = Expr<'a>>) -> Self {
        Self { op, operands: operands.into_iter().map(Some).collect() }
    }

    /// Whether `name` means something in the notation when it stands alone.
    pub fn is_keyword(name: &str) -> bool {
        matches!(name, "o" | "LayoutLeft" | "LayoutRight") || width(name).is_some()
    }

    /// The call that `expr` makes, or `None` if it is a literal or `values`.
    pub fn of(expr: &Expr<'a>) -> Result<Option<Self>, Problem> {
        let placed = |form| Expr { form, place: expr.place.clone() };
        Ok(Some(match &expr.form {
            Form::Layout(halves) => Self::new(Op::WithStride, (**halves).clone()),
            Form::Chain(links) => match &links[..] {
                [swizzle, layout] => {
                    Self::new(Op::Swizzled, [swizzle.clone(), placed(Form::Integer(0)), layout.clone()])
                }
                _ => Self::new(Op::Swizzled, links.clone()),
            },
            Form::Named { name, name_place, constants, arguments } => {
                match (*name, &constants[..], arguments.as_deref()) {
                    ("LayoutLeft" | "LayoutRight", [], None) | ("values", [], Some([_])) => return Ok(None),
                    ("Sw" | "Swizzle", [_, _, _], None) => Self::new(Op::MakeSwizzle, constants.clone()),
                    ("Sw" | "Swizzle", ..) => {
                        let message = format_args!("a swizzle takes three numbers\nhelp: write Sw<bits,base,shift>");
                        return Err(Problem::syntax(&expr.place, message));
                    }
                    ("values", ..) => {
                        return Err(Problem::syntax(
                            &expr.place,
                            format_args!("wrong operands\nhelp: write values(layout)"),
                        ));
                    }
                    // `size<1,0>(L)` is the size of `get<1,0>(L)`.
                    (measure @ ("size" | "cosize" | "rank" | "depth" | "shape" | "stride"), [_, ..], Some([_])) => {
                        let (name_place, constants, arguments) =
                            (name_place.clone(), constants.clone(), arguments.clone());
                        let op = named(measure, &name_place)?;
                        Self::new(op, [placed(Form::Named { name: "get", name_place, constants, arguments })])
                    }
                    ("make_layout", [], Some([shape, order]))
                        if matches!(order.form, Form::Named { arguments: None, .. }) =>
                    {
                        Self::new(Op::MakeOrderedLayout, [shape.clone(), order.clone()])
                    }
                    ("make_layout", [], Some([shape, stride])) if is_tree(shape) && is_tree(stride) => {
                        Self::new(Op::WithStride, [shape.clone(), stride.clone()])
                    }
                    ("make_layout", [], Some(modes @ [_, _, ..])) => {
                        Self::new(Op::MakeLayout, [placed(Form::Tuple(modes.into()))])
                    }
                    (name, constants, arguments) => {
                        let op = named(name, name_place)?;
                        let call = arguments.and_then(|arguments| Self::fill(op, constants, arguments, &expr.place));
                        call.ok_or_else(|| {
                            Problem::syntax(
                                &expr.place,
                                format_args!("wrong operands for `{name}`\nhelp: write {}", usage(op)),
                            )
                        })?
                    }
                }
            }
            _ => return Ok(None),
        }))
    }

    /// Deals the constants and the arguments out to the slots of `op`.
    fn fill(op: Op, constants: &[Expr<'a>], arguments: &[Expr<'a>], place: &Range<usize>) -> Option<Self> {
        let (mut constants, mut arguments) = (constants.iter().map(constant), arguments.iter().cloned());
        let mut operands = Vec::new();
        for (param, optional) in op.slots() {
            let operand = match param {
                Param::Constant => constants.next(),
                Param::Constants if constants.len() == 0 => None,
                Param::Constants => {
                    Some(Expr { form: Form::Tuple(constants.by_ref().collect()), place: place.clone() })
                }
                _ => arguments.next(),
            };
            if operand.is_none() && !optional {
                return None;
            }
            operands.push(operand);
        }
        (constants.len() + arguments.len() == 0).then_some(Self { op, operands })
    }

    /// The place of the smallest part of the operands that the failure can be pinned on.
    fn guilty(&self, failure: &Failure, values: &[Datum]) -> Option<Range<usize>> {
        let given = || {
            self.op
                .slots()
                .iter()
                .zip(&self.operands)
                .filter_map(|((param, _), operand)| Some((*param, operand.as_ref()?)))
        };
        let is_subject = |param| matches!(param, Param::Layout | Param::Function);
        let argument =
            || given().find(|(param, _)| !is_subject(*param)).filter(|_| given().any(|(param, _)| is_subject(param)));
        let argument = || argument().or(given().next_back()).map(|(_, operand)| operand);
        let divides =
            matches!(self.op, Op::LogicalDivide | Op::ZippedDivide | Op::TiledDivide | Op::FlatDivide | Op::CeilDiv);
        let (operand, stride) = match failure.blame {
            Blame::Call => return None,
            Blame::Operand => {
                return Some(
                    self.operands[values.iter().position(|value| *value == failure.culprit)?].as_ref()?.place.clone(),
                );
            }
            Blame::Argument => return Some(argument()?.place.clone()),
            Blame::ArgumentExtent if self.op == Op::WithStride => (self.operands[0].as_ref()?, false),
            Blame::ArgumentExtent => (argument()?, false),
            Blame::ArgumentStride => (argument()?, true),
            Blame::SubjectStride if divides => (argument()?, true),
            Blame::SubjectStride => (self.operands[0].as_ref()?, true),
        };
        let mut matching = Vec::new();
        numbers(operand, !stride, stride, &mut |value, place| {
            matching.extend((Datum::Integer(value) == failure.culprit).then(|| place.clone()))
        });
        Some(if let [place] = &matching[..] { place.clone() } else { operand.place.clone() })
    }
}

/// Visits the literal extents of `expr`, or with `strides` its literal strides. `inside` says whether they are at hand.
fn numbers(expr: &Expr, inside: bool, strides: bool, visit: &mut dyn FnMut(i64, &Range<usize>)) {
    match &expr.form {
        Form::Integer(value) if inside => visit(*value, &expr.place),
        Form::Tuple(items) => items.iter().for_each(|item| numbers(item, inside, strides, visit)),
        Form::Layout(halves) => numbers(&halves[usize::from(strides)], true, strides, visit),
        _ => {}
    }
}

/// Whether `expr` is written out as integers and tuples.
fn is_tree(expr: &Expr) -> bool {
    expr.find(&|part| matches!(part.form, Form::Layout(_) | Form::Chain(_) | Form::Named { .. })).is_none()
        && !matches!(expr.form, Form::Hole(_))
}

fn width(name: &str) -> Option<i64> {
    WIDTHS.iter().find(|(_, names)| names.split(' ').any(|known| known == name)).map(|(bits, _)| *bits)
}

/// In angle brackets, an element type stands for its width.
fn constant<'a>(expr: &Expr<'a>) -> Expr<'a> {
    let bits = if let Form::Named { name, arguments: None, .. } = expr.form { width(name) } else { None };
    Expr { form: bits.map_or_else(|| expr.form.clone(), Form::Integer), place: expr.place.clone() }
}

fn named(name: &str, place: &Range<usize>) -> Result<Op, Problem> {
    let functions = || Op::ALL.iter().copied().filter(|op| !UNNAMED.contains(op));
    functions().find(|op| op.name() == name).ok_or_else(|| {
        let known = functions().map(Op::name).chain(["values", "Sw", "LayoutLeft", "LayoutRight"]);
        let start = name.get(..40).unwrap_or(name);
        let nearest = known.min_by_key(|known| letters_apart(known, start)).unwrap_or_default();
        Problem::syntax(place, format_args!("unknown name `{start}`\nhelp: the nearest is `{nearest}`"))
    })
}

/// The number of letters that one name has and the other lacks, in order: a measure for suggestions.
fn letters_apart(a: &str, b: &str) -> usize {
    let mut common = alloc::vec![0; b.len() + 1];
    for x in a.bytes() {
        let mut diagonal = 0;
        for (j, y) in b.bytes().enumerate() {
            let longest = if x.eq_ignore_ascii_case(&y) { diagonal + 1 } else { common[j].max(common[j + 1]) };
            diagonal = core::mem::replace(&mut common[j + 1], longest);
        }
    }
    a.len() + b.len() - 2 * common[b.len()]
}

fn usage(op: Op) -> String {
    let (mut constants, mut arguments) = (Vec::new(), Vec::new());
    for (param, optional) in op.slots() {
        let (list, word) = match param {
            Param::Constant => (&mut constants, "n"),
            Param::Constants => (&mut constants, "i, ..."),
            Param::Tiler | Param::Inner => (&mut arguments, "tiler"),
            Param::Shape | Param::Parts | Param::Any => (&mut arguments, "shape"),
            Param::Strides => (&mut arguments, "stride"),
            Param::Coordinate | Param::Slicer | Param::Integer => (&mut arguments, "coordinate"),
            Param::Order => (&mut arguments, "order"),
            Param::Layout | Param::Function | Param::Swizzle => (&mut arguments, "layout"),
            Param::Sized => (&mut arguments, "layout or shape"),
        };
        list.push(if *optional { alloc::format!("[{word}]") } else { word.into() });
    }
    let constants = if constants.is_empty() { String::new() } else { alloc::format!("<{}>", constants.join(", ")) };
    alloc::format!("{}{constants}({})", op.name(), arguments.join(", "))
}

/// The value of an expression. Holes and `?` count as integers that are known at run time.
pub fn evaluate(expr: &Expr) -> Result<Datum, Problem> {
    if let Some(call) = Call::of(expr)? {
        let operands = call.operands.iter().map(|operand| operand.as_ref().map_or(Ok(Datum::ABSENT), evaluate));
        let values = operands.collect::<Result<Vec<_>, _>>()?;
        return Datum::run(call.op, &values.iter().collect::<Vec<_>>()).map_err(|failure| {
            let place = call.guilty(&failure, &values).unwrap_or(expr.place.clone());
            Problem { error: failure.error, place }
        });
    }
    Ok(match &expr.form {
        Form::Integer(value) => Datum::Integer(*value),
        Form::Keep => Datum::Keep,
        Form::Basis(stride, coordinate) => match evaluate(stride)? {
            step @ (Datum::Integer(_) | Datum::Unknown | Datum::Basis(..)) => Datum::Basis(Box::new(step), *coordinate),
            _ => return Err(Problem::syntax(&stride.place, format_args!("only an integer can stand before `@`"))),
        },
        Form::Tuple(items) => Datum::Tuple(items.iter().map(evaluate_item).collect::<Result<_, _>>()?),
        Form::Named { name: "LayoutLeft", .. } => Datum::Left,
        Form::Named { name: "LayoutRight", .. } => Datum::Right,
        Form::Named { arguments: Some(arguments), .. } => values(&arguments[0])?,
        _ => Datum::Unknown,
    })
}

/// `values` stays out of tuples, where many long lists could add up.
fn evaluate_item(item: &Expr) -> Result<Datum, Problem> {
    if let Form::Named { name: "values", .. } = item.form {
        return Err(Problem::new(ErrorKind::Limit, &item.place, format_args!("`values` cannot stand inside a tuple")));
    }
    evaluate(item)
}

/// What a layout gives for each index, in order.
fn values(expr: &Expr) -> Result<Datum, Problem> {
    let list = |datum| {
        let layout = DynLayout::try_from(crate::Value(datum))?;
        let (size, offsets) = (layout.size(), layout.leaves().is_ok());
        if size > MAX_VALUES {
            let message = format_args!(
                "cannot list the {size} values of {layout}: the limit is {MAX_VALUES}\nhelp: slice it first"
            );
            return Err(crate::Error::new(ErrorKind::Limit, message));
        }
        let value = |index| {
            if offsets { layout.at(index).map(Datum::Integer) } else { layout.apply(index).map(|value| value.0) }
        };
        (0..size).map(value).collect::<Result<_, _>>().map(Datum::Values)
    };
    if let Some(part) =
        expr.find(&|part| matches!(part.form, Form::Hole(_) | Form::Unknown | Form::Named { name: "values", .. }))
    {
        return Err(Problem::syntax(
            &part.place,
            format_args!("`values` needs a layout that is written out in numbers"),
        ));
    }
    list(evaluate(expr)?).map_err(|error| Problem { error, place: expr.place.clone() })
}
