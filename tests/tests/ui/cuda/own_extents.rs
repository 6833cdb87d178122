struct Unchecked;

impl layout_gemm::cuda::Extents<4> for Unchecked {}

fn main() {}
