use layout_gemm::cuda::{Arch, Plan};

fn main() {
    let mut plans = Plan::<f32>::built_in(Arch::Sm80);
    let _ = &mut plans[0].design;
}
