use layout_gemm::cuda::{DeviceView, DeviceViewMut, Gpu};
use layout_gemm::{Gemm, f16};

pub fn prepare(gpu: &Gpu, a: &DeviceView<'_, f16>, b: &DeviceView<'_, i8>, c: &DeviceViewMut<'_, f32>) {
    let _ = gpu.prepare(&Gemm::new(), a, b, c);
}

fn main() {}
