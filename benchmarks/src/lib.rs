//! What the benchmarks share: inputs, interleaved timing and the name of the machine.

use rand::rngs::SmallRng;
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};

/// The same normally distributed numbers for the same seed.
pub fn normal(count: usize, seed: u64) -> impl Iterator<Item = f32> {
    SmallRng::seed_from_u64(seed).sample_iter(rand_distr::StandardNormal).take(count)
}

/// One contestant's time in each round, in seconds.
#[derive(Clone, Default)]
pub struct Timing(Vec<f64>);

fn quartiles(values: impl Iterator<Item = f64>) -> [f64; 3] {
    let mut sorted: Vec<_> = values.collect();
    sorted.sort_by(f64::total_cmp);
    [1, 2, 3].map(|quarter| sorted[sorted.len() * quarter / 4])
}

impl Timing {
    /// The median time.
    pub fn median(&self) -> f64 {
        quartiles(self.0.iter().copied())[1]
    }

    /// `work` per second at the median, and the distance between the quartiles as a percentage of that.
    pub fn rate(&self, work: f64) -> String {
        let [low, median, high] = quartiles(self.0.iter().copied());
        format!("{:.1} ({:.1}%)", work / median, 100.0 * (high - low) / median)
    }

    /// How many times as fast as `peer` this is: the median over the rounds, which cancels a drifting clock.
    pub fn speed_over(&self, peer: &Self) -> f64 {
        quartiles(self.0.iter().zip(&peer.0).map(|(ours, theirs)| theirs / ours))[1]
    }
}

/// Measures each of `count` contestants once per round, in shuffled order, after one round to warm up.
///
/// `measure` runs the contestant with the given number and returns its time in seconds.
pub fn interleave(
    count: usize,
    rounds: usize,
    mut measure: impl FnMut(usize) -> anyhow::Result<f64>,
) -> anyhow::Result<Vec<Timing>> {
    let (mut rng, mut order) = (SmallRng::seed_from_u64(0), (0..count).collect::<Vec<_>>());
    let mut times = vec![Timing::default(); count];
    for round in 0..=rounds {
        order.shuffle(&mut rng);
        for &contestant in &order {
            let seconds = measure(contestant)?;
            times[contestant].0.extend((round > 0).then_some(seconds));
        }
    }
    Ok(times)
}

/// The CPU's name, family and model, as Linux reports them.
pub fn cpu_name() -> anyhow::Result<String> {
    let info = std::fs::read_to_string("/proc/cpuinfo")?;
    let field = |name: &str| {
        info.lines()
            .filter_map(|line| line.split_once(':'))
            .find(|(key, _)| key.trim() == name)
            .map_or("?", |(_, value)| value.trim())
    };
    Ok(format!("{} (family {}, model {})", field("model name"), field("cpu family"), field("model")))
}
