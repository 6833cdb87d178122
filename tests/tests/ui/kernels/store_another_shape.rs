use layout_kernel::prelude::*;

fn kernel(y: Out<f32, 32, 64>, x: In<f32>) {
    let [i, j, _] = y.position();
    y.store(x.tiles::<64, 32>(0).load(j, i));
}

fn main() {
    Kernel::new(kernel).unwrap();
}
