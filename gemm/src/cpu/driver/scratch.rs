//! The memory that a thread packs into. It grows to the block sizes at most, and is kept for the next product.

use std::cell::RefCell;
use std::thread::LocalKey;

use layout_kernel::cpu::{Buffers, ThreadScratch};

use crate::cpu::pack::offsets::Table;

pub(crate) struct Scratch {
    pub(crate) buffers: Buffers,
    /// For the offsets of a block's width and of its depth, where those are nested.
    pub(crate) tables: [Table; 2],
}

impl Scratch {
    const EMPTY: Self = Self { buffers: Buffers::EMPTY, tables: [Table::EMPTY; 2] };
}

impl Default for Scratch {
    fn default() -> Self {
        Self::EMPTY
    }
}

thread_local!(static KEPT: RefCell<Scratch> = const { RefCell::new(Scratch::EMPTY) });

impl ThreadScratch for Scratch {
    const KEPT: &'static LocalKey<RefCell<Self>> = &KEPT;
}
