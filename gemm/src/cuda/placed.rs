//! Matrices at device addresses, and how they are turned and copied to suit the kernel.

use layout_types::prelude::*;
use layout_types::typenum::{U0, U1};

use super::element::Dtype;
use super::tensor_map;
use crate::Error;
use crate::product::{Matrix, extents, is_column_major};

/// In bytes. Copies in the workspace start on one.
pub(super) const CACHE_LINE: usize = 128;

/// A matrix at a device address.
#[derive(Clone, Copy)]
pub(super) struct Placed {
    pub(super) address: u64,
    pub(super) layout: Matrix,
}

impl Placed {
    pub(super) fn new<T>(buffer: u64, origin: usize, layout: Matrix) -> Self {
        Self { address: buffer.wrapping_add(origin.wrapping_mul(size_of::<T>()) as u64), layout }
    }

    pub(super) fn transposed(self) -> Self {
        Self { layout: self.layout.select::<(U1, U0)>(), ..self }
    }

    pub(super) fn is_reachable(self, inner_mode: usize, element: Dtype) -> bool {
        self.address.is_multiple_of(tensor_map::ALIGNMENT)
            && tensor_map::pitch(self.layout, inner_mode, element).is_some()
    }
}

/// A as (M,K), B as (N,K), and C. The kernel stores rows, so a column-major C is computed as its transpose.
pub(super) fn orient([a, b, c]: [Placed; 3]) -> [Placed; 3] {
    if is_column_major(c.layout) { [b.transposed(), a, c.transposed()] } else { [a, b.transposed(), c] }
}

/// The layout with the same shape and order that TMA can reach. Long lines each start on a cache line.
pub(super) fn aligned_like(matrix: Matrix, element: Dtype) -> Result<Matrix, Error> {
    let [rows, columns] = extents(matrix);
    let pitch = |line: usize| {
        let bytes = if line >= CACHE_LINE { CACHE_LINE } else { tensor_map::ALIGNMENT as usize };
        line.next_multiple_of(bytes / element.bytes() as usize)
    };
    Ok(if is_column_major(matrix) {
        try_layout!(({rows}, {columns}):({1}, {pitch(rows)}))?
    } else {
        try_layout!(({rows}, {columns}):({pitch(columns)}, {1}))?
    })
}
