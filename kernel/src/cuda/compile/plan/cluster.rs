//! The blocks of a cluster: which loads they share, and which loop they split.

use std::collections::BTreeMap;

use super::products::{ProductPlan, Source};
use super::rings::Timing;
use super::staging::StagedLoad;
use super::threads::setting;
use super::{Context, is_product_in};
use crate::Error;
use crate::cuda::lower::{Mnk, WARP};
use crate::tile::ir::{Axis, Carried, Loop, Op, Parameter, Statement, Value, walk};

/// The largest cluster that every Hopper GPU can launch.
const MAX_BLOCKS: usize = 8;

/// Neighbouring tiles down (`m`) and across (`n`), and the parts of a split K (`k`). A block's rank counts them in that
/// order.
#[derive(Clone, Copy)]
pub(crate) struct Cluster(pub(crate) Mnk);

/// The loop whose iterations the blocks of a cluster share out.
pub(crate) struct SplitLoop {
    pub(crate) counter: Value,
    /// The warps of a tile whose accumulators one block adds up.
    pub(crate) owned_warps: i64,
    /// The accumulators of a thread, in all the loop's products.
    pub(crate) accumulators: i64,
}

impl Cluster {
    pub(super) fn new(context: &Context<'_>, has_producer: bool) -> Result<Self, Error> {
        let schedule = context.schedule;
        let along =
            |name: &str, blocks: Option<usize>| Ok::<_, Error>(setting(name, blocks, 1..=MAX_BLOCKS)?.unwrap_or(1));
        let cluster = Self(Mnk {
            m: along("blocks down a cluster", schedule.cluster.map(|[down, _]| down))?,
            n: along("blocks across a cluster", schedule.cluster.map(|[_, across]| across))?,
            k: along("parts of K", schedule.split_k)?,
        });
        setting("blocks in a cluster, with the parts of K", Some(cluster.size() as usize), 1..=MAX_BLOCKS)?;
        if !has_producer {
            return Ok(Self(Mnk::new(1, 1, 1)));
        }
        // A block past the last tile runs too. It stores nothing only because its place is outside the outputs.
        let has_whole_rows = |parameter: &Parameter| matches!(parameter, Parameter::Output { columns: None, .. });
        if cluster.0.n > 1 && context.program.parameters.iter().any(has_whole_rows) {
            return Err(Error::Unsupported(
                "a kernel with `OutRows` has one tile across, and so must its cluster".into(),
            ));
        }
        Ok(cluster)
    }

    pub(crate) fn size(self) -> i64 {
        self.tiles() * self.0.k
    }

    /// The tiles that it takes together. Their blocks have the same part of K, and may load parts of each other's stages.
    pub(crate) fn tiles(self) -> i64 {
        self.0.m * self.0.n
    }

    pub(crate) fn along(self, axis: Axis) -> i64 {
        match axis {
            Axis::Rows => self.0.m,
            Axis::Columns => self.0.n,
        }
    }

    /// The axis along which several blocks have the same place for a load, if all the blocks run it equally often.
    pub(super) fn axis_of_sharers(self, context: &Context<'_>, load: Value) -> Option<Axis> {
        let dependence = &context.facts.dependence;
        let follows =
            |values: &[Value], axis: Axis| dependence.follows_position(context.program, values, axis as usize);
        let spanned = || Axis::BOTH.into_iter().filter(|&axis| self.along(axis) > 1);
        if spanned().any(|axis| follows(dependence.control(load), axis)) {
            return None;
        }
        spanned().filter(|&axis| !follows(&[load], axis)).max_by_key(|&axis| self.along(axis))
    }
}

impl SplitLoop {
    /// `None` unless the cluster splits K.
    pub(super) fn find(
        context: &Context<'_>,
        cluster: Cluster,
        consumers: i64,
        products: &BTreeMap<Value, ProductPlan>,
        staged: &BTreeMap<Value, StagedLoad>,
    ) -> Result<Option<Self>, Error> {
        let parts = cluster.0.k;
        if parts == 1 {
            return Ok(None);
        }
        let program = context.program;
        let refuse =
            |problem: &str| Err(Error::Unsupported(format!("cannot split K in `{}`: {problem}", program.name)));
        let first = program.body.iter().position(|statement| is_product_in(program, statement));
        let Some((before, [Statement::Loop(looped), ..])) = first.map(|first| program.body.split_at(first)) else {
            return refuse("its first product is not in a loop, or that loop is in a branch");
        };
        if !only_adds_products(context, looped, products, staged) || looped.carried.len() != products.len() {
            return refuse("one loop must have all the products, and only add them to zeros, by `wgmma` from inputs");
        }
        let mut touches_output = false;
        for statements in [before, &looped.body] {
            walk(statements, &mut |statement| touches_output |= matches!(statement, Statement::Store(_)));
        }
        if touches_output {
            return refuse("it uses an output before its loop has ended");
        }
        let cores = products.values().filter_map(|product| product.cores.as_ref());
        Ok(Some(Self {
            counter: looped.counter,
            owned_warps: ((consumers / WARP) as u64).div_ceil(parts as u64) as i64,
            accumulators: cores.map(|cores| cores.c.values()).sum(),
        }))
    }
}

fn only_adds_products(
    context: &Context<'_>,
    looped: &Loop,
    products: &BTreeMap<Value, ProductPlan>,
    staged: &BTreeMap<Value, StagedLoad>,
) -> bool {
    let Context { program, facts, .. } = context;
    let is_produced =
        |load: Value| staged[&load].timing == Timing::Produced && looped.body.contains(&Statement::Define(load));
    let is_sum = |each: &Carried| {
        matches!(&program[each.next].op, Op::Product(product) if product.addend == Some(each.current))
            && products[&each.next].is_wgmma()
            && products[&each.next].staged_loads().all(is_produced)
            && products[&each.next].b.source != Source::FromRegisters
            && facts.is_consumed(each.current)
            && facts.is_consumed(each.next)
            && context.is_zero(each.initial)
    };
    looped.is_flat() && looped.carried.iter().all(is_sum)
}
