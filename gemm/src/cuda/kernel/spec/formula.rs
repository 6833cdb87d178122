//! The epilogue, as far as it changes a kernel's source.

use crate::cuda::Dtype;
use crate::{Activation, CustomEpilogue};

/// A custom epilogue of up to this cost is no longer than the short activations.
const SHORT_COST: usize = 10;
/// One of up to this cost is no longer than a bias and a ReLU.
const TRIVIAL_COST: usize = 2;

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

/// What a kernel's source knows of an operand with nested modes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct NestForm {
    /// Those of each mode.
    pub(crate) leaves: [u8; 3],
    /// The mode along which elements lie closest.
    pub(crate) inner_mode: usize,
    /// Along it, the operand is whole, aligned vectors of so many elements.
    pub(crate) vector: i64,
    /// Whether the offsets within each nested mode fit in an `i32`.
    pub(crate) has_small_offsets: bool,
}

/// What a kernel's source knows of a user's own epilogue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct CustomForm {
    pub(crate) function: CustomId,
    pub(crate) operands: [Option<MatrixForm>; 2],
    /// Whether it reads its place, and the kernel's rows are the caller's columns.
    pub(crate) swaps_place: bool,
}

/// A [`CustomEpilogue`], as a part of a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct CustomId {
    pub(crate) digest: u128,
    /// Roughly, its instructions for one element.
    pub(crate) cost: usize,
    pub(crate) reads_place: bool,
    pub(crate) reads_element: bool,
}

impl CustomId {
    pub(crate) fn of(function: &CustomEpilogue) -> Self {
        Self {
            digest: function.digest(),
            cost: function.cost(),
            reads_place: function.reads_place(),
            reads_element: function.reads_element(),
        }
    }
}

/// What a kernel's source knows of a matrix: its element type, and its strides between rows and between columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct MatrixForm {
    pub(crate) element: Dtype,
    pub(crate) row_stride: Stride,
    pub(crate) column_stride: Stride,
    pub(crate) nest: Option<NestForm>,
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
    Nested(NestForm),
}

impl CLayout {
    pub(crate) fn is_in_vectors(self) -> bool {
        matches!(self, Self::RowVectors | Self::ColumnVectors)
    }
}

/// How an accumulator becomes an element of C:
/// `custom(activation(alpha * a_scale * b_scale * accumulator + beta * C + bias) + residual)`.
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
    pub(crate) custom: Option<CustomForm>,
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
            custom: None,
            grouped: false,
        }
    }

    pub(super) fn has_scales(&self) -> bool {
        self.a_scale.is_some() || self.b_scale.is_some()
    }

    /// Whether the epilogue loads anything from global memory.
    pub(crate) fn has_loads(&self) -> bool {
        self.reads_c
            || self.has_scales()
            || self.bias.is_some()
            || self.residual.is_some()
            || self.operands().next().is_some()
    }

    /// Those of the custom epilogue.
    pub(super) fn operands(&self) -> impl Iterator<Item = MatrixForm> {
        self.custom.into_iter().flat_map(|custom| custom.operands).flatten()
    }

    /// Whether it does more to an element than to scale it and add to it.
    pub(crate) fn has_function(&self) -> bool {
        self.activation != Activation::Identity || self.custom.is_some()
    }

    /// Whether its functions, if it has any, take too little time to matter.
    pub(crate) fn has_trivial_functions(&self) -> bool {
        matches!(self.activation, Activation::Identity | Activation::Relu)
            && self.custom.is_none_or(|custom| custom.function.cost <= TRIVIAL_COST)
    }

    /// Whether its functions take so few instructions that the largest tiles have the registers for them.
    pub(super) fn has_short_functions(&self) -> bool {
        let is_short = |CustomId { cost, reads_place, .. }: CustomId| {
            let most = if matches!(self.activation, Activation::Identity | Activation::Relu) { SHORT_COST } else { 0 };
            cost <= most && !reads_place
        };
        self.activation.is_short() && self.custom.is_none_or(|custom| is_short(custom.function))
    }

    /// The addends that have an element for each of C's.
    pub(crate) fn whole_addends(&self) -> usize {
        let matrices = [self.bias, self.residual].into_iter().flatten().chain(self.operands());
        matrices.filter(|matrix| !matrix.is_broadcast() || matrix.nest.is_some()).count()
    }

    /// Whether each result takes only a few instructions, and needs no address of its own for a load or a store.
    pub(crate) fn is_short(&self) -> bool {
        self.c_layout.is_in_vectors() && !self.reads_c && self.whole_addends() == 0 && self.has_short_functions()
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
