use layout_gemm::cuda::DeviceView;
use layout_gemm::{Gemm, Matrix, View, ViewMut};

pub fn run(a: View<'_, f32, Matrix>, c: ViewMut<'_, f32, Matrix>, scales: DeviceView<'_, f32>) {
    let _ = Gemm::new().a_scales(scales).run(a, a, c);
}

fn main() {}
