//! What the compiler prints for a mistake that the types show: one error, on one screen, that ends at the user's line.
//!
//! `mistakes.rs` makes one mistake for each way into the library, and is built as a crate of a user's.

use layout_tests::probe;

const MISTAKES: &str = include_str!("mistakes.rs");
const SCREEN: usize = 20;

/// The compiler's errors, without its closing summary.
fn errors(profile: &str) -> Vec<String> {
    let folder = probe::write_with_gemm(
        env!("CARGO_TARGET_TMPDIR").as_ref(),
        &format!("mistakes_{profile}"),
        "layout_types",
        MISTAKES,
    );
    let output =
        probe::cargo(&folder.unwrap()).args(["build", "--color=never", "--profile", profile]).output().unwrap();
    let text = format!("\n{}", String::from_utf8(output.stderr).unwrap());
    let errors = text.split("\nerror").skip(1).filter(|error| !error.starts_with(": could not compile"));
    errors.map(|error| error.split("\nFor more information").next().unwrap().trim_end().to_owned()).collect()
}

fn check(profile: &str) {
    let mut errors = errors(profile);
    let mut faults = Vec::new();
    let mistakes = MISTAKES.lines().zip(1..).filter_map(|(line, number)| Some((line.split_once(" //~ ")?, number)));
    for ((code, words), number) in mistakes {
        let place = format!("--> src/lib.rs:{number}:");
        let own: Vec<_> = errors.extract_if(.., |error| error.contains(&place)).collect();
        let is_good = |error: &String| {
            let message = error.split("\n\n").next().unwrap();
            let is_helpful = message.contains(words) && message.contains("help: ") && !message.contains("UInt");
            is_helpful
                && error.lines().count() <= SCREEN
                && !error.contains("layout-types/")
                && !error.contains("macro")
        };
        if !matches!(&own[..], [error] if is_good(error)) {
            faults.push(format!(
                "{code}\nshould give one short error that says `{words}`, but gave:\n{}",
                own.join("\n")
            ));
        }
    }
    faults.extend(errors.iter().map(|error| format!("this error names no mistake's line:\n{error}")));
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
}

#[test]
fn in_a_debug_build() {
    check("dev");
}

#[test]
fn in_a_release_build() {
    check("release");
}
