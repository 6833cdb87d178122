//! Memory for the matrices.

use std::ops::{Deref, DerefMut};

/// Elements that start on a cache line, which suits every contestant.
pub struct Aligned<T> {
    buffer: Vec<T>,
    start: usize,
}

impl<T: Copy + Default> Aligned<T> {
    pub fn new(len: usize, elements: impl Iterator<Item = T>) -> Self {
        let mut buffer = Vec::<T>::with_capacity(len + 64);
        let start = buffer.as_ptr().align_offset(64);
        buffer.resize(start, T::default());
        buffer.extend(elements.take(len));
        Self { buffer, start }
    }

    pub fn filled(len: usize, value: T) -> Self {
        Self::new(len, std::iter::repeat(value))
    }
}

impl<T> Deref for Aligned<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.buffer[self.start..]
    }
}

impl<T> DerefMut for Aligned<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.buffer[self.start..]
    }
}
