//! From the sums in registers to C. The code has `lane`, `warp`, `tile` and `sums`.

use layout_kernel::cuda::emit::Writer;
use layout_kernel::cuda::emit::expr::{Expr, call, name, offset, swizzled};
use layout_kernel::cuda::lower::extent;
use layout_types::DynLayout;

use super::formula::{column_terms, in_c, sum_arguments};
use super::tiles::{Edges, signed};
use crate::cuda::kernel::plan::WARP;
use crate::cuda::kernel::spec::{Exit, Spec, Staging, Writes};

/// `block_warp` numbers the warps of all teams.
pub(super) fn begin(w: &mut Writer, spec: &Spec, block_warp: Expr) {
    let Some(staging) = &spec.staging else { return };
    let own = offset(&staging.layout, [0.into(), 0.into(), 0.into(), block_warp]);
    w.line(format_args!("Output* const shared_c = {};", call("shared_at<Output>", [spec.shared.staging.into()]) + own));
    if let Exit::Tma(_) = staging.exit {
        w.line(format_args!("Ring<{}> buffers;", extent(&staging.layout, 2)));
    }
    if staging.deferred > 0 {
        define_deferred(w, spec, staging);
    }
}

/// The 32-bit words that this many results take in C.
fn words(spec: &Spec, results: i64) -> i64 {
    results * spec.variant.formula.output.bytes() / 4
}

fn define_deferred(w: &mut Writer, spec: &Spec, staging: &Staging) {
    let (count, chunks) = (words(spec, extent(&spec.sums.registers, 0)), extent(&spec.sums.registers, 1));
    w.line("// The last chunks of a tile wait here, and go out while the next one is multiplied.");
    w.line(format_args!("u32 deferred[{}][{count}] = {{}}, waiting = 0;\nTile last = {{}};", staging.deferred));
    w.line("const auto store_deferred = [&]() __attribute__((always_inline)) {");
    w.indented(|w| {
        w.line(format_args!("u32 words[{count}];"));
        w.unrolled("known", staging.deferred, |w, known| {
            w.block(format_args!("if ({known} == 0 || {} == waiting)", known.clone() + 1), |w| {
                w.unrolled("word", count, |w, word| w.line(format_args!("words[{word}] = deferred[{known}][{word}];")));
            });
        });
        let chunk = w.declare("u32", "chunk", Expr::from(chunks) - "waiting");
        let corner = chunk_corner(w, spec, "last", chunk);
        store_staged(w, spec, staging, corner, "last");
        w.line("--waiting;");
    });
    w.line("};");
}

/// Stores deferred chunks: as a statement that starts with `head`, such as an `if`.
pub(super) fn store_deferred(w: &mut Writer, spec: &Spec, head: &str) {
    if spec.staging.as_ref().is_some_and(|staging| staging.deferred > 0) {
        w.line(format_args!("{head} store_deferred();"));
    }
}

/// Where a warp's chunk of a tile starts in C.
fn chunk_corner(w: &mut Writer, spec: &Spec, tile: &str, chunk: Expr) -> [Expr; 2] {
    let corner = ["row", "column"].map(|mode| name(&format!("{tile}.{mode}")));
    declare_place(w, "chunk_", moved(&corner, &spec.sums.places, [0.into(), 0.into(), chunk, name("warp")]))
}

pub(super) fn end(w: &mut Writer, spec: &Spec) {
    store_deferred(w, spec, "while (waiting)");
    if let Some(Staging { exit: Exit::Tma(_), .. }) = spec.staging {
        w.line("// Shared memory must outlive the stores that read it.");
        w.line("if (lane == 0) tma_store_wait<0>();");
    }
}

/// Deals the terms of a warp's columns out to its lanes. That takes few registers, so they can load long before their use.
pub(super) fn load_columns(w: &mut Writer, spec: &Spec) {
    let formula = &spec.variant.formula;
    if column_terms(formula).is_empty() {
        return;
    }
    let (halves, first) =
        (formula.halves(), offset(&spec.sums.places[1], [0.into(), 0.into(), 0.into(), name("warp")]));
    let width = spec.variant.design.part()[1] / halves;
    let rounds = (width + WARP - 1) / WARP;
    w.line(format_args!("Column held[{halves}][{rounds}];"));
    w.unrolled("half", halves, |w, half| {
        w.unrolled("round", rounds, |w, round| {
            // Lanes that are left over stay within the warp's columns, because the last tile may have no mask.
            let ahead = round.clone() * WARP + "lane";
            let ahead = if width % WARP == 0 { ahead } else { call("min", [ahead, call("u32", [(width - 1).into()])]) };
            let column = name("tile.column") + first + ahead;
            w.line(format_args!("held[{half}][{round}] = load_column(p, tile, {column}, {half});"));
        });
    });
}

/// Fetches the terms of the columns that this lane has in a chunk, from the lanes that hold them.
fn fetch_columns(w: &mut Writer, spec: &Spec, chunk: &Expr) {
    let (sums, halves) = (&spec.sums, spec.variant.formula.halves());
    w.unrolled("i", sums.first_of_column.size(), |w, i| {
        let value = w.define("value", offset(&sums.first_of_column, [i.clone()]));
        let ahead = w.define("ahead", offset(&sums.places[1], [0.into(), value, chunk.clone(), 0.into()]));
        let holder = ahead.clone() % WARP + offset(&sums.places[1], [name("lane"), 0.into(), 0.into(), 0.into()]);
        for half in 0..halves {
            w.line(format_args!("columns[{half}][{i}] = from_lane(held[{half}][{}], {holder});", ahead.clone() / WARP));
        }
    });
}

/// `start` moved by the offsets that two layouts give a coordinate.
fn moved<const RANK: usize>(start: &[Expr; 2], places: &[DynLayout; 2], coordinate: [Expr; RANK]) -> [Expr; 2] {
    [0, 1].map(|mode| start[mode].clone() + signed(&offset(&places[mode], coordinate.clone())))
}

fn declare_place(w: &mut Writer, prefix: &str, [row, column]: [Expr; 2]) -> [Expr; 2] {
    [w.declare("s32", &format!("{prefix}row"), row), w.declare("s32", &format!("{prefix}column"), column)]
}

/// Fills `current`, and `columns` if there are any, for a chunk whose number the compiler knows.
fn take_chunk(w: &mut Writer, spec: &Spec, chunk: &Expr) {
    let (sums, formula) = (&spec.sums, &spec.variant.formula);
    w.unrolled("value", extent(&sums.registers, 0), |w, value| {
        let register = offset(&sums.registers, [value.clone(), chunk.clone()]);
        for half in 0..formula.halves() {
            w.line(format_args!("current[{half}][{value}] = sums[{}];", register.clone() + half * sums.partner));
        }
    });
    if !column_terms(formula).is_empty() {
        fetch_columns(w, spec, chunk);
    }
}

/// A long epilogue is a real loop. Unrolled, it would compile slowly, and the compiler would keep so many addresses for
/// later chunks that it ran out of registers.
fn for_each_chunk(w: &mut Writer, spec: &Spec, body: impl FnOnce(&mut Writer, Expr)) {
    let (sums, formula, chunks) = (&spec.sums, &spec.variant.formula, extent(&spec.sums.registers, 1));
    let declare = |w: &mut Writer| {
        w.line(format_args!("Sum current[{}][{}];", formula.halves(), extent(&sums.registers, 0)));
        if !column_terms(formula).is_empty() {
            w.line(format_args!("Column columns[{}][{}];", formula.halves(), sums.first_of_column.size()));
        }
    };
    if formula.is_short() || !spec.variant.design.has_spare_registers() {
        return w.unrolled("chunk", chunks, |w, chunk| {
            declare(w);
            take_chunk(w, spec, &chunk);
            body(w, chunk);
        });
    }
    w.line("#pragma unroll 1");
    w.block(format_args!("for (u32 chunk = 0; chunk < {chunks}; ++chunk)"), |w| {
        declare(w);
        w.line("// Registers can only be indexed by constants.");
        w.unrolled("known", chunks, |w, known| {
            w.block(format_args!("if ({known} == 0 || {known} == chunk)"), |w| take_chunk(w, spec, &known));
        });
        body(w, name("chunk"));
    });
}

pub(super) fn store_tile(w: &mut Writer, spec: &Spec) {
    let (sums, edges, formula) = (&spec.sums, Edges::of(&spec.variant), &spec.variant.formula);
    let [values, chunks] = [0, 1].map(|mode| extent(&sums.registers, mode));
    store_deferred(w, spec, "while (waiting)");
    for_each_chunk(w, spec, |w, chunk| {
        let corner = chunk_corner(w, spec, "tile", chunk.clone());
        let first =
            declare_place(w, "first_", moved(&corner, &sums.places, [name("lane"), 0.into(), 0.into(), 0.into()]));
        let place = |w: &mut Writer, value: &Expr| {
            declare_place(w, "", moved(&first, &sums.places, [0.into(), value.clone(), 0.into(), 0.into()]))
        };
        w.line(format_args!("Real results[{values}];"));
        w.unrolled("value", values, |w, value| {
            let held = sum_arguments(
                formula,
                |half| name(&format!("current[{half}][{value}]")),
                |half| name(&format!("columns[{half}][{}]", offset(&sums.column_of_value, [value.clone()]))),
            );
            let arguments = [name("p"), name("tile")].into_iter().chain(place(w, &value)).chain(held);
            w.line(format_args!("results[{value}] = {};", call("result", arguments)));
        });
        match &spec.staging {
            Some(staging) => {
                let count = words(spec, values);
                let pack = |w: &mut Writer, to: &str| {
                    w.unrolled("word", count, |w, word| {
                        w.line(format_args!("{to}[{word}] = word_of<Output>(results, {word});"))
                    });
                };
                if staging.deferred > 0 {
                    w.block(format_args!("if ({chunk} >= {})", chunks - staging.deferred), |w| {
                        pack(w, &format!("deferred[{}]", Expr::from(chunks - 1) - &chunk));
                        w.line("++waiting;\nlast = tile;\ncontinue;");
                    });
                }
                w.line(format_args!("u32 words[{count}];"));
                pack(w, "words");
                store_staged(w, spec, staging, corner, "tile");
            }
            None => w.unrolled("value", values, |w, value| {
                let place = place(w, &value);
                w.guarded(edges.inside(place.clone().map(Some)), |w| {
                    w.line(format_args!("*({}) = narrow<Output>(results[{value}]);", in_c(formula, place)));
                });
            }),
        }
    });
}

/// Sends `words` to the chunk of `tile` at `corner`.
fn store_staged(w: &mut Writer, spec: &Spec, staging: &Staging, corner: [Expr; 2], tile: &str) {
    match &staging.exit {
        Exit::Tma(boxes) => {
            let start = offset(&staging.layout, [0.into(), 0.into(), name("buffers.stage"), 0.into()]);
            w.line(format_args!("Output* const buffer = {};", name("shared_c") + start));
            w.line(format_args!("if (lane == 0) tma_store_wait<{}>();\n__syncwarp();", extent(&staging.layout, 2) - 1));
            write_chunk(w, spec, staging, name("buffer"));
            let [inner, outer] = [boxes.inner_mode, 1 - boxes.inner_mode].map(|mode| &corner[mode]);
            w.line("fence_async_proxy();\n__syncwarp();");
            w.line(format_args!(
                "if (lane == 0) tma_store(buffer, map_c, {inner}, {outer}, {tile}.slot);\nbuffers.advance();"
            ));
        }
        Exit::Lanes { reads, places } => {
            write_chunk(w, spec, staging, name("shared_c"));
            w.line("__syncwarp();");
            let first = declare_place(w, "lane_", moved(&corner, places, [name("lane"), 0.into(), 0.into()]));
            w.unrolled("access", extent(reads, 2), |w, access| {
                let vector_at = |address: Expr| call(&format!("vector_at<{}>", extent(reads, 1)), [address]);
                let from =
                    name("shared_c") + swizzled(&staging.layout, reads, [name("lane"), 0.into(), access.clone()]);
                w.declare("auto", "vector", vector_at(from));
                let place = declare_place(w, "", moved(&first, places, [0.into(), 0.into(), access]));
                w.guarded(Edges::of(&spec.variant).inside(place.clone().map(Some)), |w| {
                    w.line(format_args!("{} = vector;", vector_at(in_c(&spec.variant.formula, place))));
                });
            });
            w.line("__syncwarp();");
        }
    }
}

fn write_chunk(w: &mut Writer, spec: &Spec, staging: &Staging, buffer: Expr) {
    let width = words(spec, extent(&staging.writes, 1));
    let to = |part: Expr| buffer.clone() + swizzled(&staging.layout, &staging.writes, [name("lane"), 0.into(), part]);
    w.unrolled("part", extent(&staging.writes, 2), |w, part| {
        let (store, values) = (format!("store_words<{width}>"), name("words") + part.clone() * width);
        match staging.method {
            Writes::Matrices { transposed: false } => w.call("stmatrix", [to(part), values]),
            Writes::Matrices { transposed: true } => w.call("stmatrix_transposed", [to(part), values]),
            Writes::Vectors => w.call(&store, [to(part), values]),
            Writes::Crossed { lanes, calls } => {
                w.line("// Neighbouring rows write different columns, or they would meet in the same banks.");
                let odd = w.declare("u32", "odd", name("lane") / lanes % 2);
                let crossed = w.declare("u32", "crossed", format_args!("{part} ^ {}", odd * calls));
                let other = name(&format!("({part} ^ {calls})"));
                let pick = |i: i64| {
                    format!("!odd ? words[{}] : words[{}]", part.clone() * width + i, other.clone() * width + i)
                };
                w.line(format_args!("const u32 pair[] = {{{}, {}}};", pick(0), pick(1)));
                w.call(&store, [to(crossed), name("pair")]);
            }
        }
    });
}
