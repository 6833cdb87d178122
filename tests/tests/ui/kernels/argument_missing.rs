use layout_kernel::prelude::*;

fn copy(y: Out<f32, 1, 64>, x: In<f32>) {
    y.store(x.tile_under(y));
}

fn main() -> Result<(), layout_kernel::Error> {
    let (x, mut y) = (View::new(&[1.0_f32; 4], layout!(4:1))?, [0.0_f32; 4]);
    Kernel::new(copy)?.run(&Cpu::new(), (ViewMut::new(&mut y, x.layout())?,))
}
