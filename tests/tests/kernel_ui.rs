//! Mistakes in kernels and their launches that must not compile. Each file in `ui/kernels` holds one, and
//! `fixed/twins.rs` there corrects it.
//!
//! `cargo check` finds all but those named `build_*`, which are found when code is generated.

#![cfg(feature = "kernels")]

use std::fs;

const FOLDER: &str = "tests/ui/kernels";
const SCREEN_LINES: usize = 30;

#[test]
fn mistakes_fail_the_build_and_their_twins_run() {
    layout_tests::probe::unoptimise_trybuild(env!("CARGO_TARGET_TMPDIR").as_ref()).unwrap();
    let cases = trybuild::TestCases::new();
    // A passing case also makes trybuild build the others instead of only checking them.
    cases.pass(format!("{FOLDER}/fixed/twins.rs"));
    cases.compile_fail(format!("{FOLDER}/*.rs"));
}

#[test]
fn each_mistake_is_one_error_that_fits_a_screen_and_shows_the_users_line() {
    let twins = fs::read_to_string(format!("{FOLDER}/fixed/twins.rs")).unwrap();
    let paths = fs::read_dir(FOLDER).unwrap().map(|entry| entry.unwrap().path());
    for path in paths.filter(|path| path.extension().is_some_and(|extension| extension == "rs")) {
        let name = path.file_stem().unwrap().to_str().unwrap();
        let output = fs::read_to_string(path.with_extension("stderr")).unwrap();
        let errors: Vec<_> = output.lines().filter(|line| line.starts_with("error")).collect();
        assert!(errors.len() == 1 && !errors[0].contains("UInt") && output.lines().count() <= SCREEN_LINES, "{output}");
        assert!(!output.contains("macro"), "{output}");
        // That is the code of a constant that failed.
        assert_eq!(errors[0].contains("E0080"), name.starts_with("build_"), "{output}");
        let first_place = output.lines().find(|line| line.contains("-->")).unwrap();
        assert!(first_place.contains(&format!("--> {}:", path.display())), "{output}");
        assert!(twins.contains(&format!("fn {name}(")), "{name} has no corrected twin");
    }
}
