//! The inputs of the epilogue that are the same in all rows, such as a bias.
//!
//! The columns of a warp are dealt out to its lanes in rounds of 32. That takes few registers, so they can be loaded long
//! before their use. A lane then fetches the ones that it needs for a chunk by shuffles.

use layout_kernel::cuda::emit::indexing::offset;
use layout_kernel::cuda::emit::{Expr, Type, Writer};
use layout_kernel::cuda::lower::WARP;

use super::Thread;
use crate::cuda::kernel::emit::Definitions;
use crate::cuda::kernel::emit::formula::ColumnFunctions;
use crate::cuda::kernel::spec::Spec;

/// The `Column`s that a lane holds for its warp.
pub(in super::super) struct HeldColumns<'a> {
    spec: &'a Spec,
    functions: &'a ColumnFunctions,
    lane: Expr,
    /// `[half][round]`.
    held: Expr,
}

impl<'a> HeldColumns<'a> {
    /// `None` if the formula has no such inputs.
    pub(super) fn load(w: &mut Writer, definitions: &'a Definitions<'a>, thread: &Thread<'_>) -> Option<Self> {
        let spec = definitions.spec;
        let functions = definitions.formula.columns.as_ref()?;
        let halves = spec.variant.formula.halves();
        let width = spec.variant.design.warp_tile().n / halves;
        let rounds = (width + WARP - 1) / WARP;
        let first_column = &thread.tile.corner.column + offset(&spec.chunks.positions.column, (0, 0, 0, &thread.warp));
        let held = w.uninitialised("held", &functions.ty.array(rounds).array(halves));
        w.unrolled("half", halves, |w, half| {
            w.unrolled("round", rounds, |w, round| {
                let in_warp = &round * WARP + &thread.lane;
                // Lanes that are left over stay within the warp's columns, because the last tile may have no mask.
                let in_warp = if width % WARP == 0 { in_warp } else { in_warp.min(width - 1) };
                let loaded = functions.load(thread.p, thread.tile, &(first_column + in_warp), &half);
                w.run(held.at(&half).at(round).assign(loaded));
            });
        });
        Some(Self { spec, functions, lane: thread.lane.clone(), held })
    }

    /// `Column[half][column of this lane]`, for the columns of one chunk.
    pub(super) fn type_for_a_chunk(&self) -> Type {
        self.functions.ty.array(self.spec.chunks.value_of_column.size()).array(self.spec.variant.formula.halves())
    }

    /// Fills `columns`, which has that type, from the lanes that hold them.
    pub(super) fn fetch(&self, w: &mut Writer, chunk: &Expr, columns: &Expr) {
        let chunks = &self.spec.chunks;
        w.unrolled("i", chunks.value_of_column.size(), |w, i| {
            let value = w.index("value", offset(&chunks.value_of_column, &i));
            // The column of the first lane, counted from the warp's first. The other lanes' are in the same round.
            let in_warp = w.index("in_warp", offset(&chunks.positions.column, (0, value, chunk, 0)));
            let holder = &in_warp % WARP + offset(&chunks.positions.column, (&self.lane, 0, 0, 0));
            for half in 0..self.spec.variant.formula.halves() {
                let held = self.held.at(half).at(&in_warp / WARP);
                w.run(columns.at(half).at(&i).assign(self.functions.of_lane(&held, &holder)));
            }
        });
    }
}
