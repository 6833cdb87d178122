//! The transpose and stencil examples against the same tilings with raw pointers, and against ndarray. Then
//! the other tables of the manual's section on tiled kernels. Arguments choose among the tables.

mod copies;
mod growth;
mod raw;
#[allow(dead_code)]
#[path = "../../../layout-types/examples/stencil.rs"]
mod stencil;
#[allow(dead_code)]
#[path = "../../../layout-types/examples/transpose.rs"]
mod transpose;

use std::hint::black_box;
use std::time::Instant;

use anyhow::{Result, ensure};
use layout_benchmarks::{cpu_name, interleave, normal};
use layout_types::prelude::*;
use layout_types::typenum::{Const, ToUInt, U};
use ndarray::{ArrayView2, ArrayViewMut2, Zip, s};

const ROUNDS: usize = 61;
/// Small cases are repeated until a measurement has covered this many elements.
const ELEMENTS_PER_MEASUREMENT: usize = 1 << 23;

type Contestant<'a> = &'a dyn Fn(&[f32], &mut [f32]);

/// Checks that ours, the raw version and ndarray's write the same output, times them, and prints a row.
fn compare(name: &str, input: usize, output: usize, contestants: [Contestant<'_>; 3]) -> Result<()> {
    let input: Vec<_> = normal(input, 1).collect();
    let [mut output, raw, peer] = contestants.map(|contestant| {
        let mut output = vec![f32::NAN; output];
        contestant(&input, &mut output);
        output
    });
    ensure!(output == raw && output == peer, "{name}: the results differ");

    let repeats = ELEMENTS_PER_MEASUREMENT.div_ceil(output.len());
    let times = interleave(3, ROUNDS, |which| {
        let start = Instant::now();
        (0..repeats).for_each(|_| contestants[which](black_box(&input), black_box(&mut output)));
        Ok(start.elapsed().as_secs_f64() / repeats as f64)
    })?;
    let [ours, raw, peer] = &times[..] else { unreachable!() };
    let gigabytes = 4e-9 * (input.len() + output.len()) as f64;
    println!("| {name} | {} | {:.2} | {:.2} |", ours.rate(gigabytes), ours.speed_over(raw), ours.speed_over(peer));
    Ok(())
}

fn transposes<const ROWS: usize, const COLUMNS: usize>(rows: usize, columns: usize) -> Result<()>
where
    Const<ROWS>: ToUInt<Output: Int>,
    Const<COLUMNS>: ToUInt<Output: Int>,
{
    let (rows, columns) = black_box((rows, columns));
    let ours = |from: &[f32], to: &mut [f32]| {
        let from = View::new(from, layout!(({rows}, {columns}):({columns}, 1))).unwrap();
        let to = ViewMut::new(to, layout!(({columns}, {rows}):({rows}, 1))).unwrap();
        transpose::transpose(from, to, layout!((type U<ROWS>, type U<COLUMNS>)));
    };
    let raw = |from: &[f32], to: &mut [f32]| raw::transpose::<ROWS, COLUMNS>(from, to, rows, columns);
    let peer = |from: &[f32], to: &mut [f32]| {
        let from = ArrayView2::from_shape((rows, columns), from).unwrap();
        ArrayViewMut2::from_shape((columns, rows), to).unwrap().assign(&from.t());
    };
    compare(
        &format!("transpose {rows}x{columns}, tile {ROWS}x{COLUMNS}"),
        rows * columns,
        rows * columns,
        [&ours, &raw, &peer],
    )
}

fn stencils<const WIDTH: usize, const HEIGHT: usize>(width: usize, height: usize) -> Result<()>
where
    Const<WIDTH>: ToUInt<Output: Int>,
    Const<HEIGHT>: ToUInt<Output: Int>,
{
    let (width, height) = black_box((width, height));
    let ours = |input: &[f32], output: &mut [f32]| {
        let input = View::new(input, make_layout((width + 2, height + 2))).unwrap();
        let output = ViewMut::new(output, make_layout((width, height))).unwrap();
        stencil::smooth(input, output, (layout!(type U<WIDTH>), layout!(type U<HEIGHT>))).unwrap();
    };
    let raw = |input: &[f32], output: &mut [f32]| raw::smooth::<WIDTH, HEIGHT>(input, output, width, height);
    let peer = |input: &[f32], output: &mut [f32]| {
        let input = ArrayView2::from_shape((height + 2, width + 2), input).unwrap();
        let at = |dx: usize, dy: usize| input.slice(s![dy..dy + height, dx..dx + width]);
        let points = Zip::from(ArrayViewMut2::from_shape((height, width), output).unwrap());
        let points = points.and(at(1, 1)).and(at(0, 1)).and(at(2, 1)).and(at(1, 0)).and(at(1, 2));
        points.for_each(|output, a, b, c, d, e| *output = 0.2 * (a + b + c + d + e));
    };
    let name = format!("stencil {width}x{height}, tile {WIDTH}x{HEIGHT}");
    compare(&name, (width + 2) * (height + 2), width * height, [&ours, &raw, &peer])
}

fn kernels() -> Result<()> {
    println!("| Work | GB/s (spread) | Speed over raw pointers | Speed over ndarray |\n|---|---|---|---|");
    transposes::<8, 8>(4096, 4096)?;
    transposes::<8, 32>(4096, 4096)?;
    transposes::<32, 32>(4096, 4096)?;
    transposes::<32, 32>(3001, 2003)?;
    transposes::<8, 8>(250, 250)?;
    transposes::<32, 32>(250, 250)?;
    stencils::<256, 8>(4094, 4094)?;
    stencils::<64, 8>(4094, 4094)?;
    stencils::<64, 8>(250, 250)?;
    stencils::<16, 4>(250, 250)
}

fn main() -> Result<()> {
    type Table = fn() -> Result<()>;
    let tables: [(&str, Table); 4] = [
        ("kernels", kernels),
        ("masked", copies::masked_copies),
        ("nesting", copies::nestings),
        ("growth", growth::all),
    ];
    let chosen: Vec<_> = std::env::args().skip(1).collect();
    let names = tables.map(|(name, _)| name);
    ensure!(chosen.iter().all(|name| names.contains(&name.as_str())), "the tables are {}", names.join(", "));

    println!("{}, f32, one thread.", cpu_name()?);
    for (name, table) in tables {
        if chosen.is_empty() || chosen.iter().any(|each| each == name) {
            println!();
            table()?;
        }
    }
    Ok(())
}
