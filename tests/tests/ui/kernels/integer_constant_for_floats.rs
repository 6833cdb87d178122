use layout_kernel::prelude::*;

fn kernel(y: Out<f32, 8, 64>) {
    y.store(y.load() * 2);
}

fn main() {
    Kernel::new(kernel).unwrap();
}
