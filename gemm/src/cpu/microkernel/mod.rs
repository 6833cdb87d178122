//! The innermost loops: BLIS's microkernel, which is `tile.rs`, and the loops that call it for one
//! [strip](strip::Strip).
//!
//! `dots.rs` and `stream.rs` take its place where A has so few rows that reading B is most of the work.

pub(super) mod cover;
pub(super) mod dots;
pub(super) mod load;
pub(super) mod narrow;
mod pattern;
pub(super) mod prefetch;
pub(super) mod stream;
pub(super) mod strip;
mod tile;

use layout_kernel::simd::raw::{Instruction, Scalar, Vectors};
use layout_types::atoms::RegisterTile;
use layout_types::prelude::*;
use layout_types::results::{CeilDiv, Size};

use super::operands::panels::count;

/// The largest MR.
pub(crate) const MAX_HEIGHT: usize = 6;
/// The largest NR, in vectors.
const MAX_WIDTH: usize = 4;
/// A core starts two multiply-adds in a cycle, and each takes four cycles. With fewer accumulators than this, a
/// multiply-add waits for the previous one on the same accumulator.
const ACCUMULATORS_IN_FLIGHT: usize = 8;

/// An instruction, and the MR x NR tile of C that it accumulates in registers.
pub(crate) trait Microkernel: 'static {
    /// The type of the accumulators. The words of A and B are stored as this type too.
    type Word: Scalar + Default;
    type Instruction: Instruction<Self::Word>;
    /// MR: up to 6.
    type Rows: Int;
    /// NR: from 2 to 4 whole vectors.
    type Columns: Int;

    const MR: usize = count::<Self::Rows>();
    const NR: usize = count::<Self::Columns>();
}

/// The instruction set of a microkernel.
pub(crate) type SimdOf<K> = <<K as Microkernel>::Instruction as Instruction<<K as Microkernel>::Word>>::Simd;
type Lanes<K> = <SimdOf<K> as Vectors<<K as Microkernel>::Word>>::Lanes;
/// One step of a microkernel, as an MMA atom whose threads are a vector's lanes. Its layouts say which element of A, B
/// and C each register holds.
pub(crate) type Atom<K> = RegisterTile<<K as Microkernel>::Rows, <K as Microkernel>::Columns, Lanes<K>>;
/// NR, in vectors.
type FullWidth<K> = Size<CeilDiv<<K as Microkernel>::Columns, Lanes<K>>>;

/// Whether elements of type `B` are the microkernel's words, and not narrower ones that are widened as they are loaded.
const fn is_word<K: Microkernel, B>() -> bool {
    size_of::<B>() == size_of::<K::Word>()
}
