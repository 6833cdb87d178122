//! The two small kernels: `repack` copies an operand that TMA cannot read, and `scale` is a product with no depth.

use layout_types::prelude::*;
use layout_types::typenum::U0;

use super::PRELUDE;
use super::expr::{Expr, coordinate, dot, name, offset};
use super::writer::Writer;
use crate::cuda::element::Dtype;

/// The rows and columns that one block handles at a time.
pub(in crate::cuda) type ElementwiseTile = Layout!((32, 64));
/// From (thread, value) to an index in the tile. A warp's threads lie along a row.
type Threads = Layout!(((64, 4), 8):((32, 1), 4));

pub(in crate::cuda) const ELEMENTWISE_THREADS: usize = layout_types::results::Get::<Threads, U0>::SIZE;

/// The source of both kernels. Each takes its size, then its matrices as a pointer and two strides.
pub(in crate::cuda) fn elementwise(element: Dtype) -> String {
    let w = &mut Writer::default();
    w.line(PRELUDE);
    w.line(format_args!("typedef {} Element;\n", element.name()));
    let at = |matrix: &str, coordinate: [Expr; 2]| {
        format!("{matrix}[{}]", dot(coordinate, ["row", "column"].map(|mode| name(&format!("{matrix}_{mode}_stride")))))
    };
    kernel(w, "repack", "const Element* from, i64 from_row_stride, i64 from_column_stride", |w, place| {
        w.line(format_args!("{} = {};", at("to", place.clone()), at("from", place)));
    });
    kernel(w, "scale", "float beta", |w, place| {
        w.line(format_args!("Element& element = {};", at("to", place)));
        w.line("element = narrow<Element>(beta == 0 ? 0 : beta * widen(element));");
    });
    std::mem::take(w).finish()
}

fn kernel(w: &mut Writer, kernel: &str, parameters: &str, body: impl FnOnce(&mut Writer, [Expr; 2])) {
    let tile = ElementwiseTile::default();
    let (rows, columns) = (tile.head().value(), tile.tail().head().value());
    let within = [
        with_stride(tile, layout!((1, 0))).composition(Threads::STATIC).to_dyn(),
        with_stride(tile, layout!((0, 1))).composition(Threads::STATIC).to_dyn(),
    ];
    let head = format!(
        "extern \"C\" __global__ void {kernel}(u32 rows, u32 columns,\n    Element* to, i64 to_row_stride, i64 to_column_stride, {parameters})"
    );
    w.block(head, |w| {
        let across = w.define("tiles_across", (name("columns") + (columns - 1)) / columns);
        let [column_tile, row_tile] = coordinate(name("blockIdx.x"), [across]).try_into().expect("two parts");
        w.unrolled("value", (Threads::SIZE / ELEMENTWISE_THREADS) as i64, |w, value| {
            let [row, column] = within.each_ref().map(|layout| offset(layout, [name("threadIdx.x"), value.clone()]));
            let place = [w.define("row", row_tile * rows + row), w.define("column", column_tile * columns + column)];
            w.block("if (row < rows && column < columns)", |w| body(w, place));
        });
    });
    w.line("");
}
