use layout_gemm::cuda::Plan;
use layout_gemm::layout;

fn main() {
    Plan::simt(layout!((128, 128, 8, 4)), layout!((-2, -2)));
}
