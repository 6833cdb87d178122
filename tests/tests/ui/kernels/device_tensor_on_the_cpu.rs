use layout_kernel::prelude::*;

fn copy(y: Out<f32, 1, 64>, x: In<f32>) {
    y.store(x.tile_under(y));
}

fn main() -> Result<(), layout_kernel::Error> {
    let gpu = Gpu::new(0)?;
    let (x, mut y) = (gpu.stream().alloc_zeros::<f32>(4)?, [0.0_f32; 4]);
    let (x, y) = (DeviceTensor::new(x.as_view(), layout!(4:1))?, ViewMut::new(&mut y, layout!(4:1))?);
    Kernel::new(copy)?.run(&Cpu::new(), (y, x))
}
