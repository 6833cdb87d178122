struct Unchecked;

impl layout_gemm::cuda::HostAddend for Unchecked {}

fn main() {}
