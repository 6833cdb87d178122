use layout_kernel::prelude::*;

fn kernel(y: Out<f32, 8, 64>, scale: f32) {
    y.store(y.load() * scale);
}

fn main() {
    Kernel::new(kernel).unwrap();
}
