//! The buffers of staged loads, and when each is filled and handed back.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::RangeInclusive;

use super::Context;
use super::products::{ProductPlan, TensorCores};
use super::staging::{Fill, StagedLoad};
use crate::cuda::lower::{Held, SharedTile, WARPGROUP};
use crate::tile::ir::{Block, Carried, Loop, Op, Product, Program, Statement, Value, walk};

/// When a staged load runs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Timing {
    /// The producer runs it as soon as a buffer is free.
    Produced,
    /// All threads start it some iterations of its loop ahead.
    Prefetched,
    /// All threads run it where it stands, and wait.
    InTurn,
}

/// Loads of one block that share a stage of a ring, and so its barriers.
pub(crate) struct Group {
    /// In the order of the program.
    pub(crate) loads: Vec<Value>,
    pub(crate) ring: usize,
    /// The number of the last load's statement in their block. A prefetched group spans its whole block.
    loaded_at: usize,
    /// The numbers of the first and the last statement of their block that read them.
    pub(crate) first_use: usize,
    pub(crate) last_use: usize,
}

/// Buffers that are filled in turn. Groups that follow one another share a ring if their stages are alike.
pub(crate) struct Ring {
    pub(crate) stage: Stage,
    /// Whether a loop fills it.
    pub(crate) is_in_loop: bool,
}

/// What one stage of a ring holds, and how it is filled.
#[derive(PartialEq)]
pub(crate) struct Stage {
    pub(crate) tiles: Vec<SharedTile>,
    /// The operand of each tile.
    parameters: Vec<usize>,
    /// Which tiles TMA fills. It is not ordered with threads that fill the same memory.
    by_tma: Vec<bool>,
    pub(crate) timing: Timing,
    /// Whether other blocks of the cluster fill a part of it. It is then free only when all their warps have read theirs.
    pub(crate) is_multicast: bool,
    /// The bytes that TMA brings.
    pub(crate) tma_bytes: i64,
    pub(crate) has_async_copies: bool,
    pub(crate) has_plain_stores: bool,
}

#[derive(Default)]
pub(crate) struct Pipeline {
    pub(crate) rings: Vec<Ring>,
    /// By their last load.
    pub(crate) groups: BTreeMap<Value, Group>,
    /// For each product of a loop that only adds up `wgmma`s from the producer's buffers, all that loop's products, in their order.
    pub(crate) summed: HashMap<Value, Vec<Value>>,
    /// The products of the loops that only add up products of fragments, from tiles that `cp.async` brings ahead of time.
    pub(crate) multistage: HashSet<Value>,
}

impl Stage {
    pub(crate) fn is_filled_by_threads(&self) -> bool {
        self.has_async_copies || self.has_plain_stores
    }

    /// Whether a `full` barrier says when it has been filled.
    pub(crate) fn has_barrier(&self) -> bool {
        self.timing == Timing::Produced || self.tma_bytes > 0
    }

    /// The arrivals that complete it: one thread's for TMA, and each of the producer's for either other kind of fill.
    pub(crate) fn arrivals(&self) -> i64 {
        let producers = if self.timing == Timing::Produced { WARPGROUP } else { 0 };
        i64::from(self.tma_bytes > 0)
            + producers * (i64::from(self.has_async_copies) + i64::from(self.has_plain_stores))
    }
}

struct Planner<'a> {
    context: &'a Context<'a>,
    products: &'a BTreeMap<Value, ProductPlan>,
    staged: &'a BTreeMap<Value, StagedLoad>,
    pipeline: Pipeline,
}

impl Pipeline {
    pub(crate) fn stage_of(&self, group: &Group) -> &Stage {
        &self.rings[group.ring].stage
    }

    /// Forgets the multistage loops whose state has another layout than its product.
    pub(super) fn keep_multistage_in_place(&mut self, program: &Program, layouts: &HashMap<Value, Held>) {
        walk(&program.body, &mut |statement| {
            if let Statement::Loop(Loop { carried, .. }) = statement
                && carried.iter().any(|each| layouts.get(&each.current) != layouts.get(&each.next))
            {
                self.multistage.retain(|product| carried.iter().all(|each| each.next != *product));
            }
        });
    }

    pub(super) fn new(
        context: &Context<'_>,
        products: &BTreeMap<Value, ProductPlan>,
        staged: &BTreeMap<Value, StagedLoad>,
    ) -> Self {
        let mut planner = Planner { context, products, staged, pipeline: Self::default() };
        planner.block(&context.program.body, false, &[]);
        planner.pipeline
    }
}

impl Planner<'_> {
    /// The products in these statements, at any depth.
    fn products_in(&self, statements: &[Statement]) -> Vec<Value> {
        let mut found = Vec::new();
        walk(statements, &mut |statement| match statement {
            Statement::Define(value) if self.products.contains_key(value) => found.push(*value),
            _ => {}
        });
        found
    }

    /// The block's own staged loads. Prefetched ones all go together, as do those of a loop that only adds up products.
    /// Others do if the same statements read them first and last.
    fn groups(&self, block: &Block) -> Vec<Group> {
        // Each load that a product of the block reads, as a group by itself.
        let mut spans: BTreeMap<Value, Group> = BTreeMap::new();
        for (number, statement) in block.iter().enumerate() {
            let from_here =
                |load: Value| Group { loads: vec![load], ring: 0, loaded_at: 0, first_use: number, last_use: number };
            for product in self.products_in(std::slice::from_ref(statement)) {
                for load in self.products[&product].staged_loads() {
                    spans.entry(load).or_insert_with(|| from_here(load)).last_use = number;
                }
            }
        }
        let only_sums = self
            .products_in(block)
            .iter()
            .any(|product| self.pipeline.summed.contains_key(product) && block.contains(&Statement::Define(*product)));
        let mut groups: Vec<Group> = Vec::new();
        for (loaded_at, statement) in block.iter().enumerate() {
            let Statement::Define(load) = statement else { continue };
            let Some(own) = spans.remove(load) else { continue };
            let timing = self.staged[load].timing;
            let goes_with = |group: &&mut Group| {
                self.staged[&group.loads[0]].timing == timing
                    && (timing == Timing::Prefetched
                        || only_sums
                        || (group.first_use, group.last_use) == (own.first_use, own.last_use))
            };
            match groups.iter_mut().find(goes_with) {
                Some(group) => {
                    group.loads.push(*load);
                    group.first_use = group.first_use.min(own.first_use);
                    group.last_use = group.last_use.max(own.last_use);
                    group.loaded_at = if timing == Timing::Prefetched { 0 } else { loaded_at };
                }
                None if timing == Timing::Prefetched => {
                    groups.push(Group { loaded_at: 0, first_use: 0, last_use: block.len() - 1, ..own });
                }
                None => groups.push(Group { loaded_at, ..own }),
            }
        }
        self.add_companions(block, &mut groups);
        groups
    }

    /// Each companion joins the group with its timing that is next to be read, or else the last.
    fn add_companions(&self, block: &Block, groups: &mut [Group]) {
        for (number, statement) in block.iter().enumerate() {
            let Statement::Define(load) = statement else { continue };
            let Some(timing) = self.staged.get(load).filter(|own| own.is_companion).map(|own| own.timing) else {
                continue;
            };
            let alike = groups.iter_mut().filter(|group| self.staged[&group.loads[0]].timing == timing);
            let nearest = alike.min_by_key(|group| (group.last_use < number, group.last_use.abs_diff(number)));
            let group = nearest.expect("a companion's loop has a factor with its timing");
            group.loads.push(*load);
            group.loads.sort_unstable();
            if timing != Timing::Prefetched {
                group.loaded_at = group.loaded_at.max(number);
                group.first_use = group.first_use.min(number);
                group.last_use = group.last_use.max(number);
            }
        }
    }

    fn stage_of(&self, group: &Group) -> Stage {
        let loads = || group.loads.iter().map(|load| &self.staged[load]);
        let tma_tiles = loads().filter(|load| matches!(load.fill, Fill::Tma(_))).map(|load| &load.tile);
        let parameter = |load: &Value| match &self.context.program[*load].op {
            Op::Load { place, .. } => place.parameter,
            _ => unreachable!("only loads are staged"),
        };
        Stage {
            tiles: loads().map(|load| load.tile.clone()).collect(),
            parameters: group.loads.iter().map(parameter).collect(),
            by_tma: loads().map(|load| matches!(load.fill, Fill::Tma(_))).collect(),
            timing: self.staged[&group.loads[0]].timing,
            is_multicast: loads().any(|load| load.sharers.is_some()),
            tma_bytes: tma_tiles.map(|tile| tile.shape.size() as i64 * tile.element.bytes()).sum(),
            has_async_copies: loads().any(|load| matches!(load.fill, Fill::Async { .. })),
            has_plain_stores: loads().any(|load| matches!(load.fill, Fill::ThroughRegisters(_))),
        }
    }

    /// `held` are the rings that the blocks around this one need meanwhile.
    fn block(&mut self, block: &Block, is_in_loop: bool, held: &[usize]) {
        // The ring of each group so far, and the statements during which the group needs it.
        let mut claims: Vec<(usize, RangeInclusive<usize>)> = Vec::new();
        let busy = |claims: &[(usize, RangeInclusive<usize>)], during: &RangeInclusive<usize>| -> Vec<usize> {
            let meeting =
                claims.iter().filter(|(_, span)| span.start() <= during.end() && during.start() <= span.end());
            meeting.map(|(ring, _)| *ring).chain(held.iter().copied()).collect()
        };
        for mut group in self.groups(block) {
            let stage = self.stage_of(&group);
            // A product may stay in flight until the next loop or branch, and its ring moves on only when it ends. So two groups
            // share a ring only if a loop or a branch lies between them, whichever of the two comes first.
            let is_compound = |statement: &Statement| !statement.blocks().is_empty();
            let since = block[..group.loaded_at].iter().rposition(is_compound).map_or(0, |number| number + 1);
            let span = since..=group.last_use;
            let busy = busy(&claims, &span);
            let rings = &mut self.pipeline.rings;
            let free = (0..rings.len()).find(|number| rings[*number].stage == stage && !busy.contains(number));
            group.ring = free.unwrap_or_else(|| {
                rings.push(Ring { stage, is_in_loop });
                rings.len() - 1
            });
            rings[group.ring].is_in_loop |= is_in_loop;
            claims.push((group.ring, span));
            self.pipeline.groups.insert(*group.loads.last().expect("a group has a load"), group);
        }
        for (number, statement) in block.iter().enumerate() {
            if let Statement::Loop(looped) = statement {
                self.classify(looped);
            }
            let is_in_loop = is_in_loop || matches!(statement, Statement::Loop(_));
            for inner in statement.blocks() {
                self.block(inner, is_in_loop, &busy(&claims, &(number..=number)));
            }
        }
    }

    /// A loop's products, if each multiplies two of the loop's own staged loads and adds to a carried value that nothing else
    /// touches, and the loop has no loop or branch inside.
    fn summed_products(&self, looped: &Loop) -> Option<Vec<Value>> {
        let Context { program, facts, .. } = self.context;
        let is_summed = |&value: &Value| {
            let Op::Product(product) = &program[value].op else { unreachable!("it is a product") };
            let adds_to = |carried: &Carried| {
                carried.next == value && Some(carried.current) == product.addend && facts.is_consumed(carried.current)
            };
            self.products[&value].staged_loads().filter(|&load| facts.are_in_one_block(load, value)).count() == 2
                && looped.carried.iter().any(adds_to)
                && facts.is_consumed(value)
        };
        let products = self.products_in(&looped.body);
        (looped.is_flat() && !products.is_empty() && products.iter().all(is_summed)).then_some(products)
    }

    /// Notes a loop that only adds up products, if it has a pipeline of its own.
    fn classify(&mut self, looped: &Loop) {
        let Some(products) = self.summed_products(looped) else { return };
        let plans = || products.iter().map(|product| &self.products[product]);
        let loads = || {
            products.iter().flat_map(|&product| self.products[&product].staged_loads()).map(|load| &self.staged[&load])
        };
        let is_summed = plans().all(ProductPlan::is_wgmma) && loads().all(|load| load.timing == Timing::Produced);

        // Each step's fragments have one of two buffers, which must be the same in every stage.
        let steps = |plan: &ProductPlan| plan.cores.as_ref().filter(|cores| !cores.is_wgmma()).map(TensorCores::steps);
        let first_steps = plans().next().and_then(steps).filter(|steps| steps % 2 == 0);
        let is_unscaled =
            |&value: &Value| matches!(self.context.program[value].op, Op::Product(Product { scale: None, .. }));
        let is_multistage = first_steps.is_some()
            && plans().all(|plan| steps(plan) == first_steps)
            && loads().all(|load| load.timing == Timing::Prefetched && matches!(load.fill, Fill::Async { .. }))
            && looped.carried.len() == products.len()
            && products.iter().all(is_unscaled)
            && !looped.defined().any(|load| self.staged.get(&load).is_some_and(|load| load.is_companion))
            && !looped.body.iter().any(|statement| matches!(statement, Statement::Store(_)));
        if is_summed {
            self.pipeline.summed.extend(products.iter().map(|&product| (product, products.clone())));
        } else if is_multistage {
            self.pipeline.multistage.extend(products);
        }
    }
}
