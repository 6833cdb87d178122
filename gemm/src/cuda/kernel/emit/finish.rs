//! The kernel `finish`: the reduction of split-K. It adds up the parts of each element, in order, and runs the epilogue.
//! A product with no depth, or with an alpha of 0, is one with no parts.

use layout_kernel::cuda::emit::headers::Header;
use layout_kernel::cuda::emit::headers::builtin::{block_index, blocks_in_grid, thread_index};
use layout_kernel::cuda::emit::headers::functions::{await_earlier_kernels, narrow, plus};
use layout_kernel::cuda::emit::indexing::split_index;
use layout_kernel::cuda::emit::{Counter, Expr, Function, Signature, Type, Writer};
use layout_kernel::cuda::lower::MmaInput;

use super::argument::{Argument, Position, Structs, Tile};
use super::formula::{FormulaFunctions, Half, address_in_c, compute_type};
use crate::cuda::Dtype;
use crate::cuda::kernel::spec::{Formula, Stride};

pub(crate) const FINISH_THREADS: i64 = 128;
/// The parts that a thread loads before it waits for the first of them.
const PARTS_IN_FLIGHT: i64 = 8;

/// The problem's A is the parts: row-major matrices of accumulators, `splits` for each matrix of C. Any grid will do.
pub(crate) fn finish(input: Dtype, formula: &Formula) -> String {
    let mut source = Writer::default();
    let w = &mut source;
    w.include(Header::Types);
    w.include(Header::Functions);
    let structs = Structs::define_without_tiles(w);
    let functions = FormulaFunctions::define(w, &structs, input, formula);
    let sum_of_parts = define_sum_of_parts(w, &structs, &input.accumulator().into());

    let mut signature = Signature::new("finish", Type::Void);
    let p = structs.problem_parameter(&mut signature);
    w.kernel(signature, None, |w| {
        w.run(await_earlier_kernels());
        for_each_element(w, &structs, &p, formula.grouped, |w, tile, position| {
            let half = |half: i64| {
                let column_in_b = &position.column + &p.sizes.n * half;
                Half {
                    accumulator: sum_of_parts.call([&p.whole, &tile.c_batch, &position.row, &column_in_b]),
                    column: functions
                        .columns
                        .as_ref()
                        .map(|columns| columns.load(&p, tile, &position.column, &half.into())),
                }
            };
            let halves: Vec<_> = (0..formula.halves()).map(half).collect();
            let value = w.constant("value", &compute_type(formula), functions.result(&p, tile, position, &halves));
            w.run(
                address_in_c(formula, &p, tile, position).dereference().assign(narrow(&formula.output.into(), value)),
            );
        });
    });
    source.finish()
}

fn define_sum_of_parts(w: &mut Writer, structs: &Structs, accumulator: &Type) -> Function {
    let mut signature = Signature::new("sum_of_parts", accumulator.clone());
    let p = structs.problem_parameter(&mut signature);
    let batch = signature.value("batch", &Type::U32);
    let position = Position::parameters(&mut signature);
    w.function(signature, |w| {
        let sum = w.variable("sum", accumulator, 0);
        w.for_each(Counter::below("split", &p.sizes.splits).unroll(PARTS_IN_FLIGHT), |w, split| {
            let matrix = batch * &p.sizes.splits + split;
            let part = p.inputs[MmaInput::A].address(accumulator, [Stride::Any, Stride::One], &position, &matrix);
            w.run(sum.assign(plus(&sum, part.dereference())));
        });
        w.return_value(sum);
    })
}

/// Deals the elements of C out to the threads of the grid, row by row. Of the tile, only the two batches are set.
fn for_each_element(
    w: &mut Writer,
    structs: &Structs,
    p: &Argument,
    grouped: bool,
    body: impl FnOnce(&mut Writer, &Tile, &Position),
) {
    let sizes = &p.sizes;
    let matrices = if grouped { Expr::from(1) } else { sizes.batches.clone() };
    let elements = sizes.m.cast(&Type::U64) * &sizes.n * matrices;
    let first = block_index().cast(&Type::U64) * FINISH_THREADS + thread_index();
    let threads = blocks_in_grid().cast(&Type::U64) * FINISH_THREADS;
    w.for_each(Counter::below("index", elements).stepping(first, threads), |w, index| {
        let (column, rows_before) = split_index(&index, &sizes.n);
        let (row, c_batch) = split_index(&rows_before, &sizes.m);
        let position = Position { row: row.cast(&Type::S32), column: column.cast(&Type::S32) }.declare(w, "");
        let tile = Tile::new(w.uninitialised("tile", &structs.tile));
        w.run(tile.c_batch.assign(c_batch.cast(&Type::U32)));
        w.run(tile.batch.assign(&tile.c_batch));
        if grouped {
            let has_ended = p.group_ends.at(&tile.batch).at_most(position.row.cast(&Type::U32));
            w.repeat_while(tile.batch.less_than(&sizes.batches).and(has_ended), &[], |w| w.run(tile.batch.increase(1)));
            w.comment("A row after the last group is left as it is.");
            w.when(tile.batch.equals(&sizes.batches), Writer::continue_loop);
        }
        body(w, &tile, &position);
    });
}
