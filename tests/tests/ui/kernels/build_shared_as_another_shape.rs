use layout_kernel::prelude::*;

fn kernel(y: Out<f32, 8, 64>) {
    y.store(y.load().shared_as(layout!((64, 8):(8, 1))));
}

fn main() {
    Kernel::new(kernel).unwrap();
}
