//! Vectors. A value of an instruction set's type proves that the CPU has it.

mod portable;
#[cfg(target_arch = "x86_64")]
mod x86;

use std::cell::Cell;
use std::ops::{Add, Mul};
use std::thread::LocalKey;

use layout_types::Int;

#[cfg(test)]
pub(super) use portable::Lanes;
pub(super) use portable::Portable;
#[cfg(target_arch = "x86_64")]
pub(super) use x86::{Avx2, Avx512};

/// In bytes.
pub(super) const CACHE_LINE: usize = 64;

/// An element type.
pub(super) trait Scalar: Copy + PartialEq + Add<Output = Self> + Mul<Output = Self> + 'static {
    const ZERO: Self;
    const ONE: Self;

    fn from_f64(value: f64) -> Self;
    /// Where a thread keeps its packing memory between products.
    fn spare() -> &'static LocalKey<Cell<Vec<Self>>>;
}

macro_rules! scalars {
    ($($type:ty),*) => {$(
        impl Scalar for $type {
            const ZERO: Self = 0.0;
            const ONE: Self = 1.0;

            fn from_f64(value: f64) -> Self {
                value as Self
            }

            fn spare() -> &'static LocalKey<Cell<Vec<Self>>> {
                thread_local!(static SPARE: Cell<Vec<$type>> = const { Cell::new(Vec::new()) });
                &SPARE
            }
        }
    )*};
}

scalars!(f32, f64);

/// Vectors of `T` in one instruction set.
pub(super) trait Simd<T>: Copy {
    type Lanes: Int;
    /// A vector in a register.
    type Vector: Copy;
    /// A vector in memory: `[T; Lanes]`.
    type Array;

    /// Runs `work` where the instruction set is enabled. `work` must be inlined, with all that it calls.
    fn enable(self, work: impl FnOnce());
    fn arrays(scalars: &[T]) -> &[Self::Array];
    fn arrays_mut(scalars: &mut [T]) -> &mut [Self::Array];

    fn splat(self, value: T) -> Self::Vector;
    fn load(self, from: &Self::Array) -> Self::Vector;
    fn store(self, to: &mut Self::Array, vector: Self::Vector);
    fn mul(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// `a * b + c`.
    fn mul_add(self, a: Self::Vector, b: Self::Vector, c: Self::Vector) -> Self::Vector;

    /// Asks for an element's cache line.
    #[inline(always)]
    fn prefetch(self, _: *const T) {}
}

/// The members of `Simd` that follow from the number of lanes.
macro_rules! lanes {
    ($scalar:ty, $lanes:literal) => {
        type Lanes = layout_types::Layout!($lanes);
        type Array = [$scalar; $lanes];

        #[inline(always)]
        fn arrays(scalars: &[$scalar]) -> &[Self::Array] {
            scalars.as_chunks().0
        }

        #[inline(always)]
        fn arrays_mut(scalars: &mut [$scalar]) -> &mut [Self::Array] {
            scalars.as_chunks_mut().0
        }
    };
}

use lanes;
