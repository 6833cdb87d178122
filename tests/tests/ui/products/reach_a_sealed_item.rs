use layout_gemm::Float;
use layout_gemm::cpu::entry_points::EntryPoints;
use layout_gemm::cpu::{Addend, Element, Map, Multiply, Weights};

fn through_bounds<T: Float, E: Element, A: Multiply, M: Map<f32>>(b: impl Weights<f32>, bias: impl Addend<f32>) {
    let _ = A::DTYPES;
    let _ = M::IS_SOME;
    let _ = E::Sum::kernel;
    let _ = b.as_flat();
    let _ = bias.erase("bias");
    let _ = T::on;
}

fn main() {}
