//! How well some constants choose.

use std::fmt;

use super::timings::{Product, Timed};
use crate::cuda::select::constants::Constants;

/// The products that `print_details` names in each list.
const LISTED: usize = 10;
/// The choices that `Gpu::tune` times.
const TUNED_CHOICES: usize = 12;

/// The timed choices in the model's order.
fn by_estimate<'a>(product: &'a Product, constants: &Constants) -> Vec<&'a Timed> {
    let mut timed: Vec<_> = product.timed.iter().collect();
    // Equal estimates must not be left in the order of their times.
    timed.sort_by_cached_key(|timed| (timed.way.estimate.cycles(constants) as u64, timed.way.rank));
    timed
}

fn mean(values: impl Iterator<Item = f64>) -> f64 {
    let values: Vec<_> = values.collect();
    values.iter().sum::<f64>() / values.len() as f64
}

/// It is of the model's first among the choices that were timed.
pub(super) struct Summary {
    products: usize,
    pub(super) mean_regret: f64,
    worst_regret: f64,
    /// The mean regret of the fastest of those that tuning would time.
    tuned_regret: f64,
    /// The products for which the model prefers a choice that has no time.
    blind: usize,
    /// Speeds over that of cuBLASLt's first choice.
    mean_ratio: f64,
    least_ratio: f64,
}

impl Summary {
    pub(super) const HEADS: &str = "| Products | Count | Mean regret | Worst | Mean after tuning | Prefers an untimed choice | \
                                    To cuBLASLt | Least |\n|---|---|---|---|---|---|---|---|";

    pub(super) fn new(products: &[&Product], constants: &Constants) -> Self {
        let mut regrets = Vec::new();
        let mut tuned_regrets = Vec::new();
        let mut ratios = Vec::new();
        let mut blind = 0;
        for product in products {
            let ranked = by_estimate(product, constants);
            let first = ranked[0];
            regrets.push(product.regret(first));
            tuned_regrets.extend(ranked.iter().take(TUNED_CHOICES).map(|timed| product.regret(timed)).reduce(f64::min));
            ratios.extend(product.peer_microseconds.map(|peer| peer / first.microseconds));
            let cycles = first.way.estimate.cycles(constants);
            blind += usize::from(product.untimed.iter().any(|way| way.estimate.cycles(constants) < cycles));
        }
        Self {
            products: products.len(),
            mean_regret: mean(regrets.iter().copied()),
            worst_regret: regrets.into_iter().fold(0.0, f64::max),
            tuned_regret: mean(tuned_regrets.into_iter()),
            blind,
            mean_ratio: mean(ratios.iter().map(|ratio| ratio.ln())).exp(),
            least_ratio: ratios.into_iter().fold(f64::NAN, f64::min),
        }
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { products, blind, mean_ratio, least_ratio, .. } = self;
        let [mean, worst, tuned] =
            [self.mean_regret, self.worst_regret, self.tuned_regret].map(|log| 100.0 * log.exp_m1());
        write!(
            f,
            "{products} | {mean:.2}% | {worst:.1}% | {tuned:.2}% | {blind} | {mean_ratio:.3} | {least_ratio:.3} |"
        )
    }
}

/// Names the products for which the model chooses worst, and those for which even the fastest choice is slowest.
pub(super) fn print_details(products: &[&Product], constants: &Constants) {
    let mut products = products.to_vec();
    let regret = |product: &Product| product.regret(by_estimate(product, constants)[0]);
    products.sort_by(|x, y| regret(y).total_cmp(&regret(x)));
    println!("\n| Product | Regret | The model's choice | The fastest |\n|---|---|---|---|");
    for product in products.iter().take(LISTED) {
        let [chosen, fastest] = [by_estimate(product, constants)[0], &product.timed[0]].map(|timed| &timed.way.columns);
        println!("| {} | {:.1}% | {chosen} | {fastest} |", product.columns, 100.0 * regret(product).exp_m1());
    }

    let ratio =
        |product: &Product| product.peer_microseconds.map_or(f64::MAX, |peer| peer / product.timed[0].microseconds);
    products.sort_by(|x, y| ratio(x).total_cmp(&ratio(y)));
    println!("\n| Product | The fastest, to cuBLASLt | The fastest |\n|---|---|---|");
    for product in products.iter().filter(|product| ratio(product) < 1.0).take(LISTED) {
        println!("| {} | {:.3} | {} |", product.columns, ratio(product), product.timed[0].way.columns);
    }
}
