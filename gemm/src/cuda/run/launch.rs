//! Putting a schedule's kernels on a stream, with the addresses, alpha and beta of one call.

#![allow(unsafe_code)]

use std::ffi::c_void;
use std::ptr;

use cudarc::driver::CudaStream;
use layout_kernel::cuda::runtime::TensorMap;

use super::kernels::Kernels;
use super::schedule::{Address, Launch, MapArgument, MatrixArgument, Schedule};
use crate::Error;
use crate::cuda::select::alignment::CACHE_LINE;
use crate::cuda::select::batch::strides;
use crate::cuda::select::role::{ByRole, Role};

/// The most tensor maps of a kernel: two each for A and B, and one each for C and for two matrices of scales.
const MAX_MAPS: usize = 7;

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

/// `Matrix` as `kernel/argument.rs` defines it.
#[repr(C)]
#[derive(Clone, Copy, Default)]
struct RawMatrix {
    start: u64,
    strides: [i64; 3],
}

/// `Problem` as `kernel/argument.rs` defines it.
#[repr(C)]
struct RawProblem {
    matrices: [RawMatrix; Role::USUAL],
    group_ends: u64,
    alpha: f64,
    beta: f64,
    m: u32,
    n: u32,
    k: u32,
    batches: u32,
    splits: u32,
    /// The driver reads these only for a kernel whose struct has them.
    rare_matrices: [RawMatrix; Role::ALL.len() - Role::USUAL],
}

impl Schedule {
    /// Puts the kernels on `stream`.
    ///
    /// # Safety
    ///
    /// The matrices at the addresses in `bindings` must have the types, layouts, alignment and padding of the problem that
    /// was scheduled. `workspace` must be the address of [`Self::workspace_bytes`] bytes. All that memory must be in the
    /// context of `kernels` and `stream`, and last until the kernels have run.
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
        let resolve = |MatrixArgument { address, layout, .. }| {
            let start = match address {
                Address::Caller(role) => bindings.matrices[role],
                Address::Workspace(offset) => workspace + offset as u64,
            };
            RawMatrix { start, strides: strides(layout) }
        };
        let matrices = ByRole::from_fn(|role| self.matrices[role].map_or_else(RawMatrix::default, resolve));
        let mut maps = [TensorMap::default(); MAX_MAPS];
        for (MapArgument { role, shape }, map) in self.maps.iter().zip(&mut maps) {
            kernels.device.encode_tensor_map(shape, matrices[*role].start, map)?;
        }
        // The checks of the problem keep its sizes within 32 bits.
        let mut argument = RawProblem {
            matrices: std::array::from_fn(|number| matrices[Role::ALL[number]]),
            group_ends: bindings.group_ends,
            alpha: self.alpha.unwrap_or(bindings.alpha),
            beta: bindings.beta,
            m: self.sizes.m as u32,
            n: self.sizes.n as u32,
            k: self.sizes.k as u32,
            batches: self.sizes.batch as u32,
            splits: self.splits as u32,
            rare_matrices: std::array::from_fn(|number| matrices[Role::ALL[Role::USUAL + number]]),
        };
        // The driver reads only as many of these as the kernel has parameters.
        let mut arguments = [(&raw mut argument).cast::<c_void>(); MAX_MAPS + 2];
        arguments[1..=MAX_MAPS].copy_from_slice(&maps.each_mut().map(|map| ptr::from_mut(map).cast()));
        arguments[1 + self.maps.len()] = self.leaves.as_ptr().cast_mut().cast();
        // SAFETY: every kernel takes a `Problem`, as many maps as the launch has, and its leaves if it has any. TMA
        // clips to the maps, other accesses are masked by coordinate, and the caller promised that every coordinate lies in its buffer.
        // Each kernel waits for the one before it.
        unsafe { kernels.device.launch(&self.kernel.loaded, self.blocks as u32, stream, &mut arguments) }
    }
}

#[cfg(test)]
mod tests {
    use std::mem::offset_of;

    use super::*;
    use crate::cuda::{Arch, Dtype, Source};

    /// Checks the names and offsets of the fields of an emitted struct, and its size, by the rules of C.
    fn assert_struct(source: &str, name: &str, fields: &[(&str, usize)], size: usize) {
        let (_, rest) = source.split_once(&format!("struct {name} {{")).unwrap();
        let (body, _) = rest.split_once("};").unwrap();
        let mut emitted = Vec::new();
        let mut end = 0_usize;
        for line in body.lines().filter(|line| !line.contains("//")) {
            let Some((field_type, field)) = line.trim().trim_end_matches(';').rsplit_once(' ') else { continue };
            let bytes = match field_type {
                "Matrix" => size_of::<RawMatrix>(),
                "void*" | "const u32*" | "s64" | "f64" => 8,
                "u32" => 4,
                other => panic!("the size of {other} is unknown"),
            };
            let offset = end.next_multiple_of(bytes.min(8));
            emitted.push((field, offset));
            end = offset + bytes;
        }
        assert_eq!(emitted, fields);
        assert_eq!(end.next_multiple_of(8), size);
    }

    #[test]
    fn the_argument_on_the_host_is_the_emitted_struct() {
        let source = Source::new(Arch::Sm80, Dtype::F32).emit().unwrap();
        let stride = |mode: usize| offset_of!(RawMatrix, strides) + mode * size_of::<i64>();
        let fields = [
            ("start", offset_of!(RawMatrix, start)),
            ("row_stride", stride(0)),
            ("column_stride", stride(1)),
            ("batch_stride", stride(2)),
        ];
        assert_struct(&source, "Matrix", &fields, size_of::<RawMatrix>());

        let matrix = |role: Role| offset_of!(RawProblem, matrices) + role as usize * size_of::<RawMatrix>();
        let fields = [
            ("a", matrix(Role::A)),
            ("b", matrix(Role::B)),
            ("c", matrix(Role::C)),
            ("a_scale", matrix(Role::AScale)),
            ("b_scale", matrix(Role::BScale)),
            ("bias", matrix(Role::Bias)),
            ("residual", matrix(Role::Residual)),
            ("group_ends", offset_of!(RawProblem, group_ends)),
            ("alpha", offset_of!(RawProblem, alpha)),
            ("beta", offset_of!(RawProblem, beta)),
            ("m", offset_of!(RawProblem, m)),
            ("n", offset_of!(RawProblem, n)),
            ("k", offset_of!(RawProblem, k)),
            ("batches", offset_of!(RawProblem, batches)),
            ("splits", offset_of!(RawProblem, splits)),
        ];
        assert_struct(&source, "Problem", &fields, offset_of!(RawProblem, rare_matrices));
        // `ByRole` is filled in the order of `ALL`, and indexed by the discriminant.
        assert!(Role::ALL.iter().enumerate().all(|(number, &role)| role as usize == number));
    }
}
