//! The loops of the functions that are [`Layer`]s.
//!
//! Each unsafe function relies on the promise of [`run`], and on a [`Chunk`] that lies within the columns.

#![expect(clippy::needless_range_loop, reason = "the indices name registers")]

use half::{bf16, f16};

use super::curves::{Activate, AtLeast, Gelu, GeluTanh, Identity, Silu};
use super::elementwise::Rows;
use super::tile::{Extents, elements, elements_mut};
use crate::Dtype;
use crate::cpu::plan::{Addend, Curve, Layer, Middle, RowForm};
use crate::simd::{Load, Present, Simd, Vector, dispatch};

/// The vectors that go through the stages together, as in a pipeline.
const VECTORS: usize = 4;

/// # Safety
///
/// As for [`Elementwise::apply`](crate::cpu::Elementwise::apply), whose layer this is.
#[inline]
pub(super) unsafe fn run(isa: Present, layer: &Layer, extents: Extents, arguments: &[Rows]) {
    // SAFETY: the caller's promise.
    unsafe {
        match layer.middle {
            Middle::Identity => run_with(Identity, isa, layer, extents, arguments),
            Middle::AtLeast(least) => run_with(AtLeast(least), isa, layer, extents, arguments),
            Middle::Curve(Curve::Gelu) => run_with(Gelu, isa, layer, extents, arguments),
            Middle::Curve(Curve::GeluTanh) => run_with(GeluTanh, isa, layer, extents, arguments),
            Middle::Curve(Curve::Silu) => run_with(Silu, isa, layer, extents, arguments),
        }
    }
}

#[inline(never)]
unsafe fn run_with(middle: impl Activate, isa: Present, layer: &Layer, extents: Extents, arguments: &[Rows]) {
    // SAFETY: the caller's promise.
    dispatch!(isa, |simd| unsafe { rows(simd, middle, layer, extents, arguments) });
}

/// An addend, from the present row on.
#[derive(Clone, Copy)]
struct Source {
    /// `None` if there is nothing to add.
    form: Option<RowForm>,
    rows: Rows,
}

impl Source {
    #[inline(always)]
    fn new(addend: Option<Addend>, arguments: &[Rows]) -> Self {
        Self { form: addend.map(|addend| addend.form), rows: arguments[addend.map_or(0, |addend| addend.number)] }
    }

    #[inline(always)]
    unsafe fn add_to<S: Simd, const COUNT: usize>(self, x: &mut [Vector<f32, S>; COUNT], chunk: Chunk) {
        let simd = x[0].simd();
        // SAFETY: the caller's promise.
        let addends = unsafe {
            match self.form {
                None => return,
                Some(RowForm::Splat) => [simd.splat(self.rows.first.cast::<f32>().read()); COUNT],
                Some(RowForm::Consecutive(Dtype::F32)) => chunk.load::<f32, S, COUNT>(simd, self.rows),
                Some(RowForm::Consecutive(Dtype::F16)) => chunk.load::<f16, S, COUNT>(simd, self.rows),
                Some(RowForm::Consecutive(_)) => chunk.load::<bf16, S, COUNT>(simd, self.rows),
            }
        };
        for vector in 0..COUNT {
            x[vector] += addends[vector];
        }
    }
}

/// Some vectors of a row, from `column` on, with `lanes` elements in each. Only a lone vector may be short.
#[derive(Clone, Copy)]
struct Chunk {
    column: usize,
    lanes: usize,
}

impl Chunk {
    #[inline(always)]
    fn address<E, S: Simd>(self, rows: Rows, vector: usize) -> *mut u8 {
        rows.first.wrapping_add((self.column + vector * S::LANES) * size_of::<E>())
    }

    #[inline(always)]
    unsafe fn load<E: Load<Lane = f32>, S: Simd, const COUNT: usize>(
        self,
        simd: S,
        rows: Rows,
    ) -> [Vector<f32, S>; COUNT] {
        let mut vectors = [simd.splat(0.0); COUNT];
        for vector in 0..COUNT {
            // SAFETY: the caller's promise.
            vectors[vector] =
                simd.load_partial(unsafe { elements::<E>(self.address::<E, S>(rows, vector), self.lanes) });
        }
        vectors
    }

    #[inline(always)]
    unsafe fn store<S: Simd, const COUNT: usize>(self, rows: Rows, x: [Vector<f32, S>; COUNT]) {
        for vector in 0..COUNT {
            // SAFETY: the caller's promise.
            x[vector].store_partial(unsafe { elements_mut::<f32>(self.address::<f32, S>(rows, vector), self.lanes) });
        }
    }
}

/// The stages, from the present row on.
struct Stages<M> {
    values: Rows,
    bias: Source,
    middle: M,
    residual: Source,
}

impl<M: Activate> Stages<M> {
    #[inline(always)]
    unsafe fn compute<S: Simd, const COUNT: usize>(&self, simd: S, chunk: Chunk) -> [Vector<f32, S>; COUNT] {
        // SAFETY: the caller's promise.
        unsafe {
            let mut x = chunk.load::<f32, S, COUNT>(simd, self.values);
            self.bias.add_to(&mut x, chunk);
            x = self.middle.activate(x);
            self.residual.add_to(&mut x, chunk);
            x
        }
    }
}

#[inline(always)]
unsafe fn rows<S: Simd>(simd: S, middle: impl Activate, layer: &Layer, [rows, columns]: Extents, arguments: &[Rows]) {
    let mut stages = Stages {
        values: arguments[0],
        bias: Source::new(layer.bias, arguments),
        middle,
        residual: Source::new(layer.residual, arguments),
    };
    let whole = |column: usize| Chunk { column, lanes: S::LANES };
    // A short vector is slow to load. So a ragged row ends with a whole one, which overlaps the one before it.
    let last = Chunk { column: columns.saturating_sub(S::LANES), lanes: columns.min(S::LANES) };
    let is_ragged = !columns.is_multiple_of(S::LANES);
    for _ in 0..rows {
        // SAFETY: the caller's promise. Each chunk lies within the columns.
        unsafe {
            // It is computed first, while the elements that it shares are still the inputs.
            let end = if is_ragged { stages.compute::<S, 1>(simd, last) } else { [simd.splat(0.0)] };
            let mut column = 0;
            while column + VECTORS * S::LANES <= columns {
                whole(column).store(stages.values, stages.compute::<S, VECTORS>(simd, whole(column)));
                column += VECTORS * S::LANES;
            }
            while column + S::LANES <= columns {
                whole(column).store(stages.values, stages.compute::<S, 1>(simd, whole(column)));
                column += S::LANES;
            }
            if is_ragged {
                last.store(stages.values, end);
            }
        }
        stages.values.skip_row();
        stages.bias.rows.skip_row();
        stages.residual.rows.skip_row();
    }
}
