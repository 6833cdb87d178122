//! The epilogue's arithmetic: the function `result`, which makes an element of C from its accumulator.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI, LOG2_E};

use layout_kernel::cuda::emit::headers::builtin::erfc;
use layout_kernel::cuda::emit::headers::functions::{
    bounded_below, multiply_add, plus, quick_tanh, reciprocal_of_one_plus_exp2, shuffle, times, widen,
};
use layout_kernel::cuda::emit::{Expr, Field, Function, Signature, Type, Writer};

use super::argument::{Argument, Matrix, Position, Structs, Tile};
use crate::Activation;
use crate::cuda::Dtype;
use crate::cuda::kernel::spec::{CLayout, Formula, MatrixForm, Stride};

/// The coefficient of `x^3` in [`Activation::GeluTanh`].
const GELU_CUBIC: f64 = 0.044715;

/// The address of an element of C.
pub(super) fn address_in_c(formula: &Formula, p: &Argument, tile: &Tile, position: &Position) -> Expr {
    let column_stride = match formula.c_layout {
        CLayout::RowVectors | CLayout::Rows => Stride::One,
        CLayout::ColumnVectors | CLayout::Strided => Stride::Any,
    };
    p.c.address(&formula.output.into(), [Stride::Any, column_stride], position, &tile.c_batch)
}

/// A matrix that the epilogue may read, other than C.
#[derive(Clone, Copy, PartialEq)]
enum Auxiliary {
    AScale,
    BScale,
    Bias,
    Residual,
}

impl Auxiliary {
    fn name(self) -> &'static str {
        match self {
            Self::AScale => "a_scale",
            Self::BScale => "b_scale",
            Self::Bias => "bias",
            Self::Residual => "residual",
        }
    }

    /// `None` if the formula does not have it.
    fn form(self, formula: &Formula) -> Option<MatrixForm> {
        match self {
            Self::AScale => formula.a_scale,
            Self::BScale => formula.b_scale,
            Self::Bias => formula.bias,
            Self::Residual => formula.residual,
        }
    }

    fn matrix(self, p: &Argument) -> &Matrix {
        match self {
            Self::AScale => &p.a_scale,
            Self::BScale => &p.b_scale,
            Self::Bias => &p.bias,
            Self::Residual => &p.residual,
        }
    }

    /// Those that have one value for each column. They are loaded ahead of their use, into the struct `Column`.
    fn per_column(formula: &Formula) -> Vec<Self> {
        let is_per_column = |matrix: &Self| matrix.form(formula).is_some_and(|form| form.is_per_column());
        [Self::BScale, Self::Bias, Self::Residual].into_iter().filter(is_per_column).collect()
    }
}

/// What `result` takes from one half of B. A gated product has two: the gate, and then the value.
pub(super) struct Half {
    pub(super) accumulator: Expr,
    /// The `Column` of that accumulator, if the formula has the struct.
    pub(super) column: Option<Expr>,
}

impl Half {
    /// Adds the parameters `{prefix}accumulator` and, if there is such a struct, `{prefix}per_column`.
    fn parameters(signature: &mut Signature, prefix: &str, input: Dtype, columns: Option<&ColumnFunctions>) -> Self {
        Self {
            accumulator: signature.value(&format!("{prefix}accumulator"), &input.accumulator().into()),
            column: columns.map(|columns| signature.reference(&format!("{prefix}per_column"), &columns.ty)),
        }
    }

    fn arguments(&self) -> impl Iterator<Item = &Expr> {
        [&self.accumulator].into_iter().chain(&self.column)
    }
}

/// The element of C that a function of the epilogue is working on.
struct Site<'a> {
    formula: &'a Formula,
    p: Argument,
    tile: Tile,
    position: Position,
}

impl<'a> Site<'a> {
    /// Adds the parameters `p`, `tile`, `row` and `column`.
    fn parameters(signature: &mut Signature, structs: &Structs, formula: &'a Formula) -> Self {
        let p = structs.problem_parameter(signature);
        let tile = structs.tile_parameter(signature);
        Self { formula, p, tile, position: Position::parameters(signature) }
    }

    fn arguments(&self) -> [&Expr; 4] {
        [&self.p.whole, &self.tile.whole, &self.position.row, &self.position.column]
    }

    /// The element at `address` in the epilogue's own type.
    fn read(&self, address: Expr) -> Expr {
        widen(address.dereference()).cast(&compute_type(self.formula))
    }

    /// [`read`](Self::read), or 0 past the edge of C. That result is not stored, so any value would do.
    fn read_inside(&self, address: Expr) -> Expr {
        self.p.contains(&self.tile, &self.position).select(self.read(address), 0)
    }

    /// Loads this site's element of a matrix. In a gated product, all but the residual have B's columns, in two halves.
    fn load(&self, matrix: Auxiliary, half: &Expr) -> Expr {
        let Self { formula, p, tile, position } = self;
        let form = matrix.form(formula).expect("the formula has this matrix");
        let half_start = if formula.gated && matrix != Auxiliary::Residual { half * &p.sizes.n } else { 0.into() };
        let address = |Position { row, column }: Position| {
            let position = Position { row, column: column + half_start };
            matrix.matrix(p).address(
                &form.element.into(),
                [form.row_stride, form.column_stride],
                &position,
                &tile.batch,
            )
        };
        // Past its end, a vector is read at its last element. With no condition, the results of one row can share a load.
        match form.is_broadcast() {
            true => self.read(address(p.clamp(tile, position))),
            false => self.read_inside(address(position.clone())),
        }
    }

    /// This site's element of a matrix, if the formula has that matrix. It comes from `column` if it was loaded ahead.
    fn fetch(&self, w: &mut Writer, matrix: Auxiliary, column: Option<&Expr>, half: &Expr) -> Option<Expr> {
        matrix.form(self.formula)?;
        Some(match column {
            Some(column) if Auxiliary::per_column(self.formula).contains(&matrix) => column.field(matrix.name()),
            _ => w.constant(matrix.name(), &compute_type(self.formula), self.load(matrix, half)),
        })
    }
}

/// The type of the epilogue's arithmetic.
pub(super) fn compute_type(formula: &Formula) -> Type {
    formula.output.accumulator().into()
}

/// The struct `Column`, which has a column's value of each matrix that is the same in all rows, and its functions.
pub(super) struct ColumnFunctions {
    pub(super) ty: Type,
    load: Function,
    from_lane: Function,
}

impl ColumnFunctions {
    fn define(w: &mut Writer, structs: &Structs, formula: &Formula) -> Option<Self> {
        let matrices = Auxiliary::per_column(formula);
        if matrices.is_empty() {
            return None;
        }
        w.comment("What the epilogue reads that is the same in all rows.");
        let ty = w.structure("Column", matrices.iter().map(|matrix| Field::new(matrix.name(), compute_type(formula))));

        let mut signature = Signature::new("load_column", ty.clone());
        let p = structs.problem_parameter(&mut signature);
        let tile = structs.tile_parameter(&mut signature);
        let position = Position { row: 0.into(), column: signature.value("column", &Type::S32) };
        let half = signature.value("half", &Type::U32);
        let site = Site { formula, p, tile, position };
        let load = w.function(signature, |w| {
            w.return_value(Expr::aggregate(&ty, matrices.iter().map(|&matrix| site.load(matrix, &half))));
        });

        let mut signature = Signature::new("from_lane", ty.clone());
        let held = signature.reference("held", &ty);
        let lane = signature.value("lane", &Type::U32);
        let from_lane = w.function(signature, |w| {
            w.return_value(Expr::aggregate(
                &ty,
                matrices.iter().map(|matrix| shuffle(held.field(matrix.name()), &lane)),
            ));
        });
        Some(Self { ty, load, from_lane })
    }

    /// The `Column` for a column of C, in one half of B.
    pub(super) fn load(&self, p: &Argument, tile: &Tile, column: &Expr, half: &Expr) -> Expr {
        self.load.call([&p.whole, &tile.whole, column, half])
    }

    /// The `Column` that another lane of the warp has in `held`.
    pub(super) fn of_lane(&self, held: &Expr, lane: &Expr) -> Expr {
        self.from_lane.call([held, lane])
    }
}

/// The functions that compute a formula.
pub(super) struct FormulaFunctions {
    pub(super) columns: Option<ColumnFunctions>,
    result: Function,
}

impl FormulaFunctions {
    pub(super) fn define(w: &mut Writer, structs: &Structs, input: Dtype, formula: &Formula) -> Self {
        let columns = ColumnFunctions::define(w, structs, formula);
        let linear = define_linear(w, structs, input, formula, columns.as_ref());

        let mut signature = Signature::new("result", compute_type(formula));
        let site = Site::parameters(&mut signature, structs, formula);
        let prefixes: &[&str] = if formula.gated { &["gate_", "value_"] } else { &[""] };
        let halves: Vec<_> =
            prefixes.iter().map(|prefix| Half::parameters(&mut signature, prefix, input, columns.as_ref())).collect();
        let linear_of = |half: usize| {
            let number = formula.gated.then(|| Expr::from(half as i64));
            linear.call(site.arguments().into_iter().chain(halves[half].arguments()).chain(&number))
        };
        let result = w.function(signature, |w| {
            let x = w.constant("x", &compute_type(formula), linear_of(0));
            let mut value = activate(w, formula, &x);
            if formula.gated {
                value = times(value, linear_of(1));
            }
            if let Some(residual) = site.fetch(w, Auxiliary::Residual, halves[0].column.as_ref(), &0.into()) {
                value = plus(value, residual);
            }
            w.return_value(value);
        });
        Self { columns, result }
    }

    /// The element of C at `position`, before it is narrowed to C's type.
    pub(super) fn result(&self, p: &Argument, tile: &Tile, position: &Position, halves: &[Half]) -> Expr {
        let site = [&p.whole, &tile.whole, &position.row, &position.column];
        self.result.call(site.into_iter().chain(halves.iter().flat_map(Half::arguments)))
    }
}

/// Defines `linear`, which is all that comes before the activation: `alpha * scales * accumulator + beta * C + bias`.
fn define_linear(
    w: &mut Writer,
    structs: &Structs,
    input: Dtype,
    formula: &Formula,
    columns: Option<&ColumnFunctions>,
) -> Function {
    let ty = compute_type(formula);
    let mut signature = Signature::new("linear", ty.clone());
    let site = Site::parameters(&mut signature, structs, formula);
    let Half { accumulator, column } = Half::parameters(&mut signature, "", input, columns);
    let half = if formula.gated { signature.value("half", &Type::U32) } else { 0.into() };
    w.function(signature, |w| {
        let Site { p, tile, position, .. } = &site;
        let mut factor = p.alpha.cast(&ty);
        for scale in [Auxiliary::AScale, Auxiliary::BScale] {
            if let Some(scale) = site.fetch(w, scale, column.as_ref(), &half) {
                factor = factor * scale;
            }
        }
        let mut value = times(factor, accumulator.cast(&ty));
        if formula.reads_c {
            let old = w.constant("old", &ty, site.read_inside(address_in_c(formula, p, tile, position)));
            value = multiply_add(p.beta.cast(&ty), old, value);
        }
        if let Some(bias) = site.fetch(w, Auxiliary::Bias, column.as_ref(), &half) {
            value = plus(value, bias);
        }
        w.return_value(value);
    })
}

/// The activation of `x`. Only `Identity` and `Relu` get an integer `x`, since a product of integers refuses the others.
///
/// `x` is `f32` or `f64`, so constants come from `number`. [`Expr::min`], [`Expr::max`] and [`bounded_below`] all turn
/// NaN into a number, so some factor must keep it: clamp with [`Expr::select`], as `Relu` does. Multiply by a constant's
/// reciprocal, since a full division is a call, which stalls the tensor cores.
fn activate(w: &mut Writer, formula: &Formula, x: &Expr) -> Expr {
    let number = |value: f64| Expr::float(x.ty(), value);
    match formula.activation {
        Activation::Identity => x.clone(),
        Activation::Relu => x.less_than(0).select(0, x),
        Activation::Gelu => bounded_below(x) * (number(0.5) * erfc(x * number(-FRAC_1_SQRT_2))),
        Activation::GeluTanh => times_sigmoid(w, formula, x, |scale| {
            let linear = scale * FRAC_2_PI.sqrt();
            x * (number(linear) + number(linear * GELU_CUBIC) * (x * x))
        }),
        Activation::Silu => times_sigmoid(w, formula, x, |scale| number(scale / 2.0) * x),
    }
}

/// `x * (1 + tanh(y)) / 2`, which is also `x / (1 + 2^(-2 y log2(e)))`. `scaled_y` gives `y` times a scale, so that the
/// scale can be folded into its constants.
fn times_sigmoid(w: &mut Writer, formula: &Formula, x: &Expr, scaled_y: impl FnOnce(f64) -> Expr) -> Expr {
    // The form with `tanh.approx` is the quicker, but only bf16's rounding is coarser than that instruction's error.
    if formula.output == Dtype::Bf16 {
        let y = w.constant("y", x.ty(), scaled_y(1.0));
        let half_x = w.constant("half_x", x.ty(), bounded_below(Expr::float(x.ty(), 0.5) * x));
        multiply_add(&half_x, quick_tanh(y), &half_x)
    } else {
        let exponent = w.constant("exponent", x.ty(), scaled_y(-2.0 * LOG2_E));
        bounded_below(x) * reciprocal_of_one_plus_exp2(exponent)
    }
}
