//! The integers of attention's kernel: which sequences a tile has, where their keys lie, and which of them it sees.
//!
//! Starts, lengths and page numbers may be anything, since a launch cannot read them. Each is clamped where it is read.

use layout_kernel::erased::Parameters;
use layout_kernel::prelude::*;

use super::core::{Span, Visible};
use super::{Alignment, KeyBounds, Variant};

/// The parameters that say where things are, and the place of this run's tile.
pub(super) struct Places {
    pub(super) variant: Variant,
    query_starts: Option<In<i32>>,
    /// The lengths or the starts.
    key_bounds: Option<In<i32>>,
    page_table: Option<In<i32>>,
    /// The positions of `q`.
    queries: Index,
    /// The positions of `k`, or of a row of the page table.
    capacity: Index,
    pages: Index,
    key_heads: Index,
    /// The query heads of a key head.
    group: Index,
    before: Index,
    after: Index,
    splits: Index,
    /// The steps of a binary search of `query_starts`.
    search_steps: Index,

    pub(super) first_row: Index,
    split: Index,
    /// The matrix of the queries, and of the mask.
    pub(super) matrix: Index,
}

/// One sequence, by its positions in `q` and in `k`. Paged keys are counted as the page table lists them.
#[derive(Clone, Copy)]
pub(super) struct Sequence {
    pub(super) number: Index,
    pub(super) queries: Span<Index>,
    pub(super) keys: Span<Index>,
}

/// Entry `number` of `starts` and the next, within `0..=limit` and in order.
fn span(starts: In<i32>, number: Index, limit: Index) -> Span<Index> {
    let start = starts.get(0, number, 0).clamp(0, limit);
    Span { start, end: starts.get(0, number + 1, 0).clamp(start, limit) }
}

impl Places {
    pub(super) fn declare(parameters: &mut Parameters, variant: &Variant, first_row: Index, matrix: Index) -> Self {
        let query_starts = variant.has_packed_queries.then(|| parameters.declare());
        let key_bounds = (variant.key_bounds != KeyBounds::Shape).then(|| parameters.declare());
        let page_table = variant.page_size.map(|_| parameters.declare());
        let [queries, capacity, pages, key_heads, group, before, after, splits, search_steps] =
            std::array::from_fn(|_| parameters.declare::<Index>());
        Self {
            variant: *variant,
            query_starts,
            key_bounds,
            page_table,
            queries,
            capacity,
            pages,
            key_heads,
            group,
            before,
            after,
            splits,
            search_steps,
            first_row,
            split: matrix % splits,
            matrix: if variant.is_split { matrix / splits } else { matrix },
        }
    }

    /// The number of (key head, batch).
    fn key_matrix(&self) -> Index {
        if self.variant.is_decoding { self.matrix } else { self.matrix / self.group }
    }

    pub(super) fn key_head(&self) -> Index {
        self.key_matrix() % self.key_heads
    }

    /// The query head of each row.
    pub(super) fn heads<const M: usize>(&self) -> Col<i32, M> {
        if self.variant.is_decoding {
            Col::iota(self.first_row) % self.group + self.key_head() * self.group
        } else {
            Col::splat(self.matrix % (self.key_heads * self.group))
        }
    }

    /// Calls `body` for each sequence that has rows in the tile, and perhaps for others.
    pub(super) fn for_each_sequence(&self, body: &dyn Fn(Sequence)) {
        let zero = Index::splat(0);
        let sequence = |number: Index, queries: Span<Index>| {
            let keys = match self.key_bounds {
                Some(starts) if self.variant.key_bounds == KeyBounds::Starts => span(starts, number, self.capacity),
                Some(lengths) => Span { start: zero, end: lengths.get(0, number, 0).clamp(0, self.capacity) },
                None => Span { start: zero, end: self.capacity },
            };
            Sequence { number, queries, keys }
        };
        let Some(starts) = self.query_starts else {
            return body(sequence(self.key_matrix() / self.key_heads, Span { start: zero, end: self.queries }));
        };
        // Bit by bit, this finds the last sequence that starts at or before each of the tile's two outer rows.
        let sequences = starts.columns() - 1;
        let rows = [self.first_row, self.first_row + (self.variant.tile_rows - 1)];
        let [first, last] = range(0, self.search_steps).fold([zero; 2], |found, step| {
            [0, 1].map(|end| {
                let next = found[end] + (1 << (self.search_steps - 1 - step));
                next.keep(next.lt(sequences) & starts.get(0, next, 0).le(rows[end]), found[end])
            })
        });
        range(first, (last + 1).min(sequences)).for_each(|number| {
            let mut sequence = sequence(number, span(starts, number, self.queries));
            // One with no row in the tile, such as an empty one, is given no keys. It then takes a single step.
            let has_rows = sequence.queries.start.max(rows[0]).lt(sequence.queries.end.min(rows[1] + 1));
            sequence.keys.end = has_rows.select(sequence.keys.end, sequence.keys.start);
            body(sequence);
        });
    }

    /// The position in `q` of the query in a row of the matrix.
    fn query_in<S: Shape>(&self, row: Array<i32, S>) -> Array<i32, S> {
        if self.variant.is_decoding { row / self.group } else { row }
    }

    /// What turns a position in `q` into one among the sequence's keys.
    fn shift(&self, sequence: Sequence) -> Index {
        match self.variant.alignment {
            Alignment::Start => -sequence.queries.start,
            Alignment::End => sequence.keys.end - sequence.keys.start - sequence.queries.end,
        }
    }

    /// The position of each row's query among the sequence's keys.
    pub(super) fn positions<const M: usize>(&self, sequence: Sequence) -> Col<i32, M> {
        self.query_in(Col::iota(self.first_row)) + self.shift(sequence)
    }

    /// The keys that some query of the tile sees, and those that all see. Both lie in this run's split.
    fn seen_by_tile(&self, sequence: Sequence) -> [Span<Index>; 2] {
        let Variant { limits_before, limits_after, is_split, tile_rows, tile_keys, .. } = self.variant;
        let keys = sequence.keys.end - sequence.keys.start;
        let shift = self.shift(sequence);
        let first = self.query_in(self.first_row).max(sequence.queries.start) + shift;
        let last = self.query_in(self.first_row + (tile_rows - 1)).min(sequence.queries.end - 1) + shift;
        let start_of =
            |query: Index| if limits_before { (query - self.before).clamp(0, keys) } else { Index::splat(0) };
        let end_of = |query: Index| if limits_after { (query + self.after + 1).clamp(0, keys) } else { keys };
        let spans =
            [Span { start: start_of(first), end: end_of(last) }, Span { start: start_of(last), end: end_of(first) }];
        if !is_split {
            return spans;
        }
        // The splits take equal numbers of whole tiles, of the keys that there are and not of those that there is room for.
        let first_tile = spans[0].start / tile_keys;
        let tiles = (spans[0].end.div_ceil(tile_keys) - first_tile).max(0).div_ceil(self.splits);
        let start = (first_tile + self.split * tiles) * tile_keys;
        let end = start + tiles * tile_keys;
        spans.map(|span| Span { start: span.start.max(start), end: span.end.min(end) })
    }

    pub(super) fn visible<const M: usize>(&self, sequence: Sequence) -> Visible<M> {
        let [to_some, to_all] = self.seen_by_tile(sequence);
        let positions = self.positions::<M>(sequence);
        let start = self.variant.limits_before.then(|| positions - self.before);
        let own_end = self.variant.limits_after.then(|| (positions + (self.after + 1)).min(to_some.end));
        Visible { start, end: own_end.unwrap_or_else(|| Col::splat(to_some.end)), to_some, to_all }
    }

    /// The page that holds these keys. A bad number becomes one just outside the pages, so no index wraps.
    fn page_of<S: Shape>(&self, entries: Array<i32, S>) -> Array<i32, S> {
        entries.clamp(-1, self.pages)
    }

    fn paging(&self) -> Option<(In<i32>, usize)> {
        self.page_table.zip(self.variant.page_size)
    }

    /// The matrix and the row of `k` at which a tile that starts with this key lies.
    pub(super) fn locate(&self, sequence: Sequence, key: Index) -> (Index, Index) {
        if let Some((table, page_size)) = self.paging() {
            let page = self.page_of(table.get(sequence.number, key / page_size, 0));
            return (self.key_head() + page * self.key_heads, key % page_size);
        }
        match self.variant.key_bounds {
            KeyBounds::Starts => (self.key_head(), sequence.keys.start + key),
            _ if self.variant.has_packed_queries => (self.key_head() + sequence.number * self.key_heads, key),
            _ => (self.key_matrix(), key),
        }
    }

    /// The row of each paged key, in a matrix whose rows are (position, page).
    pub(super) fn locate_each<const N: usize>(&self, sequence: Sequence, keys: Col<i32, N>) -> Col<i32, N> {
        let (table, page_size) = self.paging().expect("only paged keys are gathered");
        self.page_of(table.get(sequence.number, keys / page_size, 0)) * page_size + keys % page_size
    }
}
