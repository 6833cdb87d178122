//! The type that holds quantised weights, and the ways into and out of it.

#![allow(unsafe_code)]

use layout_kernel::Dtype;
use layout_types::prelude::*;

use super::column::{self, Column};
use super::gguf;
use super::rows::{Floats, Rows, write_row};
use super::scheme::{Quantisation, RoundingOfA};
use super::storage::Storage;
use crate::Error;
use crate::cpu::Element;
use crate::cpu::element::dtype_of;
use crate::cpu::operands::axis::Axis;
use crate::cpu::operands::operand::{Operand, Prepacked};
use crate::problem::{ErasedMatrix, Shape};

/// A K x N matrix B of 8-bit or 4-bit integers with scales. Pass a reference to it in B's place, where it counts as `f32`.
///
/// The integers keep their width in memory, and serve every instruction set. The product
/// [rounds A to integers](RoundingOfA) too, and a NaN or an infinity in A makes all of its row of `A * B` NaN.
///
/// ```
/// use layout_gemm::cpu::{Quantisation, Quantised};
/// use layout_gemm::{Gemm, View, ViewMut, layout};
///
/// let floats = View::new(&[0.5_f32, -1.0, 2.0, 4.0], layout!((2, 2):(2, 1)))?;
/// let weights = Quantised::new(floats, Quantisation::Q4_0)?;
/// let (row, mut c) = (layout!((1, 2):(2, 1)), [0.0_f32; 2]);
/// Gemm::new().run(View::new(&[1.0_f32, 2.0], row)?, &weights, ViewMut::new(&mut c, row)?)?;
/// assert!((c[0] - 4.5).abs() < 0.01 && (c[1] - 7.0).abs() < 0.01);
/// assert_eq!((weights.shape(), weights.quantisation()), ([2, 2], Quantisation::Q4_0));
/// # Ok::<(), layout_gemm::Error>(())
/// ```
#[derive(Clone)]
pub struct Quantised {
    pub(super) storage: Storage,
    pub(super) rounding_of_a: RoundingOfA,
}

impl std::fmt::Debug for Quantised {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Quantised")
            .field("shape", &self.shape())
            .field("quantisation", &self.quantisation())
            .field("rounding_of_a", &self.rounding_of_a)
            .finish_non_exhaustive()
    }
}

impl Quantised {
    /// Quantises B, which is K x N. See [`Quantised`] for an example.
    ///
    /// **Law:** each weight moves by at most half its scale. That scale is the group's largest magnitude over 127.5, or over
    /// 7.5 for 4 bits, or less. An `f16` scale is rounded up.
    /// **Refused** if a weight is not finite, would be rounded past the largest `f32`, or is too large for an `f16` scale.
    pub fn new<T: Element<Sum = f32>>(b: View<'_, T, impl Layout>, quantisation: Quantisation) -> Result<Self, Error> {
        // SAFETY: the view has floats, and is borrowed until this returns.
        unsafe { Self::of_floats(Operand::new("B", b.as_ptr(), dtype_of::<T>(), b.layout())?, quantisation) }
    }

    /// Takes weights that are quantised already, exactly as they are. `integers` is K x N. `scales` has a row for each group
    /// and N columns, and a single row may be a view with one mode.
    ///
    /// **Refused** if an integer or a scale does not fit the quantisation's type, or a scale is not finite.
    ///
    /// ```
    /// use layout_gemm::cpu::{Quantisation, Quantised};
    /// use layout_gemm::{View, ViewMut, layout};
    ///
    /// let (matrix, mut floats) = (layout!((2, 2):(2, 1)), [0.0_f32; 4]);
    /// let (integers, scales) = (View::new(&[1, -8, 7, 3], matrix)?, View::new(&[0.5_f32, 2.0], layout!(2:1))?);
    /// let weights = Quantised::from_integers(integers, scales, Quantisation::INT4)?;
    /// weights.dequantise(ViewMut::new(&mut floats, matrix)?)?;
    /// assert_eq!(floats, [0.5, -16.0, 3.5, 6.0]);
    /// # Ok::<(), layout_gemm::Error>(())
    /// ```
    pub fn from_integers<T: Element<Sum = f32>>(
        integers: View<'_, i8, impl Layout>,
        scales: View<'_, T, impl Layout>,
        quantisation: Quantisation,
    ) -> Result<Self, Error> {
        let integers = Operand::new("B", integers.as_ptr(), Dtype::I8, integers.layout())?;
        let scales = Operand::or_row("the matrix of scales", scales.as_ptr(), dtype_of::<T>(), scales.layout())?;
        // SAFETY: the views have those types, and are borrowed until this returns.
        unsafe { Self::of_integers(integers, scales, quantisation) }
    }

    /// Takes the data of a GGUF tensor of the type [`Q8_0`](Quantisation::Q8_0) or [`Q4_0`](Quantisation::Q4_0), exactly as
    /// it is. The shape is K and N, which is the order of the tensor's dimensions in the file. The bytes need no alignment.
    ///
    /// **Refused** for any other quantisation, and if K is not a multiple of 32, the bytes are too few or too many, or a
    /// scale is not finite.
    ///
    /// ```
    /// use layout_gemm::cpu::{Quantisation, Quantised};
    /// use layout_gemm::{View, ViewMut, f16, layout};
    ///
    /// // One block: its scale, and 32 integers.
    /// let block = [&f16::from_f32(0.5).to_le_bytes()[..], &[3; 32]].concat();
    /// let mut floats = [0.0_f32; 32];
    /// let weights = Quantised::from_gguf(&block, [32, 1], Quantisation::Q8_0)?;
    /// weights.dequantise(ViewMut::new(&mut floats, layout!((32, 1):(1, 1)))?)?;
    /// assert_eq!(floats, [1.5; 32]);
    /// # Ok::<(), layout_gemm::Error>(())
    /// ```
    pub fn from_gguf(bytes: &[u8], shape: [usize; 2], quantisation: Quantisation) -> Result<Self, Error> {
        let tensor = gguf::Tensor::new(bytes, shape, quantisation)?;
        Self::of_columns(shape, quantisation, &mut |index, column| {
            tensor.read(index, column);
            column.check(index, quantisation)
        })
    }

    /// The same weights, for products that round A in another way.
    ///
    /// ```
    /// use layout_gemm::cpu::{Quantisation, Quantised, RoundingOfA};
    /// use layout_gemm::{Gemm, View, ViewMut, layout};
    ///
    /// let weights = Quantised::new(View::new(&[0.0_f32, 1.0], layout!((2, 1):(1, 1)))?, Quantisation::INT8)?;
    /// let weights = weights.with_rounding_of_a(RoundingOfA::Int16);
    /// // Beside 1000, eight bits would round 1 to 0.
    /// let (a, mut c) = (View::new(&[1000.0_f32, 1.0], layout!((1, 2):(2, 1)))?, [0.0_f32]);
    /// Gemm::new().run(a, &weights, ViewMut::new(&mut c, layout!((1, 1):(1, 1)))?)?;
    /// assert!((c[0] - 1.0).abs() < 0.02);
    /// # Ok::<(), layout_gemm::Error>(())
    /// ```
    #[must_use]
    pub fn with_rounding_of_a(self, rounding_of_a: RoundingOfA) -> Self {
        Self { rounding_of_a, ..self }
    }

    /// Writes each integer times its scale into `to`, rounded to `T`. See [`from_integers`](Self::from_integers) for an
    /// example.
    ///
    /// **Refused** unless `to` is K x N.
    pub fn dequantise<T: Element<Sum = f32>>(&self, mut to: ViewMut<'_, T, impl Layout>) -> Result<(), Error> {
        // SAFETY: the view has floats, and is borrowed exclusively until this returns.
        unsafe { self.write_to(Operand::new("the output", to.as_mut_ptr(), dtype_of::<T>(), to.layout())?) }
    }

    /// K and N. See [`Quantised`] for an example.
    pub fn shape(&self) -> [usize; 2] {
        [self.storage.k, self.storage.n]
    }

    /// How the weights are stored. See [`Quantised`] for an example.
    pub fn quantisation(&self) -> Quantisation {
        self.storage.quantisation
    }

    /// The memory that the integers and the scales take. K is padded to a multiple of 32, and N to one of 64.
    ///
    /// ```
    /// use layout_gemm::cpu::{Quantisation, Quantised};
    /// use layout_gemm::{View, layout};
    ///
    /// let weights = Quantised::new(View::new(&[1.0_f32], layout!((32, 64):(0, 0)))?, Quantisation::Q4_0)?;
    /// assert_eq!(weights.size_in_bytes(), 64 * 18);
    /// # Ok::<(), layout_gemm::Error>(())
    /// ```
    pub fn size_in_bytes(&self) -> usize {
        self.storage.size_in_bytes()
    }

    /// Whether the integers have 4 bits.
    #[cfg(feature = "cuda")]
    pub(crate) fn has_nibbles(&self) -> bool {
        self.quantisation().bits == super::scheme::Bits::Four
    }

    /// The weights of a column that share a scale.
    #[cfg(feature = "cuda")]
    pub(crate) fn group_len(&self) -> usize {
        self.quantisation().group_len(self.storage.k).min(self.storage.k.max(1))
    }

    /// Calls `visit` with the index, the integers and the scales of each column that has any.
    #[cfg(feature = "cuda")]
    pub(crate) fn for_each_column(
        &self,
        visit: &mut impl FnMut(usize, &[i32], &[f32]) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let [k, n] = self.shape();
        if k == 0 || n == 0 {
            return Ok(());
        }
        let mut column = Column::new(k, self.quantisation())?;
        (0..n).try_for_each(|index| {
            self.storage.get(index, &mut column);
            visit(index, &column.integers, &column.scales)
        })
    }

    /// An operand with the weights' shape, whose origin is `self` and not an element.
    pub(in crate::cpu) fn operand(&self) -> Operand {
        let [rows, columns] = self.shape().map(|size| {
            let mut axis = Axis::new(layout!(1:0));
            axis.size = size;
            axis
        });
        Operand::of_weights(std::ptr::from_ref(self).cast(), Dtype::F32, rows, columns, Prepacked::Quantised)
    }

    /// The weights that [`operand`](Self::operand) was called on.
    ///
    /// # Safety
    ///
    /// They must still be borrowed.
    pub(super) unsafe fn of_operand(b: &Operand) -> &Self {
        assert_eq!(b.prepacked, Some(Prepacked::Quantised));
        // SAFETY: the caller's promise, and only `operand` makes such an operand.
        unsafe { &*b.origin.cast() }
    }

    /// `fill` gets the index of each column in turn.
    fn of_columns(
        [k, n]: [usize; 2],
        quantisation: Quantisation,
        fill: &mut dyn FnMut(usize, &mut Column) -> Result<(), Error>,
    ) -> Result<Self, Error> {
        let mut storage = Storage::new(k, n, quantisation)?;
        if k > 0 && n > 0 {
            let mut column = Column::new(k, quantisation)?;
            for index in 0..n {
                fill(index, &mut column)?;
                storage.set(index, &column);
            }
        }
        Ok(Self { storage, rounding_of_a: RoundingOfA::default() })
    }

    /// # Safety
    ///
    /// `b` was made from a view of floats that is still borrowed.
    unsafe fn of_floats(mut b: Operand, quantisation: Quantisation) -> Result<Self, Error> {
        let shape = shape_of_one_matrix(&b)?;
        b.transpose();
        // SAFETY: the caller's promise.
        let columns = unsafe { Floats::new(&b) };
        let mut floats = Vec::new();
        Self::of_columns(shape, quantisation, &mut |index, column| {
            column::resize(&mut floats, column.integers.len())?;
            column.quantise(index, columns.get(index, 0, &mut floats), quantisation)
        })
    }

    /// # Safety
    ///
    /// The operands were made from views, of `i8` and of floats, that are still borrowed.
    unsafe fn of_integers(mut b: Operand, mut scales: Operand, quantisation: Quantisation) -> Result<Self, Error> {
        let [k, n] = shape_of_one_matrix(&b)?;
        quantisation.check()?;
        let wanted = Shape { rows: quantisation.groups(k), columns: n, batch: 1 };
        if scales.shape() != wanted {
            return Err(Error::Shape(format!(
                "B is {k}x{n}, so it needs {wanted} scales, not {}: a row for each group",
                scales.shape()
            )));
        }
        b.transpose();
        scales.transpose();
        // SAFETY: the caller's promise.
        let (integers, scales) = unsafe { (Rows::<i32>::new(&b), Floats::new(&scales)) };
        Self::of_columns([k, n], quantisation, &mut |index, column| {
            integers.copy(index, 0, &mut column.integers);
            scales.copy(index, 0, &mut column.scales);
            column.check(index, quantisation)
        })
    }

    /// # Safety
    ///
    /// `to` was made from a view of floats that is still borrowed exclusively.
    unsafe fn write_to(&self, mut to: Operand) -> Result<(), Error> {
        let [k, n] = self.shape();
        if to.shape() != (Shape { rows: k, columns: n, batch: 1 }) {
            return Err(Error::Shape(format!("the weights are {k}x{n}, but the output is {}", to.shape())));
        }
        if k == 0 || n == 0 {
            return Ok(());
        }
        to.transpose();
        let mut column = Column::new(k, self.quantisation())?;
        let mut floats = Vec::new();
        column::resize(&mut floats, k)?;
        for index in 0..n {
            self.storage.get(index, &mut column);
            column.dequantise(&mut floats, self.quantisation());
            // SAFETY: the caller's promise, and the transpose has `n` rows of `k` elements.
            unsafe { write_row(&to, index, &mut floats) };
        }
        Ok(())
    }
}

fn shape_of_one_matrix(b: &Operand) -> Result<[usize; 2], Error> {
    match b.shape() {
        Shape { rows, columns, batch: 1 } => Ok([rows, columns]),
        Shape { batch, .. } => {
            Err(Error::Shape(format!("B is a batch of {batch}, but only one matrix can be quantised")))
        }
    }
}
