//! The notation's functions of TMA.
//!
//! What an atom looks like depends on its operands' values, so it is derived where it is written, and stands there as a
//! literal. The functions that need more of it than its copy atom look at the call that made it.

use core::ops::Range;

use super::names::is_among;
use super::{ANY_THREAD, Expr, Form, Invocation, LocatedError, element_bits, evaluate};
use crate::dynamic::datum::Datum;
use crate::evaluation::op::Op;
use crate::hopper::{TensorMap, TmaLayouts, TmaOperands};
use crate::{DynLayout, Error, Value};

/// The instructions, which all have the same layouts.
pub(super) const INSTRUCTIONS: &str = "SM90_TMA_LOAD SM90_TMA_LOAD_MULTICAST SM90_TMA_STORE SM90_TMA_REDUCE_ADD";
pub(super) const FUNCTIONS: [&str; 3] = ["make_tma_atom", "make_tma_copy", "get_tma_tensor"];

/// A call of `make_tma_atom` or of `make_tma_copy`.
struct Maker<'e, 'a> {
    name: &'a str,
    constants: &'e [Expr<'a>],
    arguments: &'e [Expr<'a>],
    position: &'e Range<usize>,
}

impl<'e, 'a> Maker<'e, 'a> {
    fn of(expr: &'e Expr<'a>) -> Option<Self> {
        match &expr.form {
            Form::Stored(inner, _) => Self::of(inner),
            Form::Named { name: name @ ("make_tma_atom" | "make_tma_copy"), constants, arguments, .. } => Some(Self {
                name,
                constants,
                arguments: arguments.as_deref().unwrap_or_default(),
                position: &expr.position,
            }),
            _ => None,
        }
    }

    fn misused(&self) -> LocatedError {
        let name = self.name;
        let optional = if name == "make_tma_copy" { "[[, tiler], multicast]" } else { "[, tiler[, multicast]]" };
        let message = format_args!(
            "wrong operands for `{name}`\nhelp: write {name}<half_t>(SM90_TMA_LOAD, global, shared{optional})"
        );
        LocatedError::syntax(self.position, message)
    }

    fn layouts(&self) -> Result<TmaLayouts, LocatedError> {
        self.derive().map(|(layouts, _)| layouts)
    }

    fn derive(&self) -> Result<(TmaLayouts, TensorMap), LocatedError> {
        let refused = |error| LocatedError { error, position: self.position.clone() };
        let ([element], [instruction, global, shared, rest @ ..]) = (self.constants, self.arguments) else {
            return Err(self.misused());
        };
        let bits = match element.form {
            Form::Named { name, .. } => element_bits(name).map(i64::from),
            Form::Integer(bits) => Some(bits),
            _ => None,
        };
        let is_instruction = matches!(instruction.form, Form::Named { name, .. } if is_among(name, INSTRUCTIONS));
        let element_bits = bits.and_then(|bits| bits.try_into().ok()).filter(|_| is_instruction && rest.len() <= 2);
        let element_bits = element_bits.ok_or_else(|| self.misused())?;

        let global = layout_in(global)?;
        let shared = DynLayout::try_from(written_out(layout_in(shared)?, shared)?).map_err(refused)?;
        let whole = || Value::from(&shared).product_each().map_err(refused);
        let value = |expr| written_out(evaluate(expr)?, expr);
        let (tiler, blocks) = match rest {
            // CuTe's `make_tma_copy` may leave out the tiler before the multicast.
            [blocks] if self.name == "make_tma_copy" => (whole()?, value(blocks)?),
            [tiler] => (value(tiler)?, 1.into()),
            [tiler, blocks] => (value(tiler)?, value(blocks)?),
            _ => (whole()?, 1.into()),
        };
        let blocks = DynLayout::make_layout(blocks).map_err(refused)?.size();
        let multicast = blocks.try_into().unwrap_or(usize::MAX);
        let operands = TmaOperands { element_bits, global: &global, shared: &shared, tiler: &tiler.0, multicast };
        operands.derive().map_err(refused)
    }
}

/// The tensor map of the atom or the copy that `expr` makes, if it makes one.
#[cfg(feature = "pasted")]
pub(super) fn tensor_map(expr: &Expr) -> Option<TensorMap> {
    Some(Maker::of(expr)?.derive().ok()?.1)
}

/// The layout that `expr` gives, or that of the tensor that it gives.
fn layout_in(expr: &Expr) -> Result<Datum, LocatedError> {
    match evaluate(expr)? {
        Datum::Tensor(parts) => Ok(parts[1].clone()),
        layout @ Datum::Layout { .. } => Ok(layout),
        _ => Err(LocatedError::syntax(
            &expr.position,
            format_args!("expected a layout\nhelp: write it out as shape:stride"),
        )),
    }
}

/// `value`, which `expr` gave, if all its integers are known here.
fn written_out(mut value: Datum, expr: &Expr) -> Result<Value, LocatedError> {
    value.make_static();
    if !value.is_static() {
        let message = format_args!("a TMA atom needs this as numbers\nhelp: write them out, or use DynTmaAtom");
        return Err(LocatedError::syntax(&expr.position, message));
    }
    Ok(Value(value))
}

/// `value` as an expression, in which tuples are written as such.
fn literal<'a>(value: impl Into<Value>, position: &Range<usize>) -> Expr<'a> {
    let form = match value.into().0 {
        Datum::Tuple(items) => Form::Tuple(items.into_iter().map(|item| literal(Value(item), position)).collect()),
        other => Form::Value(other),
    };
    Expr { form, position: position.clone() }
}

fn call<'a, const N: usize>(name: &'a str, arguments: [Expr<'a>; N], position: &Range<usize>) -> Expr<'a> {
    let (constants, arguments) = ([].into(), Some(arguments.into()));
    Expr {
        form: Form::Named { name, name_position: position.clone(), constants, arguments },
        position: position.clone(),
    }
}

/// What `expr` invokes, if it is one of TMA's functions, or a partition by a TMA copy.
pub(super) fn invocation<'a>(expr: &Expr<'a>) -> Result<Option<Invocation<'a>>, LocatedError> {
    let position = &expr.position;
    let located = |form| Expr { form, position: position.clone() };
    let refuse = |message: &str| Err(LocatedError::syntax(position, format_args!("{message}")));
    let Form::Named { name, constants, arguments, .. } = &expr.form else { return Ok(None) };
    let arguments = arguments.as_deref().unwrap_or_default();
    let first = arguments.first().and_then(Maker::of).filter(|_| constants.is_empty());

    Ok(Some(match (*name, Maker::of(expr), first, arguments) {
        ("make_tma_atom", Some(maker), ..) => Invocation::new(Op::Check, [literal(maker.layouts()?.atom, position)]),
        (_, Some(maker), ..) => {
            let layouts = maker.layouts()?;
            if layouts.part_starts.size() > 1 {
                return refuse(
                    "the blocks' parts of a multicast overlap, so it is no tiling\n\
                     help: take partition_S or partition_D for one block",
                );
            }
            Invocation::new(Op::Check, [literal(layouts.tiling, position)])
        }
        ("get_tma_tensor", _, Some(maker), [_, shape]) => {
            let TmaLayouts { strides, origin, .. } = maker.layouts()?;
            let layout = located(Form::Layout([shape.clone(), literal(strides, position)].into()));
            Invocation::new(Op::MakeTensor, [layout, literal(origin, position)])
        }
        ("get_tma_tensor", ..) => {
            return refuse(
                "wrong operands for `get_tma_tensor`\nhelp: write get_tma_tensor(make_tma_atom<..>(..), shape)",
            );
        }
        ("partition_S" | "partition_D", _, Some(maker @ Maker { name: "make_tma_copy", .. }), [_, block, tensor]) => {
            let layouts = maker.layouts()?;
            let whole = [literal(&layouts.tiling, position), literal(0, position), tensor.clone()];
            if layouts.part_starts.size() == 1 {
                let [tiling, _, tensor] = whole;
                return Invocation::of(&call(name, [tiling, block.clone(), tensor], position));
            }
            Invocation::new(Op::DomainOffset, [part_start(&layouts, block)?, call(name, whole, position)])
        }
        ("tma_part", _, _, [atom, block, blocks, shared, tensor]) if constants.is_empty() => {
            // Of a copy, only the atom is needed.
            let atom =
                Maker::of(atom).map_or(Ok(atom.clone()), |maker| Ok(literal(maker.layouts()?.atom, &atom.position)))?;
            let sharing =
                located(Form::Tuple([call("SrcLayout", [atom], position), block.clone(), blocks.clone()].into()));
            Invocation::new(Op::TmaPart, [tensor.clone(), shared.clone(), sharing])
        }
        ("tma_part", ..) => {
            return refuse("wrong operands for `tma_part`\nhelp: write tma_part(atom, block, blocks, shared, tensor)");
        }
        _ if is_among(name, INSTRUCTIONS) => {
            let message = format_args!(
                "`{name}` has no layouts until it is given a tile\nhelp: write make_tma_atom<half_t>({name}, global, shared)"
            );
            return Err(LocatedError::syntax(position, message));
        }
        _ => return Ok(None),
    }))
}

/// The index, within a box, at which the part of `block` starts.
fn part_start<'a>(layouts: &TmaLayouts, block: &Expr<'a>) -> Result<Expr<'a>, LocatedError> {
    let position = &block.position;
    let refused = |error: Error| LocatedError { error, position: position.clone() };
    let is_open = matches!(block.form, Form::Named { name: ANY_THREAD, .. });
    match if is_open { Datum::Unknown } else { evaluate(block)? } {
        Datum::Integer(block) | Datum::RunTime(block) => {
            Ok(literal(layouts.part_start(block).map_err(refused)?, position))
        }
        Datum::Unknown => Ok(call("apply", [literal(&layouts.part_starts, position), block.clone()], position)),
        _ => Err(LocatedError::syntax(
            position,
            format_args!("a block is one integer\nhelp: give its place in the multicast"),
        )),
    }
}
