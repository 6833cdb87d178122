//! Calls that are refused, with their outputs untouched.

use layout_nn::Error;
use layout_nn::prelude::*;

use crate::Device;
use crate::buffer::{BY_HEAD, Buffer, UNTOUCHED, matrix, vector};

crate::on_each_target!(attention, softmax_and_norms, rotary);

fn ones(shape: [usize; 4]) -> Buffer<f32> {
    Buffer::filled(shape, BY_HEAD, 1.0)
}

#[track_caller]
fn assert_refused(result: Result<(), Error>, out: &Buffer<f32>, message: &str) {
    let refusal = result.expect_err(message).to_string();
    assert!(refusal.contains(message), "`{refusal}` does not say `{message}`");
    assert!(out.data.iter().all(|&value| f64::from(value) == UNTOUCHED));
}

struct Unchanged;

impl ScoreFunction for Unchanged {
    fn apply<const M: usize, const N: usize>(&self, scores: Mat<f32, M, N>, _: ScorePlace<M, N>) -> Mat<f32, M, N> {
        scores
    }
}

fn attention<T: Device>(target: &T) {
    let refused = |call: Attention<T>, [out, q, k, v]: [[usize; 4]; 4], message: &str| {
        let mut out = Buffer::output(out, BY_HEAD);
        assert_refused(call.run(target, out.view_mut(), ones(q).view(), ones(k).view(), ones(v).view()), &out, message);
    };
    let (q, k) = ([2, 4, 3, 8], [2, 2, 5, 8]);
    let shapes = [
        ([[2, 4, 4, 8], q, k, k], "`out` has the shape [2, 4, 4, 8], but must have [2, 4, 3, 8]"),
        ([q, q, [2, 2, 5, 7], k], "`k` has the shape [2, 2, 5, 7], but must have [2, 2, 5, 8]"),
        ([q, q, [1, 2, 5, 8], k], "a batch entry for each sequence"),
        ([q, q, k, [2, 2, 6, 8]], "a value for each key"),
        ([q, q, [2, 3, 5, 8], [2, 3, 5, 8]], "the 4 heads of `q` are not a multiple of the 3 of `k`"),
        ([q, q, [2, 0, 5, 8], [2, 0, 5, 8]], "not a multiple of the 0"),
        ([[1, 1, 1, 257]; 4], "head sizes from 1 to 256, not 257"),
        ([[1, 1, 1, 0]; 4], "head sizes from 1 to 256, not 0"),
    ];
    shapes.into_iter().for_each(|(shapes, message)| refused(Attention::new(), shapes, message));

    let (mask, scores) = (ones([2, 2, 3, 5]), Scores::new(Unchanged));
    let integers = |len: usize| vector(&[0; 9][..len]);
    let (mut totals, mut workspace) = (Buffer::<f32>::output([1, 2, 4, 3], BY_HEAD), [0.0; 100]);
    let long_table = View::new(&[0], layout!((2, {1 << 30}):(0, 0))).unwrap();
    let new = Attention::new;
    let options = [
        (new().scale(f32::NAN), "must be finite"),
        (new().mask(mask.view()), "`mask` has the shape [2, 2, 3, 5], which does not broadcast to [2, 4, 3, 5]"),
        (new().log_sum_exp(totals.view_mut()), "one number for each query"),
        (new().key_lengths(integers(3)), "`key_lengths` has the shape [3], but must have [2]"),
        (new().key_starts(integers(3)), "one batch of packed keys"),
        (new().key_starts(integers(3)).key_lengths(integers(2)), "not both"),
        (new().query_starts(integers(3)), "packed queries are one batch"),
        (new().page_table(matrix(&[0; 2], 2, 1)), "paged keys need `key_lengths`"),
        (new().page_table(matrix(&[0; 3], 3, 1)).key_lengths(integers(2)), "a row for each sequence"),
        (new().page_table(long_table).key_lengths(integers(2)), "at most 536870912 keys"),
        (new().workspace(ViewMut::new(&mut workspace, layout!(100:1)).unwrap()), "`workspace` has 100 elements"),
        (new().tiles::<16, 16, 16>().scores(&scores), "only for the library's own tiles"),
    ];
    options.into_iter().for_each(|(call, message)| refused(call, [q, q, k, k], message));
    refused(new().tiles::<16, 16, 16>(), [[1, 1, 1, 17]; 4], "cannot hold heads of size 17");
    refused(new().query_starts(integers(0)), [[1, 1, 1, 8]; 4], "`query_starts` is empty");
    refused(new().query_starts(integers(3)).key_starts(integers(2)), [[1, 1, 1, 8]; 4], "the last one's end");

    let (mut out, x) = (Buffer::output([1; 4], BY_HEAD), ones([1; 4]));
    let five_modes = View::new(&[1.0], layout!((1, 1, 1, 1, 1):(1, 1, 1, 1, 1))).unwrap();
    let result = Attention::new().run(target, out.view_mut(), five_modes, x.view(), x.view());
    assert_refused(result, &out, "its modes must be (batch, head, position, feature)");
}

fn softmax_and_norms<T: Device>(target: &T) {
    let (x, other) = (ones([1, 2, 3, 8]), ones([1, 3, 2, 8]));
    let mut y = Buffer::<f32>::output(x.shape, BY_HEAD);
    assert_refused(Softmax::new().run(target, y.view_mut(), other.view()), &y, "`x` has the shape [1, 3, 2, 8]");
    assert_refused(Softmax::new().residual(other.view()).run_in_place(target, y.view_mut()), &y, "does not broadcast");
    for scale in [0.0, -1.0, f32::INFINITY, f32::NAN] {
        assert_refused(Softmax::new().scale(scale).run(target, y.view_mut(), x.view()), &y, "positive and finite");
    }

    let mut sums = Buffer::<f32>::output([1, 1, 3, 8], BY_HEAD);
    let norms = [
        (Norm::rms(-1.0), "epsilon must be finite and not negative"),
        (Norm::layer(f32::NAN), "epsilon must be finite and not negative"),
        (Norm::rms(0.0).weight(vector(&[1.0_f32; 7])), "`weight` has the shape [7], but must have [8]"),
        (Norm::layer(0.0).bias(vector(&[1.0_f32; 9])), "`bias` has the shape [9]"),
        (Norm::rms(0.0).update_residual(sums.view_mut()), "`residual` has the shape [1, 1, 3, 8]"),
    ];
    norms.into_iter().for_each(|(norm, message)| assert_refused(norm.run(target, y.view_mut(), x.view()), &y, message));
    assert!(sums.data.iter().all(|&value| f64::from(value) == UNTOUCHED));
}

fn rotary<T: Device>(target: &T) {
    let x = ones([2, 2, 3, 8]);
    let mut y = Buffer::<f32>::output(x.shape, BY_HEAD);
    let table = |rows, pairs| matrix(&[1.0_f32; 50], rows, pairs);
    let new = |rows, pairs| Rotary::new(Pairing::Halves, table(rows, pairs), table(rows, pairs));
    let calls = [
        (new(3, 8), "`cos` has 8 columns"),
        (new(3, 0), "`cos` has 0 columns"),
        (new(3, 4).start(1), "`cos` has 3 rows, too few for 3 positions from 1 on"),
        (new(3, 4).start(usize::MAX), "too few"),
        (new(3, 4).positions(vector(&[0; 6])), "does not broadcast to [2, 3]"),
        (Rotary::new(Pairing::Interleaved, table(3, 4), table(4, 4)), "`sin` has the shape [4, 4]"),
    ];
    calls.into_iter().for_each(|(call, message)| assert_refused(call.run(target, y.view_mut(), x.view()), &y, message));
    assert_refused(new(3, 2).run(target, y.view_mut(), ones([2, 2, 3, 6]).view()), &y, "`x` has the shape");
}
