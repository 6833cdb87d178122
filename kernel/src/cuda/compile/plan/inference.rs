//! The thread-value layout of each tile.
//!
//! A few operations want a layout, and each offers it. The strongest offer is taken first, and spreads to the tiles that
//! are computed from it or with it. Where two layouts meet, the printer converts one, so no program is refused for a conflict.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use layout_types::DynLayout;

use super::facts::untransposed;
use super::products::ProductPlan;
use super::staging::StagedLoad;
use super::{Context, check_values, unsupported};
use crate::Error;
use crate::cuda::element::per_vector;
use crate::cuda::lower::{Held, NibbleOrder};
use crate::tile::ir::{Axis, Op, Place, Shape, Statement, Value, walk};

/// Why a tile should have a layout, the strongest reason first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Reason {
    /// Its operation gives no other: a product's accumulators, or the user's choice.
    Fixed,
    /// It meets a tile of its own shape element by element, or is its transpose.
    Tied,
    /// It becomes the tile that the user chose a layout for.
    BeforeChoice,
    /// It is a product's A.
    Fragment,
    Reduced,
    Broadcast,
    /// It is the result of scalar multiply-adds.
    ScalarProduct,
    /// It is loaded or stored.
    Coalesced,
    Any,
}

/// How one tile's layout gives another's.
struct Link {
    to: Value,
    reason: Reason,
    relation: Relation,
}

/// Which element of one tile goes with each element of another.
#[derive(Clone)]
enum Relation {
    /// The same one, after broadcasting.
    Same,
    Transposed,
    /// The one in the same row, and in the column that this layout gives.
    Columns(DynLayout),
}

/// Offers are taken in this order. For one reason, larger tiles and longer vectors go first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    reason: Reason,
    size: Reverse<usize>,
    vector: Reverse<i64>,
    number: usize,
}

struct Inference<'a> {
    context: &'a Context<'a>,
    staged: &'a BTreeMap<Value, StagedLoad>,
    threads: i64,
    links: HashMap<Value, Vec<Link>>,
    offers: BTreeMap<Rank, (Value, Held)>,
    offers_made: usize,
    layouts: HashMap<Value, Held>,
}

pub(super) fn infer(
    context: &Context<'_>,
    threads: i64,
    products: &BTreeMap<Value, ProductPlan>,
    staged: &BTreeMap<Value, StagedLoad>,
) -> Result<HashMap<Value, Held>, Error> {
    let (links, offers, layouts) = Default::default();
    let mut inference = Inference { context, staged, threads, links, offers, offers_made: 0, layouts };
    let mut tiles = context.facts.defined.clone();
    walk(&context.program.body, &mut |statement| tiles.extend(inference.link_bound_values(statement)));
    for &value in &context.facts.defined {
        inference.add_definition(value, products.get(&value))?;
    }
    for store in &context.facts.stores {
        let coalesced = inference.offer_coalesced(store.value, &store.place);
        // A tile that is free or in another layout may be stored in this one.
        check_values(&coalesced, store.line)?;
    }
    inference.settle()?;
    tiles.sort_by_key(|&value| Reverse(context.program[value].shape.size()));
    for value in tiles {
        let definition = &context.program[value];
        if inference.needs_layout(value) {
            let held = Held::coalesced(definition.shape, Axis::Columns, per_vector(definition.ty.dtype()), threads);
            inference.offer(value, Reason::Any, held);
            inference.settle()?;
        } else if context.facts.is_free(value) {
            check_values(&Held::coalesced(definition.shape, Axis::Columns, 1, threads), definition.line)?;
        }
    }
    Ok(inference.layouts)
}

impl Inference<'_> {
    fn needs_layout(&self, value: Value) -> bool {
        let Context { program, facts, .. } = self.context;
        program[value].shape != Shape::SCALAR
            && !facts.is_free(value)
            && !self.layouts.contains_key(&value)
            && self.staged.get(&untransposed(program, value).0).is_none_or(|load| load.is_companion)
    }

    fn offer(&mut self, value: Value, reason: Reason, held: Held) {
        if self.needs_layout(value) {
            self.offers_made += 1;
            let vector =
                if reason == Reason::Coalesced { held.run(Axis::Rows).max(held.run(Axis::Columns)) } else { 0 };
            let rank =
                Rank { reason, size: Reverse(held.shape().size()), vector: Reverse(vector), number: self.offers_made };
            self.offers.insert(rank, (value, held));
        }
    }

    fn offer_coalesced(&mut self, value: Value, place: &Place) -> Held {
        let held = self.context.coalesced(place, self.context.program[value].shape, self.threads);
        self.offer(value, Reason::Coalesced, held.clone());
        held
    }

    /// Takes offers until none is left.
    fn settle(&mut self) -> Result<(), Error> {
        while let Some((_, (value, held))) = self.offers.pop_first() {
            if !self.needs_layout(value) {
                continue;
            }
            check_values(&held, self.context.program[value].line)?;
            self.layouts.insert(value, held.clone());
            for link in self.links.remove(&value).unwrap_or_default() {
                let shape = self.context.program[link.to].shape;
                if self.needs_layout(link.to) {
                    let derived = match &link.relation {
                        Relation::Same if shape == held.shape() => held.clone(),
                        Relation::Same => held.projected(shape).distinct(),
                        Relation::Transposed => held.transposed(),
                        Relation::Columns(columns) => held.in_columns(shape, columns).distinct(),
                    };
                    self.offer(link.to, link.reason, derived);
                }
            }
        }
        Ok(())
    }

    fn link(&mut self, from: Value, to: Value, reason: Reason) {
        self.links.entry(from).or_default().push(Link { to, reason, relation: Relation::Same });
    }

    fn tie(&mut self, first: Value, second: Value, relation: &Relation) {
        for (from, to) in [(first, second), (second, first)] {
            self.links.entry(from).or_default().push(Link { to, reason: Reason::Tied, relation: relation.clone() });
        }
    }

    /// Ties a result to each operand of its own shape, and hands its layout on to those that are broadcast.
    fn link_operands(&mut self, result: Value, operands: &[Value]) {
        for &operand in operands {
            if self.context.program[operand].shape == self.context.program[result].shape {
                self.tie(result, operand, &Relation::Same);
            } else {
                self.link(result, operand, Reason::Broadcast);
            }
        }
    }

    /// Ties the values that a loop or a branch defines to those that they may be, and returns them.
    fn link_bound_values(&mut self, statement: &Statement) -> Vec<Value> {
        let sources: Vec<(Value, Vec<Value>)> = match statement {
            Statement::Loop(looped) => (looped.carried.iter())
                .flat_map(|each| [(each.current, vec![each.next, each.initial]), (each.result, vec![each.current])])
                .collect(),
            Statement::Branch(branch) => (branch.results.iter().enumerate())
                .map(|(number, &result)| (result, vec![branch.if_true.yields[number], branch.if_false.yields[number]]))
                .collect(),
            Statement::Define(_) | Statement::Store(_) => Vec::new(),
        };
        sources.iter().for_each(|(bound, sources)| self.link_operands(*bound, sources));
        sources.into_iter().map(|(bound, _)| bound).collect()
    }

    fn add_definition(&mut self, value: Value, plan: Option<&ProductPlan>) -> Result<(), Error> {
        let definition = &self.context.program[value];
        match (&definition.op, plan) {
            (&Op::Transpose(operand), _) => self.tie(value, operand, &Relation::Transposed),
            (&Op::Dequantise { words, scales }, _) => {
                let order = NibbleOrder::new(definition.shape.columns as i64);
                let groups = order.groups(self.context.program[scales].shape.columns as i64);
                for (to, columns) in [(words, order.words), (scales, groups)] {
                    let link = Link { to, reason: Reason::Fragment, relation: Relation::Columns(columns) };
                    self.links.entry(value).or_default().push(link);
                }
            }
            (&Op::Reduce { operand, .. }, _) => self.link(operand, value, Reason::Reduced),
            (Op::HeldAs(operand, layout), _) => {
                let held = Held::new(definition.shape, layout).map_err(|_| {
                    let problem =
                        format_args!("the leaves of {layout} must part evenly at whole columns and at whole warps");
                    unsupported(definition.line, problem)
                })?;
                self.offer(value, Reason::Fixed, held);
                self.link(value, *operand, Reason::BeforeChoice);
            }
            (Op::Load { place, .. }, _) => {
                self.link_operands(value, &place.operands());
                self.offer_coalesced(value, place);
            }
            (Op::Product(product), Some(plan)) => {
                self.link_operands(value, product.addend.as_slice());
                self.link_operands(value, product.scale.as_slice());
                match &plan.cores {
                    Some(cores) => self.offer(value, Reason::Fixed, cores.c.clone()),
                    None => {
                        // Lanes read neighbouring columns of B: several each if those are consecutive, and otherwise one.
                        let vector = plan.b.tile.vector(Axis::Rows).min(4);
                        let held = Held::coalesced(definition.shape, Axis::Columns, vector, self.threads);
                        self.offer(value, Reason::ScalarProduct, held);
                    }
                }
                if let (Some(cores), None) = (&plan.cores, &plan.a) {
                    check_values(&cores.a, definition.line)?;
                    self.offer(product.a, Reason::Fragment, cores.a.clone());
                }
            }
            (op, _) => self.link_operands(value, &op.operands()),
        }
        Ok(())
    }
}
