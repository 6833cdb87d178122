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
fn a_window_keeps_wgmma_and_loads_by_threads() -> Result<(), Error> {
    let kernel = Kernel::new(|y: Out<bf16, 64, 64>, x: In<bf16>| {
        let [i, j, _] = y.position();
        let tiles = x.tiles::<64, 64>(0);
        y.store(tiles.window(3, 100).load(i, 0).dot(tiles.load(0, j)).cast());
    })?;
    let emitted = emit(&kernel, Arch::Sm90a, SIDE)?;
    assert!(
        ["the load by cp.async", "the load by TMA", "the product by wgmma"]
            .iter()
            .all(|each| has_subject(&emitted, each))
    );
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
        (Schedule::new().stages(17), "1 to 16 stages"),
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
