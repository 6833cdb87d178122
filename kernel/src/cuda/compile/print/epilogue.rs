//! The work that leads up to the store of a product's result, one chunk at a time.
//!
//! Each fused value has an array for the whole tile, of which a chunk fills and reads only its own part. So the CUDA
//! compiler keeps only that part in registers, and the parts of any loads that run ahead.

use std::rc::Rc;

use layout_types::DynLayout;

use super::Printer;
use super::global::Location;
use super::values::Reader;
use crate::cuda::compile::parameters::c_type;
use crate::cuda::compile::plan::{ChunkedStore, Epilogue};
use crate::cuda::emit::headers::tiles::{element_of_lane, load_elements};
use crate::cuda::emit::indexing::offset;
use crate::cuda::emit::{Expr, Writer};
use crate::cuda::lower::{AccumulatorChunks, Held, WARP, from_modes, modes};
use crate::tile::ir::{Axis, Op, Shape, Value};

/// Prints a value's part of the chunk with this number, or of a later chunk if it is a load that runs ahead.
type ChunkStep<'a> = Box<dyn Fn(&mut Writer, &Expr) + 'a>;
/// Gives a value's element from its number in a chunk, and the chunk's number.
type ChunkElement<'a> = Box<dyn Fn(&Expr, &Expr) -> Expr + 'a>;

impl AccumulatorChunks {
    /// The rows and columns from a warp's first chunk to this one.
    pub(super) fn corner(&self, chunk: &Expr) -> [Expr; 2] {
        [&self.positions.row, &self.positions.column].map(|position| offset(position, (0, 0, chunk, 0)))
    }
}

impl<'a> Printer<'a> {
    pub(super) fn store_of(&self, epilogue: &Epilogue) -> &'a ChunkedStore {
        &self.kernel.room.stores[&epilogue.store.place.parameter]
    }

    /// Whether a value is printed at the start of the tile or at a store, and not where it is defined.
    pub(super) fn is_moved(&self, value: Value) -> bool {
        self.plan.epilogues.values().any(|each| each.fused.contains(&value) || each.early_loads.contains(&value))
    }

    pub(super) fn start_early_loads(&self, w: &mut Writer) {
        for epilogue in self.plan.epilogues.values() {
            for &load in &epilogue.early_loads {
                if epilogue.fused.contains(&load) {
                    let lanes = self.load_row_into_lanes(w, epilogue, load);
                    self.rows_in_lanes.borrow_mut().insert(load, lanes);
                } else if let Op::Load { place, .. } = &self.program[load].op {
                    self.define_load(w, load, place);
                }
            }
        }
    }

    /// Deals the warp's columns of a row out to its lanes, in rounds of 32. That takes an eighth of the registers that the
    /// accumulators' layout would.
    fn load_row_into_lanes(&self, w: &mut Writer, epilogue: &Epilogue, load: Value) -> Expr {
        let in_lanes = || {
            let warp_columns = epilogue.accumulators.per_thread().n * epilogue.accumulators.lane_grid()?.n;
            let rounds = DynLayout::with_stride((warp_columns + WARP - 1) / WARP, WARP)?;
            let [_, _, _, warps] = modes(&self.store_of(epilogue).chunks.positions.column);
            let threads = from_modes([&DynLayout::make_layout(WARP)?, &warps])?;
            // The last round may reach past the tile. Nothing reads what it loads there.
            let shape = Shape { rows: 1, columns: self.program[load].shape.columns + WARP as usize };
            Held::new(shape, &from_modes([&threads, &rounds])?)
        };
        self.at_line(w, self.program[load].line);
        self.load_array(w, load, &in_lanes().expect("a row has one axis"))
    }

    pub(super) fn store_in_chunks(&self, w: &mut Writer, epilogue: &'a Epilogue) {
        let chunks = &self.store_of(epilogue).chunks;
        let held = self.layout_of(epilogue.store.value);
        let steps: Vec<_> = epilogue.fused.iter().map(|&value| self.fuse(w, epilogue, value, &held)).collect();
        let (elements, ty) = self.packable_reader(w, epilogue.store.value, &held);
        self.at_line(w, epilogue.store.line);
        let store_chunk = self.begin_chunks(w, epilogue, &held);
        w.unrolled("chunk", chunks.count(), |w, chunk| {
            steps.iter().for_each(|step| step(w, &chunk));
            let of_chunk: Reader<'_> = Rc::new(|value| elements(&offset(&chunks.registers, (value, &chunk))));
            let results = self.array(w, "results", ty, chunks.values(), &of_chunk);
            store_chunk(w, &chunk, &results);
        });
    }

    /// Declares the array of a fused value. `stored` is the layout of the stored tile.
    fn fuse(&self, w: &mut Writer, epilogue: &'a Epilogue, value: Value, stored: &Held) -> ChunkStep<'a> {
        let definition = &self.program[value];
        let chunks = &self.store_of(epilogue).chunks;
        let own = self.layout_of(value);
        self.at_line(w, definition.line);
        let array = w.uninitialised(&self.name(value), &c_type(definition.ty).array(own.values()));
        self.bind_array(value, array.clone(), own.clone());

        // A row has one element for each of a chunk's columns, and a tile one for each of its values.
        let is_row = definition.shape.rows == 1;
        let chunk_values = match is_row {
            true => chunks.value_of_column.clone(),
            false => DynLayout::make_layout(chunks.values()).expect("it is a shape"),
        };
        let own_registers =
            own.registers_for(&stored.projected(definition.shape)).expect("it has each projected value");
        let own_number =
            move |of_chunk: &Expr, chunk: &Expr| offset(&own_registers, offset(&chunks.registers, (of_chunk, chunk)));

        let element: ChunkElement<'a> = match &definition.op {
            Op::Load { .. } if is_row => {
                let early = self.rows_in_lanes.borrow().get(&value).cloned();
                let lanes = early.unwrap_or_else(|| self.load_row_into_lanes(w, epilogue, value));
                let of_own_lane = offset(&chunks.positions.column, (self.lane(), 0, 0, 0));
                Box::new(move |of_chunk, chunk| {
                    // The first lane's column, counted from the warp's first. The other lanes' are in the same round.
                    let in_warp = offset(&chunks.positions.column, (0, of_chunk, chunk, 0));
                    element_of_lane(lanes.at(&in_warp / WARP), in_warp % WARP + &of_own_lane)
                })
            }
            &Op::Load { ref place, padding } => {
                // A chunk's values go along its rows first.
                let is_along_rows = self.context.form(place).fastest == Axis::Columns;
                let width = if is_along_rows { self.access_width(place, &own) } else { 1 };
                let locator = self.locator(w, place, &own.firsts(width));
                let load_chunk = move |w: &mut Writer, chunk: &Expr| {
                    let locator = locator.moved(w, chunks.corner(chunk));
                    w.unrolled("vector", chunks.values() / width, |w, vector| {
                        let first = vector * width;
                        let Location { is_inside, address, .. } =
                            locator.at(w, &(own_number(&first, &0.into()) / width));
                        w.run(load_elements(width, &array + own_number(&first, chunk), address, is_inside, padding));
                    });
                };
                let ahead = self.plan.chunks_ahead(epilogue, self.store_of(epilogue));
                if ahead == 0 {
                    return Box::new(load_chunk);
                }
                w.unrolled("chunk", ahead, |w, chunk| load_chunk(w, &chunk));
                return Box::new(move |w, chunk| {
                    let later = chunk + ahead;
                    w.when(later.less_than(chunks.count()), |w| load_chunk(w, &later));
                });
            }
            _ => {
                let (elements, own_number) = (self.expression(w, value, &own), own_number.clone());
                Box::new(move |of_chunk, chunk| elements(&own_number(of_chunk, chunk)))
            }
        };
        Box::new(move |w, chunk| {
            w.unrolled("element", chunk_values.size(), |w, number| {
                let of_chunk = w.index("value", offset(&chunk_values, number));
                w.run(array.at(own_number(&of_chunk, chunk)).assign(element(&of_chunk, chunk)));
            });
        })
    }
}
