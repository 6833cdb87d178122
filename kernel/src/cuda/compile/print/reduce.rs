//! Reductions: within each thread, then across the lanes of a warp, and then across warps.

use std::rc::Rc;

use layout_types::DynLayout;

use super::Printer;
use super::arithmetic::{binary, identity};
use super::values::Reader;
use crate::cuda::compile::parameters::c_type;
use crate::cuda::emit::headers::functions::shared_at;
use crate::cuda::emit::headers::tiles::{rounded_sum, shuffle_across};
use crate::cuda::emit::indexing::offset;
use crate::cuda::emit::{Expr, Writer};
use crate::cuda::lower::{Held, WARP};
use crate::tile::ir::{Axis, Binary, Type, Value};

impl Printer<'_> {
    pub(super) fn define_reduction(&self, w: &mut Writer, value: Value, operator: Binary, axis: Axis, operand: Value) {
        let definition = &self.program[value];
        self.at_line(w, definition.line);
        let held = self.layout_of(operand);
        let elements = self.reader(w, operand, &held);
        let projected = held.projected(definition.shape);
        let reduced = projected.distinct();
        let registers = reduced.registers_for(&projected).expect("it has each projected value");
        self.note_registers(w, value, "the reduction", &reduced);

        let start: Reader<'_> = Rc::new(|_| identity(operator, definition.ty));
        let results = self.array(w, &self.name(value), definition.ty, reduced.values(), &start);
        let combine = |result: Expr, other: Expr| result.assign(binary(operator, result.clone(), other));
        w.unrolled("value", held.values(), |w, value| {
            w.run(combine(results.at(offset(&registers, &value)), elements(&value)))
        });

        // The operators commute, so every lane ends with the same bits.
        let spread = held.spread(axis);
        let lane_bits =
            (0..WARP.ilog2()).map(|bit| 1 << bit).filter(|&bit| spread.lanes.at(bit).is_ok_and(|place| place != 0));
        let lane_bits: Vec<i64> = lane_bits.collect();
        if !lane_bits.is_empty() {
            w.unrolled("value", reduced.values(), |w, value| {
                for &bit in &lane_bits {
                    let (own, other) = (results.at(&value), shuffle_across(results.at(&value), bit));
                    let is_float_sum = operator == Binary::Add && definition.ty == Type::F32;
                    w.run(if is_float_sum { own.assign(rounded_sum(own.clone(), other)) } else { combine(own, other) });
                }
            });
        }
        let warps = spread.warp_group.cosize().expect("a block has few warps");
        if warps > 1 {
            let partials = Partials { results: &results, reduced: &reduced, warps };
            let is_writer = self.is_first_replica(&held).and(offset(&spread.lanes, self.lane()).equals(0));
            self.across_warps(w, value, operator, partials, is_writer, offset(&spread.warp_group, self.warp()));
        }
        self.bind_array(value, results, reduced);
    }

    /// Each of a group of warps writes its partial results, and then each thread combines them all, in one order.
    fn across_warps(
        &self,
        w: &mut Writer,
        value: Value,
        operator: Binary,
        partials: Partials<'_>,
        is_writer: Expr,
        own_warp: Expr,
    ) {
        let Partials { results, reduced, warps } = partials;
        let ty = self.program[value].ty;
        // (warp, result) -> offset.
        let layout = DynLayout::make_layout((warps, reduced.shape().size() as i64)).expect("a tile is small");
        let start = self.claim_scratch(w, layout.size() * ty.bytes());
        let buffer = w.constant("partials", &c_type(ty).pointer(), shared_at(&c_type(ty), start));
        let partial = |warp: &Expr, value: &Expr| {
            buffer.at(offset(&layout, (warp, offset(reduced.layout(), (&self.thread, value)))))
        };
        w.when(is_writer, |w| {
            w.unrolled("value", reduced.values(), |w, value| {
                w.run(partial(&own_warp, &value).assign(results.at(&value)))
            });
        });
        self.sync(w);
        w.unrolled("value", reduced.values(), |w, value| {
            let result = results.at(&value);
            w.run(result.assign(identity(operator, ty)));
            w.unrolled("warp", warps, |w, warp| {
                w.run(result.assign(binary(operator, result.clone(), partial(&warp, &value))))
            });
        });
    }
}

/// What each warp has reduced by itself.
struct Partials<'a> {
    results: &'a Expr,
    reduced: &'a Held,
    /// The warps that have a part of each result.
    warps: i64,
}
