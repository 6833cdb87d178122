//! One run of a program, and its steps that need no vectors: scalars, moves and jumps.

use std::ops::Range;

use super::chain::Job;
use super::jobs::demanded;
use super::scratch::{Scratch, home};
use super::tile::{Extents, Tile};
use super::{Launch, copy};
use crate::cpu::plan::{Move, Slot, Step, element_bytes, word};
use crate::tile::ir::{Op, Shape, Type, Unary, Value};

/// Its `unsafe` methods rely on the invariant in `mod.rs`, and must be called for the plan's steps in order.
pub(super) struct Frame<'a> {
    pub(super) launch: &'a Launch<'a>,
    pub(super) scratch: &'a mut Scratch,
    position: [i32; 3],
    /// The most rows and columns that any of this run's tiles has inside its output.
    stored: Extents,
}

pub(super) fn extents_of(shape: Shape) -> Extents {
    [shape.rows, shape.columns]
}

impl<'a> Frame<'a> {
    /// `scratch` must have been reserved for `launch`.
    pub(super) fn new(launch: &'a Launch<'a>, scratch: &'a mut Scratch, position: [i32; 3]) -> Self {
        scratch.kept.start_tile();
        Self { launch, scratch, position, stored: launch.stored.at(position) }
    }

    #[inline]
    pub(super) fn slot(&self, value: Value) -> &'a Slot {
        &self.launch.plan.slots[value]
    }

    #[inline]
    pub(super) fn tile(&self, value: Value) -> Tile {
        self.scratch.tiles[value.number()]
    }

    #[inline]
    pub(super) fn set_tile(&mut self, value: Value, tile: Tile) {
        self.scratch.tiles[value.number()] = tile;
    }

    #[inline]
    pub(super) fn home(&self, value: Value) -> Tile {
        home(self.scratch.memory, self.slot(value))
    }

    /// The rows and columns of a value that are computed. There is at least one of each.
    #[inline]
    pub(super) fn extents(&self, value: Value) -> Extents {
        demanded(self.slot(value).shape, self.slot(value).demand, self.stored)
    }

    /// Whether the value's users can read it from `tile`.
    #[inline]
    pub(super) fn suits(&self, value: Value, tile: Tile) -> bool {
        let slot = self.slot(value);
        !slot.needs_unit_stride || tile.has_unit_stride(extents_of(slot.shape), element_bytes(slot.ty))
    }

    /// A scalar `I32` or `Bool`.
    #[inline]
    pub(super) unsafe fn integer(&self, value: Value) -> i32 {
        // SAFETY: the invariant.
        unsafe { self.tile(value).start.cast::<i32>().read() }
    }

    #[inline]
    unsafe fn set_integer(&mut self, value: Value, integer: i32) {
        // SAFETY: the value lies in its home, which has at least a cache line.
        unsafe { self.tile(value).start.cast::<i32>().write(integer) }
    }

    pub(super) unsafe fn take_steps(&mut self, numbers: Range<usize>) {
        let steps = &self.launch.plan.steps[..numbers.end];
        let mut next = numbers.start;
        while let Some(step) = steps.get(next) {
            // SAFETY: the steps are taken in order.
            next = unsafe { self.take(step) }.unwrap_or(next + 1);
        }
    }

    /// Returns the step to jump to, if any.
    #[inline]
    unsafe fn take(&mut self, step: &Step) -> Option<usize> {
        // SAFETY: the invariant. The verifier has checked the types and shapes of each step's values.
        unsafe {
            match *step {
                Step::Scalar { result, ref op } => self.set_integer(result, self.scalar(result, op)),
                Step::Iota(result) => {
                    let start = self.tile(result).start.cast::<i32>();
                    (0..self.slot(result).shape.size()).for_each(|index| start.add(index).write(index as i32));
                }
                Step::Transpose { result, operand } => self.transpose(result, operand),
                Step::Chain(ref code) => {
                    let extents = demanded(code.shape, code.demand, self.stored);
                    Job::new(code, &self.scratch.tiles, extents, self.launch.prefetches).run(self.launch.isa);
                }
                Step::Product(ref product) => self.multiply(product),
                Step::Load(ref load) => self.load(load),
                Step::Aim(ref access) => self.aim(access),
                Step::Store { ref access, is_aimed: true } if self.tile(access.value) != self.home(access.value) => {}
                Step::Store { ref access, .. } => self.store(access),
                Step::Enter { ref moves, counter, start, end, exit, .. } => {
                    let first = self.integer(start);
                    self.move_all(moves);
                    self.set_integer(counter, first);
                    return (first >= self.integer(end)).then_some(exit);
                }
                Step::Repeat { ref moves, counter, end, body } => {
                    let next = self.integer(counter) + 1;
                    self.move_all(moves);
                    self.set_integer(counter, next);
                    return (next < self.integer(end)).then_some(body);
                }
                Step::JumpUnless { condition, target } => return (self.integer(condition) == 0).then_some(target),
                Step::Leave { ref moves, target } => {
                    self.move_all(moves);
                    return Some(target);
                }
            }
        }
        None
    }

    /// The word whose first bytes are the result.
    #[inline]
    unsafe fn scalar(&self, result: Value, op: &Op) -> i32 {
        // SAFETY: the operands of a scalar step are scalar integers.
        let of = |value: Value| unsafe { self.integer(value) };
        let call = self.launch.call;
        match *op {
            Op::Constant(bits) => word(bits, self.slot(result).ty).cast_signed(),
            Op::Argument(parameter) => call.scalar(parameter).cast_signed(),
            Op::Position(mode) => self.position[mode],
            Op::Extent { parameter, mode } => call.operand(parameter).modes[mode].extent() as i32,
            Op::Unary(Unary::Negate, operand) => of(operand).wrapping_neg(),
            Op::Unary(Unary::Abs, operand) => of(operand).wrapping_abs(),
            Op::Unary(Unary::Not, operand) if self.slot(result).ty == Type::Bool => of(operand) ^ 1,
            Op::Unary(Unary::Not, operand) => !of(operand),
            Op::Binary(operator, a, b) => operator.on_integers(of(a), of(b)),
            Op::Compare(comparison, a, b) => comparison.holds(of(a), of(b)).into(),
            Op::Select { condition, if_true, if_false } => of(if of(condition) != 0 { if_true } else { if_false }),
            _ => unreachable!("no other operation takes and gives scalar integers"),
        }
    }

    /// Copies all that is demanded of `value` from `source` to its home.
    unsafe fn bring_home(&self, value: Value, source: Tile) {
        let bytes = element_bytes(self.slot(value).ty);
        // SAFETY: the caller's promise.
        unsafe { copy::copy(self.launch.isa, self.home(value), source, self.extents(value), bytes) }
    }

    unsafe fn transpose(&mut self, result: Value, operand: Value) {
        let view = self.tile(operand).transposed();
        if self.suits(result, view) {
            return self.set_tile(result, view);
        }
        // SAFETY: the operand's demand covers the result's.
        unsafe { self.bring_home(result, view) };
        self.set_tile(result, self.home(result));
    }

    unsafe fn move_all(&self, moves: &[Move]) {
        // SAFETY: each source's demand covers its target's. A source that is not `via` a temporary is its target or lies
        // apart from all targets.
        unsafe {
            for each in moves {
                each.via.into_iter().for_each(|via| self.bring_home(via, self.tile(each.from)));
            }
            for each in moves {
                self.bring_home(each.to, self.tile(each.via.unwrap_or(each.from)));
            }
        }
    }
}
