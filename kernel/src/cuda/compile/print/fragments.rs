//! The fragments that a warp loads from shared memory for one step of K, and the instructions that multiply them.

use super::Printer;
use super::shared::swizzles_in_parts;
use super::values::Buffer;
use crate::Dtype;
use crate::cuda::compile::plan::{Factor, Reading, TensorCores};
use crate::cuda::emit::headers::warps::{ldmatrix, ldmatrix_transposed, load_vector, round_to_tf32};
use crate::cuda::emit::indexing::{SwizzledOffset, offset, swizzled_offset};
use crate::cuda::emit::mma::{fragment_register, fragment_registers};
use crate::cuda::emit::{Expr, Function, Type, Writer};
use crate::cuda::lower::{FragmentLoads, MmaInput, SharedTile, WARP, WarpCopy};

impl Factor {
    fn loads(&self) -> &FragmentLoads {
        let Reading::Fragments(loads) = &self.reading else { unreachable!("a warp's instructions take fragments") };
        loads
    }

    fn registers_per_call(&self) -> i64 {
        fragment_registers(self.tile.element, self.loads().elements_per_call())
    }

    /// The array of a thread's registers for one step.
    pub(super) fn fragments_type(&self) -> Type {
        fragment_register(self.tile.element).array(self.loads().calls() * self.registers_per_call())
    }

    /// Rounds fragments of tf32, which the tensor cores would truncate.
    pub(super) fn round_fragments(&self, w: &mut Writer, registers: &Expr) {
        if self.tile.element == Dtype::Tf32 {
            let count = self.loads().calls() * self.registers_per_call();
            w.unrolled("word", count, |w, word| w.run(round_to_tf32(registers.at(word))));
        }
    }
}

impl TensorCores {
    /// Issues a warp's instructions for one step of K. `operands` point to that step's registers of A and of B.
    pub(super) fn multiply_fragments(
        &self,
        w: &mut Writer,
        multiply: &Function,
        accumulators: &Expr,
        operands: [&Expr; 2],
    ) {
        let repeats = self.repeats();
        let fragment = |input: MmaInput, repeat: &Expr| {
            operands[input] + repeat * fragment_registers(self.mma.input, self.mma.fragment_size(input))
        };
        w.unrolled("across", repeats.n, |w, across| {
            w.unrolled("turn", repeats.m, |w, turn| {
                // Going down and up in turn, each instruction shares a fragment with the last.
                let goes_up = (&across % 2).differs_from(0);
                let down = w.constant("down", &Type::U32, goes_up.select(Expr::from(repeats.m - 1) - &turn, &turn));
                let sums = accumulators + offset(&self.accumulators, (0, &down, &across));
                w.run(multiply.call([sums, fragment(MmaInput::A, &down), fragment(MmaInput::B, &across)]));
            });
        });
    }
}

impl Printer<'_> {
    /// Loads the thread's `registers` of one operand for one step of K, in a tiling of so many `threads`.
    pub(super) fn load_fragments(
        &self,
        w: &mut Writer,
        registers: &Expr,
        start: &Buffer,
        factor: &Factor,
        threads: i64,
        step: &Expr,
    ) {
        let (tile, loads) = (&factor.tile, factor.loads());
        let (lane, warp, zero) = (&self.lane(), &(self.warp() % (threads / WARP)), &Expr::from(0));
        let bytes = tile.element.bytes();
        // If the tile starts at a multiple of its swizzle's period, a thread needs only the address of its first load.
        let period_bits = tile
            .layout
            .swizzle()
            .map_or(0, |(swizzle, _)| swizzle.bits() + swizzle.base() + swizzle.shift().unsigned_abs());
        let is_in_parts = swizzles_in_parts(&tile.layout, &loads.offsets)
            && bytes << period_bits.min(i32::BITS) <= SharedTile::ALIGNMENT;
        let address_of = |call: &Expr, step: &Expr| {
            start.address(swizzled_offset(&tile.layout, &loads.offsets, (lane, zero, call, warp, step)), tile.element)
        };
        w.unrolled("call", loads.calls(), |w, call| {
            let from = if is_in_parts {
                let distance = SwizzledOffset::new(&tile.layout, &loads.offsets, (zero, zero, &call, zero, step));
                (address_of(zero, zero) ^ (distance.within_period * bytes)) + distance.whole_periods * bytes
            } else {
                address_of(&call, step)
            };
            let to = registers + &call * factor.registers_per_call();
            w.run(match loads.instruction {
                WarpCopy::Matrices { transposed: false } => ldmatrix(to, from),
                WarpCopy::Matrices { transposed: true } => ldmatrix_transposed(to, from),
                WarpCopy::Vector { .. } => load_vector(to, from),
            });
        });
    }
}
