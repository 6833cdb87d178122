//! Contractions of tensors in device memory.

#![expect(private_bounds, reason = "a private supertrait hides its items from other crates, even behind a bound")]

use std::sync::Arc;

use cudarc::driver::{CudaStream, CudaView, CudaViewMut};
use layout_types::{DynLayout, DynView, DynViewMut, Leaf};

use super::device_view::{Placement, UntypedMatrices, stand_ins};
use crate::contraction::{self, Groups, Layouts, Loop, Role};
use crate::cuda::select::nest::{Nest, refuse_swizzle};
use crate::cuda::{DeviceView, DeviceViewMut, Element, Gpu, Multiply};
use crate::problem::{BIAS, RESIDUAL};
use crate::{Error, Gemm};

/// A tensor in a device buffer, with any number of modes and any strides. See [`Gpu::contract_on`] for an example.
#[derive(Debug)]
pub struct DynDeviceView<'a, T> {
    buffer: CudaView<'a, T>,
    tensor: Tensor,
}

/// A tensor in a device buffer that a contraction writes. No two elements overlap. See [`Gpu::contract_on`] for an example.
#[derive(Debug)]
pub struct DynDeviceViewMut<'a, T> {
    buffer: CudaViewMut<'a, T>,
    tensor: Tensor,
}

/// Where a tensor lies in its buffer.
#[derive(Debug)]
struct Tensor {
    origin: usize,
    layout: DynLayout,
}

impl Tensor {
    /// The layout must have been checked against the buffer.
    fn new(origin: usize, layout: &DynLayout) -> Result<Self, Error> {
        refuse_swizzle("the device view", layout)?;
        Ok(Self { origin, layout: layout.clone() })
    }

    /// The matrices whose modes step through these loops of a contraction, in a buffer of `len` elements of `T`.
    fn placement<T>(&self, len: usize, (name, role): (&str, Role), modes: [&[Loop]; 3]) -> Result<Placement, Error> {
        let modes = modes.map(|loops| loops.iter().map(|each| each.leaf(role)).collect::<Vec<Leaf>>());
        Ok(Placement::of_parts::<T>(len, self.origin, Nest::split(name, modes.each_ref().map(Vec::as_slice))?))
    }
}

impl<'a, T> DynDeviceView<'a, T> {
    /// The tensor that starts at the buffer's first element. It is refused where [`DynView::new`] would be, and with a swizzle.
    /// See [`Gpu::contract_on`] for an example.
    pub fn new(buffer: CudaView<'a, T>, layout: DynLayout) -> Result<Self, Error> {
        Self::with_origin(buffer, 0, layout)
    }

    /// The tensor that starts at element `origin`, as negative strides need. See [`Gpu::contract_on`] for an example.
    pub fn with_origin(buffer: CudaView<'a, T>, origin: usize, layout: DynLayout) -> Result<Self, Error> {
        let tensor =
            Tensor::new(origin, DynView::with_origin(&stand_ins::<T>(buffer.len())?, origin, layout)?.layout())?;
        Ok(Self { buffer, tensor })
    }

    /// The compact tensor with these extents, whose last mode is consecutive. See [`Gpu::contract_on`] for an example.
    pub fn row_major(buffer: CudaView<'a, T>, extents: &[usize]) -> Result<Self, Error> {
        let tensor = Tensor::new(0, DynView::row_major(&stand_ins::<T>(buffer.len())?, extents)?.layout())?;
        Ok(Self { buffer, tensor })
    }

    fn matrices(&self, role: (&str, Role), modes: [&[Loop]; 3]) -> Result<DeviceView<'a, T>, Error> {
        Ok(DeviceView::placed(&self.buffer, self.tensor.placement::<T>(self.buffer.len(), role, modes)?))
    }
}

impl<'a, T> DynDeviceViewMut<'a, T> {
    /// The tensor that starts at the buffer's first element. It is refused where [`DynViewMut::new`] would be, and with a
    /// swizzle. See [`Gpu::contract_on`] for an example.
    pub fn new(buffer: CudaViewMut<'a, T>, layout: DynLayout) -> Result<Self, Error> {
        Self::with_origin(buffer, 0, layout)
    }

    /// The tensor that starts at element `origin`, as negative strides need. See [`Gpu::contract_on`] for an example.
    pub fn with_origin(buffer: CudaViewMut<'a, T>, origin: usize, layout: DynLayout) -> Result<Self, Error> {
        let tensor =
            Tensor::new(origin, DynViewMut::with_origin(&mut stand_ins::<T>(buffer.len())?, origin, layout)?.layout())?;
        Ok(Self { buffer, tensor })
    }

    /// The compact tensor with these extents, whose last mode is consecutive. See [`Gpu::contract_on`] for an example.
    pub fn row_major(buffer: CudaViewMut<'a, T>, extents: &[usize]) -> Result<Self, Error> {
        let tensor = Tensor::new(0, DynViewMut::row_major(&mut stand_ins::<T>(buffer.len())?, extents)?.layout())?;
        Ok(Self { buffer, tensor })
    }
}

/// A bias or a residual for a contraction in device memory: a [`DynDeviceView`], a reference to one, or `()` for none. It
/// holds the types that a [`DeviceAddend`](crate::cuda::DeviceAddend) may. This trait is sealed. See [`Gpu::contract_on`] for
/// an example.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a bias or a residual of a contraction in device memory",
    note = "give a `DynDeviceView`, or a reference to one"
)]
pub trait DeviceContractionAddend: Addend {}

#[diagnostic::do_not_recommend]
impl<T: Addend> DeviceContractionAddend for T {}

trait Addend {
    fn layout(&self) -> Option<&DynLayout>;
    fn as_matrices(&self, role: (&str, Role), modes: [&[Loop]; 3]) -> Result<Option<UntypedMatrices<'_>>, Error>;
}

impl Addend for () {
    fn layout(&self) -> Option<&DynLayout> {
        None
    }

    fn as_matrices(&self, _: (&str, Role), _: [&[Loop]; 3]) -> Result<Option<UntypedMatrices<'_>>, Error> {
        Ok(None)
    }
}

impl<T: Element> Addend for DynDeviceView<'_, T> {
    fn layout(&self) -> Option<&DynLayout> {
        Some(&self.tensor.layout)
    }

    fn as_matrices(&self, role: (&str, Role), modes: [&[Loop]; 3]) -> Result<Option<UntypedMatrices<'_>>, Error> {
        Ok(Some(UntypedMatrices { element: T::DTYPE, view: self.matrices(role, modes)?.untyped }))
    }
}

impl<T: Addend> Addend for &T {
    fn layout(&self) -> Option<&DynLayout> {
        T::layout(self)
    }

    fn as_matrices(&self, role: (&str, Role), modes: [&[Loop]; 3]) -> Result<Option<UntypedMatrices<'_>>, Error> {
        T::as_matrices(self, role, modes)
    }
}

impl Gpu {
    /// Puts a contraction on `stream`, as [`run_on`](Self::run_on) does a product. [`Gemm::contract`] describes the text.
    ///
    /// No tensor is copied to reorder its modes. The indices are grouped into M, N, K and a batch, and each tensor may then
    /// have as many leaves as a [`DeviceView`] may.
    ///
    /// ```no_run
    /// use layout_gemm::Gemm;
    /// use layout_gemm::cuda::{DynDeviceView, DynDeviceViewMut, Gpu};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let stream = gpu.context().default_stream();
    /// let numbers = stream.clone_htod(&[1.0_f32, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0])?;
    /// let x = DynDeviceView::row_major(numbers.as_view(), &[2, 2, 2])?;
    /// let reversed = DynDeviceView::with_origin(numbers.as_view(), 1, "2:-1".parse()?)?;
    /// let bias = DynDeviceView::new(numbers.as_view(), "2:0".parse()?)?;
    /// let mut result = stream.alloc_zeros::<f32>(4)?;
    /// let mut c = DynDeviceViewMut::row_major(result.as_view_mut(), &[2, 2])?;
    /// gpu.contract_on(&stream, &Gemm::new().bias(bias), "ijk,j->ki", &x, &reversed, &mut c)?;
    /// assert_eq!(stream.clone_dtoh(&result)?, [6.0, 18.0, 9.0, 21.0]);
    /// # Ok::<(), layout_gemm::Error>(())
    /// ```
    #[doc(alias = "einsum", alias = "tensordot")]
    pub fn contract_on<A: Multiply<B, C>, B: Element, C: Element>(
        &self,
        stream: &Arc<CudaStream>,
        gemm: &Gemm<impl DeviceContractionAddend, impl DeviceContractionAddend>,
        text: &str,
        a: &DynDeviceView<'_, A>,
        b: &DynDeviceView<'_, B>,
        c: &mut DynDeviceViewMut<'_, C>,
    ) -> Result<(), Error> {
        let layouts = Layouts {
            a: &a.tensor.layout,
            b: &b.tensor.layout,
            c: &c.tensor.layout,
            bias: gemm.bias.layout(),
            residual: gemm.residual.layout(),
        };
        let Groups { m, n, k, batch } = &contraction::plan(text, &layouts)?;
        let of_c = [m, n, batch].map(Vec::as_slice);
        let product = Gemm {
            alpha: gemm.alpha,
            beta: gemm.beta,
            bias: gemm.bias.as_matrices((BIAS, Role::Bias), of_c)?,
            activation: gemm.activation,
            residual: gemm.residual.as_matrices((RESIDUAL, Role::Residual), of_c)?,
            map: (),
            options: gemm.options.clone(),
            family: gemm.family,
        };
        // As `Loop` says, each of these reaches only its tensor's elements, and C's reaches none twice.
        let a = a.matrices(("A", Role::A), [m, k, batch])?;
        let b = b.matrices(("B", Role::B), [k, n, batch])?;
        let placement = c.tensor.placement::<C>(c.buffer.len(), ("C", Role::C), of_c)?;
        self.run_on(stream, &product, &a, &b, &mut DeviceViewMut { buffer: c.buffer.slice_mut(..), placement })
    }
}
