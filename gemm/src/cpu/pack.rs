//! Packing: a block of A or B is copied into panels that the microkernel reads from start to end.

use layout_types::prelude::*;
use layout_types::results::{MakeLayout, Upcast};
use layout_types::typenum::U2;

use super::kernels::Kernel;
use super::simd::{CACHE_LINE, Scalar, Simd};
use crate::product::{Matrix, extents};

/// (`Width`, depth, panel), compact: one step of the depth is `Width` consecutive elements.
pub(super) type Panels<Width> = MakeLayout<(Width, usize, usize)>;

/// The panels that hold a block of (width, depth).
#[inline(always)]
pub(super) fn packed_layout<Width: Int>(block: Matrix) -> Panels<Width> {
    let [width, depth] = extents(block);
    make_layout((layout!(type Width), depth, size(ceil_div(width, layout!(type Width))).value() as usize))
}

/// A packed block. Its last panel is filled up with zeros.
pub(super) struct Packed<'a, T, Width: Int> {
    buffer: &'a [T],
    layout: Panels<Width>,
}

impl<'a, T: Scalar, Width: Int> Packed<'a, T, Width> {
    #[inline(always)]
    pub(super) fn scalars(&self) -> View<'a, T, Panels<Width>> {
        View::new(self.buffer, self.layout).expect("`pack` wrote through this layout")
    }

    /// The same panels in whole vectors.
    #[inline(always)]
    pub(super) fn vectors<S: Simd<T>>(&self) -> View<'a, S::Array, Upcast<Panels<Width>, S::Lanes>> {
        View::new(S::arrays(self.buffer), self.layout.upcast::<S::Lanes>()).expect("a panel's width is whole vectors")
    }
}

/// Copies a block of (width, depth) into `buffer`.
pub(super) fn pack<'a, K: Kernel, Width: Int>(
    simd: K::Simd,
    block: View<'_, K::Scalar, Matrix>,
    buffer: &'a mut [K::Scalar],
) -> Packed<'a, K::Scalar, Width> {
    let (layout, [_, depth]) = (packed_layout::<Width>(block.layout()), extents(block.layout()));
    let mut panels = ViewMut::new(buffer, layout).expect("the buffer holds the largest block");
    simd.enable(
        #[inline(always)]
        || {
            for index in 0..layout.get::<U2>().size() {
                let mut panel = panels.reborrow().slice((Keep, Keep, index));
                match block.tile((layout!(type Width), depth), (index, 0)) {
                    Tile::Whole(source) => copy(source, panel),
                    Tile::Edge(source) => {
                        panel.fill(K::Scalar::ZERO);
                        copy(source, panel.block(source.layout().shape(), (0, 0)));
                    }
                }
            }
        },
    );
    Packed { buffer, layout }
}

/// The thread's packing memory. It grows to the block sizes at most, and is kept for the next product.
pub(super) struct Scratch<T: Scalar>(Vec<T>);

impl<T: Scalar> Scratch<T> {
    pub(super) fn take() -> Self {
        Self(T::spare().try_with(|spare| spare.take()).unwrap_or_default())
    }

    /// Two buffers with the given lengths. Each starts on a cache line, so that no vector straddles two.
    pub(super) fn split(&mut self, lengths: [usize; 2]) -> [&mut [T]; 2] {
        let line = CACHE_LINE / size_of::<T>();
        let [first, second] = lengths.map(|len| len.next_multiple_of(line));
        if self.0.len() < first + second + line {
            self.0 = vec![T::ZERO; first + second + line];
        }
        let skipped = self.0.as_ptr().align_offset(CACHE_LINE).min(line);
        self.0[skipped..].split_at_mut(first).into()
    }
}

impl<T: Scalar> Drop for Scratch<T> {
    fn drop(&mut self) {
        // A thread that is ending has nowhere to keep it.
        let _ = T::spare().try_with(|spare| spare.set(std::mem::take(&mut self.0)));
    }
}
