//! Arrays whose length is a type.

#![allow(unsafe_code)]

use core::mem::MaybeUninit;

use crate::type_level::Nat;

/// Up to this many values are written out one by one, so that the optimiser has no loop to unroll first.
const MAX_WRITTEN_OUT: usize = 16;

/// `N` values of `T`. It stands in for `[T; N]`, whose length cannot be computed from a type.
pub type Array<T, N> = <N as Nat>::Array<T>;

/// # Safety
///
/// The type must be laid out as `[T; LEN]`.
pub unsafe trait Storage<T>: Copy {
    const LEN: usize;

    fn filled(value: T) -> Self;

    #[inline(always)]
    fn as_slice(&self) -> &[T] {
        // SAFETY: the trait's contract.
        unsafe { core::slice::from_raw_parts((&raw const *self).cast(), Self::LEN) }
    }

    #[inline(always)]
    fn as_mut_slice(&mut self) -> &mut [T] {
        // SAFETY: the trait's contract.
        unsafe { core::slice::from_raw_parts_mut((&raw mut *self).cast(), Self::LEN) }
    }
}

// SAFETY: it is that array.
unsafe impl<T: Copy, const N: usize> Storage<T> for [T; N] {
    const LEN: usize = N;

    #[inline(always)]
    fn filled(value: T) -> Self {
        [value; N]
    }
}

/// Twice the values of `Half`, and those of `Last`.
///
/// Nothing here may name `Half` twice: inlined, that would double the code at each level, to a statement for each value.
#[derive(Copy)]
#[repr(C)]
pub struct Halves<Half: Copy, Last: Copy>([Half; 2], Last);

impl<Half: Copy, Last: Copy> Clone for Halves<Half, Last> {
    #[inline(always)]
    fn clone(&self) -> Self {
        *self
    }
}

// SAFETY: `repr(C)` keeps the order, and arrays of one type need no padding between them.
unsafe impl<T: Copy, Half: Storage<T>, Last: Storage<T>> Storage<T> for Halves<Half, Last> {
    const LEN: usize = 2 * Half::LEN + Last::LEN;

    #[inline(always)]
    fn filled(value: T) -> Self {
        if const { Self::LEN <= MAX_WRITTEN_OUT } {
            let half = Half::filled(value);
            return Self([half, half], Last::filled(value));
        }
        let mut values = MaybeUninit::<Self>::uninit();
        let first = values.as_mut_ptr().cast::<T>();
        for index in 0..Self::LEN {
            // SAFETY: the trait's contract.
            unsafe { first.add(index).write(value) };
        }
        // SAFETY: each of the `LEN` values has been written.
        unsafe { values.assume_init() }
    }
}
