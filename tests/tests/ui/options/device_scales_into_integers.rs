use layout_gemm::Gemm;
use layout_gemm::cuda::{DeviceView, DeviceViewMut, Gpu};

pub fn run(gpu: &Gpu, a: &DeviceView<'_, i8>, scales: &DeviceView<'_, f32>, c: &DeviceViewMut<'_, i32>) {
    let _ = gpu.prepare(&Gemm::new().a_scales(scales), a, a, c);
}

fn main() {}
