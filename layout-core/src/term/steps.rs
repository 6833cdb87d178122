//! The straight-line program that a typed operation leaves for run time.
//!
//! It computes the result's run-time integers, and tests the conditions that the types could not decide. For example,
//! dividing `n:1` into tiles of 4 leaves a step for the number of tiles, `ceil(n / 4)`.

use super::arithmetic::Arithmetic;
use crate::MAX_LEAVES;
use crate::term::{Kind, Term};

/// The number of steps that [`Steps::run`] unrolls. Its callers unroll the groups in turn.
const GROUP: usize = 8;
/// The most steps in a plan. An operation that needs more runs the rules in full at each call.
const MAX_STEPS: usize = 16 * GROUP;
/// The most steps that can be recorded, before dead-code elimination.
const MAX_RECORDED: usize = 3 * MAX_STEPS;
/// The most run-time integers in an operation's three operands: an extent and a stride for each leaf, and an offset.
pub const MAX_INTEGERS: usize = 3 * (2 * MAX_LEAVES + 1);

/// What a step does with its two operands.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Action {
    Nothing,
    /// Writes the result to the given register. Fails on an overflow or a division by 0.
    Compute(Arithmetic, u16),
    /// Like `Compute`, for arithmetic that the operation's checks prove to be in range. It never fails.
    ComputeSafely(Arithmetic, u16),
    /// Fails if the first operand is 0. The operation is then refused.
    Check,
    /// Fails if the first operand is 0. The rules then run in full, and may still find the result lawful.
    Doubt,
    /// Stores the first operand as the result's run-time integer at the given position.
    Output(u16),
}

/// One instruction. Each operand is a static integer or a register.
#[derive(Clone, Copy, Debug)]
struct Step {
    action: Action,
    a: Term,
    b: Term,
}

const NOTHING: Step = Step { action: Action::Nothing, a: crate::term::ZERO, b: crate::term::ZERO };

/// All the steps recorded while an operation is planned, including those whose results are never used.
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

    /// Drops the steps that no check or output depends on. Returns `None` if too many steps were recorded or remain.
    ///
    /// With `in_range`, the remaining steps do not test their arithmetic for overflow or division by 0.
    pub(crate) const fn finish(&mut self, in_range: bool) -> Option<Steps> {
        if self.len > MAX_RECORDED {
            return None;
        }
        let mut is_read = [false; MAX_INTEGERS + MAX_RECORDED];
        let mut index = self.len;
        while index > 0 {
            index -= 1;
            let Step { action, a, b } = self.steps[index];
            if let Action::Compute(operation, register) = action {
                if !is_read[register as usize] {
                    self.steps[index] = NOTHING;
                    continue;
                } else if in_range {
                    self.steps[index].action = Action::ComputeSafely(operation, register);
                }
            }
            if let Kind::RunTime = a.kind {
                is_read[a.payload as usize] = true;
            }
            if let Kind::RunTime = b.kind {
                is_read[b.payload as usize] = true;
            }
        }
        let mut kept = Steps { steps: [NOTHING; MAX_STEPS], len: 0 };
        while index < self.len {
            if !matches!(self.steps[index].action, Action::Nothing) {
                if kept.len == MAX_STEPS {
                    return None;
                }
                kept.steps[kept.len] = self.steps[index];
                kept.len += 1;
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
    /// Whether a failed step always means a refusal, which is so if no step is a doubt.
    ///
    /// The caller's result then comes from the steps alone, and never from the fallback that runs the rules. So the
    /// optimiser can trace the result's integers back to the operands.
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
    /// The eight calls are unrolled by hand. The optimiser folds a constant step into plain arithmetic, but would
    /// leave a loop over the steps as an interpreter.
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
