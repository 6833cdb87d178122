struct Unchecked;

impl layout_gemm::cuda::DeviceAddend for Unchecked {}

fn main() {}
