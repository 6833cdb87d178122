//! The two orders in which an MMA can read a matrix.

/// The dimension of A or B whose elements are consecutive.
///
/// ```
/// use layout_kernel::Major;
///
/// let of_a = |is_row_major: bool| if is_row_major { Major::K } else { Major::Mn };
/// assert_eq!(of_a(true), Major::K);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Major {
    /// A is row-major, or B is column-major.
    K,
    /// M for A, and N for B.
    Mn,
}

/// The consecutive mode of an operand with the modes (rows, K).
pub const fn consecutive_mode(major: Major) -> usize {
    match major {
        Major::Mn => 0,
        Major::K => 1,
    }
}
