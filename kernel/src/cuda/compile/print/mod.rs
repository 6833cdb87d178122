//! From a plan to the kernel's text.
//!
//! | File | Prints |
//! |---|---|
//! | `entry.rs`, `order.rs`, `groups.rs` | The entry point, its roles, and the loop over tiles |
//! | `cluster.rs`, `ping_pong.rs` | What the blocks of a cluster do together, and the turns of two teams |
//! | `control.rs`, `variable.rs` | Blocks, loops and branches, and the values that those hand on |
//! | `values.rs`, `arithmetic.rs`, `scaling.rs` | Variables, and the expressions of their elements |
//! | `global.rs`, `tma.rs`, `windows.rs` | Loads and stores of operands, with their masks |
//! | `epilogue.rs`, `chunks.rs`, `deferred.rs` | The store of a product's result, with the work that leads up to it |
//! | `shared.rs`, `reduce.rs` | What passes between threads |
//! | `factors.rs`, `fragments.rs`, `product.rs`, `in_flight.rs` | Products: their operands, their instructions, and the waits for them |
//! | `dequantise.rs`, `scales_ahead.rs` | 4-bit weights and scales, on their way to a product |
//! | `pipeline.rs`, `prefetch.rs`, `producer.rs` | The filling of rings, and the waits for them |
//! | `multistage.rs`, `stream.rs` | A loop of products by `cp.async` and fragments, as one software pipeline |

mod arithmetic;
mod chunks;
mod cluster;
mod control;
mod deferred;
mod dequantise;
mod entry;
mod epilogue;
mod factors;
mod fragments;
mod global;
mod groups;
mod in_flight;
mod multistage;
mod order;
mod ping_pong;
mod pipeline;
mod prefetch;
mod producer;
mod product;
mod reduce;
mod scales_ahead;
mod scaling;
mod shared;
mod stream;
mod tma;
mod values;
mod variable;
mod windows;

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap, HashSet};

use layout_types::DynLayout;

use self::deferred::Deferred;
pub(super) use self::entry::print;
use self::order::Tile;
use self::ping_pong::Team;
use self::scales_ahead::NextScales;
use self::values::Storage;
use super::Note;
use super::parameters::Parameter;
use super::plan::{Context, Plan, Room};
use crate::cuda::emit::headers::builtin::sync_threads;
use crate::cuda::emit::headers::functions::Ring;
use crate::cuda::emit::headers::tiles::sync_first;
use crate::cuda::emit::{Expr, Function, Writer};
use crate::cuda::lower::{WARP, WARPGROUP};
use crate::tile::ir::{Axis, Line, ModeOf, Program, Value};

/// What all parts of one kernel's text share.
struct Kernel<'a> {
    plan: &'a Plan<'a>,
    room: &'a Room,
    parameters: Vec<(Parameter, Expr)>,
    /// Whether comments name the lines of the kernel's function. Those of a library would mean nothing to its users.
    shows_lines: bool,
    /// The instruction of each product that has tensor cores.
    multiplies: HashMap<Value, Function>,
    /// A thread's place in each ring that has barriers.
    rings: BTreeMap<usize, Ring>,
    /// A warp's place in its buffers for TMA stores.
    store_ring: Option<Ring>,
    /// Whether the consumers need each value. Some serve only the loads that run ahead.
    is_read: Vec<bool>,
    /// Whether the producer needs each value.
    is_produced: Vec<bool>,
    findings: RefCell<Findings>,
}

/// What printing finds out.
#[derive(Default)]
struct Findings {
    scratch_bytes: i64,
    exchanges: usize,
    /// Whether the warps of a tile wait for each other anywhere.
    has_barriers: bool,
    notes: Vec<Note>,
    bank_conflicts: Vec<String>,
    /// The outputs that the statements so far have read or written.
    touched_outputs: HashSet<usize>,
}

/// Prints the statements of one group of threads for one tile.
#[derive(Clone)]
struct Printer<'a> {
    kernel: &'a Kernel<'a>,
    plan: &'a Plan<'a>,
    context: &'a Context<'a>,
    program: &'a Program,
    /// The thread's number in its group.
    thread: Expr,
    /// The number of its warpgroup. The consumers of `wgmma` have it in a uniform register.
    warpgroup: Expr,
    /// The number of its warp among those of all teams. With buffers for stores, it is in a uniform register.
    warp_in_block: Expr,
    /// Its team, in a ping-pong.
    team: Option<Team>,
    deferred: Option<Deferred>,
    tile: Tile,
    /// Whether it prints loads that run ahead of the program. It then computes each value where that is needed.
    is_ahead: bool,
    /// Whether the copies of flat operands compute their addresses each time, in place of keeping them.
    is_short_of_registers: bool,
    /// For a parameter and the number of a matrix, that matrix's coordinate in each leaf, if a loop has found it beforehand.
    found_matrices: HashMap<(usize, Value), Vec<Expr>>,
    /// For a load of the producer's, the offsets of its copies along a nested mode, if its loop has found them beforehand.
    nested_offsets: RefCell<HashMap<Value, (Axis, Expr)>>,
    /// The rows that have been loaded for an epilogue, and dealt out to the lanes.
    rows_in_lanes: RefCell<HashMap<Value, Expr>>,
    /// For a product whose accumulators start as zeros that are never written: whether they hold a sum yet.
    has_sum: RefCell<HashMap<Value, Expr>>,
    /// For a product, the loads that start once its first instructions are issued.
    next_scales: RefCell<HashMap<Value, NextScales<'a>>>,
    /// The values that have a variable in scope.
    storage: RefCell<HashMap<Value, Storage>>,
    /// Each change to `storage` in the open scopes, with the entry that it replaced.
    bindings: RefCell<Vec<(Value, Option<Storage>)>>,
    loop_depth: Cell<usize>,
    last_line: Cell<Option<Line>>,
}

impl Kernel<'_> {
    fn parameter(&self, wanted: &Parameter) -> Expr {
        let found = self.parameters.iter().find(|(parameter, _)| parameter == wanted);
        found.expect("the list has every parameter that is not a constant").1.clone()
    }

    /// The extent of a mode: a literal or a `u32`.
    fn extent(&self, of: ModeOf) -> Expr {
        let leaves = &self.plan.context.specialisation.form(of.parameter).modes[of.mode];
        let known: Option<i64> = leaves.iter().map(|leaf| leaf.extent).product();
        known.map_or_else(|| self.parameter(&Parameter::Extent(of)), Expr::from)
    }
}

impl<'a> Printer<'a> {
    fn new(kernel: &'a Kernel<'a>, thread: Expr, tile: Tile, is_ahead: bool) -> Self {
        let (nested_offsets, rows_in_lanes, has_sum, next_scales, storage, bindings, loop_depth, last_line) =
            Default::default();
        let plan = kernel.plan;
        let context = &plan.context;
        Self {
            kernel,
            plan,
            context,
            program: context.program,
            warpgroup: &thread / WARPGROUP,
            warp_in_block: &thread / WARP,
            thread,
            team: None,
            deferred: None,
            tile,
            is_ahead,
            is_short_of_registers: false,
            found_matrices: HashMap::new(),
            nested_offsets,
            rows_in_lanes,
            has_sum,
            next_scales,
            storage,
            bindings,
            loop_depth,
            last_line,
        }
    }

    /// Forgets the variables that `body` declares, as C does at the end of a block.
    fn scoped<R>(&self, body: impl FnOnce() -> R) -> R {
        let outer_bindings = self.bindings.borrow().len();
        let result = body();
        let mut storage = self.storage.borrow_mut();
        for (value, hidden) in self.bindings.borrow_mut().drain(outer_bindings..).rev() {
            match hidden {
                Some(hidden) => storage.insert(value, hidden),
                None => storage.remove(&value),
            };
        }
        self.last_line.set(None);
        result
    }

    /// Says which line of the user's source the next statements come from.
    fn at_line(&self, w: &mut Writer, line: Line) {
        let is_same = |last: Line| (last.file(), last.line()) == (line.file(), line.line());
        if self.kernel.shows_lines && !self.last_line.replace(Some(line)).is_some_and(is_same) {
            w.comment(format_args!("{}:{}", line.file(), line.line()));
        }
    }

    /// Records a layout, and shows it in a comment.
    fn note(&self, w: &mut Writer, line: Line, subject: String, layout: &DynLayout) {
        w.comment(format_args!("{subject}: {layout}"));
        let note = Note { line, subject, layout: layout.clone() };
        let notes = &mut self.kernel.findings.borrow_mut().notes;
        if !notes.contains(&note) {
            notes.push(note);
        }
    }

    /// The barrier of the consumers.
    fn sync(&self, w: &mut Writer) {
        let threads = &self.plan.threads;
        self.kernel.findings.borrow_mut().has_barriers = true;
        w.run(if threads.producer.is_some() { sync_first(threads.consumers) } else { sync_threads() });
    }

    fn lane(&self) -> Expr {
        &self.thread % WARP
    }

    fn warp(&self) -> Expr {
        &self.thread / WARP
    }
}
