//! Which operation an expression calls, and with which operands.

use alloc::vec::Vec;
use core::ops::Range;

use super::atoms::{self, NamedAtom, is_atom};
use super::functions::FunctionName;
use super::{ANY_THREAD, Expr, Form, LocatedError, MOVED, element_bits, tma};
use crate::evaluation::op::Op;
use crate::rules::validate::Param;
use crate::{DynLayout, DynMmaAtom, Value};

/// One operation and the expressions of its operands.
///
/// A rule takes three operands at most. So where the notation has four, the last two travel as one tuple: (coordinate,
/// projection), (thread, projection), or (thread, which operand or side).
pub struct Invocation<'a> {
    /// The operation.
    pub op: Op,
    /// In the order of the rule's operands. One that was left out is `None`, or is missing from the end.
    pub operands: Vec<Option<Expr<'a>>>,
}

impl<'a> Invocation<'a> {
    pub(super) fn new(op: Op, operands: impl IntoIterator<Item = Expr<'a>>) -> Self {
        Self { op, operands: operands.into_iter().map(Some).collect() }
    }

    /// What `expr` calls. That is `None` for an integer, a tuple, an order and `values`, which no rule makes.
    pub fn of(expr: &Expr<'a>) -> Result<Option<Self>, LocatedError> {
        if let Some(invocation) = tma::invocation(expr)? {
            return Ok(Some(invocation));
        }
        match &expr.form {
            Form::Layout(halves) => Ok(Some(Self::new(Op::WithStride, (**halves).clone()))),
            Form::Chain(links) => Ok(Some(Self::of_chain(links, &expr.position))),
            Form::Named { name, name_position, constants, arguments } => {
                match (*name, &constants[..], arguments.as_deref()) {
                    ("LayoutLeft" | "LayoutRight", [], None) | ("values", [], Some([_])) => Ok(None),
                    (name, constants, arguments) => {
                        Self::of_name(name, name_position, constants, arguments, &expr.position).map(Some)
                    }
                }
            }
            _ => Ok(None),
        }
    }

    /// `[origin o] [swizzle o [offset o]] layout`, or the composition `shape:stride o ...`.
    fn of_chain(links: &[Expr<'a>], position: &Range<usize>) -> Self {
        let located = |form| Expr { form, position: position.clone() };
        match links {
            [origin, rest @ ..]
                if links.len() == 4 && !matches!(origin.form, Form::Layout(_)) || as_origin(origin).is_some() =>
            {
                let layout = if let [layout] = rest { layout.clone() } else { located(Form::Chain(rest.into())) };
                Self::new(Op::MakeTensor, [layout, as_origin(origin).unwrap_or_else(|| origin.clone())])
            }
            [outer @ Expr { form: Form::Layout(_), .. }, rest @ ..] => {
                let inner = if let [inner] = rest { inner.clone() } else { located(Form::Chain(rest.into())) };
                Self::new(Op::Composition, [outer.clone(), inner])
            }
            [swizzle, layout] => Self::new(Op::Swizzled, [swizzle.clone(), located(Form::Integer(0)), layout.clone()]),
            _ => Self::new(Op::Swizzled, links.iter().cloned()),
        }
    }

    /// `name<constants>(arguments)`. The overloads and the names with syntax of their own come first.
    fn of_name(
        name: &'a str,
        name_position: &Range<usize>,
        constants: &[Expr<'a>],
        arguments: Option<&[Expr<'a>]>,
        position: &Range<usize>,
    ) -> Result<Self, LocatedError> {
        let located = |form| Expr { form, position: position.clone() };
        let tuple = |items: &[Expr<'a>]| located(Form::Tuple(items.into()));
        let refuse = |message: &str| Err(LocatedError::syntax(position, format_args!("{message}")));
        let misused = |usage: &str| {
            LocatedError::syntax(position, format_args!("wrong operands for `{name}`\nhelp: write {usage}"))
        };
        let function = || FunctionName::require(name, name_position);

        Ok(match (name, constants, arguments) {
            ("Sw" | "Swizzle", [_, _, _], None) => Self::new(Op::MakeSwizzle, constants.to_vec()),
            ("Sw" | "Swizzle", ..) => return refuse("a swizzle takes three numbers\nhelp: write Sw<bits,base,shift>"),
            ("values", ..) => return refuse("wrong operands\nhelp: write values(layout)"),
            // `size<1,0>(L)` is the size of `get<1,0>(L)`.
            ("size" | "cosize" | "rank" | "depth" | "shape" | "stride", [_, ..], Some(subject @ [_])) => {
                let mode = Form::Named {
                    name: "get",
                    name_position: name_position.clone(),
                    constants: constants.into(),
                    arguments: Some(subject.into()),
                };
                Self::new(function()?.op, [located(mode)])
            }

            ("tile_size", [_], Some(tiling @ [_])) => {
                let extents = Form::Named {
                    name: "tile_shape",
                    name_position: name_position.clone(),
                    constants: Vec::new(),
                    arguments: Some(tiling.into()),
                };
                Self::new(Op::Get, [located(extents), tuple(constants)])
            }
            ("tile_size", ..) => return Err(misused("tile_size<mode>(tiling)")),

            ("make_layout", [], Some([shape, order])) if matches!(order.form, Form::Named { arguments: None, .. }) => {
                Self::new(Op::MakeOrderedLayout, [shape.clone(), order.clone()])
            }
            ("make_layout", [], Some([shape, stride])) if is_tree(shape) && is_tree(stride) => {
                Self::new(Op::WithStride, [shape.clone(), stride.clone()])
            }
            // What a call or a macro's Rust code gives is not known yet, so the rule chooses the overload.
            ("make_layout", [], Some(parts @ [_, _])) => Self::new(Op::MakeLayoutOfPair, [tuple(parts)]),
            ("make_layout", [], Some(modes @ [_, _, _, ..])) => Self::new(Op::MakeLayout, [tuple(modes)]),

            ("local_tile", [], Some([tensor, tiler, projected @ ..])) if projected.len() == 2 => {
                Self::new(Op::LocalTileBy, [tensor.clone(), tiler.clone(), tuple(projected)])
            }
            ("local_partition", [], Some([tensor, threads, projected @ ..])) if projected.len() == 2 => {
                Self::new(Op::LocalPartitionBy, [tensor.clone(), threads.clone(), tuple(projected)])
            }
            // The rule refuses this too, but beside a macro's Rust code `cargo check` would not run the rule.
            ("local_partition", [], Some([_, _, thread])) if matches!(thread.form, Form::Tuple(_)) => {
                let help = "help: apply the layout of the threads to this coordinate";
                return Err(LocatedError::syntax(&thread.position, format_args!("a thread is one integer\n{help}")));
            }
            ("get_slice", [], Some([tiling, _])) => Self::new(Op::Check, [tiling.clone()]),
            ("get_slice", ..) => return Err(misused("get_slice(tiling, thread)")),
            (ANY_THREAD, ..) => {
                return refuse(
                    "this stands for any thread\nhelp: write a thread's number, or see them all with `layout show`",
                );
            }
            (MOVED, ..) => {
                return refuse(
                    "code that is not followed may move this, so the first offset is not known\n\
                     help: ask for the tensor's layout, declare this variable `const`, or leave out this line",
                );
            }

            ("make_mma_atom" | "make_copy_atom", [], Some(parts)) => Self::new(function()?.op, [tuple(parts)]),
            ("RegisterTile", [_, _, _], None) => Self::new(Op::RegisterTile, constants.to_vec()),
            ("MMA_Atom", [atom], None) => Self::new(Op::Check, [atom.clone()]),
            ("Copy_Atom", [atom, element], None) => Self::new(Op::RecastAtom, [atom.clone(), type_as_bits(element)]),
            ("RegisterTile" | "MMA_Atom" | "Copy_Atom", ..) => {
                return Err(misused(
                    "RegisterTile<rows, columns, lanes>, MMA_Atom<instruction> or Copy_Atom<instruction, type>",
                ));
            }
            (_, _, None) if is_atom(name) => Self::of_atom(name, constants, position)?,

            _ => {
                let function = function()?;
                let filled = arguments.and_then(|arguments| Self::fill(function, constants, arguments, position));
                filled.ok_or_else(|| misused(&function.usage()))?
            }
        })
    }

    /// The atom `name<constants>`. Most of an instruction's constants, such as its operands' orders, change no layout.
    fn of_atom(name: &str, constants: &[Expr<'a>], position: &Range<usize>) -> Result<Self, LocatedError> {
        let located = |form| Expr { form, position: position.clone() };
        let literal = |value: Value| located(Form::Value(value.0));
        Ok(match (atoms::lookup(name), constants) {
            (Some(NamedAtom::Mma(instruction)), _) => Self::new(Op::Check, [literal(instruction.atom().into())]),
            (Some(NamedAtom::FixedCopy(copy)), _) => Self::new(Op::Check, [literal(copy.atom().into())]),
            (Some(NamedAtom::Tcgen05(kind)), _) => {
                let Some([Expr { form: Form::Integer(m), .. }, Expr { form: Form::Integer(n), .. }]) =
                    constants.get(3..5)
                else {
                    let message =
                        format_args!("`{name}` needs a shape\nhelp: write {name}<A's type, B's, C's, 128, 256>");
                    return Err(LocatedError::syntax(position, message));
                };
                let atom = DynMmaAtom::tcgen05(kind.blocks, [*m, *n], kind.input_bits);
                Self::new(
                    Op::Check,
                    [literal(atom.map_err(|error| LocatedError { error, position: position.clone() })?.into())],
                )
            }
            (Some(NamedAtom::Shared(shared)), [element]) => {
                Self::new(Op::Upcast, [literal(shared.in_bits().into()), type_as_bits(element)])
            }
            // In a macro the width may be a Rust type or constant, so the layout `(1,bits):(0,1)` stays an expression.
            (Some(NamedAtom::CopyOfBits), [element, ..]) => {
                let one_thread = literal(DynLayout::with_stride(1, 0).expect("1:0 is a layout").into());
                let shape = located(Form::Tuple([located(Form::Integer(1)), type_as_bits(element)].into()));
                let stride = located(Form::Tuple([0, 1].map(|step| located(Form::Integer(step))).into()));
                let bits = located(Form::Layout([shape, stride].into()));
                let parts = [one_thread, bits.clone(), bits.clone(), bits];
                Self::new(Op::MakeCopyAtom, [located(Form::Tuple(parts.into()))])
            }
            _ => {
                let message = format_args!("`{name}` needs a type\nhelp: write {name}<half_t>");
                return Err(LocatedError::syntax(position, message));
            }
        })
    }

    /// Gives each operand of the rule the next constant or the next argument, whichever it takes. `None` if there are
    /// too few or too many of either.
    fn fill(
        function: FunctionName,
        constants: &[Expr<'a>],
        arguments: &[Expr<'a>],
        position: &Range<usize>,
    ) -> Option<Self> {
        let located = |form| Expr { form, position: position.clone() };
        let selector = function.selector.map(|selector| located(Form::Integer(selector)));
        if function.is_partition() {
            let ([], [tiling, thread, tensor]) = (constants, arguments) else { return None };
            let pair =
                Expr { form: Form::Tuple([thread.clone(), selector?].into()), position: thread.position.clone() };
            return Some(Self::new(function.op, [tensor.clone(), tiling.clone(), pair]));
        }
        if function.op == Op::Retile {
            let ([], [tiling, fragment]) = (constants, arguments) else { return None };
            return Some(Self::new(function.op, [fragment.clone(), tiling.clone()]));
        }
        let mut constants = selector.into_iter().chain(constants.iter().map(type_as_bits)).peekable();
        let mut arguments = arguments.iter().cloned();
        let mut operands = Vec::new();
        for slot in function.op.slots() {
            let operand = match slot.param {
                Param::Constant => constants.next(),
                Param::Constants if constants.peek().is_none() => None,
                Param::Constants => Some(located(Form::Tuple(constants.by_ref().collect()))),
                _ => arguments.next(),
            };
            if operand.is_none() && !slot.optional {
                return None;
            }
            operands.push(operand);
        }
        (constants.next().is_none() && arguments.next().is_none()).then_some(Self { op: function.op, operands })
    }
}

/// The first offset or coordinate of a tensor, if `expr` is written as one.
fn as_origin<'a>(expr: &Expr<'a>) -> Option<Expr<'a>> {
    match &expr.form {
        Form::Integer(_) => Some(expr.clone()),
        Form::Named { name: "ArithTuple", arguments: Some(parts), .. } => {
            Some(Expr { form: Form::Tuple(parts.clone()), position: expr.position.clone() })
        }
        _ => None,
    }
}

/// Whether `expr` is written out as integers and tuples.
fn is_tree(expr: &Expr) -> bool {
    expr.find(&|part| matches!(part.form, Form::Layout(_) | Form::Chain(_) | Form::Named { .. })).is_none()
        && !matches!(expr.form, Form::Hole(_))
}

/// The width of an element type, which is what its name means in angle brackets. Any other expression stays as it is.
fn type_as_bits<'a>(expr: &Expr<'a>) -> Expr<'a> {
    let bits = if let Form::Named { name, arguments: None, .. } = expr.form { element_bits(name) } else { None };
    let form = bits.map_or_else(|| expr.form.clone(), |bits| Form::Integer(bits.into()));
    Expr { form, position: expr.position.clone() }
}
