//! The function `multiply`: the one instruction whose text depends on the plan.

use std::ops::Range;

use layout_kernel::cuda::element::ptx_name;
use layout_kernel::cuda::emit::Writer;
use layout_kernel::cuda::emit::expr::offset;
use layout_kernel::cuda::lower::extent;

use crate::cuda::Dtype;
use crate::cuda::kernel::plan::BackEnd;
use crate::cuda::kernel::spec::{Major, Spec};

pub(super) fn define(w: &mut Writer, spec: &Spec) {
    match spec.variant.design.back_end {
        BackEnd::Wgmma => wgmma(w, spec),
        BackEnd::Mma => mma(w, spec),
        BackEnd::Simt => outer_product(w, spec),
    }
    w.line("");
}

/// The type of a fragment's registers, and the elements in each.
pub(super) fn register(input: Dtype) -> (&'static str, i64) {
    match input {
        Dtype::F32 | Dtype::F64 => (ptx_name(input), 1),
        _ => ("u32", 4 / input.bytes()),
    }
}

fn constraint(kind: &str) -> char {
    match kind {
        "f32" => 'f',
        "f64" => 'd',
        _ => 'r',
    }
}

fn rows(range: Range<i64>, per_row: usize, item: impl Fn(i64) -> String) -> Vec<String> {
    range.map(item).collect::<Vec<_>>().chunks(per_row).map(|row| row.join(", ")).collect()
}

fn wgmma(w: &mut Writer, spec: &Spec) {
    let (input, [m, n, k], count) =
        (spec.variant.design.input, spec.instruction.shape, extent(&spec.instruction.sums, 1));
    let (kind, sum) = (ptx_name(input), ptx_name(input.accumulator()));
    let [transpose_a, transpose_b] = spec.variant.majors.map(|major| u8::from(major == Major::Mn));
    let signs_and_transposes = match input {
        Dtype::I8 => String::new(),
        Dtype::Bf16 | Dtype::F16 => format!(", 1, 1, {transpose_a}, {transpose_b}"),
        _ => ", 1, 1".into(),
    };
    w.line("// sums = A * B, or with `add` sums += A * B.");
    w.block("DEVICE void multiply(Sum* sums, u64 a, u64 b, bool add)", |w| {
        w.line(format_args!("asm volatile(\"{{ .reg .pred add; setp.ne.b32 add, %{}, 0;\"", count + 2));
        w.line(format_args!("  \"wgmma.mma_async.sync.aligned.m{m}n{n}k{k}.{sum}.{kind}.{kind} {{\""));
        w.line(format_args!("  \"{}\"", rows(0..count, 16, |index| format!("%{index}")).join(",\"\n  \"")));
        w.line(format_args!("  \"}}, %{count}, %{}, add{signs_and_transposes}; }}\"", count + 1));
        let sums = rows(0..count, 6, |index| format!("\"+{}\"(sums[{index}])", constraint(sum)));
        w.line(format_args!("  : {}", sums.join(",\n    ")));
        w.line("  : \"l\"(a), \"l\"(b), \"r\"(u32(add)));");
    });
}

fn mma(w: &mut Writer, spec: &Spec) {
    let (input, [m, n, k], sums) =
        (spec.variant.design.input, spec.instruction.shape, extent(&spec.instruction.sums, 1));
    let ((register, per_register), kind, sum) = (register(input), ptx_name(input), ptx_name(input.accumulator()));
    let [a, b] = spec.instruction.operands.each_ref().map(|operand| extent(operand, 1) / per_register);
    let list = |range: Range<i64>| rows(range, usize::MAX, |index| format!("%{index}")).concat();
    let bound = |array: &str, count: i64, constraint: String| {
        rows(0..count, usize::MAX, |index| format!("\"{constraint}\"({array}[{index}])")).concat()
    };
    let accumulator = if spec.variant.promoted { "partial" } else { "sums" };
    w.line("// sums += A * B.");
    w.block(format_args!("DEVICE void multiply(Sum* sums, const {register}* a, const {register}* b)"), |w| {
        if spec.variant.promoted {
            w.line("// Tensor cores keep too few bits of a long FP8 sum, so each instruction starts from 0.");
            w.line(format_args!("Sum partial[{sums}] = {{}};"));
        }
        w.line(format_args!("asm volatile(\"mma.sync.aligned.m{m}n{n}k{k}.row.col.{sum}.{kind}.{kind}.{sum}\""));
        let (c, left, right) = (list(0..sums), list(sums..sums + a), list(sums + a..sums + a + b));
        w.line(format_args!("  \" {{{c}}}, {{{left}}}, {{{right}}}, {{{c}}};\""));
        w.line(format_args!("  : {}", bound(accumulator, sums, format!("+{}", constraint(sum)))));
        let [left, right] = [("a", a), ("b", b)].map(|(array, count)| bound(array, count, constraint(register).into()));
        w.line(format_args!("  : {left}, {right});"));
        if spec.variant.promoted {
            w.unrolled("i", sums, |w, i| w.line(format_args!("sums[{i}] += partial[{i}];")));
        }
    });
}

fn outer_product(w: &mut Writer, spec: &Spec) {
    let ([rows, columns, _], values) =
        (spec.instruction.shape, spec.instruction.sums.get(&[1]).expect("it has values"));
    w.line("// sums += A * B.");
    w.block("DEVICE void multiply(Sum* sums, const Input* a, const Input* b)", |w| {
        w.unrolled("value", values.size(), |w, value| {
            let [row, column] = [[1, 0], [0, 1]].map(|projection| {
                let place = layout_types::DynLayout::with_stride([rows, columns], projection)
                    .and_then(|all| all.composition(&values));
                offset(&place.expect("values lie in the instruction"), [value.clone()])
            });
            w.line(format_args!("sums[{value}] = fmaf(a[{row}], b[{column}], sums[{value}]);"));
        });
    });
}
