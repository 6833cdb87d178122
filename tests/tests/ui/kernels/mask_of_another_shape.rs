use layout_kernel::prelude::*;

fn kernel(y: Out<f32, 8, 64>) {
    let mask: Row<bool, 8> = Row::<i32, 8>::iota(0).lt(4);
    y.store(y.load().keep(mask, 0.0));
}

fn main() {
    Kernel::new(kernel).unwrap();
}
