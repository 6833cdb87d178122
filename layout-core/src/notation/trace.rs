//! An expression with the value of each of its parts, for the command to draw and explain.

use alloc::boxed::Box;
use alloc::string::{String, ToString};
use alloc::vec::Vec;

use super::pasted::{Storage, read};
use super::{ANY_THREAD, Call, Expr, Form, Problem, evaluate};
use crate::dynamic::datum::{Datum, Witness};
use crate::evaluation::op::Op;
use crate::term::Kind;
use crate::{Error, Value};

/// One part of an expression.
#[derive(Clone, Debug)]
pub struct Step {
    /// The operation, or `None` for a literal or a tuple.
    pub op: Option<Op>,
    /// The name that it was called by, if any.
    pub name: String,
    /// The part in the plain notation.
    pub text: String,
    /// The operation's operands in its own order, or the tuple's items. One that was left out is `()`.
    pub operands: Vec<Step>,
    /// The result.
    pub value: Value,
    /// What pointers and atoms say of its elements.
    pub storage: Storage,
    /// Whether this stands for any thread. Its value is then 0.
    pub any_thread: bool,
}

/// A refusal, with the operation that was refused if the text could be read.
#[derive(Debug)]
pub struct Refused {
    /// Why, and where.
    pub error: Error,
    /// Its operands have their values.
    pub step: Option<Step>,
}

impl From<Problem> for Box<Refused> {
    fn from(problem: Problem) -> Self {
        Box::new(Refused { error: problem.error.at(problem.place), step: None })
    }
}

/// Evaluates `text`, keeping every step.
pub fn trace(text: &str) -> Result<Step, Box<Refused>> {
    let expr = read(text)?;
    expr.check_known()?;
    step(&expr)
}

fn step(expr: &Expr) -> Result<Step, Box<Refused>> {
    let name = if let Form::Named { name, .. } = expr.form { name } else { "" };
    let mut this = Step { name: name.into(), text: expr.to_string(), ..absent() };
    match &expr.form {
        Form::Stored(inner, storage) => {
            return step(inner).map(|inner| Step { storage: merged(*storage, inner.storage), ..inner });
        }
        Form::Named { name: "get_slice", arguments: Some(both), .. } if both.len() == 2 => {
            // The slice of a tiling is drawn as the tiling.
            return step(&both[0]);
        }
        _ if name == ANY_THREAD => return Ok(Step { value: 0.into(), any_thread: true, ..this }),
        Form::Tuple(items) if expr.find(&|part| matches!(part.form, Form::Named { name: "values", .. })).is_none() => {
            this.operands = items.iter().map(step).collect::<Result<_, _>>()?;
            this.value = this.operands.iter().map(|item| &item.value).collect();
            return Ok(this);
        }
        _ => {}
    }
    let Some(call) = Call::of(expr)? else { return Ok(Step { value: Value(evaluate(expr)?), ..this }) };
    this.op = Some(call.op);
    this.operands =
        call.operands.iter().map(|operand| operand.as_ref().map_or(Ok(absent()), step)).collect::<Result<_, _>>()?;
    this.storage = this.operands.iter().fold(Storage::default(), |storage, operand| merged(storage, operand.storage));
    this.storage.bits = bits_after(&this);
    match call.run(&this.operands.iter().map(|operand| operand.value.0.clone()).collect::<Vec<_>>(), &expr.place) {
        Ok(value) => Ok(Step { value: Value(value), ..this }),
        Err(problem) => Err(Box::new(Refused { error: problem.error.at(problem.place), step: Some(this) })),
    }
}

fn absent() -> Step {
    let (name, text, storage) = Default::default();
    Step { op: None, name, text, operands: Vec::new(), value: Value(Datum::ABSENT), storage, any_thread: false }
}

fn merged(first: Storage, second: Storage) -> Storage {
    Storage {
        bits: first.bits.or(second.bits),
        memory: first.memory.or(second.memory),
        address: first.address.max(second.address),
    }
}

/// The width of the result's elements, given that `step.storage` has the operands'.
fn bits_after(step: &Step) -> Option<u32> {
    let constant = |index: usize| u32::try_from(step.operands.get(index)?.value.as_integer()?).ok();
    match step.op? {
        Op::RecastAtom => constant(1),
        Op::Recast => constant(2),
        // A named layout of shared memory counts bits until it is given its type.
        Op::Upcast if Call::is_atom(&step.name) => constant(1),
        Op::Upcast => step.storage.bits?.checked_mul(constant(1)?),
        Op::Downcast => step.storage.bits?.checked_div(constant(1)?),
        _ => step.storage.bits,
    }
}

/// Applies an operation to values, in the order of its operands.
pub fn run(op: Op, operands: &[&Value]) -> Result<Value, Error> {
    assert!(op.is_in_notation(), "`{}` trusts its operands", op.name());
    crate::dynamic::value::run(op, &data(operands))
}

/// The kind of an atom, a tiling or a swizzle.
pub fn kind_of(value: &Value) -> Option<Kind> {
    match value.0 {
        Datum::Atom(kind, _) => Some(kind),
        Datum::Swizzle(_) => Some(Kind::Swizzle),
        _ => None,
    }
}

/// Where an operation goes wrong, if it is refused and an index shows why.
pub fn witness(op: Op, operands: &[&Value]) -> Option<Witness> {
    Some(*Datum::run(op, &data(operands)).err()?.witness?)
}

fn data<'a>(operands: &[&'a Value]) -> Vec<&'a Datum> {
    operands.iter().map(|operand| &operand.0).collect()
}
