//! Fits the cost model's constants to timings, so that its first choice loses as little as it can. It needs no GPU:
//!
//! ```sh
//! cargo test --release -p layout-gemm --features cuda --lib -- --ignored --nocapture refit_the_cost_model
//! ```
//!
//! A choice's *regret* is the logarithm of its time over that of the fastest choice that was timed for its product.

mod report;
mod search;
mod timings;

use std::fmt::Write;
use std::{fs, thread};

use self::report::{Summary, print_details};
use self::search::fit;
use self::timings::Product;
use super::constants::Constants;
use super::fitted::FITTED;

/// What `benchmarks/run cuda plans` wrote. Several runs may follow one another, but a product's times must all be from one GPU.
const TIMINGS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../benchmarks/timings/h100.csv");
const FITTED_FILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src/cuda/select/fitted.rs");
/// One product in this many is held out of the trial fit.
const HOLD_OUT_EVERY: usize = 4;

/// The text of `fitted.rs`.
fn source(mut constants: Constants) -> String {
    let mut text = "//! The cost model's constants for Hopper. `fit/` writes this file.\n\n\
                    use super::constants::Constants;\n\n\
                    pub(super) const FITTED: Constants = Constants {\n"
        .to_owned();
    for (name, value) in Constants::NAMES.iter().zip(constants.each_mut()) {
        writeln!(text, "    {name}: {value:?},").unwrap();
    }
    text + "};\n"
}

/// A trial fit shows the regret on products that it never saw. The constants that are written come from a fit to all.
#[test]
#[ignore = "rewrites fitted.rs"]
fn refit_the_cost_model() {
    let csv = fs::read_to_string(TIMINGS).unwrap_or_else(|error| panic!("{TIMINGS}: {error}"));
    let products = timings::read(&csv).unwrap_or_else(|error| panic!("{TIMINGS}: {error}"));
    assert!(products.len() >= HOLD_OUT_EVERY, "{} products are too few", products.len());
    let all: Vec<&Product> = products.iter().collect();
    let part = |is_held_out: bool| -> Vec<&Product> {
        let numbered = products.iter().enumerate();
        numbered.filter(|(index, _)| (index % HOLD_OUT_EVERY == 0) == is_held_out).map(|(_, product)| product).collect()
    };
    let (seen, held_out) = (part(false), part(true));
    let (trial, refitted) = thread::scope(|scope| {
        let trial = scope.spawn(|| fit(&seen, FITTED));
        let refitted = fit(&all, FITTED);
        (trial.join().unwrap(), refitted)
    });

    print_details(&all, &refitted);
    println!("\n{}", Summary::HEADS);
    for (name, products, constants) in [
        ("held out, with the old constants", &held_out, &FITTED),
        ("held out, after the trial fit", &held_out, &trial),
        ("seen by the trial fit, after it", &seen, &trial),
        ("all, with the old constants", &all, &FITTED),
        ("all, with the new constants", &all, &refitted),
    ] {
        println!("| {name} | {}", Summary::new(products, constants));
    }
    fs::write(FITTED_FILE, source(refitted)).unwrap();
}

#[test]
fn the_fit_writes_the_constants_as_they_are_kept() {
    assert_eq!(source(FITTED), include_str!("../fitted.rs").replace("\r\n", "\n"));
}

#[test]
fn the_fit_learns_a_gpu_on_which_clusters_are_slow() {
    let truth = Constants { cluster_delay: 20_000.0, ..FITTED };
    let csv = timings::simulated(&[[1536; 3], [2048, 2560, 1024], [2048; 3]], 10, &truth);
    let products = timings::read(&csv).unwrap();
    let products: Vec<&Product> = products.iter().collect();
    let eager = Constants { cluster_delay: 50.0, global_read_loss: 10.0, ..FITTED };
    assert!(Summary::new(&products, &eager).mean_regret > 0.1);
    let fitted = fit(&products, eager);
    assert!(Summary::new(&products, &fitted).mean_regret < 0.01, "{fitted:?}");
    assert_eq!(fitted.narrow_fp8_loss, FITTED.narrow_fp8_loss, "no timing tells of it");
}
