//! A tensor argument of a test, in a buffer whose other elements are poisoned.

use std::ops::Range;

use layout_types::DynSwizzle;

use super::reference::encode;
use crate::call::{Guard, Integer, Leaf, MAX_GUARDS, Mode, Operand};
use crate::tile::ir::Type;

/// The alignment of a buffer, which is that of a GPU's allocations.
const ALIGNMENT: usize = 256;
/// The poisoned elements on each side, which make a multiple of [`ALIGNMENT`].
const MARGIN: i64 = 256;

#[derive(Clone, Debug)]
pub struct Tensor {
    pub ty: Type,
    /// Its origin is null.
    operand: Operand,
    pub extents: [i64; 3],
    /// The element of the buffer that is the operand's origin.
    origin: i64,
    /// For each coordinate, with the row fastest, its element of the buffer, unless a guard excludes it.
    pub indices: Vec<Option<usize>>,
    /// The elements of the buffer.
    pub bits: Vec<u32>,
}

/// A tensor's buffer on the host.
pub struct Buffer {
    storage: Vec<u8>,
    range: Range<usize>,
}

/// A leaf whose stride is static if it is 1.
pub fn leaf(extent: i64, stride: i64) -> Leaf {
    Leaf {
        extent: Integer { value: extent, is_static: false },
        stride: Integer { value: stride, is_static: stride == 1 },
        guard_steps: [0; MAX_GUARDS],
    }
}

pub fn operand(modes: [Mode; 3], swizzle: DynSwizzle, offset: i64, guards: Vec<Guard>) -> Operand {
    Operand { origin: std::ptr::null_mut(), modes, swizzle, offset, guards }
}

impl Tensor {
    /// The operand's origin is `misalignment` elements past an aligned address. `fill` gives the value at a coordinate.
    pub fn new(ty: Type, operand: Operand, misalignment: i64, mut fill: impl FnMut([i64; 3]) -> f64) -> Self {
        let extents @ [rows, columns, matrices] = operand.extents();
        let coordinates = || (0..rows * columns * matrices).map(|i| [i % rows, i / rows % columns, i / rows / columns]);
        let offsets: Vec<_> = coordinates().map(|coordinate| operand.offset_of(coordinate)).collect();
        let least = offsets.iter().flatten().copied().min().unwrap_or(0);
        let greatest = offsets.iter().flatten().copied().max().unwrap_or(0);
        let origin = MARGIN - least.div_euclid(MARGIN) * MARGIN + misalignment;
        let indices: Vec<_> = offsets.iter().map(|offset| offset.map(|offset| (origin + offset) as usize)).collect();

        let poison = encode(ty, if ty.wide() == Type::F32 { f64::NAN } else { 0x5b5b_5b5b.into() });
        let mut bits = vec![poison; (origin + greatest + MARGIN) as usize];
        for (coordinate, index) in coordinates().zip(&indices) {
            if let &Some(index) = index {
                bits[index] = encode(ty, fill(coordinate));
            }
        }
        Self { ty, operand, extents, origin, indices, bits }
    }

    pub fn index_of(&self, [row, column, matrix]: [i64; 3]) -> Option<usize> {
        let [rows, columns, matrices] = self.extents;
        let is_inside = row >= 0 && row < rows && column >= 0 && column < columns && matrix >= 0 && matrix < matrices;
        if is_inside { self.indices[(row + rows * (column + columns * matrix)) as usize] } else { None }
    }

    /// The operand, in a copy of the buffer that starts at `start`.
    pub fn operand_at(&self, start: *mut u8) -> Operand {
        Operand { origin: start.wrapping_offset((self.origin * self.ty.bytes()) as isize), ..self.operand.clone() }
    }

    /// The bytes of the buffer from the first element to the last.
    #[cfg(all(feature = "cuda", target_os = "linux"))]
    pub fn span(&self) -> Range<usize> {
        let indices = || self.indices.iter().flatten();
        let size = self.ty.bytes() as usize;
        indices().min().map_or(0, |first| first * size)..indices().max().map_or(0, |last| (last + 1) * size)
    }

    pub fn buffer(&self) -> Buffer {
        let size = self.ty.bytes() as usize;
        let storage = vec![0; self.bits.len() * size + ALIGNMENT];
        let start = storage.as_ptr().align_offset(ALIGNMENT);
        let mut buffer = Buffer { storage, range: start..start + self.bits.len() * size };
        for (bytes, bits) in buffer.bytes().chunks_mut(size).zip(&self.bits) {
            bytes.copy_from_slice(&bits.to_le_bytes()[..size]);
        }
        buffer
    }

    pub fn describe(&self) -> String {
        let Operand { swizzle, offset, guards, .. } = &self.operand;
        let misalignment = self.origin % MARGIN;
        format!("{} from {misalignment} + {swizzle:?} of {offset}, {guards:?}", self.operand.describe())
    }
}

impl Buffer {
    pub fn bytes(&mut self) -> &mut [u8] {
        &mut self.storage[self.range.clone()]
    }

    /// The bits of its elements.
    pub fn elements(&mut self, ty: Type) -> impl Iterator<Item = u32> {
        let little_endian = |bytes: &[u8]| bytes.iter().rfold(0, |bits, &byte| bits << 8 | u32::from(byte));
        self.bytes().chunks(ty.bytes() as usize).map(little_endian)
    }
}
