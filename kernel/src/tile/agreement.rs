//! The extents that must be equal, found from how a kernel uses its operands.
//!
//! Loads pad and stores clip, so operands that disagree would give a wrong answer in silence. Each axis of a tile therefore
//! remembers the mode that it was loaded from. If two axes are combined, and the kernel goes through their modes in step,
//! those modes must have one extent. So must the batches of all operands that are read at the run's own matrix.

use super::ir::{
    Axis, BATCH, Block, COLUMNS, Condition, Line, ModeOf, Op, Place, Program, Requirement, Shape, Statement, Traversal,
    Value,
};

/// The mode that an axis of a tile runs along.
#[derive(Clone, Copy)]
struct Origin {
    mode: ModeOf,
    traversal: Traversal,
}

/// For the rows and for the columns.
type Origins = [Option<Origin>; 2];

struct Finder<'a> {
    program: &'a Program,
    origins: Vec<Origins>,
    requirements: Vec<Requirement>,
}

/// The program must be well formed.
pub(super) fn implied_requirements(program: &Program) -> Vec<Requirement> {
    let mut finder = Finder { program, origins: vec![[None; 2]; program.definitions.len()], requirements: Vec::new() };
    finder.block(&program.body);
    finder.requirements
}

impl Finder<'_> {
    fn of(&self, value: Value) -> Origins {
        self.origins[value.number()]
    }

    fn require_equal(&mut self, first: ModeOf, second: ModeOf, line: Line) {
        let condition = Condition::Agree(first, second);
        if first != second && self.requirements.iter().all(|known| known.condition != condition) {
            self.requirements.push(Requirement { condition, line });
        }
    }

    /// The operation that gives a tile's number, if that number runs over all tiles and not only over some.
    fn sweep(&self, tile: Value) -> Option<&Op> {
        let op = &self.program.definitions.get(tile.number())?.op;
        matches!(op, Op::Position(_) | Op::Bound).then_some(op)
    }

    fn are_in_step(&self, first: Traversal, second: Traversal) -> bool {
        use Traversal::{Tile, Whole};
        match (first, second) {
            (Whole, Whole) => true,
            // An output that is made from whole rows is one tile wide.
            (Whole, Tile(tile)) | (Tile(tile), Whole) => self.sweep(tile) == Some(&Op::Position(COLUMNS)),
            (Tile(first), Tile(second)) => match self.sweep(first) {
                Some(Op::Bound) => first == second,
                Some(position) => self.sweep(second) == Some(position),
                None => false,
            },
        }
    }

    /// The origin of an axis that is made of two.
    fn meet(&mut self, first: Option<Origin>, second: Option<Origin>, line: Line) -> Option<Origin> {
        if let (Some(first), Some(second)) = (first, second)
            && self.are_in_step(first.traversal, second.traversal)
        {
            self.require_equal(first.mode, second.mode, line);
        }
        first.or(second)
    }

    /// The origins of a tile of this shape that is made of `start` and, element by element, of `values`.
    fn combine(&mut self, start: Origins, values: &[Value], shape: Shape, line: Line) -> Origins {
        Axis::BOTH.map(|axis| {
            let mut origin = start[axis as usize];
            for &value in values {
                if self.program[value].shape.along(axis) == shape.along(axis) {
                    origin = self.meet(origin, self.of(value)[axis as usize], line);
                }
            }
            origin
        })
    }

    fn place(&mut self, place: &Place, shape: Shape, line: Line) -> Origins {
        let mode_of = |mode: usize| ModeOf { parameter: place.parameter, mode };
        if let Some(Traversal::Tile(matrix)) = place.traversals[BATCH]
            && self.sweep(matrix) == Some(&Op::Position(BATCH))
            && let Some(output) = self.program.parameters.iter().position(|parameter| parameter.is_output())
        {
            self.require_equal(ModeOf { parameter: output, mode: BATCH }, mode_of(BATCH), line);
        }
        let own = Axis::BOTH.map(|axis| {
            place.traversals[axis as usize].map(|traversal| Origin { mode: mode_of(axis as usize), traversal })
        });
        // A gather has a row for each of its indices.
        self.combine(own, &place.operands(), shape, line)
    }

    fn define(&mut self, value: Value) -> Origins {
        let definition = &self.program[value];
        let (shape, line) = (definition.shape, definition.line);
        match &definition.op {
            Op::Load { place, .. } => self.place(place, shape, line),
            &Op::Transpose(operand) => {
                let [rows, columns] = self.of(operand);
                [columns, rows]
            }
            &Op::Reduce { axis, operand, .. } => {
                let mut origins = self.of(operand);
                origins[axis as usize] = None;
                origins
            }
            Op::Product(product) => {
                let [rows, depth_of_a] = self.of(product.a);
                let [depth_of_b, columns] = self.of(product.b);
                self.meet(depth_of_a, depth_of_b, line);
                self.combine([rows, columns], product.addend.as_slice(), shape, line)
            }
            op => self.combine([None; 2], &op.operands(), shape, line),
        }
    }

    /// Gives `result` the origins of the values that it may be.
    fn join(&mut self, result: Value, sources: &[Value], line: Line) {
        self.origins[result.number()] = self.combine([None; 2], sources, self.program[result].shape, line);
    }

    fn block(&mut self, block: &Block) {
        for statement in block {
            match statement {
                &Statement::Define(value) => self.origins[value.number()] = self.define(value),
                Statement::Store(store) => {
                    let shape = self.program[store.value].shape;
                    let own = self.place(&store.place, shape, store.line);
                    self.combine(own, &[store.value], shape, store.line);
                }
                Statement::Loop(looped) => {
                    looped.carried.iter().for_each(|each| self.join(each.current, &[each.initial], looped.line));
                    self.block(&looped.body);
                    looped
                        .carried
                        .iter()
                        .for_each(|each| self.join(each.result, &[each.initial, each.next], looped.line));
                }
                Statement::Branch(branch) => {
                    statement.blocks().into_iter().for_each(|arm| self.block(arm));
                    for (number, &result) in branch.results.iter().enumerate() {
                        self.join(
                            result,
                            &[branch.if_true.yields[number], branch.if_false.yields[number]],
                            branch.line,
                        );
                    }
                }
            }
        }
    }
}
