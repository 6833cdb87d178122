//! From a plan to the kernel's text.
//!
//! | File | Prints |
//! |---|---|
//! | `entry.rs`, `order.rs` | The entry point, its roles, and the loop over tiles |
//! | `control.rs`, `variable.rs` | Blocks, loops and branches, and the values that those hand on |
//! | `values.rs`, `arithmetic.rs`, `scaling.rs` | Variables, and the expressions of their elements |
//! | `global.rs`, `tma.rs`, `windows.rs` | Loads and stores of operands, with their masks |
//! | `shared.rs`, `reduce.rs` | What passes between threads |
//! | `factors.rs`, `product.rs`, `in_flight.rs` | Products: their operands, their instructions, and the waits for them |
//! | `pipeline.rs`, `prefetch.rs`, `producer.rs` | The filling of rings, and the waits for them |

mod arithmetic;
mod control;
mod entry;
mod factors;
mod global;
mod in_flight;
mod order;
mod pipeline;
mod prefetch;
mod producer;
mod product;
mod reduce;
mod scaling;
mod shared;
mod tma;
mod values;
mod variable;
mod windows;

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};

use layout_types::DynLayout;

pub(super) use self::entry::print;
use self::values::Storage;
use super::Note;
use super::parameters::Parameter;
use super::plan::{Context, Plan, Room};
use crate::cuda::emit::headers::builtin::sync_threads;
use crate::cuda::emit::headers::functions::Ring;
use crate::cuda::emit::headers::tiles::sync_first;
use crate::cuda::emit::{Expr, Function, Writer};
use crate::cuda::lower::{WARP, WARPGROUP};
use crate::tile::ir::{Line, Program, Value};

/// What all parts of one kernel's text share.
struct Kernel<'a> {
    plan: &'a Plan<'a>,
    room: &'a Room,
    parameters: Vec<(Parameter, Expr)>,
    /// The instruction of each product that has tensor cores.
    multiplies: HashMap<Value, Function>,
    /// A thread's place in each ring that has barriers.
    rings: HashMap<usize, Ring>,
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
    /// The number of the tile along each mode.
    position: [Expr; 3],
    /// Whether it prints loads that run ahead of the program. It then computes each value where that is needed.
    is_ahead: bool,
    /// For a parameter and the number of a matrix, that matrix's coordinate in each leaf, if a loop has found it beforehand.
    found_matrices: HashMap<(usize, Value), Vec<Expr>>,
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
}

impl<'a> Printer<'a> {
    fn new(kernel: &'a Kernel<'a>, thread: Expr, position: [Expr; 3], is_ahead: bool) -> Self {
        let (storage, bindings, loop_depth, last_line) = Default::default();
        let plan = kernel.plan;
        let context = &plan.context;
        Self {
            kernel,
            plan,
            context,
            program: context.program,
            warpgroup: &thread / WARPGROUP,
            thread,
            position,
            is_ahead,
            found_matrices: HashMap::new(),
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
        if !self.last_line.replace(Some(line)).is_some_and(is_same) {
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
        w.run(if threads.producer.is_some() { sync_first(threads.consumers) } else { sync_threads() });
    }

    fn lane(&self) -> Expr {
        &self.thread % WARP
    }

    fn warp(&self) -> Expr {
        &self.thread / WARP
    }
}
