//! `layout eval`.

use crate::layout;

fn eval(arguments: &[&str], input: &[u8]) -> (i32, String, String) {
    layout(&[&["eval"], arguments].concat(), input)
}

#[test]
fn the_corpus_comes_out_as_cute_prints_it() {
    let corpus = include_str!("../../../tests/conformance/algebra.tsv");
    let (expressions, expected): (Vec<_>, Vec<_>) = corpus.lines().filter_map(|line| line.split_once('\t')).unzip();
    let (code, printed, _) = eval(&["--cute"], expressions.join("\n").as_bytes());
    assert_eq!((code, printed.lines().count()), (0, expected.len()));
    for ((found, wanted), expression) in printed.lines().zip(expected).zip(expressions) {
        assert_eq!(found, wanted, "{expression}");
    }
}

#[test]
fn tensors_and_atoms_come_out_as_cute_prints_them() {
    let (expressions, expected): (Vec<_>, Vec<_>) = crate::tensors_and_atoms().unzip();
    let (code, printed, _) = eval(&[], expressions.join("\n").as_bytes());
    assert_eq!((code, printed.lines().count()), (0, expected.len()));
    for ((found, wanted), expression) in printed.lines().zip(expected).zip(expressions) {
        if found != wanted.replace('_', "") {
            // CuTe merges no modes of run-time integers, so only the functions can be compared.
            let has_run_time = expression.split(['(', ',']).any(|part| part.starts_with(|c: char| c.is_ascii_digit()));
            let function = |tensor| layout_core::eval(&format!("values({tensor})")).unwrap();
            assert!(has_run_time && function(found) == function(wanted), "{expression}: {found}");
        }
    }
}

#[test]
fn a_dash_reads_all_lines_as_one_expression() {
    let program = b"auto a = Layout<Shape<_4,_6>>{};\r\nauto b = coalesce(a);\r\n";
    assert_eq!(eval(&["-"], program), (0, "24:1\n".into(), String::new()));
    let expected = "error: unknown name `coalese` (line 2, column 10)\n  auto b = coalese(a);\n           ^^^^^^^\nhelp: the nearest is `coalesce`\n";
    assert_eq!(eval(&["-"], b"auto a = 4:1;\r\nauto b = coalese(a);\r\n").2, expected);
    assert!(eval(&["（4，6）：（1，?）"], b"").2.contains("\n  （4，6）：（1，?）\n                 ^\n"));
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
fn a_terminals_colour_codes_are_dropped() {
    assert_eq!([eval(&[], b"\x1b[1;32m4\x1b[0m:1\n").1, eval(&["\x1b[1m4:1"], b"").1], ["4:1\n"; 2]);
}

#[test]
fn files_that_windows_saved_read_the_same() {
    let text = "\u{feff}size(4:1)\r\ncosize(4:2)\r\n";
    let utf16: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!([eval(&[], text.as_bytes()).1, eval(&[], &utf16).1], ["4\n7\n"; 2]);
}

#[test]
fn every_kind_of_line_end_ends_a_line() {
    for end in ["\n", "\r\n", "\r", "\u{2028}"] {
        let input = ["# tiles", "complement(4:2, 24)", "", "size(4:1)", ""].join(end);
        assert_eq!(eval(&[], input.as_bytes()), (0, "\n(2,3):(1,8)\n\n4\n".into(), String::new()), "{end:?}");
        assert!(eval(&["-"], ["a = 4  # rows", "sise(a)"].join(end).as_bytes()).2.contains("(line 2, column 1)"));
    }
}
