//! The partition of a tile into the boxes that TMA moves.

use super::*;
use crate::{CoordTensor, Tree};

/// The rule's last operand: the atom's TV layout, the block, and the layout of the blocks.
type Sharing<P, Blocks> = (<Outcome<op::copy_part, CopyAtom<P>, U1> as Export>::AsLayout, usize, Blocks);
type Boxed<X, Shared, P, Blocks> = Part<X, op::tma_part, Shared, Sharing<P, Blocks>>;
type Boxing<X, Shared, P, Blocks> = Parting<X, op::tma_part, Shared, Sharing<P, Blocks>>;

/// CuTe's `tma_partition`. The first mode of each tensor is the tile. It becomes (element of a box, box), in the order of
/// `shared`. Returns the part of `global` and then that of `shared`.
///
/// `blocks` maps `block` to its place in a multicast, and both parts start at that block's share of the first box. Without
/// a multicast they are 0 and `1:0`. The first mode still counts a whole box, so it takes tensors of offsets or of
/// coordinates, and no views.
///
/// ```
/// # use layout_types::prelude::*;
/// let (m, k) = (1000, 512);
/// let atom = layout!(make_tma_atom<f16>(SM90_TMA_LOAD_MULTICAST, ({m}, {k}):({k}, 1), Sw<3, 3, 3> o (128, 64):(64, 1), (128, 64), 2));
/// let matrix = layout!(get_tma_tensor(make_tma_atom<f16>(SM90_TMA_LOAD, ({m}, {k}):({k}, 1), Sw<3, 3, 3> o (128, 64):(64, 1)), ({m}, {k})));
/// let tiles = matrix.zipped_divide(layout!(<128, 64>));
/// let stages = make_tensor(layout!(Sw<3, 3, 3> o ((128, 64), 3):((64, 1), 8192)));
///
/// let (from, to) = tma_partition(atom, 1, layout!(2:1), stages, tiles);
/// assert_eq!(from.to_string(), "ArithTuple(0,64) o (((64,128),1),(8,8)):(((1@0,1@1),0),(128@1,64@0))");
/// assert_eq!(to.to_string(), "0 o Sw<3,3,3> o 4096 o ((8192,1),3):((1,0),8192)");
/// ```
///
/// `layout!` also has the partitions of `make_tma_copy`:
///
/// ```
/// # use layout_types::prelude::*;
/// let (block, tile) = (1usize, make_tensor(layout!((32, 16):(1, 32))));
/// let to = layout!(partition_D(make_tma_copy<f32>(SM90_TMA_LOAD_MULTICAST, (64, 48):(1, 64), (32, 16):(1, 32), 2), {block}, {tile}));
/// assert_eq!(to.to_string(), "256 o ((512,1),1,1):((1,0),0,0)");
/// ```
#[layout_macros::declared_at(tma_partition)]
#[inline(always)]
#[track_caller]
pub fn tma_partition<P: Operand, Blocks: Layout, S: Tree, SharedLayout: Layout, G: Tree, GlobalLayout: Layout>(
    atom: CopyAtom<P>,
    block: usize,
    blocks: Blocks,
    shared: CoordTensor<S, SharedLayout>,
    global: CoordTensor<G, GlobalLayout>,
) -> (
    Boxed<CoordTensor<G, GlobalLayout>, SharedLayout, P, Blocks>,
    Boxed<CoordTensor<S, SharedLayout>, SharedLayout, P, Blocks>,
) {
    check_at_build!(
        Boxing::<CoordTensor<G, GlobalLayout>, SharedLayout, P, Blocks>::PLAN.accept();
        Boxing::<CoordTensor<S, SharedLayout>, SharedLayout, P, Blocks>::PLAN.accept()
    );
    let (order, sharing) = (shared.layout, (atom.src_layout(), block, blocks));
    // SAFETY: neither tensor has memory.
    unsafe {
        (part::<_, op::tma_part, _, _>(&global, order, sharing), part::<_, op::tma_part, _, _>(&shared, order, sharing))
    }
}
