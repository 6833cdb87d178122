//! How 4-bit weights lie in device memory.
//!
//! K is cut into steps. Each step has the words of every column, and in another buffer every column's scales. So a tile of
//! either is one run of memory, whatever its width.

use layout_kernel::cuda::element::per_vector;
use layout_kernel::cuda::lower::{NIBBLE_COLUMNS, WORD_NIBBLES};

use crate::cuda::Dtype;
use crate::cuda::select::alignment::{ceil_div, round_up};
use crate::cuda::select::batch::{Batch, batch_of};

/// The weights of a column in one step of K.
pub(crate) const STEP_DEPTH: i64 = NIBBLE_COLUMNS;
pub(crate) const STEP_WORDS: i64 = STEP_DEPTH / WORD_NIBBLES;

/// All that a kernel's source knows of such weights.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Nibbles {
    /// The scales of a column in one step.
    pub(crate) step_scales: i64,
    /// Whether there are several matrices. The steps of each follow those of the one before.
    pub(crate) is_batch: bool,
}

impl Nibbles {
    /// (column, word, step), for weights with the extents (K, N, matrices).
    pub(crate) fn words_layout(self, [k, n, matrices]: [i64; 3]) -> Batch {
        let strides = [STEP_WORDS, 1, STEP_WORDS * n];
        batch_of([n, STEP_WORDS, self.steps(k, matrices)], strides).expect("the words fit in memory")
    }

    /// (column, scale, step).
    pub(crate) fn scales_layout(self, [k, n, matrices]: [i64; 3]) -> Batch {
        let pitch = round_up(n, per_vector(Dtype::Bf16));
        let strides = [1, pitch, pitch * self.step_scales];
        batch_of([n, self.step_scales, self.steps(k, matrices)], strides).expect("the scales fit in memory")
    }

    /// One matrix may have been repeated for a batch.
    fn steps(self, k: i64, matrices: i64) -> i64 {
        ceil_div(k, STEP_DEPTH) * if self.is_batch { matrices } else { 1 }
    }
}
