use layout_kernel::prelude::*;

fn kernel(y: Out<f32, 64, 64>, a: In<f16>, b: In<f16>) {
    let [i, j, _] = y.position();
    let a = a.tiles::<64, 32>(0).load(i, 0);
    let b = b.tiles::<64, 64>(0).load(0, j);
    y.store(a.dot(b));
}

fn main() {
    Kernel::new(kernel).unwrap();
}
