//! From the sums in registers to C.

use super::expr::{Expr, dot, name, offset, swizzled};
use super::mainloop::inner_first;
use super::writer::Writer;
use crate::cuda::spec::{STAGING_BUFFERS, Spec, Staging, extent};

pub(super) fn begin(w: &mut Writer, spec: &Spec) {
    if spec.staging.is_some() {
        w.define("shared_c", name("shared") + spec.shared.staging);
        w.line(format_args!("Ring<{STAGING_BUFFERS}> buffers;"));
    }
}

pub(super) fn end(w: &mut Writer, spec: &Spec) {
    if spec.staging.is_some() {
        w.line("// Shared memory must outlive the stores that read it.");
        w.block("if (thread == 0)", |w| w.call("tma_store_wait<0>", []));
    }
}

pub(super) fn store_tile(w: &mut Writer, spec: &Spec) {
    w.unrolled("repeat", extent(&spec.sums[0], 3), |w, repeat| {
        w.unrolled("value", extent(&spec.sums[0], 1), |w, value| finish_sum(w, spec, &repeat, value));
        if let Some(staging) = &spec.staging {
            w.unrolled("chunk", extent(&staging.values, 2), |w, chunk| store_chunk(w, spec, staging, &repeat, chunk));
        }
    });
}

/// The row and the column in C of one of a thread's sums.
fn place(spec: &Spec, thread: Expr, value: Expr, repeat: &Expr) -> [Expr; 2] {
    let [row, column] = spec
        .sums
        .each_ref()
        .map(|layout| offset(layout, [thread.clone(), value.clone(), name("warpgroup"), repeat.clone()]));
    [name("tile_row") + row, name("tile_column") + column]
}

/// Applies alpha and beta, and without staging stores the result. Edges are masked by coordinate.
fn finish_sum(w: &mut Writer, spec: &Spec, repeat: &Expr, value: Expr) {
    w.line(format_args!("float& sum = sums[{repeat}][{value}];"));
    w.line("sum = alpha * settled(sum);");
    if spec.staging.is_some() && !spec.variant.reads_c {
        return;
    }
    let [row, column] = place(spec, name("thread"), value, repeat);
    let coordinate = [w.define("row", row), w.define("column", column)];
    // TMA stores only rows of consecutive elements.
    let strides = [name("row_stride"), if spec.staging.is_some() { 1.into() } else { name("column_stride") }];
    w.block("if (row < m && column < n)", |w| {
        w.line(format_args!("Output& element = c[{}];", dot(coordinate, strides)));
        if spec.variant.reads_c {
            w.line("sum = fmaf(beta, widen(element), sum);");
        }
        if spec.staging.is_none() {
            w.line("element = narrow<Output>(sum);");
        }
    });
}

fn store_chunk(w: &mut Writer, spec: &Spec, staging: &Staging, repeat: &Expr, chunk: Expr) {
    let (bytes, buffer) = (spec.variant.output.bytes(), name("buffers.stage"));
    w.block("if (thread == 0)", |w| w.call(&format!("tma_store_wait<{}>", STAGING_BUFFERS - 1), []));
    w.call("warpgroup_sync", [name("warpgroup")]);
    w.unrolled("part", extent(&staging.values, 1), |w, part| {
        let row = swizzled(
            &staging.layout,
            offset(&staging.rows, [name("thread"), part.clone(), buffer.clone(), name("warpgroup")]),
        );
        let row = w.define("row", row);
        let first = offset(&staging.values, [0.into(), part, chunk.clone()]);
        w.call("stmatrix<Output>", [name("shared_c") + row * bytes, name(&format!("&sums[{repeat}][{first}]"))]);
    });
    w.call("fence_async_proxy", []);
    w.call("warpgroup_sync", [name("warpgroup")]);
    w.block("if (thread == 0)", |w| {
        let [top, left] = place(spec, 0.into(), offset(&staging.values, [0.into(), 0.into(), chunk]), repeat);
        let start = offset(&staging.layout, [0.into(), 0.into(), buffer, name("warpgroup")]);
        for &(within, [row, column]) in &staging.boxes.places {
            let [inner, outer] = inner_first(&staging.boxes, [top.clone() + row, left.clone() + column]);
            w.call("tma_store", [name("map_c"), inner, outer, name("shared_c") + (start.clone() + within) * bytes]);
        }
        w.call("tma_store_commit", []);
    });
    w.call("buffers.advance", []);
}
