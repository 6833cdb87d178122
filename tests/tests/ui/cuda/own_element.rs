#[derive(Clone, Copy, Default)]
struct Byte(u8);

impl layout_gemm::cuda::Multiply<Byte, f64> for f64 {}

fn main() {}
