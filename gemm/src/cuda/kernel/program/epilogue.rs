//! From a tile's accumulators to C: `custom(activation(alpha * scales * accumulators + beta * C + bias) + residual)`.

use std::f64::consts::{FRAC_2_PI, LOG2_E};

use layout_kernel::cuda::library::{Output, Tile};

use crate::Activation;
use crate::cuda::Dtype;
use crate::cuda::kernel::entry::{Entry, Number};
use crate::cuda::kernel::size::Size;
use crate::cuda::kernel::spec::{CustomForm, Formula, MatrixForm, Stride};
use crate::cuda::select::role::Role;

/// The coefficient of `x^3` in [`Activation::GeluTanh`].
const GELU_CUBIC: f64 = 0.044715;

/// The tile of C that a run computes.
pub(super) struct Site<'a> {
    pub(super) entry: &'a Entry,
    formula: &'a Formula,
    c: Output,
    /// Its first row and column.
    pub(super) row: Tile,
    pub(super) column: Tile,
    /// The matrix of A, of B, of the scales and of the addends.
    pub(super) batch: Tile,
}

impl<'a> Site<'a> {
    /// Declares C, which has so many `matrices` unless it is in groups.
    pub(super) fn new(entry: &'a Entry, formula: &'a Formula, matrices: Size) -> Self {
        let c = entry.output(formula.output, if formula.grouped { Size::One } else { matrices }, formula.c_layout);
        let [i, j, batch] = c.position();
        let row = if formula.grouped { entry.group_start() + i * entry.tile.m } else { i * entry.tile.m };
        Self { entry, formula, c, row, column: j * entry.tile.n, batch }
    }

    /// `sums` are the accumulators. A gated product has two tiles of them: the gates, and then the values.
    pub(super) fn store(&self, sums: &[Tile]) {
        let Formula { gated, a_scale, b_scale, bias, residual, .. } = *self.formula;
        let ty = self.formula.output.accumulator();
        let mut factor = self.entry.number(Number::Alpha, ty);
        if let Some(a_scale) = self.matrix(Role::AScale, a_scale, Size::N) {
            factor = factor * a_scale(self.column);
        }
        let b_scale = self.matrix(Role::BScale, b_scale, Size::columns_of_b(gated));
        let bias = self.matrix(Role::Bias, bias, Size::columns_of_b(gated));

        // All that comes before the activation, for the accumulators of B's columns from `column` on.
        let linear = |sums: Tile, column: Tile| {
            let factor = b_scale.as_ref().map_or(factor, |b_scale| factor * b_scale(column));
            let mut x = factor * sums.cast(ty);
            if self.formula.reads_c {
                x = self.entry.number(Number::Beta, ty) * self.c.load().cast(ty) + x;
            }
            bias.as_ref().map_or(x, |bias| x + bias(column))
        };
        let mut result = activate(self.formula, linear(sums[0], self.column));
        if let &[_, values] = sums {
            result = result * linear(values, self.column + self.entry.size(Size::N));
        }
        if let Some(residual) = self.matrix(Role::Residual, residual, Size::N) {
            result = result + residual(self.column);
        }
        if let Some(custom) = self.formula.custom {
            result = self.apply(custom, result);
        }
        self.c.store(result);
    }

    /// The user's own epilogue.
    fn apply(&self, CustomForm { operands, swaps_place, .. }: CustomForm, x: Tile) -> Tile {
        let function = self.entry.custom.as_ref().expect("the entry has the formula's function");
        let load = |(role, form)| self.matrix(role, form, Size::N).map(|operand| operand(self.column));
        let operands: Vec<_> = Role::OPERANDS.into_iter().zip(operands).filter_map(load).collect();
        let rows = self.row.counted_down(self.entry.tile.m);
        let columns = self.column.counted_down(self.entry.tile.n).t();
        let place = if swaps_place { [columns, rows, self.batch] } else { [rows, columns, self.batch] };
        function.apply_to_tiles(x, place, &operands)
    }

    /// Declares a scale or an addend, if there is one, and gives the function that loads its tile from a column. What
    /// repeats along a mode has one row or one column, and broadcasts.
    fn matrix(&self, role: Role, form: Option<MatrixForm>, columns: Size) -> Option<impl Fn(Tile) -> Tile> {
        let form = form?;
        let [has_rows, has_columns] = [form.row_stride, form.column_stride].map(|stride| stride != Stride::Zero);
        let (height, rows, row) =
            if has_rows { (self.entry.tile.m, Size::M, self.row) } else { (1, Size::One, Tile::index(0)) };
        let (width, columns) = if has_columns { (self.entry.tile.n, columns) } else { (1, Size::One) };
        let input = self.entry.input(role, form.element, [rows, columns, Size::Batches], form.into());
        Some(move |column: Tile| {
            let column = if has_columns { column } else { Tile::index(0) };
            input.load([height, width], [row, column, self.batch]).cast(self.formula.output.accumulator())
        })
    }
}

/// Only `Identity` and `Relu` get an integer `x`, since a product of integers refuses the others.
fn activate(formula: &Formula, x: Tile) -> Tile {
    let number = |value: f64| x.constant(value);
    match formula.activation {
        Activation::Identity => x,
        Activation::Relu => x.lt(number(0.0)).select(number(0.0), x),
        Activation::Gelu => x.gelu(),
        Activation::GeluTanh => times_sigmoid(formula, x, |scale| {
            let linear = scale * FRAC_2_PI.sqrt();
            x * (number(linear) + number(linear * GELU_CUBIC) * (x * x))
        }),
        Activation::Silu => times_sigmoid(formula, x, |scale| number(scale / 2.0) * x),
    }
}

/// `x * (1 + tanh(y)) / 2`, which is also `x / (1 + 2^(-2 y log2(e)))`. `scaled_y` gives `y` times a scale, so that the
/// scale can be folded into its constants.
fn times_sigmoid(formula: &Formula, x: Tile, scaled_y: impl FnOnce(f64) -> Tile) -> Tile {
    let number = |value: f64| x.constant(value);
    // The weight of minus infinity is 0, and with a finite number in its place the result is 0 and not NaN.
    let finite = |x: Tile| x.max(number(f32::MIN.into()));
    // The form with `tanh.approx` is the quicker, but only bf16's rounding is coarser than that instruction's error.
    if formula.output == Dtype::Bf16 {
        let half_x = finite(number(0.5) * x);
        half_x * scaled_y(1.0).tanh_approx() + half_x
    } else {
        finite(x) * (number(1.0) + scaled_y(-2.0 * LOG2_E).exp2()).recip()
    }
}
