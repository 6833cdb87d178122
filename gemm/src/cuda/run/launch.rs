//! Putting a schedule's kernels on a stream, which only fills in addresses and factors.

#![allow(unsafe_code)]

use std::ffi::c_void;
use std::ptr;

use cudarc::driver::CudaStream;
use layout_kernel::cuda::runtime::TensorMap;

use super::kernels::Kernels;
use super::schedule::{Launch, Place, Schedule};
use crate::Error;
use crate::cuda::select::batch::strides;
use crate::cuda::select::matrix::CACHE_LINE;
use crate::cuda::select::problem::MATRICES;

/// What differs between two launches of one schedule.
#[derive(Clone, Copy)]
pub(crate) struct Bindings {
    /// The first element of each of the caller's matrices, and then the ends of the groups.
    pub(crate) addresses: [u64; MATRICES + 1],
    /// Alpha and beta.
    pub(crate) factors: [f64; 2],
}

/// `Matrix` in `problem.cuh`.
#[repr(C)]
#[derive(Default)]
struct Matrix {
    start: u64,
    strides: [i64; 3],
}

/// `Problem` in `problem.cuh`.
#[repr(C)]
struct Argument {
    matrices: [Matrix; MATRICES],
    group_ends: u64,
    factors: [f64; 2],
    sizes: [u32; 5],
}

impl Schedule {
    /// # Safety
    ///
    /// The addresses must be those of matrices that make the problem that this was scheduled for, and `workspace` must have
    /// `workspace_bytes`. All must be in the context of `kernels` and `stream`, and last until the launches have run.
    pub(crate) unsafe fn launch(
        &self,
        kernels: &Kernels,
        stream: &CudaStream,
        bindings: &Bindings,
        workspace: u64,
    ) -> Result<(), Error> {
        kernels.device.context().bind_to_thread()?;
        let workspace = workspace.next_multiple_of(CACHE_LINE as u64);
        // SAFETY: the caller's promise.
        self.launches.iter().try_for_each(|launch| unsafe { launch.start(kernels, stream, bindings, workspace) })
    }
}

impl Launch {
    /// # Safety
    ///
    /// As for [`Schedule::launch`].
    unsafe fn start(
        &self,
        kernels: &Kernels,
        stream: &CudaStream,
        bindings: &Bindings,
        workspace: u64,
    ) -> Result<(), Error> {
        let matrices = self.matrices.map(|matrix| {
            matrix.map_or_else(Matrix::default, |(place, layout)| {
                let start = match place {
                    Place::Given(index) => bindings.addresses[index],
                    Place::Workspace(offset) => workspace + offset as u64,
                };
                Matrix { start, strides: strides(layout) }
            })
        });
        let mut maps = [TensorMap::default(); 3];
        for ((shape, matrix), map) in self.maps.iter().zip(&matrices).zip(&mut maps) {
            kernels.device.encode(shape, matrix.start, map)?;
        }
        let [alpha, beta] = bindings.factors;
        let mut argument = Argument {
            matrices,
            group_ends: bindings.addresses[MATRICES],
            factors: [self.alpha.unwrap_or(alpha), beta],
            sizes: self.sizes.map(|size| size as u32),
        };
        let [map_a, map_b, map_c] = maps.each_mut().map(|map| ptr::from_mut(map).cast::<c_void>());
        let mut arguments = [(&raw mut argument).cast(), map_a, map_b, map_c];
        // SAFETY: every kernel takes a `Problem`, and then as many maps as the launch has. TMA clips to the maps, other
        // accesses are masked by coordinate, and the caller promised that every coordinate lies in its buffer.
        // Each kernel waits for the one before it.
        unsafe { kernels.device.launch(&self.kernel.loaded, self.blocks as u32, stream, &mut arguments) }
    }
}
