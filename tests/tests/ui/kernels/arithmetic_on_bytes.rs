use layout_kernel::prelude::*;

fn kernel(y: Out<i32, 8, 64>, x: In<i8>) {
    let x = x.tile_under(y);
    y.store((x + x).cast::<i32>());
}

fn main() {
    Kernel::new(kernel).unwrap();
}
