//! A view with its element type and its layout as values, so that one copy of the loops serves every caller.

use layout_kernel::Dtype;
use layout_types::DynSwizzle;
use layout_types::prelude::*;

use super::axis::Axis;
use super::matrix::{Position, Strides};
use crate::problem::{ErasedMatrix, Shape, wrong_rank};
use crate::{Error, Triangle};

/// The elements at `origin + swizzle(offset + rows(i) + columns(j) + batch(l))`. An operand does not hold the borrow of
/// its view, so it never outlives the call that made it.
#[derive(Clone, Debug)]
pub(crate) struct Operand {
    pub(crate) origin: *mut u8,
    /// That of the elements, or of each part of a complex one.
    pub(crate) dtype: Dtype,
    /// Only the code for complex numbers sets this, before it follows the layout.
    pub(crate) is_complex: bool,
    pub(crate) rows: Axis,
    pub(crate) columns: Axis,
    pub(crate) batch: Axis,
    pub(crate) swizzle: DynSwizzle,
    pub(crate) offset: i64,
    /// `Some` for [`Packed`](crate::cpu::Packed) and [`Quantised`](crate::cpu::Quantised) weights.
    pub(crate) prepacked: Option<Prepacked>,
    /// For a C of which only this part may be read or written. It has no [`strides`](Self::strides), so every way to
    /// multiply buffers its accumulators, and only the epilogue touches it.
    pub(crate) triangle: Option<Triangle>,
}

// SAFETY: only `unsafe` functions follow `origin`. It points to plain numbers or to a `Quantised`, which is `Sync`, and
// each thread writes only its own part of C.
#[expect(unsafe_code)]
unsafe impl Sync for Operand {}

/// The kernels for which weights are packed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Prepacked {
    /// Any: each word is one element, which is not widened.
    Elements,
    /// Those of VNNI.
    Bytes,
    /// See [`small_bytes`](crate::cpu::plan::small_bytes).
    SmallBytes,
    AmxBytes,
    /// The origin is a [`Quantised`](crate::cpu::Quantised), and only the sizes of the axes have a meaning.
    Quantised,
}

/// The two axes of A or of B, by their role in the product.
#[derive(Clone, Copy)]
pub(crate) struct Axes<'a> {
    /// M for A, and N for B.
    pub(crate) width: &'a Axis,
    /// K.
    pub(crate) depth: &'a Axis,
}

impl Operand {
    /// A matrix or a batch. `name` is for the message of a refusal.
    #[inline(always)]
    pub(crate) fn new<T, L: Layout>(name: &str, origin: *const T, dtype: Dtype, layout: L) -> Result<Self, Error> {
        if L::RANK == 1 { Err(wrong_rank(name, &layout)) } else { Self::or_row(name, origin, dtype, layout) }
    }

    /// [`new`](Self::new), which also takes a layout with one mode, as a single row.
    #[inline(always)]
    pub(crate) fn or_row<T, L: Layout>(name: &str, origin: *const T, dtype: Dtype, layout: L) -> Result<Self, Error> {
        if !(1..=3).contains(&L::RANK) {
            return Err(wrong_rank(name, &layout));
        }
        let mut axes = [Axis::ONE; 3];
        let first_axis = if L::RANK == 1 { 1 } else { 0 };
        layout.for_each_leaf(|mode, leaf| axes[first_axis + mode].push(leaf));
        // With 32-bit addresses, a broadcast mode can have more indices than a `usize` counts.
        if usize::BITS < i64::BITS && axes.iter().any(|axis| isize::try_from(axis.size).is_err()) {
            return Err(too_long(name, &layout));
        }
        let [rows, columns, batch] = axes;
        let (swizzle, offset) = layout.swizzle_and_offset();
        Ok(Self {
            origin: origin.cast_mut().cast(),
            dtype,
            is_complex: false,
            rows,
            columns,
            batch,
            swizzle,
            offset,
            prepacked: None,
            triangle: None,
        })
    }

    /// One matrix of packed weights.
    pub(crate) fn of_weights(origin: *const u8, dtype: Dtype, rows: Axis, columns: Axis, prepacked: Prepacked) -> Self {
        let origin = origin.cast_mut();
        Self {
            origin,
            dtype,
            is_complex: false,
            rows,
            columns,
            batch: Axis::ONE,
            swizzle: DynSwizzle::NONE,
            offset: 0,
            prepacked: Some(prepacked),
            triangle: None,
        }
    }

    #[inline]
    pub(crate) fn axes_as_a(&self) -> Axes<'_> {
        Axes { width: &self.rows, depth: &self.columns }
    }

    #[inline]
    pub(crate) fn axes_as_b(&self) -> Axes<'_> {
        Axes { width: &self.columns, depth: &self.rows }
    }

    #[inline]
    pub(crate) fn element_bytes(&self) -> usize {
        (self.dtype.bytes() as usize) << u8::from(self.is_complex)
    }

    /// The bytes of the elements of one matrix of the batch.
    #[inline]
    pub(crate) fn matrix_bytes(&self) -> usize {
        self.rows.size.saturating_mul(self.columns.size).saturating_mul(self.element_bytes())
    }

    /// Whether these are bytes that are prepacked in words of four. Their offsets then count words,
    /// and their row offsets are those of steps.
    #[inline]
    pub(crate) fn is_prepacked_bytes(&self) -> bool {
        self.prepacked.is_some_and(|prepacked| !matches!(prepacked, Prepacked::Elements | Prepacked::Quantised))
    }

    #[inline]
    pub(crate) fn is_swizzled(&self) -> bool {
        self.swizzle.bits() != 0
    }

    /// The strides, unless the rows or the columns are nested, the layout is swizzled, or this is a triangle.
    #[inline]
    pub(crate) fn strides(&self) -> Option<Strides> {
        self.strides_of_rectangle().filter(|_| self.triangle.is_none())
    }

    /// [`strides`](Self::strides), for a caller that keeps within any triangle.
    #[inline]
    pub(crate) fn strides_of_rectangle(&self) -> Option<Strides> {
        Some(Strides { row: self.rows.stride()?, column: self.columns.stride()? }).filter(|_| !self.is_swizzled())
    }

    /// The strides of this B as [`PanelsOfB`](crate::cpu::microkernel::strip::PanelsOfB), if tiles can read it in
    /// place. They can if it is row-major, or if its columns are nested as micro-panels of `nr`.
    #[inline]
    pub(crate) fn strides_as_panels(&self, nr: usize) -> Option<Strides> {
        let nr = nr as i64;
        let inner = self.columns.first;
        let column = match self.columns.outer_leaves() {
            [] if self.columns.stride() == Some(1) => 1,
            [panels] if inner.extent == nr && inner.stride == 1 && panels.stride % nr == 0 => panels.stride / nr,
            _ => return None,
        };
        Some(Strides { row: self.rows.stride()?, column }).filter(|_| !self.is_swizzled())
    }

    /// The address for a sum of the axes' offsets, counted in `T`.
    #[inline(always)]
    pub(crate) fn address<T>(&self, offset: i64) -> *mut T {
        self.origin.cast::<T>().wrapping_offset(self.swizzle.apply(self.offset + offset) as isize)
    }

    /// The address of an element.
    #[inline]
    pub(crate) fn element(&self, Position { row, column, batch }: Position) -> *mut u8 {
        let offset = self.offset + self.rows.offset(row) + self.columns.offset(column) + self.batch.offset(batch);
        self.origin.wrapping_offset(self.swizzle.apply(offset) as isize * self.element_bytes() as isize)
    }
}

impl ErasedMatrix for Operand {
    #[inline]
    fn shape(&self) -> Shape {
        Shape { rows: self.rows.size, columns: self.columns.size, batch: self.batch.size }
    }

    #[inline]
    fn transpose(&mut self) {
        std::mem::swap(&mut self.rows, &mut self.columns);
        self.triangle = self.triangle.map(Triangle::transposed);
    }
}

#[cold]
fn too_long(name: &str, layout: &dyn std::fmt::Display) -> Error {
    Error::Unsupported(format!(
        "{name} has the layout {layout}, but on this target a mode has at most {} indices",
        isize::MAX
    ))
}
