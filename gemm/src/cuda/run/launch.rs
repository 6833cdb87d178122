//! Putting a schedule's kernels on a stream, with the addresses, alpha and beta of one call.

#![allow(unsafe_code)]

use std::ffi::c_void;
use std::ptr;

use cudarc::driver::CudaStream;
use layout_kernel::cuda::runtime::TensorMap;

use super::kernels::Kernels;
use super::schedule::{Address, Launch, MatrixArgument, Schedule};
use crate::Error;
use crate::cuda::select::alignment::CACHE_LINE;
use crate::cuda::select::batch::strides;
use crate::cuda::select::role::{ByRole, Role};

/// What differs between two launches of one schedule.
#[derive(Clone, Copy)]
pub(crate) struct Bindings {
    /// The address of the first element of each of the caller's matrices.
    pub(crate) matrices: ByRole<u64>,
    /// The address of the ends of the groups.
    pub(crate) group_ends: u64,
    pub(crate) alpha: f64,
    pub(crate) beta: f64,
}

/// `Matrix` as `kernel/emit/argument.rs` defines it.
#[repr(C)]
#[derive(Default)]
struct RawMatrix {
    start: u64,
    strides: [i64; 3],
}

/// `Problem` as `kernel/emit/argument.rs` defines it.
#[repr(C)]
struct RawProblem {
    matrices: ByRole<RawMatrix>,
    group_ends: u64,
    alpha: f64,
    beta: f64,
    m: u32,
    n: u32,
    k: u32,
    batches: u32,
    splits: u32,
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
        let resolve = |MatrixArgument { address, layout }| {
            let start = match address {
                Address::Caller(role) => bindings.matrices[role],
                Address::Workspace(offset) => workspace + offset as u64,
            };
            RawMatrix { start, strides: strides(layout) }
        };
        let matrices = ByRole::from_fn(|role| self.matrices[role].map_or_else(RawMatrix::default, resolve));
        let mut maps = [TensorMap::default(); 3];
        for ((shape, role), map) in self.maps.iter().zip([Role::A, Role::B, Role::C]).zip(&mut maps) {
            kernels.device.encode(shape, matrices[role].start, map)?;
        }
        // The checks of the problem keep its sizes within 32 bits.
        let mut argument = RawProblem {
            matrices,
            group_ends: bindings.group_ends,
            alpha: self.alpha.unwrap_or(bindings.alpha),
            beta: bindings.beta,
            m: self.sizes.m as u32,
            n: self.sizes.n as u32,
            k: self.sizes.k as u32,
            batches: self.sizes.batch as u32,
            splits: self.splits as u32,
        };
        let [map_a, map_b, map_c] = maps.each_mut().map(|map| ptr::from_mut(map).cast::<c_void>());
        let mut arguments = [(&raw mut argument).cast(), map_a, map_b, map_c];
        // SAFETY: every kernel takes a `Problem`, and then as many maps as the launch has. TMA clips to the maps, other
        // accesses are masked by coordinate, and the caller promised that every coordinate lies in its buffer.
        // Each kernel waits for the one before it.
        unsafe { kernels.device.launch(&self.kernel.loaded, self.blocks as u32, stream, &mut arguments) }
    }
}
