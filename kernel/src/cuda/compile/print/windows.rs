//! Windows on tiles that TMA loads. It pads only at a tensor's ends, so the consumers clear the rest in shared memory.

use std::rc::Rc;

use super::Printer;
use super::arithmetic::constant;
use super::global::as_index;
use super::values::{Reader, Storage};
use crate::cuda::compile::plan::{Fill, Group};
use crate::cuda::emit::headers::hopper::fence_async_proxy;
use crate::cuda::emit::headers::tiles::store_elements;
use crate::cuda::emit::indexing::offset;
use crate::cuda::emit::{Type, Writer};
use crate::cuda::lower::Held;
use crate::tile::ir::{Indices, Op, Value, Window};

impl Printer<'_> {
    /// Clears what lies outside the windows of a group's loads, whose stage has been filled.
    pub(super) fn apply_windows(&self, w: &mut Writer, group: &Group) {
        group.loads.iter().for_each(|&load| self.apply_window(w, load));
    }

    fn apply_window(&self, w: &mut Writer, load: Value) {
        let (staged, definition) = (&self.plan.staged[&load], &self.program[load]);
        let Op::Load { place, .. } = &definition.op else { unreachable!("only loads are staged") };
        // TMA takes no window along its lines.
        let (along_lines, across_lines) = (self.context.form(place).fastest, self.context.form(place).fastest.other());
        let (Fill::Tma(_), Indices::Range { first, window: Some(Window { start, end }) }) =
            (&staged.fill, place.along(across_lines))
        else {
            return;
        };
        let Some(Storage::Shared(buffer)) = self.stored(load) else { unreachable!("its stage has been awaited") };
        let [first, start, end] = [first, start, end].map(|index| self.scalar(w, index));
        let tile = &staged.tile;
        let lines_left = (end.cast(&Type::U32) - first.cast(&Type::U32)).cast(&Type::U32);
        let is_cut = first.less_than(&start).or(first.at_least(&end));
        let is_cut = is_cut.or(lines_left.less_than(tile.shape.along(across_lines) as i64));

        let held = Held::coalesced(tile.shape, along_lines, tile.vector(along_lines), self.plan.threads.consumers);
        let width = tile.width(&held);
        let firsts = held.firsts(width);
        self.at_line(w, definition.line);
        w.when(is_cut, |w| {
            let zero: Reader<'_> = Rc::new(|_| constant(definition.ty, 0));
            let zeros = self.array(w, "zeros", definition.ty, width, &zero);
            w.when(self.is_first_replica(&held), |w| {
                w.unrolled("vector", firsts.values(), |w, vector| {
                    let line = as_index(first.clone()) + offset(firsts.position(across_lines), (&self.thread, &vector));
                    let line = w.constant("line", &Type::S32, line.cast(&Type::S32));
                    let to = buffer.pointer() + self.shared_offset(tile, &firsts, &vector);
                    w.when(line.less_than(&start).or(line.at_least(&end)), |w| w.run(store_elements(width, to, zeros)));
                });
            });
            // The fence also orders these stores before the next load into the stage.
            w.run(fence_async_proxy());
            self.sync(w);
        });
    }
}
