//! The straight-line program that an operation leaves for run time.

use super::arithmetic::Arithmetic;
use crate::MAX_LEAVES;
use crate::term::{Kind, Term};

/// Steps run in groups of this many, which callers unroll.
const GROUP: usize = 8;
/// A longer program is not kept: the rules run at run time instead.
const MAX_STEPS: usize = 16 * GROUP;
/// Steps recorded before the unused ones are dropped.
const MAX_RECORDED: usize = 3 * MAX_STEPS;
/// Three operands, each with an extent and a stride per leaf and an offset.
pub const MAX_INTEGERS: usize = 3 * (2 * MAX_LEAVES + 1);

#[derive(Clone, Copy, Debug)]
pub(crate) enum Action {
    Nothing,
    /// Writes to the given register.
    Compute(Arithmetic, u16),
    /// The same, where it is known not to fail.
    ComputeSafely(Arithmetic, u16),
    /// Fails if the first operand is 0.
    Check,
    /// The same, but the rules may still find the result lawful.
    Doubt,
    /// The first operand is the result's run-time integer with this number.
    Output(u16),
}

#[derive(Clone, Copy, Debug)]
struct Step {
    action: Action,
    a: Term,
    b: Term,
}

const NOTHING: Step = Step { action: Action::Nothing, a: crate::term::ZERO, b: crate::term::ZERO };

/// The steps of an operation as it is planned, used or not.
pub(crate) struct Recording {
    steps: [Step; MAX_RECORDED],
    len: usize,
}

impl Recording {
    pub(crate) const EMPTY: Self = Self { steps: [NOTHING; MAX_RECORDED], len: 0 };

    pub(crate) const fn push(&mut self, action: Action, a: Term, b: Term) {
        if self.len < MAX_RECORDED {
            self.steps[self.len] = Step { action, a, b };
        }
        self.len += 1;
    }

    /// The steps that a check or an output reads, if they are few enough to keep. With `in_range`, they do not test
    /// their arithmetic for overflow or division by zero.
    pub(crate) const fn finish(&mut self, in_range: bool) -> Option<Steps> {
        if self.len > MAX_RECORDED {
            return None;
        }
        let mut read = [false; MAX_INTEGERS + MAX_RECORDED];
        let mut index = self.len;
        while index > 0 {
            index -= 1;
            let Step { action, a, b } = self.steps[index];
            if let Action::Compute(operation, register) = action {
                if !read[register as usize] {
                    self.steps[index] = NOTHING;
                    continue;
                } else if in_range {
                    self.steps[index].action = Action::ComputeSafely(operation, register);
                }
            }
            if let Kind::RunTime = a.kind {
                read[a.payload as usize] = true;
            }
            if let Kind::RunTime = b.kind {
                read[b.payload as usize] = true;
            }
        }
        let mut kept = Steps { steps: [NOTHING; MAX_STEPS], len: 0 };
        while index < self.len {
            if !matches!(self.steps[index].action, Action::Nothing) {
                if kept.len == MAX_STEPS {
                    return None;
                }
                (kept.steps[kept.len], kept.len) = (self.steps[index], kept.len + 1);
            }
            index += 1;
        }
        Some(kept)
    }
}

/// The steps of a plan.
#[derive(Clone, Copy, Debug)]
pub struct Steps {
    steps: [Step; MAX_STEPS],
    len: usize,
}

impl Steps {
    /// Whether a failure always means a refusal. The caller then has no second way to a result, so the optimiser
    /// sees its integers for what they are.
    pub const fn are_decisive(&self) -> bool {
        let mut index = 0;
        while index < self.len && !matches!(self.steps[index].action, Action::Doubt) {
            index += 1;
        }
        index == self.len
    }

    /// How many groups hold the steps.
    pub const fn groups(&self) -> usize {
        self.len.div_ceil(GROUP)
    }
}

/// The operands' run-time integers, in order, and then the results of steps.
pub type Registers = [i64; MAX_INTEGERS + MAX_RECORDED];

impl Steps {
    /// Runs one group of steps. Returns whether a check failed.
    ///
    /// It is written out, because the optimiser folds constant steps into plain arithmetic but leaves a loop over
    /// them as an interpreter.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[cfg_attr(debug_assertions, inline)]
    pub fn run(&self, group: usize, registers: &mut Registers, outputs: &mut [i64]) -> bool {
        let steps = &self.steps[group * GROUP..][..GROUP];
        steps[0].run(registers, outputs)
            | steps[1].run(registers, outputs)
            | steps[2].run(registers, outputs)
            | steps[3].run(registers, outputs)
            | steps[4].run(registers, outputs)
            | steps[5].run(registers, outputs)
            | steps[6].run(registers, outputs)
            | steps[7].run(registers, outputs)
    }
}

impl Step {
    #[inline(always)]
    fn run(&self, registers: &mut Registers, outputs: &mut [i64]) -> bool {
        let value =
            |term: Term| if let Kind::RunTime = term.kind { registers[term.payload as usize] } else { term.payload };
        let (a, b) = (value(self.a), value(self.b));
        match self.action {
            Action::Nothing => false,
            Action::Compute(operation, register) => {
                let (result, failed) = operation.apply(a, b);
                registers[usize::from(register)] = result;
                failed
            }
            Action::ComputeSafely(operation, register) => {
                registers[usize::from(register)] = operation.apply(a, b).0;
                false
            }
            Action::Check | Action::Doubt => a == 0,
            Action::Output(index) => {
                outputs[usize::from(index)] = a;
                false
            }
        }
    }
}
