use layout_gemm::{Gemm, Matrix, View, ViewMut};

pub fn run(a: View<'_, f32, Matrix>, c: ViewMut<'_, f32, Matrix>) {
    let _ = Gemm::new().a_scales(a).contract("ij,jk", a, a, c);
}

fn main() {}
