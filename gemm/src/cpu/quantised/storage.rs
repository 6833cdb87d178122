//! The memory of quantised weights, in the layouts of [`format`](super::format).

#![allow(unsafe_code)]

use layout_kernel::Element;
use layout_kernel::cpu::{CacheLine, OutOfMemory, elements, make_room};
use layout_types::prelude::*;

use super::column::Column;
use super::format::{
    BLOCK_DEPTH, Block, Bytes, Nibbles, PANEL_WIDTH, ScalesLayout, WeightsLayout, scales_layout, weights_layout,
    words_per_block,
};
use super::scheme::{Bits, Quantisation};
use crate::{Error, f16};

/// Every scale is finite. Those of the columns past N are 0, and the rows past K meet only zeros of A.
#[derive(Clone)]
pub(super) struct Storage {
    pub(super) k: usize,
    pub(super) n: usize,
    pub(super) quantisation: Quantisation,
    words: Vec<CacheLine>,
    words_layout: WeightsLayout,
    scales: Vec<CacheLine>,
    scales_layout: ScalesLayout,
}

/// One micro-panel of the weights. It does not hold their borrow.
#[derive(Clone, Copy)]
pub(super) struct Panel {
    pub(super) words: *const i32,
    pub(super) words_layout: WeightsLayout,
    pub(super) scales: *const u8,
    pub(super) scales_layout: ScalesLayout,
    pub(super) has_f16_scales: bool,
    pub(super) blocks_per_group: usize,
}

fn zeros(factors: [usize; 3]) -> Result<Vec<CacheLine>, OutOfMemory> {
    let count = factors.into_iter().fold(1, usize::saturating_mul).div_ceil(size_of::<CacheLine>());
    let mut lines = Vec::new();
    make_room(&mut lines, count)?;
    lines.resize(count, CacheLine::ZEROS);
    Ok(lines)
}

fn read<T: Element>(lines: &[CacheLine]) -> &[T] {
    // SAFETY: a line is initialised bytes and is aligned for every element, of which any bits are a value.
    unsafe { std::slice::from_raw_parts(lines.as_ptr().cast(), size_of_val(lines) / size_of::<T>()) }
}

impl Storage {
    /// Weights that are all 0.
    pub(super) fn new(k: usize, n: usize, quantisation: Quantisation) -> Result<Self, Error> {
        quantisation.check()?;
        // The other extent of an empty matrix may be so large that a stride would overflow.
        let [depth, width] = if k == 0 || n == 0 { [0, 0] } else { [k, n] };
        let (panels, groups) = (width.div_ceil(PANEL_WIDTH), quantisation.groups(depth));
        let refusal = |_| Error::Unsupported(format!("there is no memory to quantise a {k}x{n} matrix"));
        let block_bytes = words_per_block(quantisation.bits) * size_of::<i32>();
        let words = zeros([block_bytes, depth.div_ceil(BLOCK_DEPTH), panels]).map_err(refusal)?;
        let scales = zeros([PANEL_WIDTH * quantisation.scale_bytes(), groups, panels]).map_err(refusal)?;
        let words_layout = weights_layout(quantisation.bits, depth, width);
        Ok(Self { k, n, quantisation, words, words_layout, scales, scales_layout: scales_layout(groups, width) })
    }

    pub(super) fn size_in_bytes(&self) -> usize {
        size_of_val(&self.words[..]) + size_of_val(&self.scales[..])
    }

    pub(super) fn panel(&self, panel: usize) -> Panel {
        let first_scale = self.scales_layout.at((0, 0, panel)) as usize * self.quantisation.scale_bytes();
        Panel {
            words: read::<i32>(&self.words)[self.words_layout.at((0, 0, panel)) as usize..].as_ptr(),
            words_layout: self.words_layout,
            scales: read::<u8>(&self.scales)[first_scale..].as_ptr(),
            scales_layout: self.scales_layout,
            has_f16_scales: self.quantisation.has_f16_scales,
            blocks_per_group: self.quantisation.group_len(self.k) / BLOCK_DEPTH,
        }
    }

    /// Stores a column that the quantisation holds exactly.
    pub(super) fn set(&mut self, index: usize, column: &Column) {
        match self.quantisation.bits {
            Bits::Four => self.set_integers::<Nibbles>(index, &column.integers),
            Bits::Eight => self.set_integers::<Bytes>(index, &column.integers),
        }
        for (group, &scale) in column.scales.iter().enumerate() {
            let offset = self.scale_offset(group, index);
            if self.quantisation.has_f16_scales {
                elements(&mut self.scales)[offset] = f16::from_f32(scale);
            } else {
                elements(&mut self.scales)[offset] = scale;
            }
        }
    }

    pub(super) fn get(&self, index: usize, column: &mut Column) {
        match self.quantisation.bits {
            Bits::Four => self.get_integers::<Nibbles>(index, &mut column.integers),
            Bits::Eight => self.get_integers::<Bytes>(index, &mut column.integers),
        }
        for (group, scale) in column.scales.iter_mut().enumerate() {
            let offset = self.scale_offset(group, index);
            let is_f16 = self.quantisation.has_f16_scales;
            *scale = if is_f16 { read::<f16>(&self.scales)[offset].to_f32() } else { read(&self.scales)[offset] };
        }
    }

    fn scale_offset(&self, group: usize, column: usize) -> usize {
        self.scales_layout.at((column % PANEL_WIDTH, group, column / PANEL_WIDTH)) as usize
    }

    fn block_offset(&self, block: usize, column: usize) -> usize {
        self.words_layout.at((0, block, column / PANEL_WIDTH)) as usize
    }

    fn set_integers<B: Block>(&mut self, column: usize, integers: &[i32]) {
        for (block, integers) in integers.chunks(BLOCK_DEPTH).enumerate() {
            let start = self.block_offset(block, column);
            let words = &mut elements::<i32>(&mut self.words)[start..];
            for (word, integers) in integers.chunks(B::WEIGHTS_PER_WORD).enumerate() {
                let field = |k: usize| integers.get(k).map_or(0, |x| (x + B::BITS.offset()) << B::place(k, 0).shift);
                let place = B::place(word * B::WEIGHTS_PER_WORD, column % PANEL_WIDTH);
                words[place.word] = (0..B::WEIGHTS_PER_WORD).fold(0, |bits, k| bits | field(k));
            }
        }
    }

    fn get_integers<B: Block>(&self, column: usize, integers: &mut [i32]) {
        let mask = (1 << B::BITS as u32) - 1;
        for (block, integers) in integers.chunks_mut(BLOCK_DEPTH).enumerate() {
            let words = &read::<i32>(&self.words)[self.block_offset(block, column)..];
            for (k, integer) in integers.iter_mut().enumerate() {
                let place = B::place(k, column % PANEL_WIDTH);
                *integer = (words[place.word] >> place.shift & mask) - B::BITS.offset();
            }
        }
    }
}
