//! Attempts at undefined behaviour from safe code. Those that do not compile are in `tests/tests/ui/products/`.

use layout_gemm::cpu::{Cpu, Isa, Multiply, Packed};
use layout_gemm::layout_types::prelude::*;
use layout_gemm::{Error, Gemm, bf16, f16};

use crate::cases::row_major;
use crate::memory::Guarded;
use crate::suite::Number;

/// A product of ones, whose B was packed by `packer` from a buffer that is gone.
fn by_packed<A: Multiply<B, C> + Number, B: Number, C: Number>(packer: &Cpu, cpu: &Cpu) -> Result<(), Error> {
    for [m, n, k] in [[1, 67, 9], [7, 3, 130], [40, 70, 33]] {
        let packed: Packed<B> = packer.pack(View::new(&vec![B::round(1.0); k * n], row_major(k, n))?)?.clone();
        let (a, mut c) = (vec![A::round(1.0); m * k], Guarded::<C>::zeros(m * n, true));
        cpu.run(&Gemm::new(), View::new(&a, row_major(m, k))?, &packed, ViewMut::new(&mut c, row_major(m, n))?)?;
        assert!(c.iter().all(|&sum| sum.into() == k as f64), "{m}x{n}x{k} on {cpu:?}");
    }
    Ok(())
}

#[test]
fn packed_weights_serve_any_caches_and_any_type_of_a() -> Result<(), Error> {
    for cpu in crate::cpus().into_iter().chain([crate::amx::model()]) {
        let [small, large] = [0, usize::MAX].map(|bytes| cpu.clone().cache_sizes(bytes, bytes));
        for (packer, user) in [(&small, &large), (&large, &small)] {
            by_packed::<bf16, bf16, f32>(packer, user)?;
            by_packed::<f32, bf16, f32>(packer, user)?;
            by_packed::<bf16, f32, f32>(packer, user)?;
            by_packed::<f16, f32, f32>(packer, user)?;
            by_packed::<i8, u8, i32>(packer, user)?;
            by_packed::<u8, u8, i32>(packer, user)?;
        }
    }
    Ok(())
}

#[test]
fn packed_weights_are_refused_by_every_other_instruction_set() -> Result<(), Error> {
    for (packer, user) in Isa::available().flat_map(|one| Isa::available().map(move |other| (one, other))) {
        let outcome = by_packed::<i8, u8, i32>(&Cpu::with_isa(packer)?, &Cpu::with_isa(user)?);
        assert_eq!(outcome.is_ok(), packer == user, "{packer} and {user}");
    }
    Ok(())
}

#[test]
fn packed_weights_are_not_read_past_their_shape() -> Result<(), Error> {
    let (cpu, ones) = (Cpu::default(), View::new(&[1.0_f32], layout!((3, 3):(0, 0)))?);
    let (packed, mut c) = (cpu.pack(ones)?, [7.0_f32; 12]);
    let deeper = View::new(&[1.0_f32], layout!((3, 4):(0, 0)))?;
    assert!(cpu.run(&Gemm::default(), deeper, &packed, ViewMut::new(&mut c, row_major(3, 3))?).is_err());
    assert!(cpu.run(&Gemm::default(), ones, &packed, ViewMut::new(&mut c, row_major(3, 4))?).is_err());
    assert!(cpu.pack(View::new(&[1_i32], row_major(1, 1))?).is_err());
    assert_eq!(c, [7.0; 12]);
    Ok(())
}

fn check_empty<T: Multiply<T, C>, C>() -> Result<(), Error> {
    const HUGE: i64 = i64::MAX;
    let none: &[T] = &[];
    let flat = |rows: i64, columns: i64| layout!(({rows}, {columns}):(0, 0));
    for (cpu, [m, n, k]) in
        crate::cpus().iter().flat_map(|cpu| [[0, 0, HUGE], [HUGE, 0, 0], [0, HUGE, 0]].map(|s| (cpu, s)))
    {
        let (a, b) = (View::new(none, flat(m, k))?, View::new(none, flat(k, n))?);
        let packed = cpu.pack(b)?;
        assert_eq!(packed.shape(), [k as usize, n as usize]);
        cpu.run(&Gemm::new(), a, b, ViewMut::<C, _>::new(&mut [], flat(m, n))?)?;
        cpu.run(&Gemm::new(), a, &packed, ViewMut::<C, _>::new(&mut [], flat(m, n))?)?;
    }
    Ok(())
}

#[test]
fn empty_operands_with_huge_extents_are_not_touched() -> Result<(), Error> {
    check_empty::<f32, f32>()?;
    check_empty::<i8, i32>()
}

#[test]
fn an_empty_addend_or_batch_is_not_repeated() -> Result<(), Error> {
    let (none, one, mut c): (&[f32], _, _) = (&[], View::new(&[1.0_f32], row_major(1, 1))?, [7.0_f32]);
    let no_batch = View::new(none, layout!((1, 1, 0):(1, 1, 1)))?;
    let mut result = ViewMut::new(&mut c, row_major(1, 1))?;
    assert!(Gemm::new().bias(View::new(none, layout!(0:1))?).run(one, one, result.reborrow()).is_err());
    assert!(Gemm::new().residual(no_batch).run(one, one, result.reborrow()).is_err());
    assert!(Gemm::new().run(no_batch, one, result.reborrow()).is_err());
    assert!(Gemm::new().run(one, no_batch, result).is_err());
    assert_eq!(c, [7.0]);
    Ok(())
}

#[test]
fn sizes_that_wrap_round_are_refused() {
    let half = 1 << (usize::BITS / 2);
    for [m, n, k] in [[half, half, half], [half, 0, half], [usize::MAX; 3]] {
        assert!(layout_gemm::matmul::<f32>(m, n, k, &[], &[], &mut []).is_err(), "{m}x{n}x{k}");
    }
}

#[test]
fn a_product_can_run_while_its_thread_ends() {
    fn square_of_ones() -> f32 {
        let (a, mut c) = (View::new(&[bf16::ONE], layout!((40, 40):(0, 0))).unwrap(), [0.0_f32; 1600]);
        Cpu::new().serial().run(&Gemm::new(), a, a, ViewMut::new(&mut c, row_major(40, 40)).unwrap()).unwrap();
        c[1599]
    }
    struct MultiplyOnDrop(std::sync::mpsc::Sender<f32>);
    impl Drop for MultiplyOnDrop {
        fn drop(&mut self) {
            self.0.send(square_of_ones()).unwrap();
        }
    }
    thread_local!(static LAST: std::cell::Cell<Option<MultiplyOnDrop>> = const { std::cell::Cell::new(None) });
    let (sender, receiver) = std::sync::mpsc::channel();
    // Thread-locals are dropped in reverse order, so the scratch memory goes first.
    std::thread::spawn(|| (LAST.set(Some(MultiplyOnDrop(sender))), square_of_ones()));
    assert_eq!(receiver.recv(), Ok(40.0));
}
