use layout_kernel::prelude::*;

fn kernel(y: Out<f32, 8, 64>) {
    if y.rows().gt(8) {
        y.store(0.0);
    }
}

fn main() {
    Kernel::new(kernel).unwrap();
}
