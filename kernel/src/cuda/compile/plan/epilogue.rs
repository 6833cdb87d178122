//! The stores of tiles that lie in registers as a product's accumulators do, with the work that leads up to them.
//!
//! Each warp takes its part of such a tile one *chunk* at a time: it loads what the chunk needs, computes it, and stores
//! it. So few registers are in use, and one chunk is on its way to memory while the next is computed. Spare
//! registers let the loads run some chunks ahead.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::Context;
use super::products::{ProductPlan, TensorCores};
use crate::cuda::lower::{Accumulators, Held};
use crate::tile::ir::{Axis, Definition, Indices, Op, Parameter, Shape, Store, Value};

pub(crate) struct Epilogue {
    pub(crate) store: Store,
    /// The product whose layout the stored tile has.
    pub(crate) product: Value,
    pub(crate) accumulators: Accumulators,
    /// The tiles and rows that only this store needs, in the program's order. They are computed a chunk at a time.
    pub(crate) fused: Vec<Value>,
    /// The loads of rows, columns and scalars for it that start before the tile's products, which hide their latency.
    pub(crate) early_loads: Vec<Value>,
}

/// By the number of the output.
pub(super) fn find_all(
    context: &Context<'_>,
    products: &BTreeMap<Value, ProductPlan>,
    layouts: &HashMap<Value, Held>,
) -> BTreeMap<usize, Epilogue> {
    let find = |store: &Store| {
        let has_layout = |cores: &TensorCores| layouts.get(&store.value) == Some(&cores.c);
        let (&product, plan) = products.iter().find(|(_, plan)| plan.cores.as_ref().is_some_and(has_layout))?;
        Some((store.place.parameter, Epilogue::new(context, store, product, plan.cores.as_ref()?, layouts)?))
    };
    context.facts.stores.iter().filter_map(find).collect()
}

impl Epilogue {
    fn new(
        context: &Context<'_>,
        store: &Store,
        product: Value,
        cores: &TensorCores,
        layouts: &HashMap<Value, Held>,
    ) -> Option<Self> {
        let Context { program, facts, .. } = context;
        // A lane's pair of bytes is too short a run for any store that a warp could make alone.
        if program[store.value].ty.bytes() == 1 || cores.c.replica().cosize().ok()? != 1 {
            return None;
        }
        let own = own_values(context, store, &cores.c, layouts);

        // Warps do not wait for each other. So each may read the output only at the elements that it is about to store.
        let output = store.place.parameter;
        let reads_output =
            |value: &&Value| matches!(&program[**value].op, Op::Load { place, .. } if place.parameter == output);
        let reads = own.iter().filter(reads_output).count();
        let has_one_tile = matches!(program.parameters[output], Parameter::Output { columns: Some(_), .. });
        if facts.accesses_outside_loops(output) != Some(1 + reads) || reads > 0 && !has_one_tile {
            return None;
        }

        let (fused, columns_and_scalars): (Vec<Value>, _) =
            own.iter().partition(|&&value| program[value].shape.columns > 1);
        let is_early = |&value: &Value| {
            let Definition { op, shape, .. } = &program[value];
            matches!(op, Op::Load { .. })
                && (shape.rows == 1 || shape.columns == 1)
                && facts.is_at_top(value)
                && facts.dependence.are_known_at_start(program, &op.operands())
        };
        Some(Self {
            store: store.clone(),
            product,
            accumulators: Accumulators::new(&cores.tiling).ok()?,
            early_loads: fused.iter().chain(&columns_and_scalars).copied().filter(is_early).collect(),
            fused: fused.into_iter().filter(|&value| !facts.is_inline(value)).collect(),
        })
    }

    /// The shapes of the loads that it makes for each chunk.
    pub(super) fn fused_loads<'a>(&'a self, context: &'a Context<'_>) -> impl Iterator<Item = Shape> {
        let definitions = self.fused.iter().map(|&value| &context.program[value]);
        definitions.filter(|definition| matches!(definition.op, Op::Load { .. })).map(|definition| definition.shape)
    }
}

/// The loads and elementwise operations of a store's own block that nothing but the store needs, and that each thread
/// computes for its own elements of it.
fn own_values(context: &Context<'_>, store: &Store, held: &Held, layouts: &HashMap<Value, Held>) -> BTreeSet<Value> {
    let Context { program, facts, .. } = context;
    let mut own = BTreeSet::new();
    if !facts.is_consumed(store.value) {
        return own;
    }
    let suits = |value: Value| {
        let definition = &program[value];
        let is_local = match &definition.op {
            Op::Load { place, .. } => {
                let is_range = |axis: Axis| matches!(place.along(axis), Indices::Range { .. });
                // A load that moves to the store must not pass another access to its own output.
                let may_move = place.parameter == store.place.parameter || !facts.is_revisited(place.parameter);
                may_move && Axis::BOTH.into_iter().all(is_range) && program[place.batch].shape == Shape::SCALAR
            }
            op => op.is_elementwise(),
        };
        let has_layout = |own: &Held| match definition.shape {
            shape if shape == held.shape() => own == held,
            shape => shape.broadcasts_to(held.shape()) && *own == held.projected(shape).distinct(),
        };
        is_local && (definition.shape == Shape::SCALAR || layouts.get(&value).is_some_and(has_layout))
    };
    // Each value's users come after it.
    for &value in facts.defined.iter().rev() {
        let serves_store = || facts.uses(value).iter().all(|each| each.user.is_some_and(|user| own.contains(&user)));
        if (value == store.value || serves_store() && facts.are_in_one_block(value, store.value)) && suits(value) {
            own.insert(value);
        }
    }
    own
}
