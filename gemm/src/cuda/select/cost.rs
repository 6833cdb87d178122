//! How long a choice should take, in cycles.
//!
//! Multiprocessors take tiles in waves. A tile of C is a main loop over tiles of K, and then an epilogue. A tile of K takes as
//! long as the slowest of these: its arithmetic, its loads from the L2 cache, their latency, and their arrival in shared memory.
//!
//! `fit/` fits the [`Constants`] to what `benchmarks/run cuda plans` measures on Hopper.

use layout_kernel::cuda::library::{BAND_ROWS, wave_goes_by_rows};
use layout_kernel::cuda::lower::{MmaInput, Mn, WARP, WGMMA_ROWS, gcd};

use super::alignment::{ceil_div, round_up};
use super::batch::{COLUMNS, ROWS, strides};
use super::choice::Choice;
use super::constants::Constants;
use super::fitted::FITTED;
use super::settings::Settings;
use crate::cuda::kernel::plan::{BackEnd, Design};
use crate::cuda::kernel::spec::{Access, CLayout, Finish, NestForm, Variant};
use crate::cuda::{Dtype, Major};
use crate::problem::Sizes;

/// One multiprocessor's peak, in multiply-adds a cycle times the bytes of an input element.
mod peak {
    pub(super) const TENSOR_CORES: f64 = 4096.0;
    pub(super) const F64_TENSOR_CORES: f64 = 1024.0;
    pub(super) const FMA: f64 = 512.0;
}

/// The percentage of shared memory that stages can fill. The rest is left for what a block keeps beside them.
const PERCENT_FOR_STAGES: i64 = 95;
const SECTOR_BYTES: i64 = 32;
pub(super) const H100_L2_BYTES: f64 = 50e6;
/// The most of C that stays in that cache beside A and B.
const CACHED_OUTPUT_BYTES: f64 = H100_L2_BYTES / 2.0;
/// The cycles that a block's threads take to copy a tile of a nested operand: to find its place, and for each vector.
const NESTED_TILE_DELAY: f64 = 380.0;
const NESTED_VECTOR_DELAY: f64 = 0.3;
/// The cycles that an epilogue takes to load one element of C, or of an addend as large. From `benchmarks/run cuda own`.
const EPILOGUE_LOAD_DELAY: f64 = 0.12;
/// The most columns that a warp stores at a time.
const WIDEST_CHUNK: i64 = 64;
/// The tiles of K after which a block's start and end count little, and power limits the clock.
const LONG_RUN: f64 = 128.0;
/// A multiprocessor's warp schedulers.
const SCHEDULERS: f64 = 4.0;
/// The most rows, or columns, that a step of decoding has.
const DECODING_ROWS: i64 = 128;

/// The estimated time of all the kernels of a choice.
pub(crate) fn cycles(choice: &Choice, settings: &Settings) -> f64 {
    Estimate::new(choice, settings).cycles(&FITTED)
}

/// Whether a product is taken for a step of decoding, which streams a model's weights and finds none in the L2 cache.
pub(crate) fn is_decoding(Sizes { m, n, batch, .. }: Sizes<i64>) -> bool {
    batch == 1 && m.min(n) <= DECODING_ROWS
}

/// The time of things that go on at once. It is a little over the longest, the more so the closer the others come.
fn overlapped(first: f64, second: f64) -> f64 {
    (first * first).hypot(second * second).sqrt()
}

fn only_if(applies: bool, amount: f64) -> f64 {
    if applies { amount } else { 0.0 }
}

fn factor_if(applies: bool, factor: f64) -> f64 {
    if applies { factor } else { 1.0 }
}

fn product(numbers: &[i64]) -> f64 {
    numbers.iter().map(|&number| number as f64).product()
}

/// What a block loads of A or B for one tile of K, in bytes. Multicast shares that among the blocks of a cluster.
#[derive(Clone, Copy)]
struct Load {
    /// What lies inside the matrix, as a mean over the tiles.
    inside: f64,
    /// What TMA fills with zeros in a tile at the edge, times the share of the waves that wait for such a tile.
    zeros: f64,
    /// A whole tile, or all the matrix's rows if they are fewer, with what other blocks send.
    arriving: f64,
    /// Whether its lines run along the rows, and are shorter than the swizzle allows.
    has_short_lines: bool,
    /// Whether some of its lines start inside a sector.
    straddles_sectors: bool,
}

impl Load {
    fn new(choice: &Choice, input: MmaInput, waves: f64) -> Self {
        let design = &choice.variant.design;
        let Sizes { m, n, .. } = choice.sizes();
        let rows = [m, n][input];
        let step = choice.variant.output_tile().rows_of(input);
        let bytes =
            product(&[design.tile.rows_of(input), design.tile.k, design.input.bytes()]) / design.sharers(input) as f64;
        let covered = round_up(rows, step);
        // The share of its tile that is zeros. TMA writes them only to complete a line that runs along the rows.
        let line = design.swizzle_line();
        let is_mn_major = choice.variant.majors[input] == Major::Mn;
        let overhang = only_if(is_mn_major, (round_up(rows, line) - rows) as f64 / design.tile.rows_of(input) as f64);
        let waiting = (step as f64 / covered as f64).max(1.0 / waves);
        let pitch = strides(choice.checked.inputs()[input].layout)[if is_mn_major { COLUMNS } else { ROWS }];
        Self {
            straddles_sectors: !choice.repacked[input] && pitch % (SECTOR_BYTES / design.input.bytes()) != 0,
            arriving: bytes * design.sharers(input) as f64 * (rows as f64 / design.tile.rows_of(input) as f64).min(1.0),
            has_short_lines: is_mn_major && design.tile.rows_of(input) % line != 0,
            inside: bytes * rows as f64 / covered as f64,
            zeros: only_if(design.back_end == BackEnd::Wgmma, bytes * overhang * waiting),
        }
    }

    /// The time that the whole tile takes to enter shared memory.
    fn arrival(&self, constants: &Constants) -> f64 {
        self.arriving * factor_if(self.has_short_lines, constants.short_lines_factor) / constants.arrival_rate
    }
}

/// The bytes of A or B. A nested operand may have each element many times, as the patches of an image do.
pub(super) fn distinct_bytes(choice: &Choice, input: MmaInput) -> f64 {
    let operand = choice.checked.inputs()[input];
    let span = operand.nest.as_ref().map_or(f64::MAX, |nest| nest.span().end as f64 - nest.span().start as f64);
    product(&choice.stored_extents(input)).min(span) * operand.element.bytes() as f64
}

/// For A and for B, the clusters of a wave that load the same tile. A wave has up to `usable` of the `blocks`.
fn readers(choice: &Choice, blocks: i64, usable: i64) -> [f64; 2] {
    let Sizes { m, n, .. } = choice.sizes();
    let tile = choice.variant.output_tile();
    let [down, across] = [ceil_div(m, tile.m), ceil_div(n, tile.n)].map(|tiles| tiles as f64);
    if blocks <= usable {
        return [across, down];
    }
    // A wave is then a part of a band.
    let in_wave = (usable / choice.variant.design.cluster_size()).max(1) as f64;
    let height = down.min((BAND_ROWS as i64 / tile.m).max(1) as f64);
    [(in_wave / height).clamp(1.0, across), height.min(in_wave)]
}

/// A choice, with those of its counts that no constant changes. The fit works them out once for all the constants it tries.
pub(super) struct Estimate {
    choice: Choice,
    sizes: Sizes<i64>,
    k_tiles: f64,
    waves: f64,
    /// The multiprocessors that have a block in the first wave.
    active: f64,
    /// Whether the GPU lacks room for a second such kernel while this one runs.
    leaves_no_room: bool,
    /// The blocks that share a multiprocessor.
    resident: f64,
    /// Of A and of B.
    input_bytes: [f64; 2],
    loads: [Load; 2],
    /// The input whose tiles neighbouring clusters load together.
    of_neighbours: MmaInput,
    /// For A and for B, the logarithm of the clusters of a wave that load the same tile.
    log_readers: [f64; 2],
    defers_stores: bool,
    /// Whether the elements of a row of C are apart.
    is_c_transposed: bool,
    adds_parts_in_vectors: bool,
}

impl Estimate {
    pub(super) fn new(choice: &Choice, settings: &Settings) -> Self {
        let design = &choice.variant.design;
        let usable = settings.usable_multiprocessors(design.cluster_size());
        let blocks = choice.tiles() * design.cluster_size();
        let waves = ceil_div(blocks, usable.max(1)) as f64;
        let has_shared_memory = 2 * design.pipeline_bytes() <= settings.shared_bytes * PERCENT_FOR_STAGES / 100;
        let fits_twice = has_shared_memory && (design.back_end == BackEnd::Wgmma || design.blocks_by_registers() > 1);
        let room = match design.back_end {
            BackEnd::Simt if fits_twice => design.blocks_by_registers(),
            _ => 1 + i64::from(fits_twice),
        };
        let is_one_wave = design.back_end == BackEnd::Wgmma && design.is_persistent() && blocks <= usable;
        let goes_by_rows = is_one_wave && wave_goes_by_rows(choice.variant.block_tile(), design.cluster);
        let sizes = choice.sizes();
        let c = &choice.checked.problem.c;
        Self {
            choice: *choice,
            sizes,
            k_tiles: choice.k_tiles() as f64,
            waves,
            active: blocks.min(usable) as f64,
            leaves_no_room: !fits_twice && 2 * blocks > usable,
            resident: waves.min(room as f64),
            input_bytes: MmaInput::BOTH.map(|input| distinct_bytes(choice, input)),
            loads: MmaInput::BOTH.map(|input| Load::new(choice, input, waves)),
            of_neighbours: if goes_by_rows { MmaInput::A } else { MmaInput::B },
            log_readers: readers(choice, blocks, usable).map(f64::ln),
            adds_parts_in_vectors: Finish::new(design.input, choice.checked.formula(), choice.checked.sizes)
                .is_in_vectors,
            defers_stores: choice.variant.is_likely_to_defer(),
            is_c_transposed: sizes.n > 1
                && c.nest.map_or(strides(c.layout)[COLUMNS], |nest| nest.mode(COLUMNS)[0].stride) != 1,
        }
    }

    /// The time of all the kernels.
    pub(super) fn cycles(&self, constants: &Constants) -> f64 {
        let Choice { variant, repacked: [repacks_a, repacks_b], splits, .. } = &self.choice;
        let Sizes { m, n, batch, .. } = self.sizes;
        let [a_bytes, b_bytes] = self.input_bytes;
        let read_rate = if self.is_cold() { constants.cold_read_rate } else { constants.warm_read_rate };
        let repack = |bytes: f64| constants.kernel_delay + bytes / constants.repack_rate;
        let sum_of_element = (splits * variant.design.input.accumulator().bytes()) as f64 / constants.split_k_rate
            + only_if(self.is_c_transposed, constants.transposed_split_delay);
        let sum_of_element = sum_of_element * factor_if(!self.adds_parts_in_vectors, constants.scalar_finish_factor);
        let c_bytes = product(&[m, n, batch, variant.formula.output.bytes()]);
        let memory =
            (a_bytes + b_bytes) / read_rate + only_if(c_bytes > CACHED_OUTPUT_BYTES, c_bytes / constants.write_rate);
        constants.start_delay
            + overlapped(self.all_tiles(constants), memory)
            + only_if(variant.design.cluster_size() > 1, constants.cluster_delay)
            + only_if(self.leaves_no_room, constants.late_start_delay)
            + only_if(*repacks_a, repack(a_bytes))
            + only_if(*repacks_b, repack(b_bytes))
            + only_if(*splits > 1, constants.kernel_delay + m as f64 * n as f64 * batch as f64 * sum_of_element)
    }

    /// Whether A and B are likely to come from memory, and not from the L2 cache.
    fn is_cold(&self) -> bool {
        self.input_bytes.iter().sum::<f64>() > H100_L2_BYTES || is_decoding(self.sizes)
    }

    /// The main loops and epilogues of all tiles.
    fn all_tiles(&self, constants: &Constants) -> f64 {
        let main_loop = self.main_loop(constants);
        let epilogue = self.epilogue(constants);
        if self.choice.variant.design.is_ping_pong() || self.resident > 1.0 {
            // One tile's epilogue runs beside another's main loop.
            return self.waves * main_loop.max(epilogue) + main_loop.min(epilogue);
        }
        let earlier_epilogue = epilogue * factor_if(self.defers_stores, constants.deferred_factor);
        self.waves * main_loop + (self.waves - 1.0) * (earlier_epilogue + constants.tile_delay) + epilogue
    }

    /// One block's main loop for one tile of C.
    fn main_loop(&self, constants: &Constants) -> f64 {
        let arithmetic = self.arithmetic(constants);
        let bandwidth = self.load(MmaInput::A, constants) + self.load(MmaInput::B, constants);
        let delay = constants.load_delay * factor_if(self.is_cold(), constants.cold_load_factor);
        let latency = delay / (self.choice.variant.design.stages - 1) as f64 / self.resident;
        let arrival: f64 = self.loads.iter().map(|load| load.arrival(constants)).sum();
        let copying = self.nested_copy(MmaInput::A) + self.nested_copy(MmaInput::B);
        let turn = self.turn_with_fragments(arithmetic, constants);
        let limits = [arithmetic, bandwidth, latency, arrival, copying, turn, constants.stage_delay];
        let k_tile = limits.into_iter().fold(0.0, overlapped);
        let is_crowded = self.resident > 1.0 && self.choice.variant.design.back_end == BackEnd::Wgmma;
        self.k_tiles * k_tile * factor_if(is_crowded, constants.crowded_factor)
    }

    /// One block's load of A or B for one tile of K. That of a nested operand counts as a [copy](Self::nested_copy).
    fn load(&self, input: MmaInput, constants: &Constants) -> f64 {
        if let Access::Nested(_) = self.choice.variant.accesses[input] {
            return 0.0;
        }
        let Load { inside, zeros, straddles_sectors, .. } = self.loads[input];
        let is_unshared = !self.choice.variant.design.has_multicast();
        let exponent =
            if input == self.of_neighbours { constants.neighbours_exponent } else { constants.strangers_exponent };
        let exponent = exponent * factor_if(is_unshared, constants.unshared_exponent_factor);
        let share_of_cache =
            (-exponent * self.log_readers[input]).exp() * factor_if(is_unshared, constants.unshared_load_factor);
        let of_byte = overlapped(share_of_cache * self.active / constants.l2_rate, 1.0 / constants.load_rate);
        let is_mn_major = self.choice.variant.majors[input] == Major::Mn;
        let factors = factor_if(is_mn_major, constants.mn_major_factor)
            * factor_if(straddles_sectors, constants.straddling_factor);
        inside * of_byte * factors + zeros / constants.zero_rate
    }

    /// What the threads of a block take to copy that tile, if the operand is nested.
    fn nested_copy(&self, input: MmaInput) -> f64 {
        let Variant { design, accesses, .. } = &self.choice.variant;
        let Access::Nested(form) = accesses[input] else { return 0.0 };
        let vectors = self.loads[input].inside / (form.vector * design.input.bytes()) as f64;
        NESTED_TILE_DELAY + vectors * NESTED_VECTOR_DELAY
    }

    /// One warpgroup's turn at a tile of K, if it first loads A into its registers. It multiplies nothing meanwhile.
    fn turn_with_fragments(&self, arithmetic: f64, constants: &Constants) -> f64 {
        let variant = &self.choice.variant;
        let design = &variant.design;
        let loading = constants.fragments_delay + design.words_of_a() as f64 * constants.fragment_word_delay;
        let own_arithmetic = arithmetic / (design.atom_grid.m * design.atom_grid.n) as f64;
        only_if(variant.loads_a_for_wgmma(), (loading + own_arithmetic) / self.resident)
    }

    /// One block's arithmetic for one tile of K.
    fn arithmetic(&self, constants: &Constants) -> f64 {
        let design = &self.choice.variant.design;
        let tile = design.tile;
        let work = (tile.m * tile.n * tile.k * design.input.bytes()) as f64;
        // The elements of A and B that are read for each multiply-add.
        let reads = 1.0 / tile.m as f64 + 1.0 / tile.n as f64;
        // With few warps, less of each one's latency is hidden.
        let warps = self.resident * (design.threads() / WARP) as f64;
        // The curves in `reads` have no meaning but their fit.
        match (design.back_end, design.input) {
            (BackEnd::Wgmma, _) => self.wgmma_arithmetic(work / peak::TENSOR_CORES, reads, constants),
            (BackEnd::Mma, Dtype::F64) => {
                work / peak::F64_TENSOR_CORES
                    * (1.0 + (constants.f64_read_loss * reads).powi(3))
                    * (1.0 + constants.f64_waiting_loss / warps)
            }
            (BackEnd::Mma, _) => {
                work / peak::TENSOR_CORES * (1.65 + (38.0 * reads).powi(2).min(40.0 * reads)) * (1.0 + 1.0 / warps)
            }
            (BackEnd::Simt | BackEnd::Row, _) => self.simt_arithmetic(work / peak::FMA, reads, constants),
        }
    }

    /// [`arithmetic`](Self::arithmetic) with `wgmma`, from its time `at_peak`. `reads` counts the elements that are read
    /// for each multiply-add.
    fn wgmma_arithmetic(&self, at_peak: f64, reads: f64, constants: &Constants) -> f64 {
        let variant = &self.choice.variant;
        let design = &variant.design;
        let Design { tile, cluster, .. } = *design;
        let warpgroup = design.warp_tile();
        // Multicast shares each load among the blocks of a cluster.
        let global_reads = 1.0 / (cluster.n * tile.n) as f64 + 1.0 / (cluster.m * tile.m) as f64;
        let narrow_swizzle = |input: MmaInput| {
            let rows = design.consecutive_rows(input, variant.formula.gated);
            only_if(variant.majors[input] == Major::Mn && rows % 32 != 0, constants.swizzle_32_loss)
        };
        let is_narrow_fp8 = design.input == Dtype::E4m3 && !variant.promoted && warpgroup.n < 256;
        let losses = constants.shared_read_loss * reads
            + constants.narrow_instruction_loss / warpgroup.n as f64
            + only_if(self.waves * self.k_tiles >= LONG_RUN, constants.global_read_loss * global_reads)
            + narrow_swizzle(MmaInput::A)
            + narrow_swizzle(MmaInput::B)
            + only_if(is_narrow_fp8, constants.narrow_fp8_loss)
            + only_if(variant.promoted && warpgroup.m > 64, constants.tall_promotion_loss);
        let factors = factor_if(variant.promoted && design.atom_grid == Mn::new(1, 1), constants.lone_promotion_factor)
            * factor_if(design.is_ping_pong(), constants.ping_pong_factor);
        at_peak * (1.0 + losses) * factors
    }

    /// The same with multiply-adds.
    fn simt_arithmetic(&self, at_peak: f64, reads: f64, constants: &Constants) -> f64 {
        let Variant { design, majors, .. } = &self.choice.variant;
        let warp = design.warp_tile();
        let transposed =
            |input: MmaInput| only_if(majors[input] == Major::K, 1.0 / design.tile.rows_of(input.other()) as f64);
        let losses = constants.simt_read_loss * reads
            + constants.simt_shared_read_loss * (1.0 / warp.m as f64 + 1.0 / warp.n as f64)
            + (constants.simt_transposing_loss
                + only_if(*majors == [Major::K; 2], constants.simt_both_transposed_loss))
                * (transposed(MmaInput::A) + transposed(MmaInput::B))
                * (design.tile.k / 8) as f64;
        // A warp stays with one scheduler, which has nothing to issue while its only warp waits.
        let warps = design.mma_warps() as f64;
        let of_schedulers = self.waves * warps / SCHEDULERS;
        let uneven = of_schedulers.ceil() / of_schedulers;
        let waiting = constants.simt_waiting_loss / (self.resident * warps / SCHEDULERS).ceil().powi(2);
        // Blocks that share a multiprocessor end together, and it then takes as many new ones.
        let straggling = only_if(self.waves % self.resident != 0.0, constants.simt_straggling / (self.resident - 1.0));
        let factors = uneven * (1.0 + straggling / self.waves) * constants.simt_clock_factor;
        (at_peak * (1.0 + losses + waiting) + constants.simt_stage_delay * warps) * factors
    }

    /// One block's epilogue for one tile of C.
    fn epilogue(&self, constants: &Constants) -> f64 {
        let formula = &self.choice.variant.formula;
        let design = &self.choice.variant.design;
        let tile = design.tile;
        let accumulators = (tile.m.min(self.sizes.m) * tile.n.min(self.sizes.n * formula.halves())) as f64;
        let scattering = match formula.c_layout {
            CLayout::RowVectors
            | CLayout::Rows
            | CLayout::Nested(NestForm { inner_mode: COLUMNS, vector: 2.., .. }) => 1.0,
            CLayout::ColumnVectors => constants.column_vectors_factor,
            CLayout::Strided | CLayout::Nested(_) => constants.strided_factor,
        };
        let bytes_each = formula.output.bytes() as f64 / formula.halves() as f64;
        let loads = (formula.whole_addends() + usize::from(formula.reads_c)) as f64 * EPILOGUE_LOAD_DELAY;
        let activation = only_if(!formula.has_trivial_functions(), constants.activation_delay);
        let reduction =
            constants.cluster_reduction_delay + constants.cluster_reduction_element_delay * (tile.m * tile.n) as f64;
        let width = design.warp_tile().n / formula.halves();
        // A column-major C has its narrow chunks stored side by side.
        let least_chunk = if formula.c_layout == CLayout::ColumnVectors { WIDEST_CHUNK / 2 } else { 1 };
        let chunks = design.warp_tile().m / WGMMA_ROWS * ceil_div(width, gcd(width, WIDEST_CHUNK).max(least_chunk));
        let one_by_one = only_if(!formula.c_layout.is_in_vectors(), design.accumulators_per_thread() as f64);
        constants.epilogue_delay
            + one_by_one * constants.element_store_delay
            + only_if(design.back_end == BackEnd::Wgmma, chunks as f64 * constants.chunk_delay)
            + accumulators * (bytes_each / constants.store_rate * scattering + loads + activation)
            + only_if(design.cluster_splits_k(), reduction)
    }
}
