//! A module for `.ci/cpu wasm`. WebAssembly has no threads, no clock and no process number, and asking for one traps.

use layout_gemm::cpu::Cpu;
use layout_gemm::{Gemm, View, ViewMut, layout};

/// Large enough to be shared between threads, on a target that has them.
const SIZE: usize = 200;

/// Whether a square of ones multiplies, with rayon's pool and with a pool of the product's own.
#[unsafe(no_mangle)]
pub extern "C" fn ones_multiply() -> bool {
    let (ones, square) = (vec![1.0_f32; SIZE * SIZE], layout!((SIZE, SIZE):(SIZE, 1)));
    [Cpu::new(), Cpu::new().own_threads(2)].iter().all(|cpu| {
        let (a, mut c) = (View::new(&ones, square).unwrap(), vec![0.0_f32; SIZE * SIZE]);
        cpu.run(&Gemm::new(), a, a, ViewMut::new(&mut c, square).unwrap()).unwrap();
        c.iter().all(|&sum| sum == SIZE as f32)
    })
}
