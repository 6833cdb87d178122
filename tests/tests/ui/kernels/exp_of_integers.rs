use layout_kernel::prelude::*;

fn kernel(y: Out<f32, 8, 64>, x: In<i32>) {
    let powers = x.tile_under(y).exp();
    y.store(powers.cast::<f32>());
}

fn main() {
    Kernel::new(kernel).unwrap();
}
