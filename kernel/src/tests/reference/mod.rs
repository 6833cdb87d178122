//! What a program must compute: `ir.rs` read word for word, one tile and one element at a time.

mod bounds;

use std::rc::Rc;

use self::bounds::Factors;
pub use self::bounds::{Bounds, decode, encode};
use super::case::{Case, Given};
use crate::tile::ir::{Axis, Binary, Definition, Indices, Op, Place, Product, Shape, Statement, Type, Value};

/// A matrix, row by row.
type Tile = Rc<[Bounds]>;

/// For each parameter, the elements of its buffer.
pub type Memory = Vec<Vec<Bounds>>;

/// Targets may differ on a loop's bounds, a branch or the place of a store. Or the program takes too long.
#[derive(Debug)]
pub struct Undecided;

/// What is at one coordinate of a place.
enum Element {
    At(usize),
    Outside,
    Unknown,
}

struct Interpreter<'a> {
    case: &'a Case,
    memory: Memory,
    position: [i64; 3],
    values: Vec<Option<Tile>>,
    steps_left: usize,
}

/// The buffers after the program has run. It may take this many steps: one for each element, and each 16 multiply-adds.
pub fn run(case: &Case, steps: usize) -> Result<Memory, Undecided> {
    let memory = case.arguments.iter().map(|argument| match argument {
        Given::Tensor(tensor) => tensor.bits.iter().map(|&bits| Bounds::exactly(decode(tensor.ty, bits))).collect(),
        Given::Scalar(_) => Vec::new(),
    });
    let values = vec![None; case.program.definitions.len()];
    let mut interpreter = Interpreter { case, memory: memory.collect(), position: [0; 3], values, steps_left: steps };
    let [down, across, matrices] = case.grid();
    for tile in 0..down * across * matrices {
        interpreter.position = [tile % down, tile / down % across, tile / down / across];
        interpreter.block(&case.program.body)?;
    }
    Ok(interpreter.memory)
}

fn coordinates(shape: Shape) -> impl Iterator<Item = [usize; 2]> {
    (0..shape.size()).map(move |index| [index / shape.columns, index % shape.columns])
}

impl Interpreter<'_> {
    fn tile(&self, value: Value) -> Tile {
        self.values[value.number()].clone().expect("a value is defined before its uses")
    }

    /// An element of a value, which broadcasts.
    fn at(&self, value: Value, [row, column]: [usize; 2]) -> Bounds {
        let Shape { rows, columns } = self.case.program[value].shape;
        self.values[value.number()].as_ref().expect("a value is defined before its uses")
            [row % rows * columns + column % columns]
    }

    fn integer(&self, value: Value, coordinate: [usize; 2]) -> Option<i64> {
        self.at(value, coordinate).known().map(|number| number as i64)
    }

    fn scalar(&self, value: Value) -> Result<i64, Undecided> {
        self.integer(value, [0, 0]).ok_or(Undecided)
    }

    fn spend(&mut self, steps: usize) -> Result<(), Undecided> {
        self.steps_left = self.steps_left.checked_sub(steps).ok_or(Undecided)?;
        Ok(())
    }

    /// Gives each first value what its second has, all at once.
    fn assign(&mut self, pairs: impl Iterator<Item = (Value, Value)>) {
        let tiles: Vec<_> = pairs.map(|(to, from)| (to, self.tile(from))).collect();
        tiles.into_iter().for_each(|(to, tile)| self.values[to.number()] = Some(tile));
    }

    fn block(&mut self, block: &[Statement]) -> Result<(), Undecided> {
        for statement in block {
            match statement {
                &Statement::Define(value) => {
                    self.values[value.number()] = Some(self.define(&self.case.program[value])?)
                }
                Statement::Store(store) => {
                    for coordinate in coordinates(self.case.program[store.value].shape) {
                        match self.element(&store.place, coordinate) {
                            Element::At(index) => {
                                self.memory[store.place.parameter][index] = self.at(store.value, coordinate)
                            }
                            Element::Outside => {}
                            Element::Unknown => return Err(Undecided),
                        }
                    }
                }
                Statement::Loop(looped) => {
                    self.assign(looped.carried.iter().map(|each| (each.current, each.initial)));
                    for counter in self.scalar(looped.start)?..self.scalar(looped.end)? {
                        self.spend(1)?;
                        self.values[looped.counter.number()] = Some([Bounds::exactly(counter as f64)].into());
                        self.block(&looped.body)?;
                        self.assign(looped.carried.iter().map(|each| (each.current, each.next)));
                    }
                    self.assign(looped.carried.iter().map(|each| (each.result, each.current)));
                }
                Statement::Branch(branch) => {
                    let arm = if self.scalar(branch.condition)? != 0 { &branch.if_true } else { &branch.if_false };
                    self.block(&arm.body)?;
                    self.assign(branch.results.iter().copied().zip(arm.yields.iter().copied()));
                }
            }
        }
        Ok(())
    }

    fn element(&self, place: &Place, coordinate: [usize; 2]) -> Element {
        const OUTSIDE: i64 = -1;
        let index = |axis: Axis| match place.along(axis) {
            Indices::Each(each) => self.integer(each, coordinate),
            Indices::Range { first, window } => {
                let index = self.scalar(first).ok()? + coordinate[axis as usize] as i64;
                let Some(window) = window else { return Some(index) };
                let inside = self.scalar(window.start).ok()?..self.scalar(window.end).ok()?;
                Some(if inside.contains(&index) { index } else { OUTSIDE })
            }
        };
        let (Some(row), Some(column), Some(matrix)) =
            (index(Axis::Rows), index(Axis::Columns), self.integer(place.batch, coordinate))
        else {
            return Element::Unknown;
        };
        self.case.tensor(place.parameter).index_of([row, column, matrix]).map_or(Element::Outside, Element::At)
    }

    /// Each line of a value along `axis`.
    fn lines(&self, value: Value, axis: Axis) -> Vec<Vec<Bounds>> {
        let shape = self.case.program[value].shape;
        let at = |line: usize, k: usize| self.at(value, if axis == Axis::Rows { [k, line] } else { [line, k] });
        (0..shape.along(axis.other())).map(|line| (0..shape.along(axis)).map(|k| at(line, k)).collect()).collect()
    }

    fn reduce(&self, operator: Binary, axis: Axis, operand: Value) -> Tile {
        let Definition { ty, shape, .. } = self.case.program[operand];
        let ones = Factors::new(vec![Bounds::exactly(1.0); shape.along(axis)]);
        let combine = |line: Vec<Bounds>| match operator {
            Binary::Add => Factors::new(line).dot(&ones, Bounds::exactly(0.0), ty),
            _ => line.into_iter().reduce(|a, b| a.binary(operator, b, ty)).expect("no tile is empty"),
        };
        self.lines(operand, axis).into_iter().map(combine).collect()
    }

    fn multiply(&mut self, product: &Product, shape: Shape) -> Result<Tile, Undecided> {
        let a = &self.case.program[product.a];
        self.spend(shape.size() * a.shape.columns / 16)?;
        let rows: Vec<_> = self.lines(product.a, Axis::Columns).into_iter().map(Factors::new).collect();
        let columns: Vec<_> = self.lines(product.b, Axis::Rows).into_iter().map(Factors::new).collect();
        let addend = |at: [usize; 2]| product.addend.map_or(Bounds::exactly(0.0), |addend| self.at(addend, at));
        Ok(coordinates(shape)
            .map(|[row, column]| rows[row].dot(&columns[column], addend([row, column]), a.ty))
            .collect())
    }

    fn define(&mut self, definition: &Definition) -> Result<Tile, Undecided> {
        let Definition { ref op, ty, shape, .. } = *definition;
        self.spend(shape.size())?;
        Ok(match *op {
            Op::Reduce { operator, axis, operand } => self.reduce(operator, axis, operand),
            Op::Product(ref product) => self.multiply(product, shape)?,
            _ => coordinates(shape).map(|at| self.compute(op, ty, at)).collect(),
        })
    }

    /// One element of the result of an operation that is no reduction or product.
    fn compute(&self, op: &Op, ty: Type, at: [usize; 2]) -> Bounds {
        let of_bits = |bits: u32| Bounds::exactly(decode(ty, bits));
        match *op {
            Op::Constant(bits) => of_bits(bits),
            Op::Argument(parameter) => of_bits(self.case.scalar(parameter)),
            Op::Position(mode) => Bounds::exactly(self.position[mode] as f64),
            Op::Extent { parameter, mode } => Bounds::exactly(self.case.tensor(parameter).extents[mode] as f64),
            Op::Iota(axis) => Bounds::exactly(at[axis as usize] as f64),
            Op::Broadcast(operand) | Op::HeldAs(operand, _) => self.at(operand, at),
            Op::Unary(operator, operand) => self.at(operand, at).unary(operator, ty),
            Op::Cast(operand) => self.at(operand, at).cast(ty),
            Op::Binary(operator, a, b) => self.at(a, at).binary(operator, self.at(b, at), ty),
            Op::Compare(comparison, a, b) => self.at(a, at).compare(comparison, self.at(b, at)),
            Op::Select { condition, if_true, if_false } => {
                self.at(condition, at).select(self.at(if_true, at), self.at(if_false, at))
            }
            Op::Transpose(operand) => self.at(operand, [at[1], at[0]]),
            Op::Dequantise { words, scales } => {
                // The word and the nibble by arithmetic, as a check of the layouts.
                let [row, column] = at;
                let word = column / 128 * 16 + column / 2 % 4 * 4 + column / 32 % 4;
                let nibble = column % 2 * 4 + column / 8 % 4;
                let [of_words, of_scales] = [words, scales].map(|operand| self.case.program[operand].shape.columns);
                let Some(word) = self.integer(words, [row, word]) else { return Bounds::anything(ty) };
                let scale = self.at(scales, [row, column * of_scales / (8 * of_words)]);
                Bounds::exactly(((word >> (4 * nibble) & 15) - 8) as f64 / ty.dequantised_divisor())
                    .binary(Binary::Multiply, scale, Type::F32)
                    .cast(ty)
            }
            Op::Load { ref place, padding } => match self.element(place, at) {
                Element::At(index) => self.memory[place.parameter][index],
                Element::Outside => of_bits(padding),
                Element::Unknown => Bounds::anything(ty),
            },
            Op::Bound | Op::Reduce { .. } | Op::Product(_) => unreachable!("these are not computed element by element"),
        }
    }
}
