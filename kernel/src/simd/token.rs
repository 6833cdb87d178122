//! The value that stands for an instruction set, and makes vectors.

#![expect(private_bounds, reason = "a private supertrait seals a trait and hides its items")]

use core::fmt::Debug;

use layout_types::{Layout, View, ViewMut};

use super::mma::{checks, cover};
use super::raw::{self, Complete, MAX_LANES, Simd as _, Vectors, Width};
use super::{Lane, Lane32, Load, Mask, Present, Store, Vector, inlining, memory};
use crate::Isa;

/// An instruction set. A value proves that the CPU has it, and takes no space. [`dispatch!`](super::dispatch) gives
/// one. This trait is sealed.
///
/// ```
/// use layout_kernel::simd::{Simd, dispatch};
///
/// #[inline(always)]
/// fn dot<S: Simd>(simd: S, a: &[f32], b: &[f32]) -> f32 {
///     let mut sums = simd.splat(0.0);
///     for (a, b) in a.chunks(S::LANES).zip(b.chunks(S::LANES)) {
///         sums = simd.load_partial(a).mul_add(simd.load_partial(b), sums);
///     }
///     sums.reduce_sum()
/// }
/// assert_eq!(dispatch!(|simd| dot(simd, &[2.0; 21], &[3.0; 21])), 126.0);
/// ```
pub trait Simd: SealedSimd + Copy + Debug + Send + Sync + 'static {
    /// Which one it is. The extensions of AVX-512 are all [`Isa::Avx512`].
    const ISA: Isa = Raw::<Self>::ISA;
    /// The lanes in a vector of `f32` or `i32`: 16 with AVX-512, 8 with AVX2, and otherwise 4. A vector of `f64` has
    /// half as many.
    const LANES: usize = Vector::<f32, Self>::LANES;
    /// How many vectors fit in the CPU's registers.
    const REGISTERS: usize = Raw::<Self>::REGISTERS;
    /// Whether [`Vector::mul_add`] rounds once. Only the portable one may round twice.
    const FUSED: bool = Raw::<Self>::FUSED;

    /// [`LANES`](Self::LANES), for where the type has no name.
    #[inline(always)]
    fn lanes(self) -> usize {
        Self::LANES
    }

    /// Runs `work` with the instruction set enabled. Wrap in it the body of a function that should not be inlined, or of
    /// a closure that another thread runs.
    ///
    /// ```
    /// # use layout_kernel::simd::{Simd, dispatch};
    /// #[inline(never)]
    /// fn double(simd: impl Simd, values: &mut [i32]) {
    ///     simd.enable(|| (simd.load_partial(values) * 2).store_partial(values))
    /// }
    /// let mut values = [1, 2, 3];
    /// dispatch!(|simd| double(simd, &mut values));
    /// assert_eq!(values, [2, 4, 6]);
    /// ```
    #[inline(always)]
    fn enable<R>(self, work: impl FnOnce() -> R) -> R {
        self.proof().enable(work)
    }

    /// `value` in every lane.
    ///
    /// ```
    /// # use layout_kernel::simd::dispatch;
    /// assert_eq!(dispatch!(|simd| simd.splat(7).lane(3)), 7);
    /// ```
    #[inline(always)]
    #[track_caller]
    fn splat<T: Lane>(self, value: T) -> Vector<T, Self> {
        Vector::new(self, T::within(self.raw()).splat(value))
    }

    /// The number of each lane: 0, 1, 2 and so on.
    ///
    /// ```
    /// # use layout_kernel::simd::dispatch;
    /// assert_eq!(dispatch!(|simd| simd.iota().lane(3)), 3);
    /// ```
    #[inline(always)]
    fn iota(self) -> Vector<i32, Self> {
        const NUMBERS: [i32; MAX_LANES] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15];
        self.load(&NUMBERS)
    }

    /// The vector of `element(0)`, `element(1)` and so on. This is how to gather.
    ///
    /// ```
    /// # use layout_kernel::simd::dispatch;
    /// let table = [10, 20, 30];
    /// assert_eq!(dispatch!(|simd| simd.gather(|lane| table[lane % 3]).lane(3)), 10);
    /// ```
    #[inline(always)]
    fn gather<T: Lane>(self, element: impl FnMut(usize) -> T) -> Vector<T, Self> {
        Vector::new(self, T::within(self.proof()).gather(element))
    }

    /// The mask of the first `count` lanes, or of all if there are no more than that.
    ///
    /// ```
    /// # use layout_kernel::simd::dispatch;
    /// assert_eq!(dispatch!(|simd| simd.first_lanes(3).to_bits()), 0b111);
    /// ```
    #[inline(always)]
    #[track_caller]
    fn first_lanes(self, count: usize) -> Mask<Self> {
        self.iota().lt(count.min(Self::LANES) as i32)
    }

    /// A vector from the start of a slice, converted as [`Load`] says. It panics if the slice is shorter than a vector.
    ///
    /// ```
    /// # use layout_kernel::simd::dispatch;
    /// assert_eq!(dispatch!(|simd| simd.load(&[200_u8; 16]).lane(0)), 200_i32);
    /// ```
    #[inline(always)]
    #[track_caller]
    fn load<E: Load>(self, from: &[E]) -> Vector<E::Lane, Self> {
        memory::load(self, from)
    }

    /// [`load`](Self::load) for a slice of any length. The lanes past its end are 0.
    ///
    /// ```
    /// # use layout_kernel::simd::dispatch;
    /// assert_eq!(dispatch!(|simd| simd.load_partial(&[5, 6]).reduce_sum()), 11);
    /// ```
    #[inline(always)]
    #[track_caller]
    fn load_partial<E: Load>(self, from: &[E]) -> Vector<E::Lane, Self> {
        if from.len() >= Vector::<E::Lane, Self>::LANES { self.load(from) } else { memory::load_short(self, from) }
    }

    /// [`load`](Self::load) for a slice of any length. The lanes past its end are `fill`.
    ///
    /// ```
    /// # use layout_kernel::simd::dispatch;
    /// assert_eq!(dispatch!(|simd| simd.load_or(&[5, 6], i32::MAX).reduce_min()), 5);
    /// ```
    #[inline(always)]
    #[track_caller]
    fn load_or<E: Load<Lane: Lane32>>(self, from: &[E], fill: E::Lane) -> Vector<E::Lane, Self> {
        if from.len() >= Self::LANES {
            self.load(from)
        } else {
            self.first_lanes(from.len()).select(memory::load_short(self, from), fill)
        }
    }

    /// Replaces the elements of a slice of any length by `function` of them, a vector at a time. The last vector is
    /// filled up with zeros. It enables the instruction set itself, so its caller need not be inlined.
    ///
    /// ```
    /// # use layout_kernel::simd::dispatch;
    /// let mut values = [4.0_f32; 19];
    /// dispatch!(|simd| simd.map_in_place(&mut values, |x| x.sqrt() + 1.0));
    /// assert_eq!(values, [3.0; 19]);
    /// ```
    #[inline(always)]
    fn map_in_place<E: Store>(
        self,
        values: &mut [E],
        mut function: impl FnMut(Vector<E::Lane, Self>) -> Vector<E::Lane, Self>,
    ) {
        // The compiler inlines a closure of any size if it has only one call, which is this one.
        #[inline(always)]
        fn apply<V>(simd: impl Simd, function: &mut impl FnMut(V) -> V, vector: V) -> V {
            inlining::enable(
                simd,
                #[inline(always)]
                move || function(vector),
            )
        }
        inlining::enable(
            self,
            #[inline(always)]
            move || {
                let mut pieces = values.chunks_exact_mut(Vector::<E::Lane, Self>::LANES);
                for piece in &mut pieces {
                    apply(self, &mut function, self.load(piece)).store(piece);
                }
                let rest = pieces.into_remainder();
                if !rest.is_empty() {
                    apply(self, &mut function, self.load_partial(rest)).store_partial(rest);
                }
            },
        );
    }

    /// Transposes a square: lane `j` of vector `i` becomes lane `i` of vector `j`. It panics unless there are as many
    /// vectors as lanes.
    ///
    /// ```
    /// # use layout_kernel::simd::dispatch;
    /// dispatch!(|simd| {
    ///     let square = &mut [simd.iota(); 16][..simd.lanes()];
    ///     simd.transpose(square);
    ///     assert!(square[3].eq(3).all());
    /// });
    /// ```
    #[inline(always)]
    #[track_caller]
    #[allow(clippy::needless_range_loop)]
    fn transpose<T: Lane>(self, square: &mut [Vector<T, Self>]) {
        let lanes = Vector::<T, Self>::LANES;
        assert!(square.len() == lanes, "a square has {lanes} vectors, not {}", square.len());
        let mut rows = [square[0].raw; MAX_LANES];
        for row in 0..lanes {
            rows[row] = square[row].raw;
        }
        T::within(self.raw()).transpose(&mut rows);
        for row in 0..lanes {
            square[row].raw = rows[row];
        }
    }

    /// `C += A * Bᵀ`, where A is (M,K), B is (N,K) and C is (M,N). It covers C with `RegisterTile` atoms of the size that
    /// suits the instruction set. It enables that instruction set itself, so its caller need not be inlined.
    ///
    /// The extents of C must be static. K and all strides may be run-time integers. Static extents that disagree fail the
    /// build, and others panic.
    ///
    /// Vectors run along the mode in which C is contiguous. For full speed, the operand that has that mode is contiguous
    /// in it too, or in panels of 16 elements. Any other layout is read one element at a time.
    ///
    /// ```
    /// use layout_kernel::simd::dispatch;
    /// use layout_types::prelude::*;
    ///
    /// let a = View::new(&[1.0_f32, 2.0, 3.0, 4.0], layout!((2, 2):(2, 1)))?;
    /// let b = Fragment::new(layout!((16, 2):(1, 16)), 10.0);
    /// let mut c = Fragment::new(layout!((2, 16):(16, 1)), 0.5);
    /// dispatch!(|simd| simd.mma(a, b.view(), c.view_mut()));
    /// assert_eq!([c[(0, 0)], c[(1, 15)]], [30.5, 70.5]);
    /// # Ok::<(), layout_types::Error>(())
    /// ```
    ///
    /// ```compile_fail,E0080
    /// # use layout_kernel::simd::dispatch;
    /// # use layout_types::prelude::*;
    /// let (a, mut c) = (Fragment::new(layout!((2, 3):(3, 1)), 0_f32), Fragment::new(layout!((2, 3):(3, 1)), 0.0));
    /// dispatch!(|simd| simd.mma(a.view(), a.view(), c.view_mut())); // N is 2 in B but 3 in C
    /// ```
    #[inline(always)]
    #[track_caller]
    fn mma<T: Lane, A: Layout, B: Layout, C: Layout>(self, a: View<'_, T, A>, b: View<'_, T, B>, c: ViewMut<'_, T, C>) {
        check_mma_at_build!(checks::check_mma::<A, B, C>());
        if const { checks::can_instantiate::<A, B, C>() } {
            cover::multiply(Present::of(self), a, b, c, cover::Add);
        }
    }
}

pub(super) trait SealedSimd: Copy {
    type Raw: Complete;

    fn proof(self) -> Self::Raw;

    /// The proof, for an operation that is slow unless it is inlined where the instruction set is enabled.
    #[inline(always)]
    #[track_caller]
    fn raw(self) -> Self::Raw {
        inlining::check(self.proof());
        self.proof()
    }
}

pub(super) type Raw<S> = <S as SealedSimd>::Raw;
pub(super) type RawMask<S> = <Raw<S> as Complete>::Mask;

/// The one implementation of [`Simd`]. It keeps the raw traits' methods apart from the safe ones of the same names.
#[derive(Clone, Copy, Debug)]
pub struct Token<R: raw::Simd>(pub(super) R);

impl<R: Complete> Simd for Token<R> {}

impl<R: Complete> SealedSimd for Token<R> {
    type Raw = R;

    #[inline(always)]
    fn proof(self) -> R {
        self.0
    }
}
