//! The extents that must be equal, found from how a kernel uses its operands.
//!
//! Loads pad and stores clip, so operands that disagree would give a wrong answer in silence. Each axis of a tile therefore
//! remembers the modes that it was loaded from. If two axes are combined, and the kernel goes through their modes in step,
//! those modes must have one extent. So must the batches of all operands that are read at the run's own matrix.

use super::ir::{
    Axis, BATCH, Block, COLUMNS, Condition, Line, Loop, ModeOf, Op, Place, Program, Requirement, Shape, Statement,
    Traversal, Value,
};

/// A number that runs over all the tiles of a mode. Modes with the same one are gone through in step.
#[derive(Clone, Copy, PartialEq)]
enum Sweep {
    /// The run's position along this mode of the outputs.
    Position(usize),
    Counter(Value),
}

/// A mode that an axis of a tile runs along.
#[derive(Clone, Copy)]
struct Origin {
    mode: ModeOf,
    sweep: Sweep,
}

/// For the rows and for the columns, at most one origin with each sweep.
type Origins = [Vec<Origin>; 2];

struct Finder<'a> {
    program: &'a Program,
    origins: Vec<Origins>,
    /// Those of the loops around the statement in hand.
    counters: Vec<Value>,
    requirements: Vec<Requirement>,
}

/// The program must be well formed.
pub(super) fn implied_requirements(program: &Program) -> Vec<Requirement> {
    let origins = vec![Origins::default(); program.definitions.len()];
    let mut finder = Finder { program, origins, counters: Vec::new(), requirements: Vec::new() };
    finder.block(&program.body);
    finder.requirements
}

impl Finder<'_> {
    fn of(&self, value: Value) -> Origins {
        self.origins[value.number()].clone()
    }

    fn require_equal(&mut self, first: ModeOf, second: ModeOf, line: Line) {
        let condition = Condition::Agree(first, second);
        if first != second && self.requirements.iter().all(|known| known.condition != condition) {
            self.requirements.push(Requirement { condition, line });
        }
    }

    fn sweep(&self, traversal: Option<Traversal>) -> Option<Sweep> {
        match traversal? {
            // An output that is made from whole rows is one tile wide.
            Traversal::Whole => Some(Sweep::Position(COLUMNS)),
            Traversal::Tile(tile) => match self.program.definitions.get(tile.number())?.op {
                Op::Position(mode) => Some(Sweep::Position(mode)),
                _ => self.counters.contains(&tile).then_some(Sweep::Counter(tile)),
            },
        }
    }

    /// Adds the origins of another axis to those of the one that it is combined with.
    fn meet(&mut self, origins: &mut Vec<Origin>, others: &[Origin], line: Line) {
        for &other in others {
            match origins.iter().find(|origin| origin.sweep == other.sweep) {
                Some(origin) => self.require_equal(origin.mode, other.mode, line),
                None => origins.push(other),
            }
        }
    }

    /// The origins of a tile of this shape that is made of `origins` and, element by element, of `values`.
    fn combine(&mut self, mut origins: Origins, values: &[Value], shape: Shape, line: Line) -> Origins {
        for axis in Axis::BOTH {
            for &value in values {
                if self.program[value].shape.along(axis) == shape.along(axis) {
                    self.meet(&mut origins[axis as usize], &self.of(value)[axis as usize], line);
                }
            }
        }
        origins
    }

    fn place(&mut self, place: &Place, shape: Shape, line: Line) -> Origins {
        let mode_of = |mode: usize| ModeOf { parameter: place.parameter, mode };
        if self.sweep(place.traversals[BATCH]) == Some(Sweep::Position(BATCH))
            && let Some(output) = self.program.parameters.iter().position(|parameter| parameter.is_output())
        {
            self.require_equal(ModeOf { parameter: output, mode: BATCH }, mode_of(BATCH), line);
        }
        let own = Axis::BOTH.map(|axis| {
            let sweep = self.sweep(place.traversals[axis as usize]);
            Vec::from_iter(sweep.map(|sweep| Origin { mode: mode_of(axis as usize), sweep }))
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
                origins[axis as usize].clear();
                origins
            }
            Op::Product(product) => {
                let [rows, mut depth_of_a] = self.of(product.a);
                let [depth_of_b, columns] = self.of(product.b);
                self.meet(&mut depth_of_a, &depth_of_b, line);
                self.combine([rows, columns], product.addend.as_slice(), shape, line)
            }
            op => self.combine(Origins::default(), &op.operands(), shape, line),
        }
    }

    /// Gives `result` the origins of the values that it may be.
    fn join(&mut self, result: Value, sources: &[Value], line: Line) {
        self.origins[result.number()] = self.combine(Origins::default(), sources, self.program[result].shape, line);
    }

    fn looped(&mut self, &Loop { counter, ref carried, ref body, line, .. }: &Loop) {
        for each in carried {
            self.join(each.current, &[each.initial], line);
        }
        self.counters.push(counter);
        self.block(body);
        self.counters.pop();
        for each in carried {
            self.join(each.result, &[each.initial, each.next], line);
            // Nothing later is in step with this loop. So an axis has few origins, however many loops there are.
            for origins in &mut self.origins[each.result.number()] {
                origins.retain(|origin| origin.sweep != Sweep::Counter(counter));
            }
        }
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
                Statement::Loop(looped) => self.looped(looped),
                Statement::Branch(branch) => {
                    statement.blocks().into_iter().for_each(|arm| self.block(arm));
                    for (number, &result) in branch.results.iter().enumerate() {
                        let yields = [branch.if_true.yields[number], branch.if_false.yields[number]];
                        self.join(result, &yields, branch.line);
                    }
                }
            }
        }
    }
}
