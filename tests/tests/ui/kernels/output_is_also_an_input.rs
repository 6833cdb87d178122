use layout_kernel::prelude::*;

fn copy(y: Out<f32, 1, 64>, x: In<f32>) {
    y.store(x.tile_under(y));
}

fn main() -> Result<(), layout_kernel::Error> {
    let mut data = [1.0_f32; 4];
    let x = View::new(&data, layout!(4:1))?;
    Kernel::new(copy)?.run(&Cpu::new(), (ViewMut::new(&mut data, x.layout())?, x))
}
