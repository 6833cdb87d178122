//! A linear layer and a convolution, against the library's products.

#[path = "../../../kernel/examples/kernels/convolution.rs"]
mod convolution_kernel;
#[path = "../../../kernel/examples/kernels/gemm.rs"]
mod gemm_kernel;

use anyhow::Result;
use convolution_kernel::Images;
use layout_benchmarks::normal;
use layout_gemm::Gemm;
use layout_kernel::prelude::*;

use crate::race::{Contestant, Race, Threads};

pub fn row_major(rows: usize, columns: usize) -> Layout!((?, ?):(?, 1)) {
    layout!(({rows}, {columns}):({columns}, 1))
}

/// `x * weights^T`, for row-major matrices.
pub struct Product<'a> {
    pub x: &'a [f32],
    pub weights: &'a [f32],
    /// M, N and K.
    pub sizes: [usize; 3],
}

impl Product<'_> {
    pub fn element(&self, at: usize) -> f64 {
        let [_, n, k] = self.sizes;
        let pairs = self.x[at / n * k..][..k].iter().zip(&self.weights[at % n * k..]);
        pairs.map(|(&x, &weight)| f64::from(x) * f64::from(weight)).sum()
    }

    fn by_library(&self, threads: Threads, y: &mut [f32]) -> Result<()> {
        let [m, n, k] = self.sizes;
        let cpu = layout_gemm::cpu::Cpu::new();
        let cpu = if threads == Threads::One { cpu.serial() } else { cpu };
        let (x, weights) = (View::new(self.x, row_major(m, k))?, View::new(self.weights, row_major(n, k))?);
        Ok(cpu.run(&Gemm::new(), x, weights.transposed(), ViewMut::new(y, row_major(m, n))?)?)
    }

    pub fn race(&self, name: String, ours: Contestant<'_>) -> Result<()> {
        let [m, n, k] = self.sizes;
        let peers = &[Contestant { run: &|threads, y| self.by_library(threads, y), expected: &|at| self.element(at) }];
        let work = 2e-9 * (m * n * k) as f64;
        Race { name, work, elements: m * n, tolerance: 1e-5, scale: (k as f64).sqrt(), ours, peers }.run()
    }
}

pub fn gemm<const M: usize, const N: usize, const K: usize>(sizes @ [m, n, k]: [usize; 3]) -> Result<()> {
    let kernel = Kernel::new(gemm_kernel::linear::<f32, M, N, K>(gemm_kernel::leaky_relu))?;
    let [x, weights, bias]: [Vec<_>; 3] =
        [(m * k, 1), (n * k, 2), (n, 3)].map(|(count, seed)| normal(count, seed).collect());
    let product = Product { x: &x, weights: &weights, sizes };
    let run = &|threads: Threads, y: &mut [f32]| {
        let arguments = (
            ViewMut::new(y, row_major(m, n))?,
            View::new(&x, row_major(m, k))?,
            View::new(&weights, row_major(n, k))?,
            View::new(&bias, row_major(1, n))?,
        );
        Ok(kernel.run(&threads.cpu(), arguments)?)
    };
    let expected = &|at: usize| {
        let sum = product.element(at) + f64::from(bias[at % n]);
        sum.max(f64::from(gemm_kernel::LEAK) * sum)
    };
    product.race(format!("{m}x{n}x{k}, tile {M}x{N}x{K}"), Contestant { run, expected })
}

/// The matrix of patches, by plain loops.
fn im2col(Images { count, height, width, channels }: Images, x: &[f32]) -> Vec<f32> {
    let mut patches = Vec::new();
    for pixel in 0..count * height * width {
        let (column, row, image) = (pixel % width, pixel / width % height, pixel / width / height);
        for tap in 0..9 {
            let neighbour =
                |at: usize, step: usize, extent: usize| (at + step).checked_sub(1).filter(|&at| at < extent);
            match neighbour(row, tap / 3, height).zip(neighbour(column, tap % 3, width)) {
                Some((row, column)) => {
                    patches.extend(&x[((image * height + row) * width + column) * channels..][..channels])
                }
                None => patches.extend(std::iter::repeat_n(0.0, channels)),
            }
        }
    }
    patches
}

pub fn convolution<const M: usize, const N: usize, const K: usize>(
    [count, height, width, channels]: [usize; 4],
    filter_count: usize,
) -> Result<()> {
    let kernel = Kernel::new(convolution_kernel::convolution::<f32, M, N, K>)?;
    let images = Images { count, height, width, channels };
    let sizes @ [m, n, k] = [images.pixels(), filter_count, 9 * channels];
    let [x, filters]: [Vec<_>; 2] = [(m * channels, 1), (n * k, 2)].map(|(count, seed)| normal(count, seed).collect());
    let product = Product { x: &im2col(images, &x), weights: &filters, sizes };
    let patches = Masked::new(View::new(&x, images.layout())?, images.im2col())?;
    let run = &|threads: Threads, y: &mut [f32]| {
        let arguments = (ViewMut::new(y, row_major(m, n))?, &patches, View::new(&filters, row_major(n, k))?);
        Ok(kernel.run(&threads.cpu(), arguments)?)
    };
    let name = format!("{count} of {height}x{width}x{channels}, {filter_count} filters, tile {M}x{N}x{K}");
    product.race(name, Contestant { run, expected: &|at| product.element(at) })
}
