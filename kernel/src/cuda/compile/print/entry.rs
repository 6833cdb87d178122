//! The whole source: headers, the entry point, and what each role of threads does.

use std::collections::BTreeMap;

use super::order::Tile;
use super::ping_pong::Team;
use super::{Kernel, Printer, control, order, producer, product};
use crate::cuda::compile::Compiled;
use crate::cuda::compile::library::EntryPoint;
use crate::cuda::compile::parameters::{Map, Parameter, name_of};
use crate::cuda::compile::plan::{ChunkedStore, Fill, Plan, Producer, Room};
use crate::cuda::emit::headers::Header;
use crate::cuda::emit::headers::builtin::{sync_threads, thread_index};
use crate::cuda::emit::headers::functions::{Ring, uniform};
use crate::cuda::emit::headers::hopper::{
    barrier_init, barrier_wait, claim_registers, cluster_arrive, cluster_wait, fence_barrier_init, is_elected,
    release_registers, tma_prepare, tma_store_wait,
};
use crate::cuda::emit::headers::warps::{copy_commit, copy_wait};
use crate::cuda::emit::{Counter, Expr, LaunchBounds, Signature, Type, Writer};
use crate::cuda::lower::{Mnk, WARP, WARPGROUP};
use crate::cuda::runtime::Block;
use crate::tile::ir;
use crate::{Arch, Error, Schedule, TileOrder};

/// The room that every driver has for a kernel's parameters.
const MAX_PARAMETER_BYTES: usize = 4096;
const MAX_NAME_LENGTH: usize = 64;

/// The kernel, and the shared memory that it needs.
pub(crate) fn print(
    plan: &Plan<'_>,
    room: &Room,
    entry_point: Option<&dyn EntryPoint>,
) -> Result<(Compiled, i64), Error> {
    let program = plan.context.program;
    let parameters = Parameter::list(program, plan.context.specialisation, &maps(plan, room));
    if parameters.iter().map(Parameter::bytes).sum::<usize>() > MAX_PARAMETER_BYTES {
        return Err(Error::Unsupported(format!(
            "the run-time integers and tensor maps of `{}` take over {MAX_PARAMETER_BYTES} bytes\n\
             help: make more of its operands' layouts static",
            program.name
        )));
    }
    let name = entry_name(&program.name);
    let mut w = Writer::default();
    include_headers(&mut w, plan);
    let (signature, values) = match entry_point {
        Some(entry_point) => {
            let needs: Vec<_> = parameters.iter().map(Parameter::as_need).collect();
            let (signature, values) = entry_point.declare(&mut w, &needs);
            let typed = |(parameter, value): (&Parameter, Expr)| match parameter {
                _ if parameter.is_map() => value,
                _ => value.cast(&parameter.ty(program)),
            };
            (signature, parameters.iter().zip(values).map(typed).collect())
        }
        None => {
            let mut signature = Signature::new(&name, Type::Void);
            let declare = |parameter: &Parameter| signature.value(&parameter.name(program), &parameter.ty(program));
            let values: Vec<_> = parameters.iter().map(declare).collect();
            (signature, values)
        }
    };
    let mut kernel = Kernel {
        plan,
        room,
        parameters: parameters.iter().cloned().zip(values).collect(),
        shows_lines: entry_point.is_none(),
        multiplies: product::define_instructions(&mut w, plan, room),
        rings: BTreeMap::new(),
        store_ring: None,
        is_read: control::values_read(plan),
        is_produced: producer::values_needed(plan),
        findings: Default::default(),
    };
    let threads = &plan.threads;
    let bounds = LaunchBounds {
        threads: threads.all(),
        resident_blocks: threads.resident_blocks.unwrap_or(0),
        cluster_blocks: plan.cluster.size(),
    };
    w.kernel(signature, Some(bounds), |w| body(w, &mut kernel));

    let findings = kernel.findings.take();
    if findings.has_barriers && plan.keeps_warps_apart() {
        return Err(Error::Unsupported(format!(
            "the warps of `{}` wait for each other, which they cannot in a ping-pong or with a split K\n\
             help: let each warp have whole rows, store each output once, and use no windows",
            program.name
        )));
    }
    let shared_bytes = if findings.scratch_bytes > 0 { room.scratch() + findings.scratch_bytes } else { room.bytes };
    let block = Block {
        threads: threads.all() as u32,
        shared_bytes: shared_bytes as u32,
        cluster_size: plan.cluster.size() as u32,
    };
    let compiled = Compiled {
        source: if entry_point.is_some() { w.finish() } else { description(plan, &name, block) + &w.finish() },
        name,
        block,
        schedule: followed_schedule(plan, room),
        notes: findings.notes,
        exchanges: findings.exchanges,
        bank_conflicts: findings.bank_conflicts,
        parameters,
        has_even_waves: has_even_waves(plan),
    };
    Ok((compiled, shared_bytes))
}

/// Whether the kernel is a plain product whose blocks have one tile at a time. Groups have an unknown number of tiles.
fn has_even_waves(plan: &Plan<'_>) -> bool {
    let only_sums = !plan.products.is_empty() && plan.only_sums();
    let is_in_bands = matches!(plan.threads.order, TileOrder::Bands(_));
    only_sums && is_in_bands && plan.threads.teams == 1 && plan.context.program.group_ends.is_none()
}

/// An identifier that no header defines, from a function's name in any script.
fn entry_name(function: &str) -> String {
    let letters = function.chars().map(|each| if each.is_ascii_alphanumeric() { each } else { '_' });
    let stem: String = letters.skip_while(|each| !each.is_ascii_alphabetic()).take(MAX_NAME_LENGTH).collect();
    if stem.is_empty() { "tile_kernel".into() } else { stem + "_kernel" }
}

fn maps(plan: &Plan<'_>, room: &Room) -> Vec<Map> {
    let loads = plan.staged.values().filter_map(|load| if let Fill::Tma(map) = &load.fill { Some(map) } else { None });
    let stores = room.stores.values().filter_map(ChunkedStore::map);
    loads.chain(stores).cloned().collect()
}

fn followed_schedule(plan: &Plan<'_>, room: &Room) -> Schedule {
    let (threads, cluster, given) = (&plan.threads, plan.cluster.0, plan.context.schedule);
    Schedule {
        warps: Some((threads.consumers / WARP) as usize),
        stages: Some(room.stages as usize),
        blocks_per_multiprocessor: threads.resident_blocks.map(|blocks| blocks as usize),
        producer: Some(threads.producer.is_some()),
        persistent: Some(threads.is_persistent),
        order: Some(threads.order),
        cluster: given.cluster.map(|_| [cluster.m as usize, cluster.n as usize]),
        split_k: given.split_k.map(|_| cluster.k as usize),
        ping_pong: given.ping_pong.map(|_| threads.teams > 1),
        ..*given
    }
}

/// The comment at the top, which says how to compile and launch the source on its own.
fn description(plan: &Plan<'_>, name: &str, block: Block) -> String {
    let context = &plan.context;
    let suffix = if context.hardware.arch == Arch::Sm90a { "a" } else { "" };
    let most = if plan.threads.is_persistent { "up to " } else { "" };
    let grid = match plan.cluster.0 {
        _ if plan.cluster.size() == 1 => "one block for each tile".into(),
        Mnk { m, n, .. } => format!("{} blocks for each {m} x {n} tiles", plan.cluster.size()),
    };
    let mut w = Writer::default();
    w.comment(format_args!(
        "`{}`, for sm_{}{suffix}. It needs no header.",
        context.program.name, context.hardware.capability
    ));
    w.comment(format_args!(
        "Launch `{name}` with {most}{grid}, of {} threads and {} bytes of dynamic shared memory.",
        block.threads, block.shared_bytes
    ));
    w.comment("Strides count elements. An extent or a stride that is not a parameter is a constant in the text.");
    for (number, parameter) in context.program.parameters.iter().enumerate() {
        if !matches!(parameter, ir::Parameter::Scalar(_)) {
            let form = context.specialisation.form(number);
            let operand = name_of(context.program, number);
            w.comment(format_args!("{operand}: {} {form}", parameter.ty()));
        }
    }
    w.blank_line();
    w.finish()
}

fn include_headers(w: &mut Writer, plan: &Plan<'_>) {
    [Header::Types, Header::Functions, Header::Tiles].into_iter().for_each(|header| w.include(header));
    if !plan.products.is_empty() {
        w.include(Header::Warps);
        if plan.context.hardware.arch == Arch::Sm90a {
            w.include(Header::Hopper);
        }
    }
    if plan.context.dequantises() {
        w.include(Header::Nibbles);
    }
}

fn body(w: &mut Writer, kernel: &mut Kernel<'_>) {
    let plan = kernel.plan;
    for (number, ring) in plan.pipeline.rings.iter().enumerate() {
        if ring.stage.has_barrier() {
            kernel.rings.insert(number, Ring::declare(w, "ring", kernel.room.rings[number].stages));
        }
    }
    let stores_by_tma = kernel.room.stores.values().any(|store| store.map().is_some());
    let store_buffers = kernel.room.store_buffers.filter(|_| stores_by_tma);
    kernel.store_ring = store_buffers.map(|buffers| Ring::declare(w, "store_ring", buffers.count));
    let kernel = &*kernel;
    if !kernel.rings.is_empty() {
        initialise_barriers(w, kernel);
    }
    let Some(producer) = plan.threads.producer else { return consume(w, kernel) };
    let is_producer = uniform(thread_index() / WARP).at_least(plan.threads.all_consumers() / WARP);
    w.either(
        is_producer,
        |w| produce(w, kernel, producer),
        |w| {
            producer.registers.into_iter().for_each(|registers| w.run(claim_registers(registers.consumer)));
            consume(w, kernel);
        },
    );
}

fn initialise_barriers(w: &mut Writer, kernel: &Kernel<'_>) {
    let plan = kernel.plan;
    // Another warp than the first does this, if there is a producer.
    w.when(thread_index().equals(plan.threads.producer.map_or(0, |_| plan.threads.all_consumers())), |w| {
        for (parameter, map) in &kernel.parameters {
            if parameter.is_map() {
                w.run(tma_prepare(map));
            }
        }
    });
    w.comment("A stage's `full` barrier waits for its loads, and its `empty` barrier for each warp that reads them.");
    w.when(thread_index().equals(0), |w| {
        for (number, ring) in plan.pipeline.rings.iter().enumerate().filter(|(_, ring)| ring.stage.has_barrier()) {
            let blocks = if ring.stage.is_multicast { plan.cluster.tiles() } else { 1 };
            w.unrolled("stage", kernel.room.rings[number].stages, |w, stage| {
                w.run(barrier_init(kernel.full_barrier(number, &stage), ring.stage.arrivals()));
                w.run(barrier_init(kernel.empty_barrier(number, &stage), blocks * plan.threads.consumers / WARP));
            });
        }
        kernel.initialise_turns(w);
        w.run(fence_barrier_init());
    });
    w.run(sync_threads());
    if plan.has_multicast() {
        w.comment("No block may signal another's barriers before they are initialised.");
        w.run(cluster_arrive());
        w.run(cluster_wait());
    }
}

fn produce(w: &mut Writer, kernel: &Kernel<'_>, producer: Producer) {
    let plan = kernel.plan;
    producer.registers.into_iter().for_each(|registers| w.run(release_registers(registers.producer)));
    let thread = if producer.is_quick {
        let is_later_warp = uniform(thread_index() / WARP).differs_from(plan.threads.all_consumers() / WARP);
        w.when(is_later_warp.or(!is_elected()), Writer::return_nothing);
        // The elected thread counts as the first, whichever lane it is.
        0.into()
    } else {
        w.constant("thread", &Type::U32, thread_index() - plan.threads.all_consumers())
    };
    if producer.is_one_thread {
        w.when(thread.differs_from(0), Writer::return_nothing);
    }
    order::for_each_tile(w, kernel, None, |w, tile| {
        Printer::new(kernel, thread.clone(), tile, true).produce_block(w, &plan.context.program.body);
    });
    if !producer.is_one_thread {
        w.comment("A thread must outlive its copies.");
        w.run(copy_commit());
        w.run(copy_wait(0));
    }
    for (&number, ring) in kernel.rings.iter().filter(|&(&number, _)| plan.pipeline.rings[number].stage.is_multicast) {
        w.comment("A block must outlive the other blocks' arrivals on its barriers.");
        w.when(thread.equals(0), |w| {
            w.for_each(Counter::below("lap", kernel.room.rings[number].stages).after_each(ring.advance()), |w, _| {
                w.run(barrier_wait(kernel.empty_barrier(number, &ring.stage()), ring.previous_phase()));
            });
        });
    }
}

fn consume(w: &mut Writer, kernel: &Kernel<'_>) {
    let threads = &kernel.plan.threads;
    let mut printer = Printer::new(kernel, thread_index(), Tile::none(), false);
    if kernel.plan.has_wgmma() {
        printer.warpgroup = w.index("warpgroup", uniform(printer.warpgroup));
    }
    if kernel.room.store_buffers.is_some() || threads.teams > 1 {
        printer.warp_in_block = w.index("warp", uniform(printer.warp_in_block));
    }
    if threads.teams > 1 {
        printer.thread = w.constant("thread", &Type::U32, thread_index() % threads.consumers);
        printer.warpgroup = printer.warpgroup % (threads.consumers / WARPGROUP).max(1);
        printer.team = Some(Team::declare(w, &printer.warp_in_block / (threads.consumers / WARP)));
    }
    printer.deferred = printer.declare_deferred(w);
    order::for_each_tile(w, kernel, printer.team.as_ref().map(|team| &team.number), |w, tile| {
        let printer = Printer { tile, ..printer.clone() };
        printer.start_early_loads(w);
        printer.block(w, &kernel.plan.context.program.body, None);
    });
    printer.deferred.iter().for_each(|deferred| deferred.store_all(w));
    if kernel.store_ring.is_some() {
        w.comment("Shared memory must outlive the stores that read it.");
        w.when(printer.lane().equals(0), |w| w.run(tma_store_wait(0)));
    }
}
