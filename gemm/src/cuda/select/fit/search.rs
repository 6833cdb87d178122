//! The search for the constants, by resilient propagation (Rprop) on their logarithms.
//!
//! Rprop takes only the sign of each slope, and gives each constant a step of its own. That suits constants whose effects
//! differ by orders of magnitude.

use super::timings::{CYCLES_PER_MICROSECOND, Product};
use crate::cuda::select::constants::Constants;

const STEPS: usize = 120;
/// Steps in a constant's logarithm. A step grows while its slope keeps its sign, and shrinks when that flips.
const FIRST_STEP: f64 = 0.03;
const LONGEST_STEP: f64 = 0.3;
const GROWTH: f64 = 1.2;
const SHRINKAGE: f64 = 0.5;
/// The change of a logarithm that a slope is measured over.
const NUDGE: f64 = 1e-5;

/// Regret has no slope, so the choice is taken to be random: an estimate this much higher is e times less likely.
const TEMPERATURE: f64 = 0.006;
/// A regret of this size counts double, since the least ratio matters beside the mean.
const SERIOUS_REGRET: f64 = 0.1;
/// The weight of the errors in all the relative times. They tell of choices that are never first, and so keep the model sane.
const ERROR_WEIGHT: f64 = 3.0;
/// The weight of the error in a product's mean time. It keeps the terms in proportion where the timings tell of only one.
const LEVEL_WEIGHT: f64 = 0.3;
/// Errors beyond this are likely to have a cause that the model lacks, and count less than their square.
const LARGE_ERROR: f64 = 0.1;
/// The cost of changing a constant by a factor of e. It keeps those that the timings hardly tell of where they are.
const CHANGE_COST: f64 = 3e-4;

/// The expected regret of the model's choice, and the errors of its estimates.
fn loss(product: &Product, constants: &Constants) -> f64 {
    let mut logs = Vec::with_capacity(product.timed.len());
    let mut least = f64::MAX;
    let mut mean_error = 0.0;
    for timed in &product.timed {
        let log = timed.way.estimate.cycles(constants).ln();
        logs.push(log);
        least = least.min(log);
        mean_error += (log - product.regret(timed)) / product.timed.len() as f64;
    }
    let mut chances = 0.0;
    let mut regrets = 0.0;
    let mut errors = 0.0;
    for (timed, log) in product.timed.iter().zip(logs) {
        let regret = product.regret(timed);
        let chance = ((least - log) / TEMPERATURE).exp();
        chances += chance;
        regrets += chance * regret * (1.0 + regret / SERIOUS_REGRET);
        errors += LARGE_ERROR.powi(2) * ((log - regret - mean_error) / LARGE_ERROR).powi(2).ln_1p();
    }
    let level_error = mean_error - (product.timed[0].microseconds * CYCLES_PER_MICROSECOND).ln();
    regrets / chances + ERROR_WEIGHT * errors / product.timed.len() as f64 + LEVEL_WEIGHT * level_error.powi(2)
}

/// The constants that choose best for these products, near those of `start`.
pub(super) fn fit(products: &[&Product], start: Constants) -> Constants {
    const COUNT: usize = Constants::NAMES.len();
    let changed = |changes: [f64; COUNT]| {
        let mut constants = start;
        constants.each_mut().into_iter().zip(changes).for_each(|(constant, change)| *constant *= change.exp());
        constants
    };
    let mean_loss = |changes: [f64; COUNT]| {
        let constants = changed(changes);
        products.iter().map(|product| product.weight * loss(product, &constants)).sum::<f64>() / products.len() as f64
    };
    let mut changes = [0.0; COUNT];
    let mut steps = [FIRST_STEP; COUNT];
    let mut last_slopes = [0.0; COUNT];
    for _ in 0..STEPS {
        let here = mean_loss(changes);
        let slopes: [f64; COUNT] = std::array::from_fn(|index| {
            let mut nudged = changes;
            nudged[index] += NUDGE;
            (mean_loss(nudged) - here) / NUDGE + 2.0 * CHANGE_COST * changes[index]
        });
        for (index, slope) in slopes.into_iter().enumerate() {
            let agreement = slope * last_slopes[index];
            if agreement < 0.0 {
                steps[index] *= SHRINKAGE;
                last_slopes[index] = 0.0;
            } else if slope != 0.0 {
                steps[index] = (steps[index] * if agreement > 0.0 { GROWTH } else { 1.0 }).min(LONGEST_STEP);
                changes[index] -= steps[index] * slope.signum();
                last_slopes[index] = slope;
            }
        }
    }
    let mut constants = changed(changes);
    for constant in constants.each_mut() {
        // Four digits are more than the timings tell.
        *constant = format!("{constant:.3e}").parse().unwrap();
    }
    constants
}
