//! Which operation an expression calls, and with which operands.

use alloc::string::String;
use alloc::vec::Vec;
use core::ops::Range;

use super::atoms::{self, NamedAtom};
use super::names::{nearest, width};
use super::{ANY_THREAD, Expr, Form, Problem};
use crate::evaluation::op::Op;
use crate::rules::validate::Param;
use crate::{DynLayout, Value};

/// Operations that have syntax or CuTe's names instead of their own.
const UNNAMED: &[Op] = {
    use Op::*;
    &[
        Check,
        WithStride,
        MakeSwizzle,
        Swizzled,
        LocalTileBy,
        RegisterTile,
        MmaPart,
        AtomThreads,
        MmaLayoutTv,
        MmaPartition,
        MmaFragment,
        RecastAtom,
        CopyPart,
        CopyForMma,
        CopyLayoutTv,
        CopyPartition,
        Retile,
    ]
};

/// CuTe's names for operations, each with the number of the operand, side or part that it is about.
const ALIASES: &[(&str, Op, Option<i64>)] = &[
    ("local_tile", Op::InnerPartition, None),
    ("as_position_independent_swizzle_layout", Op::Check, None),
    ("ThrID", Op::AtomThreads, None),
    ("Shape_MNK", Op::MmaPart, Some(0)),
    ("ALayout", Op::MmaPart, Some(2)),
    ("BLayout", Op::MmaPart, Some(3)),
    ("CLayout", Op::MmaPart, Some(4)),
    ("get_layoutA_TV", Op::MmaLayoutTv, Some(0)),
    ("get_layoutB_TV", Op::MmaLayoutTv, Some(1)),
    ("get_layoutC_TV", Op::MmaLayoutTv, Some(2)),
    ("partition_A", Op::MmaPartition, Some(0)),
    ("partition_B", Op::MmaPartition, Some(1)),
    ("partition_C", Op::MmaPartition, Some(2)),
    ("partition_fragment_A", Op::MmaFragment, Some(0)),
    ("partition_fragment_B", Op::MmaFragment, Some(1)),
    ("partition_fragment_C", Op::MmaFragment, Some(2)),
    ("make_tiled_copy_A", Op::CopyForMma, Some(0)),
    ("make_tiled_copy_B", Op::CopyForMma, Some(1)),
    ("make_tiled_copy_C", Op::CopyForMma, Some(2)),
    ("SrcLayout", Op::CopyPart, Some(1)),
    ("DstLayout", Op::CopyPart, Some(2)),
    ("RefLayout", Op::CopyPart, Some(3)),
    ("ValLayoutSrc", Op::CopyPart, Some(1)),
    ("ValLayoutDst", Op::CopyPart, Some(2)),
    ("ValLayoutRef", Op::CopyPart, Some(3)),
    ("get_layoutS_TV", Op::CopyLayoutTv, Some(1)),
    ("get_layoutD_TV", Op::CopyLayoutTv, Some(2)),
    ("partition_S", Op::CopyPartition, Some(1)),
    ("partition_D", Op::CopyPartition, Some(2)),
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
        matches!(name, "o" | "X" | "LayoutLeft" | "LayoutRight") || width(name).is_some() || Self::is_atom(name)
    }

    /// Whether `name` is that of an atom.
    pub fn is_atom(name: &str) -> bool {
        atoms::lookup(name).is_some()
    }

    /// Whether `name` is that of an instruction whose parameters, such as its operands' orders, change no layout.
    pub(super) fn ignores_constants(name: &str) -> bool {
        matches!(atoms::lookup(name), Some(NamedAtom::Mma(_) | NamedAtom::MatrixCopy(_)))
    }

    pub(super) fn is_function(name: &str) -> bool {
        functions().any(|(known, ..)| known == name)
    }

    /// The names to suggest in place of an unknown one.
    pub(super) fn names() -> impl Iterator<Item = &'static str> {
        let others =
            ["values", "Sw", "LayoutLeft", "LayoutRight", "RegisterTile", "MMA_Atom", "Copy_Atom", "get_slice"];
        functions().map(|(known, ..)| known).chain(others).chain(atoms::EXAMPLES)
    }

    /// The call that `expr` makes, or `None` if it is a literal or `values`.
    pub fn of(expr: &Expr<'a>) -> Result<Option<Self>, Problem> {
        let placed = |form| Expr { form, place: expr.place.clone() };
        Ok(Some(match &expr.form {
            Form::Layout(halves) => Self::new(Op::WithStride, (**halves).clone()),
            Form::Chain(links) => match &links[..] {
                [origin, rest @ ..] if links.len() == 4 || as_origin(origin).is_some() => {
                    let layout = if let [layout] = rest { layout.clone() } else { placed(Form::Chain(rest.into())) };
                    Self::new(Op::MakeTensor, [layout, as_origin(origin).unwrap_or_else(|| origin.clone())])
                }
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
                        let (op, _) = named(measure, &name_place)?;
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
                    ("local_tile", [], Some([tensor, tiler, place @ ..])) if place.len() == 2 => {
                        Self::new(Op::LocalTileBy, [tensor.clone(), tiler.clone(), placed(Form::Tuple(place.into()))])
                    }
                    ("local_partition", [], Some([tensor, threads, who @ ..])) if who.len() == 2 => Self::new(
                        Op::LocalPartition,
                        [tensor.clone(), threads.clone(), placed(Form::Tuple(who.into()))],
                    ),
                    ("local_partition", [], Some([_, _, thread])) if matches!(thread.form, Form::Tuple(_)) => {
                        let message = format_args!(
                            "a thread is one integer\nhelp: apply the layout of the threads to this coordinate"
                        );
                        return Err(Problem::syntax(&thread.place, message));
                    }
                    ("make_mma_atom" | "make_copy_atom", [], Some(parts)) => {
                        Self::new(named(name, name_place)?.0, [placed(Form::Tuple(parts.into()))])
                    }
                    ("RegisterTile", [_, _, _], None) => Self::new(Op::RegisterTile, constants.clone()),
                    ("get_slice", [], Some([tiling, _])) => Self::new(Op::Check, [tiling.clone()]),
                    (ANY_THREAD, ..) => {
                        let message = format_args!(
                            "this stands for any thread\nhelp: write a thread's number, or see them all with `layout show`"
                        );
                        return Err(Problem::syntax(&expr.place, message));
                    }
                    ("MMA_Atom", [atom], None) => Self::new(Op::Check, [atom.clone()]),
                    ("Copy_Atom", [atom, element], None) => {
                        Self::new(Op::RecastAtom, [atom.clone(), constant(element)])
                    }
                    ("RegisterTile" | "MMA_Atom" | "Copy_Atom", ..) => {
                        let help =
                            "RegisterTile<rows, columns, lanes>, MMA_Atom<instruction> or Copy_Atom<instruction, type>";
                        return Err(Problem::syntax(
                            &expr.place,
                            format_args!("wrong operands for `{name}`\nhelp: write {help}"),
                        ));
                    }
                    (name, constants, None) if Self::is_atom(name) => Self::of_atom(name, constants, &expr.place)?,
                    (name, constants, arguments) => {
                        let (op, number) = named(name, name_place)?;
                        let call =
                            arguments.and_then(|arguments| Self::fill(op, number, constants, arguments, &expr.place));
                        call.ok_or_else(|| {
                            let usage = usage(name, op, number.is_some());
                            Problem::syntax(
                                &expr.place,
                                format_args!("wrong operands for `{name}`\nhelp: write {usage}"),
                            )
                        })?
                    }
                }
            }
            _ => return Ok(None),
        }))
    }

    /// The call that makes the atom `name`.
    fn of_atom(name: &str, constants: &[Expr<'a>], place: &Range<usize>) -> Result<Self, Problem> {
        let placed = |form| Expr { form, place: place.clone() };
        let value = |value: Value| placed(Form::Value(value.0));
        Ok(match (atoms::lookup(name), constants) {
            (Some(NamedAtom::Mma(instruction)), _) => Self::new(Op::Check, [value(instruction.atom().into())]),
            (Some(NamedAtom::MatrixCopy(copy)), _) => Self::new(Op::Check, [value(copy.atom().into())]),
            (Some(NamedAtom::Shared(shared)), [element]) => {
                Self::new(Op::Upcast, [value(shared.in_bits().into()), constant(element)])
            }
            (Some(NamedAtom::CopyOfBits), [element, ..]) => {
                let one_thread = value(DynLayout::with_stride(1, 0).expect("1:0 is a layout").into());
                let shape = placed(Form::Tuple([placed(Form::Integer(1)), constant(element)].into()));
                let stride = placed(Form::Tuple([0, 1].map(|step| placed(Form::Integer(step))).into()));
                let bits = placed(Form::Layout([shape, stride].into()));
                Self::new(
                    Op::MakeCopyAtom,
                    [placed(Form::Tuple([one_thread, bits.clone(), bits.clone(), bits].into()))],
                )
            }
            _ => return Err(Problem::syntax(place, format_args!("`{name}` needs a type\nhelp: write {name}<half_t>"))),
        })
    }

    /// Deals the constants and the arguments out to the slots of `op`. `number` comes from an alias.
    fn fill(
        op: Op,
        number: Option<i64>,
        constants: &[Expr<'a>],
        arguments: &[Expr<'a>],
        place: &Range<usize>,
    ) -> Option<Self> {
        let number = number.map(|number| Expr { form: Form::Integer(number), place: place.clone() });
        if is_partition(op) {
            let ([], [tiling, thread, tensor]) = (constants, arguments) else { return None };
            let who = Expr { form: Form::Tuple([thread.clone(), number?].into()), place: thread.place.clone() };
            return Some(Self::new(op, [tensor.clone(), tiling.clone(), who]));
        }
        let constants: Vec<_> = number.into_iter().chain(constants.iter().map(constant)).collect();
        let (mut constants, mut arguments) = (constants.into_iter(), arguments.iter().cloned());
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
}

/// Whether the notation writes `op` as `name(tiling, thread, tensor)`.
fn is_partition(op: Op) -> bool {
    matches!(op, Op::MmaPartition | Op::MmaFragment | Op::CopyPartition)
}

/// The first offset or coordinate of a tensor, if `expr` is written as one.
fn as_origin<'a>(expr: &Expr<'a>) -> Option<Expr<'a>> {
    match &expr.form {
        Form::Integer(_) => Some(expr.clone()),
        Form::Named { name: "ArithTuple", arguments: Some(parts), .. } => {
            Some(Expr { form: Form::Tuple(parts.clone()), place: expr.place.clone() })
        }
        _ => None,
    }
}

/// Whether `expr` is written out as integers and tuples.
fn is_tree(expr: &Expr) -> bool {
    expr.find(&|part| matches!(part.form, Form::Layout(_) | Form::Chain(_) | Form::Named { .. })).is_none()
        && !matches!(expr.form, Form::Hole(_))
}

/// In angle brackets, an element type stands for its width.
fn constant<'a>(expr: &Expr<'a>) -> Expr<'a> {
    let bits = if let Form::Named { name, arguments: None, .. } = expr.form { width(name) } else { None };
    Expr { form: bits.map_or_else(|| expr.form.clone(), Form::Integer), place: expr.place.clone() }
}

/// The operation that a name stands for, and the number that comes with the name.
fn named(name: &str, place: &Range<usize>) -> Result<(Op, Option<i64>), Problem> {
    let found = functions().find(|(known, ..)| *known == name).map(|(_, op, number)| (op, number));
    found.ok_or_else(|| Problem::unknown(name, nearest(name, Call::names()).0, place))
}

fn functions() -> impl Iterator<Item = (&'static str, Op, Option<i64>)> {
    let own = Op::ALL.iter().filter(|op| op.is_in_notation() && !UNNAMED.contains(op)).map(|op| (op.name(), *op, None));
    own.chain(ALIASES.iter().copied())
}

/// How to call `name`. With `numbered`, the name itself gives the operation's constant.
fn usage(name: &str, op: Op, numbered: bool) -> String {
    if is_partition(op) {
        return alloc::format!("{name}(tiling, thread, tensor)");
    }
    let (mut constants, mut arguments) = (Vec::new(), Vec::new());
    for (param, optional) in op.slots() {
        let (list, word) = match param {
            Param::Constant if numbered => continue,
            Param::Constant => (&mut constants, "n"),
            Param::Constants => (&mut constants, "i, ..."),
            Param::Tiler | Param::Inner => (&mut arguments, "tiler"),
            Param::Shape | Param::Parts | Param::Any => (&mut arguments, "shape"),
            Param::Strides => (&mut arguments, "stride"),
            Param::Coordinate | Param::Slicer | Param::Integer => (&mut arguments, "coordinate"),
            Param::Order => (&mut arguments, "order"),
            Param::Layout | Param::Function | Param::Applicable | Param::Swizzle => (&mut arguments, "layout"),
            Param::Tensor => (&mut arguments, "tensor"),
            Param::MmaAtom | Param::Mma | Param::CopyAtom | Param::Copy | Param::Atom => (&mut arguments, "atom"),
            Param::TiledMma | Param::TiledCopy | Param::Tiling => (&mut arguments, "tiling"),
            Param::Sized => (&mut arguments, "layout or shape"),
        };
        list.push(if *optional { alloc::format!("[{word}]") } else { word.into() });
    }
    let constants = if constants.is_empty() { String::new() } else { alloc::format!("<{}>", constants.join(", ")) };
    alloc::format!("{name}{constants}({})", arguments.join(", "))
}
