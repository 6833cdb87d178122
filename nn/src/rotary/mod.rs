//! The options of rotary position embeddings.

mod call;
mod kernel;

use std::fmt;
use std::marker::PhantomData;

pub(crate) use call::RotaryTile;
use layout_kernel::erased::{AnyTarget, Tensor};
use layout_kernel::tile::Float;
use layout_kernel::{Error, Readable, Target, Writable};

/// Which features of a head are rotated together, if there are `n` pairs. See [`Rotary`] for an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pairing {
    /// Pair `i` is the features `i` and `i + n`, as in GPT-NeoX and in Hugging Face's Llama.
    Halves,
    /// Pair `i` is the features `2 * i` and `2 * i + 1`, as in GPT-J.
    Interleaved,
}

/// One call of rotary position embeddings on the target `T`: each pair `(a, b)` of a head's features becomes
/// `(a * cos - b * sin, b * cos + a * sin)`.
///
/// Tensors have the modes (batch, head, position, feature), as for [`Attention`](crate::Attention). The arithmetic is in
/// `f32`.
///
/// ```
/// use layout_nn::prelude::*;
///
/// // Position 0 is not turned. At position 1 both pairs are turned by a right angle.
/// let (cpu, table, head) = (Cpu::new(), layout!((2, 2):(2, 1)), layout!(4:1));
/// let (cos, sin) = (View::new(&[1.0_f32, 1.0, 0.0, 0.0], table)?, View::new(&[0.0, 0.0, 1.0, 1.0], table)?);
/// let (mut x, mut y) = ([1.0_f32, 2.0, 3.0, 4.0], [0.0; 4]);
///
/// Rotary::new(Pairing::Halves, cos, sin).start(1).run(&cpu, ViewMut::new(&mut y, head)?, View::new(&x, head)?)?;
/// assert_eq!(y, [-3.0, -4.0, 1.0, 2.0]);
///
/// let positions = View::new(&[1], layout!(1:1))?;
/// Rotary::new(Pairing::Interleaved, cos, sin).positions(positions).run_in_place(&cpu, ViewMut::new(&mut x, head)?)?;
/// assert_eq!(x, [-2.0, 1.0, -4.0, 3.0]);
/// # Ok::<(), layout_nn::Error>(())
/// ```
#[must_use = "nothing is computed until `run`"]
pub struct Rotary<'a, T> {
    options: Options<'a>,
    target: PhantomData<fn(&T)>,
}

#[derive(Debug)]
struct Options<'a> {
    pairing: Pairing,
    cos: Tensor<'a>,
    sin: Tensor<'a>,
    start: usize,
    positions: Option<Tensor<'a>>,
}

impl<T> fmt::Debug for Rotary<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Rotary").field(&self.options).finish()
    }
}

impl<'a, T: Target> Rotary<'a, T> {
    /// The tables have a row for each position and a column for each pair. If a head has more features than those pairs, the
    /// last ones stay as they are. See [`Rotary`] for an example.
    pub fn new<E: Float>(pairing: Pairing, cos: impl Readable<E, T> + 'a, sin: impl Readable<E, T> + 'a) -> Self {
        let (cos, sin) = (Tensor::reading(cos), Tensor::reading(sin));
        Self { options: Options { pairing, cos, sin, start: 0, positions: None }, target: PhantomData }
    }

    /// The row of the tables for each sequence's first token, in place of 0. It replaces [`positions`](Self::positions).
    /// See [`Rotary`] for an example.
    pub fn start(mut self, start: usize) -> Self {
        self.options.start = start;
        self.options.positions = None;
        self
    }

    /// The row of the tables for each token. It broadcasts to (batch, position). A row that is not in the tables reads as
    /// zeros. See [`Rotary`] for an example.
    pub fn positions(mut self, positions: impl Readable<i32, T> + 'a) -> Self {
        self.options.positions = Some(Tensor::reading(positions));
        self
    }

    /// Computes `y`. See [`Rotary`] for an example.
    ///
    /// **Refused**, with `y` untouched, if the shapes disagree or the tables are too short.
    pub fn run<E: Float>(self, target: &T, y: impl Writable<E, T>, x: impl Readable<E, T>) -> Result<(), Error> {
        call::run(AnyTarget::new(target), Tensor::writing(y), Some(Tensor::reading(x)), self.options)
    }

    /// [`run`](Self::run), with the result in place of `x`. See [`Rotary`] for an example.
    pub fn run_in_place<E: Float>(self, target: &T, x: impl Writable<E, T>) -> Result<(), Error> {
        call::run(AnyTarget::new(target), Tensor::writing(x), None, self.options)
    }
}
