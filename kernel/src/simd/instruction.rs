//! The instructions that kernels are made of.

use super::{Scalar, Vectors};

/// The instruction that a kernel is made of. Each lane of `a` and `b` is a word of `GROUP` elements, which follow one
/// another in K, and the lane of `sums` gains their products.
pub trait Instruction<T: Scalar>: 'static {
    type Simd: Vectors<T>;
    const GROUP: usize;

    /// A word of A in every lane.
    #[inline(always)]
    fn splat(simd: Self::Simd, word: T) -> Vector<Self, T> {
        simd.splat(word)
    }

    fn apply(simd: Self::Simd, a: Vector<Self, T>, b: Vector<Self, T>, sums: Vector<Self, T>) -> Vector<Self, T>;
}

pub type Vector<I, T> = <<I as Instruction<T>>::Simd as Vectors<T>>::Vector;

/// A multiplication and an addition of floats.
pub struct MulAdd<S>(S);

impl<T: Scalar, S: Vectors<T>> Instruction<T> for MulAdd<S> {
    type Simd = S;
    const GROUP: usize = 1;

    #[inline(always)]
    fn apply(simd: S, a: S::Vector, b: S::Vector, sums: S::Vector) -> S::Vector {
        simd.mul_add(a, b, sums)
    }
}

/// Products of pairs of `i16`, summed in `i32`.
pub struct Pairs<S>(S);
