//! All that the choice of kernels depends on, and its checks.

use layout_kernel::cuda::element::per_vector;

use super::batch::{Batch, as_addend, as_product, batch_of, extents, strides, transposed};
use super::matrix::in_vectors;
use crate::cuda::Dtype;
use crate::cuda::kernel::spec::{Formula, Step, Target, Term};
use crate::{Activation, Error};

/// TMA's coordinates are signed 32-bit integers, and a tile may hang over the edge.
pub(crate) const MAX_EXTENT: i64 = (1 << 31) - 1024;

/// The matrices that a kernel is given, in the order of its argument. The ends of the groups come after them.
pub(crate) const NAMES: [&str; MATRICES] = ["A", "B", "C", "A's scale", "B's scale", "the bias", "the residual"];
pub(crate) const MATRICES: usize = 7;
/// Places in that order. The terms of the epilogue start with the two scales.
pub(crate) const SCALES: usize = 3;
pub(crate) const BIAS: usize = 5;
pub(crate) const RESIDUAL: usize = 6;

/// A product as the caller gave it, but for its addresses and factors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Problem {
    pub(crate) matrices: [Option<(Dtype, Batch)>; MATRICES],
    /// Whether A, B and C start at a multiple of 16 bytes.
    pub(crate) aligned: [bool; 3],
    /// Whether the buffers of A and B go on to a multiple of 16 bytes.
    pub(crate) padded: [bool; 2],
    /// Whether alpha is not 0, and whether beta is not.
    pub(crate) factors: [bool; 2],
    pub(crate) activation: Activation,
    pub(crate) gated: bool,
    pub(crate) groups: Option<usize>,
    /// Whether the layouts of A, B and C are static.
    pub(crate) constant: bool,
}

/// One of a kernel's matrices.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Operand {
    /// Its place among the caller's matrices.
    pub(crate) given: usize,
    pub(crate) element: Dtype,
    pub(crate) layout: Batch,
    pub(crate) aligned: bool,
}

/// A checked problem as a kernel sees it: A is (M,K), B is (N,K), and whatever is repeated has a stride of 0.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Product {
    /// M, N, K, and the batch or the groups.
    pub(crate) sizes: [i64; 4],
    pub(crate) operands: [Operand; 3],
    /// The two scales, the bias and the residual.
    pub(crate) terms: [Option<Operand>; 4],
    pub(crate) problem: Problem,
}

impl Operand {
    pub(crate) fn in_vectors(&self, inner: usize) -> Option<Batch> {
        in_vectors(self.layout, inner, self.element).filter(|_| self.aligned)
    }

    /// What a kernel can assume if this is its C.
    pub(crate) fn target(&self) -> Target {
        let ([rows, columns, _], vector) = (extents(self.layout), per_vector(self.element));
        // TMA clips a row only to 16 bytes, so it would write past any other end.
        if self.in_vectors(1).is_some() && columns % vector == 0 {
            Target::Vectors
        } else if strides(self.layout)[1] == 1 && columns > 1 {
            Target::Rows
        } else if self.in_vectors(0).is_some() && rows % vector == 0 {
            Target::Columns
        } else {
            Target::Strided
        }
    }

    fn transposed(self) -> Self {
        Self { layout: transposed(self.layout), ..self }
    }
}

fn resized(batch: Batch, mode: usize, extent: i64) -> Result<Batch, Error> {
    let mut shape = extents(batch);
    shape[mode] = extent;
    batch_of(shape, strides(batch))
}

impl Problem {
    /// `C = A * B` for aligned matrices.
    pub(crate) fn plain([input, output]: [Dtype; 2], [a, b, c]: [Batch; 3]) -> Self {
        Self {
            matrices: [Some((input, a)), Some((input, b)), Some((output, c)), None, None, None, None],
            aligned: [true; 3],
            padded: [true; 2],
            factors: [true, false],
            activation: Activation::Identity,
            gated: false,
            groups: None,
            constant: false,
        }
    }

    pub(crate) fn check(&self) -> Result<Product, Error> {
        let [(input, a), (_, b), (output, c)] =
            [0, 1, 2].map(|index| self.matrices[index].expect("every product has A, B and C"));
        let ([_, b_columns, b_count], [_, columns, _]) = (extents(b), extents(c));
        // Gates and groups are checked here, so that what is left is an ordinary product.
        let mut plain_b = b;
        if self.gated {
            if columns.checked_mul(2) != Some(b_columns) {
                return Err(Error::Shape(format!("a gated B needs twice C's {columns} columns, but has {b_columns}")));
            }
            if self.factors[1] {
                return Err(Error::Unsupported(
                    "beta must be 0 in a gated product; add the old C as a residual".into(),
                ));
            }
            plain_b = resized(plain_b, 1, columns)?;
        }
        if let Some(groups) = self.groups {
            let [a_count, c_count] = [a, c].map(|batch| extents(batch)[2]);
            if [a_count, b_count, c_count] != [1, groups as i64, 1] {
                return Err(Error::Shape(format!(
                    "{groups} groups need one A, {groups} of B and one C, not {a_count}, {b_count} and {c_count}"
                )));
            }
            plain_b = resized(plain_b, 2, 1)?;
        }
        let ([a, repeated_b, c], [m, n, k, count]) = as_product([a, plain_b, c])?;
        let (b, count) = match self.groups {
            Some(groups) => (b, groups as i64),
            None => (resized(repeated_b, 1, b_columns)?, count),
        };
        let sizes = [m, n, k, count];
        if let Some(size) = sizes.into_iter().chain([b_columns]).find(|&size| size > MAX_EXTENT) {
            return Err(Error::Unsupported(format!(
                "a dimension of {size} is past the GPU kernels' limit of {MAX_EXTENT}"
            )));
        }
        if output == Dtype::I32 && !matches!(self.activation, Activation::Identity | Activation::Relu) {
            return Err(Error::Unsupported(format!("{:?} needs a C of floating-point numbers", self.activation)));
        }

        let operand = |given: usize, element, layout| Operand { given, element, layout, aligned: self.aligned[given] };
        let mut terms = [None; 4];
        for (index, [rows, columns]) in [[m, 1], [1, b_columns], [m, b_columns], [m, n]].into_iter().enumerate() {
            terms[index] = self.term(SCALES + index, [rows, columns, count], output)?;
        }
        let operands = [operand(0, input, a), operand(1, input, transposed(b)), operand(2, output, c)];
        Ok(Product { sizes, operands, terms, problem: *self })
    }

    fn term(&self, given: usize, shape: [i64; 3], output: Dtype) -> Result<Option<Operand>, Error> {
        let Some((element, layout)) = self.matrices[given] else { return Ok(None) };
        let (name, integers) = (NAMES[given], output == Dtype::I32);
        if element.bytes() == 1 || (element == Dtype::I32) != integers {
            let wanted = if integers { "i32, and there can be no scales" } else { "bf16, f16, f32 or f64" };
            return Err(Error::Unsupported(format!("{name} is {element}, but for this C it must be {wanted}")));
        }
        let [rows, columns, count] = extents(layout);
        let layout = as_addend(name, layout, shape).map_err(|refusal| match given {
            SCALES..BIAS => Error::Shape(format!(
                "{name} is {rows}x{columns}x{count}, but each of its sizes must be 1 or that of {}x{}x{}",
                shape[0], shape[1], shape[2]
            )),
            _ => refusal,
        })?;
        // A kernel may step along a mode of extent 1 in a scale, which stands for all of C's rows or columns.
        let moving = std::array::from_fn(|mode| if shape[mode] == 1 { 0 } else { strides(layout)[mode] });
        Ok(Some(Operand { given, element, layout: batch_of(extents(layout), moving)?, aligned: false }))
    }
}

impl Product {
    /// Whether A and B are read.
    pub(crate) fn has_sums(&self) -> bool {
        self.problem.factors[0] && !self.sizes.contains(&0)
    }

    pub(crate) fn is_transposed(&self) -> bool {
        self.operands[0].given != 0
    }

    /// The product that gives the transpose of C. Gates and groups tie a product to its orientation.
    pub(crate) fn transposed(&self) -> Option<Self> {
        let ([m, n, k, count], [a, b, c]) = (self.sizes, self.operands);
        let [a_scale, b_scale, bias, residual] = self.terms.map(|term| term.map(Operand::transposed));
        (!self.problem.gated && self.problem.groups.is_none()).then_some(Self {
            sizes: [n, m, k, count],
            operands: [b, a, c.transposed()],
            terms: [b_scale, a_scale, bias, residual],
            problem: self.problem,
        })
    }

    pub(crate) fn formula(&self) -> Formula {
        let step = |stride| match stride {
            0 => Step::Zero,
            1 => Step::One,
            _ => Step::Any,
        };
        let [a_scale, b_scale, bias, residual] = self.terms.map(|term| {
            term.map(|term| Term { element: term.element, steps: [0, 1].map(|mode| step(strides(term.layout)[mode])) })
        });
        let (c, problem) = (&self.operands[2], &self.problem);
        Formula {
            output: c.element,
            target: c.target(),
            reads_c: problem.factors[1],
            scales: [a_scale, b_scale],
            bias,
            activation: problem.activation,
            gated: problem.gated,
            residual,
            grouped: problem.groups.is_some(),
        }
    }
}
