//! A matrix product in bf16 with an epilogue of its own: a bias and a leaky ReLU. The kernel is in `kernels/gemm.rs`.
//!
//! It runs on the CPU or on a GPU, or prints its CUDA source and its layouts for `sm_90a` or `sm_80`:
//!
//! ```sh
//! cargo run --release -p layout-kernel --features cuda --example gemm
//! cargo run --release -p layout-kernel --features cuda --example gemm -- --device cuda
//! cargo run --release -p layout-kernel --features cuda --example gemm -- --emit sm_90a
//! ```

#![forbid(unsafe_code)]

#[path = "kernels/gemm.rs"]
mod gemm;
mod harness;

use gemm::{LEAK, leaky_relu, linear};
use harness::{Action, Result, Tolerance, random};
use layout_kernel::prelude::*;

fn example(action: &Action) -> Result {
    let (m, n, k) = (200, 264, 136);
    let x: Vec<_> = random(m * k, 1).map(bf16::from_f32).collect();
    let weights: Vec<_> = random(n * k, 2).map(bf16::from_f32).collect();
    let bias: Vec<_> = random(n, 3).collect();
    let mut y = vec![bf16::ZERO; m * n];

    let arguments = (
        ViewMut::new(&mut y, layout!(({m}, {n}):({n}, 1)))?,
        View::new(&x, layout!(({m}, {k}):({k}, 1)))?,
        View::new(&weights, layout!(({n}, {k}):({k}, 1)))?,
        View::new(&bias, layout!({n}:1))?,
    );
    action.launch(linear::<bf16, 192, 256, 256>(leaky_relu), linear::<bf16, 128, 256, 64>(leaky_relu), arguments)?;

    // A result is rounded to the 8 bits of a bf16.
    action.verify("linear layer", &y, Tolerance { relative: 1.0 / 256.0, absolute: 1e-4 }, |at| {
        let (row, column) = (at / n, at % n);
        let terms = (0..k).map(|step| x[row * k + step].to_f64() * weights[column * k + step].to_f64());
        let sum = terms.sum::<f64>() + f64::from(bias[column]);
        if sum < 0.0 { f64::from(LEAK) * sum } else { sum }
    })
}

fn main() -> std::process::ExitCode {
    harness::main(example)
}
