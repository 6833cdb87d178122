use layout_kernel::prelude::*;

fn kernel(y: Out<f32, 64, 64>, a: In<f16>, b: In<bf16>) {
    y.store(a.tile_under(y).dot(b.tile_under(y)));
}

fn main() {
    Kernel::new(kernel).unwrap();
}
