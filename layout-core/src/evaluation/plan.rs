//! Operations on typed operands: planned at compile time, and run again in full only when a plan's check fails.

use core::fmt;

use super::op::Op;
use super::text::{Report, write_term};
use crate::term::context::{Borrow, Context, MANY_CELLS, Stage};
use crate::term::fault;
use crate::term::steps::{Action, MAX_INTEGERS, Recording, Steps};
use crate::term::{Kind, NIL, Term, ZERO};

/// What a type says about a term.
#[derive(Debug)]
pub enum Node {
    /// Wider than an offset, so that an overflow can be told.
    Known(i128),
    /// A term that its kind says all about: a marker, or an integer known at run time.
    Symbol(Kind),
    /// A cell and its two parts.
    Cell(Kind, &'static Node, &'static Node),
}

impl Node {
    /// Builds the term. Run-time integers are registers while planning, and otherwise taken from `integers`.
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
                // A loop, since the compiler's interpreter has room for few frames.
                let (mut reversed, mut rest) = (NIL, self);
                while let Self::Cell(Kind::List, item, tail) = *rest {
                    let item = item.load(integers, cx);
                    (reversed, rest) = (cx.cell(Kind::List, item, reversed), tail);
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

    /// Whether `term` has this type. The integers that the type leaves to run time become outputs.
    ///
    /// A type cannot leave a swizzle's numbers or a basis's coordinate to run time, since code reads them from the type.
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
const fn run(op: Op, operands: &[Term; 3], expected: &Node, outputs: &mut [i64], cx: &mut Context) {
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
    /// Nothing: the result's type says it all.
    Static,
    /// Steps on the run-time integers. If one fails, [`execute`] decides.
    Steps(Steps),
    /// Too many steps: [`execute`] always runs.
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

const fn plan<const CELLS: usize>(op: Op, borrow: Borrow, operands: &[&Node; 3], result: &Node) -> Option<Plan> {
    let mut steps;
    let mut cells = [(NIL, NIL); CELLS];
    let mut cx = Context::new(&mut cells, Stage::Planning);
    cx.borrow = borrow;
    let terms = load_all(operands, &[], &mut cx);
    if cx.registers > MAX_INTEGERS {
        cx.refuse(&fault::TOO_MANY_LEAVES, &[]);
    }
    // A result's type can forget that an integer is known, and so have outputs without inputs.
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

/// Runs `op` on the operands' run-time integers, which are `None` if one of them is not an `i64`.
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
