//! Lazy scaling: a warp leaves out the multiplication of its accumulators by factors that are all 1.

use std::rc::Rc;

use super::Printer;
use super::values::Reader;
use crate::cuda::emit::headers::tiles::in_any_lane;
use crate::cuda::emit::indexing::offset;
use crate::cuda::emit::{Expr, Type, Writer};
use crate::cuda::lower::Held;
use crate::tile::ir::{self, Axis, Op, Value};

impl<'a> Printer<'a> {
    /// Whether the schedule wants it for `value`, which is `tile * factors` or `factors * tile`.
    pub(super) fn is_scaled_lazily(&self, value: Value, tile: Value, factors: Value) -> bool {
        let shape = self.program[tile].shape;
        self.context.schedule.lazy_scaling == Some(true)
            && self.loop_depth.get() > 0
            && self.program[value].ty == ir::Type::F32
            && matches!(self.program[tile].op, Op::Bound | Op::Product(_))
            && shape.rows > 1
            && shape.columns > 1
            && self.program[factors].shape == shape.reduced(Axis::Columns)
    }

    /// `tile` times the factor of each row, in the layout `held`.
    pub(super) fn lazily_scaled(&self, w: &mut Writer, tile: Value, factors: Value, held: &Held) -> Reader<'a> {
        let projected = held.projected(self.program[factors].shape);
        let rows = projected.distinct();
        let row_of = rows.registers_for(&projected).expect("it has each projected value");
        let factors = self.reader(w, factors, &rows);
        let elements = self.reader(w, tile, held);
        let scaled = self.array(w, "scaled", ir::Type::F32, held.values(), &elements);
        let changes = |row: i64| factors(&row.into()).differs_from(Expr::float(&Type::F32, 1.0));
        let any_changes = (0..rows.values()).map(changes).fold(Expr::from(false), |any, one| any.or(one));
        w.when(in_any_lane(any_changes), |w| {
            w.unrolled("value", held.values(), |w, value| {
                w.run(scaled.at(&value).assign(scaled.at(&value) * factors(&offset(&row_of, &value))));
            });
        });
        Rc::new(move |number| scaled.at(number))
    }
}
