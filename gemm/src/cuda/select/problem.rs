//! The shared [`Problem`](crate::problem::Problem), with the operands of the GPU.
//!
//! It holds all that the choice of kernels depends on, and no address, so it is the key under which that choice is kept.

use std::ops::Range;

use layout_types::Layout;

use super::alignment::{in_vectors, inner_mode};
use super::batch::{Batch, extents, shape_of, transposed};
use super::nest::Nest;
use super::role::Role;
use crate::cuda::Dtype;
use crate::cuda::kernel::spec::{CustomId, NestForm, Nibbles};
use crate::problem::{Epilogue, Erase, ErasedMatrix, Memory, Shape};
use crate::{Activation, Error, Gemm};

pub(crate) type Problem = crate::problem::Problem<Operand, Factor, Extras>;

/// A matrix in device memory, without its address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Operand {
    /// Its role in the caller's product, by which a launch finds its address. Transposing the problem keeps it.
    pub(crate) role: Role,
    pub(crate) element: Dtype,
    /// With a nest, its strides are 0 and mean nothing.
    pub(crate) layout: Batch,
    pub(crate) nest: Option<Nest>,
    /// Whether kernels may rely on its first element being at a multiple of 16 bytes.
    pub(crate) is_aligned: bool,
    /// Whether kernels may read all of the 16-byte vector in which it ends.
    pub(crate) is_padded: bool,
}

/// All that the choice of kernels needs to know of alpha or beta.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Factor {
    Zero,
    NonZero,
}

/// What only a product on the GPU has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Extras {
    pub(crate) a_scale: Option<Operand>,
    pub(crate) b_scale: Option<Operand>,
    /// Set by the checks, if the scales vary along K or serve blocks of B's columns. For A and for B, whether a scale serves a
    /// block of rows of the kernel's operand, and not one.
    pub(crate) block_scales: Option<[bool; 2]>,
    /// Set if B is 4-bit weights. B's layout then gives only their shape.
    pub(crate) nibbles: Option<Nibbles>,
    pub(crate) custom: Option<CustomId>,
    /// Those of the custom epilogue.
    pub(crate) operands: [Option<Operand>; 2],
    /// Whether B has twice C's columns: the gates, and then the values that they multiply.
    pub(crate) is_gated: bool,
    /// The number of groups that the rows of A and C fall into. Each group has its own matrix of B.
    pub(crate) groups: Option<usize>,
    /// Whether the layouts of A, B and C are static, so that a kernel may have their sizes as constants.
    pub(crate) is_static: bool,
}

impl Operand {
    /// A matrix of whose alignment nothing is known.
    pub(crate) fn new(role: Role, element: Dtype, layout: Batch) -> Self {
        Self { role, element, layout, nest: None, is_aligned: false, is_padded: false }
    }

    /// The layout, if the matrix can be copied in vectors of 16 bytes along the mode `inner`.
    pub(crate) fn in_vectors(&self, inner: usize) -> Option<Batch> {
        in_vectors(self.layout, inner, self.element).filter(|_| self.is_aligned && self.nest.is_none())
    }

    /// The mode, `ROWS` or `COLUMNS`, along which its elements lie closest.
    pub(crate) fn inner_mode(&self) -> usize {
        self.nest.as_ref().map_or_else(|| inner_mode(self.layout), Nest::inner_mode)
    }

    pub(crate) fn nest_form(&self) -> Option<NestForm> {
        self.nest.map(|nest| nest.form(self.element, self.is_aligned))
    }

    /// From its least offset to just past its greatest.
    pub(crate) fn span(&self) -> Range<i64> {
        self.nest.as_ref().map_or_else(|| self.layout.span(), Nest::span)
    }
}

impl ErasedMatrix for Operand {
    fn shape(&self) -> Shape {
        shape_of(extents(self.layout))
    }

    fn transpose(&mut self) {
        self.layout = transposed(self.layout);
        self.nest.iter_mut().for_each(Nest::transpose);
    }
}

/// The epilogue of `gemm` for a C of the type `output`.
pub(crate) fn epilogue_for<M: Memory, Map, Options>(
    gemm: &Gemm<impl Erase<M>, impl Erase<M>, Map, Options>,
    output: Dtype,
) -> Result<Epilogue<M::Matrix<'_>, Factor>, Error> {
    gemm.erased_epilogue::<M, _>(output.accumulator(), |factor| {
        // A kernel rounds the factor to the type of its arithmetic.
        let is_zero = if output.accumulator() == Dtype::F32 { factor as f32 == 0.0 } else { factor == 0.0 };
        if is_zero { Factor::Zero } else { Factor::NonZero }
    })
}

impl<Matrix> Epilogue<Matrix, Factor> {
    /// The same epilogue, with the bias and the residual as `operand` describes them.
    pub(crate) fn with_operands(
        &self,
        mut operand: impl FnMut(Role, &Matrix) -> Result<Operand, Error>,
    ) -> Result<Epilogue<Operand, Factor>, Error> {
        Ok(Epilogue {
            alpha: self.alpha,
            beta: self.beta,
            bias: self.bias.as_ref().map(|bias| operand(Role::Bias, bias)).transpose()?,
            activation: self.activation,
            residual: self.residual.as_ref().map(|residual| operand(Role::Residual, residual)).transpose()?,
        })
    }
}

impl Problem {
    /// `C = alpha * A * B`, for matrices that are aligned and padded.
    pub(crate) fn plain(input: Dtype, output: Dtype, [a, b, c]: [Batch; 3]) -> Self {
        let operand = |role, element, layout| Operand {
            is_aligned: true,
            is_padded: true,
            ..Operand::new(role, element, layout)
        };
        Self {
            a: operand(Role::A, input, a),
            b: operand(Role::B, input, b),
            c: operand(Role::C, output, c),
            epilogue: Epilogue {
                alpha: Factor::NonZero,
                beta: Factor::Zero,
                bias: None,
                activation: Activation::Identity,
                residual: None,
            },
            extras: Extras::default(),
            is_transposed: false,
        }
    }

    /// The matrix that plays this role here. In a transposed problem, the one that plays A is the caller's B.
    pub(crate) fn matrix(&self, role: Role) -> Option<Operand> {
        match role {
            Role::A => Some(self.a),
            Role::B => Some(self.b),
            Role::C => Some(self.c),
            Role::AScale => self.extras.a_scale,
            Role::BScale => self.extras.b_scale,
            Role::Bias => self.epilogue.bias,
            Role::Residual => self.epilogue.residual,
            Role::FirstOperand => self.extras.operands[0],
            Role::SecondOperand => self.extras.operands[1],
            Role::WeightScales => self.extras.nibbles.map(|nibbles| Operand {
                role,
                layout: nibbles.scales_layout(extents(self.b.layout)),
                ..self.b
            }),
        }
    }

    /// Checks that the kernels which were chosen for this problem also compute `given`, and stay within its buffers.
    pub(crate) fn check_covers(&self, given: &Self) -> Result<(), Error> {
        let refuse = |difference: String| Err(Error::Shape(format!("the product was prepared {difference}")));
        for role in Role::ALL {
            let [prepared, given] = [self, given].map(|problem| problem.matrix(role));
            let contents = |matrix: Option<Operand>| matrix.map(|matrix| (matrix.element, matrix.layout, matrix.nest));
            if contents(prepared) != contents(given) {
                return refuse(format!("with {role} {}, not {}", describe(prepared), describe(given)));
            }
            let Some((prepared, given)) = prepared.zip(given) else { continue };
            if prepared.is_aligned && !given.is_aligned {
                return refuse(format!("with {role} starting at a multiple of 16 bytes"));
            }
            if prepared.is_padded && !given.is_padded {
                return refuse(format!("with the buffer of {role} going on to a multiple of 16 bytes"));
            }
        }
        let options = |problem: &Self| {
            let Epilogue { alpha, beta, activation, bias: _, residual: _ } = problem.epilogue;
            // Equal layouts have equal sizes, whether they are static or not.
            let Extras {
                is_gated,
                groups,
                custom,
                is_static: _,
                a_scale: _,
                b_scale: _,
                block_scales: _,
                nibbles: _,
                operands: _,
            } = problem.extras;
            (alpha, beta, activation, is_gated, groups, custom)
        };
        if options(self) != options(given) {
            return refuse(
                "with another activation, custom epilogue, gating or number of groups, or with alpha or beta 0 where \
                 it now is not, or the reverse"
                    .into(),
            );
        }
        Ok(())
    }
}

fn describe(matrix: Option<Operand>) -> String {
    match matrix {
        None => "absent".into(),
        Some(Operand { element, nest: Some(nest), .. }) => format!("{element} in the layout {nest}"),
        Some(Operand { element, layout, .. }) => format!("{element} in the layout {layout}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cuda::select::batch::batch_of;

    #[test]
    fn prepared_kernels_take_only_problems_that_keep_all_that_they_assume() {
        let square = batch_of([8, 8, 1], [8, 1, 0]).unwrap();
        let prepared = Problem::plain(Dtype::Bf16, Dtype::Bf16, [square; 3]);
        let check = |change: &dyn Fn(&mut Problem), message: &str, is_weaker: bool| {
            let mut given = prepared;
            change(&mut given);
            let refusal = prepared.check_covers(&given).unwrap_err().to_string();
            assert!(refusal.contains(message), "{refusal}");
            assert_eq!(given.check_covers(&prepared).is_ok(), is_weaker, "{message}");
        };
        let operand = |role| Some(Operand::new(role, Dtype::F32, square));
        check(&|given| given.a.is_aligned = false, "with A starting at", true);
        check(&|given| given.c.is_aligned = false, "with C starting at", true);
        check(&|given| given.b.is_padded = false, "with the buffer of B", true);
        check(&|given| given.b.transpose(), "with B bf16 in the layout (8,8,1):(8,1,0), not bf16", false);
        check(&|given| given.c.element = Dtype::F32, "with C bf16 in the layout (8,8,1):(8,1,0), not f32", false);
        check(&|given| given.extras.a_scale = operand(Role::AScale), "with A's scale absent", false);
        check(&|given| given.extras.b_scale = operand(Role::BScale), "with B's scale absent", false);
        check(&|given| given.epilogue.bias = operand(Role::Bias), "with the bias absent", false);
        check(&|given| given.epilogue.residual = operand(Role::Residual), "with the residual absent", false);
        check(&|given| given.epilogue.activation = Activation::Relu, "another activation", false);
        check(&|given| given.extras.is_gated = true, "gating", false);
        check(&|given| given.extras.groups = Some(1), "number of groups", false);
        check(&|given| given.epilogue.alpha = Factor::Zero, "alpha or beta", false);
        check(&|given| given.epilogue.beta = Factor::NonZero, "alpha or beta", false);

        let fixed = Problem { extras: Extras { is_static: true, ..prepared.extras }, ..prepared };
        assert!(fixed.check_covers(&prepared).is_ok() && prepared.check_covers(&fixed).is_ok());
    }
}
