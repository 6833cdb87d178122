//! Printing terms and refusals into a fixed buffer, so that it also works at compile time.

use core::fmt;

use super::op::Op;
use crate::term::context::{Context, Refusal};
use crate::term::{Kind, Term};
use crate::{Error, ErrorKind};

/// Room to print any layout within the limits, unless it has basis strides.
pub(crate) const LAYOUT_BYTES: usize = 8192;
const REPORT_BYTES: usize = 2048;
/// A longer term is cut short in a message.
const BYTES_PER_TERM: usize = 280;

/// ASCII text. What does not fit is dropped.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Text<const N: usize> {
    bytes: [u8; N],
    len: usize,
    /// Whether static integers print as in CuTe, with a leading `_`.
    marks_static: bool,
}

/// Whether to print the extents or the strides of a tree of modes.
#[derive(Clone, Copy)]
enum Half {
    Shape,
    Stride,
}

impl<const N: usize> Text<N> {
    pub(crate) const fn new(marks_static: bool) -> Self {
        Self { bytes: [0; N], len: 0, marks_static }
    }

    pub(crate) const fn as_str(&self) -> &str {
        match core::str::from_utf8(self.bytes.split_at(self.len).0) {
            Ok(text) => text,
            Err(_) => unreachable!(),
        }
    }

    pub(crate) const fn byte(&mut self, byte: u8) {
        if self.len < N {
            self.bytes[self.len] = byte;
            self.len += 1;
        }
    }

    const fn str(&mut self, text: &str) {
        self.fill(text, &[], None);
    }

    const fn digits(&mut self, number: u64) {
        if number >= 10 {
            self.digits(number / 10);
        }
        self.byte(b'0' + (number % 10) as u8);
    }

    pub(crate) const fn number(&mut self, number: i64) {
        if number < 0 {
            self.byte(b'-');
        }
        self.digits(number.unsigned_abs());
    }

    /// Prints a term. A bare tree of modes prints as the layout that it makes.
    pub(crate) const fn term(&mut self, term: Term, cx: &Context) {
        let mut leaf = term;
        while let Kind::List = leaf.kind {
            leaf = leaf.head(cx);
        }
        if leaf.is_mode() { self.modes(term, cx) } else { self.tree(term, Half::Shape, cx) }
    }

    const fn modes(&mut self, modes: Term, cx: &Context) {
        self.tree(modes, Half::Shape, cx);
        self.byte(b':');
        self.tree(modes, Half::Stride, cx);
    }

    const fn tree(&mut self, term: Term, half: Half, cx: &Context) {
        let (first, second) = term.parts(cx);
        match term.kind {
            Kind::RunTime if cx.is_unknown(term) => self.byte(b'?'),
            Kind::RunTime => self.number(term.payload),
            Kind::Known => {
                self.str(if self.marks_static { "_" } else { "" });
                self.number(term.payload);
            }
            Kind::Wildcard => self.byte(b'?'),
            Kind::Keep => self.byte(b'_'),
            Kind::Left => self.str("LayoutLeft"),
            Kind::Right => self.str("LayoutRight"),
            Kind::Nil | Kind::List => {
                self.byte(b'(');
                let mut separator = "";
                each!(cx, term, |item| {
                    self.str(separator);
                    self.tree(item, half, cx);
                    separator = ",";
                });
                self.byte(b')');
            }
            Kind::Mode => self.tree(if let Half::Shape = half { first } else { second }, half, cx),
            Kind::Basis => {
                self.tree(first, half, cx);
                self.byte(b'@');
                if second.is_known() { self.number(second.payload) } else { self.tree(second, half, cx) }
            }
            Kind::Swizzle => {
                let (base, shift) = crate::rules::unpair(second, cx);
                let marks_static = core::mem::replace(&mut self.marks_static, false);
                self.fill("Sw<{0},{1},{2}>", &[first, base, shift], Some(cx));
                self.marks_static = marks_static;
            }
            Kind::Layout => {
                if !second.is_nil() {
                    let (swizzle, offset) = crate::rules::unpair(second, cx);
                    self.fill("{0} o {1} o ", &[swizzle, offset], Some(cx));
                }
                self.modes(first, cx);
            }
            Kind::Tensor => {
                // As in CuTe, a first offset is never marked as static.
                let marks_static = self.marks_static;
                self.marks_static &= first.is_tuple();
                self.str(if first.is_tuple() { "ArithTuple" } else { "" });
                self.tree(first, half, cx);
                self.marks_static = marks_static;
                self.str(" o ");
                self.tree(second, half, cx);
            }
            Kind::MmaAtom => self.call("make_mma_atom", first, cx),
            Kind::TiledMma => self.call("make_tiled_mma", first, cx),
            Kind::CopyAtom => self.call("make_copy_atom", first, cx),
            Kind::TiledCopy => self.call("make_tiled_copy_impl", first, cx),
        }
    }

    /// An atom prints as the call that makes it.
    const fn call(&mut self, name: &str, parts: Term, cx: &Context) {
        self.str(name);
        self.tree(parts, Half::Shape, cx);
    }

    /// Writes `template`, with `terms[k]` in place of `{k}`.
    const fn fill(&mut self, template: &str, terms: &[Term], cx: Option<&Context>) {
        let mut rest = template.as_bytes();
        loop {
            rest = match (rest, cx) {
                ([b'{', digit, b'}', tail @ ..], Some(cx)) => {
                    let end = self.len + BYTES_PER_TERM;
                    self.term(terms[(*digit - b'0') as usize], cx);
                    if self.len > end {
                        self.len = end;
                        self.str("...");
                    }
                    tail
                }
                ([byte, tail @ ..], _) => {
                    self.byte(*byte);
                    tail
                }
                ([], _) => return,
            };
        }
    }
}

/// The message of a refusal, in a fixed buffer, so that a `const` can build it.
#[derive(Clone, Copy, Debug)]
pub struct Report {
    kind: ErrorKind,
    text: Text<REPORT_BYTES>,
}

impl Report {
    pub(crate) const fn new(op: Op, operands: &[Term; 3], refusal: &Refusal, cx: &Context) -> Self {
        let mut text = Text::new(false);
        text.str("cannot ");
        text.fill(op.phrase(), operands, Some(cx));
        text.str(": ");
        text.fill(refusal.fault.reason, &refusal.terms, Some(cx));
        if let Some(witness) = &refusal.witness {
            text.str("; index ");
            text.number(witness.index);
            let terms = [witness.of, Term::known(witness.wanted), Term::known(witness.found)];
            text.fill(" of {0} must give {1}, not {2}", &terms, Some(cx));
        }
        text.str("\nhelp: ");
        text.fill(refusal.fault.help, &refusal.terms, Some(cx));
        Self { kind: refusal.fault.kind, text }
    }

    /// A report whose whole message is `template`, with `terms[k]` in place of `{k}`.
    pub(crate) const fn from_template(template: &str, terms: &[Term], cx: &Context) -> Self {
        let mut text = Text::new(false);
        text.fill(template, terms, Some(cx));
        Self { kind: ErrorKind::Operand, text }
    }

    /// The message, with its line of help.
    pub const fn message(&self) -> &str {
        self.text.as_str()
    }
}

impl From<&Report> for Error {
    fn from(report: &Report) -> Self {
        Self::new(report.kind, format_args!("{}", report.message()))
    }
}

/// Prints a term. With `{:#}`, static integers get CuTe's leading `_`.
pub(crate) fn write_term(term: Term, cx: &Context, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    let mut text = Text::<LAYOUT_BYTES>::new(f.alternate());
    text.term(term, cx);
    f.pad(text.as_str())
}
