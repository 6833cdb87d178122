//! Tensors in device memory.

use std::marker::PhantomData;
use std::ptr;
use std::sync::Arc;

use cudarc::driver::{CudaStream, CudaView, CudaViewMut};
use layout_types::{DynLayout, Layout, View, ViewMut};

use super::{DeviceMemory, Gpu};
use crate::Error;
use crate::call::{Argument, Operand};
use crate::launch::arguments::{Bind, Bound, Memory};
use crate::launch::erased::Tensor;
use crate::launch::erased::views::{IntoInput, IntoOutput};
use crate::launch::masked::{Maskable, MaskableOn};
use crate::tile::{In, Out, OutRows, Stored};

/// The elements of a cudarc buffer, or of memory that another framework uses on a stream.
#[derive(Debug)]
enum Source<'a, Buffer> {
    Buffer(Buffer),
    Foreign(&'a Arc<CudaStream>),
}

/// A [`View`] of device memory, with any layout. It, or a reference to it, is the argument of an `In` on a [`Gpu`].
///
/// If streams share a buffer, cudarc orders their uses of it as it does for its own calls. A tensor of another device or
/// context is refused at launch.
///
/// ```no_run
/// use layout_kernel::prelude::*;
///
/// fn double(y: Out<f32, 32, 32>, x: In<f32>) {
///     y.store(x.tile_under(y) * 2.0);
/// }
///
/// let gpu = Gpu::new(0)?;
/// let (input, mut output) = (gpu.stream().clone_htod(&[1.0_f32, 2.0, 3.0, 4.0])?, gpu.stream().alloc_zeros(4)?);
/// let x = DeviceTensor::new(input.as_view(), layout!((2, 2):(1, 2)))?;
/// let y = DeviceTensorMut::new(output.as_view_mut(), layout!((2, 2):(2, 1)))?;
/// Kernel::new(double)?.run(&gpu, (y, &x))?;
/// assert_eq!(gpu.stream().clone_dtoh(&output)?, [2.0, 6.0, 4.0, 8.0]);
/// # Ok::<(), layout_kernel::Error>(())
/// ```
#[derive(Debug)]
pub struct DeviceTensor<'a, E, L> {
    source: Source<'a, CudaView<'a, E>>,
    /// The bytes from the start of the source to offset 0.
    origin: usize,
    layout: L,
}

/// A [`ViewMut`] of device memory. It, or a mutable reference to it, is the argument of an output on a [`Gpu`]. See
/// [`DeviceTensor`] for an example.
#[derive(Debug)]
pub struct DeviceTensorMut<'a, E, L> {
    source: Source<'a, CudaViewMut<'a, E>>,
    /// The bytes from the start of the source to offset 0.
    origin: usize,
    layout: L,
    borrow: PhantomData<&'a mut [E]>,
}

/// A slice with as many elements as some device memory, over which views make their checks. It takes no memory.
fn stand_in<E>(len: usize) -> Result<Vec<()>, Error> {
    // cudarc counts the bytes of an allocation with wrapping arithmetic, and then records the length that was asked for.
    match len.checked_mul(size_of::<E>()) {
        Some(_) => Ok(vec![(); len]),
        None => Err(Error::Shape(format!("the buffer claims {len} elements, which is more than memory holds"))),
    }
}

/// A stand-in for all of memory, and the number of the element at `address` in it.
fn address_space<E>(address: usize, layout: impl Layout) -> Result<(Vec<()>, usize), Error> {
    let bytes = size_of::<E>();
    if address == 0 && layout.size() > 0 {
        return Err(Error::Shape(format!("cannot view a null pointer as {layout}")));
    }
    if !address.is_multiple_of(bytes) {
        return Err(Error::Shape(format!("the address {address:#x} is not aligned for elements of {bytes} bytes")));
    }
    Ok((stand_in::<E>(usize::MAX / bytes)?, address / bytes))
}

impl<'a, E: Stored, L: Layout> DeviceTensor<'a, E, L> {
    /// Views `buffer` with offset 0 at its first element. See [`DeviceTensor`] for an example.
    ///
    /// **Refused** where [`View::new`] would be.
    pub fn new(buffer: CudaView<'a, E>, layout: L) -> Result<Self, Error> {
        Self::with_origin(buffer, 0, layout)
    }

    /// Views `buffer` with offset 0 at its element `origin`, as negative strides need.
    ///
    /// ```no_run
    /// use layout_kernel::prelude::*;
    ///
    /// let mut buffer = Gpu::new(0)?.stream().alloc_zeros::<f32>(4)?;
    /// let backwards = DeviceTensor::with_origin(buffer.as_view(), 3, layout!(4:-1))?;
    /// let odd = DeviceTensorMut::with_origin(buffer.as_view_mut(), 1, layout!(2:2))?;
    /// assert_eq!(odd.as_tensor().layout().size(), odd.layout().size());
    /// # Ok::<(), layout_kernel::Error>(())
    /// ```
    pub fn with_origin(buffer: CudaView<'a, E>, origin: usize, layout: L) -> Result<Self, Error> {
        View::with_origin(&stand_in::<E>(buffer.len())?, origin, layout)?;
        Ok(Self { source: Source::Buffer(buffer), origin: origin.wrapping_mul(size_of::<E>()), layout })
    }

    /// Views another framework's tensor, whose offset 0 is at the device pointer `origin`.
    ///
    /// A launch follows the work that is already on `stream`, and later work there follows the launch. That costs nothing
    /// if the [`Gpu`] has the same stream, which the capture of a graph needs.
    ///
    /// **Refused** for a pointer that is null or not aligned for `E`.
    ///
    /// # Safety
    ///
    /// Each offset of the layout must be an element in memory that the stream's context can read. It must stay so, and
    /// nothing may write it, while a kernel that is given the tensor runs. Work on `stream` is ordered, and may do either.
    /// No output of such a kernel may share an element with the tensor.
    ///
    /// ```no_run
    /// use std::ffi::c_void;
    ///
    /// use layout_kernel::Error;
    /// use layout_kernel::prelude::*;
    ///
    /// type Unary = Kernel<(Out<f32, 1, 1024>, In<f32>)>;
    ///
    /// /// # Safety
    /// ///
    /// /// `y` and `x` must be distinct arrays of `n` floats on the device, in use only on `stream`.
    /// unsafe fn apply(kernel: &Unary, gpu: &Gpu, stream: *mut c_void, y: *mut f32, x: *const f32, n: usize) -> Result<(), Error> {
    ///     // SAFETY: the caller's promise.
    ///     unsafe {
    ///         let gpu = gpu.with_raw_stream(stream);
    ///         let y = DeviceTensorMut::from_raw_parts(y, layout!({n}:1), gpu.stream())?;
    ///         kernel.run(&gpu, (y, DeviceTensor::from_raw_parts(x, layout!({n}:1), gpu.stream())?))
    ///     }
    /// }
    /// ```
    pub unsafe fn from_raw_parts(origin: *const E, layout: L, stream: &'a Arc<CudaStream>) -> Result<Self, Error> {
        let (memory, element) = address_space::<E>(origin.addr(), layout)?;
        View::with_origin(&memory, element, layout)?;
        Ok(Self { source: Source::Foreign(stream), origin: origin.addr(), layout })
    }

    /// The layout. See [`with_origin`](Self::with_origin) for an example.
    pub fn layout(&self) -> L {
        self.layout
    }

    fn memory(&self) -> Memory<'a> {
        Memory::Device(match &self.source {
            // SAFETY: the bytes are only ever given to kernels, which read them as `E`.
            Source::Buffer(buffer) => unsafe { buffer.transmute(buffer.len() * size_of::<E>()) }
                .map(DeviceMemory::Shared)
                .expect("the size is the same"),
            Source::Foreign(stream) => DeviceMemory::Foreign(stream),
        })
    }

    fn bound(&self) -> Result<Bound<'_>, Error> {
        let operand = Operand::new(ptr::without_provenance_mut(self.origin), self.layout)?;
        Ok(Bound { argument: Argument::Tensor(operand), memory: self.memory() })
    }
}

impl<E: Stored, L: Layout> Clone for DeviceTensor<'_, E, L> {
    fn clone(&self) -> Self {
        let source = match &self.source {
            Source::Buffer(buffer) => Source::Buffer(buffer.slice(..)),
            Source::Foreign(stream) => Source::Foreign(stream),
        };
        Self { source, ..*self }
    }
}

impl<'a, E: Stored, L: Layout> DeviceTensorMut<'a, E, L> {
    /// Views `buffer` with offset 0 at its first element. See [`DeviceTensor`] for an example.
    ///
    /// **Refused** where [`ViewMut::new`] would be.
    pub fn new(buffer: CudaViewMut<'a, E>, layout: L) -> Result<Self, Error> {
        Self::with_origin(buffer, 0, layout)
    }

    /// Views `buffer` with offset 0 at its element `origin`. See [`DeviceTensor::with_origin`] for an example.
    pub fn with_origin(buffer: CudaViewMut<'a, E>, origin: usize, layout: L) -> Result<Self, Error> {
        ViewMut::with_origin(&mut stand_in::<E>(buffer.len())?, origin, layout)?;
        let origin = origin.wrapping_mul(size_of::<E>());
        Ok(Self { source: Source::Buffer(buffer), origin, layout, borrow: PhantomData })
    }

    /// Views another framework's tensor. See [`DeviceTensor::from_raw_parts`] for its ordering and an example.
    ///
    /// **Refused** as there, and if the layout's modes overlap.
    ///
    /// # Safety
    ///
    /// As there. Also, the memory must be writable, and nothing else may read the elements while a kernel that is given the
    /// tensor runs, not even that kernel through another argument.
    pub unsafe fn from_raw_parts(origin: *mut E, layout: L, stream: &'a Arc<CudaStream>) -> Result<Self, Error> {
        let (mut memory, element) = address_space::<E>(origin.addr(), layout)?;
        ViewMut::with_origin(&mut memory, element, layout)?;
        Ok(Self { source: Source::Foreign(stream), origin: origin.addr(), layout, borrow: PhantomData })
    }

    /// The layout. See [`DeviceTensor::with_origin`] for an example.
    pub fn layout(&self) -> L {
        self.layout
    }

    /// The same elements, as the input of another launch. See [`DeviceTensor::with_origin`] for an example.
    pub fn as_tensor(&self) -> DeviceTensor<'_, E, L> {
        let source = match &self.source {
            Source::Buffer(buffer) => Source::Buffer(buffer.as_view()),
            Source::Foreign(stream) => Source::Foreign(stream),
        };
        DeviceTensor { source, origin: self.origin, layout: self.layout }
    }

    fn bound(&mut self) -> Result<Bound<'_>, Error> {
        let operand = Operand::new(ptr::without_provenance_mut(self.origin), self.layout)?;
        Ok(Bound { argument: Argument::Tensor(operand), memory: self.memory() })
    }

    fn memory(&mut self) -> Memory<'_> {
        Memory::Device(match &mut self.source {
            // SAFETY: the bytes are only ever given to kernels, which write them as `E`.
            Source::Buffer(buffer) => unsafe { buffer.transmute_mut(buffer.len() * size_of::<E>()) }
                .map(DeviceMemory::Exclusive)
                .expect("the size is the same"),
            Source::Foreign(stream) => DeviceMemory::Foreign(stream),
        })
    }
}

macro_rules! arguments {
    ($([$($extent:ident),*] $argument:ty => $parameter:ty;)*) => {$(
        impl<E: Stored, L: Layout, $(const $extent: usize),*> Bind<$parameter, Gpu> for $argument {
            fn bind(&mut self) -> Result<Bound<'_>, Error> {
                self.bound()
            }
        }
    )*};
}

arguments! {
    [] DeviceTensor<'_, E, L> => In<E>;
    [] &DeviceTensor<'_, E, L> => In<E>;
    [M, N] DeviceTensorMut<'_, E, L> => Out<E, M, N>;
    [M, N] &mut DeviceTensorMut<'_, E, L> => Out<E, M, N>;
    [M] DeviceTensorMut<'_, E, L> => OutRows<E, M>;
    [M] &mut DeviceTensorMut<'_, E, L> => OutRows<E, M>;
}

impl<E: Stored, L: Layout> IntoInput<E, Gpu> for DeviceTensor<'_, E, L> {
    fn into_input<'a>(self) -> Tensor<'a>
    where
        Self: 'a,
    {
        Tensor::new(ptr::without_provenance_mut::<E>(self.origin), self.layout, self.memory())
    }
}

impl<E: Stored, L: Layout> IntoInput<E, Gpu> for &DeviceTensor<'_, E, L> {
    fn into_input<'a>(self) -> Tensor<'a>
    where
        Self: 'a,
    {
        self.clone().into_input()
    }
}

impl<E: Stored, L: Layout> IntoOutput<E, Gpu> for DeviceTensorMut<'_, E, L> {
    fn into_output<'a>(mut self) -> Tensor<'a>
    where
        Self: 'a,
    {
        // SAFETY: the result holds copies of the references in `self`, which last for `'a`, and none to `self`. cudarc
        // has no way to change the element type of a `CudaViewMut` that keeps its lifetime.
        unsafe { std::mem::transmute::<Tensor<'_>, Tensor<'a>>((&mut self).into_output()) }
    }
}

impl<E: Stored, L: Layout> IntoOutput<E, Gpu> for &mut DeviceTensorMut<'_, E, L> {
    fn into_output<'a>(self) -> Tensor<'a>
    where
        Self: 'a,
    {
        Tensor::new(ptr::without_provenance_mut::<E>(self.origin), self.layout, self.memory()).writable()
    }
}

impl<E: Stored, L: Layout> Maskable for DeviceTensor<'_, E, L> {
    type Element = E;

    fn layout(&self) -> DynLayout {
        self.layout.to_dyn()
    }

    fn origin(&self) -> (*mut u8, Memory<'_>) {
        (ptr::without_provenance_mut(self.origin), self.memory())
    }
}

impl<E: Stored, L: Layout> MaskableOn<Gpu> for DeviceTensor<'_, E, L> {}
