use layout_gemm::{Gemm, Matrix, View, ViewMut};

pub fn run(a: View<'_, f32, Matrix>, c: ViewMut<'_, f32, Matrix>, ends: &[usize]) {
    let _ = Gemm::new().grouped(ends).run(a, a, c);
}

fn main() {}
