//! The checks of a problem on the GPU, and what a kernel may assume after them.

use layout_kernel::cuda::element::per_vector;

use super::batch::{COLUMNS, ROWS, broadcast, extents, repeated, shape_of, strides};
use super::problem::{Factor, Operand, Problem};
use crate::Error;
use crate::cuda::Dtype;
use crate::cuda::kernel::spec::{CLayout, CustomForm, Formula, MatrixForm, Stride};
use crate::problem::{ErasedMatrix, Shape, Sizes, check_gate, check_groups, check_scales};

/// The largest M, N, K or batch. Coordinates are signed 32-bit integers, and a tile may hang over the edge by up to
/// 1024 elements, which is the limit on a plan's tile.
pub(crate) const MAX_EXTENT: i64 = (1 << 31) - 1024;

/// Refuses a size past [`MAX_EXTENT`].
pub(crate) fn check_extents(sizes: impl IntoIterator<Item = u64>) -> Result<(), Error> {
    let Some(size) = sizes.into_iter().find(|&size| size > MAX_EXTENT as u64) else { return Ok(()) };
    Err(Error::Unsupported(format!("a dimension of {size} is past the GPU kernels' limit of {MAX_EXTENT}")))
}

/// A problem that kernels can compute.
#[derive(Clone, Copy, Debug)]
pub(crate) struct CheckedProblem {
    /// Each matrix has its full extents here, and a stride of 0 wherever it is repeated.
    pub(crate) problem: Problem,
    /// N counts the columns of C, also if B is gated. With groups, the batch counts the groups.
    pub(crate) sizes: Sizes<i64>,
}

impl Problem {
    /// Checks the shapes, the limits on the sizes and the types that the epilogue reads, and broadcasts each matrix.
    pub(crate) fn check(&self) -> Result<CheckedProblem, Error> {
        Sizes::of_product(self.a.shape(), self.shape_of_one_b()?, self.c.shape())?;
        let [m, n, c_batch] = extents(self.c.layout);
        let [k, b_columns, _] = extents(self.b.layout);
        let batch = self.extras.groups.map_or(c_batch, |groups| groups as i64);
        check_extents([m, n, k, batch, b_columns].map(i64::unsigned_abs))?;

        let output = self.c.element;
        let Self { epilogue, extras, .. } = self;
        if let Some(scale) = [extras.a_scale, extras.b_scale].iter().flatten().find(|scale| scale.nest.is_some()) {
            return Err(Error::Unsupported(format!(
                "{} has nested modes, which scales cannot have on the GPU",
                scale.role
            )));
        }
        for matrix in
            [extras.a_scale, extras.b_scale, epilogue.bias, epilogue.residual].iter().chain(&extras.operands).flatten()
        {
            check_epilogue_element(matrix, output)?;
        }
        let bias_extents = [m, b_columns, batch];
        let residual_extents = [m, n, batch];
        let mut problem = *self;
        if self.has_block_scales() {
            problem.broadcast_block_scales(Sizes { m, n: b_columns, k, batch })?;
        } else {
            let [a_scale, b_scale] = [extras.a_scale, extras.b_scale].map(|scale| scale.map(|scale| scale.shape()));
            check_scales(a_scale, b_scale, shape_of(bias_extents))?;
            broadcast_for_epilogue(&mut problem.extras.a_scale, [m, 1, batch])?;
            broadcast_for_epilogue(&mut problem.extras.b_scale, [1, b_columns, batch])?;
        }
        epilogue.check_shapes(shape_of(bias_extents), shape_of(residual_extents))?;

        problem.a.layout = broadcast(self.a.layout, [m, k, c_batch])?;
        problem.b.layout = broadcast(self.b.layout, [k, b_columns, batch])?;
        broadcast_for_epilogue(&mut problem.epilogue.bias, bias_extents)?;
        broadcast_for_epilogue(&mut problem.epilogue.residual, residual_extents)?;
        for operand in &mut problem.extras.operands {
            if let Some(given) = operand {
                given.shape().check_addend(&given.role.to_string(), "C", shape_of(residual_extents))?;
            }
            broadcast_for_epilogue(operand, residual_extents)?;
        }
        Ok(CheckedProblem { problem, sizes: Sizes { m, n, k, batch } })
    }

    /// Checks the gating and the groups. The result is the shape that B would have without them: it has the columns of the
    /// gates only, and the matrix of one group.
    fn shape_of_one_b(&self) -> Result<Shape, Error> {
        let [a, mut b, c] = [self.a, self.b, self.c].map(|matrix| matrix.shape());
        if self.extras.is_gated {
            b = check_gate(b, c, self.epilogue.beta != Factor::Zero)?;
        }
        if let Some(groups) = self.extras.groups {
            b = check_groups(groups, a, b, c)?;
        }
        Ok(b)
    }
}

/// Checks that the epilogue for a C of the type `output` can read a scale or an addend.
fn check_epilogue_element(matrix: &Operand, output: Dtype) -> Result<(), Error> {
    let Operand { role, element, .. } = *matrix;
    let wanted = match output {
        Dtype::I32 if element == Dtype::I32 => return Ok(()),
        Dtype::I32 => "i32, and there can be no scales",
        _ if matches!(element, Dtype::Bf16 | Dtype::F16 | Dtype::F32 | Dtype::Tf32 | Dtype::F64) => return Ok(()),
        _ => "bf16, f16, f32 or f64",
    };
    Err(Error::Unsupported(format!("{role} is {element}, but for this C it must be {wanted}")))
}

/// Gives a scale or an addend the extents `full`, and a stride of 0 in each mode that had one element.
///
/// The stride is 0 even where the full extent is 1. A's scale has one column, but a kernel indexes it by each column of C.
fn broadcast_for_epilogue(matrix: &mut Option<Operand>, full: [i64; 3]) -> Result<(), Error> {
    if let Some(Operand { layout, .. }) = matrix {
        *layout = repeated(*layout, full)?;
    }
    Ok(())
}

impl CheckedProblem {
    /// A as (M,K) and B as (N,K), which is how kernels take them.
    pub(crate) fn inputs(&self) -> [Operand; 2] {
        let Problem { a, mut b, .. } = self.problem;
        b.transpose();
        [a, b]
    }

    pub(super) fn has_nested_input(&self) -> bool {
        self.inputs().iter().any(|operand| operand.nest.is_some())
    }

    /// Whether there is anything to multiply, so that A and B are read.
    pub(crate) fn reads_inputs(&self) -> bool {
        let is_used = self.problem.extras.custom.is_none_or(|custom| custom.reads_element);
        is_used && self.problem.epilogue.alpha != Factor::Zero && self.sizes.k > 0 && !self.is_empty()
    }

    /// Whether C has no elements.
    pub(crate) fn is_empty(&self) -> bool {
        let Sizes { m, n, batch, .. } = self.sizes;
        m == 0 || n == 0 || batch == 0
    }

    /// The problem that gives the transpose of C. Kernels gate and dequantise only B, and group only A, so such
    /// problems have none.
    pub(crate) fn transposed(&self) -> Option<Self> {
        let mut problem = self.problem;
        if problem.extras.is_gated || problem.extras.groups.is_some() || problem.extras.nibbles.is_some() {
            return None;
        }
        problem.transpose();
        let extras = &mut problem.extras;
        std::mem::swap(&mut extras.a_scale, &mut extras.b_scale);
        extras.a_scale.iter_mut().chain(&mut extras.b_scale).for_each(Operand::transpose);
        extras.operands.iter_mut().flatten().for_each(Operand::transpose);
        extras.block_scales.iter_mut().for_each(|serve_blocks| serve_blocks.reverse());
        Some(Self { problem, sizes: Sizes { m: self.sizes.n, n: self.sizes.m, ..self.sizes } })
    }

    /// The epilogue, as far as it changes a kernel's source.
    pub(crate) fn formula(&self) -> Formula {
        let Problem { c, epilogue, extras, is_transposed, .. } = &self.problem;
        let in_epilogue = |scale: Option<Operand>| scale.filter(|_| extras.block_scales.is_none()).map(form);
        Formula {
            output: c.element,
            c_layout: c_layout(c),
            reads_c: epilogue.beta != Factor::Zero,
            a_scale: in_epilogue(extras.a_scale),
            b_scale: in_epilogue(extras.b_scale),
            bias: epilogue.bias.map(form),
            activation: epilogue.activation,
            gated: extras.is_gated,
            residual: epilogue.residual.map(form),
            custom: extras.custom.map(|function| CustomForm {
                function,
                operands: extras.operands.map(|operand| operand.map(form)),
                swaps_place: function.reads_place && *is_transposed,
            }),
            grouped: extras.groups.is_some(),
        }
    }
}

/// What a kernel can assume of the strides of a scale or an addend.
fn form(matrix: Operand) -> MatrixForm {
    let stride = |mode: usize| match matrix.nest.as_ref().map(|nest| nest.mode(mode)) {
        None => Some(strides(matrix.layout)[mode]),
        Some([leaf]) => Some(leaf.stride),
        Some(_) => None,
    };
    let known = |mode: usize| match stride(mode) {
        Some(0) => Stride::Zero,
        Some(1) => Stride::One,
        _ => Stride::Any,
    };
    MatrixForm {
        element: matrix.element,
        row_stride: known(ROWS),
        column_stride: known(COLUMNS),
        nest: matrix.nest_form(),
    }
}

/// What a kernel can assume of the layout of C.
fn c_layout(c: &Operand) -> CLayout {
    let [rows, columns, _] = extents(c.layout);
    // TMA clips its stores in whole vectors, so it would write past the end of a line that ends inside a vector.
    let vector = per_vector(c.element);
    if let Some(form) = c.nest_form() {
        CLayout::Nested(form)
    } else if c.in_vectors(COLUMNS).is_some() && columns % vector == 0 {
        CLayout::RowVectors
    } else if strides(c.layout)[COLUMNS] == 1 && columns > 1 {
        CLayout::Rows
    } else if c.in_vectors(ROWS).is_some() && rows % vector == 0 {
        CLayout::ColumnVectors
    } else {
        CLayout::Strided
    }
}

#[cfg(test)]
mod tests {
    use layout_types::layout;

    use super::*;
    use crate::cuda::select::batch::{as_batch, batch_of, row_or_batch};
    use crate::cuda::select::role::Role;

    #[test]
    fn a_single_matrix_serves_the_whole_batch() -> Result<(), Error> {
        let (a, b) = (as_batch("A", layout!((2, 3):(3, 1)))?, batch_of([3, 4, 1], [4, 1, 12])?);
        let CheckedProblem { problem, sizes } =
            Problem::plain(Dtype::F32, Dtype::F32, [a, b, batch_of([2, 4, 5], [4, 1, 8])?]).check()?;
        assert_eq!(format!("{} {}", problem.a.layout, problem.b.layout), "(2,3,5):(3,1,0) (3,4,5):(4,1,0)");
        assert_eq!(sizes, Sizes { m: 2, n: 4, k: 3, batch: 5 });
        let one_c = Problem { c: Operand { layout: batch_of([2, 4, 1], [4, 1, 0])?, ..problem.c }, ..problem };
        let error = one_c.check().unwrap_err();
        assert_eq!(error.to_string(), "the batches of A, B and C hold 5, 5 and 1: A and B need as many as C, or 1");
        Ok(())
    }

    #[test]
    fn a_transposed_problem_finds_each_matrix_by_the_role_that_the_caller_gave_it() -> Result<(), Error> {
        let row_major = |rows, columns| batch_of([rows, columns, 1], [columns, 1, 0]).unwrap();
        let operand = |role, rows, columns| Some(Operand::new(role, Dtype::F32, row_major(rows, columns)));
        let mut problem = Problem::plain(Dtype::F32, Dtype::F32, [row_major(2, 3), row_major(3, 4), row_major(2, 4)]);
        problem.a.is_padded = false;
        problem.extras.a_scale = operand(Role::AScale, 2, 1);
        problem.extras.b_scale = operand(Role::BScale, 1, 4);
        problem.epilogue.bias = operand(Role::Bias, 1, 4);
        problem.epilogue.residual = operand(Role::Residual, 2, 4);

        let CheckedProblem { problem, sizes } = problem.check()?.transposed().unwrap();
        assert_eq!(sizes, Sizes { m: 4, n: 2, k: 3, batch: 1 });
        assert!(problem.is_transposed && problem.a.is_padded && !problem.b.is_padded);
        let matrices = Role::ALL.into_iter().filter_map(|role| problem.matrix(role));
        assert_eq!(
            matrices.map(|matrix| format!("{} {}", matrix.role, matrix.layout)).collect::<Vec<_>>(),
            [
                "B (4,3,1):(1,4,0)",
                "A (3,2,1):(1,3,0)",
                "C (4,2,1):(1,4,0)",
                "B's scale (4,1,1):(1,0,0)",
                "A's scale (1,2,1):(0,1,0)",
                "the bias (4,2,1):(1,0,0)",
                "the residual (4,2,1):(1,4,0)",
            ]
        );
        Ok(())
    }

    #[test]
    fn an_addend_is_repeated_to_the_shape_of_c() -> Result<(), Error> {
        let checked_bias = |bias, [m, n, batch]: [i64; 3]| {
            let [a, b, c] = [[m, 1, 1], [1, n, 1], [m, n, batch]].map(|extents| batch_of(extents, [0; 3]).unwrap());
            let mut problem = Problem::plain(Dtype::F32, Dtype::F32, [a, b, c]);
            problem.epilogue.bias = Some(Operand::new(Role::Bias, Dtype::F32, bias));
            problem.check().map(|checked| checked.problem.epilogue.bias.unwrap().layout.to_string())
        };
        let (row, column) = (row_or_batch("", layout!(4:2))?, row_or_batch("", layout!((3, 1):(1, 7)))?);
        assert_eq!(checked_bias(row, [3, 4, 5])?, "(3,4,5):(0,2,0)");
        assert_eq!(checked_bias(column, [3, 4, 1])?, "(3,4,1):(1,0,0)");
        let error = checked_bias(row, [4, 3, 1]).unwrap_err();
        assert_eq!(error.to_string(), "the bias is 1x4 and C is 4x3: each of its sizes must be C's, or 1");
        Ok(())
    }
}
