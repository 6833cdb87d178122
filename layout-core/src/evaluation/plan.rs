//! Operations on typed operands.
//!
//! [`Plan::new`] runs an operation's rule in a `const`, on what the operands' types say, and records what is left for
//! run time. [`execute`] runs the rule again on the values, but only if a recorded check fails or the plan is too long.

use core::fmt;

use super::op::Op;
use super::text::{Report, write_term};
use crate::term::context::{Borrow, Context, MANY_CELLS, Stage};
use crate::term::fault;
use crate::term::steps::{Action, MAX_INTEGERS, Recording, Steps};
use crate::term::{Kind, NIL, Term, ZERO};

/// A term as a type describes it: its structure and its static integers, but not the values of its run-time integers.
#[derive(Debug)]
pub enum Node {
    /// A static integer. It is wider than an offset, so that a type's integer that overflows `i64` can be refused.
    Known(i128),
    /// A term that has only a kind: nil, a marker such as `_`, or a run-time integer.
    Symbol(Kind),
    /// A cell and its two parts.
    Cell(Kind, &'static Node, &'static Node),
}

impl Node {
    /// Builds the term. While planning, each run-time integer gets a register. Otherwise it takes the next value of
    /// `integers`, or prints as `?` once those have run out.
    pub(crate) const fn load(&self, integers: &mut &[i64], cx: &mut Context) -> Term {
        match *self {
            Self::Known(value) => {
                if value as i64 as i128 != value {
                    cx.refuse(&fault::OVERFLOW, &[]);
                }
                Term { kind: Kind::Known, payload: value as i64 }
            }
            Self::Symbol(Kind::RunTime) => match (cx.stage, *integers) {
                (Stage::Planning, _) => cx.register(),
                (Stage::Running, [payload, rest @ ..]) => {
                    *integers = rest;
                    Term { kind: Kind::RunTime, payload: *payload }
                }
                (Stage::Running, []) => Term { kind: Kind::Wildcard, payload: 0 },
            },
            Self::Symbol(kind) => Term { kind, payload: 0 },
            Self::Cell(Kind::List, ..) => {
                // This loops instead of recursing, because const evaluation allows only a shallow stack.
                let mut reversed = NIL;
                let mut rest = self;
                while let Self::Cell(Kind::List, item, tail) = *rest {
                    let item = item.load(integers, cx);
                    reversed = cx.cell(Kind::List, item, reversed);
                    rest = tail;
                }
                if !matches!(rest, Self::Symbol(Kind::Nil)) {
                    let tail = rest.load(integers, cx);
                    cx.refuse(&fault::TAIL_IS_NO_TUPLE, &[tail]);
                }
                crate::rules::reverse(reversed, cx)
            }
            Self::Cell(kind, first, second) => {
                let (first, second) = (first.load(integers, cx), second.load(integers, cx));
                cx.cell(kind, first, second)
            }
        }
    }

    /// Whether the type leaves any integer to run time.
    const fn has_run_time_integer(&self) -> bool {
        let mut node = self;
        while let Self::Cell(_, first, second) = *node {
            if first.has_run_time_integer() {
                return true;
            }
            node = second;
        }
        matches!(node, Self::Symbol(Kind::RunTime))
    }

    /// Whether `term` has this type. Each integer that the type leaves to run time is added to `outputs`.
    ///
    /// A swizzle's parameters and the axis of a basis stride must be static, because other code reads them from the
    /// type.
    const fn fits(&self, mut term: Term, outputs: &mut Outputs, cx: &mut Context) -> bool {
        let mut node = self;
        while let Self::Cell(kind, first, second) = *node {
            let forgets_a_constant = match kind {
                Kind::Swizzle => node.has_run_time_integer(),
                Kind::Basis => second.has_run_time_integer(),
                _ => false,
            };
            if forgets_a_constant {
                let part = node.load(&mut [].as_slice(), cx);
                cx.refuse(&fault::FORGETS_A_CONSTANT, &[part]);
            }
            let (first_part, second_part) = term.parts(cx);
            if kind as i64 != term.kind as i64 || !first.fits(first_part, outputs, cx) {
                return false;
            }
            (node, term) = (second, second_part);
        }
        match (node, term.kind) {
            (Self::Known(value), Kind::Known) => *value == term.payload as i128,
            (Self::Known(value), Kind::RunTime) => {
                let same = term.equals(Term::known(*value as i64), cx);
                *value as i64 as i128 == *value && !cx.fails(same)
            }
            (Self::Symbol(Kind::RunTime), Kind::Known | Kind::RunTime) => {
                cx.step(Action::Output(outputs.count as u16), term, ZERO);
                if outputs.count < outputs.values.len() {
                    outputs.values[outputs.count] = term.payload;
                }
                outputs.count += 1;
                true
            }
            (Self::Symbol(kind), _) => *kind as i64 == term.kind as i64,
            _ => false,
        }
    }
}

/// The result's run-time integers. While planning they are only counted.
struct Outputs<'a> {
    values: &'a mut [i64],
    count: usize,
}

const fn load_all(operands: &[&Node; 3], mut integers: &[i64], cx: &mut Context) -> [Term; 3] {
    [operands[0].load(&mut integers, cx), operands[1].load(&mut integers, cx), operands[2].load(&mut integers, cx)]
}

/// Runs `op` and checks that its result has the type `expected`.
pub(crate) const fn run(op: Op, operands: &[Term; 3], expected: &Node, outputs: &mut [i64], cx: &mut Context) {
    let result = op.run(operands, cx);
    if cx.refusal.is_none() && !expected.fits(result, &mut Outputs { values: outputs, count: 0 }, cx) {
        let wanted = expected.load(&mut [].as_slice(), cx);
        cx.refuse(&fault::MISMATCH, &[wanted, result]);
    }
}

/// What is left of an operation once its operands' types have been used.
#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "plans are constants")]
pub enum Plan {
    /// Nothing: the result is fully static, and every check has passed.
    Static,
    /// Steps on the run-time integers. If a step fails, [`execute`] gives the result or the message.
    Steps(Steps),
    /// The steps are too many to keep, so each call runs [`execute`].
    Deferred,
    /// The types alone show that the operation must be refused.
    Refused(Report),
}

impl Plan {
    /// Plans `op` for operands and a result of the given types.
    pub const fn new(op: Op, borrow: Borrow, operands: &[&Node; 3], result: &Node) -> Self {
        with_cells!(plan(op, borrow, operands, result))
    }

    /// The message, if the operation is refused.
    pub const fn refusal(&self) -> Option<&str> {
        if let Self::Refused(report) = self { Some(report.message()) } else { None }
    }

    /// Fails the build if the operation is refused.
    #[track_caller]
    pub const fn accept(&self) {
        if let Some(message) = self.refusal() {
            panic!("{}", message);
        }
    }
}

/// Fails the build with a message about types. In `template`, `{0}` to `{9}` stand for the `nodes`, in the notation.
#[track_caller]
pub const fn refuse_types(template: &str, nodes: &[&Node]) -> ! {
    let mut cells = [(NIL, NIL); MANY_CELLS];
    let mut cx = Context::new(&mut cells, Stage::Running);
    let mut terms = [NIL; 10];
    let mut index = 0;
    while index < nodes.len() {
        terms[index] = nodes[index].load(&mut [].as_slice(), &mut cx);
        index += 1;
    }
    panic!("{}", Report::from_template(template, &terms, &cx).message())
}

/// Plans `op` in an arena of `CELLS` cells. Returns `None` if the arena is too small.
const fn plan<const CELLS: usize>(op: Op, borrow: Borrow, operands: &[&Node; 3], result: &Node) -> Option<Plan> {
    let mut steps;
    let mut cells = [(NIL, NIL); CELLS];
    let mut cx = Context::new(&mut cells, Stage::Planning);
    cx.borrow = borrow;
    let terms = load_all(operands, &[], &mut cx);
    if cx.registers > MAX_INTEGERS {
        cx.refuse(&fault::TOO_MANY_LEAVES, &[]);
    }
    // Static operands need no recording, unless the result's type makes an integer a run-time one, as `cast` can.
    if cx.registers > 0 || result.has_run_time_integer() {
        steps = Recording::EMPTY;
        cx.steps = Some(&mut steps);
    }
    run(op, &terms, result, &mut [], &mut cx);
    if cx.needs_more_cells() {
        return None;
    }
    if let Some(refusal) = &cx.refusal {
        return Some(Plan::Refused(Report::new(op, &terms, refusal, &cx)));
    }
    let Some(steps) = cx.steps else { return Some(Plan::Static) };
    Some(match steps.finish(op.stays_in_range(borrow)) {
        None => Plan::Deferred,
        Some(steps) if steps.groups() == 0 => Plan::Static,
        Some(steps) => Plan::Steps(steps),
    })
}

/// Runs the rule of `op` in full, and writes the result's run-time integers to `outputs`.
///
/// `integers` has the operands' run-time integers in order. It is `None` if one of them does not fit in an `i64`.
#[cold]
#[expect(clippy::result_large_err, reason = "the report must not need an allocator")]
pub fn execute(
    op: Op,
    borrow: Borrow,
    operands: &[&Node; 3],
    result: &Node,
    integers: Option<&[i64]>,
    outputs: &mut [i64],
) -> Result<(), Report> {
    #[inline(never)]
    fn attempt<const CELLS: usize>(
        op: Op,
        borrow: Borrow,
        operands: &[&Node; 3],
        result: &Node,
        integers: Option<&[i64]>,
        outputs: &mut [i64],
    ) -> Option<Result<(), Report>> {
        let mut cells = [(NIL, NIL); CELLS];
        let mut cx = Context::new(&mut cells, Stage::Running);
        cx.borrow = borrow;
        let terms = load_all(operands, integers.unwrap_or_default(), &mut cx);
        if integers.is_none() {
            cx.refuse(&fault::OVERFLOW, &[]);
        }
        run(op, &terms, result, outputs, &mut cx);
        let outcome = cx.refusal.as_ref().map_or(Ok(()), |refusal| Err(Report::new(op, &terms, refusal, &cx)));
        (!cx.needs_more_cells()).then_some(outcome)
    }
    with_cells!(attempt(op, borrow, operands, result, integers, outputs))
}

/// Prints a typed value.
pub fn write_node(node: &Node, integers: &[i64], f: &mut fmt::Formatter<'_>) -> fmt::Result {
    #[inline(never)]
    fn write<const CELLS: usize>(node: &Node, mut integers: &[i64], f: &mut fmt::Formatter<'_>) -> Option<fmt::Result> {
        let mut cells = [(NIL, NIL); CELLS];
        let mut cx = Context::new(&mut cells, Stage::Running);
        let term = node.load(&mut integers, &mut cx);
        (!cx.needs_more_cells()).then(|| write_term(term, &cx, f))
    }
    with_cells!(write(node, integers, f))
}
