//! The kernel for `sm_80` and later: all threads copy with `cp.async`, and each warp multiplies fragments in registers.

use layout_kernel::cuda::emit::Writer;
use layout_kernel::cuda::emit::expr::{Expr, call, dot, name, offset, swizzled, swizzled_parts};
use layout_kernel::cuda::lower::extent;
use layout_types::DynLayout;

use super::epilogue;
use super::formula::address;
use super::instruction::register;
use super::tiles::{Edges, k_tiles, signed};
use crate::Activation;
use crate::cuda::Dtype;
use crate::cuda::kernel::plan::WARP;
use crate::cuda::kernel::spec::{Load, Major, Spec, Step, WarpOperand};

const MATRICES: [&str; 2] = ["a", "b"];
/// A stage's copies are spread over this many steps, so that they do not hold up the loads of fragments.
const COPYING_STEPS: i64 = 3;

pub(super) fn kernel(w: &mut Writer, spec: &Spec, operands: &[WarpOperand; 2]) {
    let design = &spec.variant.design;
    // Partial sums, or an epilogue that does more than scale, may have the registers of two blocks.
    let formula = &spec.variant.formula;
    let elaborate = spec.variant.promoted || formula.reads_terms() || formula.activation != Activation::Identity;
    let blocks = (design.blocks_by_registers() >> u32::from(elaborate)).max(1);
    let head = format!("__launch_bounds__({}, {blocks})", design.threads());
    w.block(format_args!("extern \"C\" __global__ void {head} product(const __grid_constant__ Problem p)"), |w| {
        w.call("await_earlier_kernels", []);
        w.line("Tile tile;\nif (!Tiles().find(p, blockIdx.x, tile)) return;");
        w.declare("u32", "k_tiles", k_tiles(&spec.variant));
        w.declare("u32", "lane", name("threadIdx.x") % WARP);
        w.declare("u32", "warp", name("threadIdx.x") / WARP);
        (0..2).for_each(|index| set_up(w, spec, index, &operands[index]));
        w.line(format_args!("Sum sums[{}] = {{}};\n", design.sums_per_thread()));
        multiply_tile(w, spec, operands);
        w.line("\n// C is staged where A and B were.\ncopy_wait<0>();\n__syncthreads();");
        epilogue::begin(w, spec, name("warp"));
        epilogue::load_columns(w, spec);
        epilogue::store_tile(w, spec);
    });
}

/// The row in the matrix, the half of a gated B and the depth of a thread's copy.
fn source(operand: &WarpOperand, thread: Expr, copy: Expr) -> [Expr; 3] {
    operand.source.each_ref().map(|layout| offset(layout, [thread.clone(), copy.clone(), 0.into()]))
}

fn steps(major: Major) -> [Step; 2] {
    if major == Major::K { [Step::Any, Step::One] } else { [Step::One, Step::Any] }
}

/// The distances between an operand's rows, and between its depths. They fit in 32 bits, which saves instructions.
fn strides(spec: &Spec, index: usize) -> [Expr; 2] {
    let stride = |mode: &str| name(&format!("u64(u32(p.{}.{mode}_stride))", MATRICES[index]));
    if spec.variant.majors[index] == Major::K { [stride("row"), 1.into()] } else { [1.into(), stride("column")] }
}

fn set_up(w: &mut Writer, spec: &Spec, index: usize, operand: &WarpOperand) {
    let (matrix, edges, (kind, per_register)) =
        (MATRICES[index], Edges::of(&spec.variant), register(spec.variant.design.input));
    let [row, half, k] = source(operand, name("threadIdx.x"), 0.into());
    let (start, bytes) =
        (call("address_of", [name("shared_memory")]) + spec.shared.operands[index], spec.variant.design.input.bytes());
    let copy = swizzled(&operand.layout, &operand.copies, [name("threadIdx.x"), 0.into(), 0.into()]);
    let load = swizzled(&operand.layout, &operand.loads, [name("lane"), 0.into(), 0.into(), name("warp"), 0.into()]);
    w.line(format_args!(
        "\n// Where this thread's first copy of {} goes to and comes from, and where its first load is.",
        matrix.to_uppercase()
    ));
    w.line(format_args!(
        "u32 copy_{matrix} = {};\nu32 load_{matrix} = {};",
        start.clone() + copy * bytes,
        start + load * bytes
    ));
    let row = w.declare("s32", &format!("{matrix}_row"), name(["tile.row", "tile.column"][index]) + row);
    let k = w.declare("s32", &format!("{matrix}_k"), name("tile.k") + k);
    let place = [row.clone() + half * &edges.sizes[1], k.clone(), name("tile.batch")];
    w.line(format_args!(
        "const Input* from_{matrix} = {};",
        address(matrix, "Input", steps(spec.variant.majors[index]), place)
    ));
    if edges.masks[index] {
        let end = edges.ends()[index].clone();
        w.declare("s32", &format!("{matrix}_rows_left"), end - row);
    }
    if edges.masks[2] {
        w.line(format_args!("s32 {matrix}_k_left = {};", signed(&edges.sizes[2]) - k));
    }
    let registers = extent(&operand.loads, 1) * extent(&operand.loads, 2) / per_register;
    w.line(format_args!("{kind} {matrix}[2][{registers}];"));
}

/// A thread's `first` address in a stage, moved by an offset that is the same for all threads. The two have no bit in
/// common, and a swizzle is linear in bits, so the swizzled parts combine by exclusive or.
fn moved(spec: &Spec, first: String, [inside, outside]: [Expr; 2]) -> Expr {
    let bytes = spec.variant.design.input.bytes();
    name(&if inside == 0.into() { first } else { format!("({first} ^ {})", inside * bytes) }) + outside * bytes
}

/// Moves the addresses of the copies or the loads on to the next stage of their ring.
fn next_stage(w: &mut Writer, spec: &Spec, operands: &[WarpOperand; 2], kind: &str) {
    w.line(format_args!("{kind}_ring.advance();"));
    for (operand, matrix) in operands.iter().zip(MATRICES) {
        let [next, back] = [1, spec.variant.design.tile[3] - 1].map(|stage| {
            offset(&operand.layout, [0.into(), 0.into(), stage.into()]) * spec.variant.design.input.bytes()
        });
        w.line(format_args!("{kind}_{matrix} += {kind}_ring.stage == 0 ? -{back} : {next};"));
    }
}

/// Starts share `share` of `shares` of the copies that fill a stage.
fn copy_share(w: &mut Writer, spec: &Spec, operands: &[WarpOperand; 2], [share, shares]: [Expr; 2]) {
    let (edges, bytes) = (Edges::of(&spec.variant), spec.variant.design.input.bytes());
    for (index, (operand, matrix)) in operands.iter().zip(MATRICES).enumerate() {
        let width = extent(&operand.copies, 2);
        w.unrolled("copy", extent(&operand.copies, 1), |w, copy| {
            let chosen =
                (shares != 1.into()).then(|| format!("{} == {share}", (copy.clone() + index as i64) % &shares));
            w.guarded(chosen, |w| {
                let [row, half, k] = source(operand, 0.into(), copy.clone());
                let to = moved(
                    spec,
                    format!("copy_{matrix}"),
                    swizzled_parts(&operand.layout, &operand.copies, [0.into(), copy, 0.into()]),
                );
                let from = name(&format!("from_{matrix}"))
                    + dot([row.clone() + half * &edges.sizes[1], k.clone()], strides(spec, index));
                let left = |masked: bool, label: &str, index: &Expr| {
                    masked.then(|| name(&format!("{matrix}_{label}_left")) - signed(index))
                };
                let mut left = [left(edges.masks[index], "rows", &row), left(edges.masks[2], "k", &k)];
                left.swap(0, usize::from(spec.variant.majors[index] == Major::K));
                let present = match left {
                    [None, None] => None,
                    [inner, outer] => {
                        let count = inner
                            .map_or(width.into(), |inner| call("max", [0.into(), call("min", [inner, width.into()])]));
                        Some(outer.map_or(count.clone() * bytes, |outer| {
                            name(&format!("{outer} > 0 ? {} : 0", count * bytes))
                        }))
                    }
                };
                w.call(&format!("copy_async<{}>", width * bytes), [to, from].into_iter().chain(present));
            });
        });
    }
}

/// Ends the copies of one stage, and moves on along K.
fn commit(w: &mut Writer, spec: &Spec, operands: &[WarpOperand; 2]) {
    let depth = spec.variant.design.tile[2];
    w.call("copy_commit", []);
    next_stage(w, spec, operands, "copy");
    for (index, matrix) in MATRICES.into_iter().enumerate() {
        let [_, stride] = strides(spec, index);
        w.line(format_args!("from_{matrix} += {};", stride * depth));
        if spec.variant.masks()[2] {
            w.line(format_args!("{matrix}_k_left -= {depth};"));
        }
    }
}

fn load_fragments(w: &mut Writer, spec: &Spec, operands: &[WarpOperand; 2], step: Expr) {
    let (_, per_register) = register(spec.variant.design.input);
    for (operand, matrix) in operands.iter().zip(MATRICES) {
        let width = extent(&operand.loads, 1);
        w.unrolled("part", extent(&operand.loads, 2), |w, part| {
            let within = swizzled_parts(
                &operand.layout,
                &operand.loads,
                [0.into(), 0.into(), part.clone(), 0.into(), step.clone()],
            );
            let from = moved(spec, format!("load_{matrix}"), within);
            let function = match operand.load {
                Load::Matrices { transposed: false } => "ldmatrix",
                Load::Matrices { transposed: true } => "ldmatrix_transposed",
                Load::Vector => "load_vector",
            };
            w.call(function, [name(&format!("{matrix}[{}]", step.clone() % 2)) + part * (width / per_register), from]);
        });
    }
}

fn multiply_fragments(w: &mut Writer, spec: &Spec, operands: &[WarpOperand; 2], buffer: Expr) {
    let ((_, per_register), [down, across]) = (register(spec.variant.design.input), spec.repeats);
    if spec.variant.design.input == Dtype::Tf32 {
        for (operand, matrix) in operands.iter().zip(MATRICES) {
            let count = extent(&operand.loads, 1) * extent(&operand.loads, 2);
            w.unrolled("i", count, |w, i| w.line(format_args!("round_to_tf32({matrix}[{buffer}][{i}]);")));
        }
    }
    let sums = DynLayout::make_layout((extent(&spec.instruction.sums, 1), down, across)).expect("these make a shape");
    w.unrolled("j", across, |w, j| {
        w.unrolled("turn", down, |w, turn| {
            w.line("// Going back and forth, each instruction shares an operand with the last.");
            let i = w.declare("u32", "i", format_args!("{j} % 2 ? {} : {turn}", Expr::from(down - 1) - &turn));
            let [a, b] = [(0, &i), (1, &j)].map(|(index, repeat)| {
                let registers = extent(&spec.instruction.operands[index], 1) / per_register;
                name(&format!("{}[{buffer}]", MATRICES[index])) + repeat.clone() * registers
            });
            w.call("multiply", [name("sums") + offset(&sums, [0.into(), i, j.clone()]), a, b]);
        });
    });
}

/// All stages but one are in flight, and the fragments of the next step load while those of this one are multiplied.
fn multiply_tile(w: &mut Writer, spec: &Spec, operands: &[WarpOperand; 2]) {
    let (stages, steps) = (spec.variant.design.tile[3], extent(&operands[0].loads, 4));
    let await_stage = |w: &mut Writer| w.line(format_args!("copy_wait<{}>();\n__syncthreads();", stages - 2));
    w.line(format_args!("Ring<{stages}> copy_ring, load_ring;"));
    w.unrolled("stage", stages - 1, |w, stage| {
        w.block(format_args!("if ({stage} < k_tiles)"), |w| copy_share(w, spec, operands, [0.into(), 1.into()]));
        commit(w, spec, operands);
    });
    await_stage(w);
    load_fragments(w, spec, operands, 0.into());
    w.line("#pragma unroll 1");
    w.block("for (u32 k_tile = 0; k_tile < k_tiles; ++k_tile)", |w| {
        w.declare("bool", "more", format_args!("k_tile + {} < k_tiles", stages - 1));
        w.unrolled("step", steps, |w, step| {
            w.block(format_args!("if ({step} == {})", steps - 1), |w| {
                commit(w, spec, operands);
                await_stage(w);
                next_stage(w, spec, operands, "load");
            });
            let next = w.define("next", (step.clone() + 1) % steps);
            load_fragments(w, spec, operands, next);
            let shares = COPYING_STEPS.min(steps - 1);
            w.block(format_args!("if ({step} < {shares} && more)"), |w| {
                copy_share(w, spec, operands, [step.clone(), shares.into()]);
            });
            multiply_fragments(w, spec, operands, step % 2);
        });
    });
}
