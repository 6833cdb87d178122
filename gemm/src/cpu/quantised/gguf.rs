//! GGUF's blocks of the types `Q8_0` and `Q4_0`.
//!
//! A tensor has the blocks of its first column, then those of the second, and so on. A block has a little-endian `f16` scale
//! and then 32 integers. In `Q8_0` those are signed bytes. In `Q4_0` they are nibbles that hold the integer plus 8: the first
//! 16 are the low halves of 16 bytes, and the others are the high halves.

use layout_types::prelude::*;

use super::column::Column;
use super::scheme::{Bits, Quantisation};
use crate::{Error, f16};

const BLOCK_LEN: usize = 32;
const SCALE_BYTES: usize = size_of::<f16>();

/// From a weight of a block of `Q4_0` to its nibble.
type NibbleOrder = Layout!((16, 2):(2, 1));

pub(super) struct Tensor<'a> {
    bytes: &'a [u8],
    bits: Bits,
    block_bytes: usize,
    column_bytes: usize,
}

impl<'a> Tensor<'a> {
    pub(super) fn new(bytes: &'a [u8], [k, n]: [usize; 2], quantisation: Quantisation) -> Result<Self, Error> {
        let name = match quantisation {
            Quantisation::Q8_0 => "Q8_0",
            Quantisation::Q4_0 => "Q4_0",
            _ => return Err(Error::Unsupported("GGUF's bytes can be read only as `Q8_0` or `Q4_0`".into())),
        };
        if k % BLOCK_LEN != 0 {
            return Err(Error::Shape(format!(
                "a {name} tensor cannot be {k}x{n}: K, which comes first, must be a multiple of {BLOCK_LEN}"
            )));
        }
        let bits = quantisation.bits;
        let block_bytes = SCALE_BYTES + BLOCK_LEN * bits as usize / 8;
        let column_bytes = (k / BLOCK_LEN).saturating_mul(block_bytes);
        let wanted = column_bytes as u128 * n as u128;
        if wanted != bytes.len() as u128 {
            return Err(Error::Shape(format!("a {k}x{n} {name} tensor has {wanted} bytes, not {}", bytes.len())));
        }
        Ok(Self { bytes, bits, block_bytes, column_bytes })
    }

    pub(super) fn read(&self, index: usize, column: &mut Column) {
        let blocks = self.bytes[index * self.column_bytes..][..self.column_bytes].chunks_exact(self.block_bytes);
        let groups = column.integers.as_chunks_mut::<BLOCK_LEN>().0.iter_mut().zip(&mut column.scales);
        for (block, (integers, scale)) in blocks.zip(groups) {
            let (scale_bytes, bytes) = block.split_first_chunk::<SCALE_BYTES>().expect("a block has a scale");
            *scale = f16::from_le_bytes(*scale_bytes).to_f32();
            *integers = match self.bits {
                Bits::Eight => std::array::from_fn(|k| i32::from(bytes[k] as i8)),
                Bits::Four => std::array::from_fn(|k| {
                    let nibble = NibbleOrder::default().at(k) as usize;
                    i32::from(bytes[nibble / 2] >> (4 * (nibble % 2)) & 0xf) - Bits::Four.offset()
                }),
            };
        }
    }
}
