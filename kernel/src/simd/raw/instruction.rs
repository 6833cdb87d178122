//! The instructions that kernels are made of.

use super::{Scalar, Vectors};

/// The multiply-add that a kernel is made of, with accumulators of `T`.
///
/// What it takes in one lane of `a` or `b` is a word: one float, or several narrower elements that follow one another
/// in K. Each lane of the accumulators gains the dot product of its two words.
pub trait Instruction<T: Scalar>: 'static {
    type Simd: Vectors<T>;
    /// The elements in a word.
    const WORD_LEN: usize;

    /// A word of A in every lane.
    #[inline(always)]
    fn splat(simd: Self::Simd, word: T) -> Vector<Self, T> {
        simd.splat(word)
    }

    fn apply(
        simd: Self::Simd,
        a: Vector<Self, T>,
        b: Vector<Self, T>,
        accumulators: Vector<Self, T>,
    ) -> Vector<Self, T>;
}

/// The vectors of an instruction.
pub type Vector<I, T> = <<I as Instruction<T>>::Simd as Vectors<T>>::Vector;

/// A multiplication and an addition of floats.
pub struct MulAdd<S>(S);

impl<T: Scalar, S: Vectors<T>> Instruction<T> for MulAdd<S> {
    type Simd = S;
    const WORD_LEN: usize = 1;

    #[inline(always)]
    fn apply(simd: S, a: S::Vector, b: S::Vector, accumulators: S::Vector) -> S::Vector {
        simd.mul_add(a, b, accumulators)
    }
}

/// Products of pairs of `i16`, accumulated in `i32`.
pub struct Pairs<S>(S);

/// Products of four signed bytes of `a` and four unsigned bytes of `b`, accumulated in two `i16`, which each gain two of
/// the products. The sums are exact only while they fit: for eight steps, if `b` has four bits and no `a` is -128.
pub struct ShortQuads<S>(S);
