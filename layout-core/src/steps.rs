//! The straight-line program that an operation leaves for run time.

use crate::MAX_LEAVES;
use crate::arithmetic::Arithmetic;
use crate::term::{Kind, Term};

/// Steps run in groups of this many, which callers unroll.
const GROUP: usize = 8;
/// A longer program is not kept: the rules run at run time instead.
const MAX_STEPS: usize = 12 * GROUP;
/// Steps recorded before the unused ones are dropped.
const MAX_RECORDED: usize = 2 * MAX_STEPS;
/// Three operands, each with an extent and a stride per leaf and an offset.
const MAX_INTEGERS: usize = 3 * (2 * MAX_LEAVES + 1);

#[derive(Clone, Copy, Debug)]
pub(crate) enum Action {
    Nothing,
    /// Writes to the given register.
    Compute(Arithmetic, u16),
    /// Fails if the first operand is 0.
    Check,
    /// The first operand is the result's next run-time integer.
    Output,
}

#[derive(Clone, Copy, Debug)]
struct Step {
    action: Action,
    a: Term,
    b: Term,
}

const NOTHING: Step = Step { action: Action::Nothing, a: crate::term::ZERO, b: crate::term::ZERO };

/// The steps of a plan.
#[derive(Clone, Copy, Debug)]
pub struct Steps {
    steps: [Step; MAX_RECORDED],
    len: usize,
}

impl Steps {
    pub(crate) const NONE: Self = Self { steps: [NOTHING; MAX_RECORDED], len: 0 };

    pub(crate) const fn push(&mut self, action: Action, a: Term, b: Term) {
        if self.len < MAX_RECORDED {
            self.steps[self.len] = Step { action, a, b };
        }
        self.len += 1;
    }

    /// Drops the steps that no check or output reads. Returns whether the rest is short enough to keep.
    pub(crate) const fn prune(&mut self) -> bool {
        if self.len > MAX_RECORDED {
            return false;
        }
        let mut read = [false; MAX_INTEGERS + MAX_RECORDED];
        let mut index = self.len;
        while index > 0 {
            index -= 1;
            let Step { action, a, b } = self.steps[index];
            if matches!(action, Action::Compute(_, register) if !read[register as usize]) {
                self.steps[index] = NOTHING;
                continue;
            }
            if let Kind::RunTime = a.kind {
                read[a.payload as usize] = true;
            }
            if let Kind::RunTime = b.kind {
                read[b.payload as usize] = true;
            }
        }
        let recorded = core::mem::replace(&mut self.len, 0);
        while index < recorded {
            let step = core::mem::replace(&mut self.steps[index], NOTHING);
            if !matches!(step.action, Action::Nothing) {
                self.push(step.action, step.a, step.b);
            }
            index += 1;
        }
        self.len <= MAX_STEPS
    }

    /// How many groups hold the steps.
    pub const fn groups(&self) -> usize {
        self.len.div_ceil(GROUP)
    }
}

/// The run-time integers of some operands or of a result, in order.
#[derive(Clone)]
pub struct Integers {
    values: [i64; MAX_INTEGERS + MAX_RECORDED],
    written: usize,
    read: usize,
    /// Whether a value was given that is not an `i64`.
    pub overflowed: bool,
}

impl Integers {
    /// No integers.
    pub const NONE: Self = Self { values: [0; _], written: 0, read: 0, overflowed: false };

    /// Adds an integer. Those past the limits are dropped: their operation is refused.
    #[inline(always)]
    pub const fn push(&mut self, value: i64) {
        if self.written < MAX_INTEGERS {
            self.values[self.written] = value;
            self.written += 1;
        }
    }

    /// Takes the next integer.
    #[inline(always)]
    pub const fn take(&mut self) -> i64 {
        self.read += 1;
        if self.read <= self.written { self.values[self.read - 1] } else { 0 }
    }

    #[inline(always)]
    const fn value(&self, term: Term) -> i64 {
        if let Kind::RunTime = term.kind { self.values[term.payload as usize] } else { term.payload }
    }

    /// Runs one group of steps, with `self` holding the inputs. Returns whether a check failed.
    ///
    /// It is written out, because the optimiser folds constant steps into plain arithmetic but leaves a loop over
    /// them as an interpreter.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[cfg_attr(debug_assertions, inline)]
    pub fn run(&mut self, steps: &Steps, group: usize, outputs: &mut Self) -> bool {
        let steps = &steps.steps[group * GROUP..][..GROUP];
        self.step(steps[0], outputs)
            | self.step(steps[1], outputs)
            | self.step(steps[2], outputs)
            | self.step(steps[3], outputs)
            | self.step(steps[4], outputs)
            | self.step(steps[5], outputs)
            | self.step(steps[6], outputs)
            | self.step(steps[7], outputs)
    }

    #[inline(always)]
    fn step(&mut self, step: Step, outputs: &mut Self) -> bool {
        let (a, b) = (self.value(step.a), self.value(step.b));
        match step.action {
            Action::Nothing => false,
            Action::Compute(operation, register) => {
                let (result, failed) = operation.apply(a, b);
                self.values[usize::from(register)] = result;
                failed
            }
            Action::Check => a == 0,
            Action::Output => {
                outputs.push(a);
                false
            }
        }
    }
}
