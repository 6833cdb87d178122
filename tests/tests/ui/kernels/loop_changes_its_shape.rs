use layout_kernel::prelude::*;

fn kernel(y: Out<f32, 8, 1>, x: In<f32>) {
    let x = x.tiles::<8, 64>(0);
    y.store(range(0, 4).fold(Col::<f32, 8>::zeros(), |sums, j| sums + x.load(0, j)));
}

fn main() {
    Kernel::new(kernel).unwrap();
}
