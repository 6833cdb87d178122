use layout_gemm::cpu::Packed;
use layout_gemm::{Gemm, Matrix, View, ViewMut};

fn narrow_weights(a: View<f64, Matrix>, b: &Packed<f32>, c: ViewMut<f64, Matrix>) {
    let _ = Gemm::new().run::<f64, f64, f64>(a, b, c);
}

fn narrow_bias(a: View<f64, Matrix>, bias: View<f32, Matrix>, c: ViewMut<f64, Matrix>) {
    let _ = Gemm::new().bias(bias).run(a, a, c);
}

fn main() {}
