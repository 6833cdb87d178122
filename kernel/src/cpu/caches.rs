//! The sizes of a core's caches.

use std::sync::LazyLock;

/// In bytes, for one core.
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

    /// Any sizes give the right result. These limits keep the scratch memory bounded.
    pub fn new(l1: usize, l2: usize) -> Self {
        Self { l1: l1.clamp(256, 64 << 10), l2: l2.clamp(1024, 2 << 20) }
    }

    /// How large a cache must be to hold so many lines that are `pitch` elements apart. A power of two uses few of its
    /// sets, up to the size of a page.
    #[inline]
    pub fn footprint<T>(lines: usize, pitch: i64) -> usize {
        lines.saturating_mul(1 << (pitch.trailing_zeros() + size_of::<T>().ilog2()).clamp(6, 12))
    }
}
