//! A padded 3x3 convolution in bf16, with no copy of the images. The kernel and its layout are in `kernels/convolution.rs`.
//!
//! It runs on the CPU or on a GPU, or prints its CUDA source and its layouts for `sm_90a` or `sm_80`:
//!
//! ```sh
//! cargo run --release -p layout-kernel --features cuda --example convolution
//! cargo run --release -p layout-kernel --features cuda --example convolution -- --device cuda
//! cargo run --release -p layout-kernel --features cuda --example convolution -- --emit sm_90a
//! ```

#![forbid(unsafe_code)]

#[path = "kernels/convolution.rs"]
mod convolution;
mod harness;

use convolution::{Images, convolution};
use harness::{Action, Result, Tolerance, random};
use layout_kernel::prelude::*;

fn example(action: &Action) -> Result {
    let images @ Images { height, width, channels, .. } = Images { count: 2, height: 9, width: 11, channels: 64 };
    let (pixels, patch, filter_count) = (images.pixels(), 9 * channels, 40);
    let x: Vec<_> = random(pixels * channels, 1).map(bf16::from_f32).collect();
    let filters: Vec<_> = random(filter_count * patch, 2).map(bf16::from_f32).collect();
    let mut y = vec![bf16::ZERO; pixels * filter_count];

    let arguments = (
        ViewMut::new(&mut y, layout!(({pixels}, {filter_count}):({filter_count}, 1)))?,
        Masked::new(View::new(&x, images.layout())?, images.im2col())?,
        View::new(&filters, layout!(({filter_count}, {patch}):({patch}, 1)))?,
    );
    action.launch(convolution::<bf16, 192, 128, 384>, convolution::<bf16, 128, 128, 64>, arguments)?;

    // A result is rounded to the 8 bits of a bf16.
    action.verify("convolution", &y, Tolerance { relative: 1.0 / 256.0, absolute: 1e-3 }, |at| {
        let (pixel, filter) = (at / filter_count, at % filter_count);
        let (column, row, image) = (pixel % width, pixel / width % height, pixel / width / height);
        let neighbour = |at: usize, step: usize, extent: usize| (at + step).checked_sub(1).filter(|&at| at < extent);
        let tap = |tap: usize| {
            let source =
                (image * height + neighbour(row, tap / 3, height)?) * width + neighbour(column, tap % 3, width)?;
            let pairs = x[source * channels..][..channels].iter().zip(&filters[filter * patch + tap * channels..]);
            Some(pairs.map(|(x, weight)| x.to_f64() * weight.to_f64()).sum::<f64>())
        };
        (0..9).filter_map(tap).sum()
    })
}

fn main() -> std::process::ExitCode {
    harness::main(example)
}
