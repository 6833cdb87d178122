//! The operands of one product, and the check of its result.

use anyhow::{Result, ensure};
use layout_benchmarks::normal;
use layout_gemm::cpu::{Quantisation, Quantised};
use layout_gemm::{ViewMut, f16, layout};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

/// A few rows are multiplied by so many copies of the weights that none stays in a cache.
const BYTES_FROM_MEMORY: usize = 256 << 20;
const FEW_ROWS: usize = 16;
/// More rows are multiplied by enough copies for this many multiply-adds.
const LEAST_MULTIPLY_ADDS: usize = 1 << 30;
/// Rounding normal numbers to 8 bits gives a relative error of about 0.005.
const TOLERANCE: f64 = 0.012;
/// The rows of C that are checked, at most.
const CHECKED_ROWS: usize = 3;

pub struct Case {
    pub bits: usize,
    pub m: usize,
    pub n: usize,
    pub k: usize,
    pub copies: usize,
    pub gguf: Vec<u8>,
    pub weights: Quantised,
    pub a: Vec<f32>,
    /// Some rows of the product, summed in f64, with their indices.
    reference: Vec<(usize, Vec<f64>)>,
}

impl Case {
    pub fn new(bits: usize, [m, n, k]: [usize; 3]) -> Result<Self> {
        let mut rng = SmallRng::seed_from_u64(1);
        let block_bytes = 2 + 32 * bits / 8;
        let mut gguf = vec![0_u8; k * n / 32 * block_bytes];
        rng.fill(&mut gguf[..]);
        for block in gguf.chunks_mut(block_bytes) {
            block[..2].copy_from_slice(&f16::from_f32(rng.random_range(-0.01..0.01)).to_le_bytes());
        }
        let quantisation = if bits == 8 { Quantisation::Q8_0 } else { Quantisation::Q4_0 };
        let weights = Quantised::from_gguf(&gguf, [k, n], quantisation)?;
        let copies = if m <= FEW_ROWS {
            BYTES_FROM_MEMORY.div_ceil(gguf.len())
        } else {
            LEAST_MULTIPLY_ADDS.div_ceil(m * n * k)
        };

        let a = Vec::from_iter(normal(m * k, 2));
        let mut floats = vec![0.0_f32; k * n];
        weights.dequantise(ViewMut::new(&mut floats, layout!(({k}, {n}):(1, {k})))?)?;
        let dot = |x: &[f32], y: &[f32]| x.iter().zip(y).map(|(&x, &y)| f64::from(x) * f64::from(y)).sum();
        let row = |row: usize| (row, floats.chunks(k).map(|column| dot(&a[row * k..], column)).collect());
        let reference = (0..m).rev().step_by(m.div_ceil(CHECKED_ROWS)).map(row).collect();
        Ok(Self { bits, m, n, k, copies, gguf, weights, a, reference })
    }

    /// The peers decode the bytes themselves, so this also checks how we read GGUF.
    pub fn verify(&self, name: &str, c: &[f32]) -> Result<()> {
        for (row, wanted) in &self.reference {
            let found = &c[row * self.n..];
            let error: f64 = wanted.iter().zip(found).map(|(&x, &y)| (x - f64::from(y)).powi(2)).sum();
            let relative = (error / wanted.iter().map(|x| x * x).sum::<f64>()).sqrt();
            ensure!(relative < TOLERANCE, "{name} has a relative error of {relative} in row {row}");
        }
        Ok(())
    }
}
