//! A tile in shared memory, with the checks that TMA and `wgmma` have in common.

use alloc::vec::Vec;

use super::{PATTERN_LINES, VECTOR_BYTES, unfit};
use crate::{DynLayout, DynSwizzle, Error, ErrorKind, Leaf, Value};

/// The most bytes that a layout may span. That is far more than any GPU has, and bounds the work.
const MAX_BYTES: i64 = 1 << 24;
/// A swizzle of the hardware reads the bits this far above those that it changes, and changes as many at most.
const SWIZZLE_SHIFT: u32 = 3;
/// The bytes of a line, for each swizzle from the widest, and then for none.
const LINE_BYTES: [usize; 4] = [128, 64, 32, 16];
/// No alignment that matters here is coarser than the pattern of the widest swizzle.
const MAX_ALIGNMENT: u64 = 1024;

/// A layout of shared memory, with the width of its elements. See [the module](super) for an example.
///
/// Its first two modes are a tile, which for `wgmma` is (M or N, K). Any further modes count the stages of a pipeline. A
/// *line* is a run of consecutive elements, which a swizzle permutes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SharedLayout {
    layout: DynLayout,
    /// The first two modes, without the swizzle.
    pub(super) tile: DynLayout,
    pub(super) extents: [i64; 2],
    /// Where each stage starts.
    pub(super) stages: DynLayout,
    pub(super) element_bytes: i64,
    swizzle_bytes: Option<i64>,
    /// The bytes from an aligned address to the first element, before the swizzle.
    pub(super) start: i64,
}

impl SharedLayout {
    /// The swizzle of `layout` acts on element offsets, as everywhere in this crate.
    ///
    /// **Refused** unless the elements have 8 to 64 bits, the modes nest without overlapping, and any swizzle is one of
    /// Hopper's three. The layout may span 16 MiB. See [the module](super) for an example.
    pub fn new(layout: &DynLayout, element_bits: usize) -> Result<Self, Error> {
        if !matches!(element_bits, 8 | 16 | 32 | 64) {
            return Err(unfit!(
                "TMA and wgmma have no elements of {element_bits} bits\nhelp: recast the layout to 8, 16, 32 or 64 bits"
            ));
        }
        let element_bytes = element_bits as i64 / 8;
        let (swizzle, offset) = layout.swizzle().unwrap_or((DynSwizzle::NONE, 0));
        let plain = layout.unswizzled();
        check_modes(&plain)?;
        let limit = MAX_BYTES / element_bytes;
        if plain.cosize()? > limit || !(0..limit).contains(&offset) {
            let message = format_args!(
                "{layout} lies outside the first {MAX_BYTES} bytes\nhelp: give one block's tile, and not the whole tensor"
            );
            return Err(Error::new(ErrorKind::Limit, message));
        }
        let modes = plain.append_to(plain.rank().max(2) + 1, &DynLayout::with_stride(1, 0)?)?;
        Ok(Self {
            layout: layout.clone(),
            tile: modes.take(0..2)?,
            extents: [modes.get(&[0])?.size(), modes.get(&[1])?.size()],
            stages: modes.take(2..modes.rank())?,
            element_bytes,
            swizzle_bytes: swizzle_bytes(swizzle, element_bytes)?,
            start: offset * element_bytes,
        })
    }

    /// The same layout, with its offset 0 at this address in bytes. Without one it is taken to be aligned.
    ///
    /// **Refused** if a swizzle's pattern does not start there, since the hardware swizzles addresses and not offsets.
    ///
    /// ```
    /// let tile = layout_core::hopper::SharedLayout::new(&"Sw<3,3,3> o (8,64):(64,1)".parse()?, 16)?;
    /// assert!(tile.clone().at_address(0x400).is_ok() && tile.at_address(0x480).is_err());
    /// # Ok::<(), layout_core::Error>(())
    /// ```
    pub fn at_address(self, address: u64) -> Result<Self, Error> {
        let skew = (address % MAX_ALIGNMENT) as i64;
        let offset = self.layout.swizzle().map_or(0, |(_, offset)| offset);
        match self.pattern_bytes() {
            Some(pattern) if skew % pattern != 0 => Err(unfit!(
                "the tile starts {} bytes into the swizzle's pattern\nhelp: align it to {pattern} bytes",
                skew % pattern
            )),
            _ => Ok(Self { start: offset * self.element_bytes + skew, ..self }),
        }
    }

    /// CuTe's atoms for shared memory, each repeated to the shape of `layout` if it divides that. Those that have the same
    /// consecutive mode come first, and among those the wider swizzles. TMA can fill each stage of each.
    ///
    /// ```
    /// let best = &layout_core::hopper::SharedLayout::alternatives(&"(64,32):(40,1)".parse()?, 16)[0];
    /// assert_eq!(best.layout().to_string(), "Sw<2,3,3> o 0 o (64,32):(32,1)");
    /// # Ok::<(), layout_core::Error>(())
    /// ```
    pub fn alternatives(layout: &DynLayout, element_bits: usize) -> Vec<Self> {
        let least_stride = |mode: usize| {
            let mode = layout.unswizzled().get(&[mode]).ok()?;
            moving(mode.leaves().ok()?).map(|leaf| leaf.stride.unsigned_abs()).min()
        };
        let was_k_major = least_stride(1).unwrap_or(u64::MAX) < least_stride(0).unwrap_or(u64::MAX);
        let rank = layout.rank() as i64;
        let repeated = |is_k_major: bool, line_bytes: usize| {
            let shape = Value::from(layout).product_each()?;
            let whole = if is_k_major {
                DynLayout::k_major_atom(line_bytes, element_bits)?.tile_to_shape(shape)?
            } else {
                // The atom repeats across its lines first, so that the boxes are large.
                let order: Value = [1, 0].into_iter().chain(2..rank).collect();
                DynLayout::mn_major_atom(line_bytes, element_bits)?.tile_to_shape_by(shape, order)?
            };
            Self::new(&whole.coalesce_by((0..rank).map(|_| 1).collect::<Value>())?, element_bits)
        };
        let all =
            [was_k_major, !was_k_major].into_iter().flat_map(|major| LINE_BYTES.map(|bytes| repeated(major, bytes)));
        all.flatten().filter(|other| other.layout.size() == layout.size() && other.tma_boxes(1).is_ok()).collect()
    }

    /// The layout. See [`alternatives`](Self::alternatives) for an example.
    pub fn layout(&self) -> &DynLayout {
        &self.layout
    }

    /// The bytes of a line, 32, 64 or 128, by which NVIDIA names the swizzle.
    ///
    /// ```
    /// let tile = layout_core::hopper::SharedLayout::new(&"Sw<2,2,3> o (8,16):(16,1)".parse()?, 32)?;
    /// assert_eq!((tile.swizzle_bytes(), tile.pattern_bytes()), (Some(64), Some(512)));
    /// # Ok::<(), layout_core::Error>(())
    /// ```
    pub fn swizzle_bytes(&self) -> Option<i64> {
        self.swizzle_bytes
    }

    /// The bytes after which the swizzle repeats, and to which the tile's memory must be aligned. See
    /// [`swizzle_bytes`](Self::swizzle_bytes) for an example.
    pub fn pattern_bytes(&self) -> Option<i64> {
        self.swizzle_bytes.map(|line| line * PATTERN_LINES)
    }

    /// The offset of an element of the first stage, before the swizzle.
    pub(super) fn offset(&self, [row, column]: [i64; 2]) -> Result<i64, Error> {
        self.tile.at(row + self.extents[0] * column)
    }
}

/// The leaves that have more than one step.
pub(super) fn moving(leaves: &[Leaf]) -> impl Iterator<Item = Leaf> {
    leaves.iter().copied().filter(|leaf| leaf.extent > 1)
}

/// Refuses a layout unless each of its modes steps forwards, and past all that those with smaller strides reach.
fn check_modes(plain: &DynLayout) -> Result<(), Error> {
    let mut leaves: Vec<_> = moving(plain.leaves()?).collect();
    if plain.size() == 0 {
        return Err(unfit!("{plain} has no elements\nhelp: use extents from 1 up"));
    }
    leaves.sort_by_key(|leaf| leaf.stride);
    let mut reach = 0i64;
    for Leaf { extent, stride } in leaves {
        if stride <= reach {
            let fault = if stride < 0 { "steps backwards" } else { "overlaps the others" };
            return Err(unfit!(
                "the mode {extent}:{stride} {fault}\nhelp: use positive strides, each past all that the smaller ones reach"
            ));
        }
        reach = reach.saturating_add(stride.saturating_mul(extent - 1));
    }
    Ok(())
}

/// The bytes of a line of `swizzle`, unless it changes nothing.
fn swizzle_bytes(swizzle: DynSwizzle, element_bytes: i64) -> Result<Option<i64>, Error> {
    let (bits, base) = (swizzle.bits(), (VECTOR_BYTES / element_bytes).ilog2());
    if bits == 0 {
        return Ok(None);
    }
    let has_form = bits <= SWIZZLE_SHIFT && swizzle.shift() == SWIZZLE_SHIFT as i32;
    if has_form && swizzle.base() == base {
        return Ok(Some(VECTOR_BYTES << bits));
    }
    let problem = alloc::format!("Hopper has no swizzle {swizzle} for elements of {} bits", 8 * element_bytes);
    Err(if has_form && swizzle.base() == VECTOR_BYTES.ilog2() {
        unfit!(
            "{problem}\nhelp: if it acts on bytes, as on a pointer, then on element offsets it is Sw<{bits},{base},3>"
        )
    } else {
        unfit!(
            "{problem}\nhelp: use Sw<1,{base},3>, Sw<2,{base},3> or Sw<3,{base},3>, for lines of 32, 64 or 128 bytes"
        )
    })
}
