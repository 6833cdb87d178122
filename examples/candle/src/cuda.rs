//! The same operations on candle's CUDA tensors. Each is put on the stream of the tensor's device, and does not wait.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use candle_core::backend::BackendStorage;
use candle_core::cuda::cudarc::driver::{CudaView, CudaViewMut, DeviceRepr, ValidAsZeroBits};
use candle_core::cuda::{CudaDType, DeviceId};
use candle_core::{CudaDevice, CudaStorage, DType, Error, Layout, Result, Shape};
use layout_gemm::cuda::{DeviceView, DeviceViewMut, Multiply};
use layout_gemm::{Gemm, bf16, f16};
use layout_kernel::{DeviceTensor, DeviceTensorMut};

use crate::{Linear, Matrices, SquaredRelu, matrices, product_shape};

/// What runs products and kernels on one of candle's devices. Both keep the code that they have compiled.
struct Runners {
    products: layout_gemm::cuda::Gpu,
    kernels: layout_kernel::Gpu,
}

impl Runners {
    /// Those of `device`. They are made at its first operation, and kept until the process ends.
    fn of(device: &CudaDevice) -> Result<Arc<Self>> {
        static MADE: LazyLock<Mutex<HashMap<DeviceId, Arc<Runners>>>> = LazyLock::new(Mutex::default);
        let mut made = MADE.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(runners) = made.get(&device.id()) {
            return Ok(runners.clone());
        }
        // With candle's own context and stream, cudarc orders our launches among candle's.
        let stream = device.cuda_stream();
        let products = layout_gemm::cuda::Gpu::from_context(stream.context().clone()).map_err(Error::wrap)?;
        let kernels = layout_kernel::Gpu::from_context(stream.context().clone()).map_err(Error::wrap)?;
        let runners = Arc::new(Self { products, kernels: kernels.with_stream(stream).map_err(Error::wrap)? });
        made.insert(device.id(), runners.clone());
        Ok(runners)
    }
}

/// A tensor, as candle hands it to an operation.
type Operand<'a> = (&'a CudaStorage, &'a Layout);

/// A tensor's whole buffer. It is refused unless the storage holds `T`.
fn buffer<T: CudaDType>(storage: &CudaStorage) -> Result<CudaView<'_, T>> {
    Ok(storage.as_cuda_slice()?.as_view())
}

/// The result of an operation: a new contiguous tensor on `device`, which `fill` writes.
fn output<T: CudaDType + DeviceRepr + ValidAsZeroBits>(
    device: &CudaDevice,
    shape: Shape,
    fill: impl FnOnce(CudaViewMut<'_, T>, Matrices) -> Result<()>,
) -> Result<(CudaStorage, Shape)> {
    let layout = matrices(&Layout::contiguous(&shape))?;
    // candle's `alloc` would save the clearing, but it is `unsafe`.
    let mut elements = device.alloc_zeros(shape.elem_count())?;
    fill(elements.as_view_mut(), layout)?;
    Ok((CudaStorage::wrap_cuda_slice(elements, device.clone()), shape))
}

impl Linear {
    pub(crate) fn on_gpu(self, operands @ [(x, _), ..]: [Operand<'_>; 3]) -> Result<(CudaStorage, Shape)> {
        match x.dtype() {
            DType::F32 => self.launch::<f32>(operands),
            DType::F16 => self.launch::<f16>(operands),
            DType::BF16 => self.launch::<bf16>(operands),
            other => Err(Error::UnsupportedDTypeForOp(other, Self::NAME)),
        }
    }

    fn launch<T>(self, operands: [Operand<'_>; 3]) -> Result<(CudaStorage, Shape)>
    where
        T: CudaDType + DeviceRepr + ValidAsZeroBits + Multiply,
    {
        let [(CudaStorage { device, .. }, x_layout), (_, weights_layout), _] = operands;
        let shape = product_shape(x_layout, weights_layout)?;
        let [x, weights, bias] = operands.map(|(storage, layout)| {
            DeviceView::with_origin(buffer::<T>(storage)?, layout.start_offset(), matrices(layout)?)
                .map_err(Error::wrap)
        });
        let layer = Gemm::new().bias(bias?).activation(self.0);
        output::<T>(device, shape, |elements, layout| {
            let mut y = DeviceViewMut::new(elements, layout).map_err(Error::wrap)?;
            Runners::of(device)?
                .products
                .run_on(&device.cuda_stream(), &layer, &x?, &weights?, &mut y)
                .map_err(Error::wrap)
        })
    }
}

impl SquaredRelu {
    pub(crate) fn on_gpu(&self, (storage, layout): Operand<'_>) -> Result<(CudaStorage, Shape)> {
        let x = DeviceTensor::with_origin(buffer::<f32>(storage)?, layout.start_offset(), matrices(layout)?)
            .map_err(Error::wrap)?;
        output::<f32>(&storage.device, layout.shape().clone(), |elements, layout| {
            let y = DeviceTensorMut::new(elements, layout).map_err(Error::wrap)?;
            self.0.run(&Runners::of(&storage.device)?.kernels, (y, &x)).map_err(Error::wrap)
        })
    }
}
