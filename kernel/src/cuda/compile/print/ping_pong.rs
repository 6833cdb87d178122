//! The turns of a ping-pong. The teams read the same rings, so the one whose turn ends tells the other where each ring is.

use super::{Kernel, Printer};
use crate::cuda::emit::headers::builtin::sync_warp;
use crate::cuda::emit::headers::functions::{shared_at, uniform};
use crate::cuda::emit::headers::hopper::{barrier_arrive, barrier_init, barrier_wait};
use crate::cuda::emit::{Expr, Type, Writer};
use crate::cuda::lower::WARP;

/// A thread's team.
#[derive(Clone)]
pub(super) struct Team {
    pub(super) number: Expr,
    /// The phase of the team's barrier that starts its next turn.
    phase: Expr,
}

impl Team {
    pub(super) fn declare(w: &mut Writer, number: Expr) -> Self {
        let number = w.index("team", number);
        w.comment("The first team waits for the phase before the first, which counts as ended.");
        Self { phase: w.variable("turn_phase", &Type::U32, number.equals(0).cast(&Type::U32)), number }
    }
}

impl Kernel<'_> {
    /// It opens when every warp of the other team has issued its last product for a tile.
    fn turn_barrier(&self, team: &Expr) -> Expr {
        shared_at(&Type::U64, self.room.turns) + team
    }

    /// The word with a ring's stage and phase at the start of a team's turn.
    fn handed_over(&self, team: &Expr, ring: usize) -> Expr {
        let teams = self.plan.threads.teams;
        shared_at(&Type::U32, self.room.handed_over(teams)).at(team + teams * ring as i64)
    }

    /// One thread runs this.
    pub(super) fn initialise_turns(&self, w: &mut Writer) {
        let threads = &self.plan.threads;
        if threads.teams > 1 {
            w.unrolled("team", threads.teams, |w, team| {
                w.run(barrier_init(self.turn_barrier(&team), threads.consumers / WARP))
            });
            self.rings.keys().for_each(|&ring| w.run(self.handed_over(&0.into(), ring).assign(0)));
        }
    }
}

impl Printer<'_> {
    pub(super) fn take_turn(&self, w: &mut Writer) {
        let Some(team) = &self.team else { return };
        w.run(barrier_wait(self.kernel.turn_barrier(&team.number), &team.phase));
        w.run(team.phase.flip_bits(1));
        for (&number, ring) in &self.kernel.rings {
            let word = w.index("handed_over", uniform(self.kernel.handed_over(&team.number, number)));
            w.run(ring.stage().assign(&word / 2));
            w.run(ring.phase().assign(word % 2));
        }
    }

    pub(super) fn pass_turn(&self, w: &mut Writer) {
        let Some(team) = &self.team else { return };
        let other = team.number.equals(0).cast(&Type::U32);
        w.when(self.thread.equals(0), |w| {
            for (&number, ring) in &self.kernel.rings {
                w.run(self.kernel.handed_over(&other, number).assign(ring.stage() * 2 + ring.phase()));
            }
        });
        w.run(sync_warp());
        w.when(self.lane().equals(0), |w| w.run(barrier_arrive(self.kernel.turn_barrier(&other))));
    }
}
