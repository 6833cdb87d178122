use layout_kernel::prelude::*;

fn kernel(y: Out<f32, 8, 64>, x: In<f32>) {
    let mut sums = y.load();
    range(0, 4).for_each(|j| sums += x.tiles::<8, 64>(0).load(0, j));
    y.store(sums);
}

fn main() {
    Kernel::new(kernel).unwrap();
}
