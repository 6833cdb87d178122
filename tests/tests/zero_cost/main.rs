//! In release assembly, indexing through a layout takes no more instructions than the arithmetic written by hand.
//! Static loop nests are planned before the optimiser runs.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use layout_tests::probe;

/// The number of instructions under each global label. A function that was merged into another is an alias of it.
fn instruction_counts(assembly: &str) -> BTreeMap<&str, usize> {
    let (mut counts, mut aliases, mut current) = (BTreeMap::new(), Vec::new(), "");
    for line in assembly.lines() {
        let statement = line.trim_start();
        if let Some((alias, target)) = statement
            .trim_start_matches(".set ")
            .split_once([',', '='])
            .filter(|_| statement == line || statement.starts_with(".set "))
        {
            aliases.push((alias.trim().trim_start_matches('_'), target.trim().trim_start_matches('_')));
        } else if let Some(label) = line.strip_suffix(':').filter(|label| !label.starts_with(['.', 'L'])) {
            current = label.trim_start_matches('_');
        } else if statement != line && statement.starts_with(|c: char| c.is_ascii_lowercase()) {
            *counts.entry(current).or_default() += 1;
        }
    }
    let aliased: Vec<_> =
        aliases.into_iter().filter_map(|(alias, target)| Some((alias, *counts.get(target)?))).collect();
    counts.extend(aliased);
    counts
}

/// The assembly of a library with this source, in a release build with its own `opt-level`.
fn assembly_of(name: &str, source: &str, opt_level: &str) -> String {
    let folder = probe::write_with_gemm(Path::new(env!("CARGO_TARGET_TMPDIR")), name, "renamed", source).unwrap();
    let output = folder.join("probe.s");
    let arguments = [
        "rustc",
        "--release",
        "--",
        "-Ccodegen-units=1",
        &format!("-Copt-level={opt_level}"),
        &format!("--emit=asm={}", output.display()),
    ];
    assert!(probe::cargo(&folder).args(arguments).status().unwrap().success());
    fs::read_to_string(output).unwrap()
}

#[test]
fn indexing_costs_no_more_than_arithmetic_by_hand() {
    let source = include_str!("probe.rs");
    let assembly = assembly_of("zero_cost", source, "3");
    let counts = instruction_counts(&assembly);
    let pairs: Vec<_> =
        counts.iter().filter_map(|(name, by_hand)| Some((name.strip_suffix("_by_hand")?, *by_hand))).collect();
    assert_eq!(pairs.len(), source.matches("_by_hand(").count());
    for (name, by_hand) in pairs {
        println!("{name}: {} instructions, and {by_hand} by hand", counts[name]);
        assert!(counts[name] <= by_hand, "{name}");
    }
}

#[test]
fn static_nests_are_planned_whatever_the_optimiser_does() {
    let source = include_str!("nests.rs");
    let optimised = assembly_of("nests", source, "3");
    let functions: Vec<_> = instruction_counts(&optimised).into_keys().collect();
    assert_eq!(functions, ["many_nests"]);
    assert!(!optimised.contains("layout_core") && !optimised.contains("layout_types"), "it calls the library");

    // Both manglings spell the module `layout_core::loops` so. All that plans a nest is in there.
    let unoptimised = assembly_of("nests", source, "0");
    assert!(unoptimised.contains("layout_types"), "the symbols have lost their paths");
    let planners: Vec<_> = unoptimised.lines().filter(|line| line.contains("layout_core5loops")).collect();
    assert_eq!(planners, [""; 0]);
}
