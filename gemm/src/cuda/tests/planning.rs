//! Choices, refusals and emitted text.

use layout_kernel::cuda::emit::headers::Header;
use layout_kernel::cuda::lower::Mnk;
use layout_types::layout;

use crate::cuda::api::device_view::DeviceMemory;
use crate::cuda::element::outputs;
use crate::cuda::kernel::plan::{Design, PlanSwizzle, built_in};
use crate::cuda::kernel::source::KernelSource;
use crate::cuda::select::batch::{Batch, batch_of, transposed};
use crate::cuda::select::checked::MAX_EXTENT;
use crate::cuda::select::choice::{Choice, ranked};
use crate::cuda::select::cost::cycles;
use crate::cuda::select::problem::{Factor, Operand, Problem, epilogue_for};
use crate::cuda::select::role::Role;
use crate::cuda::select::settings::Settings;
use crate::cuda::{Arch, Dtype, Major, Plan, Source};
use crate::problem::check_ends;
use crate::{Activation, Gemm, bf16};

fn row_major(rows: i64, columns: i64, count: i64) -> Batch {
    batch_of([rows, columns, count], [columns, 1, rows * columns]).unwrap()
}

/// A layer: A and B are both consecutive along K.
pub(super) fn layer(input: Dtype, [m, n, k]: [i64; 3]) -> Problem {
    Problem::plain(input, outputs(input)[0], [row_major(m, k, 1), transposed(row_major(n, k, 1)), row_major(m, n, 1)])
}

fn changed(mut problem: Problem, change: impl FnOnce(&mut Problem)) -> Problem {
    change(&mut problem);
    problem
}

fn best(problem: &Problem, settings: &Settings) -> Choice {
    ranked(&problem.check().unwrap(), settings).unwrap()[0]
}

#[test]
fn tiles_suit_the_shape_and_k_is_split_when_they_are_few() {
    let choose = |shape| best(&layer(Dtype::Bf16, shape), &Settings::typical(Arch::Sm90a));
    let tile = |shape| {
        let tile = choose(shape).variant.design.tile;
        tile.m * tile.n
    };
    assert_eq!([4096, 1536, 1024].map(|size| tile([size; 3])), [128 * 256, 192 * 96, 128 * 64]);
    let skinny = choose([16, 4096, 4096]);
    assert!(skinny.checked.problem.is_transposed && skinny.variant.design.tile.n == 16, "{skinny:?}");
    assert!(choose([64, 64, 1 << 18]).splits >= 32 && choose([4096; 3]).splits == 1);
    assert!(choose([4096, 4096, 512]).variant.design.is_ping_pong());
}

#[test]
fn estimates_are_finite_at_the_largest_sizes_and_with_few_multiprocessors() {
    for shape in [[MAX_EXTENT, 9, 4096], [129, MAX_EXTENT, 1], [9, 9, MAX_EXTENT], [1 << 20; 3]] {
        for (input, multiprocessors) in [(Dtype::Bf16, 1), (Dtype::Bf16, 16), (Dtype::F32, 3)] {
            let settings = Settings { multiprocessors, ..Settings::typical(Arch::Sm90a) };
            for choice in ranked(&layer(input, shape).check().unwrap(), &settings).unwrap() {
                assert!(cycles(&choice, &settings).is_normal(), "{choice:?}");
            }
        }
    }
}

#[test]
fn persistent_blocks_share_the_tiles_evenly() {
    let plan = Some(built_in(Arch::Sm90a, Dtype::E4m3)[0]);
    let settings = Settings { fast_fp8_sums: true, plan, ..Settings::typical(Arch::Sm90a) };
    let choice = best(&layer(Dtype::E4m3, [8192; 3]), &settings);
    assert_eq!((choice.variant.output_tile(), choice.tiles()), (Mnk::new(256, 256, 128), 1024));
    assert_eq!([2, 126, 132, 4096].map(|resident| choice.blocks(resident)), [2, 122, 128, 2048]);
}

#[test]
fn only_operands_that_no_kernel_can_read_are_copied() {
    let copied = |input, b: Batch| {
        let problem = Problem::plain(input, outputs(input)[0], [row_major(2048, 2048, 1), b, row_major(2048, 2048, 1)]);
        let choice = best(&problem, &Settings::typical(Arch::Sm90a));
        choice.repacked[usize::from(!choice.checked.problem.is_transposed)]
    };
    let (by_rows, odd) = (row_major(2048, 2048, 1), batch_of([2048, 2048, 1], [2049, 1, 0]).unwrap());
    assert_eq!(
        [Dtype::Bf16, Dtype::F32, Dtype::F64, Dtype::I8].map(|input| copied(input, by_rows)),
        [false, false, false, true]
    );
    let cut_short = changed(layer(Dtype::Bf16, [2048; 3]), |problem| problem.a.is_padded = false);
    let copies = |arch| best(&cut_short, &Settings::typical(arch)).repacked.contains(&true);
    assert!(copies(Arch::Sm80) && !copies(Arch::Sm90a));
    let by_columns = transposed(by_rows);
    let mut groups = Problem::plain(Dtype::Bf16, Dtype::Bf16, [by_columns, by_rows, by_rows]);
    groups.extras.groups = Some(1);
    assert_eq!(best(&groups, &Settings::typical(Arch::Sm90a)).repacked, [true, false]);
    assert!(copied(Dtype::Bf16, odd) && !copied(Dtype::I8, transposed(by_rows)));
}

#[test]
fn a_thin_product_of_tf32_reads_row_major_weights_in_place() {
    let matrices = [row_major(128, 4096, 1), row_major(4096, 4096, 1), row_major(128, 4096, 1)];
    for arch in [Arch::Sm90a, Arch::Sm80] {
        let settings = Settings { tf32: true, ..Settings::typical(arch) };
        assert_eq!(best(&Problem::plain(Dtype::F32, Dtype::F32, matrices), &settings).repacked, [false; 2], "{arch:?}");
    }
}

#[test]
fn every_type_has_a_kernel_on_a_gpu_with_little_shared_memory() {
    let settings =
        Settings { capability: 89, multiprocessors: 24, shared_bytes: 101_376, ..Settings::typical(Arch::Sm80) };
    for input in [Dtype::Bf16, Dtype::F32, Dtype::F64, Dtype::E4m3, Dtype::I8] {
        for choice in ranked(&layer(input, [4096; 3]).check().unwrap(), &settings).unwrap() {
            assert!(
                i64::from(KernelSource::of_product(&choice.variant, None).unwrap().block.shared_bytes)
                    <= settings.shared_bytes,
                "{choice:?}"
            );
        }
    }
    let refusal = ranked(&layer(Dtype::E4m3, [64; 3]).check().unwrap(), &Settings::typical(Arch::Sm80)).unwrap_err();
    assert_eq!(refusal.to_string(), "FP8 needs sm_89 or later, and this GPU is sm_80");
}

#[test]
fn mma_sums_fp8_one_stage_at_a_time_unless_speed_is_asked_for() {
    let ada = Settings { capability: 89, ..Settings::typical(Arch::Sm80) };
    let is_promoted = |input, settings: &Settings| {
        let source = KernelSource::of_product(&best(&layer(input, [4096; 3]), settings).variant, None).unwrap().text;
        source.contains("multiply(partial") && source.contains("[value] += partial[value];")
    };
    assert!(is_promoted(Dtype::E4m3, &ada));
    assert!(!is_promoted(Dtype::E4m3, &Settings { fast_fp8_sums: true, ..ada }));
    assert!(!is_promoted(Dtype::Bf16, &ada));
}

/// PTX allows it an error of 2^-11, which is f16's rounding.
#[test]
fn only_a_c_of_bf16_gets_the_approximate_tanh() {
    for activation in [Activation::GeluTanh, Activation::Silu] {
        for output in [Dtype::Bf16, Dtype::F16, Dtype::F32] {
            let source = Source::new(Arch::Sm90a, Dtype::E4m3).output(output).activation(activation).emit().unwrap();
            assert_eq!(
                source.split_once(" product(").unwrap().1.contains("quick_tanh("),
                output == Dtype::Bf16,
                "{activation:?} {output}"
            );
        }
    }
}

#[test]
fn bad_problems_are_refused_by_name() {
    let (plain, whole) = (layer(Dtype::Bf16, [4, 6, 8]), layer(Dtype::I8, [4, 6, 8]));
    let matrix = |role, element, rows, columns| Some(Operand::new(role, element, row_major(rows, columns, 1)));
    let gated = changed(plain, |problem| {
        problem.extras.is_gated = true;
        problem.c.layout = row_major(4, 3, 1);
    });
    assert!(gated.check().is_ok());
    for (problem, message) in [
        (changed(plain, |problem| problem.extras.is_gated = true), "a gated B needs twice C's 6 columns, but has 6"),
        (changed(gated, |problem| problem.epilogue.beta = Factor::NonZero), "beta must be 0 in a gated product"),
        (
            changed(gated, |problem| problem.epilogue.bias = matrix(Role::Bias, Dtype::F32, 1, 3)),
            "the bias is 1x3 and A * B is 4x6",
        ),
        (
            changed(plain, |problem| problem.extras.groups = Some(3)),
            "3 groups need one A, 3 of B and one C, not 1, 1 and 1",
        ),
        (
            changed(plain, |problem| problem.extras.a_scale = matrix(Role::AScale, Dtype::F32, 6, 1)),
            "A's scale is 6x1x1, but each of its sizes must be 1 or that of 4x1x1",
        ),
        (
            changed(plain, |problem| problem.epilogue.residual = matrix(Role::Residual, Dtype::I32, 1, 1)),
            "the residual is i32, but for this C it must be bf16, f16, f32 or f64",
        ),
        (
            changed(whole, |problem| problem.extras.b_scale = matrix(Role::BScale, Dtype::F32, 1, 1)),
            "there can be no scales",
        ),
        (layer(Dtype::Bf16, [1, 1, 1 << 31]), "a dimension of 2147483648 is past the GPU kernels' limit"),
    ] {
        let error = problem.check().unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
    let deepest = layer(Dtype::Bf16, [8, 8, MAX_EXTENT]).check().unwrap();
    for choice in ranked(&deepest, &Settings::typical(Arch::Sm90a)).unwrap() {
        assert!(choice.k_tiles() * choice.variant.output_tile().k * choice.splits <= i32::MAX.into(), "{choice:?}");
    }
    let factors = |gemm: Gemm, output| {
        let epilogue = epilogue_for::<DeviceMemory, _, _>(&gemm, output).map_err(|error| error.to_string())?;
        Ok::<_, String>([epilogue.alpha, epilogue.beta])
    };
    assert!(factors(Gemm::new().alpha(0.5), Dtype::I32).unwrap_err().contains("alpha is 0.5"));
    assert!(factors(Gemm::new().activation(Activation::Gelu), Dtype::I32).unwrap_err().contains("Gelu is not defined"));
    assert_eq!(factors(Gemm::new().alpha(1e-60).beta(1), Dtype::Bf16), Ok([Factor::Zero, Factor::NonZero]));
    let endless = layer(Dtype::Bf16, [1 << 30, 1 << 30, 8]).check().unwrap();
    assert!(
        ranked(&endless, &Settings::typical(Arch::Sm90a))
            .unwrap_err()
            .to_string()
            .contains("more tiles than the limit")
    );
}

#[test]
fn bad_group_ends_are_named() {
    let refusal = |ends: &[u32]| check_ends(ends, 9).err().map(|error| error.to_string());
    assert_eq!([refusal(&[]), refusal(&[0, 4, 4, 9]), refusal(&[2, 7])], [None, None, None]);
    assert_eq!(
        refusal(&[5, 3, 9]).unwrap(),
        "group 1 ends at row 3, before it starts at row 5: give running totals, not sizes"
    );
    assert_eq!(refusal(&[5, 10]).unwrap(), "group 1 ends at row 10, but A has 9 rows");
}

#[test]
fn an_invalid_plan_names_the_limit_that_it_breaks_and_a_fix() {
    let (hopper, ampere) = (built_in(Arch::Sm90a, Dtype::Bf16)[0], built_in(Arch::Sm80, Dtype::Bf16)[0]);
    for (design, message) in [
        (
            Design { tile: Mnk::new(128, 256, 64), stages: 5, ..hopper },
            "245848 bytes of shared memory are past the limit of 232448",
        ),
        (
            Design { tile: Mnk::new(256, 256, 64), stages: 2, ..hopper },
            "256 accumulators a thread are past the limit of 192",
        ),
        (
            Design { tile: Mnk::new(64, 64, 64), stages: 2, ..hopper },
            "64 rows do not give 2 warpgroups multiples of 64",
        ),
        (
            Design { tile: Mnk::new(128, 64, 32), stages: 2, ..hopper },
            "a depth of 32 is not a multiple of the swizzle's line of 64",
        ),
        (Design { tile: Mnk::new(128, 64, 64), stages: 1, ..hopper }, "at least 2 stages"),
        (Design { tile: Mnk::new(128, 0, 64), stages: 2, ..hopper }, "from 1 to 4096"),
        (
            Design { swizzle: PlanSwizzle { bits: 3, base: 4, shift: 3 }, ..hopper },
            "the swizzle must be Sw<1,3,3>, Sw<2,3,3> or Sw<3,3,3>",
        ),
        (Design { cluster: Mnk::new(3, 1, 1), ..hopper }, "a cluster of 3 blocks is not one of 1, 2, 4 or 8"),
        (Design { ping_pong_sides: 2, ..hopper }, "4 warpgroups are past the limit of 3"),
        (
            Design { tile: Mnk::new(128, 256, 64), stages: 2, cluster: Mnk::new(1, 1, 2), ..hopper },
            "131072 bytes of accumulators through the stages",
        ),
        (
            Design { tile: Mnk::new(96, 128, 64), stages: 3, ..ampere },
            "(96,128,64) and (2,4) are not all powers of two",
        ),
        (Design { tile: Mnk::new(16, 128, 64), stages: 3, ..ampere }, "16 rows do not give 2 warps 16 each"),
    ] {
        let broken = design.broken_limit().unwrap();
        assert!(broken.as_str().contains(message) && broken.as_str().contains("\nhelp: "), "{}", broken.as_str());
    }
}

#[test]
fn a_static_shape_has_constant_sizes() {
    let source = Source::new(Arch::Sm80, Dtype::Bf16);
    let marks = |source: Source| {
        let text = source.emit().unwrap();
        ["p.m", "p.n", "p.k", "p.batches", "p.splits"].map(|mark| text.contains(mark))
    };
    assert_eq!([marks(source), marks(source.shape(256, 200, 512))], [[true; 5], [false; 5]]);
}

#[test]
fn a_plan_that_fits_in_shared_memory_only_unaligned_gets_fewer_stages() {
    let plan =
        Plan::<bf16>::wgmma(layout!((64, 24, 16, 82)), layout!((1, 1, 1)), layout!((1, 1, 1)), layout!(Sw<1, 3, 3>));
    let source = Source::new(Arch::Sm90a, Dtype::Bf16).plan(plan).emit().unwrap();
    // 75 stages, each with tiles of 2048 and 1024 bytes and two barriers.
    assert!(source.contains("231600 bytes of dynamic shared memory"), "{source}");
    assert!(source.contains("75, since the plan's 82 do not fit"), "{source}");
}

/// Set `UPDATE_GOLDEN` to rewrite the files.
#[test]
fn the_emitted_source_matches_its_golden_files() {
    let hopper =
        Plan::<bf16>::wgmma(layout!((128, 64, 64, 4)), layout!((1, 1, 2)), layout!((2, 1, 1)), layout!(Sw<3, 3, 3>));
    let ampere = Plan::<bf16>::mma(layout!((128, 128, 64, 3)), layout!((2, 2)), layout!(Sw<3, 3, 3>));
    let simt = Plan::simt(layout!((128, 128, 16, 3)), layout!((4, 2)));
    for (file, source) in [
        ("wgmma", Source::new(Arch::Sm90a, Dtype::Bf16).plan(hopper).bias().activation(Activation::GeluTanh)),
        ("mma", Source::new(Arch::Sm80, Dtype::Bf16).plan(ampere).majors(Major::K, Major::Mn)),
        ("simt", Source::new(Arch::Sm80, Dtype::F32).plan(simt).shape(1024, 1024, 1024)),
    ] {
        let headers = [
            (Header::Types, "types"),
            (Header::Functions, "functions"),
            (Header::Hopper, "hopper"),
            (Header::Warps, "warps"),
            (Header::Tiles, "tiles"),
        ];
        let text = headers.into_iter().fold(source.emit().unwrap(), |text, (header, name)| {
            text.replace(header.text(), &format!("#include \"../../../../../kernel/src/cuda/emit/headers/{name}.cuh\""))
        });
        let path = format!("{}/src/cuda/tests/golden/{file}.cu", env!("CARGO_MANIFEST_DIR"));
        if std::env::var_os("UPDATE_GOLDEN").is_some() {
            std::fs::write(&path, &text).unwrap();
        }
        assert_eq!(text, std::fs::read_to_string(path).unwrap().replace("\r\n", "\n"));
    }
}

#[test]
fn the_gates_and_the_values_of_a_layer_share_their_instructions() {
    let mut problem = layer(Dtype::Bf16, [4096, 2 * 14336, 4096]);
    problem.c = layer(Dtype::Bf16, [4096, 14336, 4096]).c;
    problem.extras.is_gated = true;
    let variant = best(&problem, &Settings::typical(Arch::Sm90a)).variant;
    let text = KernelSource::of_product(&variant, None).unwrap().text;
    assert_eq!(text.matches("wgmma.mma_async").count(), 1);
    assert!(text.contains(&format!("m64n{}k16", variant.design.tile.n)), "{}", variant.design);
}
