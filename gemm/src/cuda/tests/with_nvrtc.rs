//! Kernels compile, and keep their values in registers.

use std::collections::HashSet;
use std::sync::LazyLock;

use layout_kernel::cuda::lower::Mnk;
use layout_kernel::cuda::runtime::{Code, Nvrtc};
use rand::SeedableRng;
use rand::rngs::SmallRng;

use super::case::Case;
use super::check_all;
use super::options::{
    Options, PAIRWISE, Storage, exhaustive, mn_major_tf32, promoted_mma, stores_odd_columns_by_elements, tailored,
};
use super::planning::layer;
use super::quantised::{with_nibbles, with_scales};
use crate::CustomEpilogue;
use crate::cuda::kernel::plan::{Pattern, built_in};
use crate::cuda::kernel::repack::Repack;
use crate::cuda::kernel::source::KernelSource;
use crate::cuda::kernel::spec::{CustomId, Finish, Formula};
use crate::cuda::select::batch::{COLUMNS, ROWS};
use crate::cuda::select::choice::Choice;
use crate::cuda::select::nest::Nest;
use crate::cuda::select::problem::{Operand, Problem};
use crate::cuda::select::role::Role;
use crate::cuda::select::settings::{ADA, Settings};
use crate::cuda::select::special::choices;
use crate::cuda::{Arch, Dtype, Major, Plan};
use crate::layout;

static NVRTC: LazyLock<Nvrtc> = LazyLock::new(|| {
    let files = ["libnvrtc.so.13", "libnvrtc.so.12", "nvrtc64_130_0.dll", "nvrtc64_120_0.dll"];
    #[expect(unsafe_code)]
    // SAFETY: these are the names of NVRTC's files.
    let open = |file| unsafe { Nvrtc::open(file) }.unwrap();
    files.into_iter().find_map(open).expect("NVRTC is on the library path")
});

/// The bytes that a thread may spill where a large tile has a long epilogue. Plain products spill none.
const CROWDED_FRAME: u32 = 128;

fn compiles_cleanly(source: &str, capability: u32) -> Result<(), String> {
    compiles_within(0, source, capability)
}

fn compiles_within(frame_bytes: u32, source: &str, capability: u32) -> Result<(), String> {
    let compiled = NVRTC.compile(source, Code::Cubin(capability))?;
    let frames: Vec<_> = compiled.log.lines().filter(|line| line.contains("stack frame")).collect();
    let bytes_in = |line: &str| line.split_whitespace().find_map(|word| word.parse::<u32>().ok()).unwrap();
    let spills = frames.iter().any(|line| bytes_in(line) > frame_bytes);
    // The C75xx notes say that `wgmma` was serialised or `setmaxnreg` ignored.
    let notes = compiled.log.lines().filter(|line| line.contains("C75") || line.contains("warning"));
    match frames.iter().copied().filter(|_| spills).chain(notes).collect::<Vec<_>>().join("\n") {
        _ if compiled.image.is_empty() => Err(format!("there is no code: {}", compiled.log)),
        _ if frames.is_empty() => Err(format!("the log says nothing of spills: {}", compiled.log)),
        complaints if complaints.is_empty() => Ok(()),
        complaints => Err(complaints),
    }
}

fn all_compile(frame_bytes: u32, all: &[Options]) {
    let choose = |options| (options, Case::new(options, &mut SmallRng::seed_from_u64(0), false).choice);
    // Many options lead to the same kernel.
    let mut seen = HashSet::new();
    let is_new = |(_, choice): &(_, Choice)| seen.insert(choice.variant) || choice.splits > 1;
    check_all(&all.iter().map(choose).filter(is_new).collect::<Vec<_>>(), |(options, choice)| {
        let compile = || {
            let text = |source: Result<KernelSource, crate::Error>| {
                source.map(|source| source.text).map_err(|error| error.to_string())
            };
            compiles_within(
                frame_bytes,
                &text(KernelSource::of_product(&choice.variant, None))?,
                choice.variant.capability,
            )?;
            let finish = Finish::new(options.design.input, choice.checked.formula(), choice.checked.sizes);
            if choice.splits > 1 {
                compiles_cleanly(&text(KernelSource::of_finish(&finish, None))?, 80)
            } else {
                Ok(())
            }
        };
        compile().map_err(|error| format!("{}: {error}\n    {options:?}", options.design))
    });
}

#[test]
#[ignore = "needs NVRTC"]
fn kernels_that_cover_every_pair_of_options_spill_little() {
    all_compile(CROWDED_FRAME, &PAIRWISE);
}

#[test]
#[ignore = "needs NVRTC"]
fn every_plan_of_a_plain_product_compiles_without_spills() {
    let kinds = [(Arch::Sm90a, Dtype::Bf16), (Arch::Sm80, Dtype::Bf16), (Arch::Sm80, Dtype::F32)];
    let all = kinds.into_iter().flat_map(|(arch, input)| {
        let plain = move |design| Options::plain(arch, design, input, [Major::K; 2], Storage::Aligned(COLUMNS));
        built_in(arch, input).into_iter().map(plain)
    });
    all_compile(0, &all.collect::<Vec<_>>());
}

#[test]
#[ignore = "needs NVRTC"]
fn some_tailored_plans_compile_without_spills() {
    all_compile(0, &tailored(27));
}

#[test]
#[ignore = "needs NVRTC, and takes long"]
fn tailored_plans_compile_without_spills_exhaustively() {
    // The tallest tiles have few registers left for the address of each element.
    const FRAME_FOR_ELEMENTS: u32 = 32;
    let (by_elements, in_vectors): (Vec<_>, Vec<_>) = tailored(1).into_iter().partition(stores_odd_columns_by_elements);
    all_compile(0, &in_vectors);
    all_compile(FRAME_FOR_ELEMENTS, &by_elements);
}

/// A plain product of bf16 with a tailored plan and a column-major C.
fn by_columns(rows: i64, width: i64, output: Dtype) -> Options {
    let design = Pattern::all().find(|pattern| pattern.rows == rows).unwrap().cut(Dtype::Bf16, width).unwrap();
    Options::plain(Arch::Sm90a, design, output, [Major::K; 2], Storage::Aligned(ROWS))
}

#[test]
#[ignore = "needs NVRTC"]
fn a_tile_of_one_parcel_compiles_without_warnings() {
    all_compile(0, &[by_columns(64, 24, Dtype::Bf16)]);
}

#[test]
#[ignore = "needs NVRTC"]
fn loads_that_run_ahead_leave_registers_for_the_addresses_of_columns() {
    let reading_c = |rows, width, output| Options { reads_c: true, ..by_columns(rows, width, output) };
    all_compile(
        0,
        &[reading_c(128, 200, Dtype::F32), reading_c(256, 120, Dtype::F32), reading_c(256, 128, Dtype::Bf16)],
    );
}

#[test]
#[ignore = "needs NVRTC"]
fn partial_sums_of_fp8_fit_in_the_registers() {
    all_compile(0, &promoted_mma());
}

#[test]
#[ignore = "needs NVRTC"]
fn fragments_of_tf32_along_m_and_n_fit_in_the_registers() {
    all_compile(0, &mn_major_tf32().into_iter().step_by(3).collect::<Vec<_>>());
}

/// Threads copy a nested A. Their producer can give up registers for the fragments of two consumers, but not of three.
#[test]
#[ignore = "needs NVRTC"]
fn a_nested_a_of_tf32_is_loaded_as_fragments_only_if_they_fit() {
    let mut problem = layer(Dtype::F32, [4096; 3]);
    let along_m = "((64,64),4096):((1,262144),64)".parse().unwrap();
    (problem.a.layout, problem.a.nest) = Nest::of_layout("A", &along_m).unwrap();
    let (cluster, swizzle) = (layout!((1, 1, 1)), layout!(Sw<3, 2, 3>));
    let of_two = Plan::<f32>::wgmma(layout!((128, 256, 32, 4)), layout!((2, 1, 1)), cluster, swizzle);
    let of_three = Plan::<f32>::wgmma(layout!((192, 192, 32, 4)), layout!((3, 1, 1)), cluster, swizzle);
    for (plan, loads_fragments) in [(of_two, true), (of_three, false)] {
        let settings = Settings { plan: Some(plan.design), ..Settings::typical(Arch::Sm90a) };
        let variant = Choice::new(problem.check().unwrap(), plan.design, 1, &settings).unwrap().variant;
        assert_eq!(variant.loads_a_for_wgmma(), loads_fragments);
        compiles_cleanly(&KernelSource::of_product(&variant, None).unwrap().text, settings.capability).unwrap();
    }
}

#[test]
#[ignore = "needs NVRTC"]
fn large_parts_of_k_are_added_in_vectors() {
    let mut all = Vec::new();
    for input in [Dtype::Bf16, Dtype::F64, Dtype::I8] {
        let checked = layer(input, [300, 400, 4096]).check().unwrap();
        for oriented in [checked, checked.transposed().unwrap()] {
            all.push(Finish::new(input, Formula { reads_c: true, ..oriented.formula() }, oriented.sizes));
        }
    }
    assert!(all.iter().all(|finish| finish.is_in_vectors));
    check_all(&all, |finish| compiles_cleanly(&KernelSource::of_finish(finish, None).unwrap().text, 80));
}

#[test]
#[ignore = "needs NVRTC"]
fn the_copies_compile_without_spills() {
    let all: Vec<_> = [1, 2, 4, 8]
        .into_iter()
        .flat_map(|element_bytes| [true, false].map(|along_rows| Repack { element_bytes, along_rows }))
        .collect();
    check_all(&all, |repack| compiles_cleanly(&repack.source(), 80));
}

/// Where there is a driver, NVRTC has a cache of its own, which keeps no log.
#[test]
#[ignore = "needs NVRTC"]
fn a_second_compile_gives_the_same_code_and_a_log() {
    let source = Repack { element_bytes: 4, along_rows: true }.source();
    let [first, second] = [(); 2].map(|()| NVRTC.compile(&source, Code::Cubin(80)).unwrap());
    assert!(first.image == second.image && second.log.contains("registers"), "{}", second.log);
}

/// Each type's first choice for a large, a skinny, a tiny and an unaligned single-row product. The GPUs take turns with them.
#[test]
#[ignore = "needs NVRTC"]
fn other_gpus_get_kernels_that_fit_their_shared_memory() {
    let gpus = [(86, 99), (89, 99), (100, 227), (120, 99)].map(|(capability, shared_kib)| Settings {
        capability,
        shared_bytes: shared_kib * 1024,
        ..Settings::typical(Arch::Sm80)
    });
    let shapes = [[4096; 3], [16, 4096, 4096], [8; 3], [1, 4096, 4097]];
    let inputs = [Dtype::Bf16, Dtype::F16, Dtype::Tf32, Dtype::F32, Dtype::F64, Dtype::E4m3, Dtype::I8];
    let mut cover = Vec::new();
    for (first, input) in inputs.into_iter().enumerate() {
        let has_type = |gpu: &&Settings| input != Dtype::E4m3 || gpu.capability >= ADA;
        let able = gpus.iter().filter(has_type).filter(|gpu| NVRTC.capabilities.contains(&gpu.capability));
        let stored = if input == Dtype::Tf32 { Dtype::F32 } else { input };
        for (shape, gpu) in shapes.into_iter().zip(able.cycle().skip(first)) {
            cover.push((layer(stored, shape), Settings { tf32: input == Dtype::Tf32, ..*gpu }));
        }
    }
    check_all(&cover, |(problem, settings)| first_choice_compiles(problem, settings));
}

fn first_choice_compiles(problem: &Problem, settings: &Settings) -> Result<(), String> {
    first_choice_compiles_with(problem, settings, None)
}

fn first_choice_compiles_with(
    problem: &Problem,
    settings: &Settings,
    custom: Option<&CustomEpilogue>,
) -> Result<(), String> {
    let choice = choices(&problem.check().unwrap(), settings).unwrap()[0];
    let source = KernelSource::of_product(&choice.variant, custom).unwrap();
    assert!(i64::from(source.block.shared_bytes) <= settings.shared_bytes, "{choice:?}");
    compiles_cleanly(&source.text, settings.capability)
        .map_err(|error| format!("{} on sm_{}: {error}", choice.variant.design, settings.capability))
}

/// The first choice for large, for skinny and for narrow products, on Hopper and on Ada.
#[test]
#[ignore = "needs NVRTC"]
fn products_with_block_scales_or_4_bit_weights_compile_without_spills() {
    let mut unaligned = with_scales([4096; 3], [4096, 32], [32, 32]);
    unaligned.extras.a_scale.as_mut().unwrap().is_aligned = false;
    let problems = [
        with_scales([4096; 3], [4096, 32], [32, 32]),
        with_scales([16, 4096, 4096], [16, 32], [32, 32]),
        unaligned,
        with_nibbles(Dtype::Bf16, [1, 14336, 4096], 1),
        with_nibbles(Dtype::F16, [64, 4096, 4096], 4),
        with_nibbles(Dtype::Bf16, [4096; 3], 2),
    ];
    let ada = Settings { capability: ADA, shared_bytes: 99 * 1024, ..Settings::typical(Arch::Sm80) };
    let cover = problems.map(|problem| [Settings::typical(Arch::Sm90a), ada].map(|settings| (problem, settings)));
    check_all(cover.as_flattened(), |(problem, settings)| first_choice_compiles(problem, settings));
}

#[test]
#[ignore = "needs NVRTC"]
fn a_convolution_with_a_custom_epilogue_compiles_without_spills() {
    let function =
        CustomEpilogue::new(|x, at| (x * at.operand(0).sigmoid()).keep(at.column().le(at.row()), 0.0)).unwrap();
    let mut problem = layer(Dtype::Bf16, [28 * 28 * 64, 128, 9 * 128]);
    let patches = "((28,28,64),(384,3)):((128,3840,115200),(1,3840))".parse().unwrap();
    (problem.a.layout, problem.a.nest) = Nest::of_layout("A", &patches).unwrap();
    problem.extras.custom = Some(CustomId::of(&function));
    problem.extras.operands[0] = Some(Operand { role: Role::FirstOperand, ..problem.c });
    let gpus = [Arch::Sm90a, Arch::Sm80].map(Settings::typical);
    check_all(&gpus, |settings| first_choice_compiles_with(&problem, settings, Some(&function)));
}

#[test]
#[ignore = "needs NVRTC, and takes minutes"]
fn exhaustively_every_plan_compiles_without_spills() {
    // One plan of f64 spills in the last iterations of its loop, whose copies have masks. With the registers of three blocks
    // in place of four it would not, but an H100 would take up to a fifth longer.
    const FRAME_FOR_MASKS: u32 = 96;
    let is_crowded =
        |options: &Options| options.design.input == Dtype::F64 && options.design.tile == Mnk::new(64, 64, 16);
    let (crowded, others): (Vec<_>, Vec<_>) = exhaustive().into_iter().partition(is_crowded);
    all_compile(0, &others);
    all_compile(FRAME_FOR_MASKS, &crowded);
}
