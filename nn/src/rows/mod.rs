//! The operations on each row of a tensor, and their common call.

mod kernels;
mod norm;
mod softmax;

use layout_kernel::Error;
use layout_kernel::erased::{AnyTarget, Kernel, Parameters, Tensor};
pub use norm::Norm;
pub use softmax::Softmax;

use self::kernels::{Function, Variant};
use crate::cache::Cache;
use crate::shapes::{self, VECTOR};
use crate::tuning;

static KERNELS: Cache<Variant> = Cache::new();

/// The rows and the columns of a tile, and the kernel that has them.
#[derive(Clone, Copy)]
pub(crate) struct RowTile {
    extents: [usize; 2],
    kernel: fn(&mut Parameters, &Variant),
}

impl RowTile {
    pub(crate) const fn of<const M: usize, const N: usize>() -> Self {
        Self { extents: [M, N], kernel: kernels::rows::<M, N> }
    }
}

/// All of a call but its target, its input and its output.
#[derive(Debug)]
struct Options<'a> {
    function: Function,
    /// The scale of softmax, or the epsilon of a norm.
    constant: f32,
    residual: Option<Tensor<'a>>,
    updates_residual: bool,
    weight: Option<Tensor<'a>>,
    bias: Option<Tensor<'a>>,
}

impl Options<'_> {
    fn new(function: Function, constant: f32) -> Self {
        Self { function, constant, residual: None, updates_residual: false, weight: None, bias: None }
    }

    /// Gives the shape of `y`, and broadcasts the residual to it.
    fn check(&mut self, y: &mut Tensor<'_>, x: Option<&mut Tensor<'_>>) -> Result<Vec<i64>, Error> {
        let constant = self.constant;
        match self.function {
            Function::Softmax if !(constant.is_normal() && constant > 0.0) => {
                return Err(Error::Unsupported(format!(
                    "the scale of softmax must be positive and finite, and not subnormal, but is {constant:?}"
                )));
            }
            _ if !(0.0..f32::INFINITY).contains(&constant) => {
                return Err(Error::Unsupported(format!("epsilon must be finite and not negative, but is {constant}")));
            }
            _ => {}
        }
        y.pad_to_rank(x.as_ref().map_or(0, |x| x.shape().len()).max(1));
        let shape = y.shape();
        if let Some(x) = x {
            shapes::expect("x", x, &shape, "that of `y`")?;
        }
        match &mut self.residual {
            Some(residual) if self.updates_residual => shapes::expect("residual", residual, &shape, "that of `x`")?,
            Some(residual) => shapes::broadcast("residual", residual, &shape)?,
            None => {}
        }
        for (name, vector) in [("weight", &mut self.weight), ("bias", &mut self.bias)] {
            if let Some(vector) = vector {
                shapes::expect(name, vector, &shape[shape.len() - 1..], "one number for each element of a row")?;
            }
        }
        Ok(shape)
    }

    /// Without `x`, it works on `y` in place.
    fn run(mut self, target: AnyTarget<'_>, mut y: Tensor<'_>, mut x: Option<Tensor<'_>>) -> Result<(), Error> {
        let shape = self.check(&mut y, x.as_mut())?;
        if shape.contains(&0) {
            return Ok(());
        }
        let last = shape.len() - 1;
        let (tile, schedule) = tuning::row_tile(target.processor(), shape[last]);
        let dtype = |tensor: &Option<Tensor<'_>>| tensor.as_ref().map(Tensor::dtype);
        let variant = Variant {
            function: self.function,
            tile: tile.extents,
            is_long: shape[last] > tile.extents[1] as i64,
            y: y.dtype(),
            x: dtype(&x),
            residual: dtype(&self.residual),
            updates_residual: self.updates_residual,
            weight: dtype(&self.weight),
            bias: dtype(&self.bias),
        };
        let name = match self.function {
            Function::Softmax => "softmax",
            Function::RmsNorm => "rms_norm",
            Function::LayerNorm => "layer_norm",
        };
        let kernel = KERNELS.get(variant, || Kernel::new(name, &|parameters| (tile.kernel)(parameters, &variant)))?;

        let leading: Vec<_> = (0..last).rev().collect();
        let rows = [&leading[..], &[last], &[]];
        let mut arguments = vec![y.output(rows)];
        arguments.extend(x.as_ref().map(|x| x.input(rows)));
        arguments.extend(self.residual.as_mut().map(|residual| match self.updates_residual {
            true => residual.output(rows),
            false => residual.input(rows),
        }));
        arguments.extend([&self.weight, &self.bias].into_iter().flatten().map(|vector| vector.input(VECTOR)));
        arguments.push(self.constant.into());
        kernel.with_schedule(schedule).run(target, arguments)
    }
}
