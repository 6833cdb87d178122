//! Takes a plan's steps for each tile of a call.
//!
//! # Safety
//!
//! All the `unsafe` code here keeps one invariant. From the step that writes a value until the last that reads it, the
//! value's [`Tile`](tile::Tile) points to elements of its type for all of its demand, and no other thread writes them. A step
//! reads and writes a value only that far. A tile lies in the value's home in scratch memory, or in a block that
//! `blocks.rs` found to be inside an operand.
//!
//! A slice is made only of consecutive elements of a tile. While it lasts, nothing else writes them.

#![allow(unsafe_code)]

mod access;
#[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
mod amx;
mod blocks;
mod chain;
mod copy;
mod curves;
mod dots;
mod elementwise;
mod frame;
mod functions;
mod jobs;
mod kept;
mod layer;
mod microkernel;
mod narrow;
mod pack;
mod pipeline;
mod prefetch;
mod product;
mod scratch;
mod threads;
mod tile;

use super::{OutOfMemory, Plan, Pool, ThreadScratch, share};
use crate::call::Call;
use crate::simd::Present;
pub(crate) use amx::Routines as AmxRoutines;
use blocks::Flat;
pub use elementwise::Rows;
use frame::Frame;
use jobs::{Jobs, Stored};
use scratch::{Regions, Scratch};

/// What all the threads of a call share.
struct Launch<'a> {
    plan: &'a Plan,
    call: &'a Call<'a>,
    isa: Present,
    /// If AMX is in use, and some product suits it. Each job then configures the tiles.
    amx: Option<&'static AmxRoutines>,
    regions: Regions,
    /// For each parameter.
    flat: Vec<Option<Flat>>,
    stored: Stored,
    prefetches: bool,
}

/// Runs the call. Nothing is written unless the calling thread has all the memory that it needs. `amx` is called
/// only if a product suits AMX.
///
/// # Safety
///
/// `plan` must be that of the call's program. The operands must be in the host's memory and keep their promises, and until
/// this returns nothing else may write them or read the outputs.
pub(crate) unsafe fn run(
    plan: &Plan,
    call: &Call<'_>,
    isa: Present,
    pool: &Pool,
    amx: &dyn Fn() -> Option<&'static AmxRoutines>,
) -> Result<(), OutOfMemory> {
    let count = call.tiles() as usize;
    if count == 0 {
        return Ok(());
    }
    let jobs = Jobs::new(plan, call);
    let launch = Launch {
        plan,
        call,
        isa,
        amx: plan.products().find_map(|product| amx::inputs_of(plan, product)).and_then(|_| amx()),
        regions: Regions::new(plan, call),
        flat: Flat::all(call),
        stored: Stored::new(call),
        prefetches: jobs::exceeds_caches(call),
    };
    let reserve = |scratch: &mut Scratch| {
        scratch.reserve(&launch)?;
        // SAFETY: the memory was just reserved, and the prologue touches no operand. It computes only scalars, so it
        // needs no tiles of AMX.
        unsafe { Frame::new(&launch, scratch, [0; 3]).take_steps(0..plan.prologue) };
        Ok(())
    };
    let run_job = |job: usize, scratch: &mut Scratch| {
        let _configuration = launch.amx.map(AmxRoutines::configure);
        // SAFETY: the caller's promise, and the thread has called `reserve`. Each job has its own position, and the
        // verifier has shown that it touches only its own tile of the outputs.
        unsafe { Frame::new(&launch, scratch, jobs.position(job)).take_steps(plan.prologue..plan.steps.len()) }
    };
    match threads::count(&launch, pool) {
        1 => Scratch::with(|scratch| reserve(scratch).map(|()| (0..count).for_each(|job| run_job(job, scratch)))),
        threads => share(pool, threads, count, &reserve, &run_job),
    }
}
