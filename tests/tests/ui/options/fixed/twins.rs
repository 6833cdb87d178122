//! What the mistakes beside this folder should have been. It is compiled, and `gemm/tests/cpu/options.rs` runs such products.

use layout_gemm::cuda::cudarc::driver::CudaSlice;
use layout_gemm::cuda::{DeviceView, DeviceViewMut, Gpu};
use layout_gemm::layout_types::Layout;
use layout_gemm::{CustomEpilogue, Gemm, Matrix, View, ViewMut};

pub fn gated_with_beta(a: View<'_, f32, Matrix>, c: ViewMut<'_, f32, Matrix>) {
    let _ = Gemm::new().gated().residual(a).run(a, a, c);
}

pub fn scales_into_integers(a: View<'_, i8, Matrix>, scales: View<'_, f32, Matrix>, c: ViewMut<'_, f32, Matrix>) {
    let _ = Gemm::new().a_scales(scales).run(a, a, c);
}

pub fn bytes_into_floats_unscaled(a: View<'_, i8, Matrix>, scales: View<'_, f32, Matrix>, c: ViewMut<'_, f32, Matrix>) {
    let _ = Gemm::new().b_scales(scales).run(a, a, c);
}

pub fn scales_of_another_type(a: View<'_, f32, Matrix>, c: ViewMut<'_, f32, Matrix>, scales: View<'_, f32, Matrix>) {
    let _ = Gemm::new().b_scales(scales).run(a, a, c);
}

pub fn device_scales_on_the_cpu(a: View<'_, f32, Matrix>, c: ViewMut<'_, f32, Matrix>, scales: View<'_, f32, Matrix>) {
    let _ = Gemm::new().a_scales(scales).run(a, a, c);
}

pub fn ends_of_another_type(a: View<'_, f32, Matrix>, c: ViewMut<'_, f32, Matrix>, ends: &[u32]) {
    let _ = Gemm::new().grouped(ends).run(a, a, c);
}

pub fn gated_static_product(a: View<'_, f32, Layout!((2, 2):(2, 1))>, c: ViewMut<'_, f32, Layout!((2, 1):(1, 1))>) {
    let _ = Gemm::new().gated().run(a, a, c);
}

pub fn custom_epilogue_in_f64(function: &CustomEpilogue, a: View<'_, f32, Matrix>, c: ViewMut<'_, f32, Matrix>) {
    let _ = Gemm::new().epilogue(function).run(a, a, c);
}

pub fn scaled_contraction(a: View<'_, f32, Matrix>, c: ViewMut<'_, f32, Matrix>) {
    let _ = Gemm::new().a_scales(a).run(a, a, c);
}

pub fn device_scales_for_host_matrices(gpu: &Gpu, a: View<'_, f32, Matrix>, c: ViewMut<'_, f32, Matrix>, scales: View<'_, f32, Matrix>) {
    let _ = gpu.run(&Gemm::new().a_scales(scales), a, a, c);
}

pub fn host_scales_for_device_matrices(gpu: &Gpu, a: &DeviceView<'_, f32>, c: &DeviceViewMut<'_, f32>, scales: DeviceView<'_, f32>) {
    let _ = gpu.prepare(&Gemm::new().b_scales(scales), a, a, c);
}

pub fn host_ends_for_device_matrices(gpu: &Gpu, a: &DeviceView<'_, f32>, c: &DeviceViewMut<'_, f32>, ends: &CudaSlice<u32>) {
    let _ = gpu.prepare(&Gemm::new().grouped(ends), a, a, c);
}

pub fn device_scales_into_integers(gpu: &Gpu, a: &DeviceView<'_, i8>, scales: &DeviceView<'_, f32>, c: &DeviceViewMut<'_, f32>) {
    let _ = gpu.prepare(&Gemm::new().a_scales(scales), a, a, c);
}

fn main() {}
