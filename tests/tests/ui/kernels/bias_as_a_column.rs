use layout_kernel::prelude::*;

fn kernel(y: Out<f32, 8, 64>, bias: In<f32>) {
    y.store(y.load() + bias.row::<64>(0).t());
}

fn main() {
    Kernel::new(kernel).unwrap();
}
