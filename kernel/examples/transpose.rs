//! A transpose. The kernel is in `kernels/transpose.rs`.
//!
//! It runs on the CPU or on a GPU, or prints its CUDA source and its layouts for `sm_90a` or `sm_80`:
//!
//! ```sh
//! cargo run --release -p layout-kernel --features cuda --example transpose
//! cargo run --release -p layout-kernel --features cuda --example transpose -- --device cuda
//! cargo run --release -p layout-kernel --features cuda --example transpose -- --emit sm_90a
//! ```

#![forbid(unsafe_code)]

mod harness;
#[path = "kernels/transpose.rs"]
mod transpose;

use harness::{Action, Result, Tolerance, random};
use layout_kernel::prelude::*;
use transpose::transpose;

fn example(action: &Action) -> Result {
    let (rows, columns) = (300, 500);
    let x: Vec<_> = random(rows * columns, 1).collect();
    let mut y = vec![0.0_f32; x.len()];

    let arguments = (
        ViewMut::new(&mut y, layout!(({columns}, {rows}):({rows}, 1)))?,
        View::new(&x, layout!(({rows}, {columns}):({columns}, 1)))?,
    );
    action.launch(transpose::<f32, 64, 64>, transpose::<f32, 64, 64>, arguments)?;

    let exactly = Tolerance { relative: 0.0, absolute: 0.0 };
    action.verify("transpose", &y, exactly, |at| x[at % rows * columns + at / rows].into())
}

fn main() -> std::process::ExitCode {
    harness::main(example)
}
