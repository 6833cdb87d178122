//! The cases of attention.

pub mod case;
mod definition;

use layout_nn::WORKSPACE_LEN;
use layout_nn::prelude::*;
use rand::rngs::SmallRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, SeedableRng};

use self::case::{Case, Inputs, Keys, Mask};
use crate::Device;
use crate::buffer::{BY_HEAD, Real, UNTOUCHED, coordinates, vector};

crate::on_each_target!(
    edges_of_small_tiles,
    edges_of_the_chosen_tiles,
    edges_of_the_tiles_of_large_heads,
    head_sizes,
    any_order_of_memory,
    each_option,
    mixed_options,
    split_keys,
    split_keys_in_the_chosen_tiles,
    large_scores,
    infinite_scores,
    sequences_do_not_spoil_each_other,
    bad_pages_and_lengths,
    bad_starts,
    keys_that_no_query_sees_are_not_read,
    nothing_to_do,
);

fn small(sequences: &[(usize, usize)]) -> Case {
    Case { has_small_tiles: true, ..Case::new(sequences) }
}

fn edges_of_small_tiles(target: &impl Device) {
    let lengths = [0, 1, 15, 16, 17, 33];
    for [_, _, queries, keys] in coordinates([1, 1, 6, 6]) {
        let case = small(&[(lengths[queries], lengths[keys])]);
        case.check::<bf16>(target);
        Case { causal: true, ..case }.check::<bf16>(target);
    }
    for window in [(0, 0), (15, 0), (16, 0), (17, 1), (31, 16), (usize::MAX, 15), (3, usize::MAX)] {
        Case { window: Some(window), ..small(&[(49, 65)]) }.check::<bf16>(target);
    }
}

fn edges_of_the_chosen_tiles(target: &impl Device) {
    for lengths in [(127, 129), (128, 128), (129, 127), (17, 257), (1, 63), (1, 65), (3, 255), (4, 256), (5, 257)] {
        Case { causal: lengths.0 != 128, head_size: 8, value_size: 8, ..Case::new(&[lengths]) }.check::<f16>(target);
    }
}

/// These tiles take 32 or 64 keys at a time.
fn edges_of_the_tiles_of_large_heads(target: &impl Device) {
    for lengths in [(33, 63), (33, 64), (33, 65), (1, 31), (1, 32), (1, 33)] {
        Case { head_size: 129, value_size: 8, ..Case::new(&[lengths]) }.check::<bf16>(target);
    }
}

/// The library's schedules set stages and blocks, which must also fit where operands are not aligned or not in rows.
pub fn any_order_of_memory(target: &impl Device) {
    let random = &mut SmallRng::seed_from_u64(0);
    for [_, size, lengths, keys] in coordinates([1, 4, 3, 3]) {
        let mut order = BY_HEAD;
        order.shuffle(random);
        let size = [63, 96, 127, 255][size];
        let keys = [Keys::Dense, Keys::Cached, Keys::Paged(16)][keys];
        let case = Case::new(&[[(1, 9), (9, 9), (33, 9)][lengths]]);
        Case { head_size: size, value_size: size, group: 2, causal: true, keys, order, ..case }.check::<bf16>(target);
    }
}

pub fn head_sizes(target: &impl Device) {
    for (head_size, value_size) in [(1, 3), (64, 64), (80, 65), (128, 128), (40, 129), (256, 256)] {
        for lengths in [(33, 66), (1, 66)] {
            Case { head_size, value_size, order: BY_HEAD, ..Case::new(&[lengths]) }.check::<bf16>(target);
        }
    }
    for size in [64, 128, 256] {
        Case { head_size: size, value_size: size, causal: true, ..Case::new(&[(17, 20)]) }.check::<f32>(target);
    }
}

/// With the library's own tiles: for many queries, and for a few whose keys are split.
pub fn each_option(target: &impl Device) {
    for (queries, keys) in [(34, 130), (2, 1030)] {
        let case = Case { group: 2, has_log_sum_exp: false, ..Case::new(&[(queries, keys)]) };
        let options = [
            Case { causal: true, ..case.clone() },
            Case { window: Some((1025, 1)), alignment: Alignment::Start, ..case.clone() },
            Case { mask: Mask::Additive, ..case.clone() },
            Case { mask: Mask::Boolean, ..case.clone() },
            Case { has_function: true, ..case.clone() },
            Case { keys: Keys::Cached, has_log_sum_exp: true, ..case.clone() },
            Case { keys: Keys::Packed, packs_queries: queries > 2, causal: true, ..case.clone() },
            Case { keys: Keys::Paged(256), ..case.clone() },
            Case { keys: Keys::Paged(16), packs_queries: queries > 2, ..case.clone() },
        ];
        options.iter().for_each(|case| case.check::<bf16>(target));
    }
}

fn mixed_options(target: &impl Device) {
    for seed in 0..60 {
        let random = &mut SmallRng::seed_from_u64(seed);
        let has_function = seed % 10 == 0;
        let most_queries = if has_function || random.random() { 4 } else { 40 };
        let count = random.random_range(1..=4);
        let sequences: Vec<_> =
            (0..count).map(|_| (random.random_range(0..most_queries), random.random_range(0..50))).collect();
        let mut order = BY_HEAD;
        order[..if seed % 7 == 0 { 4 } else { 3 }].shuffle(random);
        let case = Case {
            packs_queries: !has_function && random.random(),
            keys: *[Keys::Dense, Keys::Cached, Keys::Packed, Keys::Paged(32), Keys::Paged(5)].choose(random).unwrap(),
            key_heads: random.random_range(1..=2),
            group: random.random_range(1..=3),
            head_size: *[16, 8, 5].choose(random).unwrap(),
            order,
            causal: random.random(),
            window: random.random_bool(0.4).then(|| (random.random_range(0..36), random.random_range(0..20))),
            alignment: if random.random_bool(0.3) { Alignment::Start } else { Alignment::End },
            mask: *[Mask::None, Mask::None, Mask::Additive, Mask::Boolean].choose(random).unwrap(),
            has_function,
            scale: *[None, None, Some(0.7), Some(-0.3), Some(0.0)].choose(random).unwrap(),
            has_log_sum_exp: random.random(),
            ..small(&sequences)
        };
        match seed % 3 {
            0 => case.check::<f32>(target),
            1 => case.check::<f16>(target),
            _ => case.check::<bf16>(target),
        }
    }
    let packed = Case { packs_queries: true, keys: Keys::Packed, ..Case::new(&[(3, 5), (4, 4)]) };
    Case { has_function: true, group: 2, ..packed }.check::<f16>(target);
}

/// Short sequences leave most of their splits empty.
fn split_keys(target: &impl Device) {
    let case = Case { group: 2, causal: true, ..small(&[(3, 1537), (3, 0), (3, 2), (3, 49)]) };
    for keys in [Keys::Cached, Keys::Paged(16), Keys::Paged(24)] {
        Case { keys, ..case.clone() }.check::<bf16>(target);
    }
    Case { window: Some((1030, 0)), key_heads: 2, ..small(&[(2, 1100)]) }.check::<f32>(target);
    // On a GPU, these are more splits than one step combines.
    Case { head_size: 1, value_size: 2, ..Case::new(&[(1, 17_000)]) }.check::<f16>(target);
}

/// With many queries in a group, decoding takes the tiles of prefill.
pub fn split_keys_in_the_chosen_tiles(target: &impl Device) {
    for (queries, group, value_size) in [(1, 4, 128), (1, 2, 136), (9, 4, 8)] {
        Case { group, value_size, causal: true, ..Case::new(&[(queries, 1030)]) }.check::<bf16>(target);
    }
}

fn large_scores(target: &impl Device) {
    for lengths in [(20, 40), (1, 1030)] {
        for scale in [30.0, 1e3] {
            Case { scale: Some(scale), causal: true, ..small(&[lengths]) }.check::<f16>(target);
        }
        let case = Case { scale: Some(1e6), ..small(&[lengths]) };
        let inputs = case.inputs::<f16>();
        case.assert_picks_values(&inputs, &case.run(target, &inputs));
    }
    let case = Case { scale: Some(1e30), causal: true, ..small(&[(20, 40)]) };
    let inputs = case.inputs::<f32>();
    case.assert_picks_values(&inputs, &case.run(target, &inputs));
    // Frameworks hide keys with large finite numbers.
    for hidden in [-1e4, -1e9, f32::MIN.into()] {
        let case = Case { mask: Mask::Additive, ..small(&[(2, 40)]) };
        let mut inputs = case.inputs::<f32>();
        let expected = case.run(target, &inputs).out;
        inputs.additive_mask.data.iter_mut().for_each(|mask| *mask = mask.max(hidden as f32));
        assert_eq!(case.run(target, &inputs).out.data, expected.data);
    }
    // The least float hides a key even if no other is left. The third query has none.
    let case = Case { mask: Mask::Additive, ..small(&[(3, 40)]) };
    let mut inputs = case.inputs::<f32>();
    inputs.additive_mask.data.iter_mut().for_each(|mask| *mask = mask.max(f32::MIN));
    assert_eq!(case.run(target, &inputs).out.row([0, 0, 2]), [0.0; 16]);
}

/// A score of minus infinity hides its key. One of plus infinity, or NaN, makes its own row NaN and no other.
fn infinite_scores(target: &impl Device) {
    for lengths in [(20, 40), (4, 1030)] {
        let case = Case { head_size: 1, ..small(&[lengths]) };
        case.check_with::<bf16, _>(target, |inputs| {
            (0..lengths.0).for_each(|query| inputs.q.set([0, 0, query, 0], bf16::ONE));
            inputs.q.set([0, 0, 1, 0], bf16::NEG_ONE);
            inputs.q.set([0, 0, 2, 0], bf16::NAN);
            for key in (0..17).chain(lengths.1 - 17..lengths.1) {
                inputs.k.set([0, 0, key, 0], bf16::NEG_INFINITY);
            }
        });
        Case { mask: Mask::Additive, ..case }
            .check_with::<bf16, _>(target, |inputs| inputs.additive_mask.set([0, 0, 1, 18], bf16::INFINITY));
    }
}

fn sequences_do_not_spoil_each_other(target: &impl Device) {
    let case = Case { packs_queries: true, keys: Keys::Packed, ..small(&[(3, 20), (4, 40), (0, 3), (12, 5)]) };
    case.check_with::<bf16, _>(target, |inputs| {
        let second = inputs.key_starts[1] as usize..inputs.key_starts[2] as usize;
        for (key, feature) in second.flat_map(|key| (0..16).map(move |feature| (key, feature))) {
            inputs.v.set([0, 0, key, feature], bf16::NAN);
        }
    });
}

/// Replaces the NaN of keys that are in no sequence, which bad numbers may reach. That of the gaps stays.
fn fill_unused_keys<E: Real>(inputs: &mut Inputs<E>) {
    for x in [&mut inputs.k, &mut inputs.v] {
        for at in coordinates(x.shape) {
            if x.at(at).is_nan() {
                x.set(at, E::of(0.25));
            }
        }
    }
}

fn bad_pages_and_lengths(target: &impl Device) {
    for (queries, keys) in [(1, Keys::Paged(16)), (20, Keys::Paged(16)), (1, Keys::Paged(8)), (20, Keys::Cached)] {
        let case = Case { keys, key_heads: 2, causal: true, ..small(&[(queries, 40); 4]) };
        case.check_with::<bf16, _>(target, |inputs| {
            fill_unused_keys(inputs);
            inputs.key_lengths[1..].copy_from_slice(&[i32::MAX, -1, i32::MIN]);
            // Multiplied by the heads or by the size of a page, the last three would wrap into the pool.
            let bad = [-1, inputs.k.shape[0] as i32, i32::MAX, i32::MIN, i32::MIN + 1, 1 << 29];
            inputs.page_table.iter_mut().zip(bad).for_each(|(page, bad)| *page = bad);
        });
    }
}

fn bad_starts(target: &impl Device) {
    let case = Case { packs_queries: true, keys: Keys::Packed, causal: true, ..small(&[(10, 12); 4]) };
    case.check_with::<bf16, _>(target, |inputs| {
        fill_unused_keys(inputs);
        inputs.query_starts = vec![i32::MIN, -1, 17, 1000, i32::MAX];
        inputs.key_starts = vec![i32::MAX, -5, 30, i32::MAX, i32::MIN];
    });
    // If starts decrease, nothing says which sequence a query is in. It still gets an average of real values, or stays.
    for query_starts in [[40, 30, 20, 10, 0], [0, i32::MAX, i32::MIN, 35, 3], [i32::MAX, 0, 42, 0, 42]] {
        let mut inputs = case.inputs::<bf16>();
        fill_unused_keys(&mut inputs);
        inputs.query_starts = query_starts.into();
        let outputs = case.run(target, &inputs);
        assert!(outputs.out.has_its_gaps(UNTOUCHED) && outputs.log_sum_exp.has_its_gaps(UNTOUCHED));
        assert!(outputs.out.data.iter().all(|value| value.get().abs() <= 1.0 || value.get() == UNTOUCHED));
    }
}

/// Reading them would take hours.
fn keys_that_no_query_sees_are_not_read(target: &impl Device) {
    const SEQUENCES: usize = 100;
    let (mut starts, mut lengths) = ([1; SEQUENCES + 1], [1 << 29; SEQUENCES]);
    (starts[0], lengths[0]) = (0, 3);
    let cache = View::new(&[2.0], layout!(({SEQUENCES}, 1, {1 << 29}, 1):(0, 0, 0, 0))).unwrap();
    let (queries, mut y) = (layout!((40, 1):(1, 1)), [7.0_f32; 40]);
    let call = Attention::new().tiles::<16, 16, 16>().query_starts(vector(&starts)).key_lengths(vector(&lengths));
    let q = View::new(&[0.0; 40], queries).unwrap();
    call.run(target, ViewMut::new(&mut y, queries).unwrap(), q, cache, cache).unwrap();
    assert!((y[0] - 2.0).abs() < 1e-6 && y[1..] == [7.0; 39], "{y:?}");
}

fn nothing_to_do(target: &impl Device) {
    for keys in [Keys::Dense, Keys::Cached, Keys::Packed, Keys::Paged(16)] {
        for packs_queries in [false, true] {
            Case { keys, packs_queries, ..small(&[]) }.check::<bf16>(target);
        }
    }
    Case { key_heads: 0, ..small(&[(3, 3)]) }.check::<bf16>(target);
}

#[test]
fn the_cpu_takes_any_finite_scores() {
    let case = Case { scale: Some(1e30), ..small(&[(2, 1030)]) };
    let inputs = case.inputs::<bf16>();
    case.assert_picks_values(&inputs, &case.run(&Cpu::new(), &inputs));
}

#[test]
fn threads_and_workspaces_change_no_bit() {
    let case = Case { key_heads: 2, group: 2, ..Case::new(&[(1, 1600)]) };
    let inputs = case.inputs::<f32>();
    let alone = case.run(&Cpu::new().serial(), &inputs).out;
    assert_eq!(case.run(&Cpu::new().own_threads(3), &inputs).out.data, alone.data);

    let (mut floats, mut out) = (vec![f32::NAN; WORKSPACE_LEN], case.outputs(&inputs).out);
    let call = Attention::new().workspace(ViewMut::new(&mut floats, layout!({WORKSPACE_LEN}:1)).unwrap());
    call.run(&Cpu::new(), out.view_mut(), inputs.q.view(), inputs.k.view(), inputs.v.view()).unwrap();
    assert_eq!(out.data, alone.data);
    assert!(!floats[0].is_nan(), "the keys were not split");
}

#[test]
fn threads_change_no_bit_of_prefill() {
    let sequences = [(150, 150), (0, 9), (120, 300)];
    let case = Case { packs_queries: true, keys: Keys::Paged(16), group: 3, causal: true, ..Case::new(&sequences) };
    let inputs = case.inputs::<f32>();
    let [alone, shared] = [Cpu::new().serial(), Cpu::new().own_threads(3)].map(|cpu| case.run(&cpu, &inputs));
    assert_eq!((alone.out.data, alone.log_sum_exp.data), (shared.out.data, shared.log_sum_exp.data));
}

#[test]
#[should_panic = "is not"]
fn a_planted_error_is_found() {
    let case = small(&[(2, 40)]);
    let inputs = case.inputs::<bf16>();
    case.compare(&inputs, &Case { causal: true, ..case.clone() }.run(&Cpu::new(), &inputs));
}
