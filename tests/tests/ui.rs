//! Mistakes that must not compile. Each file in `ui/` holds one, and `ui/fixed/twins.rs` corrects it.
//!
//! Those named `build_*` are found when code is generated. The compiler then adds a note that names the types.
//! Those named `unsound_*` are attempts to get a value that nothing has checked.

use std::fs;

#[test]
fn mistakes_are_refused_and_their_twins_run() {
    layout_tests::probe::unoptimise_trybuild(env!("CARGO_TARGET_TMPDIR").as_ref()).unwrap();
    let cases = trybuild::TestCases::new();
    // A passing case also makes trybuild build the others instead of only checking them.
    cases.pass("tests/ui/fixed/twins.rs");
    cases.compile_fail("tests/ui/*.rs");
}

#[test]
fn each_mistake_gives_one_readable_error_on_its_own_line() {
    let twins = fs::read_to_string("tests/ui/fixed/twins.rs").unwrap();
    let paths = fs::read_dir("tests/ui").unwrap().map(|entry| entry.unwrap().path());
    for path in paths.filter(|path| path.extension().is_some_and(|extension| extension == "rs")) {
        let (name, output) =
            (path.file_stem().unwrap().to_str().unwrap(), fs::read_to_string(path.with_extension("stderr")).unwrap());
        let errors: Vec<_> = output.lines().filter(|line| line.starts_with("error")).collect();
        assert!(errors.len() == 1 && !errors[0].contains("UInt"), "{name}: {errors:?}");
        assert!(name.starts_with("build_") || !output.contains("UInt"), "{name} shows a typenum nest");
        assert!(!output.contains("macro"), "{name} shows one of our macros");
        assert!(output.contains(&format!("--> tests/ui/{name}.rs:")), "{name} does not point at the user's line");
        assert!(twins.contains(&format!("    {name}();")), "{name} has no corrected twin");
    }
}
