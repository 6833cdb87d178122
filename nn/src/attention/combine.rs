//! Decoding's second kernel, which combines the results for the splits of the keys.

use std::f32::consts::LN_2;

use layout_kernel::Dtype;
use layout_kernel::erased::Parameters;
use layout_kernel::prelude::*;

use crate::floats::FloatOut;
use crate::tuning::SPLITS_PER_STEP;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Variant {
    pub(super) element: Dtype,
    pub(super) tile_head_size: usize,
    pub(super) has_log_sum_exp: bool,
}

/// Each matrix is one query of one head. In the inputs it has a row for each split: the average of that split's values, and
/// the `log2` of its total weight. This is the core's online softmax again, with splits for keys.
pub(super) fn combine<const D: usize>(parameters: &mut Parameters, variant: Variant) {
    let out = FloatOut::<1>::declare(parameters, variant.element);
    let log_sum_exp = variant.has_log_sum_exp.then(|| parameters.declare::<Out<f32, 1, 1>>());
    let averages: In<f32> = parameters.declare();
    let log2_totals: In<f32> = parameters.declare();

    let [_, _, matrix] = out.position();
    let steps = range(0, averages.rows().div_ceil(SPLITS_PER_STEP));
    let averages = averages.whole_rows::<SPLITS_PER_STEP, D>(matrix);
    let log2_totals = log2_totals.whole_rows::<SPLITS_PER_STEP, 1>(matrix).padded(f32::NEG_INFINITY);
    let start = (Scalar::<f32>::splat(f32::MIN), Scalar::<f32>::zeros(), Row::<f32, D>::zeros());
    let (high, total, sums) = steps.fold(start, |(high, total, sums), step| {
        let (averages, log2_totals) = (averages.load(step, 0), log2_totals.load(step, 0).into_col());
        let new_high = high.max(log2_totals.greatest());
        let weights = (log2_totals - new_high).exp2();
        let shrink = (high - new_high).exp2();
        (new_high, total * shrink + weights.sum(), sums * shrink + (averages * weights).column_sum())
    });
    _ = out.store::<D>(Index::splat(0), Mat::splat(sums * total.recip().keep(total.ne(0.0), 0.0)));
    if let Some(out) = log_sum_exp {
        out.store((high + total.log2()) * LN_2);
    }
}
