//! The kernel for `sm_80` and later, with a multistage main loop. All threads copy A and B to a ring of stages with
//! `cp.async`, and each warp loads fragments from there and multiplies them. `operand.rs` has the code for one operand.

mod operand;

use layout_kernel::cuda::emit::headers::builtin::{block_index, sync_threads, thread_index};
use layout_kernel::cuda::emit::headers::functions::{Ring, await_earlier_kernels};
use layout_kernel::cuda::emit::headers::warps::{copy_commit, copy_wait};
use layout_kernel::cuda::emit::indexing::offset;
use layout_kernel::cuda::emit::{Counter, Expr, LaunchBounds, Signature, Type, Writer};
use layout_kernel::cuda::lower::{MmaInput, WARP};
use operand::{FRAGMENT_BUFFERS, OperandVariables};

use super::Definitions;
use super::argument::Tile;
use super::epilogue::{Epilogue, Thread};
use super::tiles::k_tiles;
use crate::Activation;
use crate::cuda::Dtype;
use crate::cuda::kernel::spec::{CpAsyncOperand, Variant};

/// A stage's copies are spread over this many steps of K, so that they do not hold up the loads of fragments.
const COPYING_STEPS: i64 = 3;

pub(super) fn kernel(w: &mut Writer, definitions: &Definitions<'_>, operands: &[CpAsyncOperand; 2]) {
    let spec = definitions.spec;
    let design = &spec.variant.design;
    let mut signature = Signature::new("product", Type::Void);
    let p = definitions.structs.problem_parameter(&mut signature);
    let bounds =
        LaunchBounds { threads: design.threads(), resident_blocks: resident_blocks(&spec.variant), cluster_blocks: 1 };
    w.kernel(signature, Some(bounds), |w| {
        w.run(await_earlier_kernels());
        let search = definitions.tile_finder.start(w);
        let tile = Tile::new(w.uninitialised("tile", &definitions.structs.tile));
        let has_tile = search.find(&p, &block_index(), &tile);
        w.when(!has_tile, Writer::return_nothing);
        let k_tiles = w.constant("k_tiles", &Type::U32, k_tiles(&spec.variant, &p));
        let lane = w.constant("lane", &Type::U32, thread_index() % WARP);
        let warp = w.constant("warp", &Type::U32, thread_index() / WARP);
        let operands = MmaInput::BOTH
            .map(|input| OperandVariables::declare(w, spec, input, &operands[input], &p, &tile, [&lane, &warp]));

        w.blank_line();
        let accumulators = Type::from(design.input.accumulator()).array(design.accumulators_per_thread());
        let accumulators = w.zeroed("accumulators", &accumulators);
        let copy_ring = Ring::declare(w, "copy_ring", design.stages);
        let load_ring = Ring::declare(w, "load_ring", design.stages);
        Pipeline { definitions, operands, accumulators: &accumulators, k_tiles, copy_ring, load_ring }.run(w);

        w.blank_line();
        w.comment("C is staged where A and B were.");
        w.run(copy_wait(0));
        w.run(sync_threads());
        let thread = Thread { p: &p, tile: &tile, lane, warp: warp.clone(), accumulators };
        let epilogue = Epilogue::begin(w, definitions, thread, &warp, None);
        let columns = epilogue.load_columns(w);
        epilogue.store_tile(w, columns.as_ref());
    });
}

/// The blocks that must fit on a multiprocessor. Promoted accumulation, or an epilogue that does more than scale,
/// needs more registers, so such a kernel asks for half as many blocks.
fn resident_blocks(variant: &Variant) -> i64 {
    let formula = &variant.formula;
    let needs_more = variant.promoted || formula.has_loads() || formula.activation != Activation::Identity;
    let blocks = variant.design.blocks_by_registers();
    let blocks = if needs_more { blocks / 2 } else { blocks };
    blocks.max(1)
}

/// The main loop's variables.
struct Pipeline<'a> {
    definitions: &'a Definitions<'a>,
    operands: [OperandVariables<'a>; 2],
    accumulators: &'a Expr,
    k_tiles: Expr,
    /// The stage that is being copied to, and the one that fragments are being loaded from.
    copy_ring: Ring,
    load_ring: Ring,
}

impl Pipeline<'_> {
    /// The copies of all stages but one are in flight, and the next step's fragments load while this step's are multiplied.
    fn run(&self, w: &mut Writer) {
        let spec = self.definitions.spec;
        let stages_ahead = spec.variant.design.stages - 1;
        let steps = self.operands[MmaInput::A].steps();
        let await_oldest_stage = |w: &mut Writer| {
            w.run(copy_wait(stages_ahead - 1));
            w.run(sync_threads());
        };

        w.unrolled("stage", stages_ahead, |w, stage| {
            w.when(stage.less_than(&self.k_tiles), |w| self.start_copies(w, &0.into(), 1));
            self.commit_stage(w);
        });
        await_oldest_stage(w);
        self.load_fragments(w, &0.into());

        w.for_each(Counter::below("k_tile", &self.k_tiles).unroll(1), |w, k_tile| {
            let has_more = w.constant("has_more", &Type::Bool, (k_tile + stages_ahead).less_than(&self.k_tiles));
            w.unrolled("step", steps, |w, step| {
                // The last step loads the fragments of the next stage's first.
                w.when(step.equals(steps - 1), |w| {
                    self.commit_stage(w);
                    await_oldest_stage(w);
                    w.run(self.load_ring.advance());
                    self.operands.iter().for_each(|operand| operand.load_from_next_stage(w, &self.load_ring));
                });
                let next_step = w.index("next_step", (&step + 1) % steps);
                self.load_fragments(w, &next_step);
                let shares = COPYING_STEPS.min(steps - 1);
                w.when(step.less_than(shares).and(has_more), |w| self.start_copies(w, &step, shares));
                self.multiply_fragments(w, &(step % FRAGMENT_BUFFERS));
            });
        });
    }

    /// The copies that fill a stage are dealt out into `shares` sets. This starts the set with the number `share`.
    fn start_copies(&self, w: &mut Writer, share: &Expr, shares: i64) {
        // B's copies are dealt from the second set on, which evens the sets out.
        for (operand, first_share) in self.operands.iter().zip([0, 1]) {
            operand.start_copies(w, |call| match shares {
                1 => true.into(),
                _ => ((call + first_share) % shares).equals(share),
            });
        }
    }

    /// Ends the copies of one stage, and moves on to the next stage and the next slice of K.
    fn commit_stage(&self, w: &mut Writer) {
        w.run(copy_commit());
        w.run(self.copy_ring.advance());
        self.operands.iter().for_each(|operand| operand.copy_to_next_stage(w, &self.copy_ring));
        self.operands.iter().for_each(|operand| operand.copy_from_next_slice(w));
    }

    fn load_fragments(&self, w: &mut Writer, step: &Expr) {
        self.operands.iter().for_each(|operand| operand.load_fragments(w, step));
    }

    /// Issues a warp's instructions for one step of K.
    fn multiply_fragments(&self, w: &mut Writer, buffer: &Expr) {
        let spec = self.definitions.spec;
        if spec.variant.design.input == Dtype::Tf32 {
            self.operands.iter().for_each(|operand| operand.round_to_tf32(w, buffer));
        }
        let repeats = spec.repeats();
        let registers = spec.accumulator_registers();
        let [a, b] = &self.operands;
        w.unrolled("j", repeats.n, |w, j| {
            w.unrolled("turn", repeats.m, |w, turn| {
                w.comment("Going down and up in turn, each instruction shares a fragment with the last.");
                let goes_up = (&j % 2).differs_from(0);
                let i = w.constant("i", &Type::U32, goes_up.select(Expr::from(repeats.m - 1) - &turn, &turn));
                let accumulators = self.accumulators + offset(&registers, (0, &i, &j));
                w.run(self.definitions.multiply.call([accumulators, a.fragment(buffer, &i), b.fragment(buffer, &j)]));
            });
        });
    }
}
