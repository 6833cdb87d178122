//! The atoms that kernels are made of, by their names in CuTe.

use layout_kernel::cuda::element::ptx_name;
use layout_types::atoms::SimtEpilogue;
use layout_types::prelude::*;
use layout_types::{DynLayout, eval};

use crate::Error;
use crate::cuda::Dtype;
use crate::cuda::kernel::plan::{BackEnd, Design, SIMT_LANES, SIMT_VECTOR};

/// One step of a warp's or a warpgroup's product.
#[derive(Debug)]
pub(crate) struct Instruction {
    /// M, N and K.
    pub(crate) shape: [i64; 3],
    /// From (thread, value) to a column-major index in A (M,K), and in B (N,K).
    pub(crate) operands: [DynLayout; 2],
    /// From the same to one in C (M,N).
    pub(crate) sums: DynLayout,
}

impl Instruction {
    pub(super) fn of(design: &Design, capability: u32) -> Result<Self, Error> {
        let (input, sum) = (ptx_name(design.input).to_uppercase(), ptx_name(design.input.accumulator()).to_uppercase());
        let depth = 32 / design.input.bytes();
        let tiled = match (design.back_end, design.input) {
            (BackEnd::Wgmma, _) => format!("SM90_64x{}x{depth}_{sum}{input}{input}_SS", design.part()[1]),
            (BackEnd::Mma, Dtype::F64) if capability >= 90 => "SM90_16x8x4_F64F64F64F64_TN".into(),
            (BackEnd::Mma, Dtype::F64) => "SM80_8x8x4_F64F64F64F64_TN".into(),
            (BackEnd::Mma, _) => {
                format!("SM{}_16x8x{depth}_{sum}{input}{input}{sum}_TN", if input == "E4M3" { 89 } else { 80 })
            }
            // A warp of scalar multiply-adds, permuted so that each lane has a square.
            (BackEnd::Simt, _) => {
                let ([down, across], side) = (SIMT_LANES, SIMT_VECTOR);
                let squares = format!("<({down},{side}):({side},1),({across},{side}):({side},1),1>");
                format!("UniversalFMA<float>, ({down},{across},1):({across},1,0), {squares}")
            }
        };
        let part = |function: &str| eval(&format!("{function}(make_tiled_mma({tiled}))"));
        let [a, b, sums] = ["A", "B", "C"].map(|matrix| DynLayout::try_from(part(&format!("get_layout{matrix}_TV"))?));
        let shape = DynLayout::make_layout(part("tile_shape")?)?;
        Ok(Self {
            shape: [0, 1, 2].map(|mode| layout_kernel::cuda::lower::extent(&shape, mode)),
            operands: [a?, b?],
            sums: sums?,
        })
    }
}

/// The SIMT epilogue's iterator for a warp with this many columns: from (lane, value) to a column-major index of one
/// step's tile, and the padded length of its rows in shared memory.
pub(super) fn simt_epilogue(columns: i64) -> (DynLayout, i64) {
    const ROWS: usize = SIMT_LANES[0] as usize;
    const LANES: usize = SIMT_LANES[1] as usize;
    const ACCESS: usize = SIMT_VECTOR as usize;
    macro_rules! one_of {
        ($($columns:tt)*) => {
            match columns {
                $($columns => {
                    let epilogue = SimtEpilogue::new(layout!((ROWS, LANES):(LANES, 1)), layout!($columns), layout!(ACCESS));
                    (epilogue.thread_values().to_dyn(), epilogue.leading_dimension() as i64)
                })*
                _ => unreachable!("a plan's limits leave no other width"),
            }
        };
    }
    one_of!(32 64 128 256)
}
