use layout_gemm::cuda::Plan;
use layout_gemm::layout;

fn main() {
    // too_much_shared_memory
    Plan::<i8>::mma(layout!((128, 128, 128, 4)), layout!((2, 2)), layout!(Sw<3, 4, 3>));
    // too_many_sums
    Plan::simt(layout!((256, 128, 8, 2)), layout!((4, 2)));
    // swizzle_of_another_type
    Plan::<f32>::wgmma(layout!((64, 64, 32, 2)), layout!((1, 1, 1)), layout!((1, 1, 1)), layout!(Sw<3, 2, 3>));
    // tile_without_stages, run_time_stages and negative_warps
    Plan::simt(layout!((128, 128, 8, 4)), layout!((2, 2)));
}
