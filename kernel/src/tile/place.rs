//! Recording loads and stores, with their types as values.

use super::ir::{Binary, Condition, Indices, ModeOf, Op, Place, Shape, Statement, Store, Traversal, Type, Window};
use super::trace::{Handle, Recorder, TensorHandle, with_recorder};
use super::untyped::Untyped;

/// Which indices of one mode are read or written.
#[derive(Clone, Copy, Debug)]
pub(super) enum Along {
    /// The tile with this number.
    Tile(Handle),
    /// The tile with this number, in a mode that one tile covers.
    TileOfWhole(Handle),
    /// Consecutive indices from this one.
    From(Handle),
    /// Consecutive indices from `first`, of which only those from `start` to just below `end` are inside.
    Window { first: Handle, start: Handle, end: Handle },
    /// An index for each element.
    Each(Handle),
}

/// A [`Place`] that is not yet recorded.
#[derive(Clone, Copy, Debug)]
pub(super) struct Selection {
    pub(super) tensor: TensorHandle,
    pub(super) rows: Along,
    pub(super) columns: Along,
    pub(super) batch: Handle,
}

impl Along {
    fn record(self, recorder: &mut Recorder, extent: usize) -> (Indices, Option<Traversal>) {
        match self {
            Self::Tile(tile) | Self::TileOfWhole(tile) => {
                let tile = recorder.value(tile);
                // The verifier refuses a tile whose extent does not fit.
                let extent = recorder.define(Op::Constant(extent as u32), Type::I32, Shape::SCALAR);
                let first = recorder.define(Op::Binary(Binary::Multiply, tile, extent), Type::I32, Shape::SCALAR);
                let traversal = if let Self::Tile(_) = self { Traversal::Tile(tile) } else { Traversal::Whole };
                (Indices::Range { first, window: None }, Some(traversal))
            }
            Self::From(first) => (Indices::Range { first: recorder.value(first), window: None }, None),
            Self::Window { first, start, end } => {
                let window = Window { start: recorder.value(start), end: recorder.value(end) };
                (Indices::Range { first: recorder.value(first), window: Some(window) }, None)
            }
            Self::Each(indices) => (Indices::Each(recorder.value(indices)), None),
        }
    }
}

impl Selection {
    fn record(self, recorder: &mut Recorder, shape: Shape) -> Place {
        let (rows, of_rows) = self.rows.record(recorder, shape.rows);
        let (columns, of_columns) = self.columns.record(recorder, shape.columns);
        let batch = recorder.value(self.batch);
        let traversals = [of_rows, of_columns, Some(Traversal::Tile(batch))];
        Place { parameter: recorder.parameter(self.tensor), rows, columns, batch, traversals }
    }

    #[track_caller]
    pub(super) fn load(self, ty: Type, shape: Shape, padding: u32) -> Handle {
        with_recorder(|recorder| {
            let place = self.record(recorder, shape);
            let value = recorder.define(Op::Load { place, padding }, ty, shape);
            recorder.handle(value)
        })
    }

    #[track_caller]
    pub(super) fn store(self, tile: Untyped) {
        with_recorder(|recorder| {
            let place = self.record(recorder, tile.shape);
            let store = Store { place, value: recorder.value(tile.handle), line: recorder.line() };
            recorder.push(Statement::Store(store));
        });
    }
}

impl TensorHandle {
    #[track_caller]
    pub(super) fn extent(self, mode: usize) -> Untyped {
        let parameter = with_recorder(|recorder| recorder.parameter(self));
        Untyped::source(Op::Extent { parameter, mode }, Type::I32, Shape::SCALAR)
    }

    /// Makes a launch refuse an operand whose `mode` is longer than `limit`.
    #[track_caller]
    pub(super) fn limit(self, mode: usize, limit: usize) {
        with_recorder(|recorder| {
            let parameter = recorder.parameter(self);
            recorder.require(Condition::AtMost(ModeOf { parameter, mode }, limit));
        });
    }
}

/// Gives a tensor's handle the methods `rows`, `columns` and `matrices`.
macro_rules! extents {
    () => {
        /// The number of rows. See [`require`](super::require) for an example.
        #[track_caller]
        pub fn rows(self) -> super::Index {
            super::Index::typed(self.tensor.extent(super::ir::ROWS))
        }

        /// The number of columns. See [`require`](super::require) for an example.
        #[track_caller]
        pub fn columns(self) -> super::Index {
            super::Index::typed(self.tensor.extent(super::ir::COLUMNS))
        }

        /// The number of matrices in the batch. See [`range`](super::range) for an example.
        #[track_caller]
        pub fn matrices(self) -> super::Index {
            super::Index::typed(self.tensor.extent(super::ir::BATCH))
        }
    };
}
pub(super) use extents;
