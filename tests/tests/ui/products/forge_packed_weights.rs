use layout_gemm::cpu::Packed;

fn grow(packed: &mut Packed<f32>) {
    packed.k = 1000;
}

fn retype(packed: Packed<u8>) -> Packed<f64> {
    packed
}

fn main() {
    let _ = Packed::<f32>::default();
}
