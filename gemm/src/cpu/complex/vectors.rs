//! Vectors of complex numbers: each is two neighbouring lanes of a real vector.

#![allow(unsafe_code)]

use layout_kernel::simd::raw::{MAX_LANES, Simd, Vectors};
use layout_types::results::{CeilDiv, Size};
use layout_types::typenum::U2;

use super::word::{ComplexWord, Real};

/// How many complex numbers are as wide as so many real ones.
pub(super) type Half<Count> = Size<CeilDiv<Count, U2>>;

/// The instruction set `S`, with complex lanes.
#[derive(Clone, Copy)]
pub(super) struct Interleaved<S>(pub(super) S);

// SAFETY: it holds the proof of `S`.
unsafe impl<S: Simd> Simd for Interleaved<S> {
    const FUSED: bool = S::FUSED;
    const PINS: bool = S::PINS;
    type Floats = S::Floats;

    #[inline(always)]
    unsafe fn assumed() -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { S::assumed() })
    }

    #[inline(always)]
    fn enable_with<A, B, C, R>(self, a: A, b: B, c: C, work: impl FnOnce(A, B, C) -> R) -> R {
        self.0.enable_with(a, b, c, work)
    }
}

impl<S> Interleaved<S> {
    /// Replaces each number by `parts(re, im)`, which gives the new real part and the new imaginary part.
    #[inline(always)]
    fn with_parts<T: Real>(self, vector: S::Vector, parts: impl Fn(T, T) -> [T; 2]) -> S::Vector
    where
        S: Vectors<T>,
    {
        let lanes = self.0.lanes(vector);
        // A compiler that saw a negated part would both add and subtract in every lane, which can raise a flag.
        self.0.all_lanes(self.0.gather(
            #[inline(always)]
            |lane| parts(lanes[lane & !1], lanes[lane | 1])[lane & 1],
        ))
    }

    /// Exchanges the two parts of each number.
    #[inline(always)]
    pub(super) fn swap_parts<T: Real>(self, vector: S::Vector) -> S::Vector
    where
        S: Vectors<T>,
    {
        self.with_parts(vector, |re: T, im| [im, re])
    }

    /// `factor * vector + addend`. A real factor takes one instruction, and leaves the two parts apart.
    #[inline(always)]
    pub(super) fn scale_and_add<T: Real>(
        self,
        factor: ComplexWord<T>,
        vector: S::Vector,
        addend: S::Vector,
    ) -> S::Vector
    where
        S: Vectors<T>,
    {
        if factor.is_real() {
            self.0.mul_add(self.0.splat(factor.re), vector, addend)
        } else {
            self.mul_add(self.splat(factor), vector, addend)
        }
    }

    /// The rest of `a * b`, where `partial` has the terms of the real parts of `a`.
    #[inline(always)]
    fn plus_imaginary_terms<T: Real>(self, a: S::Vector, b: S::Vector, partial: S::Vector) -> S::Vector
    where
        S: Vectors<T>,
    {
        self.0.all_lanes(self.0.mul_add(self.with_parts(a, |_, im: T| [-im, im]), self.swap_parts(b), partial))
    }

    /// One round of a transpose, between numbers that are `RUN` real lanes apart.
    #[inline(always)]
    fn transpose_round<T: Real, const RUN: usize>(self, square: &mut [S::Vector; MAX_LANES])
    where
        S: Vectors<T>,
    {
        if const { RUN < S::LANES } {
            let distance = RUN / 2;
            for row in 0..S::LANES / 2 {
                if row & distance == 0 {
                    [square[row], square[row + distance]] =
                        self.0.transpose_runs::<RUN>(square[row], square[row + distance]);
                }
            }
        }
    }
}

// SAFETY: a real vector has an even number of lanes, and a complex word is two parts.
unsafe impl<T: Real, S: Vectors<T>> Vectors<ComplexWord<T>> for Interleaved<S> {
    type Lanes = Half<S::Lanes>;
    type Vector = S::Vector;

    #[inline(always)]
    fn splat(self, value: ComplexWord<T>) -> S::Vector {
        // A compiler that saw equal or constant lanes would compute only the others, in a vector padded with zeros.
        self.0.all_lanes(self.0.gather(
            #[inline(always)]
            |lane| if lane & 1 == 0 { value.re } else { value.im },
        ))
    }

    #[inline(always)]
    fn mul(self, a: S::Vector, b: S::Vector) -> S::Vector {
        self.plus_imaginary_terms(a, b, self.0.mul(self.with_parts(a, |re: T, _| [re, re]), b))
    }

    #[inline(always)]
    fn mul_add(self, a: S::Vector, b: S::Vector, c: S::Vector) -> S::Vector {
        self.plus_imaginary_terms(a, b, self.0.mul_add(self.with_parts(a, |re: T, _| [re, re]), b, c))
    }

    #[inline(always)]
    unsafe fn load_first(self, from: *const ComplexWord<T>, count: usize) -> S::Vector {
        // SAFETY: the caller's promise.
        unsafe { self.0.load_first(from.cast(), 2 * count) }
    }

    #[inline(always)]
    unsafe fn store_first(self, to: *mut ComplexWord<T>, count: usize, vector: S::Vector) {
        // SAFETY: the caller's promise.
        unsafe { self.0.store_first(to.cast(), 2 * count, vector) }
    }

    #[inline(always)]
    fn transpose(self, square: &mut [S::Vector; MAX_LANES]) {
        self.transpose_round::<T, 8>(square);
        self.transpose_round::<T, 4>(square);
        self.transpose_round::<T, 2>(square);
    }
}
