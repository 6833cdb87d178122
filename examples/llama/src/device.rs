//! Memory on the CPU and on a GPU, behind one trait.

use anyhow::Result;
use layout_kernel::Argument;
#[cfg(feature = "cuda")]
use layout_kernel::cudarc::driver::{CudaSlice, DeviceRepr, ValidAsZeroBits};
use layout_nn::prelude::*;
use layout_nn::{Readable, Target, Writable};

/// What the buffers of every device can hold.
#[cfg(feature = "cuda")]
pub trait Element: Stored + DeviceRepr + ValidAsZeroBits {}
/// What the buffers of every device can hold.
#[cfg(not(feature = "cuda"))]
pub trait Element: Stored {}

impl Element for f32 {}
impl Element for bf16 {}
impl Element for i32 {}

/// A target of kernels, with its memory. A tensor is a buffer's elements from `origin` on, seen through a layout.
pub trait Device: Target + Sized {
    /// Elements in this device's memory.
    type Buffer<E: Element>;

    /// A buffer of zeros.
    fn zeros<E: Element>(&self, len: usize) -> Result<Self::Buffer<E>>;

    /// Moves elements to the device.
    fn upload<E: Element>(&self, elements: Vec<E>) -> Result<Self::Buffer<E>>;

    /// Waits for a buffer's elements, and copies them to the host.
    fn download<E: Element>(&self, buffer: &Self::Buffer<E>) -> Result<Vec<E>>;

    /// A tensor that `layout-nn` or a kernel reads.
    fn input<E: Element>(
        buffer: &Self::Buffer<E>,
        origin: usize,
        layout: impl Layout,
    ) -> Result<impl Readable<E, Self> + Argument<In<E>, Self>>;

    /// A tensor that `layout-nn` writes.
    fn output<E: Element>(
        buffer: &mut Self::Buffer<E>,
        origin: usize,
        layout: impl Layout,
    ) -> Result<impl Writable<E, Self>>;

    /// A tensor that a kernel writes in tiles of M x N.
    fn tiled_output<E: Element, const M: usize, const N: usize>(
        buffer: &mut Self::Buffer<E>,
        origin: usize,
        layout: impl Layout,
    ) -> Result<impl Argument<Out<E, M, N>, Self>>;
}

/// Implements [`Device`] for a target that takes views of the host's memory.
macro_rules! with_host_memory {
    ($Target:ty) => {
        impl Device for $Target {
            type Buffer<E: Element> = Vec<E>;

            fn zeros<E: Element>(&self, len: usize) -> Result<Vec<E>> {
                Ok(vec![E::default(); len])
            }

            fn upload<E: Element>(&self, elements: Vec<E>) -> Result<Vec<E>> {
                Ok(elements)
            }

            fn download<E: Element>(&self, buffer: &Vec<E>) -> Result<Vec<E>> {
                Ok(buffer.clone())
            }

            fn input<E: Element>(
                buffer: &Vec<E>,
                origin: usize,
                layout: impl Layout,
            ) -> Result<impl Readable<E, Self> + Argument<In<E>, Self>> {
                Ok(View::with_origin(buffer, origin, layout)?)
            }

            fn output<E: Element>(
                buffer: &mut Vec<E>,
                origin: usize,
                layout: impl Layout,
            ) -> Result<impl Writable<E, Self>> {
                Ok(ViewMut::with_origin(buffer, origin, layout)?)
            }

            fn tiled_output<E: Element, const M: usize, const N: usize>(
                buffer: &mut Vec<E>,
                origin: usize,
                layout: impl Layout,
            ) -> Result<impl Argument<Out<E, M, N>, Self>> {
                Ok(ViewMut::with_origin(buffer, origin, layout)?)
            }
        }
    };
}

with_host_memory!(Cpu);
// It compiles each kernel for a GPU and runs none, which lets a test do without the GPU.
#[cfg(feature = "cuda")]
with_host_memory!(layout_kernel::erased::Emitter);

#[cfg(feature = "cuda")]
impl Device for Gpu {
    type Buffer<E: Element> = CudaSlice<E>;

    fn zeros<E: Element>(&self, len: usize) -> Result<CudaSlice<E>> {
        Ok(self.stream().alloc_zeros(len)?)
    }

    fn upload<E: Element>(&self, elements: Vec<E>) -> Result<CudaSlice<E>> {
        Ok(self.stream().clone_htod(&elements)?)
    }

    fn download<E: Element>(&self, buffer: &CudaSlice<E>) -> Result<Vec<E>> {
        Ok(self.stream().clone_dtoh(buffer)?)
    }

    fn input<E: Element>(
        buffer: &CudaSlice<E>,
        origin: usize,
        layout: impl Layout,
    ) -> Result<impl Readable<E, Self> + Argument<In<E>, Self>> {
        Ok(DeviceTensor::with_origin(buffer.as_view(), origin, layout)?)
    }

    fn output<E: Element>(
        buffer: &mut CudaSlice<E>,
        origin: usize,
        layout: impl Layout,
    ) -> Result<impl Writable<E, Self>> {
        Ok(DeviceTensorMut::with_origin(buffer.as_view_mut(), origin, layout)?)
    }

    fn tiled_output<E: Element, const M: usize, const N: usize>(
        buffer: &mut CudaSlice<E>,
        origin: usize,
        layout: impl Layout,
    ) -> Result<impl Argument<Out<E, M, N>, Self>> {
        Ok(DeviceTensorMut::with_origin(buffer.as_view_mut(), origin, layout)?)
    }
}
