//! The tile IR: what a kernel's function recorded, and what each operation means on every target.
//!
//! A [`Program`] is run once for each tile of its outputs. It is in SSA form with nested loops and branches. Every value
//! is a matrix with a static [`Shape`], and a scalar is one of 1 x 1. Where an operation *broadcasts*, each extent of an
//! operand is that of the result or 1.
//!
//! Arithmetic is on `F32`, `I32` and `Bool` alone. The narrower types are only moved, converted and multiplied.

use std::fmt;
use std::ops::Index;
use std::panic::Location;

use layout_types::DynLayout;

use crate::Dtype;

/// The modes of every operand, in order.
pub(crate) const ROWS: usize = 0;
pub(crate) const COLUMNS: usize = 1;
pub(crate) const BATCH: usize = 2;
/// [`Op::Position`] of this is the first row of the run's group.
pub(crate) const GROUP_START: usize = 3;
pub(crate) const MODE_NAMES: [&str; 3] = ["rows", "columns", "matrices"];

/// The place in the user's source that recorded something.
pub(crate) type Line = &'static Location<'static>;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Program {
    /// The function's name, which may hold any text.
    pub(crate) name: String,
    pub(crate) parameters: Vec<Parameter>,
    /// Indexed by [`Value`]. An operation's operands come before it. A value that `body` does not define is dead, or
    /// serves only a requirement.
    pub(crate) definitions: Vec<Definition>,
    pub(crate) body: Block,
    pub(crate) requirements: Vec<Requirement>,
    /// An input of `I32` that divides the rows of the outputs into *groups*. Only a GPU runs a program that has one.
    ///
    /// Its one row has the row at which each group ends. An end is read as unsigned, and clamped between the end before
    /// it and the outputs' rows. Each group then counts as one matrix of the outputs, whose tiles start at its first row.
    pub(crate) group_ends: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Parameter {
    /// A tensor that nothing writes while the kernel runs.
    Input(Type),
    /// A tensor that is cut into tiles, each of which one run of the program owns. Without `columns`, a tile is whole rows.
    Output { ty: Type, rows: usize, columns: Option<usize> },
    /// An `F32`, an `I32` or a `Bool`.
    Scalar(Type),
}

/// The number of a [`Definition`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Value(pub(crate) u32);

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Definition {
    pub(crate) op: Op,
    pub(crate) ty: Type,
    pub(crate) shape: Shape,
    pub(crate) line: Line,
    /// (row, column) -> offset: how the user wants a GPU to keep this value in shared memory, whenever it is there.
    pub(crate) shared_as: Option<DynLayout>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Type {
    Bool,
    I32,
    F32,
    F16,
    Bf16,
    E4m3,
    I8,
    U8,
    /// An `F32` in memory that tensor cores round to 10 bits. It is only loaded and multiplied, and only on a GPU.
    #[cfg_attr(not(feature = "cuda"), expect(dead_code))]
    Tf32,
    /// Only on a GPU. It has products and a few of the operations of `F32`, and no constant but 0.
    F64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Shape {
    pub(crate) rows: usize,
    pub(crate) columns: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Axis {
    /// The direction in which the number of the row changes.
    Rows,
    Columns,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Op {
    /// A scalar with these bits, in the low end of the word. A `Bool` is 0 or 1.
    Constant(u32),
    /// The value of the scalar parameter with this number.
    Argument(usize),
    /// The number of this run's tile along a mode, as a scalar `I32`.
    Position(usize),
    /// The extent of a tensor parameter's mode, as a scalar `I32`.
    Extent {
        parameter: usize,
        mode: usize,
    },
    /// An `I32` vector along the axis that counts from 0.
    Iota(Axis),
    /// A counter, a carried value or a result. Its [`Loop`] or [`Branch`] defines it, and no [`Statement::Define`] does.
    Bound,
    /// The operand, broadcast.
    Broadcast(Value),
    /// The operand, in the same shape.
    Unary(Unary, Value),
    /// Converts between a type and its [`Type::wide`] one, or between `F32` and `I32`, in the same shape.
    ///
    /// Floats are rounded to nearest, with ties to even, and NaN stays NaN. `E4m3` saturates at 448, and the others
    /// overflow to infinity. Conversions to integers are those of Rust's `as`.
    Cast(Value),
    /// Broadcasts both operands, which have the result's type.
    Binary(Binary, Value, Value),
    /// Broadcasts two operands that are both `F32` or both `I32`, and gives `Bool`.
    Compare(Comparison, Value, Value),
    /// Broadcasts all three.
    Select {
        condition: Value,
        if_true: Value,
        if_false: Value,
    },
    Transpose(Value),
    /// Combines the `F32` or `I32` elements along an axis, whose extent becomes 1. The operator is `Add`, `Min` or `Max`,
    /// and the order is the target's, but the same on every run.
    Reduce {
        operator: Binary,
        axis: Axis,
        operand: Value,
    },
    Product(Product),
    /// The elements at a place. Those that are outside the tensor have the bits `padding`.
    Load {
        place: Place,
        padding: u32,
    },
    /// The operand, unchanged. A GPU holds the result in this layout: (thread, value) -> column-major index.
    HeldAs(Value, DynLayout),
    /// 4-bit weights as `F16` or `Bf16`: each nibble less 8, times its scale, over [`Type::dequantised_divisor`], and
    /// rounded once. A scale of `Bf16` must be under 256, and one under 2^-113 loses bits.
    ///
    /// `words` is `I32`, with eight weights of a row in each, in the order of `cuda/lower/nibbles.rs`. `scales` has the
    /// result's type, and each of its columns serves an equal run of the result's. Only a GPU runs it, for a product's A.
    #[cfg_attr(not(feature = "cuda"), expect(dead_code))]
    Dequantise {
        words: Value,
        scales: Value,
    },
}

/// The weights in a word of [`Op::Dequantise`].
pub(crate) const NIBBLES_PER_WORD: usize = 8;
/// The order of a row's nibbles repeats after so many columns.
pub(crate) const NIBBLE_RUN: usize = 128;

/// The functions of floats are accurate to a few units in the last place, or near a zero of `Log2`, `Tanh` or `Gelu`,
/// to that much of 1. Each may take a subnormal operand or result for 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unary {
    /// `F32`, or `I32`, which wraps.
    Negate,
    /// `F32`, or `I32`, which wraps.
    Abs,
    /// `Bool`, or each bit of an `I32`.
    Not,
    // The others take `F32`.
    /// As accurate as `Exp2` of the operand times a rounded `log2(e)`.
    Exp,
    Exp2,
    Log2,
    Sqrt,
    Rsqrt,
    Recip,
    Tanh,
    /// `Tanh`, with a relative error of up to 2^-10.
    RoughTanh,
    /// `x * (1 + erf(x / sqrt 2)) / 2`, which is 0 at minus infinity.
    Gelu,
    Floor,
    /// To nearest, with ties to even.
    Round,
}

/// [`Binary::on_integers`] defines these for `I32` and `Bool`. A target may fuse a multiplication of floats with an addition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Binary {
    Add,
    Subtract,
    Multiply,
    /// Of floats, to 2 units in the last place.
    Divide,
    /// NaN if either float is. Of two zeros it may give either.
    Min,
    Max,
    // These take only `I32`.
    Remainder,
    ShiftLeft,
    ShiftRight,
    // These take `I32` or `Bool`.
    And,
    Or,
    Xor,
}

/// With a NaN, only `NotEqual` holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Comparison {
    Less,
    LessOrEqual,
    Equal,
    NotEqual,
}

/// `a * b + addend`, for M x K by K x N. A and B have one type, other than `I32` and `Bool`. The result and the addend
/// are M x N, and have its [`Type::wide`] type. Sums of floats are in the target's order, and sums of integers wrap.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Product {
    pub(crate) a: Value,
    pub(crate) b: Value,
    pub(crate) addend: Option<Value>,
    /// An `F32` that broadcasts, and multiplies `a * b` before the addend is added. No kernel records one: a GPU's compiler
    /// finds it in a loop's arithmetic.
    pub(crate) scale: Option<Value>,
    /// (down, across) -> number: how the user wants a GPU's warps arranged over the result.
    pub(crate) warps: Option<DynLayout>,
}

/// Some elements of one matrix of a tensor parameter. An element is *outside* if its row, its column or its matrix is
/// negative or past the mode's extent, if it is outside a [`Window`], or if a guard of the operand says so.
///
/// In an output, the place must lie in the tile that this run owns. `verify.rs` says which forms do.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Place {
    pub(crate) parameter: usize,
    pub(crate) rows: Indices,
    pub(crate) columns: Indices,
    /// A scalar `I32`, or for a gather, one that broadcasts to the place's shape.
    pub(crate) batch: Value,
    /// For each mode, how the user's code goes through it. It changes no result, and only `agreement.rs` reads it.
    pub(crate) traversals: [Option<Traversal>; 3],
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Indices {
    /// Consecutive indices from the scalar `I32` `first`. They do not wrap, so those past `i32::MAX` are outside.
    Range { first: Value, window: Option<Window> },
    /// An `I32` that broadcasts to the place's shape, and gives each element its own index.
    Each(Value),
}

/// The indices from `start` to just below `end`, which are scalar `I32`s.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Window {
    pub(crate) start: Value,
    pub(crate) end: Value,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Traversal {
    /// One tile covers the mode.
    Whole,
    /// The place is the tile with this number.
    Tile(Value),
}

pub(crate) type Block = Vec<Statement>;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Statement {
    Define(Value),
    Store(Store),
    Loop(Loop),
    Branch(Branch),
}

/// Writes those elements of `value` that are inside the output. Later loads of this run see them, and values that were
/// loaded earlier do not change.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Store {
    pub(crate) place: Place,
    pub(crate) value: Value,
    pub(crate) line: Line,
}

/// Runs `body` for each `counter` from `start` to just below `end`. All three are scalar `I32`s.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Loop {
    pub(crate) start: Value,
    pub(crate) end: Value,
    pub(crate) counter: Value,
    pub(crate) carried: Vec<Carried>,
    pub(crate) body: Block,
    pub(crate) line: Line,
}

/// A value that a loop hands from each iteration to the next. All of a loop's are replaced at once, so one's `next` may
/// be another's `current`, or any other value in scope at the end of the body.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Carried {
    pub(crate) initial: Value,
    /// In scope in the body.
    pub(crate) current: Value,
    pub(crate) next: Value,
    /// In scope after the loop.
    pub(crate) result: Value,
}

/// Runs one of two arms, by a scalar `Bool`. Each of `results` is then what that arm yields.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Branch {
    pub(crate) condition: Value,
    pub(crate) if_true: Arm,
    pub(crate) if_false: Arm,
    pub(crate) results: Vec<Value>,
    pub(crate) line: Line,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Arm {
    pub(crate) body: Block,
    pub(crate) yields: Vec<Value>,
}

/// What the arguments must satisfy, or the launch is refused.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Requirement {
    pub(crate) condition: Condition,
    pub(crate) line: Line,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Condition {
    /// The two modes have one extent.
    Agree(ModeOf, ModeOf),
    /// The mode's extent is at most this.
    AtMost(ModeOf, usize),
    /// A scalar `Bool` that is computed from extents and integer arguments alone.
    Holds { value: Value, message: String },
}

/// One mode of a tensor parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ModeOf {
    pub(crate) parameter: usize,
    pub(crate) mode: usize,
}

impl Index<Value> for Program {
    type Output = Definition;

    fn index(&self, value: Value) -> &Definition {
        &self.definitions[value.number()]
    }
}

#[cfg(feature = "cuda")]
impl Program {
    /// The number of the first output, and the rows of its tile.
    pub(crate) fn first_output(&self) -> (usize, usize) {
        let tile_rows = |(number, parameter): (usize, &Parameter)| match parameter {
            Parameter::Output { rows, .. } => Some((number, *rows)),
            _ => None,
        };
        self.parameters.iter().enumerate().find_map(tile_rows).expect("a verified program has an output")
    }
}

impl Value {
    pub(crate) fn number(self) -> usize {
        self.0 as usize
    }
}

impl Parameter {
    pub(crate) fn ty(self) -> Type {
        match self {
            Self::Input(ty) | Self::Output { ty, .. } | Self::Scalar(ty) => ty,
        }
    }

    pub(crate) fn is_output(self) -> bool {
        matches!(self, Self::Output { .. })
    }
}

impl Type {
    /// The type in which arithmetic on this one is done, and its products are summed.
    pub(crate) const fn wide(self) -> Self {
        match self {
            Self::Bool => Self::Bool,
            Self::I32 | Self::I8 | Self::U8 => Self::I32,
            Self::F32 | Self::F16 | Self::Bf16 | Self::E4m3 | Self::Tf32 => Self::F32,
            Self::F64 => Self::F64,
        }
    }

    /// The type in memory. No tensor holds `Bool`, but a byte can.
    pub(crate) const fn dtype(self) -> Dtype {
        match self {
            Self::I32 => Dtype::I32,
            Self::F32 => Dtype::F32,
            Self::F16 => Dtype::F16,
            Self::Bf16 => Dtype::Bf16,
            Self::E4m3 => Dtype::E4m3,
            Self::Tf32 => Dtype::Tf32,
            Self::F64 => Dtype::F64,
            Self::I8 => Dtype::I8,
            Self::U8 | Self::Bool => Dtype::U8,
        }
    }

    /// How many times too small the weights of [`Op::Dequantise`] are. For `Bf16`, that saves 4 instructions in 13.
    #[cfg(any(test, feature = "cuda"))]
    pub(crate) const fn dequantised_divisor(self) -> f64 {
        if matches!(self, Self::Bf16) { 8192.0 } else { 1.0 }
    }

    pub(crate) const fn bytes(self) -> i64 {
        self.dtype().bytes()
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if *self == Self::Bool { f.pad("bool") } else { self.dtype().fmt(f) }
    }
}

impl Shape {
    pub(crate) const SCALAR: Self = Self { rows: 1, columns: 1 };

    pub(crate) const fn size(self) -> usize {
        self.rows * self.columns
    }

    pub(crate) const fn along(self, axis: Axis) -> usize {
        match axis {
            Axis::Rows => self.rows,
            Axis::Columns => self.columns,
        }
    }

    pub(crate) const fn transposed(self) -> Self {
        Self { rows: self.columns, columns: self.rows }
    }

    /// The shape with an extent of 1 along `axis`.
    pub(crate) const fn reduced(self, axis: Axis) -> Self {
        match axis {
            Axis::Rows => Self { rows: 1, ..self },
            Axis::Columns => Self { columns: 1, ..self },
        }
    }

    pub(crate) fn broadcasts_to(self, target: Self) -> bool {
        Axis::BOTH.into_iter().all(|axis| [1, target.along(axis)].contains(&self.along(axis)))
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} x {}", self.rows, self.columns)
    }
}

impl Axis {
    /// In the order of an operand's modes, so `axis as usize` is the mode.
    pub(crate) const BOTH: [Self; 2] = [Self::Rows, Self::Columns];

    pub(crate) const fn other(self) -> Self {
        match self {
            Self::Rows => Self::Columns,
            Self::Columns => Self::Rows,
        }
    }
}

impl Binary {
    /// Every result is defined: arithmetic wraps, division truncates, `a / 0` is 0 and `a % 0` is `a`. A shift takes its
    /// count modulo 32, and to the right it copies the sign.
    pub(crate) fn on_integers(self, a: i32, b: i32) -> i32 {
        match self {
            Self::Add => a.wrapping_add(b),
            Self::Subtract => a.wrapping_sub(b),
            Self::Multiply => a.wrapping_mul(b),
            Self::Divide if b == 0 => 0,
            Self::Divide => a.wrapping_div(b),
            Self::Remainder if b == 0 => a,
            Self::Remainder => a.wrapping_rem(b),
            Self::Min => a.min(b),
            Self::Max => a.max(b),
            Self::ShiftLeft => a.wrapping_shl(b as u32),
            Self::ShiftRight => a.wrapping_shr(b as u32),
            Self::And => a & b,
            Self::Or => a | b,
            Self::Xor => a ^ b,
        }
    }
}

impl Comparison {
    pub(crate) fn holds<T: PartialOrd>(self, a: T, b: T) -> bool {
        match self {
            Self::Less => a < b,
            Self::LessOrEqual => a <= b,
            Self::Equal => a == b,
            Self::NotEqual => a != b,
        }
    }
}

impl Op {
    /// The values that it reads, with repeats.
    pub(crate) fn operands(&self) -> Vec<Value> {
        match *self {
            Self::Constant(_) | Self::Argument(_) | Self::Position(_) | Self::Extent { .. } => Vec::new(),
            Self::Iota(_) | Self::Bound => Vec::new(),
            Self::Broadcast(operand) | Self::Unary(_, operand) | Self::Cast(operand) => vec![operand],
            Self::Transpose(operand) | Self::Reduce { operand, .. } | Self::HeldAs(operand, _) => vec![operand],
            Self::Binary(_, a, b) | Self::Compare(_, a, b) => vec![a, b],
            Self::Select { condition, if_true, if_false } => vec![condition, if_true, if_false],
            Self::Product(Product { a, b, scale, addend, .. }) => {
                [a, b].into_iter().chain(scale).chain(addend).collect()
            }
            Self::Dequantise { words, scales } => vec![words, scales],
            Self::Load { ref place, .. } => place.operands(),
        }
    }

    /// Whether each element of the result depends only on the same element of each operand, after broadcasting.
    pub(crate) fn is_elementwise(&self) -> bool {
        use Op::{Binary, Broadcast, Cast, Compare, Select, Unary};
        matches!(self, Broadcast(_) | Unary(..) | Cast(_) | Binary(..) | Compare(..) | Select { .. })
    }
}

impl Place {
    pub(crate) fn along(&self, axis: Axis) -> Indices {
        match axis {
            Axis::Rows => self.rows,
            Axis::Columns => self.columns,
        }
    }

    /// The values that say where it is.
    pub(crate) fn operands(&self) -> Vec<Value> {
        let mut operands = vec![self.batch];
        for indices in [self.rows, self.columns] {
            match indices {
                Indices::Range { first, window: None } | Indices::Each(first) => operands.push(first),
                Indices::Range { first, window: Some(Window { start, end }) } => operands.extend([first, start, end]),
            }
        }
        operands
    }
}

#[cfg(feature = "cuda")]
impl Loop {
    /// Whether it has no loop or branch inside.
    pub(crate) fn is_flat(&self) -> bool {
        self.body.iter().all(|statement| statement.blocks().is_empty())
    }

    /// The values that the statements of its own body define.
    pub(crate) fn defined(&self) -> impl Iterator<Item = Value> {
        self.body
            .iter()
            .filter_map(|statement| if let Statement::Define(value) = statement { Some(*value) } else { None })
    }
}

impl Statement {
    /// The blocks directly inside it.
    pub(crate) fn blocks(&self) -> Vec<&Block> {
        match self {
            Self::Define(_) | Self::Store(_) => Vec::new(),
            Self::Loop(looped) => vec![&looped.body],
            Self::Branch(branch) => vec![&branch.if_true.body, &branch.if_false.body],
        }
    }

    /// The values that it reads itself, with repeats. What its blocks yield counts, but not what their statements read.
    pub(crate) fn operands(&self, program: &Program) -> Vec<Value> {
        match self {
            Self::Define(value) => program[*value].op.operands(),
            Self::Store(store) => [store.value].into_iter().chain(store.place.operands()).collect(),
            Self::Loop(looped) => {
                let carried = looped.carried.iter().flat_map(|carried| [carried.initial, carried.next]);
                [looped.start, looped.end].into_iter().chain(carried).collect()
            }
            Self::Branch(branch) => [&[branch.condition][..], &branch.if_true.yields, &branch.if_false.yields].concat(),
        }
    }
}

/// Visits each statement of `block` in order, and after each the statements inside it.
pub(crate) fn walk<'a>(block: &'a [Statement], visit: &mut impl FnMut(&'a Statement)) {
    for statement in block {
        visit(statement);
        statement.blocks().into_iter().for_each(|inner| walk(inner, visit));
    }
}
