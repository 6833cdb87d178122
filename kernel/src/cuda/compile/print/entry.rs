//! The whole source: headers, the entry point, and what each role of threads does.

use std::collections::HashMap;

use super::{Kernel, Printer, control, order, producer, product};
use crate::cuda::compile::Compiled;
use crate::cuda::compile::parameters::{Map, Parameter, name_of};
use crate::cuda::compile::plan::{Fill, Plan, Producer, Room, TmaStore};
use crate::cuda::emit::headers::Header;
use crate::cuda::emit::headers::builtin::{sync_threads, thread_index};
use crate::cuda::emit::headers::functions::{Ring, await_earlier_kernels, uniform};
use crate::cuda::emit::headers::hopper::{
    barrier_init, claim_registers, fence_barrier_init, release_registers, tma_prepare, tma_store_wait,
};
use crate::cuda::emit::headers::warps::{copy_commit, copy_wait};
use crate::cuda::emit::{LaunchBounds, Signature, Type, Writer};
use crate::cuda::lower::{WARP, WARPGROUP};
use crate::cuda::runtime::Block;
use crate::tile::ir;
use crate::{Arch, Error, Schedule};

/// The room that every driver has for a kernel's parameters.
const MAX_PARAMETER_BYTES: usize = 4096;
const MAX_NAME_LENGTH: usize = 64;

/// The kernel, and the shared memory that it needs.
pub(crate) fn print(plan: &Plan<'_>, room: &Room) -> Result<(Compiled, i64), Error> {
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
    let mut signature = Signature::new(&name, Type::Void);
    let declare =
        |parameter: &Parameter| (parameter.clone(), signature.value(&parameter.name(program), &parameter.ty(program)));
    let declared = parameters.iter().map(declare).collect();

    let mut w = Writer::default();
    include_headers(&mut w, plan);
    let mut kernel = Kernel {
        plan,
        room,
        parameters: declared,
        multiplies: product::define_instructions(&mut w, plan),
        rings: HashMap::new(),
        store_ring: None,
        is_read: control::values_read(plan),
        is_produced: producer::values_needed(plan),
        findings: Default::default(),
    };
    let threads = &plan.threads;
    let bounds = LaunchBounds {
        threads: threads.all(),
        resident_blocks: threads.resident_blocks.unwrap_or(0),
        cluster_blocks: 1,
    };
    w.kernel(signature, Some(bounds), |w| body(w, &mut kernel));

    let findings = kernel.findings.take();
    let shared_bytes = if findings.scratch_bytes > 0 { room.scratch() + findings.scratch_bytes } else { room.bytes };
    let block = Block { threads: threads.all() as u32, shared_bytes: shared_bytes as u32, cluster_size: 1 };
    let compiled = Compiled {
        source: description(plan, &name, block) + &w.finish(),
        name,
        block,
        schedule: followed_schedule(plan, room),
        notes: findings.notes,
        exchanges: findings.exchanges,
        bank_conflicts: findings.bank_conflicts,
        parameters,
    };
    Ok((compiled, shared_bytes))
}

/// An identifier that no header defines, from a function's name in any script.
fn entry_name(function: &str) -> String {
    let letters = function.chars().map(|each| if each.is_ascii_alphanumeric() { each } else { '_' });
    let stem: String = letters.skip_while(|each| !each.is_ascii_alphabetic()).take(MAX_NAME_LENGTH).collect();
    if stem.is_empty() { "tile_kernel".into() } else { stem + "_kernel" }
}

fn maps(plan: &Plan<'_>, room: &Room) -> Vec<Map> {
    let loads = plan.staged.values().filter_map(|load| if let Fill::Tma(map) = &load.fill { Some(map) } else { None });
    let stores = plan.tma_stores.values().map(|store| &store.map).filter(|_| room.store_buffers.is_some());
    loads.chain(stores).cloned().collect()
}

fn followed_schedule(plan: &Plan<'_>, room: &Room) -> Schedule {
    let threads = &plan.threads;
    Schedule {
        warps: Some((threads.consumers / WARP) as usize),
        stages: Some(room.stages as usize),
        blocks_per_multiprocessor: threads.resident_blocks.map(|blocks| blocks as usize),
        producer: Some(threads.producer.is_some()),
        persistent: Some(threads.is_persistent),
        order: Some(threads.order),
        ..*plan.context.schedule
    }
}

/// The comment at the top, which says how to compile and launch the source on its own.
fn description(plan: &Plan<'_>, name: &str, block: Block) -> String {
    let context = &plan.context;
    let suffix = if context.hardware.arch == Arch::Sm90a { "a" } else { "" };
    let grid = if plan.threads.is_persistent { "up to one block" } else { "one block" };
    let mut w = Writer::default();
    w.comment(format_args!(
        "`{}`, for sm_{}{suffix}. It needs no header.",
        context.program.name, context.hardware.capability
    ));
    w.comment(format_args!(
        "Launch `{name}` with {grid} for each tile, of {} threads and {} bytes of dynamic shared memory.",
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
}

fn body(w: &mut Writer, kernel: &mut Kernel<'_>) {
    let plan = kernel.plan;
    for (number, ring) in plan.pipeline.rings.iter().enumerate() {
        if ring.stage.has_barrier() {
            kernel.rings.insert(number, Ring::declare(w, "ring", kernel.room.rings[number].stages));
        }
    }
    kernel.store_ring = kernel.room.store_buffers.map(|_| Ring::declare(w, "store_ring", TmaStore::BUFFERS));
    let kernel = &*kernel;
    if !kernel.rings.is_empty() {
        initialise_barriers(w, kernel);
    }
    w.run(await_earlier_kernels());
    let Some(producer) = plan.threads.producer else { return consume(w, kernel) };
    let is_producer = uniform(thread_index() / WARP).at_least(plan.threads.consumers / WARP);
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
    w.comment("A stage's `full` barrier waits for its loads, and its `empty` barrier for each warp that reads it.");
    w.when(thread_index().equals(0), |w| {
        for (parameter, map) in &kernel.parameters {
            if let Parameter::Map(_) = parameter {
                w.run(tma_prepare(map));
            }
        }
        for (number, ring) in plan.pipeline.rings.iter().enumerate().filter(|(_, ring)| ring.stage.has_barrier()) {
            w.unrolled("stage", kernel.room.rings[number].stages, |w, stage| {
                w.run(barrier_init(kernel.full_barrier(number, &stage), ring.stage.arrivals()));
                w.run(barrier_init(kernel.empty_barrier(number, &stage), plan.threads.consumers / WARP));
            });
        }
        w.run(fence_barrier_init());
    });
    w.run(sync_threads());
}

fn produce(w: &mut Writer, kernel: &Kernel<'_>, producer: Producer) {
    producer.registers.into_iter().for_each(|registers| w.run(release_registers(registers.producer)));
    let thread = w.constant("thread", &Type::U32, thread_index() - kernel.plan.threads.consumers);
    if producer.is_one_thread {
        w.when(thread.differs_from(0), Writer::return_nothing);
    }
    order::for_each_tile(w, kernel, |w, position| {
        Printer::new(kernel, thread.clone(), position, true).produce_block(w, &kernel.plan.context.program.body);
    });
    if !producer.is_one_thread {
        w.comment("A thread must outlive its copies.");
        w.run(copy_commit());
        w.run(copy_wait(0));
    }
}

fn consume(w: &mut Writer, kernel: &Kernel<'_>) {
    let warpgroup = thread_index() / WARPGROUP;
    let warpgroup = if kernel.plan.has_wgmma() { w.index("warpgroup", uniform(warpgroup)) } else { warpgroup };
    order::for_each_tile(w, kernel, |w, position| {
        let printer = Printer { warpgroup, ..Printer::new(kernel, thread_index(), position, false) };
        printer.block(w, &kernel.plan.context.program.body, None);
    });
    if kernel.store_ring.is_some() {
        w.comment("Shared memory must outlive the stores that read it.");
        w.when((thread_index() % WARP).equals(0), |w| w.run(tma_store_wait(0)));
    }
}
