//! Attention: its options, and from them a call (`problem.rs`, `call.rs`) of a kernel (`kernel.rs`) around one core (`core.rs`).

mod call;
mod combine;
mod core;
mod kernel;
mod problem;
mod scores;
mod sequences;
mod variant;

use std::fmt;
use std::marker::PhantomData;

use layout_kernel::erased::{AnyTarget, Tensor};
use layout_kernel::tile::Float;
use layout_kernel::{Error, Readable, Schedule, Target, Writable};
pub(crate) use scores::ScoreTile;
pub use scores::{ScoreFunction, ScorePlace, Scores};
pub(crate) use variant::{AttentionTile, KeyBounds, Scaling, Variant, attention_tiles};

use self::problem::{MAX_EXTENT, Operands};

/// The floats of a [workspace](Attention::workspace), which is enough for any call. See there for an example.
pub const WORKSPACE_LEN: usize = 1 << 20;

/// Where a sequence's queries lie among its keys, if their numbers differ. It matters to the causal mask, to a window and to
/// a [`ScoreFunction`]. See [`Attention::causal`] for an example.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Alignment {
    /// The last query is at the last key, as when earlier keys come from a cache.
    #[default]
    End,
    /// The first query is at the first key, as with PyTorch's `is_causal`.
    Start,
}

/// One call of attention on the target `T`: `out = softmax(scale * q * k^T + mask) * v` for each head.
///
/// Tensors have the modes (batch, head, position, feature), with any strides. They may leave out leading modes of extent 1.
/// If `q` has more heads than `k` and `v`, each group of neighbouring query heads shares one of theirs. A query that sees no
/// key gets zeros.
///
/// ```
/// use layout_nn::prelude::*;
///
/// // Two query heads share one head of keys. The scores are equal, so each result is the mean of the values.
/// let (queries, keys) = (layout!((1, 2, 1, 2):(4, 2, 2, 1)), layout!((1, 1, 2, 2):(4, 4, 2, 1)));
/// let (q, k) = (View::new(&[0.0_f32; 4], queries)?, View::new(&[1.0; 4], keys)?);
/// let (v, mut y) = (View::new(&[1.0, 2.0, 3.0, 6.0], keys)?, [0.0; 4]);
/// Attention::new().run(&Cpu::new(), ViewMut::new(&mut y, queries)?, q, k, v)?;
/// assert_eq!(y, [2.0, 4.0, 2.0, 4.0]);
/// # Ok::<(), layout_nn::Error>(())
/// ```
#[must_use = "nothing is computed until `run`"]
pub struct Attention<'a, T> {
    options: Options<'a>,
    target: PhantomData<fn(&T)>,
}

#[derive(Debug, Default)]
struct Options<'a> {
    scale: Option<f32>,
    /// The most keys that a query sees before its position, and after it.
    before: Option<i64>,
    after: Option<i64>,
    is_causal: bool,
    alignment: Alignment,
    mask: Option<Tensor<'a>>,
    scores: Option<&'a Scores>,
    query_starts: Option<Tensor<'a>>,
    key_starts: Option<Tensor<'a>>,
    key_lengths: Option<Tensor<'a>>,
    page_table: Option<Tensor<'a>>,
    log_sum_exp: Option<Tensor<'a>>,
    workspace: Option<Tensor<'a>>,
    tile: Option<AttentionTile>,
    schedule: Option<Schedule>,
}

impl Options<'_> {
    fn key_bounds(&self) -> KeyBounds {
        match (&self.key_starts, &self.key_lengths) {
            (Some(_), _) => KeyBounds::Starts,
            (None, Some(_)) => KeyBounds::Lengths,
            (None, None) => KeyBounds::Shape,
        }
    }
}

impl<T: Target> Default for Attention<'_, T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> fmt::Debug for Attention<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Attention").field(&self.options).finish()
    }
}

impl<'a, T: Target> Attention<'a, T> {
    /// Every query sees every key of its sequence. See [`Attention`] for an example.
    pub fn new() -> Self {
        Self { options: Options::default(), target: PhantomData }
    }

    /// The factor of the products, in place of `1 / sqrt(head size)`. See [`log_sum_exp`](Self::log_sum_exp) for an example.
    pub fn scale(mut self, scale: f32) -> Self {
        self.options.scale = Some(scale);
        self
    }

    /// A query sees no key after its own position.
    ///
    /// ```
    /// use layout_nn::prelude::*;
    ///
    /// // All scores are equal, so each of two queries gets the mean of the values that it sees.
    /// let (queries, keys) = (layout!((2, 1):(1, 1)), layout!((4, 1):(1, 1)));
    /// let (q, v) = (View::new(&[0.0_f32; 2], queries)?, View::new(&[0.0, 2.0, 4.0, 6.0], keys)?);
    /// let means = |attention: Attention<Cpu>| {
    ///     let mut y = [0.0; 2];
    ///     attention.run(&Cpu::new(), ViewMut::new(&mut y, queries)?, q, v, v).map(|()| y.map(f32::round))
    /// };
    /// assert_eq!(means(Attention::new().causal())?, [2.0, 3.0]);
    /// assert_eq!(means(Attention::new().causal().alignment(Alignment::Start))?, [0.0, 1.0]);
    /// assert_eq!(means(Attention::new().window(1, 0))?, [3.0, 5.0]);
    /// assert_eq!(means(Attention::new().window(0, 0).window(2, 1))?, [3.0, 4.0]);
    /// assert_eq!(means(Attention::new().mask(View::new(&[0.0, 0.0, 0.0, f32::NEG_INFINITY], layout!(4:1))?))?, [2.0; 2]);
    /// assert_eq!(means(Attention::new().boolean_mask(View::new(&[0, 0, 1, 1], layout!(4:1))?))?, [5.0; 2]);
    /// # Ok::<(), layout_nn::Error>(())
    /// ```
    pub fn causal(mut self) -> Self {
        self.options.is_causal = true;
        self.options.after = Some(0);
        self
    }

    /// The query at position `p` sees only the keys from `p - before` to `p + after`, both included. So a causal sliding
    /// window of `w` keys is `window(w - 1, 0)`. It replaces any earlier window, but a causal call stays causal. See
    /// [`causal`](Self::causal) for an example.
    pub fn window(mut self, before: usize, after: usize) -> Self {
        let [before, after] = [before, after].map(|keys| keys.min(MAX_EXTENT as usize) as i64);
        self.options.before = Some(before);
        self.options.after = Some(if self.options.is_causal { 0 } else { after });
        self
    }

    /// Where the queries lie among the keys, in place of [`Alignment::End`]. See [`causal`](Self::causal) for an example.
    pub fn alignment(mut self, alignment: Alignment) -> Self {
        self.options.alignment = alignment;
        self
    }

    /// Adds `mask` to the scores, and replaces any earlier mask. Minus infinity hides a key, and so does `f32::MIN`. See
    /// [`causal`](Self::causal) for an example.
    ///
    /// It broadcasts to (batch, head, query, key). Queries and keys are counted as `q` and `k` have them, even if they are
    /// packed, and paged keys as the table lists them.
    pub fn mask<E: Float>(mut self, mask: impl Readable<E, T> + 'a) -> Self {
        self.options.mask = Some(Tensor::reading(mask));
        self
    }

    /// A [`mask`](Self::mask) that hides the keys where it is 0. See [`causal`](Self::causal) for an example.
    pub fn boolean_mask(mut self, mask: impl Readable<u8, T> + 'a) -> Self {
        self.options.mask = Some(Tensor::reading(mask));
        self
    }

    /// Changes the scores by a function. See [`ScoreFunction`] for an example.
    pub fn scores(mut self, scores: &'a Scores) -> Self {
        self.options.scores = Some(scores);
        self
    }

    /// The queries are packed in one batch: those of sequence `s` are from `starts[s]` to just below `starts[s + 1]`.
    ///
    /// Starts must not decrease, and are clamped to the positions of `q`. Positions in no sequence keep their outputs.
    ///
    /// ```
    /// use layout_nn::prelude::*;
    ///
    /// let (tokens, starts) = (layout!((3, 1):(1, 1)), View::new(&[0, 2, 3], layout!(3:1))?);
    /// let (q, v, mut y) = (View::new(&[0.0_f32; 3], tokens)?, View::new(&[1.0, 3.0, 7.0], tokens)?, [0.0; 3]);
    /// Attention::new().query_starts(starts).key_starts(starts).run(&Cpu::new(), ViewMut::new(&mut y, tokens)?, q, v, v)?;
    /// assert_eq!(y, [2.0, 2.0, 7.0]);
    /// # Ok::<(), layout_nn::Error>(())
    /// ```
    pub fn query_starts(mut self, starts: impl Readable<i32, T> + 'a) -> Self {
        self.options.query_starts = Some(Tensor::reading(starts));
        self
    }

    /// The keys and values are packed in one batch. See [`query_starts`](Self::query_starts) for the rules and an example.
    pub fn key_starts(mut self, starts: impl Readable<i32, T> + 'a) -> Self {
        self.options.key_starts = Some(Tensor::reading(starts));
        self
    }

    /// Sequence `s` has only its first `lengths[s]` keys, as in a cache. What follows them may be anything, even NaN. A length
    /// is clamped to the keys that there is room for. See [`page_table`](Self::page_table) for an example.
    pub fn key_lengths(mut self, lengths: impl Readable<i32, T> + 'a) -> Self {
        self.options.key_lengths = Some(Tensor::reading(lengths));
        self
    }

    /// The batch of `k` and `v` is a pool of pages, and row `s` of `table` lists those of sequence `s`. It needs
    /// [`key_lengths`](Self::key_lengths). A page that is not in the pool reads as zeros.
    ///
    /// ```
    /// use layout_nn::prelude::*;
    ///
    /// // Three pages of two positions. The sequence has all of page 2, and half of page 0.
    /// let pool = View::new(&[1.0, f32::NAN, 9.0, 9.0, 2.0, 3.0], layout!((3, 1, 2, 1):(2, 2, 1, 1)))?;
    /// let (table, lengths) = (View::new(&[2, 0], layout!((1, 2):(2, 1)))?, View::new(&[3], layout!(1:1))?);
    /// let (q, mut y) = (View::new(&[0.0], layout!(1:1))?, [0.0]);
    /// Attention::new().page_table(table).key_lengths(lengths).run(&Cpu::new(), ViewMut::new(&mut y, q.layout())?, q, pool, pool)?;
    /// assert!((y[0] - 2.0).abs() < 1e-6);
    /// # Ok::<(), layout_nn::Error>(())
    /// ```
    pub fn page_table(mut self, table: impl Readable<i32, T> + 'a) -> Self {
        self.options.page_table = Some(Tensor::reading(table));
        self
    }

    /// Also writes `ln(sum(exp(score)))` of each query, with the modes (batch, head, position). It is minus infinity for a
    /// query that sees no key.
    ///
    /// ```
    /// use layout_nn::prelude::*;
    ///
    /// let (x, mut y, mut total) = (View::new(&[3.0_f32], layout!(1:1))?, [0.0], [0.0]);
    /// let attention = Attention::new().scale(2.0).log_sum_exp(ViewMut::new(&mut total, layout!(1:1))?);
    /// attention.run(&Cpu::new(), ViewMut::new(&mut y, x.layout())?, x, x, x)?;
    /// assert!((total[0] - 18.0).abs() < 1e-5);
    /// # Ok::<(), layout_nn::Error>(())
    /// ```
    pub fn log_sum_exp(mut self, out: impl Writable<f32, T> + 'a) -> Self {
        self.options.log_sum_exp = Some(Tensor::writing(out));
        self
    }

    /// A vector of at least [`WORKSPACE_LEN`] floats, for the partial results of decoding. Without it a call that splits its
    /// keys allocates them, on a GPU in the order of its stream. Its contents do not matter, so calls may take turns with it.
    ///
    /// ```no_run
    /// # #[cfg(feature = "cuda")] {
    /// use layout_nn::WORKSPACE_LEN;
    /// use layout_nn::prelude::*;
    ///
    /// let gpu = Gpu::new(0)?;
    /// let (queries, keys) = (layout!((32, 1, 128):(128, 128, 1)), layout!((8, 8192, 128):(128, 1024, 1)));
    /// let (input, mut output) = (gpu.stream().alloc_zeros::<bf16>(8192 * 1024)?, gpu.stream().alloc_zeros(32 * 128)?);
    /// let (q, cache) = (DeviceTensor::new(input.as_view(), queries)?, DeviceTensor::new(input.as_view(), keys)?);
    /// let mut floats = gpu.stream().alloc_zeros(WORKSPACE_LEN)?;
    /// let mut workspace = DeviceTensorMut::new(floats.as_view_mut(), layout!({WORKSPACE_LEN}:1))?;
    /// let y = DeviceTensorMut::new(output.as_view_mut(), queries)?;
    /// Attention::new().workspace(&mut workspace).run(&gpu, y, &q, &cache, &cache)?;
    /// # }
    /// # Ok::<(), layout_nn::Error>(())
    /// ```
    pub fn workspace(mut self, workspace: impl Writable<f32, T> + 'a) -> Self {
        self.options.workspace = Some(Tensor::writing(workspace));
        self
    }

    /// Tiles of `M` queries and `N` keys, for head sizes up to `D`, in place of the library's choice. Each such choice
    /// compiles the kernel's function again in your crate. [`scores`](Self::scores) needs the library's tiles.
    ///
    /// ```
    /// use layout_nn::prelude::*;
    ///
    /// let (x, mut y) = (View::new(&[1.0_f32; 32], layout!(32:1))?, [0.0; 32]);
    /// let attention = Attention::new().tiles::<64, 64, 32>().schedule(Schedule::new().warps(4).stages(2));
    /// attention.run(&Cpu::new(), ViewMut::new(&mut y, x.layout())?, x, x, x)?;
    /// assert!((y[0] - 1.0).abs() < 1e-6);
    /// # Ok::<(), layout_nn::Error>(())
    /// ```
    pub fn tiles<const M: usize, const N: usize, const D: usize>(mut self) -> Self {
        self.options.tile = Some(AttentionTile::of::<M, N, D>());
        self
    }

    /// How a GPU runs the kernel, in place of the library's choice. See [`tiles`](Self::tiles) for an example.
    pub fn schedule(mut self, schedule: Schedule) -> Self {
        self.options.schedule = Some(schedule);
        self
    }

    /// Computes `out`, which has the shape of `q` but for the features of `v`. See [`Attention`] for an example.
    ///
    /// **Refused**, with the outputs untouched, if the shapes disagree, or for a head size that is not from 1 to 256.
    pub fn run<E: Float>(
        self,
        target: &T,
        out: impl Writable<E, T>,
        q: impl Readable<E, T>,
        k: impl Readable<E, T>,
        v: impl Readable<E, T>,
    ) -> Result<(), Error> {
        let operands =
            Operands { out: Tensor::writing(out), q: Tensor::reading(q), k: Tensor::reading(k), v: Tensor::reading(v) };
        call::run(AnyTarget::new(target), operands, self.options)
    }
}
