//! The kernel `finish`, which adds up the parts of a split K, in order, and makes C from them. A product with nothing to
//! sum is one with no parts.

use layout_kernel::cuda::emit::Writer;
use layout_kernel::cuda::emit::expr::{Expr, call, coordinate, name};

use super::formula::{self, address, in_c};
use super::prelude;
use super::tiles::Edges;
use crate::cuda::Dtype;
use crate::cuda::kernel::spec::{Formula, Step};

pub(crate) const FINISH_THREADS: i64 = 128;

/// The problem's A is the parts: row-major matrices of sums, `splits` for each matrix of C. Any grid will do.
pub(crate) fn finish(input: Dtype, formula: &Formula) -> String {
    let mut source = Writer::default();
    let w = &mut source;
    prelude(w);
    formula::define(w, input, formula, Edges::at_run_time([false; 3]));
    w.block("DEVICE Sum total(const Problem& p, u32 batch, s32 row, s32 column)", |w| {
        w.line("Sum sum = 0;\n#pragma unroll 8");
        w.block("for (u32 split = 0; split < p.splits; ++split)", |w| {
            let place = [name("row"), name("column"), name("batch") * "p.splits" + "split"];
            w.line(format_args!("sum = plus(sum, *({}));", address("a", "Sum", [Step::Any, Step::One], place)));
        });
        w.line("return sum;");
    });
    w.line("");
    w.block("extern \"C\" __global__ void finish(const __grid_constant__ Problem p)", |w| {
        w.call("await_earlier_kernels", []);
        let count = name("u64(p.m)") * "p.n" * if formula.grouped { Expr::from(1) } else { name("p.batches") };
        let (first, stride) =
            (name("u64(blockIdx.x)") * FINISH_THREADS + "threadIdx.x", name("u64(gridDim.x)") * FINISH_THREADS);
        w.block(format_args!("for (u64 index = {first}; index < {count}; index += {stride})"), |w| {
            let [column, row, slot] =
                coordinate(name("index"), [name("p.n"), name("p.m")]).try_into().expect("three parts");
            let place = [w.declare("s32", "row", row), w.declare("s32", "column", column)];
            w.line(format_args!("Tile tile;\ntile.batch = tile.slot = {slot};"));
            if formula.grouped {
                w.line("while (tile.batch < p.batches && p.group_ends[tile.batch] <= row) ++tile.batch;");
                w.line("if (tile.batch == p.batches) continue;");
            }
            let sums = formula::sum_arguments(
                formula,
                |half| call("total", [name("p"), name("tile.slot"), name("row"), name("column") + name("p.n") * half]),
                |half| call("load_column", [name("p"), name("tile"), name("column"), half.into()]),
            );
            w.declare(
                "Real",
                "value",
                call("result", ["p", "tile", "row", "column"].map(name).into_iter().chain(sums)),
            );
            w.line(format_args!("*({}) = narrow<Output>(value);", in_c(formula, place)));
        });
    });
    source.finish()
}
