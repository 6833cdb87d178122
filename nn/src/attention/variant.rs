//! What is decided before attention's kernel is recorded.

use layout_kernel::erased::{Kernel, Parameters};
use layout_kernel::prelude::*;
use layout_kernel::{Dtype, Error};

use super::scores::AnyScoreFunction;
use super::{Alignment, combine, kernel};
use crate::floats::with_float;

/// Calls that agree in this share a recorded kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Variant {
    pub(crate) element: Dtype,
    pub(crate) tile_rows: usize,
    pub(crate) tile_keys: usize,
    pub(crate) tile_head_size: usize,
    /// Whether a query sees only some keys before its position, and only some after it.
    pub(crate) limits_before: bool,
    pub(crate) limits_after: bool,
    pub(crate) alignment: Alignment,
    /// A float is added, and a `u8` says which scores to keep.
    pub(crate) mask: Option<Dtype>,
    pub(crate) scaling: Scaling,
    pub(crate) has_packed_queries: bool,
    pub(crate) key_bounds: KeyBounds,
    pub(crate) page_size: Option<usize>,
    /// Whether the rows of a matrix are (head in the group, query), so that a group reads its keys once.
    pub(crate) is_decoding: bool,
    /// Whether each tile takes only a part of the keys, and writes partial results.
    pub(crate) is_split: bool,
    pub(crate) has_log_sum_exp: bool,
}

/// What is multiplied by the scale.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Scaling {
    /// Once for the whole tile. It would round queries of 16 bits.
    Queries,
    /// Before a function or a mask changes them. It takes one more operation for each score.
    Products,
    /// By the fused multiply-add that subtracts the maximum. The scale must be positive. The maximum is rounded and the
    /// fused product is not, so past about 2^28 their difference no longer fits in a weight.
    Exponents,
}

/// What says which keys a sequence has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum KeyBounds {
    Shape,
    Lengths,
    Starts,
}

impl Variant {
    /// Whether a tile of keys may cross pages, so that each key is looked up by itself.
    pub(crate) fn gathers_keys(&self) -> bool {
        self.page_size.is_some_and(|size| size % self.tile_keys != 0)
    }
}

/// The sizes of a tile, and the kernels that have them.
#[derive(Clone, Copy, Debug)]
pub(crate) struct AttentionTile {
    pub(crate) rows: usize,
    pub(crate) keys: usize,
    pub(crate) head_size: usize,
    attention: fn(&mut Parameters, &Variant, Option<&dyn AnyScoreFunction>),
    combine: fn(&mut Parameters, combine::Variant),
}

impl AttentionTile {
    pub(crate) const fn of<const M: usize, const N: usize, const D: usize>() -> Self {
        Self {
            rows: M,
            keys: N,
            head_size: D,
            attention: |parameters, variant, function| {
                with_float!(variant.element, E => kernel::attention::<E, M, N, D>(parameters, variant, function));
            },
            combine: combine::combine::<D>,
        }
    }

    pub(super) fn record(self, variant: &Variant, function: Option<&dyn AnyScoreFunction>) -> Result<Kernel, Error> {
        Kernel::new("attention", &|parameters| (self.attention)(parameters, variant, function))
    }

    pub(super) fn record_combining(self, variant: combine::Variant) -> Result<Kernel, Error> {
        Kernel::new("combine_splits", &|parameters| (self.combine)(parameters, variant))
    }
}

/// Defines lists of [`AttentionTile`]s, and what a user's score function needs to be compiled for each.
macro_rules! attention_tiles {
    ($($list:ident = [$(($rows:literal, $keys:literal, $head_size:literal)),* $(,)?];)*) => {
        $(static $list: &[AttentionTile] = &[$(AttentionTile::of::<$rows, $keys, $head_size>()),*];)*

        /// Whether some list has a tile with these rows and keys.
        pub(crate) fn has_score_tile(rows: usize, keys: usize) -> bool {
            [$($(($rows, $keys),)*)*].contains(&(rows, keys))
        }

        /// Applies `function` to `scores`, which is the `ScoreTile` of one of the tiles.
        pub(crate) fn apply_to_score_tile(function: &impl crate::ScoreFunction, scores: &mut dyn std::any::Any) {
            $($(if let Some(tile) = scores.downcast_mut::<crate::attention::ScoreTile<$rows, $keys>>() {
                return tile.apply(function);
            })*)*
        }
    };
}
pub(crate) use attention_tiles;
