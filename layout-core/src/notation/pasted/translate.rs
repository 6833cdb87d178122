//! An expression to the plain notation: the text's own names are expanded, and Python's keywords put in order.

use alloc::boxed::Box;
use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::ops::Range;

use super::forms::{self, chain, construct, is_partition};
use super::operators::{KEYWORD, coordinate};
use super::pointers::pointer;
use super::{Storage, call, integer, template, too_deep};
use crate::ErrorKind;
use crate::notation::atoms::{self, NamedAtom};
use crate::notation::functions::{FunctionName, known_names};
use crate::notation::names::{ELEMENT_TYPES, is_among, is_keyword, nearest};
use crate::notation::{ANY_THREAD, Expr, Form, LocatedError};

/// The most parts that names may expand to in one text, and how deeply a named value may nest.
const MAX_EXPANSION: usize = 1 << 16;
const MAX_LEVELS: usize = 80;
/// An unknown name is compared with at most this many of the text's own names, each of at most this many letters.
const MAX_SUGGESTED: usize = 64;

/// The copies whose atom is one element, whatever its type.
const ELEMENT_COPIES: &str = "DefaultCopy AutoVectorizingCopy AutoVectorizingCopyWithAssumedAlignment";
/// Definitions that differ from the notation's only in spelling.
const SYNONYMS: [(&str, &str); 10] = [
    ("S", "Sw"),
    ("GenColMajor", "LayoutLeft"),
    ("GenRowMajor", "LayoutRight"),
    ("Layout", "make_layout"),
    ("group_modes", "group"),
    ("product", "size"),
    ("recast_layout", "recast"),
    ("get_thread_slice", "get_slice"),
    ("make_counting_tensor", "make_tensor"),
    ("thr_layout_vmnk", "get_thr_layout_vmnk"),
];

/// The names of Python's keyword arguments. Those of any one function stand here in the order of its parameters, so
/// sorting by this list puts a call's arguments in order.
const KEYWORDS: &str = "input layout lhs rhs a target block atom op_or_atom inner offset outer shape stride layout_tv tiler \
    tiler_mn trg_shape order cotarget target_profile coord index proj atom_layout_mnk permutation_mnk thr_layout \
    val_layout tiled_mma";

/// The number of parts of `expr`, and how deeply they nest.
fn measure(expr: &Expr) -> (usize, usize) {
    expr.parts().map(measure).fold((1, 1), |(count, levels), (inner_count, inner_levels)| {
        (count + inner_count, levels.max(inner_levels + 1))
    })
}

/// The values that earlier statements have named.
#[derive(Default)]
pub(super) struct Definitions<'a> {
    /// Each name's plain expression, or the mistake in its statement.
    values: BTreeMap<&'a str, Result<Expr<'a>, LocatedError>>,
    /// The parts that names have expanded to so far.
    expanded: usize,
    /// How deeply `translate` has recursed.
    levels: usize,
}

impl<'a> Definitions<'a> {
    pub(super) fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// Whether `name` stands for an integer or a tuple, and so can be a shape.
    pub(super) fn is_shape(&self, name: &str) -> bool {
        matches!(self.values.get(name), Some(Ok(Expr { form: Form::Integer(_) | Form::Tuple(_), .. })))
    }

    pub(super) fn define(&mut self, name: &'a str, value: Result<Expr<'a>, LocatedError>) {
        self.values.insert(name, value);
    }

    /// The expression that `name` stands for, within the limits on expansion.
    fn expand(&mut self, name: &str, position: &Range<usize>) -> Result<Expr<'a>, LocatedError> {
        let value = self.values[name].as_ref().map_err(LocatedError::clone)?;
        let (count, levels) = if self.expanded > MAX_EXPANSION { (0, 0) } else { measure(value) };
        self.expanded += count;
        if self.expanded > MAX_EXPANSION || self.levels + levels > MAX_LEVELS {
            let message =
                format_args!("the names expand past the limit of {MAX_EXPANSION} parts or {MAX_LEVELS} levels");
            return Err(LocatedError::new(ErrorKind::Limit, position, message));
        }
        Ok(value.clone())
    }

    fn each(&mut self, exprs: impl IntoIterator<Item = Expr<'a>>) -> Result<Vec<Expr<'a>>, LocatedError> {
        exprs.into_iter().map(|expr| self.translate(expr)).collect()
    }

    /// `expr` in the plain notation.
    pub(super) fn translate(&mut self, expr: Expr<'a>) -> Result<Expr<'a>, LocatedError> {
        if self.levels == MAX_LEVELS {
            return Err(too_deep(&expr.position));
        }
        self.levels += 1;
        let result = self.translate_parts(expr);
        self.levels -= 1;
        result
    }

    fn translate_parts(&mut self, Expr { form, position }: Expr<'a>) -> Result<Expr<'a>, LocatedError> {
        let form = match form {
            Form::Basis(step, axis) => Form::Basis(Box::new(self.translate(*step)?), axis),
            Form::Stored(expr, storage) => Form::Stored(Box::new(self.translate(*expr)?), storage),
            Form::Tuple(items) => Form::Tuple(self.each(items)?),
            Form::Layout(halves) => {
                let [shape, stride] = *halves;
                Form::Layout(Box::new([self.translate(shape)?, self.translate(stride)?]))
            }
            Form::Chain(links) => return chain(self.each(links)?, &position),
            Form::Named { name, name_position, constants, arguments } => {
                let arguments = arguments.filter(|arguments| !arguments.is_empty() || name == "ArithTuple");
                return self.named(name, name_position, constants, arguments, position);
            }
            other => other,
        };
        Ok(Expr { form, position })
    }

    /// Translates `name<constants>(arguments)`, where the name is the text's own, a synonym, or one of CuTe's.
    fn named(
        &mut self,
        name: &'a str,
        name_position: Range<usize>,
        mut constants: Vec<Expr<'a>>,
        arguments: Option<Vec<Expr<'a>>>,
        position: Range<usize>,
    ) -> Result<Expr<'a>, LocatedError> {
        // A variable may share its name with a function, as `shape` does. With arguments, the function is meant.
        let is_call = arguments.is_some() && (is_function(name) || name == "layout");
        if constants.is_empty() && !is_call && self.values.contains_key(name) {
            let value = self.expand(name, &name_position)?;
            let Some(items) = arguments else { return Ok(value) };
            return Ok(call("apply", [value, self.translate(coordinate(items, position.clone()))?], &position));
        }
        // `S` is a swizzle only with angle brackets.
        let name = match SYNONYMS.iter().find(|(other, _)| *other == name) {
            Some((_, known)) if name.len() > 1 || !constants.is_empty() => known,
            _ => name,
        };
        match &mut constants[..] {
            // An instruction's parameters, such as its operands' orders, change no layout and need not be known names.
            _ if matches!(atoms::lookup(name), Some(NamedAtom::Mma(_) | NamedAtom::MatrixCopy(_))) => constants.clear(),
            [Expr { form: Form::Named { name: instruction, .. }, position }, element]
                if is_among(instruction, ELEMENT_COPIES) =>
            {
                constants[0] = template("UniversalCopy", [element.clone()], position);
            }
            _ => {}
        }
        let arguments = arguments.map(|given| self.arguments(name, given, &mut constants)).transpose()?;
        if constants.is_empty() && arguments.is_none() && !is_value(name) && !is_function(name) {
            return Err(self.unknown(name, &name_position, true));
        }
        let form = Form::Named { name, name_position, constants: self.each(constants)?, arguments };
        let plain = construct(Expr { form, position })?;
        match &plain.form {
            Form::Named { name, name_position, .. }
                if !is_value(name) && !known_names().any(|known| known == *name) && *name != "Swizzle" =>
            {
                Err(self.unknown(name, name_position, false))
            }
            _ => Ok(plain),
        }
    }

    /// The refusal of an unknown name. If it stands `alone`, without brackets, and no known name is near, then it is
    /// probably one of the kernel's variables, and the help says to define it.
    fn unknown(&self, name: &str, position: &Range<usize>, alone: bool) -> LocatedError {
        let pasted = forms::names();
        let types = ELEMENT_TYPES.iter().flat_map(|(_, names)| names.split_whitespace());
        let fixed = known_names().chain(pasted).chain(SYNONYMS.map(|(other, _)| other)).chain(types);
        let own = self.values.keys().copied().take(MAX_SUGGESTED).filter(|own| own.len() <= MAX_SUGGESTED);
        match nearest(name, own.chain(fixed.map(|name| -> &str { name }))) {
            (known, _) if known == name => LocatedError::syntax(position, format_args!("wrong operands for `{name}`")),
            (known, _) if name.starts_with("SM") && name.contains('_') && known.starts_with("SM") => {
                let help = "for any other atom, paste what CuTe's `print` gives";
                LocatedError::syntax(
                    position,
                    format_args!("unknown atom `{name:.60}`\nhelp: the nearest is `{known}`; {help}"),
                )
            }
            // A name is near if no more than about a third of its letters differ.
            (known, apart) if !alone || 3 * apart <= name.len() + 1 => {
                LocatedError::unknown_name(name, known, position)
            }
            _ => LocatedError::syntax(
                position,
                format_args!(
                    "unknown name `{name:.40}`\nhelp: write its value, or name it first, as in `{name:.40} = ...;`"
                ),
            ),
        }
    }

    /// The arguments of `name` in order. Python's `mode=[..]` joins the constants.
    fn arguments(
        &mut self,
        name: &str,
        given: Vec<Expr<'a>>,
        constants: &mut Vec<Expr<'a>>,
    ) -> Result<Vec<Expr<'a>>, LocatedError> {
        let count = given.len();
        // Each argument with its keyword's index in `KEYWORDS`. A positional one has `None`, and so sorts first.
        let mut ranked = Vec::new();
        for argument in given {
            let Form::Named { name: KEYWORD, arguments: Some(pair), .. } = argument.form else {
                ranked.push((None, argument));
                continue;
            };
            let Ok([Expr { form: Form::Named { name: keyword, .. }, position }, value]) = <[Expr; 2]>::try_from(pair)
            else {
                unreachable!("the parser pairs a name with a value");
            };
            match (KEYWORDS.split_whitespace().position(|known| known == keyword), keyword, value) {
                (None, "mode", Expr { form: Form::Tuple(modes), .. }) => constants.extend(modes),
                (None, ..) => {
                    return Err(LocatedError::unknown_name(
                        keyword,
                        nearest(keyword, KEYWORDS.split_whitespace()).0,
                        &position,
                    ));
                }
                // The only parameter that may follow one that was left out.
                (rank, "permutation_mnk", value) if count == 2 => {
                    let one_atom =
                        Expr { form: Form::Tuple([1; 3].map(|one| integer(one, &position)).into()), position };
                    ranked.extend([(rank, one_atom), (rank, value)]);
                }
                (rank, _, value) => ranked.push((rank, value)),
            }
        }
        ranked.sort_by_key(|(rank, _)| *rank);

        let mut arguments = Vec::new();
        for (index, (_, argument)) in ranked.into_iter().enumerate() {
            let position = argument.position.clone();
            let is_variable = is_variable(&argument);
            let is_thread = match name {
                "get_slice" => index == 1,
                "local_partition" => index == 2,
                _ => is_partition(name) && count == 3 && index == 1,
            };
            // An unknown variable is accepted in two places: as a thread it means any thread, and as a tensor's data
            // it means some pointer.
            arguments.push(match self.translate(argument) {
                Err(_) | Ok(Expr { form: Form::Unknown, .. }) if is_thread && is_variable => {
                    template(ANY_THREAD, [], &position)
                }
                Err(_) if name == "make_tensor" && index == 0 && count > 1 && is_variable => {
                    pointer(Storage::default(), &position)
                }
                other => other?,
            });
        }
        Ok(arguments)
    }
}

/// Whether `expr` is `?`, a name, or a member such as `storage.tile.data()`.
fn is_variable(expr: &Expr) -> bool {
    match &expr.form {
        Form::Named { name, arguments: Some(parts), .. } => {
            !is_function(name) && matches!(&parts[..], [owner] if is_variable(owner))
        }
        Form::Named { constants, .. } => constants.is_empty(),
        form => matches!(form, Form::Unknown),
    }
}

fn is_function(name: &str) -> bool {
    FunctionName::find(name).is_some()
}

/// Whether `name` can stand without arguments.
fn is_value(name: &str) -> bool {
    is_keyword(name) || matches!(name, ANY_THREAD | "None" | "Underscore" | "ArithTuple")
}
