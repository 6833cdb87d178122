//! Writes each line of the conformance corpus as a call of the typed API.

#[path = "src/rust_call.rs"]
mod rust_call;
#[path = "src/tensor_call.rs"]
mod tensor_call;

use std::fmt::Write;
use std::{env, fs, path::Path};

/// Cases in one test function. The compiler's time grows faster than a function's length.
const CASES_PER_TEST: usize = 10;

/// The function of `src/opaque.rs` that hides the type of `layout!(notation)`, if one does.
fn hider(notation: &str) -> Option<&'static str> {
    match notation.chars().next()? {
        // A tiler, or a call.
        '<' | 'a'..='z' => None,
        _ if notation.contains(':') || notation.starts_with("Layout_") => Some("layout"),
        _ if notation.contains("Copy") || notation.contains("_LDSM_") => Some("copy_atom"),
        _ if notation.starts_with("SM") || notation.starts_with("UniversalFMA") => Some("mma_atom"),
        _ => None,
    }
}

/// Hides the type of each layout and atom that `call` writes with `layout!`.
fn with_opaque_operands(call: &str) -> String {
    let mut pieces = call.split("layout!(");
    let mut code = pieces.next().unwrap().to_owned();
    for piece in pieces {
        let mut depth = 1;
        let is_closing = |character| {
            depth += i32::from(character == '(') - i32::from(character == ')');
            depth == 0
        };
        let (notation, rest) = piece.split_once(is_closing).unwrap();
        code += &match hider(notation) {
            Some(function) => format!("opaque::{function}(layout!({notation})){rest}"),
            None => format!("layout!({notation}){rest}"),
        };
    }
    code
}

fn main() {
    println!("cargo::rerun-if-changed=conformance");
    for file in ["algebra", "mixed", "errors", "cute_disagrees", "tensors", "atoms", "matrix"] {
        let refusable = matches!(file, "errors" | "cute_disagrees");
        let corpus = fs::read_to_string(format!("conformance/{file}.tsv")).unwrap();
        let cases: Vec<_> = corpus.lines().zip(1..).filter(|(line, _)| !line.starts_with('#')).collect();
        let mut code = String::new();
        for group in cases.chunks(CASES_PER_TEST) {
            writeln!(code, "#[test]\nfn {file}_from_line_{}() {{", group[0].1).unwrap();
            for (line, _) in group {
                let [expression, expected, ..] = line.split('\t').collect::<Vec<_>>()[..] else { panic!("{line}") };
                // A malformed literal is the macro's to refuse, which `tests/ui` covers.
                if refusable && (line.ends_with("bit fields overlap") || rust_call::has_malformed_layout(expression)) {
                    continue;
                }
                let call = match file {
                    "tensors" | "atoms" => tensor_call::translate(expression),
                    "matrix" => tensor_call::translate_matrix(expression),
                    _ => rust_call::translate(expression, refusable),
                };
                // Only the types of its operands show that `apply` gives a tensor, and not an element.
                let call = if expression.starts_with("values(apply(") { call } else { with_opaque_operands(&call) };
                let check = if refusable {
                    format!("refusable({expression:?}")
                } else {
                    format!("conforms({expression:?}, {expected:?}")
                };
                writeln!(code, "    {check}, {call});").unwrap();
            }
            writeln!(code, "}}").unwrap();
        }
        fs::write(Path::new(&env::var("OUT_DIR").unwrap()).join(format!("{file}.rs")), code).unwrap();
    }
}
