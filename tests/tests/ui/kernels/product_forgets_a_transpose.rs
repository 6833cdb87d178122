use layout_kernel::prelude::*;

fn kernel(y: Out<f32, 64, 128>, x: In<f16>, weights: In<f16>) {
    let [i, j, _] = y.position();
    let x = x.tiles::<64, 32>(0).load(i, 0);
    let weights = weights.tiles::<128, 32>(0).load(j, 0);
    y.store(x.dot(weights));
}

fn main() {
    Kernel::new(kernel).unwrap();
}
