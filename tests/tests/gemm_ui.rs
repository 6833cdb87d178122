//! Uses of the CUDA interface that must not compile: plans in `ui/plans`, and in `ui/cuda` the other mistakes and the
//! attempts to get round its checks. `ui/options` has misused scales, gates, groups and custom epilogues, on both targets.
//! `fixed/twins.rs` in each folder corrects the mistakes.
//!
//! The CPU's attempts at undefined behaviour, in `ui/products`, run here too, so that they share this build of `layout-gemm`.

#![cfg(feature = "manual")]

use std::fs;

const FOLDERS: [&str; 3] = ["tests/ui/plans", "tests/ui/cuda", "tests/ui/options"];
const SCREEN_LINES: usize = 20;

#[test]
fn mistakes_fail_the_build_and_their_twins_run() {
    layout_tests::probe::unoptimise_trybuild(env!("CARGO_TARGET_TMPDIR").as_ref()).unwrap();
    let cases = trybuild::TestCases::new();
    for folder in FOLDERS {
        // A passing case also makes trybuild build the others instead of only checking them.
        cases.pass(format!("{folder}/fixed/twins.rs"));
        cases.compile_fail(format!("{folder}/*.rs"));
    }
    cases.compile_fail("tests/ui/products/*.rs");
}

#[test]
fn each_refusal_is_one_error_that_fits_a_screen_and_shows_the_users_line() {
    let paths = FOLDERS.into_iter().flat_map(|folder| fs::read_dir(folder).unwrap()).map(|entry| entry.unwrap().path());
    for path in paths.filter(|path| path.extension().is_some_and(|extension| extension == "rs")) {
        let output = fs::read_to_string(path.with_extension("stderr")).unwrap();
        assert_eq!(output.lines().filter(|line| line.starts_with("error")).count(), 1, "{output}");
        assert!(output.contains(&format!("--> {}:", path.display())), "{output}");
        // The compiler has its own, longer account of an attempt to implement a sealed trait.
        if !output.contains(r#"is a "sealed trait""#) {
            assert!(output.lines().count() <= SCREEN_LINES && !output.contains("macro"), "{output}");
        }
    }
}
