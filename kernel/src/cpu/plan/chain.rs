//! Chains: elementwise operations and reductions on one shape, which are done in one pass.
//!
//! A chain is code for a machine with one *accumulator* of several vectors. It runs once for each *chunk* of a row that
//! fills the accumulator. A single column is taken as a row.

use std::collections::HashSet;
use std::ops::Range;

use super::{Curve, Demand, Pipeline};
use crate::simd::raw::MAX_LANES;
use crate::tile::ir::{Binary, Comparison, Op, Shape, Type, Unary, Value};

/// The most elements in a chunk.
pub(in crate::cpu) const MAX_CHUNK: usize = 8 * MAX_LANES;

#[derive(Debug)]
pub(in crate::cpu) struct Chain {
    pub(in crate::cpu) shape: Shape,
    pub(in crate::cpu) demand: Demand,
    /// What it computes, in order. A `Cast` may also be to the operand's own type.
    pub(super) members: Vec<(Value, Op)>,
    pub(in crate::cpu) code: Vec<Instruction>,
    /// What runs in place of the code, if anything.
    pub(in crate::cpu) pipeline: Option<Pipeline>,
    pub(in crate::cpu) reductions: Vec<Reduction>,
    pub(in crate::cpu) prefetches: Vec<Prefetch>,
    /// The members that later steps read, and its temporaries.
    pub(super) writes: Vec<Value>,
}

/// `a` and `b` are the operands in memory, for a code that has them.
#[derive(Clone, Copy, Debug)]
pub(in crate::cpu) struct Instruction {
    pub(in crate::cpu) code: Code,
    pub(in crate::cpu) a: Source,
    pub(in crate::cpu) b: Source,
    /// What [`Code::Call`] calls.
    pub(in crate::cpu) function: Function,
}

/// A value's elements under the present chunk. A temporary has the same place for every chunk.
#[derive(Clone, Copy, Debug)]
pub(in crate::cpu) struct Source {
    pub(in crate::cpu) value: Value,
    /// Whether it is one element for the whole chunk.
    pub(in crate::cpu) is_splat: bool,
}

/// The instructions that keep the accumulator, `x`, in registers. It holds a narrow type widened, and integers as their
/// bits. The arithmetic here is on `f32`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::cpu) enum Code {
    Load,
    /// `a` is not a splat.
    LoadF16,
    /// `a` is not a splat.
    LoadBf16,
    /// Writes `x` to `a`, and leaves `x` as it is.
    Save,
    SaveF16,
    SaveBf16,
    Add,
    /// `x - a`.
    Subtract,
    /// `a - x`.
    SubtractFrom,
    Multiply,
    /// `x / a`.
    Divide,
    Min,
    Max,
    Square,
    /// `x * a + b`.
    MultiplyAdd,
    /// `x * a - b`.
    MultiplySubtract,
    /// `a * b + x`.
    AddProduct,
    Exp,
    Exp2,
    /// `a` where `x` is not 0, and elsewhere `b`.
    Select,
    /// Adds the vectors of `x` to the one in `a`, and leaves `x` as it is.
    SumInto,
    /// The same for the maximum.
    MaxInto,

    /// Passes `x` through memory to a [`Function`].
    Call,
}

/// The instructions that are rare or slow, so that a call adds little.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::cpu) enum Function {
    /// Of a narrow type.
    Load(Type),
    /// Of a type of one byte.
    Save(Type),
    /// To the nearest value of a narrow type.
    Round(Type),
    /// From `I32` to `F32`, or the other way.
    ConvertTo(Type),
    Unary(Unary, Type),
    Activate(Curve),
    /// Of `x` and `a`, or if it is reversed, of `a` and `x`.
    Binary {
        operator: Binary,
        ty: Type,
        is_reversed: bool,
    },
    Compare {
        comparison: Comparison,
        ty: Type,
        is_reversed: bool,
    },
    /// As [`Code::SumInto`].
    ReduceInto(Binary, Type),
    /// Combines `x` into `a` element by element, and leaves `x` as it is.
    CombineInto(Binary, Type),
}

#[derive(Clone, Copy, Debug)]
pub(in crate::cpu) struct Reduction {
    pub(in crate::cpu) result: Value,
    pub(in crate::cpu) operator: Binary,
    pub(in crate::cpu) ty: Type,
    /// For a reduction along the chunks, the temporary with one vector of partial results.
    pub(in crate::cpu) partial: Option<Value>,
}

/// Some of each row of a value's tile, which a chain prefetches as it goes along its own rows.
#[derive(Clone, Debug)]
pub(in crate::cpu) struct Prefetch {
    pub(in crate::cpu) value: Value,
    /// Of the row's [`PARTS`](Self::PARTS) equal ones.
    pub(in crate::cpu) parts: Range<usize>,
}

impl Prefetch {
    pub(in crate::cpu) const PARTS: usize = 8;
    /// More than this would fill the core's queue of misses, and stall the chain.
    pub(in crate::cpu) const MOST_PER_CHAIN: usize = 4;
}

impl Chain {
    pub(super) fn new(shape: Shape, demand: Demand) -> Self {
        Self {
            shape,
            demand,
            members: Vec::new(),
            code: Vec::new(),
            pipeline: None,
            reductions: Vec::new(),
            prefetches: Vec::new(),
            writes: Vec::new(),
        }
    }

    pub(in crate::cpu) fn is_column(&self) -> bool {
        self.shape.columns == 1
    }

    /// Roughly, in simple instructions.
    pub(in crate::cpu) fn cost(&self) -> usize {
        const OF_A_FUNCTION: usize = 8;
        let is_slow = |code: Code| matches!(code, Code::Exp | Code::Exp2 | Code::Divide | Code::Call);
        self.code.iter().map(|instruction| if is_slow(instruction.code) { OF_A_FUNCTION } else { 1 }).sum()
    }

    pub(super) fn reads(&self) -> Vec<Value> {
        let own: HashSet<_> = self.members.iter().map(|&(value, _)| value).collect();
        self.members.iter().flat_map(|(_, op)| op.operands()).filter(|operand| !own.contains(operand)).collect()
    }
}

impl Instruction {
    pub(super) fn new(code: Code, a: Source, b: Source) -> Self {
        Self { code, a, b, function: Function::Load(Type::U8) }
    }

    pub(super) fn call(function: Function, a: Source) -> Self {
        Self { code: Code::Call, a, b: Source::NONE, function }
    }
}

impl Source {
    /// Every program has this value.
    pub(super) const NONE: Self = Self::whole(Value(0));

    pub(super) const fn whole(value: Value) -> Self {
        Self { value, is_splat: false }
    }
}
