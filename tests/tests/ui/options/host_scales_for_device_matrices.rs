use layout_gemm::cuda::{DeviceView, DeviceViewMut, Gpu};
use layout_gemm::{Gemm, Matrix, View};

pub fn run(gpu: &Gpu, a: &DeviceView<'_, f32>, c: &DeviceViewMut<'_, f32>, scales: View<'_, f32, Matrix>) {
    let _ = gpu.prepare(&Gemm::new().b_scales(scales), a, a, c);
}

fn main() {}
