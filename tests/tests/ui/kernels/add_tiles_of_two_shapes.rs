use layout_kernel::prelude::*;

fn kernel(y: Out<f32, 8, 64>, x: In<f32>) {
    let other = x.tiles::<8, 32>(0).load(0, 0);
    y.store(y.load() + other);
}

fn main() {
    Kernel::new(kernel).unwrap();
}
