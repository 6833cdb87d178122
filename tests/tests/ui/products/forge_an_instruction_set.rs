use layout_gemm::cpu::{Cpu, Isa};

fn main() {
    let mut cpu = Cpu::new();
    cpu.isa = Isa::Avx512Bf16;
    cpu.caches.l1 = 0;
}
