//! The vector layer: each instruction set's table of intrinsics. A value of an instruction set's type proves that the
//! CPU has it. The parent module is its safe face.

#![allow(unsafe_code)]

#[macro_use]
mod macros;
#[cfg(feature = "std")]
pub mod amx;
#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod complete;
mod instruction;
pub mod maths;
#[cfg(target_arch = "aarch64")]
mod neon;
mod portable;
mod scalar;

use half::{bf16, f16};
use layout_types::Int;

pub use super::mma::checks::static_extents;
pub use super::mma::cover::{Epilogue, multiply};
#[cfg(target_arch = "x86_64")]
pub use avx2::{Avx2, Avx2Half, SmallQuads};
#[cfg(target_arch = "x86_64")]
pub use avx512::{Avx512, Avx512Bf16, Avx512Vnni, Bf16Pairs, Quads};
pub use complete::{Arithmetic, Complete, Width};
pub use instruction::{Instruction, MulAdd, Pairs, ShortQuads, Vector};
#[cfg(target_arch = "aarch64")]
pub use neon::Neon;
pub use portable::Portable;
pub use scalar::{Scalar, widen_bf16, widen_f16};

pub use super::Present;

/// In bytes.
pub const CACHE_LINE: usize = 64;
/// No vector has more lanes than this.
pub const MAX_LANES: usize = 16;

/// An instruction set.
///
/// # Safety
///
/// A value of the type must prove that the CPU has its instructions, and those of [`Self::Floats`].
pub unsafe trait Simd: Copy + 'static {
    /// Whether it multiplies and adds with one rounding.
    const FUSED: bool = true;
    /// Whether [`Vectors::pin`] holds a vector in its register. Without that, tiles are not unrolled.
    const PINS: bool = cfg!(target_arch = "x86_64");
    /// The instruction set that its activations use.
    type Floats: Floats;

    /// # Safety
    ///
    /// The CPU must have the instruction set.
    unsafe fn assumed() -> Self;

    #[inline(always)]
    fn floats(self) -> Self::Floats {
        // SAFETY: it needs none of the CPU's features that `self` does not.
        unsafe { Self::Floats::assumed() }
    }

    /// Calls `work(a, b, c)` where the instruction set is enabled. `work` must be inlined, with all that it calls.
    /// The arguments travel in registers, which a closure's captures would not.
    fn enable_with<A, B, C, R>(self, a: A, b: B, c: C, work: impl FnOnce(A, B, C) -> R) -> R;

    /// [`enable_with`](Self::enable_with), without arguments.
    #[inline(always)]
    fn enable<R>(self, work: impl FnOnce() -> R) -> R {
        self.enable_with(
            (),
            (),
            (),
            #[inline(always)]
            |(), (), ()| work(),
        )
    }
}

/// Vectors of `T` in one instruction set.
///
/// # Safety
///
/// `Vector` must be laid out as `[T; LANES]`, with at most [`MAX_LANES`] lanes.
pub unsafe trait Vectors<T: Scalar>: Simd {
    type Lanes: Int;
    const LANES: usize = Self::Lanes::STATIC.unwrap() as usize;
    type Vector: Copy;

    fn splat(self, value: T) -> Self::Vector;
    fn mul(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// `a * b + c`.
    fn mul_add(self, a: Self::Vector, b: Self::Vector, c: Self::Vector) -> Self::Vector;

    /// # Safety
    ///
    /// `from` must point to `LANES` elements.
    #[inline(always)]
    unsafe fn load(self, from: *const T) -> Self::Vector {
        // SAFETY: the caller's promise.
        unsafe { from.cast::<Self::Vector>().read_unaligned() }
    }

    /// # Safety
    ///
    /// `to` must point to `LANES` elements.
    #[inline(always)]
    unsafe fn store(self, to: *mut T, vector: Self::Vector) {
        // SAFETY: the caller's promise.
        unsafe { to.cast::<Self::Vector>().write_unaligned(vector) }
    }

    /// The first `count` lanes from memory, and zeros.
    ///
    /// # Safety
    ///
    /// `from` must point to `count` elements, which is from 1 to `LANES`.
    #[inline(always)]
    unsafe fn load_first(self, from: *const T, count: usize) -> Self::Vector {
        // SAFETY: the caller's promise.
        self.gather(|lane| if lane < count { unsafe { *from.add(lane) } } else { T::ZERO })
    }

    /// The first `count` lanes from memory, for a multiply-add into accumulators that began as
    /// [`padded_zeros`](Self::padded_zeros). The other lanes of that multiply-add raise no floating-point flag,
    /// whatever the other factor is.
    ///
    /// # Safety
    ///
    /// `from` must point to `count` elements, which is from 1 to `LANES`.
    #[inline(always)]
    unsafe fn load_padded(self, from: *const T, count: usize) -> Self::Vector {
        // SAFETY: the caller's promise.
        self.all_lanes(self.gather(|lane| if lane < count { unsafe { *from.add(lane) } } else { T::PADDING }))
    }

    /// Accumulators that are zero in the first `count` lanes. See [`load_padded`](Self::load_padded).
    ///
    /// # Safety
    ///
    /// `count` is from 1 to `LANES`.
    #[inline(always)]
    unsafe fn padded_zeros(self, _count: usize) -> Self::Vector {
        self.splat(T::ZERO)
    }

    /// # Safety
    ///
    /// `to` must point to `count` elements, which is from 1 to `LANES`.
    #[inline(always)]
    unsafe fn store_first(self, to: *mut T, count: usize, vector: Self::Vector) {
        let lanes = self.lanes(vector);
        // SAFETY: the caller's promise.
        (0..Self::LANES).filter(|&lane| lane < count).for_each(|lane| unsafe { *to.add(lane) = lanes[lane] });
    }

    /// Returns `vector`, and makes the compiler have it in a register at this point of the program. If the compiler may
    /// reorder the multiply-adds of an unrolled tile, it spills accumulators.
    #[inline(always)]
    fn pin(self, vector: Self::Vector) -> Self::Vector {
        vector
    }

    /// Returns `vector`, and makes the compiler compute every lane as written. It ignores floating-point flags, so it
    /// would otherwise put any value into a lane that it knows to be unused.
    #[inline(always)]
    fn all_lanes(self, vector: Self::Vector) -> Self::Vector {
        self.pin(vector)
    }

    /// Transposes the square in the first `LANES` vectors.
    #[inline(always)]
    fn transpose(self, square: &mut [Self::Vector; MAX_LANES]) {
        let rows = *square;
        for (column, vector) in square[..Self::LANES].iter_mut().enumerate() {
            *vector = self.gather(|row| self.lanes(rows[row])[column]);
        }
    }

    /// Takes the vectors as rows of runs of `RUN` lanes, and transposes each square of 2 x 2 runs. `RUN` is a power of two
    /// below `LANES`.
    #[inline(always)]
    fn transpose_runs<const RUN: usize>(self, first: Self::Vector, second: Self::Vector) -> [Self::Vector; 2] {
        let (first, second) = (self.lanes(first), self.lanes(second));
        [
            self.gather(
                #[inline(always)]
                |lane| if lane & RUN == 0 { first[lane] } else { second[lane ^ RUN] },
            ),
            self.gather(
                #[inline(always)]
                |lane| if lane & RUN == 0 { first[lane ^ RUN] } else { second[lane] },
            ),
        ]
    }

    /// The vector whose lanes are the sums of the lanes of the first `LANES` vectors. Each sum first adds lanes that are
    /// half a vector apart, and last those that are neighbours.
    #[inline(always)]
    fn sum_each(self, mut square: [Self::Vector; MAX_LANES]) -> Self::Vector {
        fold::<Self, T, 8>(self, &mut square);
        fold::<Self, T, 4>(self, &mut square);
        fold::<Self, T, 2>(self, &mut square);
        fold::<Self, T, 1>(self, &mut square);
        square[0]
    }

    /// The vector of `element(0)` to `element(LANES - 1)`.
    #[inline(always)]
    fn gather(self, mut element: impl FnMut(usize) -> T) -> Self::Vector {
        let mut lanes = [T::ZERO; MAX_LANES];
        for (lane, value) in lanes[..Self::LANES].iter_mut().enumerate() {
            *value = element(lane);
        }
        // SAFETY: no vector is longer than the array.
        unsafe { self.load(lanes.as_ptr()) }
    }

    /// The lanes as an array, filled up with zeros.
    #[inline(always)]
    fn lanes(self, vector: Self::Vector) -> [T; MAX_LANES] {
        let mut lanes = [T::ZERO; MAX_LANES];
        // SAFETY: no vector is longer than the array.
        unsafe { self.store(lanes.as_mut_ptr(), vector) };
        lanes
    }
}

/// One round of [`Vectors::sum_each`]. It adds lanes that are `DISTANCE` apart, and so makes one vector of two.
#[inline(always)]
fn fold<S: Vectors<T>, T: Scalar, const DISTANCE: usize>(simd: S, square: &mut [S::Vector; MAX_LANES]) {
    if const { DISTANCE < S::LANES } {
        for index in 0..DISTANCE {
            let [lower, upper] = simd.transpose_runs::<DISTANCE>(square[index], square[index + DISTANCE]);
            square[index] = simd.pin(simd.mul_add(simd.splat(T::ONE), lower, upper));
        }
    }
}

/// What activations and 16-bit floats need of vectors of `f32`.
pub trait Floats: Vectors<f32> {
    fn add(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn sub(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn div(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// The greater of the two. If `b` is NaN, so is the result.
    fn max(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// `-|a|`.
    fn negative_abs(self, a: Self::Vector) -> Self::Vector;
    /// Shifts the bits of each lane left by 23, so that the lowest become the exponent.
    fn shift_to_exponent(self, a: Self::Vector) -> Self::Vector;

    /// # Safety
    ///
    /// `from` must point to `LANES` elements.
    #[inline(always)]
    unsafe fn load_f16(self, from: *const f16) -> Self::Vector {
        // SAFETY: the caller's promise.
        self.gather(|lane| widen_f16(unsafe { *from.add(lane) }))
    }

    /// # Safety
    ///
    /// `from` must point to `LANES` elements.
    #[inline(always)]
    unsafe fn load_bf16(self, from: *const bf16) -> Self::Vector {
        // SAFETY: the caller's promise.
        self.gather(|lane| widen_bf16(unsafe { *from.add(lane) }))
    }
}

/// Prefetches a cache line into L1. The address need not be valid. On other CPUs than x86-64 it does nothing.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 CPU has the instruction, and it cannot fault.
    unsafe {
        core::arch::x86_64::_mm_prefetch::<{ core::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    let _ = address;
}

/// [`prefetch`] into L2.
#[inline(always)]
pub fn prefetch_to_l2<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 CPU has the instruction, and it cannot fault.
    unsafe {
        core::arch::x86_64::_mm_prefetch::<{ core::arch::x86_64::_MM_HINT_T1 }>(address.cast());
    }
    let _ = address;
}

/// Returns `value`, and hides from the compiler how it was computed.
///
/// This keeps an offset in a register of its own. If the compiler knew that the rows of a tile are evenly spaced, it
/// would find each by adding to the one before, which takes an instruction for each row in each step.
#[inline(always)]
pub fn opaque(#[allow(unused_mut)] mut value: isize) -> isize {
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    // SAFETY: the assembly is empty.
    unsafe {
        core::arch::asm!("/* {0} */", inout(reg) value, options(pure, nomem, nostack, preserves_flags));
    }
    value
}

/// [`opaque`] for an address.
#[inline(always)]
pub fn opaque_pointer<T>(address: *const T) -> *const T {
    core::ptr::with_exposed_provenance(opaque(address.expose_provenance() as isize) as usize)
}
