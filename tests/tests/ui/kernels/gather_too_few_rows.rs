use layout_kernel::prelude::*;

fn kernel(y: Out<f32, 8, 64>, table: In<f32>, tokens: In<i32>) {
    let tokens = tokens.row::<4>(0).t();
    y.store(table.tiles::<8, 64>(0).gather(tokens, 0));
}

fn main() {
    Kernel::new(kernel).unwrap();
}
