//! Tiles on their way through shared memory, and the scratch memory that they share.

use layout_types::DynLayout;
use layout_types::access::Pattern;

use super::Printer;
use super::values::{Reader, Storage};
use crate::Error;
use crate::cuda::compile::parameters::c_type;
use crate::cuda::compile::plan::untransposed;
use crate::cuda::emit::headers::builtin::sync_warp;
use crate::cuda::emit::headers::functions::shared_at;
use crate::cuda::emit::headers::tiles::{load_elements, store_elements};
use crate::cuda::emit::indexing::{Coordinate, SwizzledOffset, offset, swizzled_offset};
use crate::cuda::emit::{Expr, Type, Writer};
use crate::cuda::lower::{Held, SharedTile};
use crate::tile::ir::{self, Axis, Line, Value};

/// Whether the offsets of `layout`'s coordinates can be swizzled in parts. A swizzle is linear in the bits of an offset, so
/// they can if no leaf carries into another.
pub(super) fn swizzles_in_parts(tile: &DynLayout, layout: &DynLayout) -> bool {
    let Some((swizzle, _)) = tile.swizzle() else { return true };
    let period = 1 << (swizzle.bits() + swizzle.base() + swizzle.shift().unsigned_abs());
    let is_power_of_two = |number: i64| number.count_ones() == 1;
    layout.leaves().unwrap_or_default().iter().all(|leaf| {
        leaf.extent == 1
            || leaf.stride % period == 0
            || (is_power_of_two(leaf.stride)
                && (is_power_of_two(leaf.extent) || leaf.stride * leaf.extent % period == 0))
    })
}

/// The offset in `tile` of `layout`'s coordinate `whole`, which is the sum of a part that depends on the thread and one
/// that unrolling makes constant.
///
/// If the parts can be swizzled apart, a thread keeps one address where it would keep one for each constant.
pub(super) fn split_offset<C: Coordinate>(
    tile: &DynLayout,
    layout: &DynLayout,
    of_thread: C,
    constant: C,
    whole: C,
) -> Expr {
    if tile.swizzle().is_none() {
        return offset(layout, of_thread) + offset(layout, constant);
    }
    if !swizzles_in_parts(tile, layout) {
        return swizzled_offset(tile, layout, whole);
    }
    let [first, second] = [of_thread, constant].map(|part| SwizzledOffset::new(tile, layout, part));
    (first.within_period ^ second.within_period) + first.whole_periods + second.whole_periods
}

impl Printer<'_> {
    /// The offset in `tile` of the thread's value with this number.
    pub(super) fn shared_offset(&self, tile: &SharedTile, held: &Held, value: &Expr) -> Expr {
        let (thread, zero) = (&self.thread, &Expr::from(0));
        let plain = tile.layout.unswizzled();
        match plain.composition(held.layout()) {
            Ok(composed) => split_offset(&tile.layout, &composed, (thread, zero), (zero, value), (thread, value)),
            // The two layouts cut an extent in different places.
            Err(_) => {
                let [row, column] = Axis::BOTH.map(|axis| offset(held.position(axis), (thread, value)));
                swizzled_offset(&tile.layout, &plain, (row, column))
            }
        }
    }

    /// Where the scratch memory starts, once no thread still reads what it held. The caller will use `bytes` of it.
    pub(super) fn claim_scratch(&self, w: &mut Writer, bytes: i64) -> i64 {
        let earlier_bytes = self.kernel.findings.borrow().scratch_bytes;
        self.kernel.findings.borrow_mut().scratch_bytes = earlier_bytes.max(bytes);
        if earlier_bytes > 0 || self.loop_depth.get() > 0 || self.plan.threads.is_persistent {
            self.sync(w);
        }
        self.kernel.room.scratch()
    }

    /// Writes the thread's values, which have the type `ty` or are rounded to the tile's.
    pub(super) fn write_shared(
        &self,
        w: &mut Writer,
        to: &Expr,
        tile: &SharedTile,
        held: &Held,
        values: &Reader<'_>,
        ty: ir::Type,
    ) {
        let width = tile.width(held);
        let firsts = held.firsts(width);
        w.when(self.is_first_replica(held), |w| {
            w.unrolled("vector", firsts.values(), |w, vector| {
                let elements = self.slice(w, ty, values, &vector * width, width);
                w.run(store_elements(width, to + self.shared_offset(tile, &firsts, &vector), elements));
            });
        });
    }

    /// Passes the elements of `value` through shared memory, and gives the array that has them in the layout `to`.
    pub(super) fn exchange(&self, w: &mut Writer, value: Value, elements: &Reader<'_>, from: &Held, to: &Held) -> Expr {
        let definition = &self.program[value];
        let best = SharedTile::for_exchange(definition.ty.dtype(), from, to);
        let tile = match self.chosen_tile(value) {
            Some(chosen) => {
                [from, to]
                    .into_iter()
                    .for_each(|held| self.check_banks(definition.line, &chosen, chosen.pattern(held), &best));
                chosen
            }
            None => best,
        };
        self.kernel.findings.borrow_mut().exchanges += 1;
        self.note_shared(w, definition.line, "the exchange", &tile);
        self.note_registers(w, value, "the exchanged tile", to);

        let element = c_type(definition.ty);
        let start = self.claim_scratch(w, tile.bytes());
        let buffer = w.constant("buffer", &element.pointer(), shared_at(&element, start));
        self.write_shared(w, &buffer, &tile, from, elements, definition.ty);
        self.sync(w);
        self.read_shared(w, ("exchanged", &element), &buffer, &tile, to)
    }

    /// Declares an array with this name and type of element, and reads the thread's values into it.
    fn read_shared(
        &self,
        w: &mut Writer,
        (name, element): (&str, &Type),
        from: &Expr,
        tile: &SharedTile,
        held: &Held,
    ) -> Expr {
        let width = tile.width(held);
        let firsts = held.firsts(width);
        let array = w.uninitialised(name, &element.array(held.values()));
        w.unrolled("vector", firsts.values(), |w, vector| {
            let first = from + self.shared_offset(tile, &firsts, &vector);
            w.run(load_elements(width, &array + &vector * width, first, true, 0));
        });
        array
    }

    /// Brings a companion from its stage into registers.
    pub(super) fn read_companion(&self, w: &mut Writer, load: Value) {
        let Some(Storage::Shared(stage)) = self.stored(load) else { unreachable!("its stage has been awaited") };
        let tile = &self.plan.staged[&load].tile;
        let inner = if tile.vector(Axis::Columns) > 1 { Axis::Columns } else { Axis::Rows };
        let held = self.layout_of(load).sorted_along(inner);
        self.at_line(w, self.program[load].line);
        self.note_registers(w, load, "the load", &held);
        let array =
            self.read_shared(w, (&self.name(load), &c_type(self.program[load].ty)), &stage.pointer(), tile, &held);
        self.bind_array(load, array, held);
        w.comment("One lane hands the stage back for all.");
        w.run(sync_warp());
    }

    /// The user's layout for `value` in shared memory.
    pub(super) fn chosen_tile(&self, value: Value) -> Option<SharedTile> {
        let (root, is_transposed) = untransposed(self.program, value);
        let layout = self.context.facts.shared_as(root)?.clone();
        let tile = SharedTile { layout, shape: self.program[root].shape, element: self.program[root].ty.dtype() };
        Some(if is_transposed { tile.transposed() } else { tile })
    }

    pub(super) fn note_shared(&self, w: &mut Writer, line: Line, what: &str, tile: &SharedTile) {
        self.note(w, line, format!("{what} of {} in shared memory, (row, column) -> offset", tile.shape), &tile.layout);
    }

    /// Reports the bank conflicts of an access to a layout that the user chose, if the compiler's own would be another.
    pub(super) fn check_banks(
        &self,
        line: Line,
        chosen: &SharedTile,
        access: Result<Pattern, Error>,
        better: &SharedTile,
    ) {
        let ways = access.map_or(1, |pattern| pattern.banks().ways);
        let message = format!(
            "{}:{}: an access to {} has {ways}-way bank conflicts\nhelp: use {}",
            line.file(),
            line.line(),
            chosen.layout,
            better.layout
        );
        let conflicts = &mut self.kernel.findings.borrow_mut().bank_conflicts;
        if ways > 1 && chosen != better && !conflicts.contains(&message) {
            conflicts.push(message);
        }
    }
}
