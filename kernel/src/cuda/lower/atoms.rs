//! The atoms of shared memory, and of the copies between it and registers.

use layout_types::DynLayout;
use layout_types::prelude::*;

use crate::{Dtype, Error};

/// The copies that move four 8x8 matrices between shared memory and registers.
#[derive(Clone, Copy)]
pub enum MatrixCopy {
    Load { transposed: bool },
    Store { transposed: bool },
}

impl MatrixCopy {
    /// From (lane, element), in the row whose address that lane gives, to the (lane, value) that holds it, as one index.
    pub fn rows(self, element: Dtype) -> Result<DynLayout, Error> {
        let (atom, [shared, registers]) = match self {
            Self::Load { transposed: false } => ("SM75_U32x4_LDSM_N", ["Src", "Dst"]),
            Self::Load { transposed: true } => ("SM75_U16x8_LDSM_T", ["Src", "Dst"]),
            Self::Store { transposed: false } => ("SM90_U32x4_STSM_N", ["Dst", "Src"]),
            Self::Store { transposed: true } => ("SM90_U16x8_STSM_T", ["Dst", "Src"]),
        };
        let side =
            |side: &str| format!("ValLayout{side}(Copy_Atom<{atom},{}>)", 8 * element.bytes()).parse::<DynLayout>();
        Ok(side(registers)?.right_inverse()?.composition(side(shared)?)?)
    }
}

/// The atom of shared memory, (lines, elements of a line), for a swizzle of this many bits.
pub fn swizzled_atom(bits: i64, element: Dtype) -> Result<DynLayout, Error> {
    Ok(match element {
        // No `ldmatrix` takes f64. Half a warp loads 32 bytes from each of four lines, and this spreads them over the banks.
        Dtype::F64 => layout!(Sw<2, 2, 2> o 0 o (4, 16):(16, 1)).to_dyn(),
        _ => format!("as_position_independent_swizzle_layout(Layout_K_SW{}_Atom<{}>)", 16 << bits, 8 * element.bytes())
            .parse()?,
    })
}
