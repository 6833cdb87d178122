//! The descriptors that tell `wgmma` how an operand lies in shared memory. [`SharedLayout`] derives their fields, for
//! `layout explain` too.

use layout_types::hopper::SharedLayout;
use layout_types::{DynLayout, DynTiledMma};

use super::{MmaInput, WARPGROUP, bits, from_modes, modes};
use crate::cuda::element::per_vector;
use crate::{Dtype, Error};

/// The descriptors of one operand. They count addresses and distances in vectors of 16 bytes.
#[derive(Debug)]
pub struct Descriptors {
    /// All of a descriptor but its address, which is the same for every instruction.
    pub fields: u64,
    /// (warpgroup, repeat, step of K, stage) -> where one instruction's part of the operand starts.
    pub starts: DynLayout,
}

impl Descriptors {
    /// For `stages`, (rows, K, stage).
    pub fn new(stages: &DynLayout, element: Dtype, mma: &DynTiledMma, input: MmaInput) -> Result<Self, Error> {
        let [m, n, _] = mma.atom().shape_mnk();
        let rows = if input == MmaInput::A { m } else { n };
        let descriptor = SharedLayout::new(stages, bits(element))
            .and_then(|shared| shared.wgmma_descriptor(rows))
            .map_err(|reason| Error::Unsupported(format!("wgmma cannot read the tile {stages}: {reason}")))?;

        let [threads, _, repeats, steps, stage] = modes(&mma.partition_layout(input.into(), &stages.unswizzled())?);
        // All threads of a warpgroup give the same descriptor.
        let warpgroups = threads.composition(DynLayout::with_stride(threads.size() / WARPGROUP, WARPGROUP)?)?;
        let starts = from_modes([&warpgroups, &repeats, &steps, &stage])?.upcast(per_vector(element) as usize)?;
        Ok(Self { fields: descriptor.bits(), starts })
    }
}
