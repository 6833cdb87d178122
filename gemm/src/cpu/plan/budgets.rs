//! How much of each cache the parts of a product may take, and the other limits that scale with the caches.
//!
//! Each comment says what a limit protects. The ratios themselves were tuned by timing and are not derived, so a change
//! needs `benchmarks/run cpu`. Values in brackets are for a Zen 3, with 32 KiB of L1 and 512 KiB of L2.

use layout_kernel::cpu::Caches;

use crate::cpu::operands::number::Parts;

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

/// The largest L2 that counts as small. Blocks of B that fit such a cache are too small to be the fastest.
const SMALL_L2: usize = 512 * KIB;

/// What a block of B gets, unless the shape of the product asks for something else.
#[derive(Clone, Copy)]
pub(crate) struct BlockBudget {
    /// KC, in words. A deeper block passes over C less often.
    pub(crate) steps: usize,
    /// The whole block. At a given depth, a wider block passes over A less often.
    pub(crate) bytes: usize,
}

/// The limits for one core. They are in bytes, unless their names say otherwise.
#[derive(Clone, Copy)]
pub(crate) struct Budgets {
    l1: usize,
    l2: usize,
}

impl From<Caches> for Budgets {
    #[inline(always)]
    fn from(Caches { l1, l2 }: Caches) -> Self {
        Self { l1, l2 }
    }
}

// What stays in each cache.
impl Budgets {
    /// What stays in L1 while the other operands pass through it.
    #[inline]
    pub(crate) fn resident_in_l1(self) -> usize {
        self.l1 / 2
    }

    /// The part of A that stays in L1 on AMX, whose loads of B pass that cache by.
    #[inline]
    pub(crate) fn piece_of_a_for_amx(self) -> usize {
        2 * self.l1 / 3
    }

    /// What stays in L2 while the other operands pass through it.
    #[inline]
    pub(crate) fn resident_in_l2(self) -> usize {
        self.l2 / 2
    }

    /// What stays in L2 beside a block of B, which takes up to half of it.
    #[inline]
    pub(crate) fn beside_block_of_b(self) -> usize {
        self.l2 / 4
    }

    /// What is reused from L3: a block of A, or the buffered accumulators of a job (4 MiB).
    #[inline]
    pub(crate) fn resident_in_l3(self) -> usize {
        (8 * self.l2).min(8 * MIB)
    }

    /// The accumulators that may wait for the epilogue, which should still find them in L1.
    #[inline]
    pub(crate) fn awaiting_epilogue(self) -> usize {
        self.l1 / 4
    }

    /// The gates of a job that wait for their values (1 MiB). A job with fewer spends too long on packing.
    #[inline]
    pub(crate) fn awaiting_values(self) -> usize {
        self.resident_in_l3() / 4
    }

    #[inline]
    pub(crate) fn fits_l1(self, bytes: usize) -> bool {
        bytes <= self.l1
    }

    #[inline]
    pub(crate) fn fits_l2(self, bytes: usize) -> bool {
        bytes <= self.l2
    }
}

// The sizes of blocks.
impl Budgets {
    /// Every strip reads the block of B again, so the block usually gets half of L2 (256 steps, 256 KiB).
    ///
    /// Where L2 is small, two cases get a block that is 1.5 times as deep (384 steps). In a [large](Self::is_large) product,
    /// saving passes is worth reading the block from L3 (768 KiB). Words of 8 bytes or more do better in a narrower
    /// block (192 KiB).
    ///
    /// Where L2 is larger, complex words get twice the depth, because each pass over C also combines their parts.
    #[inline]
    pub(crate) fn block_of_b<T: Parts>(self, is_large: bool) -> BlockBudget {
        const MOST_STEPS: usize = 256;
        const MOST_BYTES: usize = 512 * KIB;
        let deeper = 3 * self.l1 / 256;
        let usual =
            BlockBudget { steps: (self.l1 / 128).min(MOST_STEPS), bytes: self.resident_in_l2().min(MOST_BYTES) };
        match self.l2 <= SMALL_L2 {
            true if is_large => BlockBudget { steps: deeper, bytes: 3 * self.l2 / 2 },
            true if size_of::<T>() >= 8 => BlockBudget { steps: deeper, bytes: 3 * self.l2 / 8 },
            false if T::IS_COMPLEX => BlockBudget { steps: 2 * usual.steps, ..usual },
            _ => usual,
        }
    }

    /// Whether C is too large for any cache, with enough rows (1024) and steps (over 512) to gain from larger blocks.
    #[inline]
    pub(crate) fn is_large(self, c_bytes: usize, rows: usize, steps: usize) -> bool {
        c_bytes > self.resident_in_l3() && rows >= self.l1 / 32 && steps > self.l1 / 64
    }

    /// KC for a strip of a column-major A that is read in place. Each step touches a cache line of 64 bytes, and this
    /// many (128) take a quarter of L1.
    #[inline]
    pub(crate) fn shallow_steps(self) -> usize {
        self.l1 / 256
    }

    /// The greatest KC for tiles, however narrow the block of B (4096).
    #[inline]
    pub(crate) fn deepest_steps(self) -> usize {
        self.l1 / 8
    }

    /// The most indices along any side of a block (65536). This bounds the buffers and the tables of offsets for a
    /// block that is very short along another side. A thread keeps two tables, of 24 bytes for each index.
    #[inline]
    pub(crate) fn longest_side(self) -> usize {
        const MOST: usize = 1 << 16;
        (self.l2 / 8).min(MOST)
    }
}

// When packing is not worth its time.
impl Budgets {
    /// The largest B that the shortcut multiplies without cache blocks (128 KiB). Up to that size, leaving B unpacked
    /// was 1.3 to 2 times as fast on a Zen 3.
    #[inline]
    pub(crate) fn unblocked_b(self) -> usize {
        4 * self.l1
    }

    /// The largest block of B that many strips read in place (64 KiB).
    #[inline]
    pub(crate) fn unpacked_block_of_b(self) -> usize {
        2 * self.l1
    }

    /// The largest [footprint](Caches::footprint) of a strip of a column-major A that is read in place (64 KiB).
    #[inline]
    pub(crate) fn unpacked_strip_of_a(self) -> usize {
        self.l2 / 8
    }
}

// Streaming, where A has so few rows that the time goes into reading B from memory.
impl Budgets {
    /// Streaming reads along the rows of B, which pays only if they are longer than this (512 bytes).
    #[inline]
    pub(crate) fn short_row_of_b(self) -> usize {
        self.l1 / 64
    }

    /// With this many rows of A (128), the product is no longer streamed.
    #[inline]
    pub(crate) fn too_many_rows_to_stream(self) -> usize {
        const MOST: usize = 128;
        (self.l1 / 256).min(MOST)
    }

    /// The part of C that a single streaming strip adds to, again for every few steps (64 KiB).
    #[inline]
    pub(crate) fn c_of_streaming_strip(self) -> usize {
        self.l2 / 8
    }

    /// The part of C that a job of several streaming strips adds to, again for every shallow block (1 MiB).
    #[inline]
    pub(crate) fn c_of_streaming_job(self) -> usize {
        2 * self.l2
    }

    /// A streamed block of B that several strips read: half of the usual block, and at most 128 KiB.
    #[inline]
    pub(crate) fn streamed_block_of_b(self, usual: BlockBudget) -> usize {
        const MOST: usize = 128 * KIB;
        (usual.bytes / 2).min(MOST)
    }
}

impl Budgets {
    /// With fewer multiply-adds than this (a million), a thread is not worth using.
    #[inline]
    pub(crate) fn multiply_adds_per_thread(self) -> usize {
        const MOST: usize = 1 << 20;
        (4 * self.l2).min(MOST)
    }

    /// The least elements of K in a part of a split K (1024). Each part's sums are stored, and added later.
    #[inline]
    pub(crate) fn shortest_part_of_k(self) -> usize {
        const MOST: usize = 1024;
        (self.l1 / 32).min(MOST)
    }

    /// The most elements in all the partial sums of a split K (half a million).
    #[inline]
    pub(crate) fn partial_sums(self) -> usize {
        const MOST: usize = 1 << 19;
        self.l2.min(MOST)
    }
}
