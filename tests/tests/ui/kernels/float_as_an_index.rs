use layout_kernel::prelude::*;

fn kernel(y: Out<f32, 8, 64>, x: In<f32>, step: Scalar<f32>) {
    y.store(x.tiles::<8, 64>(0).load(step, 0));
}

fn main() {
    Kernel::new(kernel).unwrap();
}
