//! Compiling many kernels on all cores, before anything is timed.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Instant;

use anyhow::Result;
use layout_gemm::cuda::{Gpu, Multiply};

use crate::Bench;
use crate::contest::{Contest, Number};
use crate::work::Work;

/// One way to compute a product.
pub struct Candidate {
    /// Its `plan,transposed,parts`.
    pub columns: String,
    /// The cost model's estimate.
    pub cycles: f64,
    /// Compiles it unless that has been done, and gives a `Gpu` that uses it for its product.
    pub compile: Box<dyn Fn() -> Result<Gpu> + Sync>,
}

impl Bench {
    /// Every way to compute a product that has no epilogue, in the cost model's order.
    pub fn candidates<T: Number + Multiply<T, C>, C: Number>(&self, work: Work) -> Result<Vec<Candidate>> {
        let contest = Contest::<T, C>::new(self, work)?;
        let (_, [a, b]) = contest.operands(0)?;
        let all = self.gpu_for(work)?.candidates(&a, &b, &contest.result(&mut contest.new_output()?)?)?;
        let mut candidates = Vec::new();
        for candidate in all {
            let gpu = self.gpu_for(work)?;
            candidates.push(Candidate {
                columns: candidate.columns.clone(),
                cycles: candidate.cycles,
                compile: Box::new(move || Ok(gpu.with_candidate(&candidate)?)),
            });
        }
        Ok(candidates)
    }
}

/// Compiles the candidates in order, and starts none after the deadline. An error shows when its candidate is used.
pub fn compile_all<'a>(candidates: impl IntoIterator<Item = &'a Candidate>, deadline: Instant) {
    let candidates: Vec<_> = candidates.into_iter().collect();
    let next = AtomicUsize::new(0);
    // Candidates share kernels, so some threads only wait for another's.
    let threads = thread::available_parallelism().map_or(1, usize::from) * 3 / 2;
    thread::scope(|scope| {
        for _ in 0..threads {
            scope.spawn(|| {
                while let Some(candidate) = candidates.get(next.fetch_add(1, Ordering::Relaxed))
                    && Instant::now() < deadline
                {
                    let _ = (candidate.compile)();
                }
            });
        }
    });
}
