//! Runs cases on a target, and reports all that fail.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::{env, thread};

use super::case::Case;
use super::{random, written};

/// Chooses other cases: a seed such as `17`, seeds such as `0..5000`, or a part of the names of written kernels. The
/// program of a lone case is printed.
pub const VARIABLE: &str = "LAYOUT_CASES";

/// A case that is not yet made.
struct Entry {
    name: String,
    seed: u64,
    make: Box<dyn Fn() -> Case + Send>,
}

fn written_cases(part_of_name: &str) -> Vec<Entry> {
    let chosen = written::CASES.iter().zip(0..).filter(|((name, _), _)| name.contains(part_of_name));
    chosen.map(|(&(name, make), seed)| Entry { name: name.into(), seed, make: Box::new(make) }).collect()
}

fn random_cases(seeds: Range<u64>) -> Vec<Entry> {
    seeds.map(|seed| Entry { name: seed.to_string(), seed, make: Box::new(move || random::case(seed)) }).collect()
}

fn chosen_cases(seeds: Range<u64>) -> Vec<Entry> {
    let Ok(choice) = env::var(VARIABLE) else {
        return written_cases("").into_iter().chain(random_cases(seeds)).collect();
    };
    match (choice.parse(), choice.split_once("..")) {
        (Ok(seed), _) => random_cases(seed..seed + 1),
        (_, Some((start, end))) => random_cases(start.parse().expect("a seed")..end.parse().expect("a seed")),
        _ => written_cases(&choice),
    }
}

/// Checks the written cases and the random ones of `seeds`, on all cores. `check` also gets a seed for choices of its own.
pub fn run(seeds: Range<u64>, check: impl Fn(&Case, u64) -> Result<(), String> + Sync) {
    let entries = chosen_cases(seeds);
    let count = entries.len();
    assert!(count > 0, "{VARIABLE} chooses no case");
    let entries = Mutex::new(entries.into_iter());
    let failures = Mutex::new(Vec::new());
    let work = || {
        for Entry { name, seed, make } in std::iter::from_fn(|| entries.lock().unwrap().next()) {
            let case = make();
            if count == 1 {
                println!("{}", case.describe());
            }
            let outcome = catch_unwind(AssertUnwindSafe(|| check(&case, seed))).unwrap_or_else(|panic| {
                let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
                Err(format!("a panic: {}", message.unwrap_or_default()))
            });
            if let Err(failure) = outcome {
                let size = case.program.definitions.len();
                failures.lock().unwrap().push((size, format!("{VARIABLE}={name}: {failure}")));
            }
        }
    };
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(work);
        }
    });
    let mut failures = failures.into_inner().unwrap();
    failures.sort();
    let reports: Vec<_> = failures.into_iter().map(|(_, report)| report).collect();
    assert!(reports.is_empty(), "{} of {count} cases fail, the smallest first:\n{}", reports.len(), reports.join("\n"));
}
