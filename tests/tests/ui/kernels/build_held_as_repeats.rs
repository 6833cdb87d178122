use layout_kernel::prelude::*;

fn kernel(y: Out<f32, 8, 64>) {
    y.store(y.load().held_as(layout!((32, 16):(1, 16))));
}

fn main() {
    Kernel::new(kernel).unwrap();
}
