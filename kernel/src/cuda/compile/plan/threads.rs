//! The threads of a block, and the other choices of a schedule.

use std::collections::{BTreeMap, HashSet};
use std::ops::RangeInclusive;

use super::cluster::Cluster;
use super::products::{ProductPlan, TensorCores};
use super::registers::{
    MAX_RESIDENT_BLOCKS, REGISTERS_BESIDE_TILES, REGISTERS_BESIDE_WGMMA, live_accumulators, registers_of,
};
use super::rings::Timing;
use super::staging::{Fill, StagedLoad};
use super::{Context, unsupported};
use crate::cuda::lower::{Mn, Mnk, WARP, WARPGROUP, WGMMA_ROWS, extent};
use crate::tile::ir::{Axis, Op, Product, Shape, Statement, Type, Value, walk};
use crate::{Arch, Error, TileOrder};

const MAX_THREADS: i64 = 1024;
/// A warp of a product does well with up to 64 x 64 accumulators.
const ACCUMULATORS_PER_WARP: usize = 64 * 64;
/// Without products, a thread does well with this many elements of the largest tile: enough loads in flight, and few enough
/// registers for many warps.
const ELEMENTS_PER_THREAD: usize = 32;
/// A band of a product's tiles has about this many rows, whose part of A stays in L2.
pub const BAND_ROWS: usize = 2048;
/// The operands of this many matrices mostly stay in L2.
const MATRICES_TOGETHER: usize = 8;

pub(crate) struct Threads {
    /// The threads that compute a tile.
    pub(crate) consumers: i64,
    /// The sets of so many threads, with which the block starts. Two make a ping-pong.
    pub(crate) teams: i64,
    pub(crate) producer: Option<Producer>,
    /// The blocks that must fit on a multiprocessor.
    pub(crate) resident_blocks: Option<i64>,
    /// The registers of a consumer that the products' results take at one time.
    accumulators: i64,
    pub(crate) is_persistent: bool,
    pub(crate) order: TileOrder,
}

/// The threads that only load.
#[derive(Clone, Copy)]
pub(crate) struct Producer {
    pub(crate) threads: i64,
    /// Whether one thread does all the work, by TMA.
    pub(crate) is_one_thread: bool,
    /// Whether that thread is elected, and chooses its tensor maps without a branch, so that it issues loads as fast as it can.
    /// 4-bit weights, which stream from memory through many small stages, take a fifth longer that way.
    pub(crate) is_quick: bool,
    /// Set if the producer hands registers to the consumers.
    pub(crate) registers: Option<Registers>,
}

/// For each thread, after `setmaxnreg`.
#[derive(Clone, Copy)]
pub(crate) struct Registers {
    pub(crate) producer: i64,
    pub(crate) consumer: i64,
}

/// One number of a schedule, if it is set.
pub(super) fn setting(name: &str, value: Option<usize>, range: RangeInclusive<usize>) -> Result<Option<i64>, Error> {
    match value {
        Some(value) if !range.contains(&value) => {
            Err(Error::Unsupported(format!("a schedule has {} to {} {name}, not {value}", range.start(), range.end())))
        }
        _ => Ok(value.map(|value| value as i64)),
    }
}

/// The threads that the schedule or the user's layouts ask for, or else as many as suit the tiles.
pub(super) fn consumers(context: &Context<'_>) -> Result<i64, Error> {
    let mut chosen = setting("warps", context.schedule.warps, 1..=32)?.map(|warps| warps * WARP);
    for &value in &context.facts.defined {
        let threads = match &context.program[value].op {
            Op::HeldAs(_, layout) => extent(layout, 0),
            Op::Product(Product { warps: Some(warps), .. }) => warps.size() * WARP,
            _ => continue,
        };
        let earlier = *chosen.get_or_insert(threads);
        if earlier != threads {
            let problem =
                format_args!("this layout has {threads} threads, but the schedule or an earlier layout has {earlier}");
            return Err(unsupported(context.program[value].line, problem));
        }
    }
    Ok(chosen.unwrap_or_else(|| default_warps(context) as i64 * WARP))
}

fn default_warps(context: &Context<'_>) -> usize {
    let Context { program, facts, .. } = context;
    let products = facts.defined.iter().filter_map(|&value| match &program[value].op {
        Op::Product(product) => Some((program[value].shape, program[product.a].ty)),
        _ => None,
    });
    let products: Vec<(Shape, Type)> = products.collect();
    let Some(&(largest, factor)) = products.iter().max_by_key(|(shape, _)| shape.size()) else {
        let values = facts.defined.iter().copied().chain(facts.stores.iter().map(|store| store.value));
        let elements = values.map(|value| program[value].shape.size()).max().unwrap_or(1);
        // Up to four warps are worth having even with one vector each.
        let warps = (elements / ELEMENTS_PER_THREAD).max((elements / 4).min(WARPGROUP as usize)) / WARP as usize;
        // A block of 32 warps leaves no registers for loads that are needed later, so it is only for the largest tiles.
        return if warps >= 128 { 32 } else { 1 << warps.clamp(1, 16).ilog2() };
    };
    let wgmma_rows = WGMMA_ROWS as usize;
    if context.hardware.arch == Arch::Sm90a && factor != Type::F32 && largest.rows % wgmma_rows == 0 {
        // More warpgroups would leave each thread too few registers.
        let repeats = largest.rows / wgmma_rows;
        let most_first: &[usize] = if context.teams_wanted() > 1 { &[] } else { &[3, 2] };
        let warpgroups = most_first.iter().find(|warpgroups| repeats.is_multiple_of(**warpgroups)).unwrap_or(&1);
        return warpgroups * (WARPGROUP / WARP) as usize;
    }
    // Products of one shape are taken to share their accumulators. Scalar multiply-adds need more registers beside them.
    let shapes: HashSet<Shape> = products.iter().map(|&(shape, _)| shape).collect();
    let accumulators: usize = shapes.iter().map(|shape| shape.size()).sum();
    let per_warp = if factor == Type::F32 { ACCUMULATORS_PER_WARP / 2 } else { ACCUMULATORS_PER_WARP };
    accumulators.div_ceil(per_warp).next_power_of_two().clamp(4, 16)
}

pub(super) fn wants_producer(
    context: &Context<'_>,
    consumers: i64,
    cores: &BTreeMap<Value, Option<TensorCores>>,
) -> bool {
    let has_wgmma = cores.values().flatten().any(TensorCores::is_wgmma);
    let has_room = consumers + WARPGROUP <= MAX_THREADS;
    context.hardware.arch == Arch::Sm90a && context.schedule.producer.unwrap_or(has_wgmma && has_room)
}

impl Context<'_> {
    /// The teams of a block, if it turns out to have a producer.
    pub(super) fn teams_wanted(&self) -> i64 {
        let may_have_producer = self.hardware.arch == Arch::Sm90a && self.schedule.producer != Some(false);
        if may_have_producer && self.schedule.ping_pong == Some(true) { 2 } else { 1 }
    }
}

impl Threads {
    pub(super) fn new(
        context: &Context<'_>,
        consumers: i64,
        cluster: Cluster,
        products: &BTreeMap<Value, ProductPlan>,
        staged: &BTreeMap<Value, StagedLoad>,
    ) -> Result<Self, Error> {
        let schedule = context.schedule;
        setting("stages", schedule.stages, 1..=128)?;
        let mut produced = staged.values().filter(|load| load.timing == Timing::Produced).peekable();
        let has_producer = produced.peek().is_some();
        let is_one_thread = produced.all(|load| matches!(load.fill, Fill::Tma(_)));
        let teams = if has_producer { context.teams_wanted() } else { 1 };
        let all_consumers = consumers * teams;
        if teams > 1 && staged.values().any(|load| load.timing != Timing::Produced) {
            return Err(Error::Unsupported(
                "in a ping-pong, the producer must be able to load every product's operands".into(),
            ));
        }
        // The one choice that each of these leaves for persistence.
        let needs = [(teams > 1, true), (cluster.0.k > 1, false)]
            .into_iter()
            .filter_map(|(is_set, need)| is_set.then_some(need));
        let is_persistent = schedule.persistent.or(needs.clone().next()).unwrap_or(has_producer);
        if needs.into_iter().any(|need| need != is_persistent) {
            return Err(Error::Unsupported(
                "the blocks of a ping-pong are persistent, and those that split K are not".into(),
            ));
        }

        let resident_blocks =
            setting("blocks per multiprocessor", schedule.blocks_per_multiprocessor, 1..=MAX_RESIDENT_BLOCKS)?;
        let resident_blocks = resident_blocks.or(has_producer.then_some(1));
        let accumulators = live_accumulators(context.program, products);
        let fragments = products.values().map(ProductPlan::registers_of_loaded_a).max().unwrap_or(0);
        // A producer that finds its own addresses gives up registers only if the consumers need them.
        let needs_more_registers =
            accumulators + fragments + REGISTERS_BESIDE_TILES > registers_of(all_consumers + WARPGROUP);
        // By the warpgroups of consumers. Each pair shares out the registers that the block starts with.
        let registers = match (all_consumers / WARPGROUP, resident_blocks) {
            _ if consumers % WARPGROUP != 0 => None,
            (2, Some(1)) if !is_one_thread && needs_more_registers => Some(Registers { producer: 56, consumer: 224 }),
            _ if !is_one_thread => None,
            (2, Some(1)) => Some(Registers { producer: 40, consumer: 232 }),
            (3, Some(1)) => Some(Registers { producer: 32, consumer: 160 }),
            (4, Some(1)) => Some(Registers { producer: 32, consumer: 112 }),
            _ => None,
        };
        let is_quick = is_one_thread && !context.dequantises();
        // `setmaxnreg` needs a whole warpgroup.
        let threads = if is_one_thread && registers.is_none() { WARP } else { WARPGROUP };
        let chosen = Self {
            consumers,
            teams,
            producer: has_producer.then_some(Producer { threads, is_one_thread, is_quick, registers }),
            resident_blocks,
            accumulators,
            is_persistent,
            order: match schedule.order {
                Some(TileOrder::Bands(rows)) if !(1..=1 << 16).contains(&rows) => {
                    return Err(Error::Unsupported(format!("a band has 1 to 65536 rows of tiles, not {rows}")));
                }
                Some(TileOrder::Upwards(matrices)) if !(1..=1 << 16).contains(&matrices) => {
                    return Err(Error::Unsupported(format!("1 to 65536 matrices can go together, not {matrices}")));
                }
                Some(order) => order,
                None => default_order(context, !products.is_empty(), is_persistent),
            },
        };
        if chosen.all() > MAX_THREADS {
            let warps = all_consumers / WARP;
            return Err(Error::Unsupported(format!("a block of {warps} warps has no room for a producer")));
        }
        for (&value, product) in products {
            let Some(cores) = product.cores.as_ref().filter(|cores| cores.is_wgmma()) else { continue };
            let of_instruction = (cores.mma.accumulators() + REGISTERS_BESIDE_WGMMA, chosen.registers_at_entry());
            let of_product = (cores.c.values() + REGISTERS_BESIDE_WGMMA, chosen.consumer_registers());
            let shortage = [of_instruction, of_product].into_iter().find(|(needed, available)| needed > available);
            if let Some((needed, available)) = shortage {
                let problem = format_args!(
                    "this product needs {needed} registers in each thread, but its schedule leaves {available}\n\
                     help: use a smaller tile, other warps or fewer blocks per multiprocessor"
                );
                return Err(unsupported(context.program[value].line, problem));
            }
        }
        Ok(chosen)
    }

    fn registers_at_entry(&self) -> i64 {
        registers_of(self.all() * self.resident_blocks.unwrap_or(1))
    }

    fn consumer_registers(&self) -> i64 {
        let claimed = self.producer.and_then(|producer| producer.registers).map(|registers| registers.consumer);
        claimed.unwrap_or_else(|| self.registers_at_entry())
    }

    /// The registers of a consumer that neither accumulators nor the usual indices and addresses take.
    pub(crate) fn spare_registers(&self) -> i64 {
        self.consumer_registers() - self.accumulators - REGISTERS_BESIDE_TILES
    }

    /// The threads of all teams.
    pub(crate) fn all_consumers(&self) -> i64 {
        self.consumers * self.teams
    }

    /// The threads of a block.
    pub(crate) fn all(&self) -> i64 {
        self.all_consumers() + self.producer.map_or(0, |producer| producer.threads)
    }
}

/// Whether a producer's tiles go by rows, and not in bands, if they all run at once.
///
/// Small tiles wait for the L2 cache, which serves neighbouring clusters faster if they load the same operand. So those should
/// share the operand that a cluster does not multicast, or else the one with the larger tile. That gains up to a fifth on an H100.
pub fn wave_goes_by_rows(tile: Mn, cluster: Mnk) -> bool {
    if cluster.m == cluster.n { tile.m > tile.n } else { cluster.m > cluster.n }
}

/// Tiles of unequal work are balanced, and other products go in bands. Other kernels follow the memory of their first output.
fn default_order(context: &Context<'_>, has_products: bool, is_persistent: bool) -> TileOrder {
    let mut has_unequal_rows = false;
    walk(&context.program.body, &mut |statement| {
        has_unequal_rows |=
            matches!(statement, Statement::Loop(looped) if context.facts.indices.has_bounds_by_row(looped));
    });
    let (output, rows) = context.program.first_output();
    match context.specialisation.form(output).fastest {
        _ if has_products && has_unequal_rows && is_persistent => TileOrder::Folded,
        _ if has_products && has_unequal_rows => TileOrder::Upwards(MATRICES_TOGETHER),
        _ if has_products => TileOrder::Bands(BAND_ROWS.div_ceil(rows)),
        Axis::Rows => TileOrder::Columns,
        Axis::Columns => TileOrder::Rows,
    }
}
