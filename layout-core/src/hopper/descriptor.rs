//! The descriptor that tells `wgmma` how an operand lies in shared memory, as the PTX manual defines it.

use alloc::vec::Vec;

use super::boxes::no_consecutive_mode;
use super::shared::moving;
use super::{PATTERN_LINES, SharedLayout, VECTOR_BYTES, unfit};
use crate::{DynLayout, Error, Value};

/// The most rows that one instruction reads of an operand.
const MAX_ROWS: i64 = 256;
/// One instruction reads this many bytes along K, whatever the type.
const DEPTH_BYTES: i64 = 32;
/// A field has 14 bits and counts vectors, so it holds distances below this many bytes.
const FIELD_LIMIT: i64 = VECTOR_BYTES << 14;
/// Where the descriptor's fields start.
const LEADING_OFFSET_BIT: u32 = 16;
const STRIDE_OFFSET_BIT: u32 = 32;
const SWIZZLE_MODE_BIT: u32 = 62;

/// All of a matrix descriptor but its address. See [`SharedLayout::wgmma_descriptor`] for an example.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct WgmmaDescriptor {
    /// Whether lines run along K. If not, the instruction must be told to transpose the operand.
    pub is_k_major: bool,
    /// PTX's leading dimension byte offset. The hardware ignores it in a K-major tile with a swizzle.
    pub leading_byte_offset: i64,
    /// PTX's stride dimension byte offset.
    pub stride_byte_offset: i64,
    /// 0 for no swizzle, and 1, 2 and 3 for those of 128, 64 and 32 bytes.
    pub swizzle_mode: u8,
    /// (instruction along the rows, step of K, stage) -> what to add to the descriptor of the tile's first element.
    pub starts: DynLayout,
}

impl WgmmaDescriptor {
    /// The 64 bits, for the address 0. See [`SharedLayout::wgmma_descriptor`] for an example.
    pub fn bits(&self) -> u64 {
        let field = |bytes: i64| (bytes / VECTOR_BYTES) as u64;
        field(self.leading_byte_offset) << LEADING_OFFSET_BIT
            | field(self.stride_byte_offset) << STRIDE_OFFSET_BIT
            | u64::from(self.swizzle_mode) << SWIZZLE_MODE_BIT
    }
}

/// What the hardware reads for one descriptor.
struct Canonical {
    /// (row, K) -> offset.
    layout: DynLayout,
    /// The elements that it reads of each line.
    width: i64,
    /// The descriptor's two distances, in elements.
    leading: i64,
    stride: i64,
}

impl SharedLayout {
    /// The descriptor for instructions that each read `rows` rows of the tile: 64 for A, and N for B.
    ///
    /// **Law:** the hardware reads each instruction's part of the tile from the offsets that the layout gives.
    /// **Refused** unless each part has one of the PTX manual's canonical layouts, with a base offset of 0.
    ///
    /// ```
    /// let tile = "tile_to_shape(Layout_MN_SW64_Atom<f16>, (64,32))".parse()?;
    /// let descriptor = layout_core::hopper::SharedLayout::new(&tile, 16)?.wgmma_descriptor(64)?;
    /// assert_eq!((descriptor.is_k_major, descriptor.leading_byte_offset, descriptor.stride_byte_offset), (false, 512, 1024));
    /// assert_eq!((descriptor.bits(), descriptor.starts.at((0, 1, 0))?), (0x8000_0040_0020_0000, 128));
    /// # Ok::<(), layout_core::Error>(())
    /// ```
    pub fn wgmma_descriptor(&self, rows: i64) -> Result<WgmmaDescriptor, Error> {
        let depth = DEPTH_BYTES / self.element_bytes;
        self.check_instruction(rows, depth)?;
        let is_k_major = self.is_k_major()?;
        let canonical = if is_k_major { self.k_major(rows)? } else { self.mn_major(rows, depth)? };
        for index in 0..rows * depth {
            let [row, k] = [index % rows, index / rows];
            let (found, read) = (self.offset([row, k])?, canonical.layout.at(index)?);
            if found != read {
                return Err(unfit!(
                    "before any swizzle, the element ({row},{k}) has the offset {found}, but wgmma would read it at {read}\n\
                     help: make the tile of atoms of {PATTERN_LINES} lines of {} bytes, without gaps between the lines",
                    self.line() * self.element_bytes
                ));
            }
        }
        // A lawful divide shows that every part has the layout of the first.
        let parts = self.tile.zipped_divide((rows, depth)).and_then(|parts| parts.get(&[1])).map_err(|_| {
            unfit!("the tile's parts of {rows} x {depth} differ in their layouts\nhelp: repeat one atom over the tile")
        })?;
        let starts = parts.append(&self.stages)?.coalesce_by((1, 1, 1))?;
        (0..starts.size()).try_for_each(|part| self.check_part_start(starts.at(part)?, canonical.width))?;

        let is_leading_used = !is_k_major || self.swizzle_bytes().is_none();
        Ok(WgmmaDescriptor {
            is_k_major,
            leading_byte_offset: if is_leading_used { self.distance(canonical.leading)? } else { VECTOR_BYTES },
            stride_byte_offset: self.distance(canonical.stride)?,
            swizzle_mode: self.swizzle_bytes().map_or(0, |bytes| 4 - (bytes / VECTOR_BYTES).ilog2() as u8),
            starts: DynLayout::with_stride(starts.shape(), divided(&starts.stride()?, self.vector()))?,
        })
    }

    /// Each number of rows, from 8 up, for which [`wgmma_descriptor`](Self::wgmma_descriptor) gives a descriptor.
    /// **Refused**, as that is for 8 rows, if there is none.
    ///
    /// ```
    /// let tile = layout_core::hopper::SharedLayout::new(&"Sw<3,3,3> o (96,64):(64,1)".parse()?, 16)?;
    /// assert_eq!(tile.wgmma_rows()?, [8, 16, 24, 32, 48, 96]);
    /// # Ok::<(), layout_core::Error>(())
    /// ```
    pub fn wgmma_rows(&self) -> Result<Vec<i64>, Error> {
        // Whatever more rows can read, these can too.
        self.wgmma_descriptor(PATTERN_LINES)?;
        let all = (PATTERN_LINES..=MAX_ROWS).step_by(PATTERN_LINES as usize);
        Ok(all.filter(|rows| self.wgmma_descriptor(*rows).is_ok()).collect())
    }

    fn check_instruction(&self, rows: i64, depth: i64) -> Result<(), Error> {
        let [all_rows, all_depth] = self.extents;
        if self.element_bytes > 4 {
            Err(unfit!("wgmma has no elements of 64 bits\nhelp: use mma.sync, which reads registers"))
        } else if !(1..=MAX_ROWS).contains(&rows) || rows % PATTERN_LINES != 0 {
            Err(unfit!("no wgmma reads {rows} rows\nhelp: use 64 for A, and for B a multiple of 8 up to {MAX_ROWS}"))
        } else if all_rows % rows != 0 || all_depth % depth != 0 {
            Err(unfit!(
                "the tile of {all_rows} x {all_depth} does not split into parts of {rows} x {depth}\n\
                 help: give the modes (M or N, K), with multiples of {rows} and of {depth}"
            ))
        } else {
            Ok(())
        }
    }

    fn is_k_major(&self) -> Result<bool, Error> {
        let is_consecutive = |mode: usize| {
            Ok::<_, Error>(moving(self.tile.get(&[mode])?.leaves()?).next().is_some_and(|leaf| leaf.stride == 1))
        };
        match (is_consecutive(0)?, is_consecutive(1)?) {
            (_, true) => Ok(true),
            (true, _) if self.element_bytes == 2 => Ok(false),
            (true, _) => Err(unfit!(
                "wgmma transposes only elements of 16 bits, and these have {}\nhelp: make K, the second mode, consecutive",
                8 * self.element_bytes
            )),
            _ => Err(no_consecutive_mode()),
        }
    }

    /// The elements of a vector.
    fn vector(&self) -> i64 {
        VECTOR_BYTES / self.element_bytes
    }

    /// The elements of a line. Without a swizzle, a line is one vector.
    fn line(&self) -> i64 {
        self.swizzle_bytes().unwrap_or(VECTOR_BYTES) / self.element_bytes
    }

    /// The offset of a row's first element, unless the tile ends before it.
    fn offset_of_row(&self, row: i64) -> Result<Option<i64>, Error> {
        (row < self.extents[0]).then(|| self.offset([row, 0])).transpose()
    }

    /// Each row is a line, or two without a swizzle. The stride offset leads to the next eight rows.
    fn k_major(&self, rows: i64) -> Result<Canonical, Error> {
        let (vector, line) = (self.vector(), self.line());
        let leading = if self.swizzle_bytes().is_some() { vector } else { self.offset([0, vector])? };
        // A tile of eight rows has no next eight. Its stride leads to a second such tile, which a wider instruction may read.
        let stride = self.offset_of_row(PATTERN_LINES)?.unwrap_or(PATTERN_LINES * line);
        let shape = ((PATTERN_LINES, rows / PATTERN_LINES), (vector, DEPTH_BYTES / VECTOR_BYTES));
        let layout = DynLayout::with_stride(shape, ((line, stride), (1, leading)))?;
        Ok(Canonical { layout, width: line.min(DEPTH_BYTES / self.element_bytes), leading, stride })
    }

    /// Each K has a line. One offset leads to the next line's worth of rows, and the other to the next eight K.
    fn mn_major(&self, rows: i64, depth: i64) -> Result<Canonical, Error> {
        let width = self.line().min(rows);
        if rows % width != 0 {
            return Err(unfit!("{rows} rows end inside a line of {width}\nhelp: read a multiple of {width} rows"));
        }
        let along_rows = self.offset_of_row(self.line())?.unwrap_or(0);
        let along_k = self.offset([0, PATTERN_LINES])?;
        let shape = ((width, rows / width), (PATTERN_LINES, depth / PATTERN_LINES));
        let layout = DynLayout::with_stride(shape, ((1, along_rows), (self.line(), along_k)))?;
        let (leading, stride) =
            if self.swizzle_bytes().is_some() { (along_rows, along_k) } else { (along_k, along_rows) };
        Ok(Canonical { layout, width, leading, stride })
    }

    /// The bytes of a distance between groups of eight lines, if a descriptor can hold them.
    fn distance(&self, elements: i64) -> Result<i64, Error> {
        let (bytes, unit) = (elements * self.element_bytes, self.pattern_bytes().unwrap_or(VECTOR_BYTES));
        if bytes % unit != 0 || bytes >= FIELD_LIMIT {
            return Err(unfit!(
                "groups of {PATTERN_LINES} lines lie {bytes} bytes apart\nhelp: use a multiple of {unit} below {FIELD_LIMIT}"
            ));
        }
        Ok(bytes)
    }

    /// Refuses a part that starts inside a vector, or whose first `width` elements leave the first line of a pattern.
    fn check_part_start(&self, offset: i64, width: i64) -> Result<(), Error> {
        let bytes = self.start + offset * self.element_bytes;
        let unit = self.pattern_bytes().unwrap_or(VECTOR_BYTES);
        if bytes % VECTOR_BYTES != 0 || bytes % unit + width * self.element_bytes > self.line() * self.element_bytes {
            return Err(unfit!(
                "an instruction's part of the tile would start at byte {bytes}\n\
                 help: start each stage and each group of {PATTERN_LINES} lines at a multiple of {unit} bytes"
            ));
        }
        Ok(())
    }
}

/// `strides`, with each divided by `divisor`.
fn divided(strides: &Value, divisor: i64) -> Value {
    match strides.as_integer() {
        Some(stride) => (stride / divisor).into(),
        None => strides.items().unwrap_or_default().iter().map(|item| divided(item, divisor)).collect(),
    }
}
