//! A function of scalars that is recorded once, and then applied to each element of tiles of any shape.
//!
//! `layout-gemm` makes a user's epilogue of one. `replay.rs` records it again inside a kernel, and the CPU compiles it to a
//! chain of its own.

use super::array::{Recorded, Scalar};
use super::function::declare;
use super::ir::{Binary, Definition, Line, Op, Program, Shape, Statement, Type, Unary, Value};
use super::output::Out;
use super::trace::{record, refusal, with_recorder};
use super::verify::Verified;
use crate::Error;

/// Straight-line code from some scalars to an `f32`. It has no dead code, and computes nothing twice.
#[derive(Debug, PartialEq)]
pub struct ScalarFunction {
    /// Indexed by [`Value`]. The first are the arguments, and an operation's operands come before it.
    pub(crate) nodes: Vec<Node>,
    pub(crate) arguments: usize,
    pub(crate) result: Value,
}

/// An `Argument`, a `Constant`, or an elementwise operation other than `Broadcast`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Node {
    pub(crate) op: Op,
    pub(crate) ty: Type,
}

impl ScalarFunction {
    /// The most distinct operations and constants. It bounds the stack that the CPU needs.
    pub(crate) const MAX_OPERATIONS: usize = 256;

    /// Records `function`, whose arguments are numbered in the order in which it declares them, by
    /// [`float`](Self::float) and [`index`](Self::index). `name` says in messages what it is.
    #[track_caller]
    pub fn new(name: &str, function: impl FnOnce() -> Scalar<f32>) -> Result<Self, Error> {
        let mut result = Value(0);
        let program = record(name, || {
            let returned = function();
            result = with_recorder(|recorder| recorder.value(returned.untyped().handle));
            declare::<Out<f32, 1, 1>>().store(returned);
        })?;
        check_form(&program)?;
        Self::extract(&Verified::new(program)?, result)
    }

    /// Declares the next argument of the function that is being recorded.
    #[track_caller]
    pub fn float() -> Scalar<f32> {
        declare()
    }

    /// As [`float`](Self::float).
    #[track_caller]
    pub fn index() -> Scalar<i32> {
        declare()
    }

    /// Refuses the function that is being recorded, at the caller's line.
    #[track_caller]
    pub fn refuse(problem: &str) {
        with_recorder(|recorder| recorder.refuse(problem));
    }

    /// Whether the result depends on the argument with this number.
    pub fn reads(&self, argument: usize) -> bool {
        let argument = Value(argument as u32);
        self.result == argument || self.nodes.iter().any(|node| node.op.operands().contains(&argument))
    }

    /// Roughly, a GPU's instructions for one element.
    pub fn cost(&self) -> usize {
        self.nodes.iter().map(Node::cost).sum()
    }

    /// The same for functions that compute the same in the same way, in any process.
    #[cfg(feature = "cuda")]
    pub fn digest(&self) -> u128 {
        use sha2::{Digest, Sha256};
        let hash = Sha256::digest(format!("{self:?}"));
        u128::from_le_bytes(*hash.first_chunk().expect("SHA-256 has 32 bytes"))
    }

    /// What `result` depends on.
    fn extract(program: &Verified, result: Value) -> Result<Self, Error> {
        let mut is_needed = vec![false; program.definitions.len()];
        is_needed[result.number()] = true;
        for (number, definition) in program.definitions.iter().enumerate().rev() {
            if is_needed[number] {
                definition.op.operands().into_iter().for_each(|operand| is_needed[operand.number()] = true);
            }
        }
        let scalars = program.parameters.iter().take_while(|parameter| !parameter.is_output());
        let mut nodes: Vec<_> =
            scalars.enumerate().map(|(number, scalar)| Node { op: Op::Argument(number), ty: scalar.ty() }).collect();
        let arguments = nodes.len();
        let mut names = vec![Value(0); program.definitions.len()];
        for (number, definition) in program.definitions.iter().enumerate().filter(|&(number, _)| is_needed[number]) {
            if let Op::Position(_) = definition.op {
                return Err(refusal(definition.line, format_args!("{} cannot read a kernel's position", program.name)));
            }
            let node = Node { op: renamed(&definition.op, |value| names[value.number()]), ty: definition.ty };
            let name = nodes.iter().position(|known| *known == node).unwrap_or(nodes.len());
            if name == arguments + Self::MAX_OPERATIONS {
                let problem = format!("{} can have at most {} operations", program.name, Self::MAX_OPERATIONS);
                return Err(refusal(definition.line, problem));
            }
            if name == nodes.len() {
                nodes.push(node);
            }
            names[number] = Value(name as u32);
        }
        Ok(Self { nodes, arguments, result: names[result.number()] })
    }
}

impl Node {
    fn cost(&self) -> usize {
        match self.op {
            Op::Argument(_) | Op::Constant(_) => 0,
            Op::Unary(Unary::Gelu, _) => 16,
            Op::Unary(Unary::Tanh, _) => 12,
            Op::Unary(Unary::Exp | Unary::Sqrt, _) => 2,
            Op::Binary(Binary::Divide | Binary::Remainder, ..) if self.ty == Type::I32 => 20,
            Op::Binary(Binary::Divide, ..) => 2,
            _ => 1,
        }
    }
}

/// The operation of a [`Node`], on other values.
pub(crate) fn renamed(op: &Op, name: impl Fn(Value) -> Value) -> Op {
    match *op {
        Op::Argument(_) | Op::Constant(_) => op.clone(),
        Op::Cast(operand) => Op::Cast(name(operand)),
        Op::Unary(operator, operand) => Op::Unary(operator, name(operand)),
        Op::Binary(operator, a, b) => Op::Binary(operator, name(a), name(b)),
        Op::Compare(comparison, a, b) => Op::Compare(comparison, name(a), name(b)),
        Op::Select { condition, if_true, if_false } => {
            Op::Select { condition: name(condition), if_true: name(if_true), if_false: name(if_false) }
        }
        _ => unreachable!("a function of scalars has no other operation"),
    }
}

/// Checks that the program is straight-line arithmetic on scalars.
fn check_form(program: &Program) -> Result<(), Error> {
    const SELECT: &str = "compute both values, and choose with `mask.select(a, b)`";
    let refuse = |line: Line, what: &str, help: &str| {
        Err(refusal(line, format_args!("{} cannot have {what}\nhelp: {help}", program.name)))
    };
    for statement in &program.body {
        match *statement {
            Statement::Loop(ref looped) => {
                let help = "use Rust's own `for`, which is unrolled, and skip steps with `mask.select(a, b)`";
                return refuse(looped.line, "a loop", help);
            }
            Statement::Branch(ref branch) => return refuse(branch.line, "a branch", SELECT),
            Statement::Define(value) if !is_of_scalars(&program[value]) => {
                let help = "it computes one element, with the arithmetic of a `Scalar` and `mask.select(a, b)`";
                return refuse(program[value].line, "tiles", help);
            }
            Statement::Define(_) | Statement::Store(_) => {}
        }
    }
    program.requirements.first().map_or(Ok(()), |requirement| refuse(requirement.line, "a `require`", SELECT))
}

/// A position serves only the store of the result.
fn is_of_scalars(Definition { op, shape, .. }: &Definition) -> bool {
    let is_source = matches!(op, Op::Argument(_) | Op::Constant(_) | Op::Position(_));
    *shape == Shape::SCALAR && (is_source || op.is_elementwise())
}
