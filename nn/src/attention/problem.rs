//! The extents of a call of attention, once its tensors are found to agree.

use layout_kernel::Error;
use layout_kernel::erased::Tensor;

use super::{KeyBounds, Options};
use crate::shapes;

const MAX_HEAD_SIZE: i64 = 256;
/// The most positions of a tensor, and the most heads of all its sequences or pages. Sums of a few of them fit in an `i32`.
pub(super) const MAX_EXTENT: i64 = 1 << 29;

const MODES: [&str; 4] = ["batch", "head", "position", "feature"];

/// The tensors of every call.
pub(super) struct Operands<'a> {
    pub(super) out: Tensor<'a>,
    pub(super) q: Tensor<'a>,
    pub(super) k: Tensor<'a>,
    pub(super) v: Tensor<'a>,
}

pub(super) struct Problem {
    /// That of `q`, which is 1 if the queries are packed.
    pub(super) batch: i64,
    pub(super) sequences: i64,
    pub(super) key_heads: i64,
    /// The query heads of a key head.
    pub(super) group: i64,
    pub(super) queries: i64,
    /// The positions of `k`, or of a row of the page table.
    pub(super) capacity: i64,
    /// The batch of `k`.
    pub(super) pages: i64,
    pub(super) page_size: Option<i64>,
    pub(super) head_size: i64,
    pub(super) value_size: i64,
    pub(super) scale: f32,
}

impl Problem {
    /// Also gives each tensor all of its modes, and broadcasts the mask.
    pub(super) fn new(operands: &mut Operands<'_>, options: &mut Options<'_>) -> Result<Self, Error> {
        let Operands { out, q, k, v } = operands;
        let [batch, heads, queries, head_size] = shapes::extents("q", q, MODES)?;
        let [pages, key_heads, positions, _] = shapes::extents("k", k, MODES)?;
        let [.., value_size] = shapes::extents("v", v, MODES)?;
        if let Some(size) = [head_size, value_size].into_iter().find(|size| !(1..=MAX_HEAD_SIZE).contains(size)) {
            return Err(Error::Unsupported(format!(
                "attention takes head sizes from 1 to {MAX_HEAD_SIZE}, not {size}"
            )));
        }
        if heads != 0 && heads.checked_rem(key_heads) != Some(0) {
            return Err(Error::Shape(format!(
                "the {heads} heads of `q` are not a multiple of the {key_heads} of `k`\n\
                 note: the modes are ({}), whatever their order in memory",
                MODES.join(", ")
            )));
        }

        let sequences = match &mut options.query_starts {
            Some(starts) => {
                shapes::expect("q", q, &[1, heads, queries, head_size], "packed queries are one batch")?;
                let [entries] = shapes::extents("query_starts", starts, ["sequence"])?;
                if entries == 0 {
                    return Err(Error::Shape(
                        "`query_starts` is empty, but must end with the last sequence's end".into(),
                    ));
                }
                entries - 1
            }
            None => batch,
        };
        if options.key_lengths.is_some() && options.key_starts.is_some() {
            return Err(Error::Shape("give `key_lengths` or `key_starts`, but not both".into()));
        }
        let (key_batch, meaning) = match (options.key_bounds(), &options.page_table) {
            (KeyBounds::Lengths, Some(_)) => (pages, "the features of `q`"),
            (_, Some(_)) => return Err(Error::Shape("paged keys need `key_lengths`, and cannot be packed".into())),
            (KeyBounds::Starts, None) => (1, "one batch of packed keys, and the features of `q`"),
            (_, None) => (sequences, "a batch entry for each sequence, and the features of `q`"),
        };
        shapes::expect("k", k, &[key_batch, key_heads, positions, head_size], meaning)?;
        shapes::expect("v", v, &[key_batch, key_heads, positions, value_size], "a value for each key")?;
        shapes::expect("out", out, &[batch, heads, queries, value_size], "the features of `v` for each query")?;
        if let Some(log_sum_exp) = &mut options.log_sum_exp {
            shapes::expect("log_sum_exp", log_sum_exp, &[batch, heads, queries], "one number for each query")?;
        }
        if let Some(lengths) = &mut options.key_lengths {
            shapes::expect("key_lengths", lengths, &[sequences], "one for each sequence")?;
        }
        if let Some(starts) = &mut options.key_starts {
            let entries = sequences.saturating_add(1);
            shapes::expect("key_starts", starts, &[entries], "one for each sequence, and the last one's end")?;
        }
        let mut capacity = positions;
        if let Some(table) = &mut options.page_table {
            let [_, entries] = shapes::extents("page_table", table, ["sequence", "page"])?;
            shapes::expect("page_table", table, &[sequences, entries], "a row for each sequence")?;
            if positions == 0 {
                return Err(Error::Shape("the pages of `k` have no positions".into()));
            }
            capacity = entries.saturating_mul(positions);
        }

        let page_size = options.page_table.as_ref().map(|_| positions);
        let all_keys = page_size.map_or(positions, |size| size.saturating_mul(pages.max(1)));
        let counts = [
            ("queries", queries),
            ("keys", capacity.max(all_keys)),
            ("heads in all sequences", heads.max(1).saturating_mul(sequences.max(1))),
            ("heads in all of `k`", key_heads.saturating_mul(pages.max(1))),
        ];
        if let Some((what, count)) = counts.into_iter().find(|&(_, count)| count > MAX_EXTENT) {
            return Err(Error::Unsupported(format!("attention takes at most {MAX_EXTENT} {what}, not {count}")));
        }
        if let Some(mask) = &mut options.mask {
            shapes::broadcast("mask", mask, &[batch, heads, queries, capacity])?;
        }
        let scale = options.scale.unwrap_or((head_size as f32).sqrt().recip());
        if !scale.is_finite() {
            return Err(Error::Unsupported(format!("the scale of attention must be finite, not {scale}")));
        }
        let group = heads.checked_div(key_heads).unwrap_or(0);
        Ok(Self {
            batch,
            sequences,
            key_heads,
            group,
            queries,
            capacity,
            pages,
            page_size,
            head_size,
            value_size,
            scale,
        })
    }
}
