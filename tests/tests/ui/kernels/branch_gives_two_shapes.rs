use layout_kernel::prelude::*;

fn kernel(y: Out<f32, 8, 64>) {
    let tile = y.load();
    y.store(y.rows().gt(8).if_else(|| tile, || tile.row_sum()));
}

fn main() {
    Kernel::new(kernel).unwrap();
}
