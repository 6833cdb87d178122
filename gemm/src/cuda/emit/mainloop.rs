//! The two sides of the pipeline over K.

use super::expr::{Expr, call, name, offset};
use super::product::barrier;
use super::writer::Writer;
use crate::cuda::plan::Major;
use crate::cuda::spec::{Boxes, Spec, extent};

const OPERANDS: [(&str, &str); 2] = [("a", "tile_row"), ("b", "tile_column")];

/// The one instruction whose text depends on the plan.
pub(super) fn define_wgmma(w: &mut Writer, spec: &Spec) {
    let (count, input) = (extent(&spec.sums[0], 1) as usize, spec.variant.input.name());
    let [transpose_a, transpose_b] = spec.variant.majors.map(|major| u8::from(major == Major::Rows));
    let rows = |item: fn(usize) -> String, per_row: usize| {
        let items: Vec<_> = (0..count).map(item).collect();
        items.chunks(per_row).map(|row| row.join(", ")).collect::<Vec<_>>()
    };
    w.line("// sums = A * B, or with `add` sums += A * B.");
    w.block(format_args!("DEVICE void wgmma(float (&sums)[{count}], u64 a, u64 b, bool add)"), |w| {
        w.line(format_args!("asm volatile(\"{{ .reg .pred add; setp.ne.b32 add, %{}, 0;\"", count + 2));
        w.line(format_args!("  \"wgmma.mma_async.sync.aligned.m64n{}k16.f32.{input}.{input} {{\"", spec.mma_columns));
        w.line(format_args!("  \"{}\"", rows(|index| format!("%{index}"), 16).join(",\"\n  \"")));
        w.line(format_args!("  \"}}, %{count}, %{}, add, 1, 1, {transpose_a}, {transpose_b}; }}\"", count + 1));
        w.line(format_args!("  : {}", rows(|index| format!("\"+f\"(sums[{index}])"), 6).join(",\n    ")));
        w.line("  : \"l\"(a), \"l\"(b), \"r\"(u32(add)));");
    });
    w.line("");
}

/// A coordinate of a matrix in TMA's order, the consecutive mode first.
pub(super) fn inner_first(boxes: &Boxes, mut coordinate: [Expr; 2]) -> [Expr; 2] {
    coordinate.swap(0, boxes.inner_mode);
    coordinate
}

fn for_each_k_tile(w: &mut Writer, body: impl FnOnce(&mut Writer, Expr)) {
    w.block("for (u32 k_tile = 0; k_tile < k_tiles; ++k_tile, ring.advance())", |w| body(w, name("ring.stage")));
}

pub(super) fn load_tile(w: &mut Writer, spec: &Spec) {
    let (bytes, [_, _, depth, stages]) = (spec.variant.input.bytes(), spec.variant.plan.extents());
    for_each_k_tile(w, |w, stage| {
        w.call("barrier_wait", [barrier("empty", &stage), name("!ring.phase")]);
        w.line("// TMA fills what lies outside a matrix with zeros, and counts it.");
        let stage_bytes = spec.operands.iter().map(|operand| operand.layout.size() / stages * bytes).sum::<i64>();
        w.call("barrier_expect", [barrier("full", &stage), stage_bytes.into()]);
        for (operand, (matrix, first_row)) in spec.operands.iter().zip(OPERANDS) {
            for &(start, [row, k]) in &operand.boxes.places {
                let within = offset(&operand.layout, [0.into(), 0.into(), stage.clone()]) * bytes + start * bytes;
                let [inner, outer] = inner_first(&operand.boxes, [name(first_row) + row, name("k_tile") * depth + k]);
                let (map, target) = (name(&format!("map_{matrix}")), name(&format!("shared_{matrix}")) + within);
                w.call("tma_load", [target, map, inner, outer, barrier("full", &stage)]);
            }
        }
    });
}

pub(super) fn multiply_tile(w: &mut Writer, spec: &Spec) {
    let parts = &spec.operands[0].parts;
    let release = |w: &mut Writer| w.call("barrier_arrive", [barrier("empty", &name("ring.previous()"))]);
    for_each_k_tile(w, |w, stage| {
        w.call("barrier_wait", [barrier("full", &stage), name("ring.phase")]);
        w.call("wgmma_fence", []);
        w.unrolled("step", extent(parts, 2), |w, step| {
            w.unrolled("repeat", extent(parts, 1), |w, repeat| {
                for (operand, (matrix, _)) in spec.operands.iter().zip(OPERANDS) {
                    let part = offset(&operand.parts, [name("warpgroup"), repeat.clone(), step.clone(), stage.clone()]);
                    let start = name(&format!("shared_{matrix}")) / 16 + part;
                    let descriptor = call("descriptor", [name(&format!("{:#018x}", operand.descriptor)), start]);
                    w.line(format_args!("const u64 {matrix} = {descriptor};"));
                }
                w.line(format_args!("wgmma(sums[{repeat}], a, b, {} > 0);", name("k_tile") + &step));
            });
        });
        w.call("wgmma_commit", []);
        w.line("// With one batch left in flight, the stage before this one has been read.");
        w.call("wgmma_wait<1>", []);
        w.block("if (k_tile > 0 && thread % 32 == 0)", release);
    });
    w.call("wgmma_wait<0>", []);
    w.block("if (thread % 32 == 0)", release);
}
