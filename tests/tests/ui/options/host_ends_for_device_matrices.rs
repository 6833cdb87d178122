use layout_gemm::Gemm;
use layout_gemm::cuda::{DeviceView, DeviceViewMut, Gpu};

pub fn run(gpu: &Gpu, a: &DeviceView<'_, f32>, c: &DeviceViewMut<'_, f32>, ends: &[u32]) {
    let _ = gpu.prepare(&Gemm::new().grouped(ends), a, a, c);
}

fn main() {}
