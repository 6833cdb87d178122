//! The compiler from the tile IR to CUDA. It is pure, and needs no GPU.
//!
//! | Step | Where | Decides |
//! |---|---|---|
//! | 1 | `specialisation.rs` | What the source may assume of the arguments |
//! | 2 | `scaled_sums.rs` | Which products are scaled as they are added up |
//! | 3 | `plan/` | The threads, each product's instruction, every layout, and how operands reach shared memory |
//! | 4 | `rotation/` | Which loops leave their last product to the next iteration. Step 3 then runs again |
//! | 5 | `print/` | The statements. Where two layouts differ, it passes the tile through shared memory |
//! | 6 | `parameters.rs` | The entry point's parameters, and their values for one launch |
//!
//! `library.rs` is the way in for `layout-gemm`, whose kernels have entry points of their own.

pub mod library;
mod parameters;
mod plan;
mod print;
mod rotation;
mod scaled_sums;
mod specialisation;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use layout_types::DynLayout;

use self::library::EntryPoint;
pub(crate) use self::parameters::LaunchArgument;
use self::parameters::Parameter;
use self::plan::{Budget, Plan, Room};
use self::rotation::{Rotation, rotated};
pub(crate) use self::specialisation::Specialisation;
use super::runtime::Block;
use crate::call::Call;
use crate::tile::Verified;
use crate::tile::ir::{Line, Value};
use crate::{Arch, Error, Schedule};

/// What the compiler needs to know of a GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Hardware {
    pub(crate) arch: Arch,
    /// The compute capability whose instructions may be used, times ten.
    pub(crate) capability: u32,
    /// The most shared memory that a block can have.
    pub(crate) shared_bytes: i64,
}

impl Hardware {
    /// An A100 or an H100.
    pub(crate) fn typical(arch: Arch) -> Self {
        match arch {
            Arch::Sm80 => Self { arch, capability: 80, shared_bytes: 163 << 10 },
            Arch::Sm90a => Self { arch, capability: 90, shared_bytes: 227 << 10 },
        }
    }
}

/// A kernel's source, and how to launch it.
#[derive(Debug)]
pub(crate) struct Compiled {
    pub(crate) name: String,
    pub(crate) source: String,
    pub(crate) block: Block,
    /// The caller's schedule, with the compiler's choices filled in.
    pub(crate) schedule: Schedule,
    pub(crate) notes: Vec<Note>,
    /// The places in the source where a tile passes through shared memory to change its layout.
    pub(crate) exchanges: usize,
    /// A message for each layout of the user's that has bank conflicts.
    pub(crate) bank_conflicts: Vec<String>,
    parameters: Vec<Parameter>,
    /// Whether all tiles take about as long, and a block has one at a time.
    has_even_waves: bool,
}

/// A layout that a kernel ended up with.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Note {
    pub(crate) line: Line,
    /// What has the layout, and what its modes are.
    pub(crate) subject: String,
    pub(crate) layout: DynLayout,
}

impl Compiled {
    /// The blocks to launch, given how many the GPU holds at once.
    pub(crate) fn blocks(&self, call: &Call<'_>, resident_blocks: i64) -> u32 {
        let [down, across] = self.schedule.cluster.unwrap_or([1, 1]);
        let cluster_size = i64::from(self.block.cluster_size);
        let tiles = call.tiles_in_clusters([down as i64, across as i64]);
        let mut clusters = tiles;
        if self.schedule.persistent == Some(true) && tiles > 0 {
            clusters = tiles.min((resident_blocks / cluster_size).max(1));
        }
        if self.has_even_waves && tiles > 0 {
            clusters = library::in_even_waves(tiles, clusters);
        }
        // The driver refuses a grid that is too large.
        u32::try_from(clusters * cluster_size).unwrap_or(u32::MAX)
    }

    /// The values of the entry point's parameters. The call must have the specialisation that this was compiled for.
    pub(crate) fn arguments(&self, call: &Call<'_>) -> Vec<LaunchArgument> {
        self.parameters.iter().map(|parameter| parameter.argument(call)).collect()
    }
}

pub(crate) fn compile(
    program: &Verified,
    specialisation: &Specialisation,
    schedule: &Schedule,
    hardware: Hardware,
) -> Result<Compiled, Error> {
    compile_with(program, specialisation, schedule, hardware, None)
}

/// Without an `entry_point`, the kernel has a parameter for each thing that it needs.
fn compile_with(
    program: &Verified,
    specialisation: &Specialisation,
    schedule: &Schedule,
    hardware: Hardware,
    entry_point: Option<&dyn EntryPoint>,
) -> Result<Compiled, Error> {
    let fused = scaled_sums::fused(program);
    let program = fused.as_ref().unwrap_or(program);
    let plan = Plan::new(program, specialisation, schedule, hardware)?;
    let rotations = choose_rotations(&plan);
    let is_rotated = !rotations.is_empty();
    let compiled = if is_rotated {
        let program = rotated(program, &plan.context.facts, &rotations);
        print_in_best_room(&Plan::new(&program, specialisation, schedule, hardware)?, entry_point)?
    } else {
        print_in_best_room(&plan, entry_point)?
    };
    // The schedule that was followed mentions rotation only if a loop was rotated, or if the caller's mentions it.
    let rotated = (is_rotated || schedule.rotated.is_some()).then_some(is_rotated);
    Ok(Compiled { schedule: Schedule { rotated, ..compiled.schedule }, ..compiled })
}

/// The loops that gain from rotation. It needs `wgmma`, a producer, and registers to keep A in.
fn choose_rotations(plan: &Plan<'_>) -> BTreeMap<Value, Rotation> {
    let context = &plan.context;
    let mut rotations = Rotation::find_all(context.program, &context.facts);
    rotations.retain(|_, rotation| {
        let Some(cores) = plan.products[&rotation.product()].cores.as_ref() else { return false };
        let has_registers = cores.registers_of_a() <= plan.threads.spare_registers();
        cores.is_wgmma()
            && !plan.pipeline.summed.contains_key(&rotation.product())
            && plan.threads.producer.is_some()
            && context.schedule.rotated.unwrap_or(has_registers)
    });
    rotations
}

/// Prints with the most stages that the schedule allows and that fit in shared memory.
fn print_in_best_room(plan: &Plan<'_>, entry_point: Option<&dyn EntryPoint>) -> Result<Compiled, Error> {
    let mut least_bytes = i64::MAX;
    for budget in Budget::candidates(plan) {
        least_bytes = budget.bytes_of_stages(plan);
        if least_bytes > plan.shared_limit() {
            continue;
        }
        let room = Room::new(plan, budget)?;
        least_bytes = room.bytes;
        if least_bytes > plan.shared_limit() {
            continue;
        }
        // Only printing shows how much scratch memory the exchanges take.
        let compiled;
        (compiled, least_bytes) = print::print(plan, &room, entry_point)?;
        if least_bytes <= plan.shared_limit() {
            return Ok(compiled);
        }
    }
    Err(Error::Unsupported(format!(
        "`{}` needs {least_bytes} bytes of shared memory, but a block can have {}\n\
         help: use smaller tiles, fewer stages or fewer blocks per multiprocessor",
        plan.context.program.name,
        plan.shared_limit()
    )))
}
