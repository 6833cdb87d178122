use layout_kernel::prelude::*;

fn kernel(y: Out<f32, 8, 64>) {
    y.store(y.load().held_as(layout!((32, 8):(1, 32))));
}

fn main() {
    Kernel::new(kernel).unwrap();
}
