//! The part of C that a triangular product computes.

#[cfg(feature = "std")]
use core::ops::Range;

/// One side of C's diagonal, with the diagonal itself. See [`Gemm::triangle`](crate::Gemm::triangle) for an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Triangle {
    /// The elements whose column is at most their row.
    Lower,
    /// The elements whose column is at least their row.
    Upper,
}

#[cfg(feature = "std")]
impl Triangle {
    /// The same elements, in the transposed matrix.
    #[inline]
    pub(crate) fn transposed(self) -> Self {
        match self {
            Self::Lower => Self::Upper,
            Self::Upper => Self::Lower,
        }
    }

    /// Those of `columns` in which any of `rows` has an element of the triangle. The range may be empty.
    #[inline]
    pub(crate) fn columns_of(self, rows: &Range<usize>, columns: &Range<usize>) -> Range<usize> {
        match self {
            Self::Lower => columns.start..rows.end.clamp(columns.start, columns.end),
            Self::Upper => rows.start.clamp(columns.start, columns.end)..columns.end,
        }
    }

    /// Whether the rectangle, which is not empty, has elements outside the triangle.
    #[inline]
    pub(crate) fn cuts(self, rows: &Range<usize>, columns: &Range<usize>) -> bool {
        match self {
            Self::Lower => columns.end - 1 > rows.start,
            Self::Upper => rows.end - 1 > columns.start,
        }
    }

    /// Those of `rows` in which any of `columns` has an element of the triangle. The range may be empty.
    #[inline]
    pub(crate) fn rows_of(self, rows: &Range<usize>, columns: &Range<usize>) -> Range<usize> {
        self.transposed().columns_of(columns, rows)
    }
}
