use layout_kernel::prelude::*;

fn kernel(y: Out<f32, 1, 1>, x: In<f32>) {
    let total = range(0, 4).fold(0.0_f32, |total, _| total);
    y.store(x.tile_under(y) + total);
}

fn main() {
    Kernel::new(kernel).unwrap();
}
