use layout_gemm::cuda::{DeviceView, Gpu};
use layout_gemm::{Gemm, Matrix, View, ViewMut};

pub fn run(gpu: &Gpu, a: View<'_, f32, Matrix>, c: ViewMut<'_, f32, Matrix>, scales: DeviceView<'_, f32>) {
    let _ = gpu.run(&Gemm::new().a_scales(scales), a, a, c);
}

fn main() {}
