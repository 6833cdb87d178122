//! Applies an [`Elementwise`] function to a caller's matrices. It needs no memory but the stack.

use std::mem::MaybeUninit;

use super::chain::Job;
use super::frame::word;
use super::layer;
use super::tile::Tile;
use crate::cpu::CacheLine;
use crate::cpu::plan::{Elementwise, Interpreted, MAX_CHUNK, Way};
use crate::simd::Present;
use crate::tile::ScalarFunction;

/// Most functions have no more arguments, constants and temporaries than this.
const FEW_VALUES: usize = 32;
/// An operation or an argument needs at most one temporary, and a function has few arguments.
const MOST_VALUES: usize = ScalarFunction::MAX_OPERATIONS + FEW_VALUES;

/// The memory of one temporary, or in its first word of one constant.
type Chunk = [CacheLine; MAX_CHUNK * size_of::<f32>() / size_of::<CacheLine>()];

/// The rows of one argument.
#[derive(Clone, Copy)]
pub struct Rows {
    pub first: *mut u8,
    /// The bytes from one row to the next.
    pub pitch: isize,
}

impl Rows {
    #[inline(always)]
    pub(super) fn skip_row(&mut self) {
        self.first = self.first.wrapping_offset(self.pitch);
    }
}

impl Elementwise {
    /// Replaces each element of the first argument, which has these rows and columns, by the function's result.
    ///
    /// # Safety
    ///
    /// There must be an entry for each argument. One that the function reads must have that many rows, in the form that this
    /// was compiled for. The first must be writable, and overlap no other.
    #[inline]
    pub unsafe fn apply(&self, isa: Present, extents: [usize; 2], arguments: &[Rows]) {
        // SAFETY: the caller's promise.
        unsafe {
            match &self.0 {
                Way::Layer(each) => layer::run(isa, each, extents, arguments),
                Way::Interpreted(code) if code.values() <= FEW_VALUES => {
                    code.run::<FEW_VALUES>(isa, extents, arguments)
                }
                Way::Interpreted(code) => code.run::<MOST_VALUES>(isa, extents, arguments),
            }
        }
    }
}

impl Interpreted {
    #[inline]
    fn values(&self) -> usize {
        self.column_strides.len() + self.constants.len() + self.temporaries
    }

    /// # Safety
    ///
    /// As for [`Elementwise::apply`].
    #[inline(never)]
    unsafe fn run<const VALUES: usize>(&self, isa: Present, extents: [usize; 2], arguments: &[Rows]) {
        let mut memory = [const { MaybeUninit::<Chunk>::uninit() }; VALUES];
        let mut tiles = [const { MaybeUninit::<Tile>::uninit() }; VALUES];
        let count = self.values();
        let (given, own) = tiles[..count].split_at_mut(self.column_strides.len());
        for ((tile, rows), &stride) in given.iter_mut().zip(arguments).zip(&self.column_strides) {
            tile.write(Tile { start: rows.first, strides: [rows.pitch, stride] });
        }
        for (number, (tile, chunk)) in own.iter_mut().zip(&mut memory).enumerate() {
            let start = chunk.as_mut_ptr().cast::<u32>();
            if let Some(&(bits, ty)) = self.constants.get(number) {
                // SAFETY: a chunk has room for a word.
                unsafe { start.write(word(bits, ty)) };
            }
            tile.write(Tile { start: start.cast(), strides: [0; 2] });
        }
        // SAFETY: the caller's promise. All those tiles are written, and a chain saves a temporary before it loads it.
        unsafe {
            let tiles = std::slice::from_raw_parts(tiles.as_ptr().cast::<Tile>(), count);
            Job::new(&self.chain, tiles, extents, false).run(isa);
        }
    }
}
