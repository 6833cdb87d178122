//! The kernel `repack`, which copies an operand that a product cannot read where it lies.

use layout_kernel::cuda::element::VECTOR_BYTES;
use layout_kernel::cuda::emit::headers::Header;
use layout_kernel::cuda::emit::headers::builtin::{block_index, thread_index};
use layout_kernel::cuda::emit::headers::functions::{await_earlier_kernels, vector_at};
use layout_kernel::cuda::emit::headers::gather::{four_words, gather, load_unaligned};
use layout_kernel::cuda::emit::indexing::{ceil_div, dot, offset, split_index};
use layout_kernel::cuda::emit::{Expr, Signature, Type, Writer};
use layout_kernel::cuda::lower::{Mn, Positions, extent};
use layout_types::DynLayout;
use layout_types::prelude::*;

use super::argument::Argument;
use crate::cuda::select::batch::COLUMNS;
use crate::cuda::select::role::Role;

pub(crate) const REPACK_THREADS: i64 = 256;

/// A copy from the problem's A to its C, both m x n. C's rows are whole vectors of 16 bytes, padding included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Repack {
    pub(crate) element_bytes: i64,
    /// Whether the elements of A's rows are consecutive. If not, those of its columns are taken to be close.
    pub(crate) along_rows: bool,
}

/// A row and a column of a matrix.
struct Position {
    row: Expr,
    column: Expr,
}

/// What one block copies.
struct Partition {
    rows: i64,
    /// The vectors of 16 bytes in each row.
    vectors: i64,
    /// (thread, turn) -> column-major index of (row, vector). A thread copies one vector in each turn.
    threads: DynLayout,
}

impl Repack {
    fn partition(self) -> Partition {
        match self.along_rows {
            // A warp takes a row.
            true => Partition { rows: 32, vectors: 32, threads: layout!(((32, 8), 4):((32, 1), 8)).to_dyn() },
            // A warp goes down the rows, as A's elements do, with two lanes in each to fill a sector of C.
            false => {
                Partition { rows: 64, vectors: 16, threads: layout!(((2, 64, 2), 4):((64, 1, 128), 256)).to_dyn() }
            }
        }
    }

    fn per_vector(self) -> i64 {
        VECTOR_BYTES / self.element_bytes
    }

    /// Elements are copied as unsigned integers of their width.
    fn element(self) -> Type {
        Type::unsigned(8 * self.element_bytes as u32)
    }

    /// The rows and columns that a block copies.
    pub(crate) fn tile(self) -> Mn {
        let partition = self.partition();
        Mn::new(partition.rows, partition.vectors * self.per_vector())
    }

    pub(crate) fn source(self) -> String {
        let mut source = Writer::default();
        let w = &mut source;
        w.include(Header::Types);
        w.include(Header::Functions);
        w.include(Header::Gather);
        let mut signature = Signature::new("repack", Type::Void);
        let p = Argument::declare(w, &mut signature, None, false);
        w.kernel(signature, None, |w| self.copy_tile(w, &p));
        source.finish()
    }

    fn copy_tile(self, w: &mut Writer, p: &Argument) {
        let tile = self.tile();
        // Blocks have the shape (tiles across, tiles down, batch).
        let tiles_across = w.index("tiles_across", ceil_div(&p.sizes.n, tile.n));
        let tiles_down = w.index("tiles_down", ceil_div(&p.sizes.m, tile.m));
        let (tile_column, rest) = split_index(&block_index(), tiles_across);
        let (tile_row, batch) = split_index(&rest, tiles_down);
        let top = w.index("top", tile_row * tile.m);
        let left = w.index("left", tile_column * tile.n);
        let batch = w.index("batch", batch);
        w.run(await_earlier_kernels());

        let Partition { rows, vectors, threads } = self.partition();
        let turns = extent(&threads, 1);
        let positions =
            Positions::scaled([rows, vectors], [1, self.per_vector()], &threads).expect("they lie in the tile");
        let held = w.uninitialised("vectors", &four_words().array(turns));
        let for_each_vector = |w: &mut Writer, body: &dyn Fn(&mut Writer, &Position, Expr)| {
            w.unrolled("turn", turns, |w, turn| {
                let row = &top + offset(&positions.row, (thread_index(), &turn));
                let column = &left + offset(&positions.column, (thread_index(), &turn));
                let position = Position {
                    row: w.constant("row", &Type::S32, row),
                    column: w.constant("column", &Type::S32, column),
                };
                let is_below = |index: &Expr, end: &Expr| index.cast(&Type::U32).less_than(end);
                let is_inside = is_below(&position.row, &p.sizes.m).and(is_below(&position.column, &p.sizes.n));
                w.when(is_inside, |w| body(w, &position, held.at(turn)));
            });
        };
        w.comment("All the loads start before the first store waits for one.");
        for_each_vector(w, &|w, position, vector| {
            let loaded = self.load_vector(w, p, position, &batch);
            w.run(vector.assign(loaded));
        });
        for_each_vector(w, &|w, position, vector| {
            let to = self.address(p, Role::C, position, &batch);
            w.run(vector_at(4, to.cast(&Type::U32.pointer())).assign(vector));
        });
    }

    fn address(self, p: &Argument, role: Role, position: &Position, batch: &Expr) -> Expr {
        let mut strides = p.strides(role);
        if role == Role::C || self.along_rows {
            strides[COLUMNS] = 1.into();
        }
        p.start(role).cast(&self.element().pointer())
            + dot([&position.row, &position.column, batch].map(Expr::clone), strides)
    }

    /// The vector of A that starts at `position`, with zeros past the end of its row.
    fn load_vector(self, w: &mut Writer, p: &Argument, position: &Position, batch: &Expr) -> Expr {
        let from = w.variable("from", &self.element().const_pointer(), self.address(p, Role::A, position, batch));
        let present = &p.sizes.n - &position.column;
        if !self.along_rows {
            return gather(from, &p.strides(Role::A)[COLUMNS], present);
        }
        w.comment("Away from the ends of a row, the bytes on either side are the row's own.");
        let is_followed = (&position.column + 2 * self.per_vector()).cast(&Type::U32).at_most(&p.sizes.n);
        let is_inner = w.constant("is_inner", &Type::Bool, position.column.greater_than(0).and(is_followed));
        is_inner.select(load_unaligned(&from), gather(&from, 1, present))
    }
}
