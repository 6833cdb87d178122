//! A 3x3 convolution of NHWC images that are padded with zeros. It is a plain product: one layout makes the images a matrix.

use layout_kernel::prelude::*;

/// The extents of a batch of images.
#[derive(Clone, Copy, Debug)]
pub struct Images {
    pub count: usize,
    pub height: usize,
    pub width: usize,
    pub channels: usize,
}

impl Images {
    pub fn pixels(self) -> usize {
        self.count * self.height * self.width
    }

    /// (channel, x, y, image) -> offset.
    pub fn layout(self) -> impl Layout {
        make_layout((self.channels, self.width, self.height, self.count))
    }

    /// ((x, y, image), (channel, dx, dy)) -> (channel, x + dx - 1, y + dy - 1, image): a row for the patch around each pixel.
    /// [`Masked`] reads zeros where that leaves the image.
    pub fn im2col(self) -> CoordTensor<impl Tree, impl Layout> {
        let Self { count, height, width, channels } = self;
        layout!(ArithTuple(0, -1, -1, 0) o
            (({width}, {height}, {count}), ({channels}, 3, 3)):((1@1, 1@2, 1@3), (1@0, 1@1, 1@2)))
    }
}

/// `y` has a row for each pixel, and `filters` a row for each of `y`'s channels, in the order of a patch.
pub fn convolution<E: Float, const M: usize, const N: usize, const K: usize>(
    y: Out<E, M, N>,
    patches: In<E>,
    filters: In<E>,
) {
    let [i, j, _] = y.position();
    let steps = range(0, patches.columns().div_ceil(K));
    let (patches, filters) = (patches.tiles::<M, K>(0), filters.tiles::<N, K>(0));
    y.store(steps.fold(Mat::zeros(), |sums, k| patches.load(i, k).mma(filters.load(j, k).t(), sums)).cast());
}
