//! Weights that are packed once and multiplied many times.

#![allow(unsafe_code)]

use std::marker::PhantomData;

use layout_kernel::cpu::{Line, elements, make_room};
use layout_kernel::simd::Scalar;
use layout_types::Leaf;
use layout_types::prelude::*;

use super::element::Element;
use super::operands::operand::{Axis, Operand, Packing};
use super::operands::problem::matrix;
use super::operands::rows::{Convert, Sums};
use super::pack::offsets::Table;
use super::pack::pack_block;
use super::plan::small_bytes;
use super::sum::Sum;
use super::{Cpu, Isa};
use crate::Error;
use crate::problem::{ErasedMatrix, Shape};

/// A matrix B in the order that the kernels read it, from [`Cpu::pack`]. Pass a reference to it in B's place.
///
/// Floats keep their width, so 16-bit weights halve the memory that each product reads. Without VNNI, bytes take two
/// bytes each, unless the CPU has AVX2 and they need only seven bits.
///
/// ```
/// use layout_gemm::cpu::Cpu;
/// use layout_gemm::{Gemm, View, ViewMut, bf16, layout};
///
/// let weights = [1.0, 2.0, 3.0, 4.0].map(bf16::from_f32);
/// let packed = Cpu::new().pack(View::new(&weights, layout!((2, 2):(2, 1)))?)?;
/// let (row, mut c) = (layout!((1, 2):(2, 1)), [0.0_f32; 2]);
/// Gemm::new().run(View::new(&[1.0_f32, 2.0], row)?, &packed, ViewMut::new(&mut c, row)?)?;
/// assert_eq!((c, packed.shape()), ([7.0, 10.0], [2, 2]));
/// # Ok::<(), layout_gemm::Error>(())
/// ```
#[derive(Clone)]
pub struct Packed<T> {
    /// (NR, step, panel), compact.
    lines: Vec<Line>,
    shape: [usize; 2],
    /// NR, and the steps of a panel.
    panel: [usize; 2],
    isa: Isa,
    packing: Packing,
    element: PhantomData<T>,
}

impl<T> std::fmt::Debug for Packed<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Packed").field("shape", &self.shape).field("isa", &self.isa).finish_non_exhaustive()
    }
}

impl<T: Element> Packed<T> {
    /// K and N. See [`Packed`] for an example.
    pub fn shape(&self) -> [usize; 2] {
        self.shape
    }

    /// `b` must have been made from a view of `T` that is still borrowed.
    pub(super) unsafe fn new(cpu: &Cpu, b: &Operand) -> Result<Self, Error> {
        /// Rows that are packed together, which bounds the table of a nested mode.
        const DEPTH: usize = 4096;
        let Shape { rows: k, columns: n, batch: count } = b.shape();
        if count != 1 {
            return Err(Error::Shape(format!("B is a batch of {count}, but only one matrix can be packed")));
        }
        if T::DTYPE == layout_kernel::Dtype::I32 {
            return Err(Error::Unsupported("B is `i32`, but only integers of one byte are multiplied".into()));
        }
        let mut lines = Vec::new();
        let refusal = |_| Error::Unsupported(format!("there is no memory to pack a {k}x{n} matrix"));
        let mut reserve = |bytes: usize| {
            let count = bytes.div_ceil(size_of::<Line>());
            make_room(&mut lines, count).map(|()| count).map_err(refusal)
        };
        // No format is smaller than the elements, so this refuses before any is looked at.
        let is_empty = reserve(b.bytes())? == 0;
        let kernel = T::Sum::kernel(cpu, [T::DTYPE; 2], true);
        // SAFETY: the caller's promise, and only a kernel of bytes has another for small ones.
        let faster = kernel.for_small_bytes.filter(|_| !is_empty && unsafe { small_bytes::are_in(b) });
        let kernel = faster.map_or(kernel, |faster| faster([T::DTYPE; 2]));
        let (nr, steps) = (kernel.tile[1], kernel.words(k));
        let is_narrowed = size_of::<T>() == 2;
        let step_bytes = nr * if is_narrowed { 2 } else { size_of::<T::Sum>() };
        let count = reserve(steps.saturating_mul(n.div_ceil(nr)).saturating_mul(step_bytes))?;
        lines.resize(count, Line::ZEROS);

        let tables = &mut [Table::EMPTY; 2];
        let [widths, depths] = tables;
        widths.reserve(&b.columns, nr).and(depths.reserve(&b.rows, DEPTH)).map_err(refusal)?;
        let mut words = Vec::new();
        make_room(&mut words, nr * DEPTH.min(steps)).map_err(refusal)?;
        words.resize(nr * DEPTH.min(steps), <T::Sum>::ZERO);
        for left in (0..if is_empty { 0 } else { n }).step_by(nr) {
            for top in (0..k).step_by(DEPTH) {
                let axes = [(&b.columns, &(left..n.min(left + nr))), (&b.rows, &(top..k.min(top + DEPTH)))];
                let start = left * steps + kernel.words(top) * nr;
                let words = &mut words[..nr * kernel.words(axes[1].1.len())];
                // SAFETY: the caller's promise, and the block lies in B.
                unsafe { pack_block(kernel.b.pack, (b, 0), axes, tables, words) };
                if is_narrowed {
                    // The words were widened from this type, so nothing is lost.
                    let to = elements::<T>(&mut lines)[start..][..words.len()].as_mut_ptr();
                    let (origin, columns, layout) = (words.as_mut_ptr(), words.len(), matrix([1, words.len()], [0, 1]));
                    let row = Operand::new("B", (to.cast_const(), T::DTYPE), layout, 2)?;
                    // SAFETY: the sums and the row are those two slices.
                    unsafe { T::Sum::store(&Sums { origin, layout, rows: 1, columns, start: [0; 3] }, &row) };
                } else {
                    elements(&mut lines)[start..][..words.len()].copy_from_slice(words);
                }
            }
        }
        Ok(Self {
            lines,
            shape: [k, n],
            panel: [nr, steps],
            isa: cpu.isa(),
            packing: Packing { has_small_bytes: faster.is_some() },
            element: PhantomData,
        })
    }

    /// The panels are a layout like any other, `(K,(NR,panels)):(NR,(1,NR*K))`, cut off at N.
    pub(super) fn operand(&self, cpu: &Cpu) -> Result<Operand, Error> {
        if cpu.isa() != self.isa {
            let (packed, used) = (self.isa, cpu.isa());
            return Err(Error::Unsupported(format!(
                "B was packed for {packed}, but this product uses {used}: pack it again"
            )));
        }
        let ([k, n], [nr, steps]) = (self.shape, self.panel);
        let mut b = Operand::new("B", (self.lines.as_ptr(), T::DTYPE), layout!((1, 1):(0, 0)), 2)?;
        let leaf = |extent: usize, stride: usize| Leaf { extent: extent as i64, stride: stride as i64 };
        b.rows = Axis { size: k, first: leaf(k, nr), rest: Vec::new() };
        b.columns = Axis { size: n, first: leaf(nr, 1), rest: vec![leaf(n.div_ceil(nr), nr.saturating_mul(steps))] };
        b.packing = Some(self.packing);
        Ok(b)
    }
}
