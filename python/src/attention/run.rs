//! Attention on either target, from types that are values to the typed call.

use std::ptr;

use layout_kernel::tile::{Float, Stored};
use layout_nn::prelude::*;
use layout_nn::{Error, Readable, Target, WORKSPACE_LEN, Writable};

use super::Inputs;
use crate::array::{Dtype, Strided};

/// A call takes the last four modes of an array.
const BLOCK_RANK: usize = 4;

/// (batch, head, position, feature).
type Heads = Layout!((?, ?, ?, ?):(?, ?, ?, ?));

fn layout_of(array: &Strided) -> Result<Heads, Error> {
    let [batch, heads, positions, features] = array.last_modes();
    Ok(try_layout!(
        ({batch.extent}, {heads.extent}, {positions.extent}, {features.extent}):
        ({batch.stride}, {heads.stride}, {positions.stride}, {features.stride})
    )?)
}

/// A target that can view its own memory by address.
pub(super) trait Addressable: Target + Sized {
    /// # Safety
    ///
    /// The layout's offsets from `address` must be elements in this target's memory, which last until its kernel has run.
    unsafe fn input<E: Stored, L: Layout>(&self, address: usize, layout: L) -> Result<impl Readable<E, Self>, Error>;

    /// # Safety
    ///
    /// As for [`input`](Self::input). Also, they must be writable, and none may lie on another or on another argument.
    unsafe fn output<E: Stored, L: Layout>(&self, address: usize, layout: L) -> Result<impl Writable<E, Self>, Error>;
}

impl Addressable for Cpu {
    unsafe fn input<E: Stored, L: Layout>(&self, address: usize, layout: L) -> Result<impl Readable<E, Self>, Error> {
        // SAFETY: the caller's promise.
        Ok(unsafe { View::<E, L>::from_raw_parts(ptr::with_exposed_provenance(address), layout) })
    }

    unsafe fn output<E: Stored, L: Layout>(&self, address: usize, layout: L) -> Result<impl Writable<E, Self>, Error> {
        // SAFETY: the caller's promise.
        Ok(unsafe { ViewMut::<E, L>::from_raw_parts(ptr::with_exposed_provenance_mut(address), layout) })
    }
}

impl Addressable for Gpu {
    unsafe fn input<E: Stored, L: Layout>(&self, address: usize, layout: L) -> Result<impl Readable<E, Self>, Error> {
        // SAFETY: the caller's promise.
        unsafe { DeviceTensor::<E, L>::from_raw_parts(ptr::without_provenance(address), layout, self.stream()) }
    }

    unsafe fn output<E: Stored, L: Layout>(&self, address: usize, layout: L) -> Result<impl Writable<E, Self>, Error> {
        // SAFETY: the caller's promise.
        unsafe { DeviceTensorMut::<E, L>::from_raw_parts(ptr::without_provenance_mut(address), layout, self.stream()) }
    }
}

/// Arrays that have one batch, and the options.
pub(super) struct Problem {
    pub(super) inputs: Inputs,
    pub(super) out: Strided,
    pub(super) is_causal: bool,
    pub(super) scale: Option<f32>,
}

impl Problem {
    /// Computes `out`. `workspace` is the address of [`WORKSPACE_LEN`] floats.
    ///
    /// # Safety
    ///
    /// The inputs must have passed `check_types`, and `out` must be an [`Output`](crate::array::Output) of their type. All
    /// the memory must be the target's, and last until the kernels have run.
    pub(super) unsafe fn run<T: Addressable>(&self, target: &T, workspace: Option<usize>) -> Result<(), Error> {
        let run_block = match self.out.dtype {
            Dtype::F16 => Self::run_block::<f16, T>,
            Dtype::Bf16 => Self::run_block::<bf16, T>,
            _ => Self::run_block::<f32, T>,
        };
        // SAFETY: the caller's promise.
        (0..self.out.block_count(BLOCK_RANK)).try_for_each(|block| unsafe { run_block(self, target, workspace, block) })
    }

    /// # Safety
    ///
    /// As for [`run`](Self::run), and `E` must be the element type.
    unsafe fn run_block<E: Float + Stored, T: Addressable>(
        &self,
        target: &T,
        workspace: Option<usize>,
        block: i64,
    ) -> Result<(), Error> {
        let Inputs { query, key, value, mask } = &self.inputs;
        let address = |array: &Strided| array.block_address(BLOCK_RANK, block);
        let mut attention = Attention::new().alignment(Alignment::Start);
        if self.is_causal {
            attention = attention.causal();
        }
        if let Some(scale) = self.scale {
            attention = attention.scale(scale);
        }
        // SAFETY: the caller's promise. A `bool` is one byte.
        unsafe {
            if let Some(workspace) = workspace {
                attention = attention.workspace(target.output::<f32, _>(workspace, layout!({WORKSPACE_LEN}:1))?);
            }
            if let Some(mask) = mask {
                let (address, layout) = (address(mask), layout_of(mask)?);
                attention = match mask.dtype {
                    Dtype::Bool => attention.boolean_mask(target.input::<u8, _>(address, layout)?),
                    Dtype::F16 => attention.mask(target.input::<f16, _>(address, layout)?),
                    Dtype::Bf16 => attention.mask(target.input::<bf16, _>(address, layout)?),
                    _ => attention.mask(target.input::<f32, _>(address, layout)?),
                };
            }
            let input = |array: &Strided| target.input::<E, _>(address(array), layout_of(array)?);
            let out = target.output::<E, _>(address(&self.out), layout_of(&self.out)?)?;
            attention.run(target, out, input(query)?, input(key)?, input(value)?)
        }
    }
}
