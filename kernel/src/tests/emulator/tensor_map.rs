//! The emulator's tensor maps, with the rules of `cuTensorMapEncodeTiled`.

const MOST_DIMENSIONS: usize = 5;
/// The size of a `CUtensorMap`.
const BYTES: usize = 128;

/// Dimensions go innermost first.
#[derive(Clone, Debug)]
pub(crate) struct TensorMap {
    pub address: u64,
    pub element_bytes: u64,
    pub sizes: Vec<u64>,
    /// The bytes between neighbours in each dimension but the first.
    pub pitches: Vec<u64>,
    pub box_extents: Vec<u32>,
    /// 32, 64 or 128, or 16 for no swizzle.
    pub swizzle_bytes: u32,
}

impl TensorMap {
    fn check(&self) -> Result<(), String> {
        let Self { address, element_bytes, sizes, pitches, box_extents, swizzle_bytes } = self;
        let rank = sizes.len();
        let line_bytes = u64::from(box_extents[0]) * element_bytes;
        let rules = [
            (rank <= MOST_DIMENSIONS && box_extents.len() == rank && pitches.len() + 1 == rank, "its ranks differ"),
            (address % 16 == 0, "its address is misaligned"),
            (sizes.iter().all(|size| (1..=1 << 32).contains(size)), "a size is not from 1 to 2^32"),
            (pitches.iter().all(|pitch| pitch % 16 == 0 && pitch >> 40 == 0), "a pitch is misaligned or too long"),
            (box_extents.iter().all(|extent| (1..=256).contains(extent)), "a box's extent is not from 1 to 256"),
            (line_bytes % 16 == 0, "a box's line is misaligned"),
            // The driver also takes a shorter line, but the manual does not say where its bytes go.
            (*swizzle_bytes == 16 || line_bytes == u64::from(*swizzle_bytes), "a box's line is not the swizzle's"),
        ];
        match rules.iter().find(|(holds, _)| !holds) {
            Some((_, why)) => Err(format!("a tensor map is refused, because {why}: {self:?}")),
            None => Ok(()),
        }
    }

    /// The bytes of `TensorMap` in `runtime/tma.h`.
    pub(super) fn encode(&self, rounds_to_tf32: bool) -> Result<Vec<u8>, String> {
        fn padded<T: Copy + Default>(values: &[T]) -> [T; MOST_DIMENSIONS] {
            std::array::from_fn(|i| values.get(i).copied().unwrap_or_default())
        }
        self.check()?;
        assert!(!rounds_to_tf32 || self.element_bytes == 4, "tf32 has four bytes");
        let mut bytes = self.address.to_ne_bytes().to_vec();
        bytes.extend(padded(&self.sizes).map(u64::to_ne_bytes).as_flattened());
        bytes.extend(padded(&[&[self.element_bytes], &self.pitches[..]].concat()).map(u64::to_ne_bytes).as_flattened());
        bytes.extend(padded(&self.box_extents).map(u32::to_ne_bytes).as_flattened());
        let words = [self.sizes.len() as u32, self.swizzle_bytes, rounds_to_tf32.into()];
        bytes.extend(words.map(u32::to_ne_bytes).as_flattened());
        bytes.resize(BYTES, 0);
        Ok(bytes)
    }
}
