//! The function `result`, which makes an element of C from its sum.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI, LOG2_E};

use layout_kernel::cuda::element::ptx_name;
use layout_kernel::cuda::emit::Writer;
use layout_kernel::cuda::emit::expr::{Expr, call, dot, name};

use super::tiles::Edges;
use crate::Activation;
use crate::cuda::Dtype;
use crate::cuda::kernel::spec::{Formula, Step, Target, Term};

/// The coefficient of `x^3` in [`Activation::GeluTanh`].
const GELU_CUBIC: f64 = 0.044715;

pub(super) fn in_words(formula: &Formula) -> String {
    let scaled =
        |matrix: &str, operand: usize| formula.scales[operand].map_or(matrix.into(), |_| format!("scaled {matrix}"));
    let mut text = format!("alpha * {} * {}", scaled("A", 0), scaled("B", 1));
    text += if formula.reads_c { " + beta * C" } else { "" };
    text += formula.bias.map_or("", |_| " + bias");
    if formula.gated {
        text = format!("{:?}(gates) * values of {text}", formula.activation);
    } else if formula.activation != Activation::Identity {
        text = format!("{:?}({text})", formula.activation);
    }
    format!("C = {text}{}", formula.residual.map_or("", |_| " + residual"))
}

/// The address of an element of one of the problem's matrices.
pub(super) fn address(matrix: &str, kind: &str, steps: [Step; 2], [row, column, batch]: [Expr; 3]) -> Expr {
    let stride = |step: Step, mode: &str| match step {
        Step::Zero => 0.into(),
        Step::One => 1.into(),
        Step::Any => name(&format!("p.{matrix}.{mode}_stride")),
    };
    let strides = [stride(Step::Any, "batch"), stride(steps[0], "row"), stride(steps[1], "column")];
    name(&format!("({kind}*)p.{matrix}.start")) + dot([batch, row, column], strides)
}

/// The address of an element of C.
pub(super) fn in_c(formula: &Formula, [row, column]: [Expr; 2]) -> Expr {
    let steps =
        [Step::Any, if matches!(formula.target, Target::Vectors | Target::Rows) { Step::One } else { Step::Any }];
    address("c", "Output", steps, [row, column, name("tile.slot")])
}

/// Whether a term differs from column to column, and only so.
fn is_by_column(term: &Term) -> bool {
    term.steps[0] == Step::Zero && term.steps[1] != Step::Zero
}

/// The terms that depend only on the column, by their names in the problem. They make up the struct `Column`.
pub(super) fn column_terms(formula: &Formula) -> Vec<(&'static str, Term)> {
    let all = ["b_scale", "bias", "residual"].into_iter().zip([formula.scales[1], formula.bias, formula.residual]);
    all.filter_map(|(label, term)| Some((label, term.filter(is_by_column)?))).collect()
}

/// An element of a matrix of C's shape. Past the edge, which is not stored, any value will do.
fn element(steps: [Step; 2], edges: &Edges, address: impl FnOnce([Expr; 2]) -> Expr) -> String {
    let place = [name("row"), name("column")];
    // A vector is read at its last element instead, so that the results of one row can share a load.
    let (inside, place) = match steps.contains(&Step::Zero) {
        true => (Vec::new(), edges.clamped(place)),
        false => (edges.inside(place.clone().map(Some)), place),
    };
    let value = format!("Real(widen(*({})))", address(place));
    if inside.is_empty() { value } else { format!("{} ? {value} : Real(0)", inside.join(" && ")) }
}

/// A term's element. One with B's columns is read in the given half of a gated product.
fn load(label: &str, term: &Term, formula: &Formula, edges: &Edges) -> String {
    let shift = if formula.gated && label != "residual" { name("half") * &edges.sizes[1] } else { 0.into() };
    element(term.steps, edges, |[row, column]| {
        address(label, ptx_name(term.element), term.steps, [row, column + shift, name("tile.batch")])
    })
}

/// The arguments of `result` after its place: for each half, the sum and, if there is one, the `Column`.
pub(super) fn sum_arguments(formula: &Formula, sum: impl Fn(i64) -> Expr, column: impl Fn(i64) -> Expr) -> Vec<Expr> {
    let by_column = !column_terms(formula).is_empty();
    (0..formula.halves()).flat_map(|half| [Some(sum(half)), by_column.then(|| column(half))]).flatten().collect()
}

fn define_column(w: &mut Writer, formula: &Formula, edges: &Edges) {
    let terms = column_terms(formula);
    let each =
        |item: &dyn Fn(&str, &Term) -> String| terms.iter().map(|(label, term)| item(label, term)).collect::<Vec<_>>();
    w.line(format_args!("struct Column {{ Real {}; }};\n", each(&|label, _| label.into()).join(", ")));
    w.block("DEVICE Column load_column(const Problem& p, const Tile& tile, s32 column, u32 half)", |w| {
        w.line(format_args!(
            "return {{{}}};",
            each(&|label, term| load(label, term, formula, edges)).join(",\n        ")
        ));
    });
    w.line("");
    w.block("DEVICE Column from_lane(const Column& held, u32 lane)", |w| {
        w.line(format_args!(
            "return {{{}}};",
            each(&|label, _| format!("__shfl_sync(0xffffffff, held.{label}, lane)")).join(", ")
        ));
    });
    w.line("");
}

pub(super) fn define(w: &mut Writer, input: Dtype, formula: &Formula, edges: Edges) {
    let (output, by_column) = (formula.output, !column_terms(formula).is_empty());
    for (kind, role) in
        [(input, "Input"), (input.accumulator(), "Sum"), (output.accumulator(), "Real"), (output, "Output")]
    {
        w.line(format_args!("typedef {} {role};", ptx_name(kind)));
    }
    w.line("");
    if by_column {
        define_column(w, formula, &edges);
    }
    let read = |w: &mut Writer, label: &str, term: Option<Term>| {
        term.map(|term| match is_by_column(&term) {
            true => name(&format!("terms.{label}")),
            false => w.declare("Real", label, load(label, &term, formula, &edges)),
        })
    };
    let place = || ["const Problem& p", "const Tile& tile", "s32 row", "s32 column"].map(name).into_iter();
    let labels = [["sum", "terms"], ["partner", "partner_terms"]];
    let parameters = sum_arguments(
        formula,
        |half| name(&format!("Sum {}", labels[half as usize][0])),
        |half| name(&format!("const Column& {}", labels[half as usize][1])),
    );
    let one_half =
        parameters.iter().take(1 + usize::from(by_column)).cloned().chain(formula.gated.then(|| name("u32 half")));
    w.block(call("DEVICE Real linear", place().chain(one_half)), |w| {
        let scales = [read(w, "a_scale", formula.scales[0]), read(w, "b_scale", formula.scales[1])];
        let factor = scales.into_iter().flatten().fold(name("Real(p.alpha)"), |factor, scale| factor * scale);
        let mut value = call("times", [factor, name("Real(sum)")]);
        if formula.reads_c {
            let old = element([Step::Any; 2], &edges, |place| in_c(formula, place));
            value = call("multiply_add", [name("Real(p.beta)"), w.declare("Real", "old", old), value]);
        }
        let value = read(w, "bias", formula.bias).into_iter().fold(value, |value, bias| call("plus", [value, bias]));
        w.line(format_args!("return {value};"));
    });
    w.line("");
    let linear = |half: usize| {
        let named =
            ["p", "tile", "row", "column"].into_iter().chain(labels[half].into_iter().take(1 + usize::from(by_column)));
        call("linear", named.map(name).chain(formula.gated.then(|| (half as i64).into())))
    };
    w.block(call("DEVICE Real result", place().chain(parameters)), |w| {
        w.declare("Real", "x", linear(0));
        let mut value = activate(w, formula);
        if formula.gated {
            value = call("times", [value, linear(1)]);
        }
        let residual = read(w, "residual", formula.residual);
        w.line(format_args!("return {};", residual.into_iter().fold(value, |value, term| call("plus", [value, term]))));
    });
    w.line("");
}

/// The activation of `x`. GELU with tanh and SiLU are both `x * (1 + tanh(y)) / 2`, or `x / (1 + 2^(-2 y log2 e))`.
fn activate(w: &mut Writer, formula: &Formula) -> Expr {
    // The form with `tanh.approx` is the quicker, but only bf16's rounding is coarser than that instruction's error.
    let uses_tanh = formula.output == Dtype::Bf16;
    let scale = if uses_tanh { 1.0 } else { -2.0 * LOG2_E };
    let scaled_y = match formula.activation {
        Activation::Identity => return name("x"),
        Activation::Relu => return name("x < 0 ? 0 : x"),
        Activation::Gelu => {
            return name(&format!("bounded_below(x) * (Real(0.5) * erfc(x * Real({})))", -FRAC_1_SQRT_2));
        }
        Activation::GeluTanh => {
            let linear = scale * FRAC_2_PI.sqrt();
            format!("x * (Real({linear}) + Real({}) * (x * x))", linear * GELU_CUBIC)
        }
        Activation::Silu => format!("Real({}) * x", scale / 2.0),
    };
    if uses_tanh {
        let y = w.declare("Real", "y", scaled_y);
        let half_x = w.declare("Real", "half_x", "bounded_below(Real(0.5) * x)");
        call("multiply_add", [half_x.clone(), call("quick_tanh", [y]), half_x])
    } else {
        let exponent = w.declare("Real", "exponent", scaled_y);
        name("bounded_below(x)") * call("reciprocal_of_one_plus_exp2", [exponent])
    }
}
