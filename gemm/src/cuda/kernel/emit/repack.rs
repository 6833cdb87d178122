//! The kernel `repack`, which copies an operand that a product cannot read where it lies.

use layout_kernel::cuda::emit::Writer;
use layout_kernel::cuda::emit::expr::{ceil_div, coordinate, name, offset};
use layout_kernel::cuda::lower::extent;
use layout_types::DynLayout;
use layout_types::prelude::*;

use super::formula::address;
use super::prelude;
use crate::cuda::kernel::spec::Step;

pub(crate) const REPACK_THREADS: i64 = 256;

/// A copy from the problem's A to its C, both m x n. C's rows are whole vectors of 16 bytes, padding included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Repack {
    pub(crate) element_bytes: i64,
    /// Whether the elements of A's rows are consecutive. If not, those of its columns are taken to be close.
    pub(crate) along_rows: bool,
}

impl Repack {
    /// The rows and vectors that a block copies, and from (thread, turn) to an index in them.
    fn partition(self) -> ([i64; 2], DynLayout) {
        match self.along_rows {
            true => ([32, 32], layout!(((32, 8), 4):((32, 1), 8)).to_dyn()),
            // Two lanes fill a sector of C.
            false => ([64, 16], layout!(((2, 64, 2), 4):((64, 1, 128), 256)).to_dyn()),
        }
    }

    /// The rows and columns that a block copies.
    pub(crate) fn tile(self) -> [i64; 2] {
        let ([rows, vectors], _) = self.partition();
        [rows, vectors * 16 / self.element_bytes]
    }

    pub(crate) fn source(self) -> String {
        let (mut source, (shape, threads), [rows, columns]) = (Writer::default(), self.partition(), self.tile());
        let (w, vector, turns) = (&mut source, 16 / self.element_bytes, extent(&threads, 1));
        let places = [[1, 0], [0, vector]].map(|strides| {
            DynLayout::with_stride(shape, strides)
                .and_then(|tile| tile.composition(&threads))
                .expect("threads lie in the tile")
        });
        prelude(w);
        w.line(include_str!("repack.cuh"));
        w.line(format_args!("typedef u{} Bits;\n", 8 * self.element_bytes));
        w.block("extern \"C\" __global__ void repack(const __grid_constant__ Problem p)", |w| {
            let grid =
                [w.define("across", ceil_div(name("p.n"), columns)), w.define("down", ceil_div(name("p.m"), rows))];
            let [across, down, batch] = coordinate(name("blockIdx.x"), grid).try_into().expect("three parts");
            let (corner, batch) =
                ([w.define("top", down * rows), w.define("left", across * columns)], w.define("batch", batch));
            w.line(format_args!("await_earlier_kernels();\nVector<u32, 4> vectors[{turns}];"));
            let for_each_vector = |w: &mut Writer, body: &dyn Fn(&mut Writer)| {
                w.unrolled("turn", turns, |w, turn| {
                    for (mode, label) in ["row", "column"].into_iter().enumerate() {
                        w.declare(
                            "s32",
                            label,
                            corner[mode].clone() + offset(&places[mode], [name("threadIdx.x"), turn.clone()]),
                        );
                    }
                    w.block("if (row < p.m && column < p.n)", body);
                });
            };
            let at = |matrix: &str, step: Step| {
                address(matrix, "Bits", [Step::Any, step], [name("row"), name("column"), batch.clone()])
            };
            for_each_vector(w, &|w| {
                w.declare("Bits*", "from", at("a", if self.along_rows { Step::One } else { Step::Any }));
                if self.along_rows {
                    w.line("// Away from the ends of a row, the bytes on either side are the row's own.");
                    w.declare("bool", "inner", format_args!("column > 0 && column + {} <= p.n", 2 * vector));
                    w.line("vectors[turn] = inner ? load_unaligned(from) : gather(from, 1, p.n - column);");
                } else {
                    w.line("vectors[turn] = gather(from, p.a.column_stride, p.n - column);");
                }
            });
            for_each_vector(w, &|w| {
                w.line(format_args!("vector_at<4>((u32*)({})) = vectors[turn];", at("c", Step::One)))
            });
        });
        source.finish()
    }
}
