//! The memory that a thread works in, which is kept for its next kernel.
//!
//! A thread reserves all that it needs before it writes to an output, so a lack of memory leaves the outputs untouched.

use std::cell::RefCell;
use std::thread::LocalKey;

use crate::simd::raw::CACHE_LINE;
use crate::{Element, Error};

/// The bytes of one cache line, with its alignment. In memory that is made of these, an aligned vector never straddles
/// two.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub struct CacheLine([u8; CACHE_LINE]);

impl CacheLine {
    pub const ZEROS: Self = Self([0; CACHE_LINE]);
}

/// The memory of some cache lines, as elements.
///
/// The bound is not `Pod`, because a supertrait of the public element traits would bring its names into users' code.
#[inline]
#[expect(unsafe_code)]
pub fn elements<T: Element>(lines: &mut [CacheLine]) -> &mut [T] {
    let len = size_of_val(lines) / size_of::<T>();
    // SAFETY: a line is bytes with no padding, and is aligned for every element. An element has no padding either, and
    // any bits are a value of it.
    unsafe { std::slice::from_raw_parts_mut(lines.as_mut_ptr().cast(), len) }
}

/// An allocation failed.
#[derive(Clone, Copy, Debug)]
pub struct OutOfMemory {
    bytes: usize,
}

impl From<OutOfMemory> for Error {
    fn from(OutOfMemory { bytes }: OutOfMemory) -> Self {
        Self::OutOfMemory { bytes }
    }
}

/// Gives `vector` room for `len` elements. If it has to grow, its elements are dropped.
#[inline]
pub fn make_room<T>(vector: &mut Vec<T>, len: usize) -> Result<(), OutOfMemory> {
    if vector.capacity() >= len {
        return Ok(());
    }
    // The old memory is freed first, so that the two are never needed at once.
    *vector = Vec::new();
    vector.try_reserve_exact(len).map_err(|_| OutOfMemory { bytes: len.saturating_mul(size_of::<T>()) })
}

/// Memory for several buffers, each of which starts on a cache line.
#[derive(Default)]
pub struct Buffers(Vec<CacheLine>);

impl Buffers {
    pub const EMPTY: Self = Self(Vec::new());

    /// Makes room for buffers of `T` with these lengths.
    #[inline]
    pub fn reserve<T, const N: usize>(&mut self, lengths: [usize; N]) -> Result<(), OutOfMemory> {
        let count = lengths.map(lines_for::<T>).iter().sum();
        if self.0.len() < count {
            make_room(&mut self.0, count)?;
            self.0.resize(count, CacheLine::ZEROS);
        }
        Ok(())
    }

    /// The buffers that were [reserved](Self::reserve). Each is rounded up to whole cache lines, and is not cleared.
    pub fn split<T: Element, const N: usize>(&mut self, lengths: [usize; N]) -> [&mut [T]; N] {
        let mut rest = &mut self.0[..];
        lengths.map(|len| elements(rest.split_off_mut(..lines_for::<T>(len)).expect("the buffers were reserved")))
    }
}

#[inline]
fn lines_for<T>(len: usize) -> usize {
    (len * size_of::<T>()).div_ceil(CACHE_LINE)
}

/// One kind of kernel's scratch memory, of which each thread keeps its own.
pub trait ThreadScratch: Default + 'static {
    const OF_THIS_THREAD: &'static LocalKey<RefCell<Self>>;

    /// Lends the thread's memory to `work`. If a user's closure starts another kernel within `work`, that kernel gets
    /// new memory. So does a thread that is ending, and has already dropped its own.
    #[inline]
    fn with<R>(mut work: impl FnMut(&mut Self) -> R) -> R {
        let with_kept =
            Self::OF_THIS_THREAD.try_with(|kept| kept.try_borrow_mut().ok().map(|mut scratch| work(&mut scratch)));
        with_kept.ok().flatten().unwrap_or_else(|| with_new(&mut work))
    }
}

#[cold]
fn with_new<S: Default, R>(work: &mut dyn FnMut(&mut S) -> R) -> R {
    work(&mut S::default())
}
