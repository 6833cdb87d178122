//! Launching a prepared product, which only fills in addresses.

#![allow(unsafe_code)]

use std::sync::Arc;

use cudarc::driver::{
    CudaFunction, CudaStream, CudaViewMut, DevicePtr, DevicePtrMut, DeviceSlice, LaunchConfig, PushKernelArg,
};
use layout_types::prelude::*;

use super::emit::{ELEMENTWISE_THREADS, ElementwiseTile};
use super::placed::{CACHE_LINE, Placed, orient};
use super::prepare::{Prepared, Product, Work, check_context};
use super::tensor_map::TensorMap;
use super::{DeviceView, DeviceViewMut, Element};
use crate::product::{extents, is_column_major, strides};
use crate::{Error, Tiling};

impl<A: Element, B: Element, C: Element> Prepared<A, B, C> {
    /// The size of the workspace that a launch needs. It is 0 if TMA can read both operands where they lie.
    pub fn workspace_bytes(&self) -> usize {
        self.workspace_bytes
    }

    /// The layouts of the kernel. A product with nothing to sum has none.
    pub fn tiling(&self) -> Tiling {
        if let Work::Product(product) = &self.work { product.kernel.spec.tiling() } else { Tiling(Vec::new()) }
    }

    /// Puts the product on `stream`. It neither allocates on the device, compiles nor waits.
    pub fn launch(
        &self,
        stream: &CudaStream,
        a: &DeviceView<'_, A>,
        b: &DeviceView<'_, B>,
        c: &mut DeviceViewMut<'_, C>,
        workspace: &mut CudaViewMut<'_, u8>,
    ) -> Result<(), Error> {
        let ([first, second, third], given) = (self.layouts, [a.layout, b.layout, c.layout]);
        if given != self.layouts {
            return Err(Error::Shape(format!(
                "the product was prepared for the layouts {first}, {second} and {third}, not {given:?}"
            )));
        }
        if workspace.len() < self.workspace_bytes {
            return Err(Error::Shape(format!(
                "the workspace has {} bytes, but the product needs {}",
                workspace.len(),
                self.workspace_bytes
            )));
        }
        check_context(
            &self.context,
            &[stream, a.buffer.stream(), b.buffer.stream(), c.buffer.stream(), workspace.stream()],
        )?;
        // The guards tell cudarc, once the kernels are on the stream, that they use these buffers.
        let ((a_buffer, _a_guard), (b_buffer, _b_guard)) = (a.buffer.device_ptr(stream), b.buffer.device_ptr(stream));
        let ((c_buffer, _c_guard), (spare, _spare_guard)) =
            (c.buffer.device_ptr_mut(stream), workspace.device_ptr_mut(stream));
        let placed = orient([
            Placed::new::<A>(a_buffer, a.origin, first),
            Placed::new::<B>(b_buffer, b.origin, second),
            Placed::new::<C>(c_buffer, c.origin, third),
        ]);
        match &self.work {
            Work::Nothing => Ok(()),
            // SAFETY: `scale` takes a float, and `DeviceViewMut` proved that C lies in its buffer.
            Work::Scale(function) => unsafe {
                launch_elementwise(stream, function, placed[2], Extra::Factor(self.beta))
            },
            Work::Product(product) => {
                self.launch_product(stream, product, placed, spare.next_multiple_of(CACHE_LINE as u64))
            }
        }
    }

    fn launch_product(
        &self,
        stream: &CudaStream,
        product: &Product,
        placed @ [a, _, c]: [Placed; 3],
        workspace: u64,
    ) -> Result<(), Error> {
        let (spec, repacks) = (&product.kernel.spec, &product.repacks);
        let read = [0, 1].map(|index| {
            repacks[index].as_ref().map_or(placed[index], |repack| Placed {
                address: workspace + repack.start as u64,
                layout: repack.layout,
            })
        });
        let [map_a, map_b] = [0, 1].map(|index| {
            TensorMap::new(read[index].address, read[index].layout, &spec.operands[index].boxes, A::DTYPE)
        });
        let map_c = spec.staging.as_ref().map(|staging| TensorMap::new(c.address, c.layout, &staging.boxes, C::DTYPE));
        let maps = [Some(map_a?), Some(map_b?), map_c.transpose()?];
        for (index, repack) in repacks.iter().enumerate() {
            if let Some(repack) = repack {
                // SAFETY: `repack` takes a matrix. That lies in its buffer, and the copy in the workspace, whose size was checked.
                unsafe { launch_elementwise(stream, &repack.function, read[index], Extra::Source(placed[index]))? };
            }
        }

        let ([m, n], [_, k]) = (extents(c.layout).map(|size| size as u32), extents(a.layout).map(|size| size as u32));
        let ([row_stride, column_stride], mut builder) =
            (strides(c.layout), stream.launch_builder(&product.kernel.function));
        maps.iter().flatten().for_each(|map| _ = builder.arg(map));
        builder
            .arg(&c.address)
            .arg(&row_stride)
            .arg(&column_stride)
            .arg(&m)
            .arg(&n)
            .arg(&k)
            .arg(&self.alpha)
            .arg(&self.beta);
        // SAFETY: the arguments are those of the emitted signature. TMA clips to the maps, direct accesses are masked
        // by coordinate, and the views proved that every coordinate lies in its buffer.
        unsafe { builder.launch(config(product.blocks, spec.threads() as usize, spec.shared.bytes as u32)) }?;
        Ok(())
    }

    pub(super) fn launch_with_new_workspace(
        &self,
        stream: &Arc<CudaStream>,
        a: &DeviceView<'_, A>,
        b: &DeviceView<'_, B>,
        c: &mut DeviceViewMut<'_, C>,
    ) -> Result<(), Error> {
        // SAFETY: the kernels read only those bytes of the workspace that they have written.
        let mut workspace = unsafe { stream.alloc(self.workspace_bytes.max(1)) }?;
        self.launch(stream, a, b, c, &mut workspace.as_view_mut())
    }
}

fn config(blocks: usize, threads: usize, shared_mem_bytes: u32) -> LaunchConfig {
    LaunchConfig { grid_dim: (blocks as u32, 1, 1), block_dim: (threads as u32, 1, 1), shared_mem_bytes }
}

/// What an elementwise kernel takes after its target.
enum Extra {
    Factor(f32),
    Source(Placed),
}

/// # Safety
///
/// `function` must take `extra`, and the matrices must lie in device memory and have its element type.
unsafe fn launch_elementwise(
    stream: &CudaStream,
    function: &CudaFunction,
    target: Placed,
    extra: Extra,
) -> Result<(), Error> {
    // Threads lie along rows.
    let by_row = |matrix: Placed| if is_column_major(target.layout) { matrix.transposed() } else { matrix };
    let (to, from) = (by_row(target), by_row(if let Extra::Source(source) = extra { source } else { target }));
    let blocks = size(ceil_div(to.layout.shape(), ElementwiseTile::default())).0 as usize;
    let ([rows, columns], to_strides, from_strides) =
        (extents(to.layout).map(|size| size as u32), strides(to.layout), strides(from.layout));
    let mut builder = stream.launch_builder(function);
    builder.arg(&rows).arg(&columns).arg(&to.address).arg(&to_strides[0]).arg(&to_strides[1]);
    match &extra {
        Extra::Factor(factor) => builder.arg(factor),
        Extra::Source(_) => builder.arg(&from.address).arg(&from_strides[0]).arg(&from_strides[1]),
    };
    // SAFETY: the arguments are those of the emitted signature, and accesses are masked by coordinate.
    unsafe { builder.launch(config(blocks, ELEMENTWISE_THREADS, 0)) }?;
    Ok(())
}
