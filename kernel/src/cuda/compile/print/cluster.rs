//! What the blocks of a cluster do together: multicast, and a split K.
//!
//! Where K is split, the tile's warps are dealt out to the blocks. Each warp sends its accumulators to the shared memory of
//! the block that owns it, and exits. The owner's own warp adds them in a fixed order, and runs the rest of the kernel.

use layout_types::DynLayout;

use super::variable::Variable;
use super::{Printer, arithmetic};
use crate::cuda::compile::parameters::c_type;
use crate::cuda::compile::plan::{Cluster, SplitLoop};
use crate::cuda::element::per_vector;
use crate::cuda::emit::headers::builtin::block_index;
use crate::cuda::emit::headers::functions::{shared_at, vector_at};
use crate::cuda::emit::headers::hopper::{cluster_arrive, cluster_sync, cluster_wait, store_in};
use crate::cuda::emit::indexing::{ceil_div, offset};
use crate::cuda::emit::{Expr, Type, Writer};
use crate::cuda::lower::{Mnk, WARP};
use crate::tile::ir::{self, Axis, Binary, Loop};

impl Cluster {
    /// The coordinate of this block.
    pub(super) fn own_block(self) -> Mnk<Expr> {
        let rank = block_index() % self.size();
        let along = |strides: [i64; 3]| {
            offset(&DynLayout::with_stride(<[i64; 3]>::from(self.0), strides).expect("a cluster is a shape"), &rank)
        };
        Mnk::new(along([1, 0, 0]), along([0, 1, 0]), along([0, 0, 1]))
    }

    /// The place of this block along an axis.
    pub(super) fn own_place(self, axis: Axis) -> Expr {
        let Mnk { m, n, .. } = self.own_block();
        if axis == Axis::Rows { m } else { n }
    }

    fn rank(self, Mnk { m, n, k }: Mnk<Expr>) -> Expr {
        offset(&DynLayout::make_layout(<[i64; 3]>::from(self.0)).expect("a cluster is a shape"), (m, n, k))
    }

    /// The first of the blocks that have this one's part of K. Their ranks are consecutive.
    pub(super) fn first_with_own_part(self) -> Expr {
        self.rank(Mnk { m: 0.into(), n: 0.into(), ..self.own_block() })
    }

    /// A bit for the rank of each block that differs from this one only along `axis`.
    pub(super) fn mask_along(self, axis: Axis) -> Expr {
        let moved = |block: Mnk<Expr>, place: i64| match axis {
            Axis::Rows => self.rank(Mnk { m: place.into(), ..block }),
            Axis::Columns => self.rank(Mnk { n: place.into(), ..block }),
        };
        let first_block = || Mnk::new(0.into(), 0.into(), 0.into());
        // Any block's mask is that of the first block, shifted by the rank of its own first sharer.
        let bits = (0..self.along(axis)).map(|place| Expr::from(1) << moved(first_block(), place));
        (bits.fold(Expr::from(0), |mask, bit| mask + bit) << moved(self.own_block(), 0)).cast(&Type::U16)
    }
}

impl<'a> Printer<'a> {
    pub(super) fn split_of(&self, looped: &Loop) -> Option<&'a SplitLoop> {
        self.plan.split.as_ref().filter(|split| split.counter == looped.counter)
    }

    /// The start and the end of the iterations that this block runs.
    pub(super) fn bounds(&self, w: &mut Writer, looped: &Loop) -> (Expr, Expr) {
        let (start, end) = (self.scalar(w, looped.start), self.scalar(w, looped.end));
        if self.split_of(looped).is_none() {
            return (start, end);
        }
        let cluster = self.plan.cluster;
        // There may be more iterations than an `s32` counts.
        let all = start.less_than(&end).select(end.cast(&Type::S64) - start.cast(&Type::S64), 0);
        let all = w.constant("iterations", &Type::U64, all.cast(&Type::U64));
        let share = w.constant("share", &Type::U64, ceil_div(&all, cluster.0.k));
        let mut start_of = |name: &str, part: Expr| {
            let before = (&share * part).min(&all);
            w.constant(name, &Type::S32, (start.cast(&Type::U32) + before.cast(&Type::U32)).cast(&Type::S32))
        };
        let part = cluster.own_block().k;
        (start_of("own_start", part.clone()), start_of("own_end", part + 1))
    }

    /// Adds up the state of a split loop. Only the warps that this block owns go on.
    pub(super) fn add_parts(&self, w: &mut Writer, split: &SplitLoop, state: &[Variable]) {
        let cluster = self.plan.cluster;
        let parts = cluster.0.k;
        let width = per_vector(ir::Type::F32.dtype());
        // (element, lane, vector, part of K, warp of the owner's) -> offset in the owner's shared memory.
        let inbox = DynLayout::make_layout([width, WARP, split.accumulators / width, parts, split.owned_warps]);
        let inbox = inbox.expect("these make a shape");
        // Calls `body` with each vector of accumulators, and its place in the inbox.
        let for_each_vector = |w: &mut Writer, part: &Expr, body: &dyn Fn(&mut Writer, Expr, Expr)| {
            let mut earlier = 0;
            for variable in state {
                let element = c_type(self.program[variable.value].ty);
                let vectors = variable.held.values() / width;
                w.unrolled("vector", vectors, |w, vector| {
                    let place = offset(&inbox, (0, self.lane(), &vector + earlier, part, self.warp() / parts));
                    body(w, &variable.expr + vector * width, shared_at(&element, 0) + place);
                });
                earlier += vectors;
            }
        };

        w.comment("The accumulators pass through the stages, once every block has read its own.");
        w.run(cluster_arrive());
        w.run(cluster_wait());
        let own_block = cluster.own_block();
        let owner = w.index("owner", self.warp() % parts);
        let is_owned_elsewhere = owner.differs_from(&own_block.k);
        w.when(&is_owned_elsewhere, |w| {
            let rank = cluster.rank(Mnk { k: owner.clone(), ..own_block.clone() });
            for_each_vector(w, &own_block.k, &|w, accumulators, place| w.run(store_in(&rank, place, accumulators)));
        });
        w.run(cluster_sync());
        w.when(is_owned_elsewhere, Writer::return_nothing);
        w.unrolled("other", parts - 1, |w, other| {
            let part = w.index("part", (owner + other + 1) % parts);
            for_each_vector(w, &part, &|w, accumulators, place| {
                let received = vector_at(width, place);
                let received = w.constant("received", received.ty(), &received);
                w.unrolled("i", width, |w, i| {
                    let own = accumulators.at(&i);
                    w.run(own.assign(arithmetic::binary(Binary::Add, own.clone(), received.field("at").at(i))));
                });
            });
        });
    }
}
