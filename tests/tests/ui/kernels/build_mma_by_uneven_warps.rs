use layout_kernel::prelude::*;

fn kernel(y: Out<f32, 64, 64>, x: In<f16>) {
    let x = x.tile_under(y);
    y.store(x.mma_by(layout!((3, 1):(1, 0)), x, Mat::zeros()));
}

fn main() {
    Kernel::new(kernel).unwrap();
}
