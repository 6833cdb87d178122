//! The linear layers of a language model: activations of `f32` by `[out, in]` weights of any float type.

use anyhow::Result;
use layout_benchmarks::normal;
use layout_kernel::prelude::*;
use layout_kernel::simd::{Load, Simd, dispatch};

use crate::products::{Product, row_major};
use crate::race::{Contestant, Race, Threads, many_normal};

/// The weights of all the layers that decoding goes through. No cache holds them.
const MODEL_BYTES: usize = 256 << 20;

pub trait Weight: Float + Load<Lane = f32> + Into<f32> + Sync {
    const NAME: &str;

    fn nearest(value: f32) -> Self;
}

impl Weight for f32 {
    const NAME: &str = "f32";

    fn nearest(value: f32) -> Self {
        value
    }
}

impl Weight for bf16 {
    const NAME: &str = "bf16";

    fn nearest(value: f32) -> Self {
        Self::from_f32(value)
    }
}

fn linear<W: Weight, const M: usize, const N: usize, const K: usize>(y: Out<f32, M, N>, x: In<f32>, weights: In<W>) {
    let [i, j, _] = y.position();
    let steps = range(0, x.columns().div_ceil(K));
    let (x, weights) = (x.tiles::<M, K>(0), weights.tiles::<N, K>(0));
    y.store(steps.fold(Mat::zeros(), |sums, k| x.load(i, k).mma(weights.load(j, k).cast::<f32>().t(), sums)));
}

type Linear<W, const M: usize, const N: usize> = Kernel<(Out<f32, M, N>, In<f32>, In<W>)>;

fn launch<W: Weight, const M: usize, const N: usize>(
    kernel: &Linear<W, M, N>,
    cpu: &Cpu,
    [m, n, k]: [usize; 3],
    (y, x, weights): (&mut [f32], &[f32], &[W]),
) -> Result<()> {
    let y = ViewMut::new(y, row_major(m, n))?;
    Ok(kernel.run(cpu, (y, View::new(x, row_major(m, k))?, View::new(weights, row_major(n, k))?))?)
}

/// Many rows, against the library's product by the same weights in `f32`.
pub fn prefill<W: Weight, const M: usize, const N: usize, const K: usize>(sizes @ [m, n, k]: [usize; 3]) -> Result<()> {
    let kernel = Kernel::new(linear::<W, M, N, K>)?;
    let x: Vec<_> = normal(m * k, 1).collect();
    let weights: Vec<_> = normal(n * k, 2).map(W::nearest).collect();
    let widened: Vec<_> = weights.iter().map(|&weight| weight.into()).collect();
    let product = Product { x: &x, weights: &widened, sizes };
    let run = &|threads: Threads, y: &mut [f32]| launch(&kernel, &threads.cpu(), sizes, (y, &x, &weights));
    let name = format!("{m}x{n}x{k}, {} weights, tile {M}x{N}x{K}", W::NAME);
    product.race(name, Contestant { run, expected: &|at| product.element(at) })
}

/// A few rows through many layers, with a launch for each, against one pass that only sums all the weights.
pub fn decoding<W: Weight, const M: usize, const N: usize, const K: usize>(
    sizes @ [m, n, k]: [usize; 3],
) -> Result<()> {
    let kernel = Kernel::new(linear::<W, M, N, K>)?;
    let x: Vec<_> = normal(m * k, 1).collect();
    let layers = MODEL_BYTES.div_ceil(n * k * size_of::<W>());
    let weights: Vec<_> = many_normal(layers * n * k).map(W::nearest).collect();
    let widened = |range: std::ops::Range<usize>| weights[range].iter().map(|&weight| f64::from(weight.into()));

    let run = &|threads: Threads, y: &mut [f32]| {
        let (cpu, mut layers) = (threads.cpu(), y.chunks_mut(m * n).zip(weights.chunks(n * k)));
        layers.try_for_each(|(y, weights)| launch(&kernel, &cpu, sizes, (y, &x, weights)))
    };
    let expected = &|at: usize| {
        let start = (at / (m * n) * n + at % n) * k;
        widened(start..start + k).zip(&x[at / n % m * k..]).map(|(weight, &x)| weight * f64::from(x)).sum()
    };

    /// The rows of weights that the peer sums at a time.
    const ROWS: usize = 32;
    let read_all = |threads: Threads, y: &mut [f32]| {
        threads.for_each_part(y, ROWS * m, |part, y| {
            y.fill(dispatch!(|simd| sum(simd, &weights[part * ROWS * k..][..y.len() / m * k])));
        });
        Ok(())
    };
    let part_sum = |at: usize| {
        let start = at / (ROWS * m) * ROWS * k;
        widened(start..weights.len().min(start + ROWS * k)).sum()
    };

    Race {
        name: format!("{m}x{n}x{k}, {} weights, tile {M}x{N}x{K}", W::NAME),
        work: 1e-9 * size_of_val(&weights[..]) as f64,
        elements: layers * m * n,
        tolerance: 1e-5,
        scale: ((ROWS * k) as f64).sqrt(),
        ours: Contestant { run, expected },
        peers: &[Contestant { run: &read_all, expected: &part_sum }],
    }
    .run()
}

#[inline(always)]
fn sum<S: Simd, W: Weight>(simd: S, weights: &[W]) -> f32 {
    const WAYS: usize = 4;
    let mut sums = [simd.splat(0.0); WAYS];
    let body = weights.chunks_exact(WAYS * S::LANES);
    let rest: f32 = body.remainder().iter().map(|&weight| weight.into()).sum();
    for piece in body {
        for (way, sum) in sums.iter_mut().enumerate() {
            *sum += simd.load(&piece[way * S::LANES..]);
        }
    }
    (sums[0] + sums[1] + (sums[2] + sums[3])).reduce_sum() + rest
}
