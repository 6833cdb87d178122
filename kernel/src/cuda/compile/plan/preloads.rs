//! The staged loads that go on into registers, because a loop takes them as A again and again.

use std::collections::BTreeMap;

use super::Context;
use super::products::{ProductPlan, Source};
use crate::cuda::lower::{FragmentLoads, Held, SharedTile};
use crate::tile::ir::{Op, Value};

pub(crate) struct Preload {
    /// The layout that its products take.
    pub(crate) held: Held,
    pub(crate) tile: SharedTile,
    pub(crate) loads: FragmentLoads,
    /// The threads of their tiling.
    pub(crate) threads: i64,
    pub(super) products: Vec<Value>,
}

/// Chooses them if the schedule says so, and has their products take A from registers.
pub(super) fn choose(context: &Context<'_>, products: &mut BTreeMap<Value, ProductPlan>) -> BTreeMap<Value, Preload> {
    let mut chosen = BTreeMap::new();
    if context.schedule.preloaded != Some(true) {
        return chosen;
    }
    for &load in &context.facts.defined {
        if let Some(preload) = Preload::new(context, products, load) {
            preload.products.iter().for_each(|product| products.get_mut(product).expect("it is a product").a = None);
            chosen.insert(load, preload);
        }
    }
    chosen
}

impl Preload {
    fn new(context: &Context<'_>, products: &BTreeMap<Value, ProductPlan>, load: Value) -> Option<Self> {
        let Context { program, facts, .. } = context;
        let users: Vec<Value> = facts.uses(load).iter().map(|each| each.user).collect::<Option<_>>()?;
        let first = products.get(users.first()?)?;
        let (cores, factor) = (first.cores.as_ref()?, first.a.as_ref()?);
        let takes_it_alike = |user: &Value| {
            matches!(&program[*user].op, Op::Product(product) if product.a == load && product.b != load)
                && products[user].cores.as_ref().is_some_and(|own| own.a == cores.a)
        };
        let suits = factor.source == Source::Staged(load)
            && program[load].ty.bytes() == 2
            && users.iter().all(takes_it_alike)
            && facts.is_read_in_inner_block(load);
        let loads = cores.loads_of_a(&factor.tile).ok().filter(|_| suits)?;
        Some(Self { held: cores.a.clone(), tile: factor.tile.clone(), loads, threads: cores.threads, products: users })
    }
}
