//! A recipe: a product and a kernel of your own as custom operations on candle's tensors.
//!
//! candle hands an operation each tensor's storage and strides, which [`view`] turns into a `View` with no copy and no
//! `unsafe`. So transposed, narrowed and broadcast tensors need no `contiguous()`. With the feature `cuda`, `cuda.rs` does
//! the same on a GPU. The operations have no gradients. Run `cargo test` in this folder.
//!
//! ```
//! use candle_core::{DType, Device, Tensor};
//! use layout_candle::{Linear, SquaredRelu};
//! use layout_gemm::Activation;
//!
//! let (x, weights) = (Tensor::ones((2, 3), DType::F32, &Device::Cpu)?, Tensor::ones((4, 3), DType::F32, &Device::Cpu)?);
//! let bias = Tensor::new(&[-9.0_f32, -2.0, 0.0, 1.0], &Device::Cpu)?;
//! let y = x.apply_op3(&weights.t()?, &bias, Linear(Activation::Identity))?.apply_op1(SquaredRelu::new()?)?;
//! assert_eq!(y.to_vec2::<f32>()?, [[0.0, 1.0, 9.0, 16.0]; 2]);
//! # Ok::<(), candle_core::Error>(())
//! ```

#![forbid(unsafe_code)]

#[cfg(feature = "cuda")]
mod cuda;

#[cfg(feature = "cuda")]
use candle_core::CudaStorage;
use candle_core::{CpuStorage, CustomOp1, CustomOp3, DType, Error, Result, Shape, WithDType, bail};
use layout_gemm::cpu::Multiply;
use layout_gemm::{Activation, Gemm};
use layout_kernel::prelude::*;

/// (rows, columns, batch), which is the order in which products and kernels take their modes.
pub type Matrices = Layout!((?, ?, ?):(?, ?, ?));

/// The layout of a tensor of (batch, rows, columns), or of only the last two or the last one of those.
fn matrices(layout: &candle_core::Layout) -> Result<Matrices> {
    if layout.dims().len() > 3 {
        bail!("a tensor of the shape {:?} has more than three dimensions: flatten its batch", layout.dims());
    }
    let mut last_first = layout.dims().iter().copied().zip(layout.stride().iter().copied()).rev();
    let [(columns, column_stride), (rows, row_stride), (batch, batch_stride)] =
        std::array::from_fn(|_| last_first.next().unwrap_or((1, 0)));
    try_layout!(({rows}, {columns}, {batch}):({row_stride}, {column_stride}, {batch_stride})).map_err(Error::wrap)
}

/// The shape of `x @ weights`, which has the batch of `x`.
fn product_shape(x: &candle_core::Layout, weights: &candle_core::Layout) -> Result<Shape> {
    let ([leading @ .., _], [.., _, columns]) = (x.dims(), weights.dims()) else {
        bail!("a linear layer needs a vector or matrices, and a matrix of weights");
    };
    Ok([leading, &[*columns]].concat().into())
}

/// A tensor's elements where they lie. It is refused unless the storage holds `T`. See [the crate](crate) for an example.
pub fn view<'a, T: WithDType>(storage: &'a CpuStorage, layout: &candle_core::Layout) -> Result<View<'a, T, Matrices>> {
    View::with_origin(storage.as_slice()?, layout.start_offset(), matrices(layout)?).map_err(Error::wrap)
}

/// The result of an operation: a new contiguous tensor, which `fill` writes.
fn output<T: WithDType>(
    shape: Shape,
    fill: impl FnOnce(ViewMut<'_, T, Matrices>) -> Result<()>,
) -> Result<(CpuStorage, Shape)> {
    let layout = matrices(&candle_core::Layout::contiguous(&shape))?;
    let mut elements = vec![T::zero(); shape.elem_count()];
    fill(ViewMut::new(&mut elements, layout).map_err(Error::wrap)?)?;
    Ok((T::to_cpu_storage_owned(elements), shape))
}

/// A tensor, as candle hands it to an operation.
type Operand<'a> = (&'a CpuStorage, &'a candle_core::Layout);

/// `activation(x @ weights + bias)` in one pass. The result has the batch of `x`. See [the crate](crate) for an example.
#[derive(Clone, Copy)]
pub struct Linear(pub Activation);

impl Linear {
    const NAME: &str = "linear";

    fn run<T: WithDType + Multiply>(self, operands: [Operand<'_>; 3]) -> Result<(CpuStorage, Shape)> {
        let [(_, x_layout), (_, weights_layout), _] = operands;
        let shape = product_shape(x_layout, weights_layout)?;
        let [x, weights, bias] = operands.map(|(storage, layout)| view::<T>(storage, layout));
        let layer = Gemm::new().bias(bias?).activation(self.0);
        output::<T>(shape, |y| layer.run(x?, weights?, y).map_err(Error::wrap))
    }
}

impl CustomOp3 for Linear {
    fn name(&self) -> &'static str {
        Self::NAME
    }

    fn cpu_fwd(
        &self,
        x: &CpuStorage,
        x_layout: &candle_core::Layout,
        weights: &CpuStorage,
        weights_layout: &candle_core::Layout,
        bias: &CpuStorage,
        bias_layout: &candle_core::Layout,
    ) -> Result<(CpuStorage, Shape)> {
        let operands = [(x, x_layout), (weights, weights_layout), (bias, bias_layout)];
        match candle_core::backend::BackendStorage::dtype(x) {
            DType::F32 => self.run::<f32>(operands),
            DType::F16 => self.run::<f16>(operands),
            DType::BF16 => self.run::<bf16>(operands),
            other => Err(Error::UnsupportedDTypeForOp(other, Self::NAME)),
        }
    }

    #[cfg(feature = "cuda")]
    fn cuda_fwd(
        &self,
        x: &CudaStorage,
        x_layout: &candle_core::Layout,
        weights: &CudaStorage,
        weights_layout: &candle_core::Layout,
        bias: &CudaStorage,
        bias_layout: &candle_core::Layout,
    ) -> Result<(CudaStorage, Shape)> {
        self.on_gpu([(x, x_layout), (weights, weights_layout), (bias, bias_layout)])
    }
}

fn squared_relu(y: Out<f32, 8, 256>, x: In<f32>) {
    let positive = x.tile_under(y).max(0.0);
    y.store(positive * positive);
}

/// `max(x, 0)^2`, from a kernel of your own. Make it once, since clones share what the kernel has prepared.
#[derive(Clone)]
pub struct SquaredRelu(Kernel<(Out<f32, 8, 256>, In<f32>)>);

impl SquaredRelu {
    /// Records the kernel. See [the crate](crate) for an example.
    pub fn new() -> Result<Self> {
        Kernel::new(squared_relu).map(Self).map_err(Error::wrap)
    }
}

impl CustomOp1 for SquaredRelu {
    fn name(&self) -> &'static str {
        "squared-relu"
    }

    fn cpu_fwd(&self, x: &CpuStorage, layout: &candle_core::Layout) -> Result<(CpuStorage, Shape)> {
        let x = view::<f32>(x, layout)?;
        output(layout.shape().clone(), |y| self.0.run(&Cpu::new(), (y, x)).map_err(Error::wrap))
    }

    #[cfg(feature = "cuda")]
    fn cuda_fwd(&self, x: &CudaStorage, layout: &candle_core::Layout) -> Result<(CudaStorage, Shape)> {
        self.on_gpu((x, layout))
    }
}
