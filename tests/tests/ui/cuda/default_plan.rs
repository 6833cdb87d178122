use layout_gemm::cuda::Plan;

fn main() {
    let _: Plan<f32> = Default::default();
}
