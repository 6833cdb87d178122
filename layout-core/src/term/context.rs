//! The state of one operation: its cells, its run-time steps and the first check that failed.

use super::arithmetic::Arithmetic;
use super::fault::{self, Fault};
use super::steps::{Action, Recording};
use crate::term::{Kind, NIL, ONE, Term, ZERO};

pub(crate) type Cell = (Term, Term);

/// Enough cells for everyday layouts. The cells are an array on the stack, so this size is tried first.
pub(crate) const FEW_CELLS: usize = 256;
/// Enough cells for any layout within the limits. Sorting the modes takes the most.
pub(crate) const MANY_CELLS: usize = 6144;

/// Calls `$work::<FEW_CELLS>`. If that runs out of cells and returns `None`, calls `$work::<MANY_CELLS>`.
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
    /// The values are not known yet. The payload is the number of a register, and arithmetic is recorded as steps.
    Planning,
    /// The payload is the integer's value.
    Running,
}

/// Whether the first operand is the layout of a view. For a view, the rules also run `rules/checks/bounds.rs`.
#[derive(Clone, Copy, Debug)]
pub enum Borrow {
    /// A bare layout: the result may reach past its size, as in CuTe.
    None,
    /// A `View`: the result must select only elements of the view.
    Read,
    /// A `ViewMut`: the result must also repeat no element, and share none with another thread.
    Write,
}

/// A counterexample: an index at which a result would break its law.
#[derive(Clone, Copy)]
pub(crate) struct Witness {
    /// The layout that `index` indexes.
    pub(crate) of: Term,
    pub(crate) index: i64,
    /// The offset that the law requires.
    pub(crate) wanted: i64,
    /// The offset that the result would give.
    pub(crate) found: i64,
}

/// A failed check, with the terms that replace `{0}`, `{1}` and `{2}` in its message.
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

/// The state that the rules share while one operation runs.
///
/// A failed check does not stop the rules. The context keeps the first refusal, the rules run on with placeholder
/// values, and the caller discards their result.
pub(crate) struct Context<'a> {
    /// The arena. The payload of a term that is a cell indexes it.
    pub(crate) cells: &'a mut [Cell],
    capacity: usize,
    used: usize,
    pub(crate) stage: Stage,
    pub(crate) borrow: Borrow,
    /// Where run-time steps are recorded. With `None`, they are dropped.
    pub(crate) steps: Option<&'a mut Recording>,
    /// The number of registers given out so far.
    pub(crate) registers: usize,
    pub(crate) refusal: Option<Refusal>,
}

impl<'a> Context<'a> {
    pub(crate) const fn new(cells: &'a mut [Cell], stage: Stage) -> Self {
        let borrow = Borrow::None;
        Self { capacity: cells.len(), cells, used: 0, stage, borrow, steps: None, registers: 0, refusal: None }
    }

    /// Allocates a cell. If the arena is full, refuses the operation and returns nil.
    pub(crate) const fn cell(&mut self, kind: Kind, first: Term, second: Term) -> Term {
        if self.used == self.capacity {
            self.refuse(&fault::TOO_MANY_LEAVES, &[]);
            return NIL;
        }
        self.cells[self.used] = (first, second);
        self.used += 1;
        Term { kind, payload: self.used as i64 - 1 }
    }

    /// Whether the small arena filled up, so that the operation must be run again with `MANY_CELLS`.
    pub(crate) const fn needs_more_cells(&self) -> bool {
        self.used == self.capacity && self.capacity < MANY_CELLS
    }

    /// Allocates a register, which stands for a run-time integer while the operation is planned.
    pub(crate) const fn register(&mut self) -> Term {
        self.registers += 1;
        Term { kind: Kind::RunTime, payload: self.registers as i64 - 1 }
    }

    /// Records the step `operation(a, b)`, and returns the register of its result.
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

    /// Whether `term` is a run-time integer whose value is not available, because the operation is only being planned.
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

    /// Whether `condition` is false. If its value is unknown, this records a run-time check and returns false.
    pub(crate) const fn fails(&mut self, condition: Term) -> bool {
        if let (Kind::RunTime, Stage::Planning) = (condition.kind, self.stage) {
            self.step(Action::Check, condition, ZERO);
            return false;
        }
        condition.payload == 0
    }

    /// Like `fails`, for a condition that is sufficient for a law but not necessary.
    ///
    /// If it is false, the caller decides by the slower tests in `rules/checks/verify.rs`. If its value is unknown, it
    /// is recorded as an [`Action::Doubt`].
    pub(crate) const fn doubts(&mut self, condition: Term) -> bool {
        if !self.is_unknown(condition) {
            return condition.payload == 0;
        }
        self.step(Action::Doubt, condition, ZERO);
        false
    }

    /// Records a doubt that always fails, so that each call runs the rules in full. It serves checks that need the
    /// value of every integer.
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

/// Refuses unless `fact` holds. Unlike `require`, it takes a `bool`, so the fact must not depend on run-time values.
pub(crate) const fn ensure(fact: bool, fault: &'static Fault, terms: &[Term], cx: &mut Context) {
    if !fact {
        cx.refuse(fault, terms);
    }
}

/// A `bool` as a condition.
pub(crate) const fn truth(fact: bool) -> Term {
    if fact { ONE } else { ZERO }
}
