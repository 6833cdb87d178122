//! The 4-bit weights of a product, and the same numbers as bf16 for the peer.

use anyhow::Result;
use layout_benchmarks::normal;
use layout_gemm::cpu::{Quantisation, Quantised};
use layout_gemm::cuda::{DeviceQuantised, Gpu};
use layout_gemm::{View, ViewMut, bf16, layout};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use crate::contest::ROTATED_BYTES;
use crate::work::SCALE_BLOCK;

pub struct Weights {
    /// Enough of them to keep each out of the L2 cache until its next turn.
    pub copies: Vec<DeviceQuantised<bf16>>,
    /// Consecutive along K.
    pub floats: Vec<bf16>,
}

impl Weights {
    /// The integers are uniform, and the weights' variance is about 1.
    pub fn new(gpu: &Gpu, [k, n]: [usize; 2]) -> Result<Self> {
        let mut integers = vec![0_i8; k * n];
        SmallRng::seed_from_u64(2).fill(&mut integers[..]);
        integers.iter_mut().for_each(|integer| *integer >>= 4);
        let groups = k.div_ceil(SCALE_BLOCK);
        let scales: Vec<_> = normal(groups * n, 3).map(|number| bf16::from_f32(0.2 + 0.02 * number)).collect();
        let matrix = layout!(({k}, {n}):(1, {k}));
        let on_host = Quantised::from_integers(
            View::new(&integers, matrix)?,
            View::new(&scales, layout!(({groups}, {n}):(1, {groups})))?,
            Quantisation::INT4.groups_of(SCALE_BLOCK),
        )?;
        let mut floats = vec![bf16::ZERO; k * n];
        on_host.dequantise(ViewMut::new(&mut floats, matrix)?)?;
        let first = gpu.upload_quantised([&on_host])?;
        let copies = vec![first.clone(); ROTATED_BYTES.div_ceil(first.size_in_bytes())];
        gpu.context().synchronize()?;
        Ok(Self { copies, floats })
    }
}
