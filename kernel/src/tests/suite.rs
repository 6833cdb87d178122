//! Runs cases on a target, and reports all that fail.

use std::env;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::case::Case;
use super::{random, written};

/// Chooses other cases: a seed such as `17`, seeds such as `0..5000`, or a part of the names of written kernels.
const VARIABLE: &str = "LAYOUT_CASES";

/// Checks the written cases, and the random ones of `seeds`. `check` also gets a seed for choices of its own.
pub fn run(seeds: Range<u64>, check: impl Fn(&Case, u64) -> Result<(), String>) {
    let choice = env::var(VARIABLE).ok();
    let number = |text: &str| text.parse::<u64>().ok();
    let seeds = match choice.as_deref().map(|text| (number(text), text.split_once(".."))) {
        None => seeds,
        Some((Some(seed), _)) => seed..seed + 1,
        Some((_, Some((start, end)))) => number(start).expect("a seed")..number(end).expect("a seed"),
        Some(_) => 0..0,
    };
    let written =
        written::CASES.iter().zip(0..).filter(|((name, _), _)| name.contains(choice.as_deref().unwrap_or("")));
    let written: Vec<_> = written.filter(|_| choice.is_none() || seeds.is_empty()).collect();
    let count = written.len() + seeds.clone().count();
    assert!(count > 0, "{VARIABLE} chooses no case");

    let written = written.into_iter().map(|(&(name, case), seed)| (name.to_string(), case(), seed));
    let mut failures = Vec::new();
    for (name, case, seed) in written.chain(seeds.map(|seed| (seed.to_string(), random::case(seed), seed))) {
        if count == 1 {
            println!("{}", case.describe());
        }
        let outcome = catch_unwind(AssertUnwindSafe(|| check(&case, seed)));
        if let Err(failure) = outcome.unwrap_or_else(|_| Err("a panic".into())) {
            failures.push((case.program.definitions.len(), format!("{VARIABLE}={name}: {failure}")));
        }
    }
    failures.sort();
    let reports: Vec<_> = failures.into_iter().map(|(_, report)| report).collect();
    assert!(reports.is_empty(), "{} of {count} cases fail, the smallest first:\n{}", reports.len(), reports.join("\n"));
}
