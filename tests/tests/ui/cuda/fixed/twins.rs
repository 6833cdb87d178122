//! What the mistakes beside this folder should have been. It is compiled, but to call it would need a GPU.

use layout_gemm::cuda::cudarc::driver::CudaSlice;
use layout_gemm::cuda::{DeviceView, DeviceViewMut, Gpu};
use layout_gemm::{Gemm, Matrix, View, ViewMut, f16, layout};

pub fn scales_freed_before_their_view(a: DeviceView<'_, f32>, scales: CudaSlice<f32>) {
    let scaled = a.scaled(DeviceView::new(scales.as_view(), layout!(1:0)).unwrap());
    println!("{scaled:?}");
}

pub fn operands_of_two_types(gpu: &Gpu, a: &DeviceView<'_, f16>, b: &DeviceView<'_, f16>, c: &DeviceViewMut<'_, f32>) {
    let _ = gpu.prepare(&Gemm::new(), a, b, c);
}

pub fn host_bias_for_device_matrices(gpu: &Gpu, a: &DeviceView<'_, f32>, c: &DeviceViewMut<'_, f32>) {
    let _ = gpu.prepare(&Gemm::new().bias(a), a, a, c);
}

pub fn device_bias_for_host_matrices(gpu: &Gpu, a: View<'_, f32, Matrix>, c: ViewMut<'_, f32, Matrix>) {
    let _ = gpu.run(&Gemm::new().bias(a), a, a, c);
}

fn main() {}
