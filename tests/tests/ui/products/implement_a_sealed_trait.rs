use layout_gemm::cpu::{Addend, Multiply, Weights};

struct Tiny;

impl Multiply<Tiny, f64> for f64 {}
impl Weights<f64> for Tiny {}
impl Addend<f64> for Tiny {}

impl Weights<Tiny> for &layout_gemm::cpu::Packed<f32> {}

fn main() {}
