//! The epilogue, as far as it changes a kernel's source.

use crate::Activation;
use crate::cuda::Dtype;

/// What a kernel's source knows of a stride.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Stride {
    Zero,
    One,
    /// It is read from the kernel's argument.
    Any,
}

impl Stride {
    pub(crate) fn known(self) -> Option<i64> {
        match self {
            Self::Zero => Some(0),
            Self::One => Some(1),
            Self::Any => None,
        }
    }
}

/// What a kernel's source knows of a matrix: its element type, and its strides between rows and between columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct MatrixForm {
    pub(crate) element: Dtype,
    pub(crate) row_stride: Stride,
    pub(crate) column_stride: Stride,
}

impl MatrixForm {
    /// Whether it repeats one row or one column, or both.
    pub(crate) fn is_broadcast(&self) -> bool {
        self.row_stride == Stride::Zero || self.column_stride == Stride::Zero
    }
}

/// What a kernel's source knows of C's layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum CLayout {
    /// Each row is made of whole, aligned vectors of 16 bytes.
    RowVectors,
    /// The elements of a row are consecutive.
    Rows,
    /// Each column is made of whole, aligned vectors of 16 bytes.
    ColumnVectors,
    Strided,
}

impl CLayout {
    pub(super) fn is_in_vectors(self) -> bool {
        matches!(self, Self::RowVectors | Self::ColumnVectors)
    }
}

/// How an accumulator becomes an element of C:
/// `activation(alpha * a_scale * b_scale * accumulator + beta * C + bias) + residual`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Formula {
    /// The type of C.
    pub(crate) output: Dtype,
    pub(crate) c_layout: CLayout,
    /// Whether beta is not 0.
    pub(crate) reads_c: bool,
    pub(crate) a_scale: Option<MatrixForm>,
    pub(crate) b_scale: Option<MatrixForm>,
    pub(crate) bias: Option<MatrixForm>,
    pub(crate) activation: Activation,
    /// Whether this is a gated linear unit, such as SwiGLU. B then has twice C's columns, in two *halves*. The first gives
    /// the gates, which go through the activation, and the second the values that those multiply.
    pub(crate) gated: bool,
    pub(crate) residual: Option<MatrixForm>,
    /// Whether C's rows fall into groups, each with its own B.
    pub(crate) grouped: bool,
}

impl Formula {
    /// `C = alpha * accumulator`.
    pub(crate) fn plain(output: Dtype, c_layout: CLayout) -> Self {
        Self {
            output,
            c_layout,
            reads_c: false,
            a_scale: None,
            b_scale: None,
            bias: None,
            activation: Activation::Identity,
            gated: false,
            residual: None,
            grouped: false,
        }
    }

    pub(super) fn has_scales(&self) -> bool {
        self.a_scale.is_some() || self.b_scale.is_some()
    }

    /// Whether the epilogue loads anything from global memory.
    pub(crate) fn has_loads(&self) -> bool {
        self.reads_c || self.has_scales() || self.bias.is_some() || self.residual.is_some()
    }

    /// Whether each result takes only a few instructions, and needs no address of its own for a load or a store.
    pub(crate) fn is_short(&self) -> bool {
        let adds_a_whole_matrix = [self.bias, self.residual].iter().flatten().any(|addend| !addend.is_broadcast());
        self.c_layout.is_in_vectors() && !self.reads_c && !adds_a_whole_matrix && self.activation.is_short()
    }

    /// The columns of B for each column of C: 2 in a gated product, and otherwise 1.
    pub(crate) fn halves(&self) -> i64 {
        1 + i64::from(self.gated)
    }
}

impl Activation {
    /// Whether it takes so few instructions on the GPU that the largest tiles have the registers for it.
    pub(crate) fn is_short(self) -> bool {
        match self {
            Self::Identity | Self::Relu | Self::GeluTanh | Self::Silu => true,
            // Its `erfc` is long.
            Self::Gelu => false,
        }
    }
}
