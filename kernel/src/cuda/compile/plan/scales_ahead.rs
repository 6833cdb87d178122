//! The scalar loads that scale a loop's `wgmma`s, and that start an iteration early.
//!
//! Such a load starts while the tensor cores are busy with the iteration before. At the top of its own iteration, the chain of
//! instructions that finds its address would leave them idle, which costs block-scaled FP8 about 7%.

use std::collections::BTreeMap;

use super::Context;
use super::products::ProductPlan;
use crate::tile::ir::{Op, Product, Shape, Statement, Value, walk};

/// For each such load, the product during whose instructions it starts.
pub(super) fn find(context: &Context<'_>, products: &BTreeMap<Value, ProductPlan>) -> BTreeMap<Value, Value> {
    let Context { program, facts, .. } = context;
    let mut found = BTreeMap::new();
    walk(&program.body, &mut |statement| {
        let Statement::Loop(looped) = statement else { return };
        let with_scale = |value: Value| match program[value].op {
            Op::Product(Product { scale, .. }) if products[&value].is_wgmma() => Some((value, scale?)),
            _ => None,
        };
        let (scaled, scales): (Vec<Value>, Vec<Value>) = looped.defined().filter_map(with_scale).unzip();
        let Some(&first) = scaled.first() else { return };
        let is_needed = facts.dependence.needed_by(&scales);
        let runs_ahead = |&load: &Value| {
            let Op::Load { place, .. } = &program[load].op else { return false };
            program[load].shape == Shape::SCALAR
                && is_needed[load.number()]
                && !program.parameters[place.parameter].is_output()
                && facts.indices.can_be_prefetched(load, &place.operands())
        };
        found.extend(looped.defined().filter(runs_ahead).map(|load| (load, first)));
    });
    found
}
