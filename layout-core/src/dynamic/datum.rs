//! Terms that own their storage, and running the rules on them. Each public run-time type wraps one.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::fmt;

use super::listing::Listing;
use crate::evaluation::op::Op;
use crate::evaluation::plan::Node;
use crate::evaluation::text::{Report, write_term};
use crate::rules::{make_swizzle, pair, reverse, swizzle_parts, unpair};
use crate::term::context::{Borrow, Context, Stage};
use crate::term::fault::Blame;
use crate::term::{KEEP, Kind, NIL, Term, basis, cons, layout, mode, tensor};
use crate::{DynLayout, Error, ErrorKind, Value};

/// Bounds the recursion over tuples that a caller has nested. The limit that users meet is lower.
const MAX_LEVELS: usize = 4 * crate::MAX_DEPTH;

/// A term that owns its parts. The rules' own terms are indices into a `Context`, and last only as long as that.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Datum {
    /// An integer.
    Integer(i64),
    /// An integer that C++ knows only at run time. Only the reader of pasted text makes one, and no `Value` has one.
    RunTime(i64),
    /// An integer that a macro cannot know.
    Unknown,
    /// `_`.
    Keep,
    /// `LayoutLeft`.
    Left,
    /// `LayoutRight`.
    Right,
    /// A tuple. Within a layout its items are modes.
    Tuple(Vec<Datum>),
    /// The result of `values`: a tuple whose items are computed as they are read.
    Values(Box<Listing>),
    /// One leaf of a layout: an extent and its stride.
    Mode(Box<[Datum; 2]>),
    /// `step@axis`.
    Basis(Box<Datum>, i64),
    /// `Sw<bits,base,shift>`.
    Swizzle([i64; 3]),
    /// A layout.
    Layout {
        /// A `Mode`, or nested tuples of them.
        modes: Box<Datum>,
        /// The swizzle's bits, base and shift, and the offset that is added before it.
        swizzling: Option<([i64; 3], Box<Datum>)>,
    },
    /// An origin and a layout.
    Tensor(Box<[Datum; 2]>),
    /// One of the four kinds of atom and tiling, and the tuple of its parts.
    Atom(Kind, Box<Datum>),
}

/// A rule's refusal, with what it takes to point at the part of the operands that is at fault.
pub(crate) struct RuleError {
    pub(crate) error: Error,
    /// Which operand, and which half of it, is at fault.
    pub(crate) blame: Blame,
    /// The value at fault, such as one extent.
    pub(crate) culprit: Datum,
    #[cfg_attr(not(feature = "pasted"), expect(dead_code, reason = "only a trace gives it out"))]
    pub(crate) counterexample: Option<Box<Counterexample>>,
}

impl Datum {
    /// An operand that was left out.
    pub(crate) const ABSENT: Self = Self::Tuple(Vec::new());

    /// Writes this into a context, as a term.
    pub(super) fn load(&self, cx: &mut Context) -> Term {
        self.load_within(MAX_LEVELS, cx)
    }

    fn load_within(&self, levels: usize, cx: &mut Context) -> Term {
        let Some(levels) = levels.checked_sub(1) else {
            cx.refuse(&crate::term::fault::TOO_DEEP, &[]);
            return NIL;
        };
        let load_swizzle = |[bits, base, shift]: [i64; 3], cx: &mut Context| {
            make_swizzle(Term::known(bits), Term::known(base), Term::known(shift), cx)
        };
        match self {
            Self::Integer(value) => Term::known(*value),
            Self::RunTime(value) => {
                cx.stage = Stage::Running;
                Term { kind: Kind::RunTime, payload: *value }
            }
            Self::Unknown => cx.register(),
            Self::Keep => KEEP,
            Self::Left => Term { kind: Kind::Left, payload: 0 },
            Self::Right => Term { kind: Kind::Right, payload: 0 },
            Self::Values(values) => {
                let mut list = NIL;
                for item in values.iter() {
                    list = cons(item.load_within(levels, cx), list, cx);
                    if cx.refusal.is_some() {
                        break;
                    }
                }
                reverse(list, cx)
            }
            Self::Tuple(items) => {
                reverse(items.iter().fold(NIL, |list, item| cons(item.load_within(levels, cx), list, cx)), cx)
            }
            Self::Mode(parts) => {
                let [extent, stride] = &**parts;
                mode(extent.load(cx), stride.load(cx), cx)
            }
            Self::Basis(step, axis) => basis(step.load(cx), Term::known(*axis), cx),
            Self::Swizzle(numbers) => load_swizzle(*numbers, cx),
            Self::Layout { modes, swizzling } => {
                let swizzling = swizzling
                    .as_ref()
                    .map_or(NIL, |(numbers, offset)| pair(load_swizzle(*numbers, cx), offset.load(cx), cx));
                layout(modes.load(cx), swizzling, cx)
            }
            Self::Tensor(parts) => {
                let [origin, layout] = &**parts;
                tensor(origin.load(cx), layout.load(cx), cx)
            }
            Self::Atom(kind, parts) => {
                let parts = parts.load(cx);
                cx.cell(*kind, parts, NIL)
            }
        }
    }

    /// Copies a term out of its context.
    fn read(term: Term, cx: &Context) -> Self {
        let (first, second) = term.parts(cx);
        let numbers = |swizzle| <[Term; 3]>::from(swizzle_parts(swizzle, cx)).map(|part| part.payload);
        match term.kind {
            Kind::Known => Self::Integer(term.payload),
            Kind::RunTime if !cx.is_unknown(term) => Self::RunTime(term.payload),
            Kind::RunTime | Kind::Wildcard => Self::Unknown,
            Kind::Keep => Self::Keep,
            Kind::Left => Self::Left,
            Kind::Right => Self::Right,
            Kind::Nil | Kind::List => {
                let mut items = Vec::new();
                each!(cx, term, |item| items.push(Self::read(item, cx)));
                Self::Tuple(items)
            }
            Kind::Mode => Self::Mode(Box::new([Self::read(first, cx), Self::read(second, cx)])),
            Kind::Basis => Self::Basis(Box::new(Self::read(first, cx)), second.payload),
            Kind::Swizzle => Self::Swizzle(numbers(term)),
            Kind::Layout => {
                let (swizzle, offset) = unpair(second, cx);
                let swizzling = (!second.is_nil()).then(|| (numbers(swizzle), Box::new(Self::read(offset, cx))));
                Self::Layout { modes: Box::new(Self::read(first, cx)), swizzling }
            }
            Kind::Tensor => Self::Tensor(Box::new([Self::read(first, cx), Self::read(second, cx)])),
            Kind::MmaAtom | Kind::TiledMma | Kind::CopyAtom | Kind::TiledCopy => {
                Self::Atom(term.kind, Box::new(Self::read(first, cx)))
            }
        }
    }

    /// Whether this has an [`Unknown`](Self::Unknown) anywhere. No `Value` does.
    fn has_unknown(&self) -> bool {
        match self {
            Self::Unknown => true,
            Self::Integer(_) | Self::RunTime(_) | Self::Keep | Self::Left | Self::Right => false,
            Self::Swizzle(_) | Self::Values(_) => false,
            Self::Tuple(items) => items.iter().any(Self::has_unknown),
            Self::Mode(parts) | Self::Tensor(parts) => parts.iter().any(Self::has_unknown),
            Self::Basis(part, _) | Self::Atom(_, part) => part.has_unknown(),
            Self::Layout { modes, swizzling } => {
                modes.has_unknown() || swizzling.as_ref().is_some_and(|(_, offset)| offset.has_unknown())
            }
        }
    }

    /// Whether every integer is a static one.
    pub(crate) fn is_static(&self) -> bool {
        !self.has_unknown() && !self.clone().make_static()
    }

    /// Makes each [`RunTime`](Self::RunTime) integer a static one. Returns whether there was any.
    pub(crate) fn make_static(&mut self) -> bool {
        let each = |parts: &mut [Self]| parts.iter_mut().fold(false, |any, part| part.make_static() | any);
        match self {
            Self::RunTime(value) => {
                *self = Self::Integer(*value);
                true
            }
            Self::Tuple(items) => each(items),
            Self::Mode(parts) | Self::Tensor(parts) => each(&mut **parts),
            Self::Basis(part, _) | Self::Atom(_, part) => part.make_static(),
            Self::Layout { modes, swizzling } => {
                modes.make_static() | swizzling.as_mut().is_some_and(|(_, offset)| offset.make_static())
            }
            _ => false,
        }
    }

    /// This value, if it passes the checks that every result of a rule gets.
    pub fn checked(self) -> Result<Self, Error> {
        Self::run(Op::Check, &[&self]).map_err(|refused| refused.error)
    }

    /// Applies an operation to up to three operands.
    pub(crate) fn run(op: Op, operands: &[&Self]) -> Result<Self, RuleError> {
        Self::run_borrowed(op, Borrow::None, operands)
    }

    /// [`run`](Self::run), where `borrow` says whether the first operand is the layout of a view.
    pub(super) fn run_borrowed(op: Op, borrow: Borrow, operands: &[&Self]) -> Result<Self, RuleError> {
        /// `None` if the rule needs more than `CELLS` cells. `with_cells!` then tries again with more.
        #[inline(never)]
        fn run<const CELLS: usize>(op: Op, borrow: Borrow, operands: &[&Datum]) -> Option<Result<Datum, RuleError>> {
            let mut cells = [(NIL, NIL); CELLS];
            let mut cx = Context::new(&mut cells, Stage::Planning);
            cx.borrow = borrow;
            let terms = [0, 1, 2].map(|index| operands.get(index).map_or(NIL, |operand| operand.load(&mut cx)));
            let result = op.run(&terms, &mut cx);
            (!cx.needs_more_cells()).then(|| match cx.refusal {
                None => Ok(Datum::read(result, &cx)),
                Some(refusal) => Err(RuleError {
                    error: Error::from(&Report::new(op, &terms, &refusal, &cx)),
                    blame: refusal.fault.blame,
                    culprit: Datum::read(refusal.terms[0], &cx),
                    counterexample: refusal.witness.map(
                        |crate::term::context::Witness { of, index, wanted, found }| {
                            let layout = match Datum::read(of, &cx) {
                                whole @ Datum::Layout { .. } => whole,
                                modes => Datum::Layout { modes: Box::new(modes), swizzling: None },
                            };
                            Box::new(Counterexample { layout: DynLayout::new(layout), index, wanted, found })
                        },
                    ),
                }),
            })
        }
        // These rules take a layout. Given a tensor they run on its layout, and the origin is put back on the result.
        let measures = matches!(op, Op::Size | Op::Cosize | Op::Rank | Op::Depth | Op::Shape | Op::Stride)
            || matches!(op, Op::ProductEach | Op::SizeInBytes);
        let picks_modes = matches!(op, Op::Get | Op::Select | Op::Take);
        match operands {
            [Self::Tensor(parts), others @ ..] if measures || picks_modes || op.keeps_origin() => {
                let [origin, layout] = &**parts;
                let result = Self::run_borrowed(op, borrow, &[&[layout], others].concat())?;
                Ok(if measures { result } else { Self::Tensor(Box::new([origin.clone(), result])) })
            }
            _ => with_cells!(run(op, borrow, operands)),
        }
    }
}

impl fmt::Display for Datum {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        #[inline(never)]
        fn write<const CELLS: usize>(datum: &Datum, f: &mut fmt::Formatter<'_>) -> Option<fmt::Result> {
            let mut cells = [(NIL, NIL); CELLS];
            let mut cx = Context::new(&mut cells, Stage::Planning);
            let term = datum.load(&mut cx);
            (!cx.needs_more_cells()).then(|| write_term(term, &cx, f))
        }
        match self {
            Self::Integer(value) if f.alternate() => write!(f, "_{value}"),
            Self::Integer(value) => write!(f, "{value}"),
            Self::Values(values) => values.fmt(f),
            // A tuple can be longer than a context holds.
            Self::Tuple(items) => {
                f.write_str("(")?;
                for (index, item) in items.iter().enumerate() {
                    f.write_str(if index > 0 { "," } else { "" })?;
                    item.fmt(f)?;
                }
                f.write_str(")")
            }
            _ => with_cells!(write(self, f)),
        }
    }
}

/// The value of a typed operand, given its type's `Node` and its run-time integers. It is checked, because anyone can
/// make a `Node`.
pub fn value_from_node(node: &Node, integers: &[i64]) -> Result<Value, Error> {
    #[inline(never)]
    fn read<const CELLS: usize>(node: &Node, mut integers: &[i64]) -> Option<Datum> {
        let mut cells = [(NIL, NIL); CELLS];
        let mut cx = Context::new(&mut cells, Stage::Running);
        let term = node.load(&mut integers, &mut cx);
        (!cx.needs_more_cells()).then(|| Datum::read(term, &cx))
    }
    let mut datum = with_cells!(read(node, integers));
    datum.make_static();
    let datum = datum.checked()?;
    // The rules leave checks on an unknown integer to a plan, which a view with a run-time layout does not have.
    if datum.has_unknown() {
        return Err(Error::new(ErrorKind::Operand, format_args!("{datum} has an integer without a value")));
    }
    Ok(Value(datum))
}

/// The `DynLayout` that equals a typed layout.
pub fn layout_from_node(node: &Node, integers: &[i64]) -> Result<DynLayout, Error> {
    value_from_node(node, integers)?.try_into()
}

/// The `Value` that equals a typed atom or tiling.
pub fn atom_from_node(node: &Node) -> Result<Value, Error> {
    match value_from_node(node, &[])? {
        atom @ Value(Datum::Atom(..)) => Ok(atom),
        other => Err(Error::new(ErrorKind::Operand, format_args!("{other} is not an atom or a tiling"))),
    }
}

/// An index at which a refused operation would break its law.
///
/// ```
/// use layout_core::eval;
/// use layout_core::trace::Function;
///
/// let wrong = Function::Composition.counterexample(&[&eval("(4,6):(6,1)")?, &eval("4:3")?]).unwrap();
/// assert_eq!((wrong.layout.to_string(), wrong.index, wrong.wanted), ("4:3".into(), 2, 13));
/// # Ok::<(), layout_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counterexample {
    /// The layout that `index` is an index of.
    pub layout: DynLayout,
    /// The index.
    pub index: i64,
    /// The offset that the law asks for.
    pub wanted: i64,
    /// The offset that the result would give.
    pub found: i64,
}
