//! Where a value's elements lie.

/// Some rows and columns, or a position among them.
pub(super) type Extents = [usize; 2];

/// A matrix in memory, without its type or its extents.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Tile {
    pub(super) start: *mut u8,
    /// In bytes: from one row to the next, and from one column to the next.
    pub(super) strides: [isize; 2],
}

impl Tile {
    /// One element in every place. It must only be read.
    pub(super) fn repeating<T>(element: &T) -> Self {
        Self { start: std::ptr::from_ref(element).cast_mut().cast(), strides: [0; 2] }
    }

    #[inline(always)]
    pub(super) fn at(self, [row, column]: Extents) -> *mut u8 {
        let down = self.strides[0].wrapping_mul(row as isize);
        self.start.wrapping_offset(down.wrapping_add(self.strides[1].wrapping_mul(column as isize)))
    }

    /// The part that starts at this position.
    #[inline(always)]
    pub(super) fn from(self, position: Extents) -> Self {
        Self { start: self.at(position), ..self }
    }

    #[inline(always)]
    pub(super) fn transposed(self) -> Self {
        Self { strides: transposed(self.strides), ..self }
    }

    /// The same elements, with a stride of 0 where `shape` has an extent of 1. Such a tile broadcasts.
    #[inline(always)]
    pub(super) fn broadcasting(self, shape: Extents) -> Self {
        Self { strides: [0, 1].map(|axis| if shape[axis] == 1 { 0 } else { self.strides[axis] }), ..self }
    }

    /// Whether its rows are consecutive elements, or if `shape` is one column, that column is.
    #[inline(always)]
    pub(super) fn has_unit_stride(self, shape: Extents, element_bytes: usize) -> bool {
        match shape {
            [1, 1] => true,
            [_, 1] => self.strides[0] == element_bytes as isize,
            _ => self.strides[1] == element_bytes as isize,
        }
    }
}

#[inline(always)]
pub(super) fn transposed<T>([first, second]: [T; 2]) -> [T; 2] {
    [second, first]
}

/// # Safety
///
/// `start` must point to `count` elements that nothing writes while the slice lasts.
#[inline(always)]
pub(super) unsafe fn elements<'a, T>(start: *const u8, count: usize) -> &'a [T] {
    // SAFETY: the caller's promise.
    unsafe { &*std::ptr::slice_from_raw_parts(start.cast(), count) }
}

/// # Safety
///
/// `start` must point to `count` elements that nothing else reads or writes while the slice lasts.
#[inline(always)]
pub(super) unsafe fn elements_mut<'a, T>(start: *mut u8, count: usize) -> &'a mut [T] {
    // SAFETY: the caller's promise.
    unsafe { &mut *std::ptr::slice_from_raw_parts_mut(start.cast(), count) }
}
