//! The compiler's decisions. `tests/on_cuda/` checks that the kernels give the right values.

use crate::prelude::*;
use crate::{Arch, Emitted, Error};

const SIDE: usize = 512;

fn matrix(rows: usize, columns: usize, pitch: usize) -> impl Layout {
    layout!(({rows}, {columns}):({pitch}, 1))
}

/// Memory in which each row of a matrix can be aligned.
fn zeros() -> Vec<bf16> {
    vec![bf16::ZERO; SIDE * (SIDE + 8)]
}

type Unary<const M: usize, const N: usize> = (Out<bf16, M, N>, In<bf16>);

/// The source for a square output, and an input with this pitch.
fn emit<const M: usize, const N: usize>(
    kernel: &Kernel<Unary<M, N>>,
    arch: Arch,
    pitch: usize,
) -> Result<Emitted, Error> {
    let (mut y, x) = (zeros(), zeros());
    kernel.emit(arch, (ViewMut::new(&mut y, matrix(SIDE, SIDE, SIDE))?, View::new(&x, matrix(SIDE, SIDE, pitch))?))
}

/// The text after the headers.
fn body(emitted: &Emitted) -> &str {
    emitted.source.split_once("__global__").unwrap().1
}

fn has_subject(emitted: &Emitted, start: &str) -> bool {
    emitted.layouts.iter().any(|note| note.subject.starts_with(start))
}

fn gram<const M: usize, const N: usize>(y: Out<bf16, M, N>, x: In<bf16>) {
    let [i, j, _] = y.position();
    let (a, b) = (x.tiles::<M, 64>(0), x.tiles::<N, 64>(0));
    y.store(
        range(0, x.columns().div_ceil(64))
            .fold(Mat::zeros(), |sums, k| a.load(i, k).mma(b.load(j, k).t(), sums))
            .cast(),
    );
}

#[test]
fn a_product_on_hopper_overlaps_tma_and_wgmma() -> Result<(), Error> {
    let emitted = emit(&Kernel::new(gram::<128, 256>)?, Arch::Sm90a, SIDE)?;
    let expected = Schedule::new().warps(8).stages(4).blocks_per_multiprocessor(1).producer(true).persistent(true);
    assert_eq!(emitted.schedule, expected.order(TileOrder::Bands(16)));
    for call in ["tma_load(", "tma_store(", "wgmma_wait<1>()", "claim_registers<232>()"] {
        assert!(body(&emitted).contains(call), "{call} is missing");
    }
    assert_eq!(emitted.exchanges, 0);
    Ok(())
}

#[test]
fn each_alignment_gets_the_widest_load_that_it_allows() -> Result<(), Error> {
    let kernel = Kernel::new(gram::<128, 128>)?;
    for (arch, pitch, load, call) in [
        (Arch::Sm90a, SIDE + 8, "the load by TMA", "tma_load("),
        (Arch::Sm90a, SIDE + 4, "the load by cp.async", "copy_async<8>("),
        (Arch::Sm90a, SIDE + 1, "the load through registers", "load_elements<1>("),
        (Arch::Sm80, SIDE + 8, "the load by cp.async", "copy_async<16>("),
        (Arch::Sm80, SIDE + 2, "the load by cp.async", "copy_async<4>("),
    ] {
        let emitted = emit(&kernel, arch, pitch)?;
        assert!(has_subject(&emitted, load) && body(&emitted).contains(call), "{arch:?} with a pitch of {pitch}");
    }
    Ok(())
}

#[test]
fn a_window_keeps_tma_and_is_cleared_in_shared_memory() -> Result<(), Error> {
    let kernel = Kernel::new(|y: Out<bf16, 64, 64>, x: In<bf16>| {
        let [i, j, _] = y.position();
        let tiles = x.tiles::<64, 64>(0);
        y.store(tiles.window(3, 100).load(i, 0).dot(tiles.load(0, j)).cast());
    })?;
    let emitted = emit(&kernel, Arch::Sm90a, SIDE)?;
    assert!(has_subject(&emitted, "the load by TMA") && !has_subject(&emitted, "the load by cp.async"));
    assert_eq!(body(&emitted).matches("bf16 zeros[8]").count(), 1);
    Ok(())
}

/// Two loops of two products each. The first has `first_steps`, and the second as many as the row of the tile.
fn chain(
    first_steps: fn(Index) -> Index,
    prepare_queries: fn(Mat<bf16, 128, 64>) -> Mat<bf16, 128, 64>,
) -> Result<Kernel<Unary<128, 64>>, Error> {
    Kernel::new(move |y: Out<bf16, 128, 64>, x: In<bf16>| {
        let [i, j, _] = y.position();
        let queries = prepare_queries(x.tiles::<128, 64>(0).load_at(i * 128, 0));
        let step = |sums: Mat<f32, 128, 64>, k: Index| {
            let scores = queries.dot(x.tiles::<32, 64>(0).load_at(k * 32, 0).t());
            scores.exp2().cast::<bf16>().mma(x.tiles::<32, 64>(0).load_at(k * 32, j * 64), sums * scores.row_max())
        };
        let sums = range(0, first_steps(j)).fold(Mat::zeros(), step);
        y.store(range(0, i).fold(sums, step).cast());
    })
}

#[test]
fn loops_of_two_products_are_rotated_and_hand_on_the_last() -> Result<(), Error> {
    let products = |emitted: &Emitted| body(emitted).matches("wgmma_commit()").count();
    let kernel = chain(|steps| steps, |queries| queries)?;
    let emitted = emit(&kernel, Arch::Sm90a, SIDE)?;
    assert_eq!((emitted.schedule.rotated, emitted.schedule.order), (Some(true), Some(TileOrder::Folded)));
    assert_eq!(body(&emitted).matches("wgmma_wait<1>()").count(), 2);
    assert_eq!((products(&emitted), emitted.exchanges), (5, 0));

    // A loop that is known to run has its first iteration before it, with no second product.
    assert_eq!(products(&emit(&chain(|steps| steps.max(1), |queries| queries)?, Arch::Sm90a, SIDE)?), 6);

    let plain = emit(&kernel.with_schedule(Schedule::new().rotated(false)), Arch::Sm90a, SIDE)?;
    assert_eq!(products(&plain), 4);
    assert!(!body(&plain).contains("wgmma_wait<1>()"));
    assert_eq!(emit(&kernel, Arch::Sm80, SIDE)?.schedule.rotated, None);
    Ok(())
}

#[test]
fn nested_rotations_do_not_double_the_source_at_each_level() -> Result<(), Error> {
    fn nested(x: In<bf16>, sums: Mat<f32, 64, 64>, depth: usize) -> Mat<f32, 64, 64> {
        range(0, 2).fold(sums, |sums, k| {
            let load = || x.tiles::<64, 64>(0).load_at(k * 64, 0);
            let weights = load().dot(load().t()).cast::<bf16>();
            let sums = if depth > 1 { nested(x, sums, depth - 1) } else { sums };
            weights.mma(load(), sums)
        })
    }
    const DEPTH: usize = 5;
    let kernel = Kernel::new(|y: Out<bf16, 64, 64>, x: In<bf16>| y.store(nested(x, Mat::zeros(), DEPTH).cast()))?;
    let emitted = emit(&kernel.with_schedule(Schedule::new().rotated(true)), Arch::Sm90a, SIDE)?;
    // Each loop has two products and one after it. The innermost also has one before it.
    assert_eq!(body(&emitted).matches("wgmma_commit()").count(), 3 * DEPTH + 1);
    Ok(())
}

#[test]
fn a_carried_tile_keeps_its_shared_layout_when_a_loop_is_rotated() -> Result<(), Error> {
    let kernel = Kernel::new(|y: Out<bf16, 64, 64>, x: In<bf16>| {
        let load = |k: Index| x.tiles::<64, 64>(0).load_at(k * 64, 0);
        let sums = range(0, 3).fold(Mat::zeros(), |sums, k| load(k).dot(load(k).t()).cast::<bf16>().mma(load(k), sums));
        let squared = range(0, 2).fold(sums, |sums, _| sums * sums);
        y.store((squared.shared_as(layout!((64, 64):(65, 1))).t() + sums).cast());
    })?;
    for is_rotated in [false, true] {
        let emitted = emit(&kernel.with_schedule(Schedule::new().rotated(is_rotated)), Arch::Sm90a, SIDE)?;
        assert_eq!(emitted.schedule.rotated, Some(is_rotated));
        assert!(emitted.layouts.iter().any(|note| note.layout.to_string().contains("65")), "rotated: {is_rotated}");
    }
    Ok(())
}

#[test]
fn each_choice_of_a_schedule_shows_in_the_source() -> Result<(), Error> {
    let kernel = chain(|steps| steps, |queries| queries)?;
    let has = |schedule: Schedule, text: &str| {
        emit(&kernel.with_schedule(schedule), Arch::Sm90a, SIDE).map(|emitted| body(&emitted).contains(text))
    };
    for (schedule, text) in
        [(Schedule::new().lazy_scaling(true), "in_any_lane("), (Schedule::new().producer(false), "copy_async<16>(")]
    {
        assert!(has(schedule, text)? && !has(Schedule::new(), text)?, "{schedule}");
    }
    assert!(has(Schedule::new().producer(false), "tma_load(")?);
    Ok(())
}

#[test]
fn lazy_scaling_takes_its_factors_on_either_side() -> Result<(), Error> {
    let kernel = Kernel::new(|y: Out<bf16, 64, 64>, x: In<bf16>| {
        let factors = |k: Index| x.tiles::<64, 64>(0).load_at(k * 64, 0).cast::<f32>().row_max();
        let ones = Mat::<f32, 64, 64>::splat(1.0);
        let (left, right) = range(0, 4).fold((ones, ones), |(left, right), k| (factors(k) * left, right * factors(k)));
        y.store((left + right).cast());
    })?;
    let emitted = emit(&kernel.with_schedule(Schedule::new().lazy_scaling(true)), Arch::Sm80, SIDE)?;
    assert_eq!(body(&emitted).matches("in_any_lane(").count(), 2);
    Ok(())
}

/// ptxas 13.0 would overwrite its registers in the first iteration. Only a GPU shows that, in the cases `chain15` and `chain37`.
#[test]
fn an_a_that_is_computed_before_its_loop_is_copied_in_each_iteration() -> Result<(), Error> {
    let copies =
        |kernel| emit(&kernel, Arch::Sm90a, SIDE).map(|emitted| body(&emitted).matches("unforeseen_zero()").count());
    assert_eq!(copies(chain(|steps| steps, |queries| queries * 2.0)?)?, 2);
    assert_eq!(copies(chain(|steps| steps, |queries| queries)?)?, 0);
    Ok(())
}

#[test]
fn a_producer_carries_the_index_of_its_loads() -> Result<(), Error> {
    let kernel = Kernel::new(|y: Out<bf16, 64, 64>, x: In<bf16>| {
        let tiles = x.tiles::<64, 64>(0);
        let (sums, _) = range(0, 4).fold((Mat::zeros(), Index::splat(64)), |(sums, column), _| {
            (tiles.load_at(0, column).mma(tiles.load_at(64, column).t(), sums), column * 2)
        });
        y.store(sums.cast());
    })?;
    let emitted = emit(&kernel, Arch::Sm90a, SIDE)?;
    assert!(has_subject(&emitted, "the load by TMA") && !has_subject(&emitted, "the load by cp.async"));
    Ok(())
}

/// ptxas would fuse the producer's division with its addition, and not the consumers', who also scale by the quotient.
#[test]
fn a_producer_rounds_the_bounds_of_its_loops_as_the_consumers_do() -> Result<(), Error> {
    let kernel = Kernel::new(|y: Out<bf16, 64, 64>, x: In<bf16>| {
        let tiles = x.tiles::<64, 64>(0);
        let share = x.rows().cast::<f32>() / x.columns().cast::<f32>();
        let steps = range((share - 0.5).cast::<i32>(), (share + 0.5).cast::<i32>());
        let sums = steps.fold(Mat::zeros(), |sums, k| tiles.load_at(0, k * 64).mma(tiles.load_at(k * 64, 0), sums));
        y.store((sums * share).cast());
    })?;
    assert_eq!(body(&emit(&kernel, Arch::Sm90a, SIDE)?).matches("rounded_sum(").count(), 4);
    Ok(())
}

#[test]
fn three_warpgroups_take_a_wide_tile_in_narrower_instructions() -> Result<(), Error> {
    assert!(emit(&Kernel::new(gram::<192, 256>)?, Arch::Sm90a, SIDE)?.source.contains("m64n128k16"));
    let refusal = emit(&Kernel::new(gram::<256, 256>)?, Arch::Sm90a, SIDE).unwrap_err().to_string();
    assert!(refusal.contains("needs 286 registers in each thread, but its schedule leaves 232"), "{refusal}");
    Ok(())
}

#[test]
fn scores_become_the_next_a_without_leaving_their_registers() -> Result<(), Error> {
    fn two_products(y: Out<bf16, 128, 64>, x: In<bf16>) {
        let [i, j, _] = y.position();
        let scores = x.tiles::<128, 64>(0).load_at(i * 128, 0).dot(x.tiles::<64, 64>(0).load_at(0, 0).t());
        let weights = (scores - scores.row_max()).exp2();
        y.store((weights.cast::<bf16>().dot(x.tiles::<64, 64>(0).load_at(0, j * 64)) / weights.row_sum()).cast());
    }
    for arch in [Arch::Sm80, Arch::Sm90a] {
        assert_eq!(emit(&Kernel::new(two_products)?, arch, SIDE)?.exchanges, 0, "{arch:?}");
    }
    Ok(())
}

#[test]
fn a_transpose_takes_one_exchange_and_moves_whole_vectors() -> Result<(), Error> {
    let kernel = Kernel::new(|y: Out<bf16, 64, 64>, x: In<bf16>| {
        let [i, j, _] = y.position();
        y.store(x.tiles::<64, 64>(0).load(j, i).t());
    })?;
    let emitted = emit(&kernel, Arch::Sm80, SIDE)?;
    assert_eq!(emitted.exchanges, 1);
    assert!(body(&emitted).contains("load_elements<8>(loaded") && body(&emitted).contains("store_elements<8>(out1"));
    Ok(())
}

#[test]
fn a_row_in_one_warp_is_reduced_without_shared_memory() -> Result<(), Error> {
    let kernel = Kernel::new(|y: Out<bf16, 4, SIDE>, x: In<bf16>| y.store(x.tile_under(y).row_max()))?;
    let emitted = emit(&kernel, Arch::Sm80, SIDE)?;
    assert_eq!(body(&emitted).matches("shuffle_across").count(), 5);
    assert!(!body(&emitted).contains("shared_at"));
    Ok(())
}

#[test]
fn the_users_layouts_are_followed_and_their_conflicts_reported() -> Result<(), Error> {
    let held = layout!(((16, 8), (4, 8)):((256, 1), (64, 8)));
    let kernel = Kernel::new(|y: Out<bf16, 64, 64>, x: In<bf16>| {
        let x = x.tile_under(y).shared_as(layout!((64, 64):(64, 1)));
        y.store(x.mma_by(layout!((2, 2):(2, 1)), x, Mat::zeros()).held_as(held).cast());
    })?;
    let emitted = emit(&kernel, Arch::Sm90a, SIDE)?;
    let layout_of = |start: &str| &emitted.layouts.iter().find(|note| note.subject.starts_with(start)).unwrap().layout;
    assert_eq!(*layout_of("the store"), held.to_dyn());
    assert_eq!(layout_of("the load by").to_string(), "(64,64):(64,1)");
    // The second warp is to the right of the first.
    assert_eq!(layout_of("the product by mma.sync").at((32, 0))?, 32 * 64);
    let [conflict] = &emitted.bank_conflicts[..] else { panic!("{:?}", emitted.bank_conflicts) };
    assert!(conflict.contains("8-way") && conflict.contains("help: use Sw<3,3,3>"), "{conflict}");
    Ok(())
}

#[test]
fn static_integers_are_constants_and_the_others_parameters() -> Result<(), Error> {
    let kernel = Kernel::new(|y: Out<bf16, 8, 64>, x: In<bf16>| y.store(x.tile_under(y)))?;
    let (mut y, x, rows) = (zeros(), zeros(), 40);
    let arguments = (ViewMut::new(&mut y, matrix(rows, 72, 80))?, View::new(&x, layout!(({rows}, 72):(136, 1)))?);
    let emitted = kernel.emit(Arch::Sm80, arguments)?;
    let text = body(&emitted);
    assert!(text.contains("u32 in2_rows") && text.contains("* 136") && text.contains("< 72"));
    assert!(!text.contains("in2_columns") && text.contains("u64 out1_rows_stride0"));
    Ok(())
}

#[test]
fn the_source_names_the_users_lines() -> Result<(), Error> {
    let line = line!() + 1;
    let kernel = Kernel::new(|y: Out<bf16, 8, 64>, x: In<bf16>| y.store(x.tile_under(y)))?;
    assert!(body(&emit(&kernel, Arch::Sm80, SIDE)?).contains(&format!("// {}:{line}\n", file!())));
    Ok(())
}

#[test]
fn a_name_in_any_script_gives_an_identifier() -> Result<(), Error> {
    fn größe(y: Out<bf16, 8, 64>, x: In<bf16>) {
        y.store(x.tile_under(y));
    }
    assert!(body(&emit(&Kernel::new(größe)?, Arch::Sm80, SIDE)?).contains(" gr__e_kernel("));
    Ok(())
}

#[test]
fn what_a_gpu_cannot_do_is_refused_with_a_remedy() -> Result<(), Error> {
    let kernel = Kernel::new(gram::<128, 256>)?;
    for (schedule, reason) in [
        (Schedule::new().stages(5), "bytes of shared memory"),
        (Schedule::new().stages(129), "1 to 128 stages"),
        (Schedule::new().blocks_per_multiprocessor(2), "registers in each thread"),
        (Schedule::new().warps(1), "each thread would hold 1024"),
        (Schedule::new().warps(32).producer(true), "no room for a producer"),
        (Schedule::new().order(TileOrder::Bands(0)), "a band has"),
    ] {
        let refusal = emit(&kernel.with_schedule(schedule), Arch::Sm90a, SIDE).unwrap_err();
        assert!(matches!(&refusal, Error::Unsupported(message) if message.contains(reason)), "{refusal}");
    }
    Ok(())
}
