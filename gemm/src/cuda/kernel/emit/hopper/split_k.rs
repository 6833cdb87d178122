//! Split-K within a cluster, whose blocks along K have each multiplied a part of K for the same tile.
//!
//! The tile's warps are dealt out to those blocks. Each warp sends its accumulators to the shared memory of the block that
//! owns it, and exits. The owner's own warp adds them in a fixed order, and goes on to the epilogue.

use layout_kernel::cuda::element::per_vector;
use layout_kernel::cuda::emit::headers::functions::{plus, shared_at, vector_at};
use layout_kernel::cuda::emit::headers::hopper::{cluster_arrive, cluster_sync, cluster_wait, store_in};
use layout_kernel::cuda::emit::indexing::offset;
use layout_kernel::cuda::emit::{Expr, Writer};
use layout_kernel::cuda::lower::{Mnk, WARP};
use layout_types::DynLayout;

use super::rank_in_cluster;
use crate::cuda::kernel::emit::epilogue::Thread;
use crate::cuda::kernel::emit::tiles::block_in_cluster;
use crate::cuda::kernel::plan::Design;

pub(super) fn reduce(w: &mut Writer, design: &Design, thread: &Thread<'_>) {
    let Thread { lane, warp, accumulators, .. } = thread;
    let element = design.input.accumulator();
    let width = per_vector(element);
    let vectors = design.accumulators_per_thread() / width;
    let parts = design.cluster.k;
    // (element, lane, vector, part of K, warp of the owner's) -> offset in the owner's shared memory.
    let inbox =
        DynLayout::make_layout([width, WARP, vectors, parts, design.owned_warps()]).expect("these make a shape");
    let address = |vector: &Expr, part: &Expr| {
        shared_at(&element.into(), 0) + offset(&inbox, (0, lane, vector, part, warp / parts))
    };
    let block = block_in_cluster(design);
    let own_part = block.k.clone();

    w.comment("The accumulators pass through the stages, once every block has read its own.");
    w.run(cluster_arrive());
    w.run(cluster_wait());
    let owner = w.index("owner", warp % parts);
    let is_owned_elsewhere = owner.differs_from(&own_part);
    w.when(&is_owned_elsewhere, |w| {
        let rank = rank_in_cluster(design, Mnk { k: owner.clone(), ..block });
        w.unrolled("vector", vectors, |w, vector| {
            w.run(store_in(rank, address(&vector, &own_part), accumulators + vector * width));
        });
    });
    w.run(cluster_sync());
    w.when(is_owned_elsewhere, Writer::return_nothing);
    w.unrolled("other", parts - 1, |w, other| {
        let part = w.index("part", (owner + other + 1) % parts);
        w.unrolled("vector", vectors, |w, vector| {
            let received = vector_at(width, address(&vector, &part));
            let received = w.constant("received", received.ty(), &received);
            w.unrolled("i", width, |w, i| {
                let accumulator = accumulators.at(vector * width + &i);
                w.run(accumulator.assign(plus(&accumulator, received.field("at").at(i))));
            });
        });
    });
}
