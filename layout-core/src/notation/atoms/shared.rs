//! The layouts of shared memory that `wgmma`, `tcgen05` and TMA expect.

use crate::{DynLayout, DynSwizzle, Error, ErrorKind};

/// A layout of shared memory for `wgmma`: eight lines of 16 to 128 bytes.
pub(in crate::notation) struct SharedAtom {
    /// Whether a line runs along K, the second mode.
    k_major: bool,
    /// A line has `16 << swizzle_bits` bytes.
    swizzle_bits: u32,
}

impl SharedAtom {
    /// `Layout_K_SW128_Atom` and the like.
    pub(super) fn named(name: &str) -> Option<Self> {
        let (major, swizzle) = name.strip_prefix("Layout_")?.strip_suffix("_Atom")?.split_once('_')?;
        let swizzle_bits = ["INTER", "SW32", "SW64", "SW128"].iter().position(|known| *known == swizzle)? as u32;
        matches!(major, "K" | "MN").then_some(Self { k_major: major == "K", swizzle_bits })
    }

    fn with_lines(k_major: bool, line_bytes: usize) -> Result<Self, Error> {
        if !matches!(line_bytes, 16 | 32 | 64 | 128) {
            let message = format_args!("no atom has lines of {line_bytes} bytes\nhelp: use 16, 32, 64 or 128");
            return Err(Error::new(ErrorKind::Operand, message));
        }
        Ok(Self { k_major, swizzle_bits: (line_bytes / 16).ilog2() })
    }

    /// The atom for elements of `element_bits`, none of which may straddle two units of the swizzle.
    pub(in crate::notation) fn in_elements(self, element_bits: usize) -> Result<DynLayout, Error> {
        if !element_bits.is_power_of_two() || element_bits > 128 {
            let message =
                format_args!("no atom has elements of {element_bits} bits\nhelp: use a power of two up to 128");
            return Err(Error::new(ErrorKind::Operand, message));
        }
        self.in_bits().upcast(element_bits)
    }

    pub(in crate::notation) fn in_bits(self) -> DynLayout {
        let line = 128 << self.swizzle_bits;
        let (shape, stride) = if self.k_major { ((8, line), (line, 1)) } else { ((line, 8), (1, line)) };
        let plain = DynLayout::with_stride(shape, stride);
        // The swizzle moves units of 16 bytes (2^7 bits), and reads which run of 128 bytes (2^3 units) they are in.
        let swizzle = |plain: DynLayout| plain.swizzled(DynSwizzle::new(self.swizzle_bits, 7, 3)?, 0);
        if self.swizzle_bits == 0 { plain } else { plain.and_then(swizzle) }.expect("the atoms are valid")
    }
}

impl DynLayout {
    /// CuTe's `Layout_K_SW128_Atom` and its kin: eight rows of shared memory, (8, elements of a row), swizzled as TMA
    /// and `wgmma` expect. `line_bytes` is the length of a row: 32, 64 or 128, or 16 for no swizzle.
    /// `element_bits` is a power of two up to 128.
    ///
    /// ```
    /// # use layout_core::DynLayout;
    /// assert_eq!(DynLayout::k_major_atom(128, 16)?.to_string(), "Sw<3,3,3> o 0 o (8,64):(64,1)");
    /// assert_eq!(DynLayout::mn_major_atom(64, 16), "Layout_MN_SW64_Atom<half_t>".parse());
    /// # Ok::<(), layout_core::Error>(())
    /// ```
    pub fn k_major_atom(line_bytes: usize, element_bits: usize) -> Result<Self, Error> {
        SharedAtom::with_lines(true, line_bytes)?.in_elements(element_bits)
    }

    /// The transpose of [`k_major_atom`](Self::k_major_atom), which is CuTe's `Layout_MN_SW128_Atom` and its kin. See
    /// there for an example.
    pub fn mn_major_atom(line_bytes: usize, element_bits: usize) -> Result<Self, Error> {
        SharedAtom::with_lines(false, line_bytes)?.in_elements(element_bits)
    }
}
