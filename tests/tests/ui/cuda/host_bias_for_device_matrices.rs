use layout_gemm::cuda::{DeviceView, DeviceViewMut, Gpu};
use layout_gemm::{Gemm, Matrix, View};

pub fn prepare(gpu: &Gpu, a: &DeviceView<'_, f32>, c: &DeviceViewMut<'_, f32>, bias: View<'_, f32, Matrix>) {
    let _ = gpu.prepare(&Gemm::new().bias(bias), a, a, c);
}

fn main() {}
