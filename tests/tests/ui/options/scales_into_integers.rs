use layout_gemm::{Gemm, Matrix, View, ViewMut};

pub fn run(a: View<'_, i8, Matrix>, scales: View<'_, f32, Matrix>, c: ViewMut<'_, i32, Matrix>) {
    let _ = Gemm::new().a_scales(scales).run(a, a, c);
}

fn main() {}
