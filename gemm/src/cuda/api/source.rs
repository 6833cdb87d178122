//! A kernel's text, for people and for programs that compile and launch it themselves.

use layout_kernel::cuda::major::consecutive_mode;

use crate::cuda::element::outputs;
use crate::cuda::kernel::plan::Design;
use crate::cuda::kernel::source::KernelSource;
use crate::cuda::select::alignment::padded;
use crate::cuda::select::batch::{COLUMNS, batch_of, transposed};
use crate::cuda::select::checked::MAX_EXTENT;
use crate::cuda::select::choice;
use crate::cuda::select::problem::{Operand, Problem};
use crate::cuda::select::role::Role;
use crate::cuda::select::settings::{ADA, Settings};
use crate::cuda::{Arch, Dtype, Major, Plan};
use crate::problem::check_activation;
use crate::{Activation, Error};

/// The size that a kernel is chosen for when its own sizes are left open.
const TYPICAL_SIZE: i64 = 4096;

/// A request for the CUDA source of one kernel. The source is self-contained, and opens with its launch requirements.
///
/// ```
/// use layout_gemm::Activation;
/// use layout_gemm::cuda::{Arch, Dtype, Major, Source};
///
/// let layer = Source::new(Arch::Sm80, Dtype::F16).majors(Major::K, Major::Mn).bias().activation(Activation::Relu);
/// assert!(layer.emit()?.contains("p.k"));
/// assert!(!layer.shape(4096, 4096, 1024).emit()?.contains("p.k"));
/// # Ok::<(), layout_gemm::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Source {
    arch: Arch,
    input: Dtype,
    output: Option<Dtype>,
    /// Those of A and B.
    majors: [Major; 2],
    /// M, N and K.
    shape: Option<[usize; 3]>,
    plan: Option<Design>,
    has_bias: bool,
    activation: Activation,
    is_gated: bool,
}

impl Source {
    /// `C = alpha * A * B` for large matrices of any size, with A and B consecutive along K, and C row-major.
    pub fn new(arch: Arch, input: Dtype) -> Self {
        Self {
            arch,
            input,
            output: None,
            majors: [Major::K; 2],
            shape: None,
            plan: None,
            has_bias: false,
            activation: Activation::Identity,
            is_gated: false,
        }
    }

    /// Sets C's type. Otherwise it is the inputs', or bf16 for FP8 and i32 for i8.
    #[must_use]
    pub fn output(self, output: Dtype) -> Self {
        Self { output: Some(output), ..self }
    }

    /// Sets the consecutive dimensions of A and B.
    #[must_use]
    pub fn majors(self, a: Major, b: Major) -> Self {
        Self { majors: [a, b], ..self }
    }

    /// Makes M, N and K constants, and chooses the plan for them.
    #[must_use]
    pub fn shape(self, m: usize, n: usize, k: usize) -> Self {
        Self { shape: Some([m, n, k]), ..self }
    }

    /// Sets the plan. See [`Plan`] for an example.
    #[must_use]
    pub fn plan<T>(self, plan: Plan<T>) -> Self {
        Self { plan: Some(plan.design), ..self }
    }

    /// Adds a bias of C's type, with an element for each column.
    #[must_use]
    pub fn bias(self) -> Self {
        Self { has_bias: true, ..self }
    }

    /// Sets the function that is applied after the bias.
    #[must_use]
    pub fn activation(self, activation: Activation) -> Self {
        Self { activation, ..self }
    }

    /// Gives B 2N columns, as [`Gemm::gated`](crate::Gemm::gated) does.
    #[must_use]
    pub fn gated(self) -> Self {
        Self { is_gated: true, ..self }
    }

    /// The source, with one kernel: `product`.
    pub fn emit(&self) -> Result<String, Error> {
        let checked = self.problem()?.check()?;
        let mut settings =
            Settings { tf32: self.input == Dtype::Tf32, plan: self.plan, ..Settings::typical(self.arch) };
        if self.input == Dtype::E4m3 {
            settings.capability = settings.capability.max(ADA);
        }
        // The source is one kernel that takes the matrices as the caller has them.
        let mut choices = choice::ranked(&checked, &settings)?;
        choices.retain(|choice| {
            choice.splits == 1 && !choice.repacked.contains(&true) && !choice.checked.problem.is_transposed
        });
        let Some(mut variant) = choices.first().map(|choice| choice.variant) else {
            return Err(Error::Unsupported(format!(
                "no kernel for this {} product reads its operands in these orders: make both consecutive along K, which is a \
                 row-major A and a column-major B",
                self.input
            )));
        };
        variant.has_edge_maps = false;
        if self.shape.is_none() {
            variant.may_split = true;
        }
        Ok(KernelSource::of_product(&variant, None)?.text)
    }

    /// The request as a product of aligned and padded matrices.
    fn problem(&self) -> Result<Problem, Error> {
        let input = self.input;
        let outputs = outputs(input);
        let output = self.output.or(outputs.first().copied()).unwrap_or(input);
        if !outputs.contains(&output) {
            return Err(Error::Unsupported(format!("the GPU cannot multiply {input} into {output}")));
        }
        if let Some(plan) = self.plan.filter(|plan| plan.input != input) {
            return Err(Error::Unsupported(format!("the plan multiplies {}, not {input}", plan.input)));
        }
        check_activation(self.activation, output.accumulator())?;
        let sizes = self.shape.map_or([TYPICAL_SIZE; 3], |shape| shape.map(|size| size.try_into().unwrap_or(i64::MAX)));
        if !sizes.iter().all(|size| (1..=MAX_EXTENT).contains(size)) {
            return Err(Error::Shape(format!("M, N and K must each be from 1 to {MAX_EXTENT}")));
        }
        let [m, n, k] = sizes;
        let [a_inner, b_inner] = self.majors.map(consecutive_mode);
        let b_columns = if self.is_gated { 2 * n } else { n };
        let a = padded([m, k, 1], a_inner, input)?.layout;
        let b = transposed(padded([b_columns, k, 1], b_inner, input)?.layout);
        let c = padded([m, n, 1], COLUMNS, output)?.layout;
        let bias = Operand::new(Role::Bias, output, batch_of([1, b_columns, 1], [0, 1, 0])?);

        let mut problem = Problem::plain(input, output, [a, b, c]);
        problem.epilogue.activation = self.activation;
        problem.epilogue.bias = self.has_bias.then_some(bias);
        problem.extras.is_gated = self.is_gated;
        problem.extras.is_static = self.shape.is_some();
        Ok(problem)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn types_that_the_gpu_does_not_multiply_are_refused() {
        let refusal = |source: Source| source.emit().unwrap_err().to_string();
        let source = |input| Source::new(Arch::Sm90a, input);
        assert_eq!(refusal(source(Dtype::U8)), "the GPU cannot multiply u8 into u8");
        assert_eq!(refusal(source(Dtype::U8).output(Dtype::I32)), "the GPU cannot multiply u8 into i32");
        assert_eq!(refusal(source(Dtype::I8).output(Dtype::U8)), "the GPU cannot multiply i8 into u8");
        assert_eq!(refusal(source(Dtype::I32)), "the GPU cannot multiply i32 into i32");
        assert!(refusal(source(Dtype::I8).activation(Activation::Silu)).contains("not defined on integers"));
    }
}
