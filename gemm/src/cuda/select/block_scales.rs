//! Scales that serve blocks of an FP8 operand: which shapes mean that, and how a kernel reads them.

use layout_kernel::cuda::lower::MmaInput;

use super::alignment::ceil_div;
use super::batch::{COLUMNS, ROWS, extents, repeated, transposed};
use super::checked::CheckedProblem;
use super::problem::{Operand, Problem};
use crate::Error;
use crate::cuda::Dtype;
use crate::cuda::kernel::plan::{BackEnd, Design};
use crate::cuda::kernel::spec::{Access, BlockScale, SCALE_BLOCK};
use crate::problem::Sizes;

/// The values of a gated B start at a multiple of this, so that some tile of every GPU lies within their blocks.
const GATED_UNIT: i64 = 32;

impl Problem {
    /// Whether its scales are meant for blocks: either varies along K, or B's has neither one column nor all.
    pub(super) fn has_block_scales(&self) -> bool {
        let b_columns = extents(self.b.layout)[COLUMNS];
        let of_a = self.extras.a_scale.is_some_and(|scale| extents(scale.layout)[COLUMNS] != 1);
        let of_b = self.extras.b_scale.map(|scale| extents(scale.layout));
        let of_b = of_b.is_some_and(|[rows, columns, _]| rows != 1 || ![1, b_columns].contains(&columns));
        self.a.element == Dtype::E4m3 && (of_a || of_b)
    }

    /// Checks such scales, and gives them their full extents. N counts all of B's columns.
    pub(super) fn broadcast_block_scales(&mut self, Sizes { m, n, k, batch }: Sizes<i64>) -> Result<(), Error> {
        let [blocks_of_m, blocks_of_n, blocks_of_k] = [m, n, k].map(|size| ceil_div(size, SCALE_BLOCK));
        let mut serve_blocks = [true; 2];
        if let Some(scale) = &mut self.extras.a_scale {
            let has_rows = extents(scale.layout)[ROWS] != 1;
            if !broadcast(scale, [if has_rows { m } else { blocks_of_m }, blocks_of_k, batch]) {
                return Err(misfit(scale, format_args!("an A of {m}x{k} needs {m}x{blocks_of_k}x{batch}")));
            }
            serve_blocks[MmaInput::A] = !has_rows;
        }
        if let Some(scale) = &mut self.extras.b_scale {
            let has_columns = n > 1 && extents(scale.layout)[COLUMNS] == n;
            if !broadcast(scale, [blocks_of_k, if has_columns { n } else { blocks_of_n }, batch]) {
                let [of_blocks, of_columns] =
                    [blocks_of_n, n].map(|columns| format!("{blocks_of_k}x{columns}x{batch}"));
                return Err(misfit(scale, format_args!("a B of {k}x{n} needs {of_blocks} or {of_columns}")));
            }
            if self.extras.is_gated && !has_columns && n / 2 % GATED_UNIT != 0 {
                return Err(Error::Unsupported(format!(
                    "a gated B with a scale for each block needs N to be a multiple of {GATED_UNIT}, not {}: give each column its own",
                    n / 2
                )));
            }
            serve_blocks[MmaInput::B] = !has_columns;
        }
        self.extras.block_scales = Some(serve_blocks);
        Ok(())
    }
}

/// Repeats each mode of one element to its `full` extent, and says whether the other modes had theirs.
fn broadcast(scale: &mut Operand, full: [i64; 3]) -> bool {
    let fits = extents(scale.layout).into_iter().zip(full).all(|(own, full)| own == 1 || own == full);
    match repeated(scale.layout, full) {
        Ok(layout) if fits => scale.layout = layout,
        _ => return false,
    }
    true
}

fn misfit(scale: &Operand, need: std::fmt::Arguments<'_>) -> Error {
    let [rows, columns, batch] = extents(scale.layout);
    Error::Shape(format!(
        "{} is {rows}x{columns}x{batch}, but in blocks of {SCALE_BLOCK} {need}, where any size may be 1",
        scale.role
    ))
}

impl CheckedProblem {
    /// The block scales of A or B, with the modes (row, block of K, batch).
    pub(crate) fn block_scale(&self, input: MmaInput) -> Option<Operand> {
        let extras = &self.problem.extras;
        extras.block_scales?;
        [extras.a_scale, extras.b_scale.map(|scale| Operand { layout: transposed(scale.layout), ..scale })][input]
    }

    /// How a kernel of this design reads them.
    pub(super) fn block_scale_form(&self, design: &Design, input: MmaInput) -> Option<BlockScale> {
        let scale = self.block_scale(input)?;
        let extras = &self.problem.extras;
        if extras.block_scales?[input] {
            return Some(BlockScale::OfTile);
        }
        // The tiles of groups, and those of a gated B's values, start on any row.
        let starts_anywhere = [extras.groups.is_some(), extras.is_gated][input];
        let suits_tma = design.back_end == BackEnd::Wgmma && !starts_anywhere && scale.in_vectors(ROWS).is_some();
        Some(BlockScale::OfRows(if suits_tma { Access::Lines } else { Access::Elements { mode: ROWS } }))
    }
}
