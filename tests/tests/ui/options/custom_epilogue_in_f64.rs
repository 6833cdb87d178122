use layout_gemm::{CustomEpilogue, Gemm, Matrix, View, ViewMut};

pub fn run(function: &CustomEpilogue, a: View<'_, f64, Matrix>, c: ViewMut<'_, f64, Matrix>) {
    let _ = Gemm::new().epilogue(function).run(a, a, c);
}

fn main() {}
