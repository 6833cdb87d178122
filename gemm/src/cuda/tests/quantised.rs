//! Products with block scales or 4-bit weights, as far as they need no GPU.

use super::planning::layer;
use crate::cuda::kernel::plan::{Design, built_in};
use crate::cuda::kernel::source::KernelSource;
use crate::cuda::kernel::spec::Nibbles;
use crate::cuda::select::batch::batch_of;
use crate::cuda::select::nest::Nest;
use crate::cuda::select::problem::{Factor, Operand, Problem};
use crate::cuda::select::role::Role;
use crate::cuda::select::settings::Settings;
use crate::cuda::select::special::choices;
use crate::cuda::{Arch, Dtype, F8E4M3, Plan};
use crate::layout;

/// A layer of FP8, whose scales have these extents and are column-major.
pub(super) fn with_scales(shape: [i64; 3], of_a: [i64; 2], of_b: [i64; 2]) -> Problem {
    let scale = |role, [rows, columns]: [i64; 2]| {
        let layout = batch_of([rows, columns, 1], [1, rows, 0]).unwrap();
        Some(Operand { is_aligned: true, ..Operand::new(role, Dtype::F32, layout) })
    };
    let mut problem = layer(Dtype::E4m3, shape);
    problem.extras.a_scale = scale(Role::AScale, of_a);
    problem.extras.b_scale = scale(Role::BScale, of_b);
    problem
}

pub(super) fn with_nibbles(input: Dtype, shape: [i64; 3], step_scales: i64) -> Problem {
    let mut problem = layer(input, shape);
    problem.extras.nibbles = Some(Nibbles { step_scales, is_batch: false });
    problem
}

#[test]
fn the_shapes_of_scales_say_which_serve_blocks() {
    let blocks = |of_a, of_b| with_scales([300, 200, 1000], of_a, of_b).check().unwrap().problem.extras.block_scales;
    assert_eq!(blocks([300, 1], [1, 200]), None);
    assert_eq!(blocks([300, 8], [8, 2]), Some([false, true]));
    assert_eq!(blocks([300, 8], [8, 200]), Some([false, false]));
    assert_eq!(blocks([1, 1], [1, 2]), Some([true, true]));
}

#[test]
fn scales_that_do_not_fit_are_refused_by_name() {
    let refusal = |of_a, of_b| with_scales([300, 200, 1000], of_a, of_b).check().unwrap_err().to_string();
    assert_eq!(
        refusal([300, 7], [8, 2]),
        "A's scale is 300x7x1, but in blocks of 128 an A of 300x1000 needs 300x8x1, where any size may be 1"
    );
    assert_eq!(
        refusal([300, 8], [2, 8]),
        "B's scale is 2x8x1, but in blocks of 128 a B of 1000x200 needs 8x2x1 or 8x200x1, where any size may be 1"
    );
    assert!(refusal([3, 8], [8, 2]).starts_with("A's scale is 3x8x1"));
    let mut of_bytes = with_scales([300, 200, 1000], [300, 8], [8, 2]);
    of_bytes.a.element = Dtype::I8;
    assert!(of_bytes.check().unwrap_err().to_string().starts_with("A's scale is 300x8x1"));
}

#[test]
fn a_gate_that_would_cut_a_block_of_scales_is_refused() {
    let refusal = |n: i64| {
        let mut problem = with_scales([64, 2 * n, 256], [64, 2], [2, (2 * n + 127) / 128]);
        problem.c.layout = batch_of([64, n, 1], [n, 1, 0]).unwrap();
        problem.extras.is_gated = true;
        problem
            .check()
            .and_then(|checked| choices(&checked, &Settings::typical(Arch::Sm90a)))
            .err()
            .map(|error| error.to_string())
    };
    assert_eq!(refusal(192), None);
    assert!(
        refusal(100).unwrap().contains("a gated B with a scale for each block needs N to be a multiple of 32, not 100")
    );
}

#[test]
fn few_columns_of_weights_split_k_and_many_do_not() {
    let parts = |shape| {
        let checked = with_nibbles(Dtype::Bf16, shape, 1).check().unwrap();
        let best = choices(&checked, &Settings::typical(Arch::Sm90a)).unwrap()[0];
        best.splits * best.variant.design.cluster.k
    };
    assert_eq!([[1, 14336, 4096], [1, 4096, 14336], [4096, 4096, 4096]].map(parts), [1, 4, 1]);
}

#[test]
fn every_choice_for_4_bit_weights_can_add_to_c() {
    let mut problem = with_nibbles(Dtype::Bf16, [1, 4096, 4096], 1);
    problem.epilogue.beta = Factor::NonZero;
    let all = choices(&problem.check().unwrap(), &Settings::typical(Arch::Sm90a)).unwrap();
    for choice in all.iter().filter(|choice| choice.splits == 1) {
        KernelSource::of_product(&choice.variant, None).unwrap();
    }
}

/// The accumulators of 4-bit weights are in pairs down a column, but a group may start or end within a pair.
#[test]
fn a_nested_c_in_groups_is_not_stored_in_vectors_down_its_columns() {
    let stores_pairs = |groups: Option<usize>| {
        let mut problem = with_nibbles(Dtype::Bf16, [16, 16, 128], 1);
        (problem.c.layout, problem.c.nest) = Nest::of_layout("C", &"(16,(8,2)):(1,(32,16))".parse().unwrap()).unwrap();
        problem.extras.groups = groups;
        let choice = choices(&problem.check().unwrap(), &Settings::typical(Arch::Sm90a)).unwrap()[0];
        KernelSource::of_product(&choice.variant, None).unwrap().text.contains("store_elements<2>")
    };
    assert_eq!([None, Some(1)].map(stores_pairs), [true, false]);
}

#[test]
fn the_stages_of_scales_count_against_a_small_shared_memory() {
    let checked = with_scales([4096; 3], [4096, 32], [32, 4096]).check().unwrap();
    let plan = Design { stages: 3, ..*built_in(Arch::Sm80, Dtype::E4m3).last().unwrap() };
    let settings = Settings { shared_bytes: 101_376, plan: Some(plan), ..Settings::typical(Arch::Sm90a) };
    let refusal = choices(&checked, &settings).unwrap_err().to_string();
    assert!(refusal.ends_with("104448 bytes of shared memory are past this GPU's 101376"), "{refusal}");
}

#[test]
fn a_plan_gives_up_a_stage_for_the_second_scales_of_a_gated_b() {
    let mut problem = with_scales([4096; 3], [4096, 32], [32, 4096]);
    problem.c.layout = batch_of([4096, 2048, 1], [2048, 1, 0]).unwrap();
    problem.extras.is_gated = true;
    let plan =
        Plan::<F8E4M3>::wgmma(layout!((64, 64, 128, 12)), layout!((1, 1, 1)), layout!((1, 1, 1)), layout!(Sw<3, 4, 3>));
    let settings = Settings { plan: Some(plan.design), ..Settings::typical(Arch::Sm90a) };
    let all = choices(&problem.check().unwrap(), &settings).unwrap();
    let unsplit = all.iter().find(|choice| choice.splits == 1).unwrap();
    // A stage has 16 KiB of A and B, and three tiles of scales, which take 1 KiB each.
    let tiling = KernelSource::of_product(&unsplit.variant, None).unwrap().tiling.to_string();
    assert!(tiling.contains("11, since the plan's 12 do not fit"), "{tiling}");
}
