//! Seeded random programs, with their arguments.
//!
//! A program grows backwards from its stores: asked for a value of some type and shape, the generator takes one that is in
//! scope, or picks an operation and asks for its operands. So little of it is dead. Each load adds an input that suits it.
//! That seldom gives a kernel like attention, so `chains.rs` makes those, and `webs.rs` makes kernels of many products.

pub mod chains;
mod control;
pub mod operands;
mod parts;
mod places;
mod values;
pub mod webs;

use std::panic::Location;

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use self::operands::Contents;
use super::case::{Case, Given};
use super::reference::encode;
use crate::tile::Verified;
use crate::tile::ir::{Binary, Block, Definition, Op, Parameter, Program, Shape, Statement, Type, Value};

/// That of every random program.
pub const NAME: &str = "random";
/// The most steps of the reference for one case.
const STEPS: usize = 600_000;
/// As many as a kernel's function can have.
const MAX_PARAMETERS: usize = 12;

pub trait Pick: Rng {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random_range(0..choices.len())]
    }

    fn one_in(&mut self, odds: u32) -> bool {
        self.random_ratio(1, odds)
    }
}

impl Pick for SmallRng {}

/// A scalar `I32` that numbers tiles, and how many of them it usually goes through.
#[derive(Clone, Copy)]
struct Sweep {
    value: Value,
    count: i64,
}

struct Generator<'a> {
    rng: &'a mut SmallRng,
    /// Its `body` is the innermost block that is open.
    program: Program,
    arguments: Vec<Given>,
    grid: [i64; 3],
    /// The extents that its tiles have.
    extents: [usize; 3],
    /// Whether it sets a GPU's layouts, which it does for four warps.
    has_overrides: bool,
    /// The values in scope that are worth using again.
    visible: Vec<Value>,
    /// The counters of the loops that are open.
    counters: Vec<Sweep>,
    nesting: usize,
    /// One in so many inner blocks also stores.
    stray_store_odds: u32,
}

pub fn case(seed: u64) -> Case {
    let mut rng = SmallRng::seed_from_u64(seed);
    let extents = match seed % 4 {
        0 => [(); 3].map(|()| rng.pick(&[1, 2, 3, 5, 7, 12, 17, 24, 33, 50])),
        1 => [(); 3].map(|()| rng.pick(&[2, 4, 8, 16, 32, 64])),
        2 if rng.one_in(3) => [rng.pick(&[1, 2, 4]), rng.pick(&[96, 256, 1000, 1024]), rng.pick(&[1, 8])],
        2 => [rng.pick(&[16, 32, 48]), rng.pick(&[8, 24, 32, 64]), rng.pick(&[16, 32])],
        _ => [rng.pick(&[64, 64, 128]), rng.pick(&[16, 32, 64]), rng.pick(&[16, 32, 32, 64])],
    };
    first_telling(STEPS, || Generator::new(&mut rng, extents).kernel())
}

/// The first kernel that the reference runs in so many steps, and whose result would tell a wrong target from a right one.
fn first_telling(steps: usize, mut generate: impl FnMut() -> (Program, Vec<Given>)) -> Case {
    loop {
        let (program, arguments) = generate();
        let program = Verified::new(program).unwrap_or_else(|error| panic!("{error}"));
        if let Some(case) = Case::new(program, arguments, steps).ok().filter(Case::is_telling) {
            return case;
        }
    }
}

impl<'a> Generator<'a> {
    fn new(rng: &'a mut SmallRng, extents: [usize; 3]) -> Self {
        let program = Program {
            group_ends: None,
            name: NAME.into(),
            parameters: Vec::new(),
            definitions: Vec::new(),
            body: Block::new(),
            requirements: Vec::new(),
        };
        let mut grid = [rng.pick(&[1, 2, 2, 3]), rng.pick(&[1, 1, 2]), rng.pick(&[1, 1, 2])];
        if rng.one_in(300) {
            grid[rng.random_range(0..3)] = 0;
        }
        let has_overrides = rng.one_in(5);
        let (arguments, visible, counters) = (Vec::new(), Vec::new(), Vec::new());
        Self {
            rng,
            program,
            arguments,
            grid,
            extents,
            has_overrides,
            visible,
            counters,
            nesting: 0,
            stray_store_odds: 8,
        }
    }

    fn kernel(mut self) -> (Program, Vec<Given>) {
        let outputs = self.rng.pick(&[1, 1, 1, 2, 2, 3]);
        (0..outputs).for_each(|_| self.add_output());
        let depth = self.rng.random_range(1..=5);
        (0..outputs).for_each(|output| self.fill(output, depth));
        if self.rng.one_in(4) {
            self.fill(0, 2);
        }
        (self.program, self.arguments)
    }

    fn add_output(&mut self) {
        let ty = self.stored_type();
        let [rows, columns] = match self.rng.random_range(0..10) {
            0 => [self.extents[0], 1],
            1 => [1, self.extents[1]],
            2 => [self.extents[1], self.extents[0]],
            _ => [self.extents[0], self.extents[1]],
        };
        let has_whole_rows = self.grid[1] == 1 && self.rng.one_in(3);
        let across = if has_whole_rows { self.rng.random_range(1..=3) } else { self.grid[1] };
        let extents = [self.extent_of(self.grid[0], rows), self.extent_of(across, columns), self.grid[2]];
        let is_plain = self.rng.random_bool(0.5);
        let tensor = operands::tensor(ty, extents, true, is_plain, Contents::Small, self.rng);
        self.add_parameter(
            Parameter::Output { ty, rows, columns: (!has_whole_rows).then_some(columns) },
            Given::Tensor(tensor),
        );
    }

    /// An extent that takes this many tiles. The last is often ragged, and then often still whole vectors.
    fn extent_of(&mut self, tiles: i64, tile: usize) -> i64 {
        let missing = self.rng.random_range(0..tile as i64);
        (tiles * tile as i64 - self.rng.pick(&[0, missing, missing / 8 * 8])).max(0)
    }

    fn add_parameter(&mut self, parameter: Parameter, argument: Given) -> usize {
        self.program.parameters.push(parameter);
        self.arguments.push(argument);
        self.arguments.len() - 1
    }

    /// Only the feature `cuda` has a Rust type for `E4m3`.
    fn stored_type(&mut self) -> Type {
        use Type::{Bf16, E4m3, F16, F32, I8, I32, U8};
        self.rng.pick(&[
            F32,
            F32,
            F32,
            F32,
            F16,
            Bf16,
            I32,
            I32,
            I8,
            U8,
            if cfg!(feature = "cuda") { E4m3 } else { F16 },
        ])
    }

    #[track_caller]
    fn declare(&mut self, op: Op, ty: Type, shape: Shape) -> Value {
        self.program.definitions.push(Definition { op, ty, shape, line: Location::caller(), shared_as: None });
        Value(self.program.definitions.len() as u32 - 1)
    }

    #[track_caller]
    fn define(&mut self, op: Op, ty: Type, shape: Shape) -> Value {
        let value = self.declare(op, ty, shape);
        self.program.body.push(Statement::Define(value));
        value
    }

    #[track_caller]
    fn constant(&mut self, ty: Type, value: impl Into<f64>) -> Value {
        self.define(Op::Constant(encode(ty, value.into())), ty, Shape::SCALAR)
    }

    /// A new scalar parameter, or with no room for one, a constant.
    #[track_caller]
    fn argument(&mut self, ty: Type, value: impl Into<f64>) -> Value {
        if self.arguments.len() >= MAX_PARAMETERS / 2 || ty != ty.wide() {
            return self.constant(ty, value);
        }
        let parameter = self.add_parameter(Parameter::Scalar(ty), Given::Scalar(encode(ty, value.into())));
        self.define(Op::Argument(parameter), ty, Shape::SCALAR)
    }

    /// An operation on a value and a constant.
    #[track_caller]
    fn with_constant(&mut self, value: Value, operator: Binary, constant: impl Into<f64>) -> Value {
        let Definition { ty, shape, .. } = self.program[value];
        let constant = self.constant(ty, constant);
        self.define(Op::Binary(operator, value, constant), ty, shape)
    }

    #[track_caller]
    fn broadcast(&mut self, value: Value, shape: Shape) -> Value {
        let Definition { ty, shape: own, .. } = self.program[value];
        if own == shape { value } else { self.define(Op::Broadcast(value), ty, shape) }
    }
}
