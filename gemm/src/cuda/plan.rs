//! Plans: the three layouts from which a whole kernel follows.

use std::sync::LazyLock;

use layout_types::DynLayout;
use layout_types::prelude::*;
use layout_types::typenum::{U0, U1, U2, U3};

/// The dimension of an operand whose elements are consecutive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Major {
    K,
    /// M for A, and N for B.
    Rows,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct Plan {
    /// (BM, BN, BK, stages): the part of the product that one thread block holds in shared memory.
    pub(super) tile: DynLayout,
    /// From a place in the tile's (M, N) to the warpgroup that computes it.
    pub(super) warpgroups: DynLayout,
    /// Eight swizzled rows of shared memory, from which every tile there is built.
    pub(super) atom: DynLayout,
    /// (rows, BK, stage) in shared memory, for A and for B, each by `Major`.
    stages: [[DynLayout; 2]; 2],
}

pub(super) type Swizzle128 = Layout!(Sw<3, 3, 3> o 0 o (8, 64):(64, 1));

/// The plans that products choose from, fastest per element first.
pub(super) static BUILT_IN: LazyLock<[Plan; 4]> = LazyLock::new(|| {
    [
        Plan::new::<Layout!((128, 256, 64, 4)), Layout!((2, 1):(1, 0)), Swizzle128>(),
        Plan::new::<Layout!((128, 128, 64, 6)), Layout!((2, 1):(1, 0)), Swizzle128>(),
        Plan::new::<Layout!((128, 64, 64, 8)), Layout!((2, 1):(1, 0)), Swizzle128>(),
        Plan::new::<Layout!((64, 64, 64, 8)), Layout!((1, 1):(0, 0)), Swizzle128>(),
    ]
});

impl Plan {
    /// An atom that does not divide the tile fails the build.
    pub(super) fn new<Tile: Tree + Default, Warpgroups: Layout, Atom: Layout>() -> Self {
        /// Copies of the atom follow one another across the consecutive dimension, so that a TMA box is dense.
        fn stages(atom: impl Layout, shape: impl Tree) -> [DynLayout; 2] {
            [
                atom.tile_to_shape(shape).to_dyn(),
                atom.select::<(U1, U0)>().tile_to_shape_by(shape, layout!((1, 0, 2))).to_dyn(),
            ]
        }
        let (tile, atom) = (make_layout(Tile::default()), Atom::STATIC);
        Self {
            tile: tile.to_dyn(),
            warpgroups: Warpgroups::STATIC.to_dyn(),
            atom: atom.to_dyn(),
            stages: [
                stages(atom, tile.select::<(U0, U2, U3)>().shape()),
                stages(atom, tile.select::<(U1, U2, U3)>().shape()),
            ],
        }
    }

    /// The layout in shared memory of operand 0 (A) or 1 (B).
    pub(super) fn stages(&self, operand: usize, major: Major) -> &DynLayout {
        &self.stages[operand][major as usize]
    }

    /// BM, BN, BK and the number of stages.
    pub(super) fn extents(&self) -> [i64; 4] {
        let leaves = self.tile.leaves().expect("a compact layout has integer strides");
        std::array::from_fn(|mode| leaves[mode].extent)
    }

    /// The number of tiles in an `m` x `n` result.
    pub(super) fn tile_count(&self, m: usize, n: usize) -> usize {
        let [rows, columns, ..] = self.extents().map(|extent| extent as usize);
        size(ceil_div((m, n), (rows, columns))).0 as usize
    }

    /// The built-in plan that should end soonest.
    pub(super) fn choose(m: usize, n: usize, multiprocessors: usize) -> &'static Self {
        // The multiprocessors take tiles in waves. A tile's time goes to its products, and to moving its two panels,
        // which weighs more the smaller the tile is.
        const PRODUCTS_PER_LOAD: usize = 48;
        let time = |plan: &&Self| {
            let [rows, columns, ..] = plan.extents().map(|extent| extent as usize);
            plan.tile_count(m, n).div_ceil(multiprocessors) * (rows * columns + PRODUCTS_PER_LOAD * (rows + columns))
        };
        BUILT_IN.iter().min_by_key(time).expect("there are built-in plans")
    }
}
