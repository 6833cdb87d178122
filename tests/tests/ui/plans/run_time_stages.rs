use layout_gemm::cuda::Plan;
use layout_gemm::layout;

fn main() {
    let stages = 4;
    Plan::simt(layout!((128, 128, 8, {stages})), layout!((2, 2)));
}
