//! Random loads and stores, and their indices.

use std::panic::Location;

use rand::Rng;

use super::operands::{self, Contents, WILD};
use super::{Generator, MAX_PARAMETERS, Pick, Sweep};
use crate::tests::case::Given;
use crate::tests::reference::encode;
use crate::tile::ir::{
    Axis, BATCH, Binary, COLUMNS, Indices, Op, Parameter, Place, ROWS, Shape, Statement, Store, Type, Value, Window,
};

/// The most elements of an input.
const MAX_ELEMENTS: i64 = 40_000;

impl Generator<'_> {
    pub(super) fn position(&mut self, mode: usize) -> Sweep {
        Sweep { value: self.define(Op::Position(mode), Type::I32, Shape::SCALAR), count: self.grid[mode] }
    }

    /// A position, or more often than not a counter, if there is one.
    pub(super) fn sweep(&mut self) -> Sweep {
        if !self.counters.is_empty() && self.rng.random_bool(0.6) {
            return self.rng.pick(&self.counters);
        }
        let mode = self.rng.pick(&[ROWS, ROWS, COLUMNS, BATCH]);
        self.position(mode)
    }

    /// Indices below `end`, and a few wild ones, from a table.
    pub(super) fn looked_up(&mut self, shape: Shape, end: i64) -> Value {
        let [rows, columns] = Axis::BOTH.map(|axis| {
            let sweep = self.sweep();
            (self.tile(sweep.value, shape.along(axis)), sweep.count * shape.along(axis) as i64)
        });
        let batch = self.constant(Type::I32, 0);
        self.load_from(Type::I32, shape, Contents::Indices(end), [rows, columns], Sweep { value: batch, count: 1 })
    }

    /// The number of a tile or of a matrix.
    fn tile_number(&mut self) -> Sweep {
        let count = self.rng.random_range(1..=3);
        let value = match self.rng.random_range(0..20) {
            0..=2 => return Sweep { value: self.constant(Type::I32, 0), count: 1 },
            3 | 4 => self.looked_up(Shape::SCALAR, count),
            5 => {
                let any = self.value(Type::I32, Shape::SCALAR, 1);
                self.with_constant(any, Binary::Remainder, count as i32)
            }
            6 => {
                let (sweep, wild) = (self.sweep(), self.rng.pick(&WILD));
                self.with_constant(sweep.value, Binary::Multiply, wild)
            }
            _ => return self.sweep(),
        };
        Sweep { value, count }
    }

    pub(super) fn tile(&mut self, number: Value, extent: usize) -> Indices {
        Indices::Range { first: self.with_constant(number, Binary::Multiply, extent as i32), window: None }
    }

    /// One end of a window, or a shift: near `usual`, or seldom wild.
    fn near(&mut self, usual: i64) -> Value {
        let near = usual as i32 + self.rng.pick(&[0, 1, -1, 3, -8, 8, 16]);
        let number = if self.rng.one_in(12) { self.rng.pick(&WILD) } else { near };
        if self.rng.one_in(2) { self.constant(Type::I32, number) } else { self.argument(Type::I32, number) }
    }

    /// The indices of a load along one axis, and an extent that holds most of them.
    fn indices(&mut self, axis: Axis, shape: Shape) -> (Indices, i64) {
        let tile = shape.along(axis);
        let Sweep { value, count } = self.tile_number();
        let mut extent = self.extent_of(count, tile);
        let mut first = self.with_constant(value, Binary::Multiply, tile as i32);
        let mut window = None;
        match self.rng.random_range(0..16) {
            0 | 1 => {
                let shapes = [shape.reduced(axis.other()), shape.reduced(axis.other()), shape, Shape::SCALAR];
                let shape = self.rng.pick(&shapes);
                return (Indices::Each(self.looked_up(shape, extent)), extent);
            }
            choice @ 2..=4 => {
                let start = self.near(0);
                first = self.define(Op::Binary(Binary::Add, first, start), Type::I32, Shape::SCALAR);
                if choice > 2 {
                    let start = if self.rng.one_in(3) { self.near(2) } else { start };
                    window = Some(Window { start, end: self.near(extent) });
                    extent += self.rng.pick(&[0, 24]);
                }
            }
            _ => {}
        }
        (Indices::Range { first, window }, extent)
    }

    pub(super) fn load(&mut self, ty: Type, shape: Shape) -> Value {
        let outputs: Vec<usize> = (0..self.arguments.len()).filter(|&number| self.holds(number, ty, shape)).collect();
        if !outputs.is_empty() && self.rng.one_in(5) {
            let (output, padding) = (self.rng.pick(&outputs), self.padding(ty));
            let column = self.tile_number().value;
            let place = self.own_place(output, shape, column);
            return self.define(Op::Load { place, padding }, ty, shape);
        }
        let indices = Axis::BOTH.map(|axis| self.indices(axis, shape));
        let batch = match self.rng.random_range(0..24) {
            0 => Sweep { value: self.looked_up(shape.reduced(Axis::Columns), 2), count: 2 },
            1..=5 => self.tile_number(),
            6..=12 => Sweep { value: self.constant(Type::I32, 0), count: 1 },
            _ => self.position(BATCH),
        };
        let contents =
            self.rng.pick(&[Contents::Small, Contents::Small, Contents::Small, Contents::Varied, Contents::Special]);
        self.load_from(ty, shape, contents, indices, batch)
    }

    fn padding(&mut self, ty: Type) -> u32 {
        if self.rng.one_in(4) { encode(ty, self.number(ty)) } else { 0 }
    }

    /// Loads from a new input with the extents that come with the indices, or at times from one that there is.
    pub(super) fn load_from(
        &mut self,
        ty: Type,
        shape: Shape,
        contents: Contents,
        indices: [(Indices, i64); 2],
        batch: Sweep,
    ) -> Value {
        let [(rows, row_count), (columns, column_count)] = indices;
        let parameters = &self.program.parameters;
        let inputs: Vec<usize> =
            (0..parameters.len()).filter(|&number| parameters[number] == Parameter::Input(ty)).collect();
        let parameter = if !inputs.is_empty() && (parameters.len() >= MAX_PARAMETERS || self.rng.one_in(8)) {
            self.rng.pick(&inputs)
        } else {
            let mut extents = [row_count, column_count, batch.count];
            if self.rng.one_in(40) {
                extents[self.rng.random_range(0..3)] = 0;
            }
            while extents.iter().product::<i64>() > MAX_ELEMENTS {
                *extents.iter_mut().max().unwrap() /= 2;
            }
            let is_plain = self.rng.random_bool(0.5);
            let tensor = operands::tensor(ty, extents, false, is_plain, contents, self.rng);
            self.add_parameter(Parameter::Input(ty), Given::Tensor(tensor))
        };
        let place = Place { parameter, rows, columns, batch: batch.value, traversals: [None; 3] };
        let padding = if let Contents::Indices(_) = contents { 0 } else { self.padding(ty) };
        self.define(Op::Load { place, padding }, ty, shape)
    }

    /// Whether a parameter is an output that has such a tile.
    fn holds(&self, parameter: usize, wanted: Type, shape: Shape) -> bool {
        let Parameter::Output { ty, rows, columns } = self.program.parameters[parameter] else { return false };
        ty == wanted && rows == shape.rows && columns.is_none_or(|columns| columns == shape.columns)
    }

    /// The run's own tile of an output, or of its whole rows the tile `column`.
    pub(super) fn own_place(&mut self, parameter: usize, shape: Shape, column: Value) -> Place {
        let [down, across, batch] = [ROWS, COLUMNS, BATCH].map(|mode| self.position(mode).value);
        let has_whole_rows = matches!(self.program.parameters[parameter], Parameter::Output { columns: None, .. });
        let rows = self.tile(down, shape.rows);
        let columns = self.tile(if has_whole_rows { column } else { across }, shape.columns);
        Place { parameter, rows, columns, batch, traversals: [None; 3] }
    }

    /// Stores one tile. For whole rows, it is the tile `column` if that is given.
    pub(super) fn store(&mut self, output: usize, column: Option<Value>, depth: u32) {
        let Parameter::Output { ty, rows, columns } = self.program.parameters[output] else { return };
        let any_width = if self.rng.one_in(4) { self.extent_beside(rows) } else { self.width_of_rows(rows) };
        let shape = Shape { rows, columns: columns.unwrap_or(any_width) };
        let value = self.value(ty, shape, depth);
        let column = column.unwrap_or_else(|| self.tile_number().value);
        let place = self.own_place(output, shape, column);
        self.program.body.push(Statement::Store(Store { place, value, line: Location::caller() }));
    }

    fn width_of_rows(&self, rows: usize) -> usize {
        self.extents[usize::from(rows * self.extents[1] <= 8192)]
    }

    /// Stores all or most of an output.
    pub(super) fn fill(&mut self, output: usize, depth: u32) {
        match self.program.parameters[output] {
            Parameter::Output { columns: None, .. } => {
                self.repeat(&[], |this, _, counter| {
                    this.store(output, Some(counter), depth.min(3));
                    Vec::new()
                });
            }
            _ if self.rng.one_in(12) => {
                self.choose(|this| {
                    this.store(output, None, depth.min(3));
                    Vec::new()
                });
            }
            _ => self.store(output, None, depth),
        }
    }
}
