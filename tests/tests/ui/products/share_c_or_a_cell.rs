use std::cell::Cell;

use layout_gemm::{Gemm, Matrix, ViewMut};

fn c_as_an_input(mut c: ViewMut<f32, Matrix>) {
    let _ = Gemm::new().run(c.as_view(), c.as_view(), c.reborrow());
}

fn main() {
    let calls = Cell::new(0);
    let _ = Gemm::new().map(|x: f32, _| x + calls.replace(1) as f32);
}
