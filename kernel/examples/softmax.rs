//! Softmax and RMSNorm, each for rows that fit in a tile and for longer ones. The kernels are in `kernels/`.
//!
//! It runs on the CPU or on a GPU, or prints its CUDA source and its layouts for `sm_90a` or `sm_80`:
//!
//! ```sh
//! cargo run --release -p layout-kernel --features cuda --example softmax
//! cargo run --release -p layout-kernel --features cuda --example softmax -- --device cuda
//! cargo run --release -p layout-kernel --features cuda --example softmax -- --emit sm_90a
//! ```

#![forbid(unsafe_code)]

mod harness;
#[path = "kernels/rms_norm.rs"]
mod rms_norm;
#[path = "kernels/softmax.rs"]
mod softmax;

use harness::{Action, Result, Tolerance, random};
use layout_kernel::prelude::*;
use rms_norm::{EPSILON, long_rms_norm, rms_norm};
use softmax::{long_softmax, softmax};

const ROWS: usize = 37;
const TOLERANCE: Tolerance = Tolerance { relative: 1e-5, absolute: 0.0 };

fn example(action: &Action) -> Result {
    for columns in [1000, 5000] {
        let fits_in_a_tile = columns <= 1024;
        let x: Vec<_> = random(ROWS * columns, 1).map(|x| 8.0 * x).collect();
        let weight: Vec<_> = random(columns, 2).collect();
        let mut y = vec![0.0_f32; x.len()];
        let rows = layout!(({ROWS}, {columns}):({columns}, 1));
        let row_sums = |term: fn(f64) -> f64| -> Vec<f64> {
            x.chunks(columns).map(|row| row.iter().map(|&x| term(x.into())).sum()).collect()
        };

        let arguments = (ViewMut::new(&mut y, rows)?, View::new(&x, rows)?);
        if fits_in_a_tile {
            action.launch(softmax::<f32, 4, 1024>, softmax::<f32, 4, 1024>, arguments)?;
        } else {
            action.launch(long_softmax::<f32, 1, 2048>, long_softmax::<f32, 1, 2048>, arguments)?;
        }
        if !action.runs() {
            // One kernel's source is a whole file.
            return Ok(());
        }
        let totals = row_sums(f64::exp);
        let expected = |at: usize| f64::from(x[at]).exp() / totals[at / columns];
        action.verify(&format!("softmax of {ROWS} x {columns}"), &y, TOLERANCE, expected)?;

        let arguments = (ViewMut::new(&mut y, rows)?, View::new(&x, rows)?, View::new(&weight, layout!({columns}:1))?);
        if fits_in_a_tile {
            action.launch(rms_norm::<f32, 4, 1024>, rms_norm::<f32, 4, 1024>, arguments)?;
        } else {
            action.launch(long_rms_norm::<f32, 1, 2048>, long_rms_norm::<f32, 1, 2048>, arguments)?;
        }
        let squares = row_sums(|x| x * x);
        let root_mean_square = |row: usize| (squares[row] / columns as f64 + f64::from(EPSILON)).sqrt();
        let expected = |at: usize| f64::from(x[at]) / root_mean_square(at / columns) * f64::from(weight[at % columns]);
        action.verify(&format!("RMSNorm of {ROWS} x {columns}"), &y, TOLERANCE, expected)?;
    }
    Ok(())
}

fn main() -> std::process::ExitCode {
    harness::main(example)
}
