use layout_gemm::cuda::{DeviceView, DeviceViewMut, Gpu};
use layout_gemm::{Error, Gemm, layout};

fn main() -> Result<(), Error> {
    let gpu = Gpu::new(0)?;
    let stream = gpu.context().default_stream();
    let mut buffer = stream.alloc_zeros::<f32>(64)?;
    let a = DeviceView::new(buffer.as_view(), layout!((8, 8):(8, 1)))?;
    let mut c = DeviceViewMut::new(buffer.as_view_mut(), layout!((8, 8):(8, 1)))?;
    gpu.run_on(&stream, &Gemm::new(), &a, &a, &mut c)
}
