//! Running an operation on typed operands.
//!
//! Its plan is a constant. A public function gives `PLAN.accept()` to `check_at_build!`, so that a refusal fails the
//! build with a note on the caller's line, and then runs what steps the plan has left.
//!
//! A result is taken out of `Unchecked` only once the rules have given it, and have found that it has its type.
//!
//! The steps are inlined only in release builds. Unoptimised, each copy would take kilobytes of code and of stack.

use core::marker::PhantomData;

use layout_core::__private::{Borrow, MAX_INTEGERS, Node, Op, Plan, Registers, Report, execute};
use layout_core::Error;

use super::operand::{Describe, integers_of};
use crate::type_level::{Operation, Term, op};

/// Evaluates `$body` with a copy of the run-time integers of the operands `A`, `B` and `C`. Passing the operands
/// themselves to a cold function would keep them in memory on the hot path too.
macro_rules! with_integers {
    ($operands:expr, |$integers:ident| $body:expr) => {
        if const { <(A, B, C)>::INTEGERS <= 24 } {
            let buffer = &mut [0; 24];
            let $integers = integers_of($operands, buffer);
            $body
        } else {
            let buffer = &mut [0; MAX_INTEGERS];
            let $integers = integers_of($operands, buffer);
            $body
        }
    };
}

/// The operation `Rule` on operands of the types `A`, `B` and `C`, with `()` for one that it lacks. `Out` is the
/// result's type, and the plan refuses if the rules give another.
pub struct Call<Rule, A, B, C, Out>(PhantomData<(Rule, A, B, C, Out)>);

impl<Rule: Operation, A: Describe, B: Describe, C: Describe, Out: Describe> Call<Rule, A, B, C, Out> {
    const OPERANDS: [&'static Node; 3] = [A::Term::NODE, B::Term::NODE, C::Term::NODE];
    pub const PLAN: &'static Plan = &Plan::new(Rule::OP, Rule::BORROW, &Self::OPERANDS, Out::Term::NODE);
    const TASK: &'static Task =
        &Task { op: Rule::OP, borrow: Rule::BORROW, operands: Self::OPERANDS, result: Out::Term::NODE };
    /// Whether a step that fails is a refusal. Otherwise it only leaves the question to the rules.
    const DECISIVE: bool = matches!(Self::PLAN, Plan::Steps(steps) if steps.are_decisive());

    /// The result. A check that fails at run time panics.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[cfg_attr(debug_assertions, inline)]
    #[track_caller]
    pub fn run(a: A, b: B, c: C) -> Out {
        if const { matches!(Self::PLAN, Plan::Static) } {
            return Out::ZEROED.value;
        }
        match Self::follow_plan(a, b, c) {
            Some(result) => result,
            None if Self::DECISIVE => with_integers!((a, b, c), |integers| Self::TASK.panic_with_refusal(integers)),
            None => with_integers!((a, b, c), |integers| Self::TASK.decide_or_panic(integers)),
        }
    }

    /// The result or the refusal. This never fails the build.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[cfg_attr(debug_assertions, inline)]
    pub fn try_run(a: A, b: B, c: C) -> Result<Out, Error> {
        if const { matches!(Self::PLAN, Plan::Static) } {
            return Ok(Out::ZEROED.value);
        }
        match Self::follow_plan(a, b, c) {
            Some(result) => Ok(result),
            None if Self::DECISIVE => Err(with_integers!((a, b, c), |integers| Self::TASK.refusal(integers))),
            None => with_integers!((a, b, c), |integers| Self::TASK.decide(integers)),
        }
    }

    /// The result, if the plan's steps reach it.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[cfg_attr(debug_assertions, inline)]
    pub fn follow_plan(a: A, b: B, c: C) -> Option<Out> {
        let Plan::Steps(steps) = Self::PLAN else { return None };
        let (mut registers, mut outputs): (Registers, _) = ([0; _], [0; MAX_INTEGERS]);
        let mut failed = !(a, b, c).store_integers(&mut registers);
        // A loop would survive optimisation, as an interpreter of the steps.
        macro_rules! groups {
            ($($group:literal)*) => {$(
                if const { matches!(Self::PLAN, Plan::Steps(steps) if steps.groups() > $group) } {
                    failed |= steps.run($group, &mut registers, &mut outputs);
                }
            )*};
        }
        groups!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
        if failed { None } else { Some(Out::load_integers(&outputs).value) }
    }
}

/// A call without its types, for running the rules on the values. `None` stands for integers that are not all `i64`s.
struct Task {
    op: Op,
    borrow: Borrow,
    operands: [&'static Node; 3],
    result: &'static Node,
}

impl Task {
    #[expect(clippy::result_large_err, reason = "the report must not need an allocator")]
    fn execute(&self, integers: Option<&[i64]>, outputs: &mut [i64]) -> Result<(), Report> {
        execute(self.op, self.borrow, &self.operands, self.result, integers, outputs)
    }

    /// The rules may yet find the result lawful.
    #[cold]
    #[inline(never)]
    fn decide<Out: Describe>(&self, integers: Option<&[i64]>) -> Result<Out, Error> {
        let mut outputs = [0; MAX_INTEGERS];
        self.execute(integers, &mut outputs).map_err(|report| Error::from(&report))?;
        Ok(Out::load_integers(&outputs).value)
    }

    /// The same with a panic, whose message is whole even where an `Error` has no allocator to keep it.
    #[cold]
    #[inline(never)]
    #[track_caller]
    fn decide_or_panic<Out: Describe>(&self, integers: Option<&[i64]>) -> Out {
        let mut outputs = [0; MAX_INTEGERS];
        match self.execute(integers, &mut outputs) {
            Ok(()) => Out::load_integers(&outputs).value,
            Err(report) => panic!("{}", report.message()),
        }
    }

    #[cold]
    #[inline(never)]
    fn refusal(&self, integers: Option<&[i64]>) -> Error {
        Error::from(&self.execute(integers, &mut []).expect_err("a check failed"))
    }

    #[cold]
    #[inline(never)]
    #[track_caller]
    fn panic_with_refusal(&self, integers: Option<&[i64]>) -> ! {
        panic!("{}", self.execute(integers, &mut []).expect_err("a check failed").message())
    }
}

/// The value, or a panic with the refusal. `unwrap` would put words of its own before the message.
#[inline(always)]
#[track_caller]
pub fn or_panic<T>(result: Result<T, Error>) -> T {
    match result {
        Ok(value) => value,
        Err(error) => panic!("{error}"),
    }
}

/// The checks that a new value of type `T` must pass.
pub type Check<T> = Call<op::check, T, (), (), T>;
