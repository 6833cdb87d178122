use layout_kernel::prelude::*;

fn kernel(y: Out<f32, 8, 64>, x: In<f16>) {
    y.store(y.load() + x.tile_under(y));
}

fn main() {
    Kernel::new(kernel).unwrap();
}
