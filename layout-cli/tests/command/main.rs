//! The layout tools, run as a user runs them.

mod banks;
mod eval;
mod owner;
mod shared;
mod show;

use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::Value as Json;

const TILED_MMA: &str = include_str!("../../../layout-core/tests/data/tiled_mma.txt");
const LDMATRIX_COPY: &str = include_str!("../../../layout-core/tests/data/ldmatrix_copy.txt");

fn command(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_layout"));
    command.args(arguments).env_remove("NO_COLOR").env_remove("CLICOLOR_FORCE").env_remove("COLUMNS");
    command
}

/// The exit code, standard output and standard error.
fn layout(arguments: &[&str], input: &[u8]) -> (i32, String, String) {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(input).unwrap();
    let output = command(arguments).stdin(file.reopen().unwrap()).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}

/// The output of a command that must succeed.
#[track_caller]
fn output(arguments: &[&str]) -> String {
    let (code, output, errors) = layout(arguments, b"");
    assert_eq!((code, errors.as_str()), (0, ""), "{arguments:?}");
    output
}

#[track_caller]
fn json(arguments: &[&str]) -> Json {
    serde_json::from_str(&output(arguments)).unwrap()
}

/// Checks that a command prints nothing, and is refused with a message that holds `reason`.
#[track_caller]
fn assert_refused(arguments: &[&str], reason: &str) {
    let (code, output, errors) = layout(arguments, b"");
    assert!(code == 1 && output.is_empty() && errors.contains(reason), "{arguments:?}: {code} {output}{errors}");
}

fn rows(corpus: &str) -> impl Iterator<Item = (&str, &str)> {
    corpus.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.split_once('\t'))
}

fn tensors_and_atoms() -> impl Iterator<Item = (&'static str, &'static str)> {
    let [tensors, atoms] =
        [include_str!("../../../tests/conformance/tensors.tsv"), include_str!("../../../tests/conformance/atoms.tsv")];
    rows(tensors).chain(rows(atoms))
}

/// `TRYCMD=overwrite` rewrites the pages' output.
#[test]
#[cfg_attr(not(feature = "gemm"), ignore = "the manual shows `layout emit`, which needs the feature gemm")]
fn the_manual_shows_what_the_command_prints() {
    let cases = trycmd::TestCases::new();
    cases
        .env("NO_COLOR", "1")
        .case("../docs/command.md")
        .case("../docs/questions.md")
        .case("../docs/pasted.md")
        .case("../docs/tma.md");
}

#[test]
fn options_may_be_spelt_as_other_tools_spell_them() {
    for (subcommand, usual, other) in [
        ("show", "--format json", "--json"),
        ("show", "--rows 1..3 --tile 2,4", "--rows 1:3 --tile 2×4"),
        ("banks", "--element bf16", "--dtype torch.bfloat16"),
        ("banks", "--element 8", "--element float8_e4m3fn"),
        ("banks", "--element 64", "--element np.int64"),
    ] {
        let [usual, other] = [usual, other].map(|options| {
            output(&[subcommand, "(32,8):(8,1)"].into_iter().chain(options.split(' ')).collect::<Vec<_>>())
        });
        assert_eq!(usual, other);
    }
    assert_refused(&["show", "(32,8):(8,1)", "--tile", "0,2"], "a tile of 0 x 2 is empty");
}

#[test]
fn each_subcommand_has_an_example_that_works() {
    for subcommand in ["help", "eval", "show", "explain", "owner", "banks"] {
        let help = if subcommand == "help" { output(&["--help"]) } else { output(&[subcommand, "--help"]) };
        let examples: Vec<_> = help.lines().filter_map(|line| line.strip_prefix("  layout ")).collect();
        assert!(!examples.is_empty(), "{subcommand}");
        for example in examples {
            let words = shlex::split(example).unwrap();
            let arguments: Vec<_> =
                words.iter().map(String::as_str).take_while(|word| !["<", ">"].contains(word)).collect();
            let (code, output, errors) = layout(&arguments, LDMATRIX_COPY.as_bytes());
            assert!(code == 0 || output.contains("goes wrong"), "{example}: {errors}");
        }
    }
}

#[test]
fn every_kind_of_result_and_of_refusal_is_explained() {
    let lawful =
        rows(include_str!("../../../tests/conformance/algebra.tsv")).step_by(11).chain(tensors_and_atoms().step_by(5));
    for (expression, _) in lawful.filter(|(expression, _)| !expression.starts_with("values")) {
        let (text, result) = (output(&["explain", expression]), layout_core::eval(expression).unwrap().to_string());
        assert!(text.contains(&result) && !text.contains("is refused"), "{text}");
    }
    for (expression, _) in rows(include_str!("../../../tests/conformance/cute_disagrees.tsv")) {
        let Err(error) = layout_core::eval(expression) else { continue };
        let (code, text, errors) = layout(&["explain", expression], b"");
        assert!(code == 1 && errors.contains(error.to_string().lines().next().unwrap()), "{expression}: {errors}");
        assert!(!errors.contains("; index") || text.contains("goes wrong"), "{text}{errors}");
    }
}

#[test]
fn the_largest_extents_are_explained_without_overflow() {
    for template in ["tile_to_shape(7:1, MAX)", "partition_A(make_tiled_mma(UniversalFMA, (7,1,1)), 0, (MAX,1):(0,0))"]
    {
        assert!(output(&["explain", &template.replace("MAX", &i64::MAX.to_string())]).contains("1317624576693539401"));
    }
}

#[test]
fn misuse_exits_with_2() {
    for arguments in [
        &[][..],
        &["shw"],
        &["show", "4:1", "--format", "png"],
        &["show", "4:1", "--rows", "5..2"],
        &["owner", "4:1", "--thread", "1", "--element", "1"],
        &["owner", "4:1", "--element", "-1,x"],
        &["banks", "32:1", "--bytes", "12"],
        &["banks", "32:1", "--element", "f24"],
        &["banks", "32:1", "--bytes", "4,8"],
        &["completions", "dos"],
    ] {
        let (code, output, errors) = layout(arguments, b"");
        assert!(code == 2 && output.is_empty() && !errors.is_empty(), "{arguments:?}");
    }
}

#[test]
fn completions_know_the_options() {
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        let script = output(&["completions", shell]);
        assert!(script.contains("banks") && script.contains("instruction"), "{shell}");
    }
}

#[test]
fn a_closed_pipe_is_quiet() {
    for arguments in [
        &["eval", "values(100000:1)"][..],
        &["show", "(64,64):(1,64)"],
        &["show", "(64,64):(1,64)", "--format", "svg"],
        &["show", "(64,64):(1,64)", "--format", "json"],
        &["explain", "4:1"],
        &["owner", "SM80_8x8x4_F64F64F64F64_TN", "--thread", "1"],
        &["banks", "32:2"],
        &["completions", "zsh"],
        &["--help"],
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = command(arguments).stdout(writer).stderr(Stdio::piped()).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{arguments:?}");
    }
}
