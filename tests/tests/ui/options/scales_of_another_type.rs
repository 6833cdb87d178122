use layout_gemm::{Gemm, Matrix, View, ViewMut};

pub fn run(a: View<'_, f32, Matrix>, c: ViewMut<'_, f32, Matrix>, scales: View<'_, f64, Matrix>) {
    let _ = Gemm::new().b_scales(scales).run(a, a, c);
}

fn main() {}
