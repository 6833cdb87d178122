//! Masked copies against `copy`, and copies between differently nested layouts against those between equal ones.

use std::hint::black_box;
use std::time::Instant;

use anyhow::{Result, ensure};
use layout_benchmarks::{Timing, interleave, normal};
use layout_types::prelude::*;

use crate::{Contestant, ELEMENTS_PER_MEASUREMENT, ROUNDS};

/// Times `work` beside `baseline` on one input and one output, and prints a row. Each moves `elements`.
fn race(
    name: &str,
    elements: usize,
    input: &[f32],
    output: &mut [f32],
    contestants: [Contestant<'_>; 2],
) -> Result<()> {
    let repeats = (ELEMENTS_PER_MEASUREMENT / 4).div_ceil(elements);
    let times = interleave(2, ROUNDS, |which| {
        let start = Instant::now();
        (0..repeats).for_each(|_| contestants[which](black_box(input), black_box(&mut *output)));
        Ok(start.elapsed().as_secs_f64() / repeats as f64)
    })?;
    let [work, baseline] = &times[..] else { unreachable!() };
    let nanoseconds = |timing: &Timing| 1e9 * timing.median();
    println!("| {name} | {:.0} | {:.0} | {:.2} |", nanoseconds(work), nanoseconds(baseline), baseline.speed_over(work));
    Ok(())
}

fn memory_for(layout: impl Layout, seed: u64) -> Vec<f32> {
    normal(layout.span().end as usize, seed).collect()
}

/// Loads and stores the tile at `place` of `matrix`, masked, against `copy` of tile (1,1), which must be whole.
fn masked<Buffer: Layout>(
    name: &str,
    matrix: impl Layout,
    shape: impl Tree,
    place: (usize, usize),
    buffer: Buffer,
) -> Result<()> {
    let [rows, columns] = matrix.extents();
    // Both contestants find their tile at run time, as they would in a loop over tiles.
    let coordinates = || make_identity_tensor((rows, columns)).local_tile(shape, black_box(place));
    let whole_tile = || black_box((1, 1));
    let offsets: Vec<_> = coordinates().iter::<2>().map(|at| matrix.contains(at).then(|| matrix.at(at))).collect();
    let indices = || buffer.offsets().zip(&offsets).map(|(in_buffer, in_matrix)| (in_buffer as usize, *in_matrix));
    let mut large = memory_for(matrix, 1);
    let mut small = memory_for(buffer, 2);

    let load = |large: &[f32], small: &mut [f32]| {
        View::new(large, matrix).unwrap().load_masked(coordinates(), ViewMut::new(small, buffer).unwrap(), 0.0);
    };
    let copy_out = |large: &[f32], small: &mut [f32]| {
        copy(View::new(large, matrix).unwrap().local_tile(shape, whole_tile()), ViewMut::new(small, buffer).unwrap());
    };
    load(&large, &mut small);
    let is_loaded = |(index, offset): (usize, Option<i64>)| small[index] == offset.map_or(0.0, |at| large[at as usize]);
    ensure!(indices().all(is_loaded), "{name}: the load is wrong");
    race(&format!("load, {name}"), buffer.size(), &large, &mut small, [&load, &copy_out])?;

    let store = |small: &[f32], large: &mut [f32]| {
        ViewMut::new(large, matrix).unwrap().store_masked(coordinates(), View::new(small, buffer).unwrap());
    };
    let copy_in = |small: &[f32], large: &mut [f32]| {
        copy(View::new(small, buffer).unwrap(), ViewMut::new(large, matrix).unwrap().local_tile(shape, whole_tile()));
    };
    let small = memory_for(buffer, 3);
    store(&small, &mut large);
    let is_stored = |(index, offset): (usize, Option<i64>)| offset.is_none_or(|at| large[at as usize] == small[index]);
    ensure!(indices().all(is_stored), "{name}: the store is wrong");
    race(&format!("store, {name}"), buffer.size(), &small, &mut large, [&store, &copy_in])
}

pub fn masked_copies() -> Result<()> {
    println!("| Masked copy | ns | `copy` of a whole tile, ns | Ratio of times |\n|---|---|---|---|");
    let (rows, columns) = black_box((250_usize, 230_usize));
    let by_columns = layout!(({rows}, {columns}):(1, {rows}));
    let by_rows = layout!(({rows}, {columns}):({columns}, 1));
    let blocked = layout!(((16, {rows / 16}), (4, {columns / 4})):((1, 64), (16, {rows / 16 * 64})));
    let swizzled = layout!(Sw<3, 3, 5> o ({rows}, {columns}):(1, 256));
    let (large, large_buffer) = (layout!((64, 64)), layout!((64, 64):(1, 64)));
    let (small, small_buffer) = (layout!((8, 8)), layout!((8, 8):(1, 8)));
    let (tiny, tiny_buffer) = (layout!((4, 4)), layout!((4, 4):(1, 4)));
    let run_time = black_box((48, 40));
    masked("64x64 inside", by_columns, large, (1, 1), large_buffer)?;
    masked("64x64 inside, transposing", by_rows, large, (1, 1), large_buffer)?;
    masked("64x64 inside a blocked matrix", blocked, large, (1, 1), large_buffer)?;
    masked("64x64 inside a swizzled matrix", swizzled, large, (1, 1), large_buffer)?;
    masked("8x8 inside", by_columns, small, (1, 1), small_buffer)?;
    masked("4x4 inside", by_columns, tiny, (1, 1), tiny_buffer)?;
    masked("run-time 48x40 inside", by_columns, run_time, (1, 1), make_layout(run_time))?;
    masked("64x64 at a corner, 58x38 inside", by_columns, large, (3, 3), large_buffer)?;
    masked("64x64 at an edge, 64x38 inside, transposing", by_rows, large, (1, 3), large_buffer)?;
    masked("64x64 at a corner of a blocked matrix", blocked, large, (3, 3), large_buffer)?;
    masked("8x8 at an edge, 8x6 inside", by_columns, small, (1, 28), small_buffer)?;
    masked("4x4 at an edge, 4x2 inside", by_columns, tiny, (1, 57), tiny_buffer)?;
    masked("run-time 48x40 at an edge, 48x30 inside", by_columns, run_time, (1, 5), make_layout(run_time))
}

/// Copies `from` to `to`, against a copy between the layouts `equal`, which nest alike.
fn nesting(name: &str, from: impl Layout, to: impl Layout, equal: (impl Layout, impl Layout)) -> Result<()> {
    fn copier(from: impl Layout, to: impl Layout) -> impl Fn(&[f32], &mut [f32]) {
        move |input, output| {
            copy(View::new(input, black_box(from)).unwrap(), ViewMut::new(output, black_box(to)).unwrap());
        }
    }
    let input = memory_for(layout!({ from.span().end.max(equal.0.span().end) }:1), 1);
    let mut output = memory_for(layout!({ to.span().end.max(equal.1.span().end) }:1), 2);
    copier(from, to)(&input, &mut output);
    let is_copied = |(from, to): (i64, i64)| input[from as usize] == output[to as usize];
    ensure!(from.offsets().zip(to.offsets()).all(is_copied), "{name}: the copy is wrong");
    race(name, from.size(), &input, &mut output, [&copier(from, to), &copier(equal.0, equal.1)])
}

/// The patches of an image, to a matrix with one row for each.
fn patches(side: usize, channels: usize) -> Result<()> {
    let shape = ((side, side), (channels, 3, 3));
    let (pixels, depth, padded) = (side * side, channels * 9, side + 2);
    let name = format!("(({side},{side}),({channels},3,3)) to ({pixels},{depth})");

    let planar = layout!((({side}, {side}), ({channels}, {3}, {3})):((1, {padded}), ({padded * padded}, 1, {padded})));
    nesting(&format!("{name}, planar"), planar, make_layout((pixels, depth)), (planar, make_layout(shape)))?;

    let row = channels * padded;
    let interleaved = layout!((({side}, {side}), ({channels}, {3}, {3})):(({channels}, {row}), (1, {channels}, {row})));
    let by_rows = make_ordered_layout((pixels, depth), LayoutRight);
    let nested_by_rows = make_ordered_layout(shape, layout!(((3, 4), (0, 1, 2))));
    nesting(&format!("{name}, interleaved"), interleaved, by_rows, (interleaved, nested_by_rows))?;
    nesting(
        &format!("{name}, transposing"),
        interleaved,
        make_layout((pixels, depth)),
        (interleaved, make_layout(shape)),
    )
}

pub fn nestings() -> Result<()> {
    println!("| Copy between run-time shapes | ns | With equal nesting, ns | Ratio of times |\n|---|---|---|---|");
    patches(28, 128)?;
    patches(7, 8)?;
    patches(2, 2)?;

    let (m, n, k) = (96_usize, 50_usize, 40_usize);
    let pairs = layout!((2, ({m}, {n}), {k}):(1, (2, {2 * m + 6}), {(2 * m + 6) * n}));
    let by_rows = make_ordered_layout((layout!(2), m * n, k), layout!((0, 2, 1)));
    let nested_by_rows = make_ordered_layout((layout!(2), (m, n), k), layout!((0, (2, 3), 1)));
    nesting("(2,(96,50),40) to (2,4800,40), transposing pairs", pairs, by_rows, (pairs, nested_by_rows))?;

    let swizzled = layout!(Sw<3, 3, 4> o (({m}, {n}), {k}):((1, 128), {128 * n}));
    nesting(
        "swizzled ((96,50),40) to (4800,40)",
        swizzled,
        make_layout((m * n, k)),
        (swizzled, make_layout(((m, n), k))),
    )?;

    let padded = |rows: usize, columns: usize| layout!(({rows}, {columns}):(1, {rows + 8}));
    nesting("padded (500,499) to (499,500)", padded(500, 499), padded(499, 500), (padded(500, 499), padded(500, 499)))?;

    let batch = |rows: usize, columns: usize, count: usize| layout!(({rows}, {columns}, {count}):(1, {rows + 1}, {(rows + 1) * columns + 1}));
    for (rows, columns, count) in [(2, 3, 5000), (5, 7, 1000), (24, 20, 100)] {
        let (from, to) = (batch(rows, columns, count), batch(columns, rows, count));
        let name = format!("padded ({rows},{columns},{count}) to ({columns},{rows},{count})");
        nesting(&name, from, to, (from, from))?;
    }
    nesting("padded (50,49) to (49,50)", padded(50, 49), padded(49, 50), (padded(50, 49), padded(50, 49)))?;
    let regrouped = |extents: [usize; 3]| batch(extents[0], extents[1], extents[2]);
    let (from, to) = (regrouped([8, 12, 10]), regrouped([16, 3, 20]));
    nesting("padded (8,12,10) to (16,3,20)", from, to, (from, from))?;
    let (from, to) = (padded(3, 5000), padded(5000, 3));
    nesting("padded (3,5000) to (5000,3)", from, to, (from, from))?;
    let by_rows = |rows: usize, columns: usize| layout!(({rows}, {columns}):({columns}, 1));
    // Indices run down the columns, so these move memory as a transpose does.
    for (rows, columns) in [(300, 200), (100, 600)] {
        let from = by_rows(rows, columns);
        let name = format!("row-major ({rows},{columns}) to (200,300), against a transpose");
        nesting(&name, from, by_rows(200, 300), (from, make_layout((rows, columns))))?;
    }
    Ok(())
}
