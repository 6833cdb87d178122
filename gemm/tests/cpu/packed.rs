//! The memory of packed weights.

use layout_gemm::cpu::{Cpu, Element, Multiply};
use layout_gemm::layout_types::prelude::*;
use layout_gemm::{Gemm, bf16};

use crate::cases::row_major;
use crate::memory::allocated_by;
use crate::suite::Number;

/// Packs a `k` x `n` matrix whose values need all eight bits, checks a product with it, and returns the bytes of a copy.
fn bytes_when_packed<T: Multiply<T, <T as Element>::Sum, Sum: Number> + Number>(
    cpu: &Cpu,
    k: usize,
    n: usize,
) -> usize {
    let values =
        Vec::from_iter((0..k * n).map(|index| T::round([127.0, -128.0, 1.0, 0.0, 3.0][index * index / 3 % 5])));
    let b = View::new(&values, row_major(k, n)).unwrap();
    let packed = cpu.pack(b).unwrap();
    for m in [1, 3] {
        let a = Vec::from_iter((0..m * k).map(|index| T::round((index % 3) as f64)));
        let mut c = vec![<T::Sum>::round(7.0); m * n];
        let (a, result) = (View::new(&a, row_major(m, k)).unwrap(), ViewMut::new(&mut c, row_major(m, n)).unwrap());
        cpu.run(&Gemm::new(), a, &packed, result).unwrap();
        let sum = |at: usize| (0..k).map(|step| a[(at / n, step)].into() * b[(step, at % n)].into()).sum::<f64>();
        assert!(c.iter().enumerate().all(|(at, &found)| found.into() == sum(at)), "{m}x{n}x{k} on {cpu:?}");
    }
    allocated_by(|| drop(std::hint::black_box(packed.clone())))
}

#[test]
fn packed_weights_take_about_the_memory_of_their_elements() {
    for cpu in crate::cpus().into_iter().chain([crate::amx::model()]) {
        for [k, n] in [[9000, 1], [4100, 3], [1, 9000], [128, 64]] {
            let elements = k * n + 64;
            assert!(bytes_when_packed::<f32>(&cpu, k, n) <= 4 * elements, "{k}x{n} on {cpu:?}");
            assert!(bytes_when_packed::<bf16>(&cpu, k, n) <= 2 * elements, "{k}x{n} on {cpu:?}");
            assert!(bytes_when_packed::<i8>(&cpu, k, n) <= elements, "{k}x{n} on {cpu:?}");
        }
    }
}
