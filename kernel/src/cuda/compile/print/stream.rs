//! The copies of a load that moves through a flat operand by one tile in each iteration, until it nears the end.
//!
//! A thread keeps only the address of its first vector. Every other one lies at a distance that is the same for all threads.

use super::Printer;
use super::global::as_index;
use super::prefetch::Prefetch;
use super::values::{Buffer, Storage};
use crate::cuda::compile::plan::Fill;
use crate::cuda::emit::headers::warps::copy_async;
use crate::cuda::emit::indexing::offset;
use crate::cuda::emit::{Expr, Type, Writer};
use crate::cuda::lower::Held;
use crate::tile::ir::{Axis, BATCH, Binary, Indices, Loop, ModeOf, Op, Place, Shape, Value};

pub(super) struct Stream<'a> {
    load: Value,
    /// The first element of each vector, and the elements in one.
    firsts: Held,
    width: i64,
    place: &'a Place,
    /// The thread's first vector of the next tile to copy.
    from: Expr,
    /// The elements from one tile to the next.
    step: Expr,
    /// The axis along which it moves.
    axis: Axis,
    /// The iterations, from the loop's first, whose tiles lie wholly inside.
    whole_tiles: Expr,
    /// The same for tiles that lie inside along the axis, and whose edge needs no more than [`Masks::Edge`].
    edge_tiles: Expr,
    /// Whether that mask cuts a vector that lies across the edge. If not, it copies each vector wholly or not at all.
    cuts_vectors: bool,
    /// The elements across the axis, from the thread's first vector to the edge of the operand or of the tile.
    room: Expr,
}

/// What a loop's copies check.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Masks {
    None,
    /// Only where the operand ends across the stream's axis. That is the same in every iteration.
    Edge,
}

impl Stream<'_> {
    /// The iterations, from the loop's first, whose tiles need no more than these masks.
    pub(super) fn tiles(&self, masks: Masks) -> &Expr {
        if masks == Masks::None { &self.whole_tiles } else { &self.edge_tiles }
    }

    pub(super) fn advance(&self, w: &mut Writer) {
        w.run(self.from.assign(&self.from + self.step.cast(&Type::S64)));
    }
}

impl<'a> Printer<'a> {
    /// A stream for each load of the group, if all can have one. Each is at the first tile that the loop itself copies.
    pub(super) fn streams(&self, w: &mut Writer, looped: &Loop, prefetch: &Prefetch<'a>) -> Option<Vec<Stream<'a>>> {
        let loads = &prefetch.group.loads;
        let axes: Vec<Axis> = loads.iter().map(|&load| self.axis_of_stream(looped, load)).collect::<Option<_>>()?;
        let printer = self.ahead(prefetch);
        printer.bind(looped.counter, Storage::Scalar(self.scalar(w, looped.start)));
        Some(loads.iter().zip(axes).map(|(&load, axis)| printer.stream(w, load, axis, prefetch.distance)).collect())
    }

    /// The axis along which a load takes the tile with the loop's counter, if nothing else about its place changes.
    fn axis_of_stream(&self, looped: &Loop, load: Value) -> Option<Axis> {
        let definition = &self.program[load];
        let Op::Load { place, .. } = &definition.op else { unreachable!("only loads are staged") };
        let form = self.context.form(place);
        let is_flat = form.modes[..BATCH].iter().all(|leaves| leaves.len() == 1)
            && form.guards.is_empty()
            && form.swizzle.is_none();
        let is_invariant = |index: Value| {
            self.program[index].shape == Shape::SCALAR && self.context.facts.indices.is_invariant(load, index)
        };
        let first = |axis: Axis| match place.along(axis) {
            Indices::Range { first, window: None } => Some(first),
            _ => None,
        };
        let is_counted = |axis: Axis| match first(axis).map(|first| &self.program[first].op) {
            Some(&Op::Binary(Binary::Multiply, counter, extent)) => {
                counter == looped.counter
                    && self.program[extent].op == Op::Constant(definition.shape.along(axis) as u32)
            }
            _ => false,
        };
        let suits = |&axis: &Axis| is_counted(axis) && first(axis.other()).is_some_and(is_invariant);
        Axis::BOTH.into_iter().find(suits).filter(|_| is_flat && is_invariant(place.batch))
    }

    /// This printer has the loop's first counter.
    fn stream(&self, w: &mut Writer, load: Value, axis: Axis, distance: i64) -> Stream<'a> {
        let definition = &self.program[load];
        let (Op::Load { place, .. }, Fill::Async { held, width }) = (&definition.op, &self.plan.staged[&load].fill)
        else {
            unreachable!("`cp.async` fills the stages")
        };
        let extent = |mode: usize| self.kernel.extent(ModeOf { parameter: place.parameter, mode });
        // The elements between the first tile's start and the end of the operand.
        let mut left = |axis: Axis| {
            let Indices::Range { first, .. } = place.along(axis) else { unreachable!("a stream has ranges") };
            let (first, extent) = (as_index(self.scalar(w, first)), extent(axis as usize));
            first.less_than(&extent).select(&extent - &first, 0)
        };
        let (along, across) = (left(axis), left(axis.other()));
        let breadth = definition.shape.along(axis.other()) as i64;
        let across = w.index("across", across.min(breadth));
        let is_inside = across.greater_than(0).and(as_index(self.scalar(w, place.batch)).less_than(extent(BATCH)));
        let tiles = w.index("tiles", is_inside.select(along / definition.shape.along(axis) as i64, 0));
        let whole_tiles = w.constant("whole_tiles", &Type::U32, across.equals(breadth).select(&tiles, 0));
        let form = self.context.form(place);
        let vector_breadth = if form.fastest == axis { 1 } else { *width };
        // Multiply-adds leave cut vectors to the general masks. Cutting them here takes registers, and slows whole tiles by 4%.
        let cuts_vectors = form.vector % vector_breadth != 0 && !self.plan.has_outer_products();
        let edge_tiles = if cuts_vectors { tiles } else { (&across % vector_breadth).equals(0).select(&tiles, 0) };

        let firsts = held.firsts(*width);
        let room = across.cast(&Type::S32) - offset(firsts.position(axis.other()), (&self.thread, 0)).cast(&Type::S32);
        let step = self.stride(place, axis) * definition.shape.along(axis) as i64;
        let address = self.locator(w, place, &firsts).address(&0.into());
        let from = w.variable("from", &address.ty().clone(), address + (&step * distance).cast(&Type::S64));
        Stream { load, firsts, width: *width, place, from, step, axis, whole_tiles, edge_tiles, cuts_vectors, room }
    }

    /// Starts those of the thread's copies of the stream's next tile that `is_chosen` picks by their numbers.
    pub(super) fn copy_from_stream(
        &self,
        w: &mut Writer,
        stream: &Stream<'_>,
        masks: Masks,
        to: &Buffer,
        is_chosen: &dyn Fn(&Expr) -> Expr,
    ) {
        let Stream { load, firsts, place, .. } = stream;
        let tile = &self.plan.staged[load].tile;
        let bytes = stream.width * tile.element.bytes();
        w.when(self.is_first_replica(firsts), |w| {
            w.unrolled("vector", firsts.values(), |w, vector| {
                let [down, across] = Axis::BOTH.map(|axis| {
                    offset(firsts.position(axis), (0, &vector)).cast(&Type::U64) * self.stride(place, axis)
                });
                let to = to.address(self.shared_offset(tile, firsts, &vector), tile.element);
                let from_first = offset(firsts.position(stream.axis.other()), (0, &vector)).cast(&Type::S32);
                let present = match masks {
                    Masks::None => bytes.into(),
                    Masks::Edge if stream.cuts_vectors => {
                        (&stream.room - from_first).max(0).min(stream.width).cast(&Type::U32) * tile.element.bytes()
                    }
                    Masks::Edge => stream.room.greater_than(from_first).select(bytes, 0),
                };
                w.when(is_chosen(&vector), |w| {
                    w.run(copy_async(bytes, to, &stream.from + (down + across).cast(&Type::S64), present))
                });
            });
        });
    }
}
