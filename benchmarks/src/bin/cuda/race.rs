//! Many products against cuBLASLt: untuned against its first choice, and tuned against the best of its first eight.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use layout_benchmarks::geometric_mean;
use layout_gemm::cuda::{Gpu, Multiply};

use crate::Bench;
use crate::compile::compile_all;
use crate::contest::{Contest, Number};
use crate::method::{QUICK_REST, QUICK_ROUNDS, REST, Replay, fastest};
use crate::peer::CHOICES;
use crate::work::Work;

/// The choices that `Gpu::tune` times.
const TUNED_CHOICES: usize = 12;

#[derive(Clone, Copy)]
pub struct Rules {
    /// The rounds whose median counts.
    pub rounds: usize,
    /// Whether tuning is left out.
    pub untuned: bool,
}

/// One of our kernels against one of the peer's.
struct Outcome {
    /// Our speed over the peer's.
    ratio: f64,
    /// Its cells in the table.
    cells: String,
}

/// The plan of a product, whether it is transposed, and its parts of K.
fn choice_of(tiling: &str) -> String {
    let lines = tiling.lines().filter(|line| ["plan", "computes", "parts"].iter().any(|role| line.starts_with(role)));
    lines.flat_map(str::split_whitespace).skip(1).collect::<Vec<_>>().join(" ")
}

impl Bench {
    /// Prints a row for each product, and then the mean and the least. It starts no product after the budget is spent.
    pub fn race(&self, works: &[Work], rules: Rules, budget: Duration) -> Result<()> {
        let deadline = Instant::now() + budget;
        let mut candidates = Vec::new();
        for &work in works {
            let ranked = typed!(self.candidates(work))?;
            candidates.extend(ranked.into_iter().take(if rules.untuned { 1 } else { TUNED_CHOICES }));
        }
        compile_all(&candidates, deadline - budget / 2);

        let tuned_heads = if rules.untuned { "" } else { " Tuned, us | Best of 8, us | Ratio | Choice |" };
        let heads = format!("| Product | us | cuBLASLt, us | Ratio | Choice |{tuned_heads}");
        println!("{}\n\n{heads}\n{}|", self.title()?, "|---".repeat(heads.matches('|').count() - 1));
        let mut rows = Vec::new();
        for &work in works.iter().take_while(|_| Instant::now() < deadline) {
            match typed!(self.outcomes(work, rules)) {
                Ok(outcomes) => {
                    let cells: Vec<_> = outcomes.iter().map(|outcome| outcome.cells.as_str()).collect();
                    println!("| {} | {} |", work.label(), cells.join(" | "));
                    rows.push((work, outcomes));
                }
                Err(error) => eprintln!("{}: {error}", work.label()),
            }
        }
        for (column, name) in ["Untuned, to the first choice", "Tuned, to the best of 8"].into_iter().enumerate() {
            let ratios: Vec<_> = rows.iter().filter_map(|(_, outcomes)| Some(outcomes.get(column)?.ratio)).collect();
            let Some(worst) = (0..ratios.len()).min_by(|&x, &y| ratios[x].total_cmp(&ratios[y])) else { continue };
            let short = rows.iter().zip(&ratios).filter(|&((work, _), &ratio)| ratio < work.target).count();
            println!(
                "\n{name}, over {} products: geometric mean {:.3}, least {:.3} ({}), {short} under their target",
                ratios.len(),
                geometric_mean(&ratios),
                ratios[worst],
                rows[worst].0.label()
            );
        }
        ensure!(rows.len() == works.len(), "only {} of {} products were measured", rows.len(), works.len());
        Ok(())
    }

    /// The untuned outcome, and then the tuned one if the rules ask for it.
    fn outcomes<T: Number + Multiply<T, C>, C: Number>(&self, work: Work, rules: Rules) -> Result<Vec<Outcome>> {
        let contest = Contest::<T, C>::new(self, work)?;
        let mut c = contest.new_output()?;
        let mut theirs = contest.heuristic_choices(&self.peer, &c, if rules.untuned { 1 } else { CHOICES })?;
        let wanted = contest.sample(&mut theirs[0], &c)?;
        let mut gpus: Vec<Gpu> = vec![self.gpu_for(work)?];
        let mut best = 0;
        if !rules.untuned {
            let (gemm, [a, b]) = contest.operands(0)?;
            gpus.push(self.gpu_for(work)?);
            gpus[1].tune(&self.stream, &gemm, &a, &b, &contest.result(&mut c)?)?;
            best = fastest(&contest.time(&mut theirs, QUICK_ROUNDS, QUICK_REST)?);
        }

        let mut choices = Vec::new();
        let mut contestants: Vec<Replay<'_>> = Vec::new();
        for gpu in &gpus {
            let product = contest.prepare(gpu, &contest.result(&mut c)?)?;
            choices.push(choice_of(&product.tiling().to_string()));
            let mut replay = contest.ours(product, &mut contest.result(&mut c)?)?;
            contest.check(&contest.sample(&mut replay, &c)?, &wanted)?;
            contestants.push(replay);
        }
        let finalists = theirs.into_iter().enumerate().filter(|(index, _)| [0, best].contains(index));
        contestants.extend(finalists.map(|(_, replay)| replay));
        let timings = contest.time(&mut contestants, rules.rounds, REST)?;
        let (ours, theirs) = timings.split_at(gpus.len());
        let rivals = [&theirs[0], &theirs[fastest(theirs)]];
        let outcomes = ours.iter().zip(rivals).zip(choices).map(|((ours, rival), choice)| {
            let ratio = ours.speed_over(rival);
            let [time, rival_time] = [ours, rival].map(|timing| 1e6 * timing.median());
            Outcome { ratio, cells: format!("{time:.1} | {rival_time:.1} | {ratio:.3} | {choice}") }
        });
        Ok(outcomes.collect())
    }
}
