//! Weights that are packed once and multiplied many times.

#![allow(unsafe_code)]

use std::marker::PhantomData;

use layout_kernel::Dtype;
use layout_kernel::cpu::{CacheLine, OutOfMemory, make_room};
use layout_kernel::simd::raw::Scalar;
use layout_kernel::simd::raw::amx::{QUAD_SIDE, TILE_WORDS, WORD_BYTES};
use layout_types::Dyn;
use layout_types::prelude::*;
use layout_types::typenum::U1;

use super::element::{Element, WordOf, dtype_of};
use super::entry_points::Solve;
use super::kernels::Kernel;
use super::operands::accumulators::{Accumulators, Convert};
use super::operands::axis::Axis;
use super::operands::matrix::{Position, Strides, matrix};
use super::operands::number::Parts;
use super::operands::operand::{Operand, Prepacked};
use super::operands::panels::{PanelLayout, panel_layout};
use super::operands::problem::InputTypes;
use super::pack::PackPadded;
use super::pack::offsets::Tables;
use super::pack::source::{Block, Source};
use super::plan::small_bytes;
use super::{Cpu, Isa};
use crate::problem::{ErasedMatrix, Shape};
use crate::{Error, Matrix};

/// The rows of B that are packed together. This bounds the table of offsets for a nested mode.
const ROWS_AT_ONCE: usize = 4096;
/// A matrix with no more bytes gets micro-panels however thin it is.
const SMALL_BYTES: usize = 4096;

/// A matrix B in the order that the kernels read it, from [`Cpu::pack`]. Pass a reference to it in B's place.
///
/// Elements keep their width, so 16-bit weights halve the memory that each product reads, and bytes halve it again. Padding at
/// most doubles the memory of all but small matrices.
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
    memory: Vec<CacheLine>,
    form: Form,
    k: usize,
    n: usize,
    isa: Isa,
    element: PhantomData<T>,
}

#[derive(Clone, Copy)]
enum Form {
    /// Micro-panels of NR columns, each as deep as all of K.
    Panels { layout: PanelLayout<Dyn>, prepacked: Prepacked },
    /// A matrix so thin that its micro-panels would be mostly padding. It is consecutive along its longer side.
    Plain(Matrix),
}

impl<T> std::fmt::Debug for Packed<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Packed").field("shape", &[self.k, self.n]).field("isa", &self.isa).finish_non_exhaustive()
    }
}

impl<T: Element> Packed<T> {
    /// K and N. See [`Packed`] for an example.
    pub fn shape(&self) -> [usize; 2] {
        [self.k, self.n]
    }

    /// # Safety
    ///
    /// `b` must have been made from a view of `T` that is still borrowed.
    pub(super) unsafe fn new(cpu: &Cpu, b: &Operand) -> Result<Self, Error> {
        let Shape { rows: k, columns: n, batch } = b.shape();
        if batch != 1 {
            return Err(Error::Shape(format!("B is a batch of {batch}, but only one matrix can be packed")));
        }
        if dtype_of::<T>() == Dtype::I32 {
            return Err(Error::Unsupported("B is `i32`, but only integers of one byte are multiplied".into()));
        }
        let refusal = |_| Error::Unsupported(format!("there is no memory to pack a {k}x{n} matrix"));
        // No format is smaller than the elements themselves, so a huge broadcast is refused before it is scanned.
        let mut memory = Vec::new();
        make_room(&mut memory, b.matrix_bytes().div_ceil(size_of::<CacheLine>())).map_err(refusal)?;
        let is_empty = k == 0 || n == 0;

        // SAFETY: the caller's promise.
        let packer = unsafe { Packer::choose(cpu, b) };
        let nr = Dyn(packer.nr as i64);
        // The other extent of an empty matrix may be so large that a stride would overflow.
        let layout = if is_empty { panel_layout(nr, 0, 0) } else { panel_layout(nr, n, packer.steps(k)) };
        let prepacked = packer.prepacked;
        let word_bytes = if prepacked == Prepacked::Elements { size_of::<T>() } else { size_of::<T::Sum>() };
        let padded_bytes = layout.extents::<3>().into_iter().fold(word_bytes, usize::saturating_mul);
        let is_thin = padded_bytes / 2 > b.matrix_bytes().max(SMALL_BYTES);

        let cache_lines = if is_thin { b.matrix_bytes() } else { padded_bytes }.div_ceil(size_of::<CacheLine>());
        make_room(&mut memory, cache_lines).map_err(refusal)?;
        memory.resize(cache_lines, CacheLine::ZEROS);
        // SAFETY: the caller's promise, and the packer is the CPU's, for `T`.
        let form = unsafe {
            if is_thin {
                Form::Plain(copy_thin::<T>(b, elements(&mut memory)))
            } else {
                Self::fill(&mut memory, layout, &packer, b).map_err(refusal)?;
                Form::Panels { layout, prepacked }
            }
        };
        Ok(Self { memory, form, k, n, isa: cpu.isa(), element: PhantomData })
    }

    /// Packs `b` into the micro-panels of `layout`.
    ///
    /// # Safety
    ///
    /// See [`new`](Self::new). The packer was chosen for `b`.
    unsafe fn fill(
        memory: &mut [CacheLine],
        layout: PanelLayout<Dyn>,
        packer: &Packer<WordOf<T::Sum>>,
        b: &Operand,
    ) -> Result<(), OutOfMemory> {
        let Shape { rows: k, columns: n, .. } = b.shape();
        let [nr, steps, panels] = layout.extents();
        let mut tables = Tables::EMPTY;
        tables.width.reserve(&b.columns, nr)?;
        tables.depth.reserve(&b.rows, ROWS_AT_ONCE)?;
        let mut buffer = Vec::new();
        make_room(&mut buffer, nr * ROWS_AT_ONCE.min(steps))?;
        buffer.resize(nr * ROWS_AT_ONCE.min(steps), Scalar::ZERO);
        for panel in 0..panels {
            for top in (0..k).step_by(ROWS_AT_ONCE) {
                let width = panel * nr..n.min((panel + 1) * nr);
                let depth = top..k.min(top + ROWS_AT_ONCE);
                let block_steps = packer.steps(depth.len());
                let words = &mut buffer[..nr * block_steps];
                let source = Source::new(b, b.axes_as_b(), Block { width, depth, batch: 0 }, &mut tables);
                // SAFETY: the caller's promise, and the block lies in B.
                unsafe { (packer.pack)(&source, words, block_steps) };
                let offset = layout.at((0, packer.steps(top), panel)) as usize;
                if packer.prepacked == Prepacked::Elements {
                    narrow::<T>(words, &mut elements(memory)[offset..]);
                } else {
                    elements(memory)[offset..][..words.len()].copy_from_slice(words);
                }
            }
        }
        Ok(())
    }

    /// The weights as an operand like any other, `(step,(NR,micro-panel))`, whose sizes are cut to K and N. With a
    /// single step or a single micro-panel, the columns coalesce and the operand is row-major.
    pub(super) fn operand(&self, cpu: &Cpu) -> Result<Operand, Error> {
        let lacks_amx = matches!(self.form, Form::Panels { prepacked: Prepacked::AmxBytes, .. })
            && cpu.amx.request(cpu.isa).is_none();
        if cpu.isa() != self.isa || lacks_amx {
            return Err(Error::Unsupported(format!(
                "B was packed for {}, but this product uses {}: pack it again",
                self.isa,
                cpu.isa()
            )));
        }
        let (layout, prepacked) = match self.form {
            Form::Panels { layout, prepacked } => (layout, prepacked),
            Form::Plain(layout) => return Operand::new("B", self.memory.as_ptr(), dtype_of::<T>(), layout),
        };
        let mut rows = Axis::new(layout.get::<U1>());
        let mut columns = Axis::new(layout.select::<Layout!((0, 2))>());
        rows.size = self.k;
        columns.size = self.n;
        Ok(Operand::of_weights(self.memory.as_ptr().cast(), dtype_of::<T>(), rows, columns, prepacked))
    }
}

/// The memory of some cache lines, as real or complex numbers.
fn elements<T: Parts>(lines: &mut [CacheLine]) -> &mut [T] {
    let len = size_of_val(lines) / size_of::<T>();
    // SAFETY: the promise of `Parts`, and the lines are so many parts.
    unsafe {
        std::slice::from_raw_parts_mut(layout_kernel::cpu::elements::<T::RealPart>(lines).as_mut_ptr().cast(), len)
    }
}

/// Narrows words to the elements that they were widened from, which is exact.
fn narrow<T: Element>(words: &mut [WordOf<T::Sum>], elements: &mut [T]) {
    let len = words.len();
    let row = Operand::or_row("B", elements[..len].as_mut_ptr(), dtype_of::<T>(), layout!({len}:1));
    let row = Operand { is_complex: T::IS_COMPLEX, ..row.expect("a slice is a row") };
    // SAFETY: the accumulators and the row are those two slices, and the row's elements are summed in the words' type.
    unsafe { Convert::store(&Accumulators::of_row(words, Position::default()), &row) };
}

/// Copies `b` to a compact matrix that is consecutive along its longer side, and returns its layout.
///
/// # Safety
///
/// `b` must have been made from a view of `T` that is still borrowed.
unsafe fn copy_thin<T: Copy>(b: &Operand, to: &mut [T]) -> Matrix {
    let Shape { rows: k, columns: n, .. } = b.shape();
    let (long, short, strides) = if k > n {
        (&b.rows, &b.columns, Strides { row: 1, column: k as i64 })
    } else {
        (&b.columns, &b.rows, Strides::row_major(n as i64))
    };
    for (index, line) in to.chunks_mut(long.size).take(short.size).enumerate() {
        for run in long.runs(0..long.size) {
            for (step, element) in (0..).zip(&mut line[run.indices]) {
                // SAFETY: the caller's promise, and this is an element of `b`.
                *element = unsafe { *b.address(short.offset(index) + run.offset + step * long.first.stride) };
            }
        }
    }
    matrix(k, n, strides)
}

/// How weights are packed, into words of `T`.
struct Packer<T> {
    prepacked: Prepacked,
    nr: usize,
    word_len: usize,
    pack: PackPadded<T>,
}

impl<T: Solve> Packer<T> {
    /// Weights of `bf16` are not packed for AMX, since A may turn out to be `f32`.
    ///
    /// # Safety
    ///
    /// `b` must have been made from a view that is still borrowed, of elements that are summed in `T`.
    unsafe fn choose(cpu: &Cpu, b: &Operand) -> Self {
        let inputs = InputTypes::both(b.dtype);
        let for_vectors = |kernel: Kernel<T>, prepacked| Self {
            prepacked,
            nr: kernel.nr,
            word_len: kernel.word_len,
            pack: kernel.b.pack,
        };
        let kernel = T::kernel(cpu, inputs, true);
        if !T::IS_INTEGER {
            return for_vectors(kernel, Prepacked::Elements);
        }
        if let Some(amx) = T::amx_kernel(cpu) {
            let pack = amx(inputs).pack_panels;
            return Self { prepacked: Prepacked::AmxBytes, nr: QUAD_SIDE, word_len: WORD_BYTES, pack };
        }
        // SAFETY: the caller's promise, and these are bytes.
        match kernel.for_small_bytes.filter(|_| b.matrix_bytes() > 0 && unsafe { small_bytes::are_all_small(b) }) {
            Some(faster) => for_vectors(faster(inputs), Prepacked::SmallBytes),
            None if kernel.word_len == WORD_BYTES => for_vectors(kernel, Prepacked::Bytes),
            // This kernel's words have 16 bits for each byte, so they are made only as they are needed.
            None => for_vectors(kernel.for_few_rows.expect("bytes have such a kernel")(inputs), Prepacked::Elements),
        }
    }

    /// The steps that hold `depth` elements of K. AMX takes whole slabs.
    fn steps(&self, depth: usize) -> usize {
        let steps = depth.div_ceil(self.word_len);
        if self.prepacked == Prepacked::AmxBytes { steps.next_multiple_of(TILE_WORDS) } else { steps }
    }
}
