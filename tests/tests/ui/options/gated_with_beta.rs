use layout_gemm::{Gemm, Matrix, View, ViewMut};

pub fn run(a: View<'_, f32, Matrix>, c: ViewMut<'_, f32, Matrix>) {
    let _ = Gemm::new().gated().beta(1.0).run(a, a, c);
}

fn main() {}
