//! Recording: the program that this thread's kernel function is building, and the handles to its values.

use std::cell::RefCell;
use std::panic::Location;
use std::sync::atomic::{AtomicU64, Ordering};

use super::ir::{
    Block, Condition, Definition, Line, Op, Parameter, Program, Requirement, Shape, Statement, Type, Value,
};
use crate::Error;

/// The most operations that a kernel may record.
pub(super) const MAX_OPERATIONS: usize = 1 << 14;

thread_local! {
    static CURRENT: RefCell<Option<Recorder>> = const { RefCell::new(None) };
}

/// The number of a trace. No two traces of a process have the same one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Trace(u64);

/// A value of one trace.
#[derive(Clone, Copy, Debug)]
pub(super) struct Handle {
    trace: Trace,
    value: Value,
}

/// A tensor parameter of one trace.
#[derive(Clone, Copy, Debug)]
pub(super) struct TensorHandle {
    trace: Trace,
    parameter: usize,
}

pub(super) struct Recorder {
    trace: Trace,
    /// Its `body` is the innermost block that is open.
    program: Program,
    outer_blocks: Vec<Block>,
    operations: usize,
    /// The first mistake. Operators cannot return an error, so the function runs on, and what it records is thrown away.
    fault: Option<Error>,
    /// The user's line that is being recorded.
    line: Line,
}

/// A refusal of the kernel itself, at a line of its source.
pub(crate) fn refusal(line: Line, problem: impl std::fmt::Display) -> Error {
    Error::Kernel(format!("{}:{}: {problem}", line.file(), line.line()))
}

/// Runs `function`, and gives what it recorded. The result is not yet verified.
#[track_caller]
pub(super) fn record(name: &str, function: impl FnOnce()) -> Result<Program, Error> {
    /// Puts back the recorder of an enclosing trace, also after a panic.
    struct Restore(Option<Recorder>);
    impl Drop for Restore {
        fn drop(&mut self) {
            CURRENT.set(self.0.take());
        }
    }
    let _restore = Restore(CURRENT.replace(Some(Recorder::new(name))));
    function();
    let recorder = CURRENT.take().expect("only `record` removes the recorder");
    match recorder.fault {
        Some(fault) => Err(fault),
        None if recorder.outer_blocks.is_empty() => Ok(recorder.program),
        None => Err(refusal(recorder.line, "the body of a loop or a branch panicked")),
    }
}

/// Calls `work` with this thread's recorder, which takes the caller's line for all that `work` adds.
#[track_caller]
pub(super) fn with_recorder<R>(work: impl FnOnce(&mut Recorder) -> R) -> R {
    let line = Location::caller();
    let result = CURRENT.with_borrow_mut(|recorder| {
        let recorder = recorder.as_mut()?;
        recorder.line = line;
        Some(work(recorder))
    });
    result.expect("tiles exist only in a kernel's function, on the thread where `Kernel::new` calls it")
}

/// Records an operation on `operands`.
#[track_caller]
pub(super) fn define<const COUNT: usize>(
    ty: Type,
    shape: Shape,
    operands: [Handle; COUNT],
    op: impl FnOnce([Value; COUNT]) -> Op,
) -> Handle {
    with_recorder(|recorder| {
        let operands = operands.map(|operand| recorder.value(operand));
        let value = recorder.define(op(operands), ty, shape);
        recorder.handle(value)
    })
}

impl Recorder {
    #[track_caller]
    fn new(name: &str) -> Self {
        static TRACES: AtomicU64 = AtomicU64::new(0);
        let line = Location::caller();
        // The first value stands in for any that was refused, so every `Value` has a definition.
        let stand_in = Definition { op: Op::Constant(0), ty: Type::I32, shape: Shape::SCALAR, line, shared_as: None };
        let program = Program {
            name: name.into(),
            parameters: Vec::new(),
            definitions: vec![stand_in],
            body: Block::new(),
            requirements: Vec::new(),
            group_ends: None,
        };
        let trace = Trace(TRACES.fetch_add(1, Ordering::Relaxed));
        Self { trace, program, outer_blocks: Vec::new(), operations: 0, fault: None, line }
    }

    pub(super) fn line(&self) -> Line {
        self.line
    }

    pub(super) fn refuse(&mut self, problem: impl std::fmt::Display) {
        self.fault.get_or_insert_with(|| refusal(self.line, problem));
    }

    fn is_own(&mut self, trace: Trace) -> bool {
        if trace != self.trace {
            self.refuse("this handle was kept from another kernel\nhelp: compute it again in this one");
        }
        trace == self.trace
    }

    pub(super) fn value(&mut self, handle: Handle) -> Value {
        if self.is_own(handle.trace) { handle.value } else { Value(0) }
    }

    pub(super) fn handle(&self, value: Value) -> Handle {
        Handle { trace: self.trace, value }
    }

    pub(super) fn parameter(&mut self, tensor: TensorHandle) -> usize {
        if self.is_own(tensor.trace) { tensor.parameter } else { 0 }
    }

    pub(super) fn add_parameter(&mut self, parameter: Parameter) -> TensorHandle {
        self.program.parameters.push(parameter);
        TensorHandle { trace: self.trace, parameter: self.program.parameters.len() - 1 }
    }

    #[cfg(feature = "cuda")]
    pub(super) fn end_groups_at(&mut self, ends: TensorHandle) {
        self.program.group_ends = Some(self.parameter(ends));
    }

    pub(super) fn definition(&mut self, value: Value) -> &mut Definition {
        &mut self.program.definitions[value.number()]
    }

    /// Counts one more operation, and says whether it should be kept.
    fn has_room(&mut self) -> bool {
        self.operations += 1;
        if self.operations > MAX_OPERATIONS && self.fault.is_none() {
            self.refuse(format_args!(
                "a kernel can have at most {MAX_OPERATIONS} operations\n\
                 help: Rust's own loops are unrolled; in a kernel, use `range(start, end).fold(..)` for a long one"
            ));
        }
        self.fault.is_none()
    }

    fn add_definition(&mut self, op: Op, ty: Type, shape: Shape) -> Value {
        if !self.has_room() {
            return Value(0);
        }
        self.program.definitions.push(Definition { op, ty, shape, line: self.line, shared_as: None });
        Value(self.program.definitions.len() as u32 - 1)
    }

    pub(super) fn define(&mut self, op: Op, ty: Type, shape: Shape) -> Value {
        let value = self.add_definition(op, ty, shape);
        if self.fault.is_none() {
            self.program.body.push(Statement::Define(value));
        }
        value
    }

    /// A value like `model`, for a loop or a branch to define.
    pub(super) fn bind_like(&mut self, model: Value) -> Value {
        let Definition { ty, shape, .. } = self.program[model];
        self.add_definition(Op::Bound, ty, shape)
    }

    pub(super) fn push(&mut self, statement: Statement) {
        if self.has_room() {
            self.program.body.push(statement);
        }
    }

    pub(super) fn require(&mut self, condition: Condition) {
        if self.has_room() {
            self.program.requirements.push(Requirement { condition, line: self.line });
        }
    }

    pub(super) fn is_in_inner_block(&self) -> bool {
        !self.outer_blocks.is_empty()
    }

    pub(super) fn open_block(&mut self) {
        if self.outer_blocks.len() == super::verify::MAX_NESTING {
            self.refuse(super::verify::too_deep());
        }
        self.outer_blocks.push(std::mem::take(&mut self.program.body));
    }

    pub(super) fn close_block(&mut self) -> Block {
        let outer = self.outer_blocks.pop().expect("a block is open");
        std::mem::replace(&mut self.program.body, outer)
    }
}
