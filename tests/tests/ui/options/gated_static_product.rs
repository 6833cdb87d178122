use layout_gemm::{Gemm, View, ViewMut};
use layout_gemm::layout_types::Layout;

pub fn run(a: View<'_, f32, Layout!((2, 2):(2, 1))>, c: ViewMut<'_, f32, Layout!((2, 1):(1, 1))>) {
    Gemm::new().gated().run_static(a, a, c);
}

fn main() {}
