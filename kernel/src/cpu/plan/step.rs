//! The steps of a plan. They are a flat list, and loops and branches jump to a step by its number.

use super::Chain;
use crate::tile::ir::{Op, Place, Value};

#[derive(Debug)]
pub(in crate::cpu) enum Step {
    /// A constant, an argument, an extent or a position, or an operation on scalar integers.
    Scalar {
        result: Value,
        op: Op,
    },
    Iota(Value),
    /// The result is a view of the operand, unless that lacks a unit stride which it needs.
    Transpose {
        result: Value,
        operand: Value,
    },
    Chain(Box<Chain>),
    Product(Box<Product>),
    Load(Box<Load>),
    /// Makes the value lie at its place in the output if it can, so that the next step computes it there.
    Aim(Box<Access>),
    /// Copies the value to its place, unless it lies there.
    Store {
        access: Box<Access>,
        is_aimed: bool,
    },
    /// Starts a loop, or skips to `exit`. Each of `results` shares the home of the same move's target.
    Enter {
        moves: Vec<Move>,
        results: Vec<Value>,
        counter: Value,
        start: Value,
        end: Value,
        exit: usize,
    },
    /// Ends an iteration. The moves go to the loop's results.
    Repeat {
        moves: Vec<Move>,
        counter: Value,
        end: Value,
        body: usize,
    },
    JumpUnless {
        condition: Value,
        target: usize,
    },
    /// Ends an arm of a branch.
    Leave {
        moves: Vec<Move>,
        target: usize,
    },
}

/// A value and its place in an operand.
#[derive(Clone, Debug)]
pub(in crate::cpu) struct Access {
    pub(in crate::cpu) value: Value,
    pub(in crate::cpu) place: Place,
    /// The scalars that are the first row, the first column and the matrix, if the place has no gather and no window.
    pub(in crate::cpu) corner: Option<[Value; 3]>,
    pub(in crate::cpu) forecast: Option<Forecast>,
}

/// Two values without homes, whose tiles say where an access went and where it is expected to go.
#[derive(Clone, Copy, Debug)]
pub(in crate::cpu) struct Forecast {
    pub(in crate::cpu) last: Value,
    pub(in crate::cpu) next: Value,
}

#[derive(Clone, Debug)]
pub(in crate::cpu) struct Load {
    pub(in crate::cpu) access: Access,
    pub(in crate::cpu) padding: u32,
    /// Whether the elements stay as they are for as long as the value is read, so that it needs no copy.
    pub(in crate::cpu) is_stable: bool,
}

#[derive(Debug)]
pub(in crate::cpu) struct Product {
    pub(in crate::cpu) result: Value,
    pub(in crate::cpu) a: Factor,
    pub(in crate::cpu) b: Factor,
    pub(in crate::cpu) addend: Option<Value>,
    /// K.
    pub(in crate::cpu) depth: usize,
    /// Where it keeps B packed from one tile to the next, if it does. Shelves are numbered in the order of their first use.
    pub(in crate::cpu) shelf: Option<usize>,
}

#[derive(Debug)]
pub(in crate::cpu) enum Factor {
    Held(Value),
    /// A block of an input that has no other use. The product loads only as much of it as it needs. Its type may be
    /// narrower than the other factor's.
    Loaded {
        load: Load,
        is_transposed: bool,
    },
}

/// One of several copies that happen at once. A value that is already in the target's home is not copied.
#[derive(Clone, Copy, Debug)]
pub(in crate::cpu) struct Move {
    pub(in crate::cpu) from: Value,
    pub(in crate::cpu) to: Value,
    /// Where it waits, if one of the moves may overwrite it.
    pub(in crate::cpu) via: Option<Value>,
}

impl Factor {
    pub(in crate::cpu) fn value(&self) -> Value {
        match self {
            Self::Held(value) => *value,
            Self::Loaded { load, .. } => load.access.value,
        }
    }

    fn reads(&self) -> Vec<Value> {
        match self {
            Self::Held(value) => vec![*value],
            Self::Loaded { load, .. } => load.access.place.operands(),
        }
    }
}

impl Step {
    /// The values from earlier steps that it reads.
    pub(super) fn reads(&self) -> Vec<Value> {
        let sources = |moves: &[Move]| moves.iter().map(|each| each.from).collect::<Vec<_>>();
        match self {
            Self::Scalar { op, .. } => op.operands(),
            Self::Iota(_) => Vec::new(),
            Self::Transpose { operand, .. } => vec![*operand],
            Self::Chain(chain) => chain.reads(),
            Self::Product(product) => [product.a.reads(), product.b.reads(), Vec::from_iter(product.addend)].concat(),
            Self::Load(load) => load.access.place.operands(),
            Self::Aim(access) => access.place.operands(),
            Self::Store { access, .. } => [access.place.operands(), vec![access.value]].concat(),
            Self::Enter { moves, start, end, .. } => [sources(moves), vec![*start, *end]].concat(),
            Self::Repeat { moves, counter, end, .. } => [sources(moves), vec![*counter, *end]].concat(),
            Self::JumpUnless { condition, .. } => vec![*condition],
            Self::Leave { moves, .. } => sources(moves),
        }
    }

    /// The values that it may write to their homes.
    pub(super) fn writes(&self) -> Vec<Value> {
        let targets = |moves: &[Move]| moves.iter().map(|each| each.to).collect::<Vec<_>>();
        match self {
            Self::Scalar { result, .. } | Self::Iota(result) | Self::Transpose { result, .. } => vec![*result],
            Self::Chain(chain) => chain.writes.clone(),
            Self::Product(product) => {
                let loaded = [&product.a, &product.b].into_iter().filter(|each| matches!(each, Factor::Loaded { .. }));
                loaded.map(Factor::value).chain([product.result]).collect()
            }
            Self::Load(load) => vec![load.access.value],
            Self::Aim(_) | Self::Store { .. } | Self::JumpUnless { .. } => Vec::new(),
            Self::Enter { moves, counter, .. } => [targets(moves), vec![*counter]].concat(),
            Self::Repeat { moves, .. } | Self::Leave { moves, .. } => targets(moves),
        }
    }
}
