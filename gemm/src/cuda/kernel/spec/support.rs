//! Which products a design can serve. `select/` asks these questions before it makes a [`Variant`](super::Variant).

use layout_kernel::cuda::library::TOO_NARROW_TO_TRANSPOSE;
use layout_kernel::cuda::lower::{MMA_COLUMNS, MmaInput, Mn, PATTERN_LINES, WARPGROUP};

use super::{BlockScale, CLayout, Formula, SCALE_BLOCK};
use crate::cuda::Dtype;
use crate::cuda::kernel::plan::{BackEnd, Design, SIMT_LANES, SIMT_VECTOR};

/// The 16-bit elements in a line of the narrowest swizzle, which has 32 bytes.
const NARROWEST_LINE: i64 = 16;
/// The widest swizzle has lines of 128 bytes, which span all the banks.
const WIDEST_SWIZZLE_BITS: i64 = 3;
/// With up to this many accumulators, a thread has registers left for any epilogue.
const FEW_ACCUMULATORS: i64 = 128;
/// The same in a block of three consumer warpgroups, whose threads have fewer registers.
const FEW_ACCUMULATORS_OF_THREE_CONSUMERS: i64 = 64;

impl Design {
    /// The rows of an operand's tile come in runs of this many, which follow one another in the matrix too.
    pub(crate) fn consecutive_rows(&self, input: MmaInput, gated: bool) -> i64 {
        match (input, self.back_end) {
            (MmaInput::B, _) if gated => self.warp_tile().n / 2,
            (MmaInput::B, BackEnd::Wgmma) => self.warp_tile().n,
            _ => self.tile.rows_of(input),
        }
    }

    /// Whether the kernel can read an operand that is consecutive along M or N. It can always read one that is K-major.
    pub(crate) fn reads_mn_major(&self, input: MmaInput, gated: bool) -> bool {
        // The lines of TMA's boxes then run along the rows, and follow one another along K.
        let suits_boxes = self.consecutive_rows(input, gated) % NARROWEST_LINE == 0
            && self.tile.k % (PATTERN_LINES * self.sharers(input)) == 0;
        match (self.back_end, self.input) {
            _ if self.dequantises => false,
            (BackEnd::Simt | BackEnd::Row, _) => true,
            (BackEnd::Mma, Dtype::Bf16 | Dtype::F16 | Dtype::Tf32 | Dtype::F64) => true,
            (BackEnd::Wgmma, Dtype::Bf16 | Dtype::F16) => suits_boxes,
            // Threads load tf32 by elements, and `wgmma` takes only A from their registers.
            (BackEnd::Wgmma, Dtype::Tf32) => input == MmaInput::A && suits_boxes && !gated && self.can_hold_a(),
            // No instruction transposes bytes.
            _ => false,
        }
    }

    /// The elements of one stage of A that a thread of `wgmma` multiplies. For tf32, each takes a register.
    pub(crate) fn words_of_a(&self) -> i64 {
        self.warp_tile().m * self.tile.k / WARPGROUP
    }

    /// Whether a thread can load its words of an M-major A with only 2-way bank conflicts, and has the registers for them.
    fn can_hold_a(&self) -> bool {
        self.swizzle.bits == WIDEST_SWIZZLE_BITS
            && self.accumulators_per_thread() + self.words_of_a() <= self.max_accumulators()
    }

    /// Whether the kernel stores a C of [`CLayout::ColumnVectors`] in vectors, which `stmatrix` transposes for 16 bits.
    /// A warpgroup stores any width together. In a cluster that splits K each warp stores alone, and needs multiples of 16.
    pub(crate) fn stores_columns(&self, formula: &Formula) -> bool {
        let columns = self.warp_tile().n / formula.halves();
        self.back_end == BackEnd::Wgmma
            && !self.dequantises
            && formula.output.bytes() == 2
            && !formula.grouped
            && columns > TOO_NARROW_TO_TRANSPOSE
            && (columns % NARROWEST_LINE == 0 || !self.cluster_splits_k())
    }

    /// Whether a thread has room beside its accumulators for any epilogue.
    pub(crate) fn has_spare_registers(&self) -> bool {
        let has_three_consumers = self.back_end == BackEnd::Wgmma && self.consumers() == 3;
        let few = if has_three_consumers { FEW_ACCUMULATORS_OF_THREE_CONSUMERS } else { FEW_ACCUMULATORS };
        self.accumulators_per_thread() <= few
    }

    /// Whether it is a ping-pong whose teams have room for a long epilogue only if C is stored in vectors.
    pub(crate) fn has_large_teams(&self) -> bool {
        self.is_ping_pong() && self.accumulators_per_thread() >= FEW_ACCUMULATORS
    }

    /// Whether the epilogue fits in the registers. The largest tiles have room only for a short one, and a bias at most.
    pub(crate) fn has_room_for(&self, formula: &Formula) -> bool {
        let bias_fits = self.input != Dtype::I8 && formula.c_layout != CLayout::ColumnVectors;
        let rows = formula.bias.into_iter().chain(formula.operands()).count();
        let loads_fit = !formula.has_scales() && formula.residual.is_none() && rows <= usize::from(bias_fits);
        let is_long = formula.has_loads() || !formula.has_short_functions();
        let is_crowded = self.has_large_teams() && is_long && !formula.c_layout.is_in_vectors();
        self.has_spare_registers() && !is_crowded || formula.is_short() && loads_fit
    }

    /// Whether it suits inputs that threads copy. Their producer needs registers, and cannot multicast. It is also what
    /// limits the kernel, and it goes on during an epilogue, so a ping-pong has nothing to hide.
    pub(crate) fn suits_nested_inputs(&self) -> bool {
        let is_plain = self.consumers() <= 2 && !self.has_multicast() && self.has_spare_registers();
        self.back_end != BackEnd::Wgmma || is_plain && !self.is_ping_pong()
    }

    /// Whether `mma.sync` has the registers for promoted accumulation. For `wgmma`, a lack of them is an
    /// [`obstacle`](Self::obstacle).
    pub(crate) fn has_room_to_promote(&self) -> bool {
        self.back_end != BackEnd::Mma || 2 * self.accumulators_per_thread() <= self.max_accumulators()
    }

    /// Why the design cannot apply these scales of A and B, if it cannot. A gated B's values start at `values_start`.
    pub(crate) fn obstacle_to_scales(
        &self,
        scales: [Option<BlockScale>; 2],
        tile: Mn,
        values_start: i64,
    ) -> Option<String> {
        let straddles = |input: MmaInput| {
            let start = if input == MmaInput::B { values_start } else { 0 };
            let divides = |number: i64| number % tile.rows_of(input) == 0;
            scales[input] == Some(BlockScale::OfTile) && !(divides(SCALE_BLOCK) && divides(start))
        };
        let is_across = SCALE_BLOCK % self.tile.k != 0 || MmaInput::BOTH.into_iter().any(straddles);
        (scales != [None; 2] && is_across)
            .then(|| format!("a tile would lie across two of the scales' blocks of {SCALE_BLOCK}"))
    }

    /// Whether a thread has registers for these scales beside its accumulators and their partial sums.
    pub(crate) fn has_room_for_scales(&self, scales: [Option<BlockScale>; 2]) -> bool {
        let has_scales_of_columns = matches!(scales[MmaInput::B], Some(BlockScale::OfRows(_)));
        let has_three_consumers = self.back_end == BackEnd::Wgmma && self.consumers() == 3;
        scales == [None; 2]
            || !has_three_consumers
                && (!has_scales_of_columns || self.accumulators_per_thread() <= FEW_ACCUMULATORS / 2)
    }

    /// Why the design cannot serve a product that is gated, or whose accumulation is promoted, if it cannot.
    pub(crate) fn obstacle(&self, gated: bool, promoted: bool) -> Option<String> {
        let width = self.warp_tile().n;
        // Each half needs the columns of a whole instruction, and for `wgmma` whole lines of a box from each sharer.
        let gated_unit = match self.back_end {
            BackEnd::Wgmma => 2 * PATTERN_LINES * self.sharers(MmaInput::B),
            BackEnd::Mma => 2 * MMA_COLUMNS,
            BackEnd::Simt => 2 * SIMT_LANES.n * SIMT_VECTOR,
            BackEnd::Row => 1,
        };
        // Promotion needs a second set of accumulators for one `wgmma`, of which a thread has one for every two columns.
        let accumulators = self.accumulators_per_thread() + width / 2;
        let most = self.max_accumulators();
        if gated && width % gated_unit != 0 {
            Some(format!("a gated product needs a multiple of {gated_unit} columns a warp or warpgroup, not {width}"))
        } else if promoted && self.back_end == BackEnd::Wgmma && accumulators > most {
            Some(format!("summing FP8 in f32 needs {accumulators} accumulators a thread, past the limit of {most}"))
        } else {
            None
        }
    }
}
