//! The Hopper kernel: one producer feeds shared memory by TMA, and consumer warpgroups multiply with `wgmma`.

use super::expr::{Expr, call, coordinate, name};
use super::writer::Writer;
use super::{PRELUDE, epilogue, mainloop};
use crate::cuda::spec::{BARRIER_BYTES, SHARED_ALIGNMENT, Spec, WARPGROUP, extent};

/// Tiles are taken column by column within bands of this many rows of C, so that a wave's operands share the L2 cache.
const BAND_ROWS: i64 = 2048;
/// With two consumers, the registers that the producer keeps and those that each consumer gets.
const REGISTERS: [i64; 2] = [40, 232];

/// The source of the kernel `product`.
pub(in crate::cuda) fn product(spec: &Spec) -> String {
    let w = &mut Writer::default();
    describe(w, spec);
    w.line(PRELUDE);
    w.line(format_args!("typedef {} Output;\n", spec.variant.output.name()));
    mainloop::define_wgmma(w, spec);
    w.block(signature(spec), |w| {
        set_up(w, spec);
        w.block(format_args!("if (warpgroup == {})", spec.variant.plan.warpgroups.size()), |w| {
            share_registers(w, spec, "release_registers", REGISTERS[0]);
            w.line("if (thread != 0) return;");
            for_each_tile(w, spec, |w| mainloop::load_tile(w, spec));
        });
        w.block("else", |w| {
            share_registers(w, spec, "claim_registers", REGISTERS[1]);
            w.line(format_args!("float sums[{}][{}] = {{}};", extent(&spec.sums[0], 3), extent(&spec.sums[0], 1)));
            epilogue::begin(w, spec);
            for_each_tile(w, spec, |w| {
                mainloop::multiply_tile(w, spec);
                epilogue::store_tile(w, spec);
            });
            epilogue::end(w, spec);
        });
    });
    std::mem::take(w).finish()
}

fn describe(w: &mut Writer, spec: &Spec) {
    w.line("// C = alpha * A * B + beta * C for sm_90a. A is (M,K) and B is (N,K).");
    w.line(format_args!(
        "// Launch at most one block a multiprocessor, with {} threads and {} bytes of shared memory.\n//",
        spec.threads(),
        spec.shared.bytes
    ));
    spec.tiling().to_string().lines().for_each(|line| w.line(format_args!("// {line}")));
    w.line("");
}

fn signature(spec: &Spec) -> String {
    let maps = if spec.staging.is_some() { &["a", "b", "c"][..] } else { &["a", "b"] };
    let maps: String =
        maps.iter().map(|matrix| format!("    const __grid_constant__ TensorMap map_{matrix},\n")).collect();
    format!(
        "extern \"C\" __global__ void __launch_bounds__({}, 1) product(\n{maps}    \
         Output* c, i64 row_stride, i64 column_stride, u32 m, u32 n, u32 k, float alpha, float beta)",
        spec.threads()
    )
}

fn set_up(w: &mut Writer, spec: &Spec) {
    let (shared, [rows, columns, depth, stages]) = (&spec.shared, spec.variant.plan.extents());
    let start = w.define("shared", call(&format!("shared_start<{SHARED_ALIGNMENT}>"), []));
    w.define("shared_a", start.clone() + shared.operands[0]);
    w.define("shared_b", start.clone() + shared.operands[1]);
    w.line("// A stage's `full` barrier waits for its bytes, and its `empty` barrier for each consumer warp.");
    let full = w.define("full", start + shared.barriers);
    w.define("empty", full + stages * BARRIER_BYTES);
    w.block("if (threadIdx.x == 0)", |w| {
        w.unrolled("stage", stages, |w, stage| {
            w.call("barrier_init", [barrier("full", &stage), 1.into()]);
            w.call(
                "barrier_init",
                [barrier("empty", &stage), (spec.variant.plan.warpgroups.size() * WARPGROUP / 32).into()],
            );
        });
        w.call("fence_async_proxy", []);
    });
    w.line("__syncthreads();\n");

    let [thread, warpgroup] = coordinate(name("threadIdx.x"), [WARPGROUP.into()]).try_into().expect("two parts");
    w.define("thread", thread);
    w.define("warpgroup", call("uniform", [warpgroup]));
    for (label, size, tile) in [("tiles_down", "m", rows), ("tiles_across", "n", columns), ("k_tiles", "k", depth)] {
        w.define(label, (name(size) + (tile - 1)) / tile);
    }
    w.line(format_args!("Ring<{stages}> ring;"));
}

/// The address of a stage's barrier.
pub(super) fn barrier(kind: &str, stage: &Expr) -> Expr {
    name(kind) + stage.clone() * BARRIER_BYTES
}

fn share_registers(w: &mut Writer, spec: &Spec, function: &str, count: i64) {
    // A block with one consumer has registers to spare.
    if spec.variant.plan.warpgroups.size() > 1 {
        w.call(&format!("{function}<{count}>"), []);
    }
}

/// The block stays on its multiprocessor and takes every `gridDim.x`-th tile. The body has `tile_row` and `tile_column`.
fn for_each_tile(w: &mut Writer, spec: &Spec, body: impl FnOnce(&mut Writer)) {
    let [rows, columns, ..] = spec.variant.plan.extents();
    let band = BAND_ROWS / rows;
    w.block("for (u32 tile = blockIdx.x; tile < tiles_down * tiles_across; tile += gridDim.x)", |w| {
        w.line("// Tiles have the shape ((height, tiles_across), band). The last band may be lower than the others.");
        let [within, band_index] =
            coordinate(name("tile"), [name("tiles_across") * band]).try_into().expect("two parts");
        let (within, top) = (w.define("within", within), w.define("top", band_index * band));
        let height = w.define("height", call("min", [name("tiles_down") - &top, call("u32", [band.into()])]));
        let [down, across] = coordinate(within, [height]).try_into().expect("two parts");
        w.define("tile_row", (top + down) * rows);
        w.define("tile_column", across * columns);
        body(w);
    });
}
