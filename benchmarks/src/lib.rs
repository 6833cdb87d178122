//! What the benchmarks share: inputs, interleaved timing, plots and the name of the machine.

use std::path::Path;
use std::process::Command;

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};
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

impl FromIterator<f64> for Timing {
    fn from_iter<I: IntoIterator<Item = f64>>(seconds: I) -> Self {
        Self(seconds.into_iter().collect())
    }
}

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

/// Runs a command, and returns the CPU seconds that it and its children took.
pub fn cpu_seconds(command: &mut Command) -> anyhow::Result<f64> {
    let used = || {
        getrusage(UsageWho::RUSAGE_CHILDREN).map(|usage| (usage.user_time() + usage.system_time()).num_microseconds())
    };
    let before = used()?;
    anyhow::ensure!(command.status()?.success(), "{command:?} failed");
    Ok(1e-6 * (used()? - before) as f64)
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

/// The geometric mean of some ratios.
pub fn geometric_mean(ratios: &[f64]) -> f64 {
    (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp()
}

/// Draws labelled speed ratios as an SVG file: one bar each, from the line at 1.
pub fn plot_ratios(path: &Path, title: &str, ratios: &[(String, f64)]) -> anyhow::Result<()> {
    let (ahead, behind) = (RGBColor(0x00, 0x72, 0xb2), RGBColor(0xd5, 0x5e, 0x00));
    let (low, high) = ratios.iter().fold((0.9_f64, 1.1_f64), |(low, high), row| (low.min(row.1), high.max(row.1)));
    let rows = ratios.len() as f64;
    let page = SVGBackend::new(path, (900, 90 + 16 * ratios.len() as u32)).into_drawing_area();
    page.fill(&WHITE)?;
    let mut chart = ChartBuilder::on(&page)
        .caption(title, ("sans-serif", 20))
        .margin(10)
        .margin_left(320)
        .x_label_area_size(40)
        .build_cartesian_2d((low / 1.08..high * 1.08).log_scale(), 0.0..rows)?;
    chart.configure_mesh().disable_mesh().disable_y_axis().x_labels(0).x_desc("speed over the peer's").draw()?;
    let font = TextStyle::from(("sans-serif", 14));
    let (before, after) = (font.pos(Pos::new(HPos::Right, VPos::Center)), font.pos(Pos::new(HPos::Left, VPos::Center)));
    for (index, (label, ratio)) in ratios.iter().enumerate() {
        let (y, colour) = (rows - index as f64 - 0.5, if *ratio < 1.0 { behind } else { ahead });
        chart.draw_series([Rectangle::new([(1.0, y - 0.35), (*ratio, y + 0.35)], colour.filled())])?;
        let (x, line) = chart.backend_coord(&(ratio.max(1.0), y));
        page.draw_text(&format!("{ratio:.2}"), &after, (x + 4, line))?;
        page.draw_text(label, &before, (315, line))?;
    }
    chart.draw_series([PathElement::new([(1.0, 0.0), (1.0, rows)], BLACK)])?;
    Ok(page.present()?)
}
