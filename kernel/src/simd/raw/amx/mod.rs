//! Intel's AMX: eight tile registers, and an instruction that adds the product of two of them to a third.
//!
//! Every tile is configured as 16 rows of 16 words, and a word has 4 bytes. With M, N and K of one instruction:
//!
//! | Tile | A row is | A word is |
//! |---|---|---|
//! | A | one of the 16 indices of M | 2 `bf16` or 4 bytes that follow one another in K |
//! | B | one of the 16 words of K | the same, for one of the 16 indices of N |
//! | C | one of the 16 indices of M | the `f32` or `i32` accumulator of one index of N |
//!
//! A *slab* is the part of K that one instruction takes, which is 16 words.

mod access;
mod grid;
#[cfg(target_arch = "x86_64")]
mod hardware;
mod model;
mod quad;
#[cfg(test)]
mod tests;

use half::bf16;

pub use access::{Access, ForUnit};
pub use grid::{Grid, SLAB_BYTES, TILE_ROWS, TILE_WORDS, Tile, WORD_BYTES};
#[cfg(target_arch = "x86_64")]
pub use hardware::Hardware;
pub use model::Model;
pub use quad::{QUAD_SIDE, TileQuad};

use super::Vectors;

/// The element types of A and of B.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Inputs {
    Bf16,
    Bytes { a_is_signed: bool, b_is_signed: bool },
}

/// The instructions, on the [`Hardware`] or on a [`Model`] of it. The const parameters are the numbers of tile registers.
///
/// # Safety
///
/// A value of the type must prove that the process may use these instructions and those of [`Self::Simd`].
///
/// The methods that name a tile need a [`Configuration`] of this thread that is still in force.
pub unsafe trait Amx: Copy + 'static {
    /// The vectors that pack its operands.
    type Simd: Vectors<f32> + Vectors<i32>;

    /// # Safety
    ///
    /// What a value of the type proves must be true.
    unsafe fn assumed() -> Self;

    /// Calls `work` where [`round_row`](Self::round_row) and the vectors are enabled.
    fn enable<R>(self, work: impl FnOnce() -> R) -> R;

    /// Gives all tiles of this thread their shape, and clears them.
    fn configure(self);
    /// Ends the configuration, after which the system has no tiles to save for this thread.
    fn release(self);

    /// # Safety
    ///
    /// See [`Amx`].
    unsafe fn clear<const TILE: u8>(self);
    /// # Safety
    ///
    /// See [`Amx`]. The tile's memory is readable.
    unsafe fn load<const TILE: u8>(self, from: Tile);
    /// [`load`](Self::load), for memory that should not stay in L1.
    ///
    /// # Safety
    ///
    /// As for that method.
    unsafe fn load_once<const TILE: u8>(self, from: Tile);
    /// # Safety
    ///
    /// See [`Amx`]. The tile's memory is writable.
    unsafe fn store<const TILE: u8>(self, to: Tile);
    /// `C += A * B`.
    ///
    /// # Safety
    ///
    /// See [`Amx`].
    unsafe fn multiply<const C: u8, const A: u8, const B: u8>(self, inputs: Inputs);

    /// Rounds the first `count` of [`QUAD_SIDE`] accumulators to the nearest `bf16`. None of them is subnormal, since the
    /// instruction flushes such sums to zero.
    ///
    /// # Safety
    ///
    /// `from` points to [`QUAD_SIDE`] elements, and `to` to `count`, which is from 1 to that number.
    unsafe fn round_row(self, from: *const f32, to: *mut bf16, count: usize);
}

/// While it lives, this thread's tiles are configured. Code that may use AMX itself, such as a user's closure, ends that:
/// [`renew`](Self::renew) it afterwards.
pub struct Configuration {
    configure: fn(),
    release: fn(),
    /// It belongs to one thread.
    thread: core::marker::PhantomData<*const ()>,
}

impl Configuration {
    /// It takes about 110 ns, with its end.
    pub fn new<Unit: Amx>(unit: Unit) -> Self {
        unit.configure();
        Self {
            // SAFETY: `unit` is the proof.
            configure: || unsafe { Unit::assumed() }.configure(),
            // SAFETY: likewise.
            release: || unsafe { Unit::assumed() }.release(),
            thread: core::marker::PhantomData,
        }
    }

    /// This clears the tiles.
    pub fn renew(&self) {
        (self.configure)();
    }
}

impl Drop for Configuration {
    fn drop(&mut self) {
        (self.release)();
    }
}
