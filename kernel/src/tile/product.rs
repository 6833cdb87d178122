//! Products of tiles, and the layouts by which a user steers a GPU.

use layout_types::{DynLayout, Layout};

use super::array::{Array, Mat};
use super::element::{Factor, Item, Typed};
use super::ir::{self, Op, Product};
use super::overrides::{Override, check_at_build};
use super::shape::{self, Extents};
use super::trace::{Handle, define, with_recorder};

#[track_caller]
pub(super) fn multiply(
    factors: [Handle; 2],
    addend: Option<Handle>,
    warps: Option<DynLayout>,
    ty: ir::Type,
    shape: ir::Shape,
) -> Handle {
    with_recorder(|recorder| {
        let [a, b] = factors.map(|factor| recorder.value(factor));
        let addend = addend.map(|addend| recorder.value(addend));
        let product = recorder.define(Op::Product(Product { a, b, addend, scale: None, warps }), ty, shape);
        recorder.handle(product)
    })
}

impl<E: Factor, const M: usize, const K: usize> Mat<E, M, K> {
    #[track_caller]
    fn product<const N: usize>(
        self,
        b: Mat<E, K, N>,
        addend: Option<Handle>,
        warps: Option<DynLayout>,
    ) -> Mat<E::Accumulator, M, N> {
        let ty = <E::Accumulator as Typed>::TYPE;
        Array::from_handle(multiply([self.handle, b.handle], addend, warps, ty, shape::Mat::<M, N>::SHAPE))
    }

    /// The matrix product `self * b`.
    ///
    /// ```
    /// use layout_kernel::prelude::*;
    ///
    /// fn square(y: Out<i32, 16, 16>, x: In<i8>) {
    ///     let x = x.whole_rows::<16, 16>(0).load(0, 0);
    ///     y.store(x.dot(x));
    /// }
    ///
    /// let (x, mut y) = (View::new(&[1, 2, 3, 100], layout!((2, 2):(2, 1)))?, [0; 4]);
    /// Kernel::new(square)?.run(&Cpu::new(), (ViewMut::new(&mut y, x.layout())?, x))?;
    /// assert_eq!(y, [7, 202, 303, 10006]);
    /// # Ok::<(), layout_kernel::Error>(())
    /// ```
    #[track_caller]
    pub fn dot<const N: usize>(self, b: Mat<E, K, N>) -> Mat<E::Accumulator, M, N> {
        self.product(b, None, None)
    }

    /// `self * b + accumulators`. A GPU multiplies `f32` with all its bits, and the other types on its tensor cores.
    ///
    /// ```
    /// use layout_kernel::prelude::*;
    ///
    /// /// `y = x * weights^T`.
    /// fn linear(y: Out<f32, 64, 64>, x: In<f32>, weights: In<f32>) {
    ///     let [i, j, batch] = y.position();
    ///     let steps = x.columns().div_ceil(32);
    ///     let (x, weights) = (x.tiles::<64, 32>(batch), weights.tiles::<64, 32>(0));
    ///     y.store(range(0, steps).fold(Mat::zeros(), |sums, k| x.load(i, k).mma(weights.load(j, k).t(), sums)));
    /// }
    ///
    /// let (x, mut y) = ([1.0, 2.0, 3.0, 4.0], [0.0; 4]);
    /// let x = View::new(&x, layout!((2, 2):(2, 1)))?;
    /// Kernel::new(linear)?.run(&Cpu::new(), (ViewMut::new(&mut y, x.layout())?, x, x))?;
    /// assert_eq!(y, [5.0, 11.0, 11.0, 25.0]);
    /// # Ok::<(), layout_kernel::Error>(())
    /// ```
    #[track_caller]
    pub fn mma<const N: usize>(
        self,
        b: Mat<E, K, N>,
        accumulators: Mat<E::Accumulator, M, N>,
    ) -> Mat<E::Accumulator, M, N> {
        self.product(b, Some(accumulators.handle), None)
    }

    /// [`mma`](Self::mma), with a GPU's warps arranged over the result by `warps`: the layout (down, across) ->
    /// number that `make_tiled_mma` takes. See [`held_as`](Self::held_as) for an example.
    ///
    /// `wgmma` needs the warps of each warpgroup to lie one below another. Any other arrangement uses `mma.sync`.
    #[track_caller]
    pub fn mma_by<const N: usize, L: Layout>(
        self,
        warps: L,
        b: Mat<E, K, N>,
        accumulators: Mat<E::Accumulator, M, N>,
    ) -> Mat<E::Accumulator, M, N> {
        check_at_build!(Override::Warps.check_type::<L>(shape::Mat::<M, N>::SHAPE));
        self.product(b, Some(accumulators.handle), Some(warps.to_dyn()))
    }
}

impl<E: Item, const M: usize, const N: usize> Mat<E, M, N> {
    /// The same tile, which a GPU holds in `layout`: (thread, value) -> column-major index, as in CuTe. What is
    /// computed from it element by element follows that layout. The CPU ignores it.
    ///
    /// A layout that does not fit the tile fails the build, here and in [`shared_as`](Self::shared_as) and
    /// [`mma_by`](Self::mma_by). If it has run-time integers, [`Kernel::new`](crate::Kernel::new) refuses it instead.
    ///
    /// ```
    /// use layout_kernel::prelude::*;
    ///
    /// fn square(y: Out<f32, 64, 64>, x: In<f16>) {
    ///     let x = x.tile_under(y).shared_as(layout!(Sw<3, 3, 3> o (64, 64):(64, 1)));
    ///     let product = x.mma_by(layout!((2, 2):(1, 2)), x, Mat::zeros());
    ///     // Each of 128 threads has four neighbouring columns of eight rows.
    ///     y.store(product.held_as(layout!(((16, 8), (4, 8)):((256, 1), (64, 8)))));
    /// }
    /// Kernel::new(square)?;
    /// # Ok::<(), layout_kernel::Error>(())
    /// ```
    #[track_caller]
    pub fn held_as<L: Layout>(self, layout: L) -> Self {
        check_at_build!(Override::Held.check_type::<L>(shape::Mat::<M, N>::SHAPE));
        let hold = |[operand]: [_; 1]| Op::HeldAs(operand, layout.to_dyn());
        Self::from_handle(define(E::TYPE, shape::Mat::<M, N>::SHAPE, [self.handle], hold))
    }

    /// The same tile. Whenever a GPU keeps it in shared memory, for a product or to pass it between threads, it does so in
    /// `layout`: (row, column) -> offset, which may have a swizzle. The CPU ignores it. See
    /// [`held_as`](Self::held_as) for an example.
    ///
    /// In a loop of products, a load with such a layout runs ahead with the products' operands, whatever reads it.
    #[track_caller]
    pub fn shared_as<L: Layout>(self, layout: L) -> Self {
        check_at_build!(Override::Shared.check_type::<L>(shape::Mat::<M, N>::SHAPE));
        with_recorder(|recorder| {
            let value = recorder.value(self.handle);
            recorder.definition(value).shared_as = Some(layout.to_dyn());
        });
        self
    }
}
