//! What the benchmark needs to time one choice or another. Nothing here is part of the API, and any of it may change.

use std::sync::{Arc, PoisonError};

use cudarc::driver::DeviceSlice;
use layout_kernel::cuda::runtime::ReadGuard;

use super::choice::{self, Choice};
use super::cost;
use super::problem::Problem;
use super::settings::Settings;
use crate::cuda::api::call::{Call, Output, check_buffer};
use crate::cuda::kernel::plan::Design;
use crate::cuda::run::schedule::Schedule;
use crate::cuda::{DeviceView, DeviceViewMut, Element, Gpu, Multiply};
use crate::{Error, Gemm};

/// One way to compute a plain product.
#[derive(Debug)]
pub struct Candidate {
    /// The columns `plan,transposed,parts` of the timings.
    pub columns: String,
    /// The cost model's estimate.
    pub cycles: f64,
    problem: Problem,
    choice: Choice,
}

/// The columns `plan,transposed,parts` of the timings. A plan is its tile and stages, its warps and teams, and its cluster.
pub(super) fn columns(choice: &Choice) -> String {
    let Design { tile, stages, atom_grid, ping_pong_sides, cluster, .. } = choice.variant.design;
    let tile = format!("{}x{}x{}x{stages}", tile.m, tile.n, tile.k);
    let warps = format!("{}x{}x{ping_pong_sides}", atom_grid.m, atom_grid.n);
    let cluster = format!("{}x{}x{}", cluster.m, cluster.n, cluster.k);
    format!("{tile} {warps} {cluster},{},{}", u8::from(choice.checked.problem.is_transposed), choice.splits)
}

impl Gpu {
    /// The same GPU, which neither uses the tuned choices on disk nor adds to them.
    #[doc(hidden)]
    #[must_use]
    pub fn with_private_tuning(&self) -> Self {
        self.with(Settings { shares_tuning: false, ..self.settings })
    }

    /// Every way to compute `C = A * B`, in the cost model's order.
    #[doc(hidden)]
    pub fn candidates<A: Multiply<B, C>, B: Element, C: Element>(
        &self,
        a: &DeviceView<'_, A>,
        b: &DeviceView<'_, B>,
        c: &DeviceViewMut<'_, C>,
    ) -> Result<Vec<Candidate>, Error> {
        check_buffer(self.context(), c.buffer.stream(), &c.buffer)?;
        let (buffer_address, _guard) = ReadGuard::begin(&c.buffer, c.buffer.stream());
        let output = Output { element: C::DTYPE, placement: c.placement, buffer_address };
        let problem = Call::new::<A, B, C>(self.context(), None, &Gemm::new(), a, b, output)?.problem;
        let checked = problem.check()?;
        if !checked.reads_inputs() {
            return Ok(Vec::new());
        }
        let candidate = |choice: Choice| Candidate {
            columns: columns(&choice),
            cycles: cost::cycles(&choice, &self.settings),
            problem,
            choice,
        };
        Ok(choice::ranked(&checked, &self.settings)?.into_iter().map(candidate).collect())
    }

    /// Compiles a candidate. The result is the same GPU, using that candidate for its product.
    #[doc(hidden)]
    pub fn with_candidate(&self, candidate: &Candidate) -> Result<Self, Error> {
        let schedule = Arc::new(Schedule::new(&candidate.choice, &self.kernels)?);
        let gpu = self.with(self.settings);
        gpu.schedules.write().unwrap_or_else(PoisonError::into_inner).insert(candidate.problem, schedule);
        Ok(gpu)
    }
}
