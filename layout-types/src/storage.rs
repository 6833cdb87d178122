//! Arrays whose length is a type.

#![allow(unsafe_code)]

use crate::type_level::Nat;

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
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Halves<Half, Last>(Half, Half, Last);

// SAFETY: `repr(C)` keeps the order, and arrays of one type need no padding between them.
unsafe impl<T: Copy, Half: Storage<T>, Last: Storage<T>> Storage<T> for Halves<Half, Last> {
    const LEN: usize = 2 * Half::LEN + Last::LEN;

    #[inline(always)]
    fn filled(value: T) -> Self {
        Self(Half::filled(value), Half::filled(value), Last::filled(value))
    }
}
