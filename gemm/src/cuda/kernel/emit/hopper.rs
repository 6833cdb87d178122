//! The Hopper kernel: one producer thread feeds shared memory by TMA, and consumer warpgroups multiply with `wgmma`.

use layout_kernel::cuda::emit::Writer;
use layout_kernel::cuda::emit::expr::{Expr, call, name, offset};
use layout_kernel::cuda::lower::extent;
use layout_types::DynLayout;

use super::epilogue;
use super::tiles::{Edges, in_cluster, k_tiles};
use crate::cuda::kernel::plan::{Design, WARP, WARPGROUP};
use crate::cuda::kernel::spec::{Exit, Spec, TmaOperand};

const OPERANDS: [(&str, &str); 2] = [("a", "tile.row"), ("b", "tile.column")];

pub(super) fn kernel(w: &mut Writer, spec: &Spec, operands: &[TmaOperand; 2]) {
    let design = &spec.variant.design;
    // The registers that the producer keeps and those that each consumer gets. A lone consumer has enough already.
    let registers = [None, Some([40, 232]), Some([32, 160])][design.consumers() as usize - 1];
    w.block(signature(spec), |w| {
        set_up(w, spec);
        w.block(format_args!("if (warpgroup == {})", design.consumers()), |w| {
            registers.iter().for_each(|[kept, _]| w.call(&format!("release_registers<{kept}>"), []));
            w.line(format_args!("if (threadIdx.x % {WARPGROUP} != 0) return;"));
            for_each_tile(w, spec, 1, |w| load_tile(w, spec, operands));
            if sharers(design) > 1 && design.is_persistent() {
                w.line("// A block must outlive the other blocks' arrivals on its barriers.");
                let each_stage = format!("for (u32 i = 0; i < {}; ++i, ring.advance())", design.tile[3]);
                w.block(each_stage, |w| w.call("barrier_wait", [name("empty") + "ring.stage", name("!ring.phase")]));
            }
        });
        w.block("else", |w| {
            registers.iter().for_each(|[_, claimed]| w.call(&format!("claim_registers<{claimed}>"), []));
            consume(w, spec, operands);
        });
    });
}

fn maps(spec: &Spec) -> &'static [&'static str] {
    match spec.staging.as_ref().map(|staging| &staging.exit) {
        Some(Exit::Tma(_)) => &["a", "b", "c"],
        _ => &["a", "b"],
    }
}

fn signature(spec: &Spec) -> String {
    let design = &spec.variant.design;
    let cluster = match design.cluster_size() {
        1 => String::new(),
        blocks => format!(" __cluster_dims__({blocks}, 1, 1)"),
    };
    let maps: String =
        maps(spec).iter().map(|matrix| format!(",\n    const __grid_constant__ TensorMap map_{matrix}")).collect();
    format!(
        "extern \"C\" __global__ void __launch_bounds__({}, 1){cluster} product(\n    const __grid_constant__ Problem p{maps})",
        design.threads()
    )
}

/// The blocks that load parts of each other's stages.
fn sharers(design: &Design) -> i64 {
    design.cluster[0] * design.cluster[1]
}

/// The rank in the cluster of the block at a coordinate.
fn rank(design: &Design, coordinate: [Expr; 3]) -> Expr {
    offset(&DynLayout::make_layout(design.cluster).expect("a cluster is a shape"), coordinate)
}

fn set_up(w: &mut Writer, spec: &Spec) {
    let (design, shared, stages) = (&spec.variant.design, &spec.shared, spec.variant.design.tile[3]);
    let team_warps = design.team_threads() / WARP;
    for ((matrix, _), start) in OPERANDS.iter().zip(shared.operands) {
        w.line(format_args!("Input* const shared_{matrix} = shared_at<Input>({start});"));
    }
    w.line("// A stage's `full` barrier waits for its bytes, and its `empty` barrier for each warp that reads what it loads.");
    w.line(format_args!("u64* const full = shared_at<u64>({});\nu64* const empty = full + {stages};", shared.barriers));
    if design.teams > 1 {
        w.line("// A team's `turn` barrier waits for the other team to issue its last instruction.");
        w.line(format_args!("u64* const turn = empty + {stages};"));
    }
    w.block(format_args!("if (threadIdx.x == {})", design.consumers() * WARPGROUP), |w| {
        maps(spec).iter().for_each(|matrix| w.call("tma_prepare", [name(&format!("map_{matrix}"))]));
    });
    w.block("if (threadIdx.x == 0)", |w| {
        w.unrolled("stage", stages, |w, stage| {
            w.call("barrier_init", [name("full") + &stage, 1.into()]);
            w.call("barrier_init", [name("empty") + stage, (team_warps * sharers(design)).into()]);
        });
        if design.teams > 1 {
            w.unrolled("team", design.teams, |w, team| {
                w.call("barrier_init", [name("turn") + team, team_warps.into()])
            });
        }
        w.call("fence_barrier_init", []);
    });
    w.line("__syncthreads();");
    let in_company = |w: &mut Writer, function: &str| (sharers(design) > 1).then(|| w.call(function, []));
    in_company(w, "cluster_arrive");

    w.line("");
    let warpgroup = w.define("warpgroup", call("uniform", [name("threadIdx.x") / WARPGROUP]));
    let team = w.define("team", warpgroup / (design.consumers() / design.teams) % design.teams);
    w.declare("u32", "k_tiles", k_tiles(&spec.variant));
    w.line(format_args!("Ring<{stages}> ring;\nTiles tiles;\nTile tile;"));
    w.line(format_args!("u32 index = {};", name("blockIdx.x") / design.cluster_size() + team * clusters(design)));
    // Only the ends of groups are in global memory. Otherwise the first tile is found while earlier kernels end.
    let find = |w: &mut Writer| w.line("bool found = tiles.find(p, index, tile);");
    if !spec.variant.formula.grouped {
        find(w);
    }
    in_company(w, "cluster_wait");
    w.call("await_earlier_kernels", []);
    if spec.variant.formula.grouped {
        find(w);
    }
}

fn clusters(design: &Design) -> Expr {
    name("gridDim.x") / design.cluster_size()
}

fn for_each_tile(w: &mut Writer, spec: &Spec, teams: i64, body: impl FnOnce(&mut Writer)) {
    let design = &spec.variant.design;
    if design.is_persistent() {
        let step = clusters(design) * teams;
        w.block(format_args!("for (; found; found = tiles.find(p, index += {step}, tile))"), body);
    } else {
        w.block("if (found)", body);
    }
}

/// Gives `each` an operand's number, a box's offset in its stage, and the arguments that name the box to TMA.
fn for_each_box(spec: &Spec, operands: &[TmaOperand; 2], mut each: impl FnMut(usize, Expr, [Expr; 4])) {
    let (variant, [_, n, ..]) = (&spec.variant, Edges::of(&spec.variant).sizes);
    for (index, (operand, (matrix, first_row))) in operands.iter().zip(OPERANDS).enumerate() {
        // Each of the blocks that share a box loads some of its lines for all.
        let lines = in_cluster(variant, 1 - index) * operand.boxes.extents[1];
        for &(start, [row, k]) in &operand.boxes.places {
            let [row, half] = operand.source.each_ref().map(|layout| offset(layout, [row.into()]));
            let mut place =
                [name(first_row) + row + half * &n, name("tile.k") + name("k_tile") * variant.design.tile[2] + k];
            place.swap(0, operand.boxes.inner_mode);
            let ([inner, outer], batch) = (place, name(&format!("p.{matrix}.batch_stride ? tile.batch : 0")));
            each(
                index,
                lines.clone() * operand.boxes.extents[0] + start,
                [name(&format!("map_{matrix}")), inner, outer + &lines, batch],
            );
        }
    }
}

fn for_each_k_tile(w: &mut Writer, body: impl FnOnce(&mut Writer, Expr)) {
    w.line("#pragma unroll 1");
    w.block("for (u32 k_tile = 0; k_tile < k_tiles; ++k_tile, ring.advance())", |w| body(w, name("ring.stage")));
}

fn load_tile(w: &mut Writer, spec: &Spec, operands: &[TmaOperand; 2]) {
    let (variant, design) = (&spec.variant, &spec.variant.design);
    // The blocks that share an operand differ only along the mode of C that the operand does not have.
    let masks = [1, 0].map(|along: usize| {
        let at = |index: Expr, others: &dyn Fn(usize) -> Expr| {
            rank(design, std::array::from_fn(|mode| if mode == along { index.clone() } else { others(mode) }))
        };
        let bits = (0..design.cluster[along]).map(|index| format!("1 << {}", at(index.into(), &|_| 0.into())));
        let first = at(0.into(), &|mode| in_cluster(variant, mode));
        (design.cluster[along] > 1).then(|| {
            let label = format!("sharers_{}", OPERANDS[1 - along].0);
            w.declare("u16", &label, format_args!("({}) << ({first})", bits.collect::<Vec<_>>().join(" | ")))
        })
    });
    for_each_k_tile(w, |w, stage| {
        w.call("barrier_wait", [name("empty") + &stage, name("!ring.phase")]);
        w.line("// TMA fills what lies outside a matrix with zeros, and counts it.");
        w.call("barrier_expect", [name("full") + &stage, (design.stage_bytes() / design.tile[3]).into()]);
        for_each_box(spec, operands, |index, within, source| {
            let start = offset(&operands[index].layout, [0.into(), 0.into(), stage.clone()]) + within;
            let target = [name(&format!("shared_{}", OPERANDS[index].0)) + start, name("full") + &stage];
            let function = if masks[index].is_some() { "tma_multicast" } else { "tma_load" };
            w.call(function, target.into_iter().chain(source).chain(masks[index].clone()));
        });
    });
}

fn consume(w: &mut Writer, spec: &Spec, operands: &[TmaOperand; 2]) {
    let design = &spec.variant.design;
    let team_warps = design.team_threads() / WARP;
    w.declare("u32", "lane", name("threadIdx.x") % WARP);
    let block_warp = w.define("block_warp", call("uniform", [name("threadIdx.x") / WARP]));
    w.declare("u32", "warp", if design.teams > 1 { block_warp.clone() % team_warps } else { block_warp.clone() });
    w.line(format_args!("Sum sums[{}] = {{}};", design.sums_per_thread()));
    epilogue::begin(w, spec, block_warp);
    if design.teams > 1 {
        w.line("u32 turn_phase = !team;\nring.skip(team * k_tiles);");
    }
    let body = |w: &mut Writer| {
        epilogue::load_columns(w, spec);
        if design.teams > 1 {
            w.line("barrier_wait(turn + team, turn_phase);\nturn_phase ^= 1;");
        }
        if spec.variant.promoted {
            multiply_by_stages(w, spec, operands)
        } else {
            multiply_tile(w, spec, operands)
        }
        if design.teams > 1 {
            w.line("ring.skip(k_tiles);");
        }
        if design.cluster[2] > 1 {
            gather_sums(w, spec);
        }
        epilogue::store_tile(w, spec);
    };
    for_each_tile(w, spec, design.teams, body);
    epilogue::end(w, spec);
}

/// Tells each block that loaded part of a stage that this warp has read it.
fn release(w: &mut Writer, spec: &Spec, stage: Expr, condition: Option<&str>) {
    let design = &spec.variant.design;
    w.guarded(condition.map(String::from).into_iter().chain([format!("lane < {}", sharers(design))]), |w| {
        let first = rank(design, [0.into(), 0.into(), in_cluster(&spec.variant, 2)]);
        match sharers(design) {
            1 => w.call("barrier_arrive", [name("empty") + stage]),
            _ => w.call("barrier_arrive_in", [first + "lane", name("empty") + stage]),
        }
    });
}

fn pass_turn(w: &mut Writer, spec: &Spec) {
    if spec.variant.design.teams > 1 {
        w.line("if (lane == 0) barrier_arrive(turn + !team);");
    }
}

fn instruction(
    w: &mut Writer,
    spec: &Spec,
    operands: &[TmaOperand; 2],
    [repeat, step]: [&Expr; 2],
    sums: Expr,
    earlier: Expr,
) {
    let design = &spec.variant.design;
    let unit =
        if design.teams > 1 { name("warpgroup") % (design.consumers() / design.teams) } else { name("warpgroup") };
    for (operand, (matrix, _)) in operands.iter().zip(OPERANDS) {
        let part = offset(&operand.parts, [unit.clone(), repeat.clone(), step.clone(), name("ring.stage")]);
        let fields = name(&format!("{:#018x}", operand.descriptor));
        w.declare("u64", matrix, call("descriptor", [fields, name(&format!("shared_{matrix}")), part]));
    }
    w.line(format_args!("multiply({sums}, a, b, {earlier} > 0);"));
}

fn multiply_tile(w: &mut Writer, spec: &Spec, operands: &[TmaOperand; 2]) {
    let count = extent(&spec.instruction.sums, 1);
    for_each_k_tile(w, |w, stage| {
        w.call("barrier_wait", [name("full") + stage, name("ring.phase")]);
        w.call("wgmma_fence", []);
        w.unrolled("step", extent(&operands[0].parts, 2), |w, step| {
            w.unrolled("repeat", spec.repeats[0], |w, repeat| {
                instruction(
                    w,
                    spec,
                    operands,
                    [&repeat, &step],
                    name("sums") + repeat.clone() * count,
                    name("k_tile") + &step,
                );
            });
        });
        w.call("wgmma_commit", []);
        w.line("// With one batch left in flight, the stage before this one has been read.");
        w.call("wgmma_wait<1>", []);
        release(w, spec, name("ring.previous()"), Some("k_tile > 0"));
        epilogue::store_deferred(w, spec, "if (waiting && k_tile % 2)");
    });
    pass_turn(w, spec);
    w.call("wgmma_wait<0>", []);
    release(w, spec, name("ring.previous()"), None);
    w.unrolled("value", spec.variant.design.sums_per_thread(), |w, value| {
        w.line(format_args!("settle(sums[{value}]);"))
    });
}

/// Tensor cores sum one stage, and ordinary additions the rest.
fn multiply_by_stages(w: &mut Writer, spec: &Spec, operands: &[TmaOperand; 2]) {
    let count = extent(&spec.instruction.sums, 1);
    w.unrolled("value", spec.variant.design.sums_per_thread(), |w, value| w.line(format_args!("sums[{value}] = 0;")));
    w.line(format_args!("Sum partial[{count}] = {{}};"));
    for_each_k_tile(w, |w, stage| {
        w.call("barrier_wait", [name("full") + &stage, name("ring.phase")]);
        w.unrolled("repeat", spec.repeats[0], |w, repeat| {
            w.call("wgmma_fence", []);
            w.unrolled("step", extent(&operands[0].parts, 2), |w, step| {
                instruction(w, spec, operands, [&repeat, &step], name("partial"), step.clone());
            });
            w.call("wgmma_commit", []);
            w.call("wgmma_wait<0>", []);
            let last = (spec.repeats[0] > 1).then(|| format!("{repeat} == {}", spec.repeats[0] - 1));
            release(w, spec, stage.clone(), last.as_deref());
            w.unrolled("value", count, |w, value| {
                w.line(format_args!("settle(partial[{value}]);"));
                w.line(format_args!("sums[{}] += partial[{value}];", repeat.clone() * count + &value));
            });
        });
    });
    pass_turn(w, spec);
}

/// The blocks along K deal out the tile's warps. Each warp sends its sums to its owner, which adds them in order.
fn gather_sums(w: &mut Writer, spec: &Spec) {
    const VECTOR: i64 = 4;
    let (variant, design) = (&spec.variant, &spec.variant.design);
    let (parts, vectors, own) = (design.cluster[2], design.sums_per_thread() / VECTOR, in_cluster(variant, 2));
    let slots =
        DynLayout::make_layout([VECTOR, WARP, vectors, parts, (design.team_threads() / WARP + parts - 1) / parts]);
    let slots = slots.expect("these make a shape");
    let slot = |vector: &Expr, part: &Expr| {
        name("shared_at<Sum>(0)")
            + offset(&slots, [0.into(), name("lane"), vector.clone(), part.clone(), name("warp") / parts])
    };
    w.line("// The sums pass through the stages, once every block has read its own.");
    w.line("cluster_arrive();\ncluster_wait();");
    let owner = w.define("owner", name("warp") % parts);
    w.block(format_args!("if ({owner} != {own})"), |w| {
        let block = rank(design, [in_cluster(variant, 0), in_cluster(variant, 1), owner.clone()]);
        w.unrolled("vector", vectors, |w, vector| {
            w.call("store_in", [block, slot(&vector, &own), name("sums") + vector * VECTOR]);
        });
    });
    w.call("cluster_sync", []);
    w.line(format_args!("if ({owner} != {own}) return;"));
    w.unrolled("other", parts - 1, |w, other| {
        let part = w.define("part", (owner + other + 1) % parts);
        w.unrolled("vector", vectors, |w, vector| {
            w.declare("auto", "theirs", format_args!("vector_at<{VECTOR}>({})", slot(&vector, &part)));
            w.unrolled("i", VECTOR, |w, i| {
                let sum = format!("sums[{}]", vector * VECTOR + &i);
                w.line(format_args!("{sum} = plus({sum}, theirs.at[{i}]);"));
            });
        });
    });
}
