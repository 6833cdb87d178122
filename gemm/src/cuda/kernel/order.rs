//! The order of an operand's elements in memory, and what the compiler may assume from it.

use layout_kernel::cuda::element::per_vector;
use layout_kernel::cuda::library::Assumptions;
use layout_kernel::cuda::major::consecutive_mode;

use super::spec::{Access, CLayout, MatrixForm, NestForm, Stride};
use crate::cuda::select::batch::{BATCH, COLUMNS, ROWS};
use crate::cuda::{Dtype, Major};

/// What is known of a matrix's layout.
#[derive(Clone, Copy, Debug)]
pub(super) enum Order {
    /// It is consecutive along this mode, in lines that start at multiples of 16 bytes and under 2^32 elements apart.
    Lines(usize),
    /// The same, for an operand whose tiles start at multiples of their height and need no padding rows.
    UnpaddedLines(usize),
    /// It is consecutive along this mode, in whole, aligned vectors of so many elements.
    Vectors {
        mode: usize,
        elements: i64,
    },
    /// It has any strides, of which that of this mode is the smaller.
    Elements {
        mode: usize,
    },
    /// It may have any alignment.
    Strides([Stride; 2]),
    Nested(NestForm),
}

impl From<MatrixForm> for Order {
    fn from(form: MatrixForm) -> Self {
        form.nest.map_or(Self::Strides([form.row_stride, form.column_stride]), Self::Nested)
    }
}

impl Order {
    pub(super) fn of_input(access: Access, major: Major) -> Self {
        match access {
            Access::Lines => Self::Lines(consecutive_mode(major)),
            Access::Vectors { mode, elements } => Self::Vectors { mode, elements },
            Access::Elements { mode } => Self::Elements { mode },
            Access::Nested(form) => Self::Nested(form),
        }
    }

    pub(super) fn of_c(layout: CLayout, element: Dtype) -> Self {
        match layout {
            CLayout::RowVectors => Self::Vectors { mode: COLUMNS, elements: per_vector(element) },
            CLayout::ColumnVectors => Self::Vectors { mode: ROWS, elements: per_vector(element) },
            CLayout::Rows => Self::Vectors { mode: COLUMNS, elements: 1 },
            CLayout::Strided => Self::Elements { mode: COLUMNS },
            CLayout::Nested(form) => Self::Nested(form),
        }
    }

    /// The elements that a vector along the rows has, if the matrix is read that way, and otherwise 1.
    pub(super) fn rows_in_a_vector(self, element: Dtype) -> i64 {
        let Assumptions { inner_mode, alignment, .. } = self.assumptions(element, [None; 3]);
        if inner_mode == ROWS { alignment } else { 1 }
    }

    pub(super) fn assumptions(self, element: Dtype, extents: [Option<i64>; 3]) -> Assumptions {
        let (inner_mode, alignment, vector) = match self {
            Self::Lines(mode) | Self::UnpaddedLines(mode) => (mode, per_vector(element), 1),
            Self::Vectors { mode, elements } => (mode, elements, elements),
            Self::Elements { mode } => (mode, 1, 1),
            Self::Strides(_) => (COLUMNS, 1, 1),
            Self::Nested(form) => (form.inner_mode, form.vector, form.vector),
        };
        let mut strides = [None; 3];
        match self {
            Self::Lines(_) | Self::UnpaddedLines(_) | Self::Vectors { .. } => strides[inner_mode] = Some(1),
            Self::Nested(NestForm { vector: 2.., .. }) => strides[inner_mode] = Some(1),
            Self::Elements { .. } | Self::Nested(_) => {}
            Self::Strides(known) => strides[..BATCH].copy_from_slice(&known.map(Stride::known)),
        }
        let nest = if let Self::Nested(form) = self { Some(form) } else { None };
        Assumptions {
            leaves: nest.map_or([1; 3], |form| form.leaves.map(usize::from)),
            has_small_offsets: nest.is_none_or(|form| form.has_small_offsets),
            extents,
            strides,
            inner_mode,
            alignment,
            vector,
            suits_tma: alignment == per_vector(element) && nest.is_none(),
            needs_no_padding_rows: matches!(self, Self::UnpaddedLines(_)),
        }
    }
}
