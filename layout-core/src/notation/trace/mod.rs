//! An expression with the value of each of its parts, for tools that draw or explain it.
//!
//! ```
//! use layout_core::trace::{Function, Trace};
//!
//! let trace = Trace::of("size(coalesce((2,3):(1,2)))")?;
//! assert_eq!((trace.function, trace.value.as_integer()), (Some(Function::Size), Some(6)));
//! let inner = &trace.operands[0];
//! assert_eq!(format!("{} = {}", inner.text, inner.value), "coalesce((2,3):(1,2)) = 6:1");
//! # Ok::<(), layout_core::Error>(())
//! ```

mod function;

use alloc::boxed::Box;
use alloc::string::{String, ToString};
use alloc::vec::Vec;
use core::fmt;

pub use function::Function;

use super::evaluate::check_item;
pub use super::storage::{Memory, Storage};
use super::{ANY_THREAD, Expr, Form, Invocation, LocatedError, evaluate, is_atom, pasted, tma};
pub use crate::dynamic::datum::Counterexample;
use crate::dynamic::datum::Datum;
use crate::hopper::TensorMap;
use crate::{Error, Value};

/// One step of an evaluation, with the steps that gave its operands. See [the module](self) for an example.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Trace {
    /// What was applied to the operands. It is `None` for a literal, a tuple and `values(..)`.
    pub function: Option<Function>,
    /// The name that stands first in [`text`](Self::text), such as that of a function or an atom. It may be empty.
    pub name: String,
    /// This part of the expression, in the plain notation.
    pub text: String,
    /// The operands in the order that [`Function`] lists, or the items of a tuple. One that was left out is `()`.
    pub operands: Vec<Trace>,
    /// The result.
    pub value: Value,
    /// What pointers and atoms in the text say of the result's elements.
    pub storage: Storage,
    /// Whether this stands for any thread, as `threadIdx.x` does. Its value is then 0.
    pub any_thread: bool,
    /// For `make_tma_atom` and `make_tma_copy`, the tensor map.
    pub tensor_map: Option<TensorMap>,
}

/// Why an expression has no value, and the step that was refused.
///
/// ```
/// let refused = layout_core::trace::Trace::of("size(composition((4,6):(6,1), 4:3))").unwrap_err();
/// assert_eq!(refused.error().kind(), layout_core::ErrorKind::Law);
/// assert_eq!(refused.step().unwrap().text, "composition((4,6):(6,1), 4:3)");
/// ```
#[derive(Clone)]
pub struct TraceError {
    error: Error,
    step: Option<Box<Trace>>,
}

impl TraceError {
    /// The refusal, with its position in the text. See [`TraceError`] for an example.
    pub fn error(&self) -> &Error {
        &self.error
    }

    /// The step that was refused, unless the text could not be read. Its operands have their values, and its own value
    /// is `()`. See [`TraceError`] for an example.
    pub fn step(&self) -> Option<&Trace> {
        self.step.as_deref()
    }

    fn unreadable(located: LocatedError) -> Self {
        Self { error: located.in_text(), step: None }
    }
}

impl From<TraceError> for Error {
    fn from(refused: TraceError) -> Self {
        refused.error
    }
}

impl fmt::Display for TraceError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.error, f)
    }
}

// `unwrap` and a failing `main` print this, so it is the message too.
impl fmt::Debug for TraceError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl core::error::Error for TraceError {}

impl Trace {
    /// Evaluates what [`eval`](crate::eval) reads, and keeps every step. Here a partition may also be for any thread:
    /// `threadIdx.x`. See [the module](self) for an example.
    pub fn of(text: &str) -> Result<Self, TraceError> {
        let expr = pasted::read(text).map_err(TraceError::unreadable)?;
        expr.check_known().map_err(TraceError::unreadable)?;
        Self::of_expr(&expr)
    }

    /// An operand that was left out.
    fn absent() -> Self {
        Self {
            function: None,
            name: String::new(),
            text: String::new(),
            operands: Vec::new(),
            value: Value(Datum::ABSENT),
            storage: Storage::default(),
            any_thread: false,
            tensor_map: None,
        }
    }

    fn of_expr(expr: &Expr) -> Result<Self, TraceError> {
        let name = if let Form::Named { name, .. } = expr.form { name } else { "" };
        let step =
            Self { name: name.into(), text: expr.to_string(), tensor_map: tma::tensor_map(expr), ..Self::absent() };
        match &expr.form {
            Form::Stored(inner, storage) => {
                let inner = Self::of_expr(inner)?;
                let is_from_partition = storage.is_from_partition || inner.storage.is_from_partition;
                Ok(Self { storage: Storage { is_from_partition, ..merged(*storage, inner.storage) }, ..inner })
            }
            // One thread's slice of a tiling is traced as the tiling.
            Form::Named { name: "get_slice", constants, arguments: Some(arguments), .. }
                if constants.is_empty() && arguments.len() == 2 =>
            {
                Self::of_expr(&arguments[0])
            }
            _ if name == ANY_THREAD => Ok(Self { value: 0.into(), any_thread: true, ..step }),
            Form::Tuple(items) if expr.find(&Expr::is_values).is_none() => {
                let operands: Vec<_> = items.iter().map(Self::of_expr).collect::<Result<_, _>>()?;
                Ok(Self { value: operands.iter().map(|item| &item.value).collect(), operands, ..step })
            }
            _ => match Invocation::of(expr).map_err(TraceError::unreadable)? {
                Some(invocation) => step.invoking(&invocation, expr),
                None => Ok(Self { value: Value(evaluate(expr).map_err(TraceError::unreadable)?), ..step }),
            },
        }
    }

    /// Completes the step for `expr`, which so far has only its name and text.
    fn invoking(mut self, invocation: &Invocation, expr: &Expr) -> Result<Self, TraceError> {
        let (function, operands) = Function::of(invocation);
        self.function = Some(function);
        for (index, operand) in operands.into_iter().enumerate() {
            if let Some(operand) = operand.filter(|_| function.is_paired(index)) {
                check_item(operand).map_err(TraceError::unreadable)?;
            }
            self.operands.push(operand.map_or(Ok(Self::absent()), Self::of_expr)?);
        }
        self.storage = self.operands.iter().fold(Storage::default(), |all, operand| merged(all, operand.storage));
        self.storage.bits = self.result_bits();

        let values: Vec<_> = self.operands.iter().map(|operand| &operand.value).collect();
        match invocation.run(&function.rule_operands(&values), &expr.position) {
            Ok(value) => Ok(Self { value: Value(value), ..self }),
            Err(located) => Err(TraceError { error: located.in_text(), step: Some(Box::new(self)) }),
        }
    }

    /// The width of the result's elements, while `self.storage` still has that of the operands'.
    fn result_bits(&self) -> Option<u32> {
        let operand = |index: usize| u32::try_from(self.operands.get(index)?.value.as_integer()?).ok();
        match self.function? {
            Function::RecastAtom => operand(1),
            Function::Recast => operand(2),
            // A named layout of shared memory counts bits until it is given its type.
            Function::Upcast if is_atom(&self.name) => operand(1),
            Function::Upcast => self.storage.bits?.checked_mul(operand(1)?),
            Function::Downcast => self.storage.bits?.checked_div(operand(1)?),
            _ => self.storage.bits,
        }
    }
}

/// What `first` says, and of the rest what `second` says.
fn merged(first: Storage, second: Storage) -> Storage {
    Storage {
        bits: first.bits.or(second.bits),
        memory: first.memory.or(second.memory),
        address: first.address.max(second.address),
        ..Storage::default()
    }
}

#[cfg(test)]
mod tests;
