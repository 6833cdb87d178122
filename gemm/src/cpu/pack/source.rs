//! The block of an operand that is to be packed.

use std::ops::Range;

use layout_types::DynSwizzle;

use super::offsets::{Offsets, Tables};
use crate::cpu::operands::matrix::Strides;
use crate::cpu::operands::operand::{Axes, Operand};

/// The elements at `origin + swizzle(offset + width(i) + depth(p))`. The width is M for A and N for B.
#[derive(Clone, Copy)]
pub(crate) struct Source<'a> {
    pub(super) origin: *const u8,
    pub(super) swizzle: DynSwizzle,
    pub(super) offset: i64,
    pub(super) width: Offsets<'a>,
    pub(super) depth: Offsets<'a>,
}

/// A block of one matrix of a batch, in elements.
#[derive(Clone, PartialEq)]
pub(crate) struct Block {
    pub(crate) width: Range<usize>,
    pub(crate) depth: Range<usize>,
    pub(crate) batch: usize,
}

impl<'a> Source<'a> {
    /// `axes` are those of `operand`.
    pub(crate) fn new(operand: &Operand, axes: Axes<'_>, block: Block, tables: &'a mut Tables) -> Self {
        Self {
            origin: operand.origin,
            swizzle: operand.swizzle,
            offset: operand.offset + operand.batch.offset(block.batch),
            width: Offsets::new(axes.width, block.width, &mut tables.width),
            depth: Offsets::new(axes.depth, block.depth, &mut tables.depth),
        }
    }

    /// All of a flat B, which is `k` x `n`.
    #[inline]
    pub(crate) fn flat_b(origin: *const u8, k: usize, n: usize, strides: Strides) -> Self {
        let width = Offsets::flat(n, strides.column);
        let depth = Offsets::flat(k, strides.row);
        Self { origin, swizzle: DynSwizzle::NONE, offset: 0, width, depth }
    }
}
