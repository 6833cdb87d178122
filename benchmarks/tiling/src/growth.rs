//! Work that must take time in proportion to its size: building a fragment, listing values, and searching for remedies.

use std::fs;
use std::hint::black_box;
use std::path::Path;
use std::time::Instant;

use anyhow::{Result, ensure};
use layout_benchmarks::{cpu_seconds, interleave};
use layout_tests::probe;
use layout_types::access::{Access, Pattern, find_padding, find_swizzle};
use layout_types::{DynLayout, eval};

const ROUNDS: usize = 5;

fn seconds(work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let start = Instant::now();
    work()?;
    Ok(start.elapsed().as_secs_f64())
}

/// Runs some work beside its baseline, and prints a row. Each contestant returns its seconds.
fn race(names: [&str; 2], contestants: [&dyn Fn() -> Result<f64>; 2]) -> Result<()> {
    let times = interleave(2, ROUNDS, |which| contestants[which]())?;
    let [work, baseline] = &times[..] else { unreachable!() };
    let [name, baseline_name] = names;
    let ratio = baseline.speed_over(work);
    println!("| {name} | {:.3} | {baseline_name} | {:.3} | {ratio:.2} |", work.median(), baseline.median());
    Ok(())
}

/// Builds a library with this source again, optimised, and returns the CPU seconds. The first call also builds its
/// dependencies.
fn build(name: &str, source: &str) -> Result<f64> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../target/probes").join(name);
    if folder.join("Cargo.lock").exists() {
        fs::write(folder.join("src/lib.rs"), source)?;
    } else {
        probe::write(&folder.join("../.."), name, "layout_types", source)?;
    }
    cpu_seconds(probe::cargo(&folder).args(["build", "--release"]))
}

fn fragment() -> Result<()> {
    let function = |elements: &str| {
        format!(
            "#[allow(unused_imports)] use layout_types::prelude::*;\npub fn run(work: fn(&mut [f32])) {{ work({elements}) }}\n"
        )
    };
    let fragment = function("Fragment::new(layout!((128, 128):(1, 128)), 0f32).clone().as_mut_slice()");
    let array = function("[0f32; 128 * 128].clone().as_mut_slice()");
    race(
        ["An optimised build of a 128x128 `Fragment`", "an array"],
        [&|| build("fragment", &fragment), &|| build("array", &array)],
    )
}

/// Per integer printed, coordinates should cost what offsets do.
fn values() -> Result<()> {
    const EXTENTS: usize = 20;
    let shape = format!("({})", ["2"; EXTENTS].join(","));
    let coordinates = || {
        let text = eval(&format!("values(make_identity_tensor({shape}))"))?.to_string();
        ensure!(text.ends_with(&format!("({}))", ["1"; EXTENTS].join(","))), "the last coordinate is wrong");
        Ok(())
    };
    let offsets = || {
        for _ in 0..EXTENTS {
            ensure!(eval(&format!("values(make_layout({shape}))"))?.to_string().ends_with(",1048575)"));
        }
        Ok(())
    };
    race(
        ["`values` of an identity tensor with twenty extents of 2", "as many offsets"],
        [&|| seconds(coordinates), &|| seconds(offsets)],
    )
}

/// What `layout banks` does: count each access, and search for a swizzle and a padding that suit them all.
fn banks() -> Result<()> {
    let tile: DynLayout = "(1024,1024):(1024,1)".parse()?;
    let remedies = |accesses: &[&str]| {
        let pattern = |text: &&str| Pattern::in_tile(Access::load(32, 4), &tile, &text.parse()?);
        let patterns = accesses.iter().map(pattern).collect::<Result<Vec<_>, _>>()?;
        ensure!(black_box(find_swizzle(&patterns)?).is_some() && black_box(find_padding(&patterns)?).is_some());
        Ok(())
    };
    let (along_rows, along_columns) = ("(1024,1024):(1024,1)", "(1024,1024):(1,1024)");
    race(
        ["Bank conflicts and remedies for two 1024x1024 accesses", "one access"],
        [&|| seconds(|| remedies(&[along_rows, along_columns])), &|| seconds(|| remedies(&[along_columns]))],
    )
}

pub fn all() -> Result<()> {
    println!("| Work | Seconds | Against | Seconds | Ratio of times |\n|---|---|---|---|---|");
    values()?;
    banks()?;
    fragment()
}
