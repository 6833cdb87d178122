//! What CuTe prints for an MMA or copy atom and for their tilings, in C++ and in Python.

use alloc::string::String;
use alloc::vec::Vec;
use core::ops::Range;

use super::cursor::Cursor;
use super::parser::{Parsed, Parser, Stops};
use super::printed::width_at;
use super::syntax::{Node, Syntax};
use super::tokens::{Kind, Token};
use super::{Storage, call, stored, value_of};
use crate::notation::{Expr, Form, LocatedError};
use crate::{DynLayout, Error, ErrorKind, Value};

/// The headings of the dumps, as `letters` spells them.
const TITLES: [&str; 6] = ["thrmma", "tiledmma", "mmaatom", "thrcopy", "tiledcopy", "copyatom"];

/// Each field's label in C++, and in Python where that differs by more than its spacing.
const FIELDS: [(&str, &str); 15] = [
    ("ThrID", ""),
    ("ThrVMNK", ""),
    ("ThrLayoutVMNK", ""),
    ("PermutationMNK", ""),
    ("Shape_MNK", ""),
    ("LayoutA_TV", "TV Layout A"),
    ("LayoutB_TV", "TV Layout B"),
    ("LayoutC_TV", "TV Layout C"),
    ("ThrIdx", ""),
    ("Tiler_MN", ""),
    ("TiledLayout_TV", "TV Layout tiled"),
    ("ValLayoutSrc", "TV Layout Src"),
    ("ValLayoutDst", "TV Layout Dst"),
    ("ValLayoutRef", ""),
    ("ValueType", ""),
];

/// The most words before a `:`. Python prints two titles and a label with spaces in each.
const MAX_WORDS: usize = 8;

/// The letters and digits of `text` in lower case, so that `ThrID` and `Thr ID` compare equal.
fn letters(text: &str) -> impl Iterator<Item = char> {
    text.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase())
}

/// The words before a `:` in a dump.
struct Label {
    words: usize,
    /// The field's label in C++, if it is a known one.
    field: Option<&'static str>,
}

/// The fields of one dump.
struct Fields<'a> {
    /// Those that have not been used yet, by their labels in C++.
    given: Vec<(&'static str, Expr<'a>)>,
    position: Range<usize>,
}

/// The next tokens, if they are a few names and a `:`, and start with a title or name a field.
fn label_ahead(cursor: &Cursor) -> Option<Label> {
    let words = cursor.rest.iter().take(MAX_WORDS).map_while(Token::name);
    let count = words.clone().count();
    let after = Cursor::new(&cursor.rest[count..]);
    if count == 0 || !after.at(":") || after.at("::") {
        return None;
    }
    let spelt: String = words.flat_map(letters).collect();
    let label = TITLES.iter().fold(&*spelt, |rest, title| rest.strip_prefix(title).unwrap_or(rest));
    let is = |known: &str| !known.is_empty() && letters(known).eq(label.chars());
    let field = FIELDS.iter().find(|(cpp, python)| is(cpp) || is(python)).map(|(cpp, _)| *cpp);
    let has_title = count > 1 && !label.is_empty() && label.len() < spelt.len();
    (has_title || field.is_some()).then_some(Label { words: count, field })
}

/// Whether a title or a field of a dump is next.
pub(super) fn is_next(cursor: &Cursor) -> bool {
    label_ahead(cursor).is_some()
}

impl<'a> Parser<'_, '_, 'a> {
    /// The fields of the dump that is next, if one is.
    pub(super) fn dump(&mut self) -> Parsed<Option<Syntax<'a>>> {
        let start = self.cursor.position().start;
        let mut given = Vec::new();
        let mut bits = None;
        while let Some(Label { words, field }) = label_ahead(&self.cursor).filter(|_| !self.stops.colon) {
            self.cursor.take(words - 1);
            let label = self.cursor.position();
            let Some(field) = field else {
                let message =
                    format_args!("no dump has this field\nhelp: paste what `print` gives in CUTLASS 3.4 or later");
                return Err(LocatedError::syntax(&label, message));
            };
            if given.iter().any(|(seen, _)| *seen == field) {
                return Err(LocatedError::syntax(
                    &label,
                    format_args!("a second {field}\nhelp: paste one dump at a time"),
                ));
            }
            // The label's last word, and the `:`.
            self.cursor.take(2);
            if field == "ValueType" {
                let (width, tokens) =
                    width_at(self.cursor.rest).ok_or_else(|| self.cursor.expected("a width such as 16b, or a type"))?;
                bits = Some(width);
                self.cursor.take(tokens);
            } else if matches!(self.cursor.peek(), Some(Kind::Name(name)) if name != "None") {
                return Err(self.cursor.expected(&alloc::format!("the value of {field}")));
            } else {
                given.push((field, self.nested(Stops::default(), Self::expr)?));
            }
        }
        if given.is_empty() && bits.is_none() {
            return Ok(None);
        }
        self.since(start, Node::Dump(given, bits)).map(Some)
    }
}

/// The atom or the tiling that has these fields.
pub(super) fn atom_or_tiling<'a>(
    given: Vec<(&'static str, Expr<'a>)>,
    bits: Option<u32>,
    position: &Range<usize>,
) -> Result<Expr<'a>, LocatedError> {
    let mut fields = Fields { given, position: position.clone() };
    let is_mma = fields.given.iter().any(|(field, _)| field.ends_with("MNK") || field.starts_with("Layout"));
    let made = if is_mma { fields.mma()? } else { stored(fields.copy()?, Storage { bits, ..Storage::default() }) };
    match fields.given.first() {
        Some((field, value)) => Err(LocatedError::syntax(
            &value.position,
            format_args!("{field} does not belong in this dump\nhelp: paste one whole dump"),
        )),
        None => Ok(made),
    }
}

fn layout_of(expr: &Expr) -> Result<DynLayout, LocatedError> {
    Value(value_of(expr)?).try_into().map_err(|error| LocatedError { error, position: expr.position.clone() })
}

impl<'a> Fields<'a> {
    /// Removes a field, and returns its value if the dump has it.
    fn optional(&mut self, field: &str) -> Option<Expr<'a>> {
        let at = self.given.iter().position(|(given, _)| *given == field)?;
        Some(self.given.remove(at).1)
    }

    /// Removes fields that the dump must have, and returns their values.
    fn take<const N: usize>(&mut self, fields: [&str; N]) -> Result<[Expr<'a>; N], LocatedError> {
        let position = self.position.end..self.position.end;
        let lacking = |field| {
            LocatedError::syntax(&position, format_args!("this dump has no {field}\nhelp: paste all of its lines"))
        };
        let values = fields.into_iter().map(|field| self.optional(field).ok_or_else(|| lacking(field)));
        Ok(values.collect::<Result<Vec<_>, _>>()?.try_into().expect("each field has one value"))
    }

    fn mma(&mut self) -> Result<Expr<'a>, LocatedError> {
        let parts = self.take(["Shape_MNK", "ThrID", "LayoutA_TV", "LayoutB_TV", "LayoutC_TV"])?;
        let [_, lanes, ..] = &parts;
        let lanes = layout_of(lanes)?;
        let atom = call("make_mma_atom", parts, &self.position);
        let Some(threads) = self.optional("ThrLayoutVMNK") else { return Ok(atom) };
        let atoms = atoms_of(&layout_of(&threads)?, &lanes)
            .map_err(|error| LocatedError { error, position: threads.position.clone() })?;
        let mut operands =
            alloc::vec![atom, Expr { form: Form::Value(atoms.datum), position: threads.position.clone() }];
        operands.extend(self.take(["PermutationMNK"])?);
        let tiling = call("make_tiled_mma", operands, &self.position);
        let thread = self.optional("ThrVMNK").map(|coordinate| call("apply", [threads, coordinate], &self.position));
        Ok(self.sliced(tiling, thread))
    }

    fn copy(&mut self) -> Result<Expr<'a>, LocatedError> {
        let [threads, source, destination] = self.take(["ThrID", "ValLayoutSrc", "ValLayoutDst"])?;
        let reference = match self.optional("ValLayoutRef") {
            Some(reference) => reference,
            // Python leaves it out. It is the side in registers, whose runs of neighbouring elements are the shorter.
            None => {
                let run = |side| {
                    layout_of(side).map(|it| it.get(&[1]).and_then(|it| it.right_inverse()).map_or(0, |it| it.size()))
                };
                if run(&destination)? < run(&source)? { destination.clone() } else { source.clone() }
            }
        };
        let atom = call("make_copy_atom", [threads, source, destination, reference], &self.position);
        let Some(values) = self.optional("TiledLayout_TV") else { return Ok(atom) };
        let [tiler] = self.take(["Tiler_MN"])?;
        let thread = self.optional("ThrIdx");
        Ok(self.sliced(call("make_tiled_copy_impl", [atom, values, tiler], &self.position), thread))
    }

    /// The tiling, or one thread's slice of it.
    fn sliced(&self, tiling: Expr<'a>, thread: Option<Expr<'a>>) -> Expr<'a> {
        match thread {
            Some(thread) => call("get_slice", [tiling, thread], &self.position),
            None => tiling,
        }
    }
}

/// The layout of atoms over (M,N,K) whose product with an atom's `lanes` numbers the threads as `threads` does.
fn atoms_of(threads: &DynLayout, lanes: &DynLayout) -> Result<DynLayout, Error> {
    let slots = lanes.complement_in(threads.cosize()?)?;
    let atoms = slots.left_inverse()?.composition(threads.take(1..4)?)?;
    if lanes.tiled_product(&atoms)?.coalesce()? == threads.coalesce()? {
        return Ok(atoms);
    }
    let message =
        format_args!("{threads} is not a tiling of the atom's threads, {lanes}\nhelp: paste the dump unchanged");
    Err(Error::new(ErrorKind::Operand, message))
}
