use layout_kernel::prelude::*;

fn kernel(y: Out<bf16, 8, 64>, x: In<f32>) {
    y.store(x.tile_under(y));
}

fn main() {
    Kernel::new(kernel).unwrap();
}
