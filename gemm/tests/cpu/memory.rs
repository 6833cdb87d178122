//! Memory between guard pages, and an allocator that counts and limits what each thread allocates.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ops::{Deref, DerefMut};

/// The bytes of a guard. No system has larger pages.
const GUARD: usize = 64 << 10;

/// Elements that start or end at a page that cannot be touched. Pages are zeros, and take memory once they are used.
pub struct Guarded<T> {
    mapping: *mut libc::c_void,
    mapped_bytes: usize,
    elements: *mut [T],
}

impl<T: Copy> Guarded<T> {
    pub fn zeros(len: usize, at_end: bool) -> Self {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        let bytes = len * size_of::<T>();
        let usable = bytes.next_multiple_of(GUARD);
        // SAFETY: the new mapping holds both guards and the usable bytes between them.
        unsafe {
            let start = libc::mmap(std::ptr::null_mut(), usable + 2 * GUARD, libc::PROT_NONE, flags, -1, 0);
            assert_ne!(start, libc::MAP_FAILED);
            assert!(len == 0 || libc::mprotect(start.byte_add(GUARD), usable, libc::PROT_READ | libc::PROT_WRITE) == 0);
            let first = start.byte_add(GUARD + if at_end { usable - bytes } else { 0 });
            Self {
                mapping: start,
                mapped_bytes: usable + 2 * GUARD,
                elements: std::ptr::slice_from_raw_parts_mut(first.cast(), len),
            }
        }
    }
}

impl<T> Deref for Guarded<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the elements are numbers in our own mapping.
        unsafe { &*self.elements }
    }
}

impl<T> DerefMut for Guarded<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as above.
        unsafe { &mut *self.elements }
    }
}

impl<T> Drop for Guarded<T> {
    fn drop(&mut self) {
        // SAFETY: nothing borrows the mapping any more.
        unsafe { libc::munmap(self.mapping, self.mapped_bytes) };
    }
}

thread_local!(static ALLOCATED: Cell<usize> = const { Cell::new(0) });

thread_local!(static LARGEST_ALLOWED: Cell<usize> = const { Cell::new(usize::MAX) });

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if layout.size() > LARGEST_ALLOWED.get() {
            return std::ptr::null_mut();
        }
        ALLOCATED.set(ALLOCATED.get() + layout.size());
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// The bytes that this thread allocates during `work`.
pub fn allocated_by(work: impl FnOnce()) -> usize {
    let before = ALLOCATED.get();
    work();
    ALLOCATED.get() - before
}

/// From now on, this thread's allocations fail if they are larger.
pub fn limit_allocations(bytes: usize) {
    LARGEST_ALLOWED.set(bytes);
}
