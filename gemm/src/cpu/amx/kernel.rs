//! The functions for one pair of element types, on the hardware or on its model.

use layout_kernel::Dtype;
use layout_kernel::simd::raw::amx::{Amx, Configuration, ForUnit, Grid, Inputs, TILE_ROWS, TILE_WORDS};
use layout_kernel::simd::raw::{Simd, Vectors};
use layout_types::typenum::{U1, U16, U32};

use super::strip::{self, Strip};
use crate::bf16;
use crate::cpu::kernels::choice::Accumulator;
use crate::cpu::kernels::epilogue::{self, Finish};
use crate::cpu::operands::problem::InputTypes;
use crate::cpu::pack::format::{Format, Pair, Quad};
use crate::cpu::pack::{PackPadded, pack_padded};

/// A type of accumulators that AMX has. A word of A or B is stored in it too.
pub(crate) trait Word: Accumulator {
    type Format: Format<Self>;
}

impl Word for f32 {
    type Format = Pair<bf16>;
}

impl Word for i32 {
    type Format = Quad<false>;
}

/// Its functions may only be called if the process may use the [`Amx`] that it was made for.
#[derive(Clone, Copy)]
pub(crate) struct Kernel<T: 'static> {
    pub(super) inputs: Inputs,
    pub(super) configure: unsafe fn() -> Configuration,
    pub(super) multiply: unsafe fn(&Strip),
    /// Packs A as a row-major matrix.
    pub(super) pack_rows: PackPadded<T>,
    /// Packs A as [compact tiles](Grid::of_compact_tiles), each of which is still to be transposed.
    pub(super) pack_transposed_tiles: PackPadded<T>,
    /// Packs B in micro-panels as wide as a quad.
    pub(crate) pack_panels: PackPadded<T>,
    pub(super) transpose_tiles: unsafe fn(Transpose),
    /// Multiplies each element by a factor.
    pub(super) scale: unsafe fn(&mut [T], T),
    pub(super) finish: Finish<T>,
}

/// Gives the kernel for two element types.
pub(crate) type ChooseKernel<T> = fn(InputTypes) -> Kernel<T>;

/// The kernels of one unit.
#[derive(Debug)]
pub(crate) struct Kernels {
    pub(crate) of_floats: ChooseKernel<f32>,
    pub(crate) of_bytes: ChooseKernel<i32>,
}

impl ForUnit for Kernels {
    fn of<Unit: Amx>(_proof: Unit) -> &'static Self {
        &const { Self { of_floats: Kernel::new::<Unit>, of_bytes: Kernel::new::<Unit> } }
    }
}

impl<T: Word> Kernel<T> {
    fn new<Unit: Amx<Simd: Vectors<T>>>(InputTypes { a, b }: InputTypes) -> Self {
        let of_bytes = Inputs::Bytes { a_is_signed: a == Dtype::I8, b_is_signed: b == Dtype::I8 };
        Self {
            inputs: if T::IS_INTEGER { of_bytes } else { Inputs::Bf16 },
            // SAFETY: the type's promise.
            configure: || Configuration::new(unsafe { Unit::assumed() }),
            multiply: strip::multiply::<Unit>,
            pack_rows: pack_padded::<Unit::Simd, T, T::Format, U1>,
            pack_transposed_tiles: pack_padded::<Unit::Simd, T, T::Format, U16>,
            pack_panels: pack_padded::<Unit::Simd, T, T::Format, U32>,
            transpose_tiles: transpose_tiles::<Unit::Simd>,
            scale: scale::<Unit::Simd, T>,
            finish: epilogue::finish::<Unit::Simd, T>,
        }
    }
}

/// The tiles that cover `rows` x `words` of `from`, to be transposed.
#[derive(Clone, Copy)]
pub(super) struct Transpose {
    pub(super) from: Grid,
    pub(super) rows: usize,
    pub(super) words: usize,
    /// It gets the transpose of the whole matrix. Without it, each tile is transposed where it lies.
    pub(super) to: Option<Grid>,
}

/// # Safety
///
/// The CPU must have the instruction set. The tiles are readable, and where they go is writable.
unsafe fn transpose_tiles<S: Vectors<i32>>(Transpose { from, rows, words, to }: Transpose) {
    // SAFETY: the caller's promise.
    let simd = unsafe { S::assumed() };
    simd.enable(
        #[inline(always)]
        || {
            for down in 0..rows.div_ceil(TILE_ROWS) {
                for across in 0..words.div_ceil(TILE_WORDS) {
                    let tile = from.tile(down, across);
                    // SAFETY: the caller's promise.
                    unsafe { tile.transpose_to(simd, to.map_or(tile, |to| to.tile(across, down))) };
                }
            }
        },
    );
}

/// # Safety
///
/// The CPU must have the instruction set.
unsafe fn scale<S: Simd, T: Word>(values: &mut [T], factor: T) {
    // SAFETY: the caller's promise.
    unsafe { S::assumed() }.enable(
        #[inline(always)]
        || values.iter_mut().for_each(|value| *value = factor.times(*value)),
    );
}
