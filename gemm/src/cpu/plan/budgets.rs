//! How much of each cache the blocks of a product may take.

use layout_kernel::cpu::Caches;

pub(crate) trait Budgets {
    /// With fewer multiply-adds than this, a thread is not worth waking.
    fn thread_work(&self) -> usize;

    /// A block of B that spans no more than this is not worth packing.
    fn in_place(&self) -> usize;

    /// KC in words, and the bytes of a block of B. A deeper block passes over C less often, and a wider one over A.
    ///
    /// Every strip reads the block again, so it gets up to half of L2. Where that is small, words of 8 bytes do better in a
    /// deeper and narrower block; and if C is too large for any cache, saving passes is worth reading the block from L3.
    fn block_of_b<T>(&self, is_large: bool) -> [usize; 2];

    /// The most rows or columns of a block, however shallow. This bounds its staged sums and its table of offsets.
    fn longest(&self) -> usize;

    /// For what is reused from L3: a block of A, or the partial sums of a C that cannot hold them.
    fn outer(&self) -> usize;
}

impl Budgets for Caches {
    #[inline]
    fn thread_work(&self) -> usize {
        (4 * self.l2).min(1 << 22)
    }

    #[inline]
    fn in_place(&self) -> usize {
        4 * self.l1
    }

    fn block_of_b<T>(&self, is_large: bool) -> [usize; 2] {
        match self.l2 <= 512 << 10 {
            true if is_large => [3 * self.l1 / 256, 3 * self.l2 / 2],
            true if size_of::<T>() == 8 => [3 * self.l1 / 256, 3 * self.l2 / 8],
            _ => [(self.l1 / 128).min(256), (self.l2 / 2).min(512 << 10)],
        }
    }

    fn longest(&self) -> usize {
        self.l2 / 8
    }

    fn outer(&self) -> usize {
        (8 * self.l2).min(8 << 20)
    }
}
