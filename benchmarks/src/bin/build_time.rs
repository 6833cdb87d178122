//! The compiler's CPU time: 100 static operations against C++ CuTe, and chains of operations in generic functions.
//!
//! The arguments are the include folders of CUTLASS and of the CUDA headers that it needs.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use layout_benchmarks::{cpu_name, cpu_seconds, interleave};
use layout_tests::probe;
use layout_tests::rust_call::{as_call, split_operands, value};

const CORPUS: &str = include_str!("../../../tests/conformance/algebra.tsv");
const CASES: usize = 100;
const ROUNDS: usize = 3;

/// Compiles a probe's library again, in the debug profile. Its dependencies are built already.
fn rebuild(folder: &Path) -> Result<f64> {
    let source = folder.join("src/lib.rs");
    fs::write(&source, fs::read(&source)?)?;
    cpu_seconds(probe::cargo(folder).args(["build", "--lib"]))
}

/// The C++ type of a literal.
fn cpp_type(text: &str) -> String {
    let items =
        |text: &str| split_operands(&text[1..text.len() - 1]).into_iter().map(cpp_type).collect::<Vec<_>>().join(",");
    match text.split_once(':') {
        _ if text.starts_with('<') => format!("Tile<{}>", items(text)),
        Some((shape, stride)) => format!("Layout<{},{}>", cpp_type(shape), cpp_type(stride)),
        None if text.starts_with('(') => format!("Shape<{}>", items(text)),
        None if text == "_" => "Underscore".into(),
        None => format!("Int<{}>", &text[1..]),
    }
}

/// Evenly spread lines of the corpus that are one operation of the algebra proper, on plain layouts.
fn cases() -> Vec<(&'static str, &'static str)> {
    let is_algebra = |expression: &str| {
        let (name, _, operands) = as_call(expression).unwrap_or_default();
        ["composition", "complement", "coalesce", "inverse", "divide", "product", "tile_to_shape"]
            .iter()
            .any(|kind| name.ends_with(kind))
            && !operands.iter().any(|operand| operand.contains(|c: char| c.is_alphabetic() || c == '@'))
    };
    let all: Vec<_> = CORPUS
        .lines()
        .filter_map(|line| line.split_once('\t'))
        .filter(|(expression, _)| is_algebra(expression))
        .collect();
    (0..CASES).map(|case| all[case * all.len() / CASES]).collect()
}

fn against_cute(scratch: &Path, includes: &[String]) -> Result<()> {
    let (mut rust, mut cpp, mut expected) = (String::new(), String::new(), String::new());
    for (index, (expression, result)) in cases().into_iter().enumerate() {
        let (name, _, operands) = as_call(expression).unwrap_or_default();
        let operands: Vec<_> = operands.into_iter().map(|operand| cpp_type(operand) + "{}").collect();
        rust += &format!("fn case_{index}() {{ println!(\"{{:#}}\", {}); }}\n", value(expression, false));
        cpp += &format!("void case_{index}() {{ print({name}({})); print(\"\\n\"); }}\n", operands.join(", "));
        expected += &format!("{result}\n");
    }
    let calls: String = (0..CASES).map(|index| format!("case_{index}();\n")).collect();
    let folder = probe::write(
        scratch,
        "cases",
        "layout-types",
        &format!("use layout_types::prelude::*;\n{rust}pub fn run() {{\n{calls}}}\n"),
    )?;
    fs::write(folder.join("src/main.rs"), "fn main() { cases::run() }")?;
    fs::write(
        folder.join("cases.cpp"),
        format!("#include <cute/layout.hpp>\nusing namespace cute;\n{cpp}int main() {{\n{calls}}}\n"),
    )?;
    let gxx = |arguments: &[&str]| {
        let mut command = Command::new("g++");
        command
            .current_dir(&folder)
            .args(["-std=c++17", "-g", "cases.cpp"])
            .args(arguments)
            .args(includes.iter().map(|path| format!("-I{path}")));
        cpu_seconds(&mut command)
    };

    gxx(&["-o", "cases"])?;
    ensure!(
        Command::new(folder.join("cases")).output()?.stdout == expected.as_bytes(),
        "C++ CuTe does not print the corpus's results"
    );
    ensure!(
        probe::cargo(&folder).arg("run").output()?.stdout == expected.as_bytes(),
        "we do not print the corpus's results"
    );
    let timings = interleave(2, ROUNDS, |contestant| if contestant == 0 { rebuild(&folder) } else { gxx(&["-c"]) })?;
    println!("| Debug build of {CASES} static operations | rustc | g++ | Ratio |\n|---|---|---|---|");
    println!(
        "| CPU seconds | {:.2} | {:.2} | {:.2} |\n",
        timings[0].median(),
        timings[1].median(),
        timings[0].median() / timings[1].median()
    );
    Ok(())
}

/// Each chain is in a generic function, and is called with a static layout.
fn chains(scratch: &Path) -> Result<()> {
    const LENGTHS: [usize; 5] = [0, 4, 8, 16, 32];
    let forward = [
        "x.logical_divide(layout!(<2, 4>))",
        "x.coalesce_by(layout!((1, 1)))",
        "x.composition(layout!(<_, _>))",
        "x.select::<(U1, U0)>()",
    ];
    let kinds = [
        ("A generic layout", "<L: Layout>(x: L)", "", "(layout!((64, 32):(32, 1)))", forward),
        (
            "Generic leaves",
            "<M: Int, N: Int>()",
            "let x = layout!((type M, type N):(type N, 1));",
            "::<U64, U32>()",
            forward,
        ),
        (
            "A generic tiler",
            "<L: Layout>(x: L)",
            "",
            "(layout!((64, 32):(32, 1)))",
            ["layout!((32, 64):(64, 1)).composition(x)"; 4],
        ),
    ];
    println!(
        "| Operations in a chain | {} |\n|---|---|---|---|---|---|",
        LENGTHS.map(|length| length.to_string()).join(" | ")
    );
    for (kind, (label, signature, start, call, steps)) in kinds.into_iter().enumerate() {
        let write = |length: usize| {
            let body: String = steps.iter().cycle().take(length).map(|step| format!("let x = {step};\n")).collect();
            let source = format!(
                "#![allow(unused)]\nuse layout_types::{{prelude::*, typenum::*}};\n\
                 fn chain{signature} -> usize {{ {start}\n{body} x.size() }}\npub fn run() -> usize {{ chain{call} }}\n"
            );
            probe::write(scratch, &format!("chain_{kind}_{length}"), "layout-types", &source)
        };
        let folders = LENGTHS.into_iter().map(write).collect::<Result<Vec<_>, _>>()?;
        let timings = interleave(folders.len(), ROUNDS, |index| rebuild(&folders[index]))?;
        println!(
            "| {label} | {} |",
            timings.iter().map(|timing| format!("{:.2}", timing.median())).collect::<Vec<_>>().join(" | ")
        );
    }
    Ok(())
}

fn main() -> Result<()> {
    let (includes, scratch) = (std::env::args().skip(1).collect::<Vec<_>>(), tempfile::tempdir()?);
    ensure!(!includes.is_empty(), "give the include folders of CUTLASS and CUDA, or use benchmarks/run");
    println!("{}\n", cpu_name()?);
    against_cute(scratch.path(), &includes)?;
    chains(scratch.path())
}
