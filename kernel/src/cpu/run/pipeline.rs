//! The loops of the chains that are [`Pipeline`]s.

#![expect(clippy::needless_range_loop, reason = "the indices name registers")]

use super::chain::Job;
use super::functions::identity;
use super::prefetch::Streams;
use super::tile::{Tile, elements, elements_mut};
use crate::cpu::plan::{Form, Pipeline};
use crate::simd::{Simd, Vector, groups};
use crate::tile::ir::{Binary, Type, Value};

/// The vectors that go through the stages together. So many exponentials hide one another's latency, and fit in the registers of AVX2.
const VECTORS: usize = 4;

/// One row of each operand.
#[derive(Clone, Copy)]
struct Row<S: Simd> {
    input: *const f32,
    factor: Vector<f32, S>,
    term: Vector<f32, S>,
    last_factor: Vector<f32, S>,
    /// Only a weighted form follows it.
    weights: *const f32,
    saved: Option<*mut f32>,
}

/// # Safety
///
/// As for [`Job::run`], and `pipeline` must be the chain's.
#[inline(never)]
pub(super) unsafe fn run<S: Simd>(simd: S, job: &Job<'_>, pipeline: &Pipeline) {
    // Each form is a constant in a function of its own. Unoptimised, one function for all has more locals than WebAssembly allows.
    macro_rules! by_form {
        ($($form:ident),*) => {
            match pipeline.form {
                $(Form::$form => simd.enable(
                    #[inline(always)]
                    // SAFETY: the caller's promise.
                    || unsafe { rows(simd, job, pipeline, Form::$form) },
                ),)*
            }
        };
    }
    by_form!(Save, Sum, Max, WeightedSave, WeightedSum, Exp, Exp2);
}

/// What the form's reduction starts from.
#[inline(always)]
fn identity_of(form: Form) -> f32 {
    identity(if form == Form::Max { Binary::Max } else { Binary::Add }, Type::F32)
}

#[inline(always)]
unsafe fn rows<S: Simd>(simd: S, job: &Job<'_>, pipeline: &Pipeline, form: Form) {
    let [rows, columns] = job.extents;
    let tile_or = |value: Option<Value>, unchanging: &'static f32| match value {
        Some(value) => job.tile(value),
        None => Tile::repeating(unchanging),
    };
    let input = job.tile(pipeline.input);
    let [factor, last_factor, weights] =
        [tile_or(pipeline.factor, &1.0), tile_or(pipeline.last_factor, &1.0), tile_or(pipeline.weights, &1.0)];
    // Adding a positive zero would change a negative one.
    let term = tile_or(pipeline.term, &-0.0);
    let saved = pipeline.saved.map(|saved| job.tile(saved));
    let reduced = job.chain.reductions.first().map(|reduction| job.tile(reduction.result));
    let streams = Streams::new(job);
    // SAFETY: the caller's promise. Each chunk lies within the columns.
    unsafe {
        for number in 0..rows {
            let start = |tile: Tile| tile.at([number, 0]).cast::<f32>();
            let term = start(term).read();
            let row = Row {
                input: start(input),
                factor: simd.splat(start(factor).read()),
                term: simd.splat(if pipeline.subtracts_term { -term } else { term }),
                last_factor: simd.splat(start(last_factor).read()),
                weights: start(weights),
                saved: saved.map(start),
            };
            let mut total = simd.splat(identity_of(form));
            let mut column = 0;
            while column + VECTORS * S::LANES <= columns {
                streams.prefetch([number, column], VECTORS * S::LANES);
                total = chunk::<S, VECTORS>(form, row, column, S::LANES, total);
                column += VECTORS * S::LANES;
            }
            streams.prefetch([number, column], columns - column);
            while column < columns {
                total = chunk::<S, 1>(form, row, column, S::LANES.min(columns - column), total);
                column += S::LANES;
            }
            if let Some(reduced) = reduced {
                start(reduced).write(if form == Form::Max { total.reduce_max() } else { total.reduce_sum() });
            }
        }
    }
}

/// Takes `COUNT` vectors of `lanes` elements each through the stages, and returns `total` with them reduced into it. Only a
/// lone vector may be short.
#[inline(always)]
unsafe fn chunk<S: Simd, const COUNT: usize>(
    form: Form,
    row: Row<S>,
    column: usize,
    lanes: usize,
    total: Vector<f32, S>,
) -> Vector<f32, S> {
    let simd = total.simd();
    let mut x = [total; COUNT];
    // SAFETY: the caller's promise.
    unsafe {
        for vector in 0..COUNT {
            let input = elements::<f32>(row.input.add(column + vector * S::LANES).cast(), lanes);
            x[vector] = simd.load_partial(input).mul_add(row.factor, row.term);
        }
        match form {
            Form::Exp => x = groups::exp(x),
            Form::Exp2 => x = groups::exp2(x),
            _ => {}
        }
        for vector in 0..COUNT {
            x[vector] *= row.last_factor;
            if matches!(form, Form::WeightedSave | Form::WeightedSum) {
                let weights = elements::<f32>(row.weights.add(column + vector * S::LANES).cast(), lanes);
                x[vector] *= simd.load_partial(weights);
            }
        }
        if let Some(saved) = row.saved.filter(|_| !matches!(form, Form::Sum | Form::Max | Form::WeightedSum)) {
            for vector in 0..COUNT {
                x[vector].store_partial(elements_mut::<f32>(saved.add(column + vector * S::LANES).cast(), lanes));
            }
        }
    }
    match (form, x.as_slice()) {
        (Form::Save | Form::WeightedSave, _) => total,
        (Form::Max, &[a, b, c, d]) => total.max(a.max(b).max(c.max(d))),
        (_, &[a, b, c, d]) => total + (a + b + (c + d)),
        (Form::Max, _) => total.max(simd.first_lanes(lanes).select(x[0], identity_of(form))),
        _ => total + simd.first_lanes(lanes).select(x[0], identity_of(form)),
    }
}
