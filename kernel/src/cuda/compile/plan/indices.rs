//! What is known of the values that may say where a load is: their alignment, and how early they can be computed.
//!
//! Inputs never change. So a value is *early*, and can be computed before the statements ahead of it have run, unless it
//! depends on a carried tile, a reduction, a product, a branch's result or an output.

use std::collections::HashMap;

use crate::tile::ir::{Binary, Block, Carried, Loop, Op, Program, ROWS, Shape, Statement, Type, Unary, Value};

/// The longest chain of operations, and the largest expression of a tile, that is computed a second time to load early.
const MAX_EARLY_COST: usize = 256;
/// No access needs to know of a greater alignment than this many elements.
const MAX_MULTIPLE: i64 = 256;
/// After this many wrong guesses about carried scalars, nothing is assumed of them.
const MAX_GUESSES: usize = 8;

#[derive(Clone, Copy, Debug, Default)]
struct Known {
    /// For an integer scalar, the exponent of a power of two that divides it.
    trailing_zeros: u32,
    /// What it takes to compute, if it is early.
    early_cost: Option<usize>,
    /// The depth of the innermost block whose carried values, or whose loops' results, it depends on.
    state_depth: usize,
    /// The same, if the counters of loops count too.
    varying_depth: usize,
    /// Whether it is computed from the row of the run's tile.
    follows_row: bool,
    at: Surroundings,
}

/// Where a statement is.
#[derive(Clone, Copy, Debug, Default)]
struct Surroundings {
    /// The number of loops and branches around it.
    depth: usize,
    /// Whether early values decide them all.
    is_early: bool,
}

/// What may hold of a carried scalar in every iteration.
#[derive(Clone, Copy, PartialEq)]
struct Guess {
    trailing_zeros: u32,
    is_early: bool,
}

impl Guess {
    const BEST: Self = Self { trailing_zeros: i32::BITS, is_early: true };
    const NOTHING: Self = Self { trailing_zeros: 0, is_early: false };

    /// As much of this as holds of a value.
    fn limited_by(self, value: Known) -> Self {
        Self {
            trailing_zeros: self.trailing_zeros.min(value.trailing_zeros),
            is_early: self.is_early && value.early_cost.is_some(),
        }
    }
}

pub(crate) struct IndexFacts(Vec<Known>);

impl IndexFacts {
    /// Guesses that each carried scalar stays as good as it starts, and weakens the guesses until every loop bears them out.
    pub(super) fn of(program: &Program) -> Self {
        let mut analysis = Analysis {
            program,
            known: vec![Known::default(); program.definitions.len()],
            first_guess: Guess::BEST,
            weakened: HashMap::new(),
            was_wrong: false,
        };
        for _ in 0..MAX_GUESSES {
            if analysis.bears_out_guesses() {
                return Self(analysis.known);
            }
        }
        analysis.first_guess = Guess::NOTHING;
        analysis.weakened.clear();
        assert!(analysis.bears_out_guesses(), "no loop can fall short of nothing");
        Self(analysis.known)
    }

    /// A power of two that divides this scalar.
    pub(crate) fn multiple(&self, value: Value) -> i64 {
        MAX_MULTIPLE.min(1 << self.0[value.number()].trailing_zeros)
    }

    /// Whether a loop's bounds depend on the row of the run's tile, as under a causal mask.
    pub(super) fn has_bounds_by_row(&self, looped: &Loop) -> bool {
        [looped.start, looped.end].iter().any(|bound| self.0[bound.number()].follows_row)
    }

    /// Whether an early index of a load is the same in every iteration of the loop directly around that load.
    pub(crate) fn is_invariant(&self, load: Value, index: Value) -> bool {
        self.0[index.number()].varying_depth < self.0[load.number()].at.depth
    }

    /// Whether a producer, which runs only the loops and the early values, can find this load's place from `indices`.
    pub(crate) fn can_be_produced(&self, load: Value, indices: &[Value]) -> bool {
        self.0[load.number()].at.is_early && indices.iter().all(|index| self.0[index.number()].early_cost.is_some())
    }

    /// Whether the counter of the loop around this load is enough to find its place in a later iteration.
    pub(super) fn can_be_prefetched(&self, load: Value, indices: &[Value]) -> bool {
        let depth = self.0[load.number()].at.depth;
        self.can_be_produced(load, indices) && indices.iter().all(|index| self.0[index.number()].state_depth < depth)
    }
}

struct Analysis<'a> {
    program: &'a Program,
    known: Vec<Known>,
    first_guess: Guess,
    /// By the carried value's `current`.
    weakened: HashMap<Value, Guess>,
    was_wrong: bool,
}

impl Analysis<'_> {
    fn bears_out_guesses(&mut self) -> bool {
        self.was_wrong = false;
        self.add_block(&self.program.body, Surroundings { depth: 0, is_early: true });
        !self.was_wrong
    }

    fn of(&self, value: Value) -> Known {
        self.known[value.number()]
    }

    fn inner(&self, outer: Surroundings, control: &[Value]) -> Surroundings {
        let is_early = outer.is_early && control.iter().all(|&value| self.of(value).early_cost.is_some());
        Surroundings { depth: outer.depth + 1, is_early }
    }

    fn add_block(&mut self, block: &Block, at: Surroundings) {
        for statement in block {
            match statement {
                &Statement::Define(value) => self.add_definition(value, at),
                Statement::Store(_) => {}
                Statement::Loop(looped) => self.add_loop(looped, at),
                Statement::Branch(branch) => {
                    let inner = self.inner(at, &[branch.condition]);
                    statement.blocks().into_iter().for_each(|arm| self.add_block(arm, inner));
                }
            }
        }
    }

    fn add_definition(&mut self, value: Value, at: Surroundings) {
        let op = &self.program[value].op;
        let operands: Vec<Known> = op.operands().into_iter().map(|operand| self.of(operand)).collect();
        self.known[value.number()] = Known {
            trailing_zeros: self.trailing_zeros(value),
            early_cost: self.early_cost(value),
            state_depth: operands.iter().map(|operand| operand.state_depth).max().unwrap_or(0),
            varying_depth: operands.iter().map(|operand| operand.varying_depth).max().unwrap_or(0),
            follows_row: *op == Op::Position(ROWS) || operands.iter().any(|operand| operand.follows_row),
            at,
        };
    }

    fn add_loop(&mut self, looped: &Loop, at: Surroundings) {
        let inner = self.inner(at, &[looped.start, looped.end]);
        self.known[looped.counter.number()].early_cost = inner.is_early.then_some(0);
        self.known[looped.counter.number()].varying_depth = inner.depth;
        let guesses: Vec<_> = looped.carried.iter().map(|carried| self.guess(carried, inner)).collect();
        for (carried, guess) in looped.carried.iter().zip(&guesses) {
            for (value, at) in [(carried.current, inner), (carried.result, at)] {
                let early_cost = guess.is_early.then_some(0);
                self.known[value.number()] = Known {
                    trailing_zeros: guess.trailing_zeros,
                    early_cost,
                    state_depth: at.depth,
                    varying_depth: at.depth,
                    follows_row: false,
                    at,
                };
            }
        }
        self.add_block(&looped.body, inner);
        for (carried, guess) in looped.carried.iter().zip(guesses) {
            let borne_out = guess.limited_by(self.of(carried.next));
            if borne_out != guess {
                self.weakened.insert(carried.current, borne_out);
                self.was_wrong = true;
            }
        }
    }

    fn guess(&self, carried: &Carried, inside: Surroundings) -> Guess {
        if self.program[carried.current].shape != Shape::SCALAR {
            return Guess::NOTHING;
        }
        let guess = *self.weakened.get(&carried.current).unwrap_or(&self.first_guess);
        Guess { is_early: guess.is_early && inside.is_early, ..guess }.limited_by(self.of(carried.initial))
    }

    /// Powers of two still divide a result that has wrapped.
    fn trailing_zeros(&self, value: Value) -> u32 {
        let of = |operand: Value| self.of(operand).trailing_zeros;
        match self.program[value].op {
            _ if self.program[value].ty != Type::I32 => 0,
            Op::Constant(bits) => bits.trailing_zeros(),
            Op::Unary(Unary::Negate | Unary::Abs, operand) => of(operand),
            Op::Binary(Binary::Multiply, a, b) => (of(a) + of(b)).min(i32::BITS),
            Op::Binary(Binary::Add | Binary::Subtract | Binary::Min | Binary::Max, a, b) => of(a).min(of(b)),
            Op::Select { if_true, if_false, .. } => of(if_true).min(of(if_false)),
            _ => 0,
        }
    }

    fn early_cost(&self, value: Value) -> Option<usize> {
        let op = &self.program[value].op;
        match op {
            Op::Reduce { .. } | Op::Product(_) | Op::HeldAs(..) | Op::Dequantise { .. } | Op::Bound => return None,
            Op::Load { place, .. } if self.program.parameters[place.parameter].is_output() => return None,
            _ => {}
        }
        // A scalar gets a variable, so only the longest chain of them counts. A tile is one expression.
        let (mut longest_chain, mut expression) = (0, 1);
        for operand in op.operands() {
            let cost = self.of(operand).early_cost?;
            if self.program[operand].shape == Shape::SCALAR {
                longest_chain = longest_chain.max(cost);
            } else {
                expression += cost;
            }
        }
        Some(longest_chain + expression).filter(|&cost| cost <= MAX_EARLY_COST)
    }
}
