//! Swizzled tiles in shared memory. A *line* is the run of consecutive elements that a swizzle permutes.

use layout_types::DynLayout;
use layout_types::prelude::*;

use super::bits;
use crate::cuda::element::VECTOR_BYTES;
use crate::{Dtype, Error, Major};

/// The atom that a swizzled tile repeats: (lines, elements of a line) if it is K-major, and otherwise the transpose.
/// A line has `2^swizzle_bits` vectors of 16 bytes, except that f64 has one atom only.
pub fn swizzled_atom(element: Dtype, major: Major, swizzle_bits: i64) -> Result<DynLayout, Error> {
    let k_major = match element {
        // No `ldmatrix` takes f64. Half a warp loads 32 bytes from each of four lines, and this spreads them over the banks.
        Dtype::F64 => layout!(Sw<2, 2, 2> o 0 o (4, 16):(16, 1)).to_dyn(),
        _ => DynLayout::k_major_atom((VECTOR_BYTES << swizzle_bits) as usize, bits(element))?,
    };
    Ok(if major == Major::K { k_major } else { k_major.select(&[1, 0])? })
}

/// The stages of A or B, with the `shape` (rows, K, stage). The atom repeats across its lines first and along them
/// second, so that each box that TMA moves is dense.
pub fn swizzled_stages(element: Dtype, major: Major, swizzle_bits: i64, shape: [i64; 3]) -> Result<DynLayout, Error> {
    let atom = swizzled_atom(element, major, swizzle_bits)?;
    Ok(match major {
        Major::K => atom.tile_to_shape(shape)?,
        Major::Mn => atom.tile_to_shape_by(shape, (1, 0, 2))?,
    })
}

/// An MN-major tile of tf32 for `mma.sync`, with the `shape` (rows, K). No `ldmatrix` transposes 32 bits, so a warp loads 32
/// bytes from each of four lines, and this swizzle spreads them over the banks.
pub fn mn_major_words(shape @ [rows, _]: [i64; 2]) -> Result<DynLayout, Error> {
    let atom = match rows % 32 {
        0 => layout!(Sw<2, 3, 2> o 0 o (32, 4):(1, 32)).to_dyn(),
        _ => layout!(Sw<1, 3, 2> o 0 o (16, 4):(1, 16)).to_dyn(),
    };
    Ok(atom.tile_to_shape_by(shape, (1, 0))?)
}
