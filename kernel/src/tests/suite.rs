//! Runs cases on a target, and reports all that fail.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::{env, thread};

use super::case::Case;
use super::random;
use super::written::{self, Written};

/// Chooses other cases: a seed such as `17`, seeds such as `0..5000`, either after `chain` or `web`, or a part
/// of the names of written kernels. The program of a lone case is printed.
pub const VARIABLE: &str = "LAYOUT_CASES";

/// A kind of random case.
struct Family {
    /// It comes before a seed in a case's name.
    prefix: &'static str,
    case: fn(u64) -> Case,
}

const CHAINS: Family = Family { prefix: "chain", case: random::chains::case };
const WEBS: Family = Family { prefix: "web", case: random::webs::case };
const PROGRAMS: Family = Family { prefix: "", case: random::case };
/// A chain or a web takes longer than another random case, so there is one for every few seeds, up to a limit.
const SEEDS_PER_CHAIN: u64 = 4;
const MOST_CHAINS: u64 = 16;

/// A case that is not yet made.
struct Entry {
    name: String,
    seed: u64,
    make: Box<dyn Fn() -> Case + Send>,
}

fn written_cases(more: &[Written], part_of_name: &str) -> Vec<Entry> {
    let chosen = written::CASES.iter().chain(more).zip(0..).filter(|((name, _), _)| name.contains(part_of_name));
    chosen.map(|(&(name, make), seed)| Entry { name: name.into(), seed, make: Box::new(make) }).collect()
}

fn random_cases(Family { prefix, case }: Family, seeds: Range<u64>) -> Vec<Entry> {
    seeds.map(|seed| Entry { name: format!("{prefix}{seed}"), seed, make: Box::new(move || case(seed)) }).collect()
}

fn chosen_cases(more: &[Written], seeds: Range<u64>) -> Vec<Entry> {
    let Ok(choice) = env::var(VARIABLE) else {
        let few_seeds = 0..MOST_CHAINS.min(seeds.end / SEEDS_PER_CHAIN);
        let of_products = [CHAINS, WEBS].into_iter().flat_map(|family| random_cases(family, few_seeds.clone()));
        return written_cases(more, "").into_iter().chain(of_products).chain(random_cases(PROGRAMS, seeds)).collect();
    };
    let family = [CHAINS, WEBS].into_iter().find(|family| choice.starts_with(family.prefix)).unwrap_or(PROGRAMS);
    let numbers = &choice[family.prefix.len()..];
    match (numbers.parse(), numbers.split_once("..")) {
        (Ok(seed), _) => random_cases(family, seed..seed + 1),
        (_, Some((start, end))) => random_cases(family, start.parse().expect("a seed")..end.parse().expect("a seed")),
        _ => written_cases(more, &choice),
    }
}

/// Checks the written cases, some chains and webs, and the random cases of `seeds`, on all cores. `check` also gets a seed for
/// choices of its own.
pub fn run(seeds: Range<u64>, check: impl Fn(&Case, u64) -> Result<(), String> + Sync) {
    run_with(&[], seeds, check);
}

/// [`run`], with `more` written cases.
pub fn run_with(more: &[Written], seeds: Range<u64>, check: impl Fn(&Case, u64) -> Result<(), String> + Sync) {
    let entries = chosen_cases(more, seeds);
    let count = entries.len();
    assert!(count > 0, "{VARIABLE} chooses no case");
    let entries = Mutex::new(entries.into_iter());
    let failures = Mutex::new(Vec::new());
    let work = || {
        for Entry { name, seed, make } in std::iter::from_fn(|| entries.lock().unwrap().next()) {
            let mut size = 0;
            let attempt = || {
                let case = make();
                size = case.program.definitions.len();
                if count == 1 {
                    println!("{}", case.describe());
                }
                check(&case, seed)
            };
            let outcome = catch_unwind(AssertUnwindSafe(attempt)).unwrap_or_else(|panic| {
                let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
                Err(format!("a panic: {}", message.unwrap_or_default()))
            });
            if let Err(failure) = outcome {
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
