//! The state of one operation: its cells, its run-time steps and the first check that failed.

use super::arithmetic::Arithmetic;
use super::fault::{self, Fault};
use super::steps::{Action, Recording};
use crate::term::{Kind, NIL, ONE, Term, ZERO};

pub(crate) type Cell = (Term, Term);

/// Enough cells for everyday layouts.
pub(crate) const FEW_CELLS: usize = 256;
/// Enough cells for any layout within the limits. Sorting the modes takes the most.
pub(crate) const MANY_CELLS: usize = 6144;

/// Calls `$work` with few cells, and again with many if it returns `None` because they ran out.
macro_rules! with_cells {
    ($work:ident($($argument:expr),*)) => {
        match $work::<{ $crate::term::context::FEW_CELLS }>($($argument),*) {
            Some(result) => result,
            None => $work::<{ $crate::term::context::MANY_CELLS }>($($argument),*).expect("the large context reports its own end"),
        }
    };
}

/// What a run-time integer's payload means.
#[derive(Clone, Copy)]
pub(crate) enum Stage {
    /// It is a register, and arithmetic on it is recorded.
    Planning,
    /// It is the value itself.
    Running,
}

/// Whether the first operand is the layout of a view, whose parts must stay within it.
#[derive(Clone, Copy, Debug)]
pub enum Borrow {
    /// It is not.
    None,
    /// It is.
    Read,
    /// It is, and no part may repeat an element or share one with another thread.
    Write,
}

/// An index at which a result would break its law.
#[derive(Clone, Copy)]
pub(crate) struct Witness {
    /// The layout that `index` indexes.
    pub(crate) of: Term,
    pub(crate) index: i64,
    pub(crate) wanted: i64,
    pub(crate) found: i64,
}

/// A failed check, with the terms that fill its message's holes.
#[derive(Clone, Copy)]
pub(crate) struct Refusal {
    pub(crate) fault: &'static Fault,
    pub(crate) terms: [Term; 3],
    pub(crate) witness: Option<Witness>,
}

impl Refusal {
    pub(crate) const fn new(fault: &'static Fault, given: &[Term]) -> Self {
        let mut terms = [NIL; 3];
        terms.split_at_mut(given.len()).0.copy_from_slice(given);
        Self { fault, terms, witness: None }
    }
}

/// The rules never stop early: the first refusal is kept, and they go on with harmless values.
pub(crate) struct Context<'a> {
    pub(crate) cells: &'a mut [Cell],
    capacity: usize,
    used: usize,
    pub(crate) stage: Stage,
    pub(crate) borrow: Borrow,
    /// Where steps are recorded. Without it they are only counted.
    pub(crate) steps: Option<&'a mut Recording>,
    pub(crate) registers: usize,
    pub(crate) refusal: Option<Refusal>,
}

impl<'a> Context<'a> {
    pub(crate) const fn new(cells: &'a mut [Cell], stage: Stage) -> Self {
        let borrow = Borrow::None;
        Self { capacity: cells.len(), cells, used: 0, stage, borrow, steps: None, registers: 0, refusal: None }
    }

    pub(crate) const fn cell(&mut self, kind: Kind, first: Term, second: Term) -> Term {
        if self.used == self.capacity {
            self.refuse(&fault::TOO_MANY_LEAVES, &[]);
            return NIL;
        }
        self.cells[self.used] = (first, second);
        self.used += 1;
        Term { kind, payload: self.used as i64 - 1 }
    }

    /// Whether the work must be done again with more cells.
    pub(crate) const fn needs_more_cells(&self) -> bool {
        self.used == self.capacity && self.capacity < MANY_CELLS
    }

    /// A new run-time integer, while planning.
    pub(crate) const fn register(&mut self) -> Term {
        self.registers += 1;
        Term { kind: Kind::RunTime, payload: self.registers as i64 - 1 }
    }

    pub(crate) const fn record(&mut self, operation: Arithmetic, a: Term, b: Term) -> Term {
        let result = self.register();
        self.step(Action::Compute(operation, result.payload as u16), a, b);
        result
    }

    pub(crate) const fn step(&mut self, action: Action, a: Term, b: Term) {
        if let Some(steps) = &mut self.steps {
            steps.push(action, a, b);
        }
    }

    /// Whether `term` is an integer whose value is not at hand.
    pub(crate) const fn is_unknown(&self, term: Term) -> bool {
        matches!((term.kind, self.stage), (Kind::RunTime, Stage::Planning))
    }

    pub(crate) const fn refuse(&mut self, fault: &'static Fault, terms: &[Term]) {
        self.refuse_with(Refusal::new(fault, terms));
    }

    pub(crate) const fn refuse_with(&mut self, refusal: Refusal) {
        if self.refusal.is_none() {
            self.refusal = Some(refusal);
        }
    }

    /// Whether `condition` is false. One that is still unknown becomes a run-time check, and counts as true here.
    pub(crate) const fn fails(&mut self, condition: Term) -> bool {
        if let (Kind::RunTime, Stage::Planning) = (condition.kind, self.stage) {
            self.step(Action::Check, condition, ZERO);
            return false;
        }
        condition.payload == 0
    }

    /// Like `fails`, for a condition that proves a law but that the law does not need.
    pub(crate) const fn doubts(&mut self, condition: Term) -> bool {
        if !self.is_unknown(condition) {
            return condition.payload == 0;
        }
        self.step(Action::Doubt, condition, ZERO);
        false
    }

    /// Makes the plan hand over to the rules at run time, for a question that needs every value.
    pub(crate) const fn decide_at_run_time(&mut self) {
        self.step(Action::Doubt, ZERO, ZERO);
    }
}

/// Refuses unless `condition` holds, now or at run time.
pub(crate) const fn require(condition: Term, fault: &'static Fault, terms: &[Term], cx: &mut Context) {
    if cx.fails(condition) {
        cx.refuse(fault, terms);
    }
}

/// Refuses unless a fact about structure holds.
pub(crate) const fn ensure(fact: bool, fault: &'static Fault, terms: &[Term], cx: &mut Context) {
    if !fact {
        cx.refuse(fault, terms);
    }
}

pub(crate) const fn truth(fact: bool) -> Term {
    if fact { ONE } else { ZERO }
}
