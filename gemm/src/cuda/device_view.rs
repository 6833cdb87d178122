//! Matrices in device memory.

use cudarc::driver::{CudaView, CudaViewMut};
use layout_types::prelude::*;

use crate::Error;
use crate::product::{Matrix, as_matrix};

/// A matrix in a device buffer. Its layout has two modes that are not nested, with any strides.
///
/// ```no_run
/// use layout_gemm::cuda::{DeviceView, DeviceViewMut, Gpu};
/// use layout_gemm::{Gemm, f16, layout};
///
/// let gpu = Gpu::new(0)?;
/// let stream = gpu.context().default_stream();
/// let (ones, mut result) = (stream.clone_htod(&[f16::ONE; 6])?, stream.alloc_zeros::<f32>(4)?);
/// let a = DeviceView::new(ones.as_view(), layout!((2, 3):(3, 1)))?;
/// let b = DeviceView::new(ones.as_view(), layout!((3, 2):(1, 3)))?;
/// let mut c = DeviceViewMut::new(result.as_view_mut(), layout!((2, 2):(2, 1)))?;
/// gpu.run_on(&stream, &Gemm::new(), &a, &b, &mut c)?;
/// assert_eq!(stream.clone_dtoh(&result)?, [3.0; 4]);
/// # Ok::<(), layout_gemm::Error>(())
/// ```
#[derive(Debug)]
pub struct DeviceView<'a, T> {
    pub(super) buffer: CudaView<'a, T>,
    pub(super) origin: usize,
    pub(super) layout: Matrix,
}

/// A matrix in a device buffer that a product writes. No two elements overlap. See [`DeviceView`] for an example.
#[derive(Debug)]
pub struct DeviceViewMut<'a, T> {
    pub(super) buffer: CudaViewMut<'a, T>,
    pub(super) origin: usize,
    pub(super) layout: Matrix,
}

macro_rules! constructors {
    ($($DeviceView:ident over $Buffer:ident, checked as $HostView:ident;)*) => {$(
        impl<'a, T> $DeviceView<'a, T> {
            #[doc = concat!("The matrix that starts at the buffer's first element. It is refused where [`", stringify!($HostView), "::new`] would be.")]
            pub fn new(buffer: $Buffer<'a, T>, layout: impl Layout) -> Result<Self, Error> {
                Self::with_origin(buffer, 0, layout)
            }

            /// The matrix that starts at element `origin`, as negative strides need.
            pub fn with_origin(buffer: $Buffer<'a, T>, origin: usize, layout: impl Layout) -> Result<Self, Error> {
                let layout = as_matrix("the device view", layout)?;
                // A host view of as many elements of no size proves the same, and takes no memory.
                $HostView::with_origin(&mut vec![(); buffer.len()], origin, layout)?;
                Ok(Self { buffer, origin, layout })
            }
        }
    )*};
}

constructors! {
    DeviceView over CudaView, checked as View;
    DeviceViewMut over CudaViewMut, checked as ViewMut;
}
