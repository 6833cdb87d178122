//! Applies an [`Elementwise`] function to a caller's matrices. It needs no memory but the stack.

use std::mem::MaybeUninit;

use super::chain::Job;
use super::layer;
use super::tile::Tile;
use crate::cpu::CacheLine;
use crate::cpu::plan::{Elementwise, Interpreted, MAX_CHUNK, Way};
use crate::simd::Present;
use crate::tile::ScalarFunction;

/// Most functions need no more than these, which suit a small stack.
const FEW_TEMPORARIES: usize = 16;
const FEW_TILES: usize = 96;
/// The stack has room for a function of so many arguments. One with more may panic.
const MOST_ARGUMENTS: usize = 8;
/// One for each value of the function.
const MOST_TEMPORARIES: usize = ScalarFunction::MAX_OPERATIONS + MOST_ARGUMENTS;
/// An argument or a constant has a tile of its own, besides any temporary.
const MOST_TILES: usize = 2 * MOST_TEMPORARIES;

/// The memory of one temporary.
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
                Way::Interpreted(code) if code.is_small() => {
                    code.run::<FEW_TILES, FEW_TEMPORARIES>(isa, extents, arguments)
                }
                Way::Interpreted(code) => code.run::<MOST_TILES, MOST_TEMPORARIES>(isa, extents, arguments),
            }
        }
    }
}

impl Interpreted {
    /// Whether it fits [`FEW_TILES`] and [`FEW_TEMPORARIES`].
    #[inline]
    fn is_small(&self) -> bool {
        self.temporaries <= FEW_TEMPORARIES
            && self.column_strides.len() + self.constants.len() + self.temporaries <= FEW_TILES
    }

    /// # Safety
    ///
    /// As for [`Elementwise::apply`].
    #[inline(never)]
    unsafe fn run<const TILES: usize, const TEMPORARIES: usize>(
        &self,
        isa: Present,
        extents: [usize; 2],
        arguments: &[Rows],
    ) {
        let mut memory = [const { MaybeUninit::<Chunk>::uninit() }; TEMPORARIES];
        let mut tiles = [const { MaybeUninit::<Tile>::uninit() }; TILES];
        let mut count = 0;
        let mut push = |tile: Tile| {
            tiles[count].write(tile);
            count += 1;
        };
        for (rows, &stride) in arguments.iter().zip(&self.column_strides) {
            push(Tile { start: rows.first, strides: [rows.pitch, stride] });
        }
        self.constants.iter().for_each(|constant| push(Tile::repeating(constant)));
        for chunk in &mut memory[..self.temporaries] {
            push(Tile { start: chunk.as_mut_ptr().cast(), strides: [0; 2] });
        }
        // SAFETY: the caller's promise. So many tiles are written, and a chain saves a temporary before it loads it.
        unsafe {
            let tiles = std::slice::from_raw_parts(tiles.as_ptr().cast::<Tile>(), count);
            Job::new(&self.chain, tiles, extents, false).run(isa);
        }
    }
}
