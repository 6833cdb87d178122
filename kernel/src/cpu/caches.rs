//! The sizes of a core's caches.

use std::sync::LazyLock;

use crate::simd::raw::CACHE_LINE;

/// The sizes in bytes of one core's L1 data cache and L2 cache.
#[derive(Clone, Copy, Debug)]
pub struct Caches {
    pub l1: usize,
    pub l2: usize,
}

impl Caches {
    /// For a CPU that does not report its caches.
    const COMMON: Self = Self { l1: 32 << 10, l2: 512 << 10 };

    #[inline]
    pub fn of_this_cpu() -> Self {
        static DETECTED: LazyLock<Caches> = LazyLock::new(Caches::detect);
        *DETECTED
    }

    #[cfg(target_arch = "x86_64")]
    fn detect() -> Self {
        let all: Vec<_> = raw_cpuid::CpuId::new().get_cache_parameters().into_iter().flatten().collect();
        let bytes = |level: u8| {
            let cache = all
                .iter()
                .find(|each| each.level() == level && each.cache_type() != raw_cpuid::CacheType::Instruction)?;
            Some(cache.associativity() * cache.physical_line_partitions() * cache.coherency_line_size() * cache.sets())
        };
        bytes(1).zip(bytes(2)).map_or(Self::COMMON, |(l1, l2)| Self::new(l1, l2))
    }

    #[cfg(not(target_arch = "x86_64"))]
    fn detect() -> Self {
        Self::COMMON
    }

    /// A kernel gives the right result for any sizes. They are clamped to keep its scratch memory bounded.
    pub fn new(l1: usize, l2: usize) -> Self {
        Self { l1: l1.clamp(256, 64 << 10), l2: l2.clamp(1024, 2 << 20) }
    }

    /// The bytes that a cache must have to hold `lines` cache lines that are `pitch` elements apart.
    ///
    /// If a large power of two divides the pitch, the lines fall into few of the cache's sets. Each line then counts as
    /// that power of two in bytes, up to a page.
    #[inline]
    pub fn footprint<T>(lines: usize, pitch: i64) -> usize {
        const PAGE: usize = 4096;
        let alignment = pitch.trailing_zeros() + size_of::<T>().ilog2();
        lines.saturating_mul(1 << alignment.clamp(CACHE_LINE.ilog2(), PAGE.ilog2()))
    }
}
