//! A transpose, against the tiled example of `layout-types`.

#[allow(dead_code)]
#[path = "../../../layout-types/examples/transpose.rs"]
mod example;
#[path = "../../../kernel/examples/kernels/transpose.rs"]
mod kernel;

use anyhow::Result;
use layout_kernel::prelude::*;

use crate::race::{Contestant, Race, Threads, many_normal};

/// The example, on one band of the output's rows for each thread.
fn by_example(threads: Threads, y: &mut [f32], x: &[f32], columns: usize, tile: impl Tree + Sync) -> Result<()> {
    let rows = x.len() / columns;
    let bands = if threads == Threads::One { 1 } else { rayon::current_num_threads() };
    let band = columns.div_ceil(bands).next_multiple_of(32);
    threads.for_each_part(y, band * rows, |number, y| {
        let width = y.len() / rows;
        let from = View::new(&x[number * band..], layout!(({rows}, {width}):({columns}, 1)));
        let to = ViewMut::new(y, layout!(({width}, {rows}):({rows}, 1)));
        example::transpose(from.expect("the band lies in x"), to.expect("the band lies in y"), tile);
    });
    Ok(())
}

pub fn transpose<const M: usize, const N: usize>(rows: usize, columns: usize) -> Result<()> {
    let kernel = Kernel::new(kernel::transpose::<f32, M, N>)?;
    let x: Vec<_> = many_normal(rows * columns).collect();
    let expected = &|at: usize| f64::from(x[at % rows * columns + at / rows]);
    let run = &|threads: Threads, y: &mut [f32]| {
        let y = ViewMut::new(y, layout!(({columns}, {rows}):({rows}, 1)))?;
        Ok(kernel.run(&threads.cpu(), (y, View::new(&x, layout!(({rows}, {columns}):({columns}, 1)))?))?)
    };
    let peers = &[
        Contestant { run: &|threads, y| by_example(threads, y, &x, columns, layout!((8, 8))), expected },
        Contestant { run: &|threads, y| by_example(threads, y, &x, columns, layout!((8, 32))), expected },
        Contestant { run: &|threads, y| by_example(threads, y, &x, columns, layout!((32, 32))), expected },
    ];
    let name = format!("{rows}x{columns}, tile {M}x{N}");
    let work = 1e-9 * (2 * size_of_val(&x[..])) as f64;
    Race { name, work, elements: x.len(), tolerance: 0.0, scale: 0.0, ours: Contestant { run, expected }, peers }.run()
}
