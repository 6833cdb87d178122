//! The hardware's limits on a plan. They are `const`, so that a plan that breaks one fails the build.

use layout_kernel::cuda::element::per_vector;
use layout_kernel::cuda::lower::{MAX_BOX_EXTENT, MMA_COLUMNS, Mn, Mnk, PATTERN_LINES, WARP, WGMMA_ROWS};

use super::{BackEnd, Design, Dtype, PlanSwizzle, SIMT_LANES, SIMT_VECTOR};

/// The most that any GPU gives a block. Each GPU's own limit is checked when a product is prepared.
pub(crate) const MAX_SHARED_BYTES: i64 = 232_448;

const MAX_WGMMA_COLUMNS: i64 = 256;
/// The blocks in the largest cluster that every Hopper GPU can launch.
const MAX_CLUSTER: i64 = 8;
/// Without `wgmma`, more warps would leave each thread under 128 registers.
const MAX_WARPS: i64 = 16;
/// The most columns that a warp of multiply-adds may have.
const MAX_WARP_COLUMNS: i64 = 256;
/// A tile may hang this far over the edge of a matrix before its coordinates overflow.
const MAX_CLUSTER_TILE: i64 = 1024;
/// No valid plan has a larger extent. It is checked first, so that the other limits' arithmetic cannot overflow.
const MAX_NUMBER: i64 = 4096;
/// The least part of a tile that a warp of `mma.sync` can have, since one `ldmatrix` loads 16 rows of A or of B.
pub(crate) const LEAST_MMA_WARP_TILE: Mn = Mn::new(16, 16);
/// Fragments are double-buffered, so a stage holds at least two instructions' depth, of 32 bytes each.
const LEAST_MMA_DEPTH_BYTES: i64 = 64;
/// SIMT copies read a K-major operand in whole sectors of 32 bytes.
const LEAST_SIMT_DEPTH: i64 = 8;

const FEWER_ACCUMULATORS: &str = "make BM or BN smaller, or share the tile among more threads";

/// Why a plan is invalid, and how to mend it. The text is built by hand, because a `const fn` cannot format.
pub(crate) struct BrokenLimit {
    bytes: [u8; 240],
    len: usize,
}

impl BrokenLimit {
    /// Each `#` in `text` stands for the next number.
    const fn new(text: &str, numbers: &[i64], help: &str) -> Self {
        let mut broken = Self { bytes: [0; _], len: 0 };
        broken.fill("the plan is invalid: ", &[]);
        broken.fill(text, numbers);
        broken.fill("\nhelp: ", &[]);
        broken.fill(help, &[]);
        broken
    }

    const fn fill(&mut self, text: &str, mut numbers: &[i64]) {
        let mut text = text.as_bytes();
        while let [byte, rest @ ..] = text {
            match (*byte, numbers) {
                (b'#', [number, others @ ..]) => {
                    self.digits(number.unsigned_abs());
                    numbers = others;
                }
                _ => self.push(*byte),
            }
            text = rest;
        }
    }

    const fn digits(&mut self, number: u64) {
        if number >= 10 {
            self.digits(number / 10);
        }
        self.push(b'0' + (number % 10) as u8);
    }

    const fn push(&mut self, byte: u8) {
        self.bytes[self.len] = byte;
        self.len += 1;
    }

    pub(crate) const fn as_str(&self) -> &str {
        match str::from_utf8(self.bytes.split_at(self.len).0) {
            Ok(text) => text,
            Err(_) => unreachable!(),
        }
    }
}

/// Returns the first limit that does not hold. Each is `condition => message, numbers => help`.
macro_rules! limits {
    ($($holds:expr => $text:literal $(, $number:expr)* => $help:expr;)*) => {$(
        let holds = $holds;
        if !holds {
            return Some(BrokenLimit::new($text, &[$($number),*], $help));
        }
    )*};
}

const fn all_within(mut numbers: &[i64], least: i64, most: i64) -> bool {
    while let [number, rest @ ..] = numbers {
        if *number < least || *number > most {
            return false;
        }
        numbers = rest;
    }
    true
}

const fn is_power_of_two(number: i64) -> bool {
    number.count_ones() == 1
}

/// A `const` block whose refusal shows only its message and the user's line, as those of `layout-types` do. It must be used
/// in another file than this one; `layout-macros/src/build_check.rs` says why.
macro_rules! at_build {
    ($($block:tt)*) => {
        layout_macros::straddle_build_check!(a_token_of_this_file $($block)*)
    };
}

pub(super) use at_build;

/// The design, if all its integers are static and it breaks no limit. Otherwise the build fails.
#[track_caller]
pub(super) const fn accepted(design: Option<Design>) -> Design {
    let Some(design) = design else {
        panic!("the plan is invalid: its integers must be static\nhelp: write literals or constants, without braces")
    };
    match design.broken_limit() {
        Some(broken) => panic!("{}", broken.as_str()),
        None => design,
    }
}

impl Design {
    pub(crate) const fn broken_limit(&self) -> Option<BrokenLimit> {
        let Mnk { m: rows, n: columns, k: depth } = self.tile;
        let Mn { m: down, n: across } = self.atom_grid;
        let PlanSwizzle { bits, base, shift } = self.swizzle;
        let cluster = self.cluster;
        // A swizzle must move whole vectors of 16 bytes.
        let vector_base = per_vector(self.input).ilog2() as i64;
        limits! {
            !matches!(self.input, Dtype::I32) => "the GPU does not multiply i32"
                => "use i8 for A and B; only C can be i32";
            all_within(&[rows, columns, depth, self.stages, down, across, self.ping_pong_sides, cluster.m, cluster.n, cluster.k], 1, MAX_NUMBER)
                => "each of its extents must be from 1 to #", MAX_NUMBER
                => "write 1 for a mode that is not divided";
            self.stages >= 2 => "a pipeline needs at least 2 stages"
                => "raise the tile's last number";
        }
        match (self.back_end, self.input) {
            (BackEnd::Simt, _) => {}
            (BackEnd::Wgmma, Dtype::F64) => return Some(BrokenLimit::new("wgmma has no f64", &[], "use `Plan::mma`")),
            (_, Dtype::F64) => {
                limits! {
                    bits == 2 && base == 2 && shift == 2 => "this swizzle leaves bank conflicts in loads of f64"
                        => "use Sw<2,2,2>";
                }
            }
            _ => {
                limits! {
                    bits >= 1 && bits <= 3 && base == vector_base && shift == 3
                        => "the swizzle must be Sw<1,#,3>, Sw<2,#,3> or Sw<3,#,3>", vector_base, vector_base, vector_base
                        => "those make lines of 32, 64 and 128 bytes; take the longest that divides BK";
                }
            }
        }
        limits! {
            depth % self.swizzle_line() == 0
                => "a depth of # is not a multiple of the swizzle's line of #", depth, self.swizzle_line()
                => "make BK a multiple of the line, or use a swizzle of fewer bits";
            self.pipeline_bytes() + self.barrier_bytes() <= MAX_SHARED_BYTES
                => "# bytes of shared memory are past the limit of #",
                    self.pipeline_bytes() + self.barrier_bytes(), MAX_SHARED_BYTES
                => "use fewer stages, or a smaller tile";
        }
        if let BackEnd::Wgmma = self.back_end { self.broken_wgmma_limit() } else { self.broken_warp_limit() }
    }

    const fn broken_wgmma_limit(&self) -> Option<BrokenLimit> {
        let Mnk { m: rows, n: columns, k: depth } = self.tile;
        let Mn { m: down, n: across } = self.atom_grid;
        let Mnk { m: cluster_rows, n: cluster_columns, .. } = self.cluster_tile();
        let width = self.warp_tile().n;
        // TMA starts a box only at a multiple of 128 bytes.
        let aligned_lines = PATTERN_LINES >> self.swizzle.bits;
        // When a cluster splits K, each block has room for every block's accumulators of the warps that it owns.
        let bytes_of_a_warp = WARP * self.accumulators_per_thread() * self.input.accumulator().bytes();
        let exchanged = self.owned_warps() * self.cluster.k * bytes_of_a_warp;
        limits! {
            self.ping_pong_sides <= 2 => "# teams are past the limit of 2", self.ping_pong_sides
                => "make the last number of the warpgroups 1 or 2";
            self.consumers() <= 3 => "# warpgroups are past the limit of 3", self.consumers()
                => "use fewer warpgroups down or across, or one team";
            rows % (down * WGMMA_ROWS) == 0 => "# rows do not give # warpgroups multiples of #", rows, down, WGMMA_ROWS
                => "change BM, or the warpgroups down";
            columns % (across * MMA_COLUMNS) == 0
                => "# columns do not give # warpgroups multiples of #", columns, across, MMA_COLUMNS
                => "change BN, or the warpgroups across";
            width <= MAX_WGMMA_COLUMNS => "# columns a warpgroup are past the limit of #", width, MAX_WGMMA_COLUMNS
                => "make BN smaller, or use more warpgroups across";
            !matches!(self.input, Dtype::I8) || width <= 24 || width % 16 == 0
                => "wgmma of i8 has no form with # columns", width
                => "give each warpgroup a multiple of 16 columns";
            self.accumulators_per_thread() <= self.max_accumulators()
                => "# accumulators a thread are past the limit of #",
                    self.accumulators_per_thread(), self.max_accumulators()
                => FEWER_ACCUMULATORS;
            depth <= MAX_BOX_EXTENT => "a depth of # is past TMA's limit of #", depth, MAX_BOX_EXTENT
                => "make BK smaller, and use more stages";
            self.cluster_size() <= MAX_CLUSTER && is_power_of_two(self.cluster_size())
                => "a cluster of # blocks is not one of 1, 2, 4 or #", self.cluster_size(), MAX_CLUSTER
                => "change the cluster, or write (1, 1, 1) for none";
            cluster_rows <= MAX_CLUSTER_TILE && cluster_columns <= MAX_CLUSTER_TILE
                => "a cluster's # x # of C is past the limit of # each way", cluster_rows, cluster_columns, MAX_CLUSTER_TILE
                => "use a smaller tile, or fewer blocks along M or N";
            width % (aligned_lines * self.cluster.m) == 0
                => "# blocks cannot each load a multiple of # of B's # columns", self.cluster.m, aligned_lines, width
                => "use fewer blocks along M, or change BN";
            !(self.cluster_splits_k() && self.is_ping_pong())
                => "a cluster that splits K takes one tile, which leaves a second team idle"
                => "use one team, or one block along K";
            !self.cluster_splits_k() || exchanged <= self.pipeline_bytes()
                => "splitting K passes # bytes of accumulators through the stages, which hold only #",
                    exchanged, self.pipeline_bytes()
                => "use more stages, or one block along K";
        }
        None
    }

    const fn broken_warp_limit(&self) -> Option<BrokenLimit> {
        let Mnk { m: rows, n: columns, k: depth } = self.tile;
        let Mn { m: down, n: across } = self.atom_grid;
        let (Mn { m: least_rows, n: least_columns }, least_depth) = match self.back_end {
            BackEnd::Simt => (Mn::new(SIMT_LANES.m * SIMT_VECTOR, SIMT_LANES.n * SIMT_VECTOR), LEAST_SIMT_DEPTH),
            _ => (LEAST_MMA_WARP_TILE, LEAST_MMA_DEPTH_BYTES / self.input.bytes()),
        };
        let fewer_rows = if rows < columns { rows } else { columns };
        let vectors = fewer_rows * depth / per_vector(self.input);
        limits! {
            is_power_of_two(rows * columns * depth * down * across)
                => "(#,#,#) and (#,#) are not all powers of two", rows, columns, depth, down, across
                => "round BM, BN, BK and the warps to powers of two; only `Plan::wgmma` takes other numbers";
            down * across <= MAX_WARPS => "# warps are past the limit of #", down * across, MAX_WARPS
                => "use fewer warps down or across";
            rows >= down * least_rows => "# rows do not give # warps # each", rows, down, least_rows
                => "make BM larger, or use fewer warps down";
            columns >= across * least_columns => "# columns do not give # warps # each", columns, across, least_columns
                => "make BN larger, or use fewer warps across";
            rows <= MAX_CLUSTER_TILE && columns <= MAX_CLUSTER_TILE
                => "a tile of # x # is past the limit of # each way", rows, columns, MAX_CLUSTER_TILE
                => "make BM or BN smaller";
            columns <= across * MAX_WARP_COLUMNS
                => "# columns a warp are past the limit of #", columns / across, MAX_WARP_COLUMNS
                => "make BN smaller, or use more warps across";
            depth >= least_depth => "a depth of # is under the least of #", depth, least_depth
                => "make BK larger";
            self.accumulators_per_thread() <= self.max_accumulators()
                => "# accumulators a thread are past the limit of #",
                    self.accumulators_per_thread(), self.max_accumulators()
                => FEWER_ACCUMULATORS;
            vectors >= self.threads()
                => "an operand's stage has # vectors of 16 bytes, too few for # threads to copy", vectors, self.threads()
                => "make BK larger, or use fewer warps";
        }
        None
    }
}
