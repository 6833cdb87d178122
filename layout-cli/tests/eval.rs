//! `layout eval`, run as a user runs it.

use std::io::Write;
use std::process::{Command, Stdio};

/// The exit code, standard output and standard error.
fn eval(arguments: &[&str], input: &[u8]) -> (i32, String, String) {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(input).unwrap();
    let output = Command::new(env!("CARGO_BIN_EXE_layout"))
        .arg("eval")
        .args(arguments)
        .stdin(file.reopen().unwrap())
        .output()
        .unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8(output.stdout).unwrap(),
        String::from_utf8(output.stderr).unwrap(),
    )
}

#[test]
fn the_corpus_comes_out_as_cute_prints_it() {
    let corpus = include_str!("../../tests/conformance/algebra.tsv");
    let (expressions, expected): (Vec<_>, Vec<_>) = corpus.lines().filter_map(|line| line.split_once('\t')).unzip();
    let (code, printed, _) = eval(&["--cute"], expressions.join("\n").as_bytes());
    assert_eq!((code, printed.lines().count()), (0, expected.len()));
    for ((found, wanted), expression) in printed.lines().zip(expected).zip(expressions) {
        assert_eq!(found, wanted, "{expression}");
    }
}

#[test]
fn one_expression_prints_plain_numbers() {
    assert_eq!(eval(&["coalesce((_2,4):(1,_2))"], b""), (0, "8:1\n".into(), String::new()));
    assert_eq!(eval(&["-4"], b"").1, "-4\n");
}

#[test]
fn a_refusal_underlines_the_guilty_text() {
    let expected = "error: cannot compose (4,6):(6,1) with 4:3: steps of 3 cross the extent 4 unevenly; index 2 of 4:3 must give 13, not 1
  composition((4,6):(6,1), 4:3)
                             ^
help: use a stride that divides 4 or is a multiple of it
";
    assert_eq!(eval(&["composition((4,6):(6,1),\u{a0}4:3)"], b""), (1, String::new(), expected.into()));
}

#[test]
fn each_line_in_gives_one_line_out() {
    let input = [&b"size(4:1)\r\n\n# a note\nsise(4:1)\n\xff\n"[..], &[b'('; 500_000], b"\nrank((2,3))"].concat();
    let (code, printed, _) = eval(&[], &input);
    let lines: Vec<_> = printed.lines().collect();
    assert_eq!((code, &lines[..3], &lines[6..]), (1, &["4", "", ""][..], &["2"][..]));
    assert_eq!(lines[3], "error: unknown name `sise` (column 1); help: the nearest is `size`");
    assert!(lines[4].contains("U+FFFD") && lines[5].contains("the limit"), "{printed}");
}

#[test]
fn files_that_windows_saved_read_the_same() {
    let text = "\u{feff}size(4:1)\r\ncosize(4:2)\r\n";
    let utf16: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!([eval(&[], text.as_bytes()).1, eval(&[], &utf16).1], ["4\n7\n"; 2]);
}

#[test]
fn a_closed_pipe_is_quiet() {
    let mut command = Command::new(env!("CARGO_BIN_EXE_layout"));
    let mut child =
        command.args(["eval", "values(100000:1)"]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty());
}
