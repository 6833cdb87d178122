//! The language for a library whose element types and tile sizes are values, such as the plans of `layout-gemm`.
//!
//! It records the same program as the typed handles, and the verifier checks what their types would have. Such a program is
//! only for a GPU, and may also have `f64`, tf32, 4-bit weights and groups of rows.

#![expect(missing_docs, reason = "each method is that of the typed handles")]

use std::ops::{Add, Div, Mul, Rem, Sub};

use layout_types::DynLayout;

use super::control::range;
use super::ir::{self, Axis, Binary, Comparison, GROUP_START, NIBBLES_PER_WORD, Op, Shape, Type, Unary};
use super::place::{Along, Selection};
use super::product::multiply;
use super::trace::{Handle, TensorHandle, define, with_recorder};
use super::untyped::Untyped;
use super::{Index, Verified, trace_declaring};
use crate::{Dtype, Error};

/// A verified program.
pub struct Recording(pub(crate) Verified);

/// An array of any type and shape, which may be a scalar.
#[derive(Clone, Copy)]
pub struct Tile(pub(super) Untyped);

/// An operand that the kernel reads.
#[derive(Clone, Copy)]
pub struct Input {
    tensor: TensorHandle,
    ty: Type,
}

/// An operand of which each run owns one tile.
#[derive(Clone, Copy)]
pub struct Output {
    tensor: TensorHandle,
    ty: Type,
    shape: Shape,
}

fn type_of(element: Dtype) -> Type {
    use Type::{Bf16, E4m3, F16, F32, F64, I8, I32, Tf32, U8};
    let all = [Bf16, E4m3, F16, F32, F64, I8, I32, Tf32, U8];
    all.into_iter().find(|ty| ty.dtype() == element).expect("every element has a type")
}

fn shape_of([rows, columns]: [i64; 2]) -> Shape {
    Shape { rows: rows as usize, columns: columns as usize }
}

#[track_caller]
fn declare(parameter: ir::Parameter) -> TensorHandle {
    with_recorder(|recorder| recorder.add_parameter(parameter))
}

#[track_caller]
fn position(mode: usize) -> Tile {
    Tile(Untyped::source(Op::Position(mode), Type::I32, Shape::SCALAR))
}

impl Recording {
    /// The parameters are numbered in the order in which `function` declares them.
    #[track_caller]
    pub fn new(name: &str, function: &dyn Fn()) -> Result<Self, Error> {
        trace_declaring(name, function).map(Self)
    }
}

impl Input {
    #[track_caller]
    pub fn declare(element: Dtype) -> Self {
        let ty = type_of(element);
        Self { tensor: declare(ir::Parameter::Input(ty)), ty }
    }

    /// The tile of this shape that starts at a row and a column of a matrix. It is padded with zeros.
    #[track_caller]
    pub fn load(self, shape: [i64; 2], [row, column, matrix]: [Tile; 3]) -> Tile {
        let (rows, columns) = (Along::From(row.0.handle), Along::From(column.0.handle));
        let shape = shape_of(shape);
        let handle = Selection { tensor: self.tensor, rows, columns, batch: matrix.0.handle }.load(self.ty, shape, 0);
        Tile(Untyped { handle, ty: self.ty, shape })
    }

    /// Makes this input the ends of the outputs' groups, as [`ir::Program::group_ends`] says. It gives the first row of the
    /// run's group.
    #[track_caller]
    pub fn ends_groups(self) -> Tile {
        with_recorder(|recorder| recorder.end_groups_at(self.tensor));
        position(GROUP_START)
    }
}

impl Output {
    #[track_caller]
    pub fn declare(element: Dtype, tile: [i64; 2]) -> Self {
        let (ty, shape) = (type_of(element), shape_of(tile));
        Self {
            tensor: declare(ir::Parameter::Output { ty, rows: shape.rows, columns: Some(shape.columns) }),
            ty,
            shape,
        }
    }

    /// The number of the run's tile down, across and in the batch.
    #[track_caller]
    pub fn position(self) -> [Tile; 3] {
        [position(ir::ROWS), position(ir::COLUMNS), position(ir::BATCH)]
    }

    #[track_caller]
    fn own_tile(self) -> Selection {
        let [i, j, matrix] = self.position().map(|number| number.0.handle);
        Selection { tensor: self.tensor, rows: Along::Tile(i), columns: Along::Tile(j), batch: matrix }
    }

    #[track_caller]
    pub fn load(self) -> Tile {
        Tile(Untyped { handle: self.own_tile().load(self.ty, self.shape, 0), ty: self.ty, shape: self.shape })
    }

    /// Rounds `tile` to the output's type, and stores it.
    #[track_caller]
    pub fn store(self, tile: Tile) {
        self.own_tile().store(tile.0.broadcast(self.shape).cast(self.ty));
    }
}

/// Carries `initial` through a loop from `start` to just below `end`.
#[track_caller]
pub fn fold([start, end]: [Tile; 2], initial: &[Tile], step: &dyn Fn(&[Tile], Tile) -> Vec<Tile>) -> Vec<Tile> {
    let handles = |tiles: &[Tile]| tiles.iter().map(|tile| tile.0.handle).collect::<Vec<_>>();
    let tiles = |handles: &[Handle]| -> Vec<Tile> {
        initial.iter().zip(handles).map(|(model, &handle)| Tile(Untyped { handle, ..model.0 })).collect()
    };
    let body = |current: &[Handle], counter: Index| {
        handles(&step(&tiles(current), Tile(Untyped { handle: counter.handle, ..start.0 })))
    };
    tiles(&range(Index::typed(start.0), Index::typed(end.0)).record(&handles(initial), &body))
}

macro_rules! functions {
    ($($name:ident: $operator:ident),*) => {$(
        #[track_caller]
        #[must_use]
        pub fn $name(self) -> Self {
            Self(self.0.unary(Unary::$operator))
        }
    )*};
}

impl Tile {
    /// Declares a scalar parameter.
    #[track_caller]
    pub fn declare(element: Dtype) -> Self {
        let ty = type_of(element);
        let added = declare(ir::Parameter::Scalar(ty));
        let number = with_recorder(|recorder| recorder.parameter(added));
        Self(Untyped::source(Op::Argument(number), ty, Shape::SCALAR))
    }

    #[track_caller]
    pub fn zeros(element: Dtype, shape: [i64; 2]) -> Self {
        Self(Untyped::constant(type_of(element), 0).broadcast(shape_of(shape)))
    }

    /// A scalar `i32`.
    #[track_caller]
    pub fn index(value: i64) -> Self {
        Self(Untyped::constant(Type::I32, i32::try_from(value).expect("an index is an i32").cast_unsigned()))
    }

    /// A column that counts from this scalar `i32`.
    #[track_caller]
    #[must_use]
    pub fn counted_down(self, rows: i64) -> Self {
        Self(Untyped::source(Op::Iota(Axis::Rows), Type::I32, shape_of([rows, 1]))) + self
    }

    /// A scalar of this tile's type.
    #[track_caller]
    #[must_use]
    pub fn constant(self, value: f64) -> Self {
        let single = |value: f32| Self(Untyped::constant(Type::F32, value.to_bits()));
        match self.0.ty {
            Type::I32 => Self::index(value as i64),
            // A constant of the program has 32 bits. Three of them add up to an `f64`.
            Type::F64 => {
                let high = value as f32;
                let middle = (value - f64::from(high)) as f32;
                let low = (value - f64::from(high) - f64::from(middle)) as f32;
                let [high, middle, low] = [high, middle, low].map(|part| single(part).cast(Dtype::F64));
                high + (middle + low)
            }
            ty => Self(single(value as f32).0.cast(ty)),
        }
    }

    pub fn element(self) -> Dtype {
        self.0.ty.dtype()
    }

    #[track_caller]
    #[must_use]
    pub fn cast(self, element: Dtype) -> Self {
        Self(self.0.cast(type_of(element)))
    }

    #[track_caller]
    #[must_use]
    pub fn t(self) -> Self {
        Self(self.0.transposed())
    }

    functions!(exp2: Exp2, recip: Recip, gelu: Gelu, tanh_approx: RoughTanh);

    #[track_caller]
    #[must_use]
    pub fn min(self, other: Self) -> Self {
        Self(self.0.binary(Binary::Min, other.0))
    }

    #[track_caller]
    #[must_use]
    pub fn max(self, other: Self) -> Self {
        Self(self.0.binary(Binary::Max, other.0))
    }

    #[track_caller]
    #[must_use]
    pub fn lt(self, other: Self) -> Self {
        Self(self.0.compare(Comparison::Less, other.0))
    }

    #[track_caller]
    #[must_use]
    pub fn row_sum(self) -> Self {
        Self(self.0.reduce(Binary::Add, &[Axis::Columns]))
    }

    /// `self` is the mask.
    #[track_caller]
    #[must_use]
    pub fn select(self, if_true: Self, if_false: Self) -> Self {
        Self(self.0.select(if_true.0, if_false.0))
    }

    /// As [`Mat::shared_as`](super::Mat::shared_as).
    #[track_caller]
    #[must_use]
    pub fn shared_as(self, layout: &DynLayout) -> Self {
        with_recorder(|recorder| {
            let value = recorder.value(self.0.handle);
            recorder.definition(value).shared_as = Some(layout.clone());
        });
        self
    }

    /// The weights in these words, in the type of their `scales`, as [`Op::Dequantise`] says.
    #[track_caller]
    #[must_use]
    pub fn dequantised(self, scales: Self) -> Self {
        let (ty, shape) = (scales.0.ty, Shape { columns: self.0.shape.columns * NIBBLES_PER_WORD, ..self.0.shape });
        let dequantise = |[words, scales]: [_; 2]| Op::Dequantise { words, scales };
        Self(Untyped { handle: define(ty, shape, [self.0.handle, scales.0.handle], dequantise), ty, shape })
    }

    /// These sums of products with [`dequantised`](Self::dequantised) weights of the type `weights`, at their true size.
    #[track_caller]
    #[must_use]
    pub fn rescaled_for(self, weights: Dtype) -> Self {
        self * self.constant(type_of(weights).dequantised_divisor())
    }

    /// As [`Mat::mma_by`](super::Mat::mma_by). Without `accumulators`, it is the product alone.
    #[track_caller]
    #[must_use]
    pub fn mma_by(self, warps: &DynLayout, b: Self, accumulators: Option<Self>) -> Self {
        let shape = Shape { rows: self.0.shape.along(Axis::Rows), columns: b.0.shape.along(Axis::Columns) };
        let (ty, addend) = (self.0.ty.wide(), accumulators.map(|tile| tile.0.handle));
        Self(Untyped {
            handle: multiply([self.0.handle, b.0.handle], addend, Some(warps.clone()), ty, shape),
            ty,
            shape,
        })
    }
}

macro_rules! operators {
    ($($Trait:ident $method:ident: $operator:ident;)*) => {$(
        impl $Trait for Tile {
            type Output = Self;

            #[track_caller]
            fn $method(self, other: Self) -> Self {
                Self(self.0.binary(Binary::$operator, other.0))
            }
        }

        /// For indices.
        impl $Trait<i64> for Tile {
            type Output = Self;

            #[track_caller]
            fn $method(self, other: i64) -> Self {
                self.$method(Self::index(other))
            }
        }
    )*};
}

operators! {
    Add add: Add;
    Sub sub: Subtract;
    Mul mul: Multiply;
    Div div: Divide;
    Rem rem: Remainder;
}
