use layout_gemm::cuda::DeviceView;
use layout_gemm::cuda::cudarc::driver::CudaSlice;
use layout_gemm::layout;

pub fn scale(a: DeviceView<'_, f32>, scales: CudaSlice<f32>) {
    let scaled = a.scaled(DeviceView::new(scales.as_view(), layout!(1:0)).unwrap());
    drop(scales);
    println!("{scaled:?}");
}

fn main() {}
