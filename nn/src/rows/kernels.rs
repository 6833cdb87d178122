//! The kernels of softmax and the norms. A row that fits in a tile is read once, and a longer one once for each pass.

use std::f32::consts::LOG2_E;

use layout_kernel::Dtype;
use layout_kernel::erased::Parameters;
use layout_kernel::prelude::*;
use layout_kernel::tile::State;

use crate::floats::{FloatIn, FloatOut};

/// Calls that agree in this share a recorded kernel.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Variant {
    pub(super) function: Function,
    pub(super) tile: [usize; 2],
    pub(super) is_long: bool,
    pub(super) y: Dtype,
    /// Without it, the input is `y`.
    pub(super) x: Option<Dtype>,
    pub(super) residual: Option<Dtype>,
    /// Whether the residual is an output, which is replaced by the sum.
    pub(super) updates_residual: bool,
    pub(super) weight: Option<Dtype>,
    pub(super) bias: Option<Dtype>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Function {
    Softmax,
    RmsNorm,
    LayerNorm,
}

#[derive(Clone, Copy)]
enum Residual<const M: usize> {
    Read(FloatIn),
    Updated(FloatOut<M>),
}

/// The tiles of a run's rows.
enum Passes<'a, const M: usize, const N: usize> {
    Whole(Mat<f32, M, N>),
    Long { tiles: Index, load: &'a dyn Fn(Index) -> Mat<f32, M, N> },
}

impl<'a, const M: usize, const N: usize> Passes<'a, M, N> {
    fn fold<S: State>(&self, start: S, step: &dyn Fn(S, Mat<f32, M, N>, Index) -> S) -> S {
        match *self {
            Self::Whole(x) => step(start, x, Index::splat(0)),
            Self::Long { tiles, load } => range(0, tiles).fold(start, |state, j| step(state, load(j), j)),
        }
    }

    /// The sum of each row of the terms.
    fn sum(&self, terms: &dyn Fn(Mat<f32, M, N>, Index) -> Mat<f32, M, N>) -> Col<f32, M> {
        match *self {
            Self::Whole(x) => terms(x, Index::splat(0)).row_sum(),
            Self::Long { .. } => self.fold(Mat::zeros(), &|sums, x, j| sums + terms(x, j)).row_sum(),
        }
    }

    fn store(&self, y: FloatOut<M>, result: &dyn Fn(Mat<f32, M, N>, Index) -> Mat<f32, M, N>) {
        self.fold((), &|(), x, j| _ = y.store(j, result(x, j)));
    }
}

/// `mod.rs` gives the arguments in the order in which this declares them.
pub(super) fn rows<const M: usize, const N: usize>(parameters: &mut Parameters, variant: &Variant) {
    let y = FloatOut::<M>::declare(parameters, variant.y);
    let x = variant.x.map(|dtype| FloatIn::declare(parameters, dtype));
    let residual = variant.residual.map(|dtype| match variant.updates_residual {
        true => Residual::Updated(FloatOut::<M>::declare(parameters, dtype)),
        false => Residual::Read(FloatIn::declare(parameters, dtype)),
    });
    let [weight, bias] =
        [variant.weight, variant.bias].map(|dtype| dtype.map(|dtype| FloatIn::declare(parameters, dtype)));
    // The scale of softmax, or the epsilon of a norm.
    let constant: Scalar<f32> = parameters.declare();

    let [i, ..] = y.position();
    let is_softmax = variant.function == Function::Softmax;
    let padding = if is_softmax { f32::NEG_INFINITY } else { 0.0 };
    let first_load = |j: Index| {
        let x: Mat<f32, M, N> = x.map_or_else(|| y.load(j, padding), |x| x.load(i, j, padding));
        match residual {
            Some(Residual::Read(residual)) if is_softmax => x * constant + residual.load(i, j, 0.0),
            Some(Residual::Read(residual)) => x + residual.load(i, j, 0.0),
            Some(Residual::Updated(residual)) => residual.store(j, x + residual.load(j, 0.0)),
            None => x,
        }
    };
    let later_load = |j: Index| match residual {
        Some(Residual::Updated(sums)) => sums.load(j, 0.0),
        _ => first_load(j),
    };
    let tiles = y.columns().div_ceil(N);
    let [first_pass, later_pass] = match variant.is_long {
        true => [Passes::Long { tiles, load: &first_load }, Passes::Long { tiles, load: &later_load }],
        false => [first_load(Index::splat(0)); 2].map(Passes::Whole),
    };

    if is_softmax {
        // An infinite scale would make the weight of the maximum NaN.
        let scale = if residual.is_some() { Scalar::splat(LOG2_E) } else { (constant * LOG2_E).min(f32::MAX) };
        return softmax(y, &first_pass, scale);
    }
    let length = y.columns().cast::<f32>();
    let mean = (variant.function == Function::LayerNorm).then(|| first_pass.sum(&|x, _| x) / length);
    let squares = match mean {
        // The mean is subtracted before squaring, so a large one cancels no digits.
        Some(mean) => later_pass.sum(&|x, j| {
            let centred = (x - mean).keep(Row::<i32, N>::iota(j * N).lt(y.columns()), 0.0);
            centred * centred
        }),
        None => first_pass.sum(&|x, _| x * x),
    };
    let scale = (squares / length + constant).rsqrt();
    later_pass.store(y, &|x, j| {
        let normalised = mean.map_or(x, |mean| x - mean) * scale;
        let weighted = weight.map_or(normalised, |weight| normalised * weight.row::<N>(j));
        bias.map_or(weighted, |bias| weighted + bias.row::<N>(j))
    });
}

/// The weights are `exp2(x * scale)`. The maximum is at least finite, so a row of minus infinity gives zeros.
fn softmax<const M: usize, const N: usize>(y: FloatOut<M>, passes: &Passes<'_, M, N>, scale: Scalar<f32>) {
    let weights = |x: Mat<f32, M, N>, high: Col<f32, M>| ((x - high) * scale).exp2();
    let share = |total: Col<f32, M>| total.recip().keep(total.ne(0.0), 0.0);
    if let Passes::Whole(x) = *passes {
        let weights = weights(x, x.row_max().max(f32::MIN));
        return passes.store(y, &|_, _| weights * share(weights.row_sum()));
    }
    let (high, total) = passes.fold((Col::splat(f32::MIN), Col::zeros()), &|(high, total), x, _| {
        let new_high = x.row_max().max(high);
        (new_high, total * ((high - new_high) * scale).exp2() + weights(x, new_high).row_sum())
    });
    let share = share(total);
    passes.store(y, &|x, _| weights(x, high) * share);
}
