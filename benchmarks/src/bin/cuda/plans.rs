//! Times the promising choices for many products. The cost model is fitted to the CSV that this writes.
//!
//! The method is that of `method.rs`, with shorter graphs and rests. The GPU still rests for twice as long as it works, which
//! keeps it far below its power limit.

use std::io::Write;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use layout_gemm::cuda::{Dtype, Multiply};
use rand::SeedableRng;
use rand::rngs::SmallRng;
use rand::seq::SliceRandom;

use crate::Bench;
use crate::compile::{Candidate, compile_all};
use crate::contest::{Contest, Number};
use crate::method::{QUICK_ROUNDS, Replay};
use crate::work::Work;

const GRAPH_SECONDS: f64 = 0.6e-3;
/// A timing replays its graph twice, and rests for this many times one replay.
const REST_IN_GRAPHS: f64 = 4.0;
/// A choice whose estimate is within this factor of the best may be drawn.
const PLAUSIBLE: f64 = 1.5;
/// The most of the budget that goes to compiling ahead.
const COMPILING_SHARE: f64 = 0.45;

/// `count` candidates. Two thirds are the model's best, and the others are drawn from the rest, to show what it overlooks.
fn promising(mut ranked: Vec<Candidate>, count: usize, rng: &mut SmallRng) -> Vec<Candidate> {
    let plausible = ranked.partition_point(|candidate| candidate.cycles <= PLAUSIBLE * ranked[0].cycles);
    if plausible > count {
        ranked[count - count / 3..plausible].shuffle(rng);
    }
    ranked.truncate(count);
    ranked
}

impl Bench {
    /// Writes a row for each of `choices` ways to compute each product, and one for cuBLASLt's first choice. It starts no
    /// product after the budget is spent.
    pub fn plans(&self, works: &[Work], choices: usize, budget: Duration, csv: &mut dyn Write) -> Result<()> {
        let start = Instant::now();
        let mut rng = SmallRng::seed_from_u64(0);
        let mut products = Vec::new();
        for &work in works {
            // The model does not tell f16 from bf16, so this halves the kernels to compile.
            let work = Work { input: if work.input == Dtype::F16 { Dtype::Bf16 } else { work.input }, ..work };
            if products.iter().all(|(earlier, _): &(Work, _)| earlier.label() != work.label()) {
                products.push((work, promising(typed!(self.candidates(work))?, choices, &mut rng)));
            }
        }
        compile_all(products.iter().flat_map(|(_, candidates)| candidates), start + budget.mul_f64(COMPILING_SHARE));
        eprintln!("compiled ahead for {:.0} s", start.elapsed().as_secs_f64());

        writeln!(csv, "type,order,m,n,k,batch,plan,transposed,parts,us")?;
        let mut tried = 0;
        let mut failures = 0;
        for &(work, ref candidates) in products.iter().take_while(|_| start.elapsed() < budget) {
            tried += 1;
            compile_all(candidates, start + budget);
            if let Err(error) = typed!(self.time_candidates(work, candidates, csv)) {
                eprintln!("{}: {error}", work.label());
                failures += 1;
            }
        }
        eprintln!("timed {tried} of {} products in {:.0} s", products.len(), start.elapsed().as_secs_f64());
        ensure!(failures == 0, "{failures} products had a failure");
        Ok(())
    }

    /// A candidate that fails or gives wrong results gets no row.
    fn time_candidates<T: Number + Multiply<T, C>, C: Number>(
        &self,
        work: Work,
        candidates: &[Candidate],
        csv: &mut dyn Write,
    ) -> Result<()> {
        let contest = Contest::<T, C>::new(self, work)?.with_graphs_of(GRAPH_SECONDS);
        let mut c = contest.new_output()?;
        let mut contestants = vec![("cublaslt,0,1", contest.heuristic_choices(&self.peer, &c, 1)?.swap_remove(0))];
        let wanted = contest.sample(&mut contestants[0].1, &c)?;
        let mut failures = Vec::new();
        for candidate in candidates {
            let mut verified = || -> Result<Replay<'static>> {
                let product = contest.prepare(&(candidate.compile)()?, &contest.result(&mut c)?)?;
                let mut replay = contest.ours(product, &mut contest.result(&mut c)?)?;
                contest.check(&contest.sample(&mut replay, &c)?, &wanted)?;
                Ok(replay)
            };
            match verified() {
                Ok(replay) => contestants.push((&candidate.columns, replay)),
                Err(error) => failures.push(format!("{}: {error}", candidate.columns)),
            }
        }
        let (labels, mut replays): (Vec<_>, Vec<_>) = contestants.into_iter().unzip();
        let rest = Duration::from_secs_f64(REST_IN_GRAPHS * contest.rough_graph_seconds());
        let [m, n, k] = work.shape;
        let product = format!("{},{},{m},{n},{k},{}", work.input, work.order(), work.counts()[0]);
        for (label, timing) in labels.into_iter().zip(contest.time(&mut replays, QUICK_ROUNDS, rest)?) {
            writeln!(csv, "{product},{label},{:.2}", 1e6 * timing.median())?;
        }
        csv.flush()?;
        ensure!(failures.is_empty(), "{}", failures.join("\n  "));
        Ok(())
    }
}
