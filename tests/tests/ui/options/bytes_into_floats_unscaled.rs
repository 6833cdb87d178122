use layout_gemm::{Gemm, Matrix, View, ViewMut};

pub fn run(a: View<'_, i8, Matrix>, c: ViewMut<'_, f32, Matrix>) {
    let _ = Gemm::new().run(a, a, c);
}

fn main() {}
