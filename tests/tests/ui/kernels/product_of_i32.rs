use layout_kernel::prelude::*;

fn kernel(y: Out<i32, 64, 64>, x: In<i32>) {
    let x = x.tile_under(y);
    y.store(x.dot(x));
}

fn main() {
    Kernel::new(kernel).unwrap();
}
