//! A view's tiles and thread partitions as rayon's parallel iterators.

use rayon::iter::{IndexedParallelIterator, IntoParallelIterator, ParallelIterator};

use super::parts::{Counting, Tiling};
use super::results::{ClippedTile, WholeTile};
use super::{Tile, View, ViewMut};
use crate::tensor::results::LocalPartition;
use crate::tensor::{ThreadCount, check_partitions, part};
use crate::type_level::op;
use crate::{Layout, Stride, Tree};

/// A view that several threads take different parts of.
struct Divided<V>(V);

// SAFETY: `in_parallel` lets each thread have only the parts that no other gets, as if those had been sent to it.
unsafe impl<V: Send> Sync for Divided<V> {}

impl<V> Divided<V> {
    /// A method, so that a closure captures the whole of `self`.
    #[inline(always)]
    fn view(&self) -> &V {
        &self.0
    }
}

/// Calls `part` once for each number below `count`. It must give different elements for different numbers.
fn in_parallel<V: Send, P: Send>(
    view: V,
    count: usize,
    part: impl Fn(&V, usize) -> P + Send + Sync,
) -> impl IndexedParallelIterator<Item = P> {
    let divided = Divided(view);
    (0..count).into_par_iter().map(move |number| part(divided.view(), number))
}

macro_rules! parallel {
    ($View:ident, $Bound:ident, $example:literal) => {
        #[layout_macros::with_hygiene_of($View)]
        impl<'a, T: $Bound, L: Layout> $View<'a, T, L> {
            /// [`tiles`](Self::tiles), in parallel. It needs the feature `rayon`.
            ///
            /// ```
            #[doc = $example]
            /// assert_eq!(view.par_tiles(layout!((2, 2))).filter(|tile| matches!(tile, Tile::Edge(_))).count(), 1);
            /// # Ok::<(), layout_types::Error>(())
            /// ```
            #[track_caller]
            pub fn par_tiles<S: Tree>(
                self,
                shape: S,
            ) -> impl IndexedParallelIterator<Item = Tile<$View<'a, T, WholeTile<L, S>>, $View<'a, T, ClippedTile<L, S>>>> {
                check_at_build!(Counting::<L, S>::PLAN.accept());
                let count = Counting::<L, S>::run(self.layout(), shape, ()).size();
                in_parallel(self, count, move |view, index| view.tile_of(Tiling::<L, S, usize>::run(view.layout(), shape, index)))
            }

            /// [`blocks`](Self::blocks), in parallel. It needs the feature `rayon`.
            ///
            /// ```
            #[doc = $example]
            /// assert_eq!(view.par_blocks((2, 2)).map(|block| block[0]).sum::<i32>(), 4);
            /// # Ok::<(), layout_types::Error>(())
            /// ```
            #[track_caller]
            pub fn par_blocks<S: Tree>(self, shape: S) -> impl IndexedParallelIterator<Item = $View<'a, T, ClippedTile<L, S>>> {
                check_at_build!(Counting::<L, S>::PLAN.accept());
                let count = Counting::<L, S>::run(self.layout(), shape, ()).size();
                in_parallel(self, count, move |view, index| view.block_of(Tiling::<L, S, usize>::run(view.layout(), shape, index)))
            }

            /// [`partitions`](crate::Tensor::partitions), in parallel. It needs the feature `rayon`.
            ///
            /// ```
            #[doc = $example]
            /// assert_eq!(view.par_partitions(layout!((2, 1):(1, 0))).map(|row| row[2]).sum::<i32>(), 9);
            /// # Ok::<(), layout_types::Error>(())
            /// ```
            #[track_caller]
            pub fn par_partitions<Threads: Layout>(
                self,
                threads: Threads,
            ) -> impl IndexedParallelIterator<Item = LocalPartition<Self, Threads>> {
                check_at_build!(check_partitions::<Self, Threads>());
                let count = ThreadCount::<Threads>::run(threads, (), ()).value() as usize;
                // SAFETY: the rule proves each part's bounds, and different threads have different places in a tile.
                in_parallel(self, count, move |view, thread| unsafe { part::<_, op::clipped_partition, _, _>(view, threads, thread) })
            }
        }
    };
}

parallel!(
    View,
    Sync,
    "# use layout_types::prelude::*;\nuse rayon::prelude::*;\n\nlet view = View::new(&[1, 2, 3, 4, 5, 6], layout!((2, 3):(3, 1)))?;"
);
parallel!(
    ViewMut,
    Send,
    "# use layout_types::prelude::*;\nuse rayon::prelude::*;\n\nlet mut data = [1, 2, 3, 4, 5, 6];\nlet view = ViewMut::new(&mut data, layout!((2, 3):(3, 1)))?;"
);
