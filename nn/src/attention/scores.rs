//! A user's function of the scores.

use std::any::Any;
use std::fmt;

use layout_kernel::prelude::*;

use super::Variant;
use crate::cache::Cache;
use crate::tuning;

/// A function that changes attention's scores, written in the kernel language. It comes after the scale and before any mask.
///
/// ```
/// use layout_nn::prelude::*;
///
/// /// ALiBi, for a number of heads that is a power of two.
/// struct Alibi {
///     heads: f32,
/// }
///
/// impl ScoreFunction for Alibi {
///     fn apply<const M: usize, const N: usize>(&self, scores: Mat<f32, M, N>, at: ScorePlace<M, N>) -> Mat<f32, M, N> {
///         let slope = ((at.head + 1).cast::<f32>() * (-8.0 / self.heads)).exp2();
///         scores - (at.query - at.key).abs().cast::<f32>() * slope
///     }
/// }
///
/// let alibi = Scores::new(Alibi { heads: 8.0 });
/// let (query, keys) = (layout!((1, 1):(1, 1)), layout!((2, 1):(1, 1)));
/// let (q, k, v, mut y) = (View::new(&[0.0], query)?, View::new(&[0.0; 2], keys)?, View::new(&[0.0, 1.0], keys)?, [0.0_f32]);
/// Attention::new().scores(&alibi).run(&Cpu::new(), ViewMut::new(&mut y, query)?, q, k, v)?;
/// assert!((y[0] - 1.0 / (1.0 + (-0.5_f32).exp())).abs() < 1e-6);
/// # Ok::<(), layout_nn::Error>(())
/// ```
pub trait ScoreFunction: Send + Sync + 'static {
    /// The new scores of a tile of `M` queries and `N` keys. Each must depend only on the old score and its place, since the
    /// tiles are the library's choice. It is called while a kernel is recorded, so what it reads of `self` is a constant.
    fn apply<const M: usize, const N: usize>(&self, scores: Mat<f32, M, N>, at: ScorePlace<M, N>) -> Mat<f32, M, N>;
}

/// Where the scores of a tile lie. See [`ScoreFunction`] for an example.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct ScorePlace<const M: usize, const N: usize> {
    /// The number of the sequence, in the batch or among those that are packed.
    pub sequence: Index,
    /// The query head of each row.
    pub head: Col<i32, M>,
    /// The position of each row's query among the sequence's keys, by the call's [`Alignment`](crate::Alignment).
    pub query: Col<i32, M>,
    /// The position of each column's key in its sequence.
    pub key: Row<i32, N>,
}

/// A [`ScoreFunction`], with the kernels that have been recorded for it. Make it once and use it for many calls. Threads can
/// share it. See [`ScoreFunction`] for an example.
pub struct Scores {
    pub(super) function: Box<dyn AnyScoreFunction>,
    pub(super) kernels: Cache<Variant>,
}

impl Scores {
    /// It records nothing yet. See [`ScoreFunction`] for an example.
    pub fn new(function: impl ScoreFunction) -> Self {
        Self { function: Box::new(function), kernels: Cache::new() }
    }
}

impl fmt::Debug for Scores {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scores").finish_non_exhaustive()
    }
}

/// The arguments of a [`ScoreFunction`], and then its result.
pub(crate) struct ScoreTile<const M: usize, const N: usize> {
    pub(super) scores: Mat<f32, M, N>,
    pub(super) at: ScorePlace<M, N>,
}

impl<const M: usize, const N: usize> ScoreTile<M, N> {
    pub(crate) fn apply(&mut self, function: &impl ScoreFunction) {
        self.scores = function.apply(self.scores, self.at);
    }
}

/// A [`ScoreFunction`] without its type. A user's crate then compiles only that function, and no kernel around it.
pub(crate) trait AnyScoreFunction: Send + Sync {
    fn apply_to(&self, tile: &mut dyn Any);
}

impl<F: ScoreFunction> AnyScoreFunction for F {
    fn apply_to(&self, tile: &mut dyn Any) {
        tuning::apply_to_score_tile(self, tile);
    }
}
