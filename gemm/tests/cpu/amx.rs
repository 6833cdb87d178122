//! What is particular to AMX. Each test runs on the model of it, and on the hardware if the CPU has it.

use layout_gemm::cpu::{Cpu, Isa};
use layout_gemm::layout_types::prelude::*;
use layout_gemm::{Error, Gemm, Matrix, bf16};
use layout_kernel::simd::raw::Portable;
use layout_kernel::simd::raw::amx::{Amx, Model};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use crate::cases::row_major;
use crate::memory::limit_allocations;
use crate::threads::pool;

pub fn model() -> Cpu {
    // SAFETY: portable vectors need no feature.
    Cpu::new().__with_amx_model(unsafe { Model::<Portable>::assumed() })
}

pub fn cpus() -> Vec<Cpu> {
    let mut cpus = vec![model()];
    // These are the vectors that pack for the hardware.
    #[cfg(target_arch = "x86_64")]
    if let Ok(cpu) = Cpu::with_isa(Isa::Avx512) {
        // SAFETY: the CPU has them.
        cpus.push(cpu.__with_amx_model(unsafe { Model::<layout_kernel::simd::raw::Avx512>::assumed() }));
    }
    cpus.extend(Cpu::with_isa(Isa::Amx));
    cpus
}

fn row_or_column_major(rows: usize, columns: usize, is_row_major: bool) -> Matrix {
    if is_row_major { row_major(rows, columns) } else { layout!(({rows}, {columns}):(1, {rows})).cast() }
}

#[test]
fn the_bits_depend_on_neither_blocks_nor_orders_nor_threads() -> Result<(), Error> {
    let rng = &mut SmallRng::seed_from_u64(7);
    let pools = [1, 2, 5].map(pool);
    for [m, n, k] in [[9, 100, 70], [70, 97, 131], [130, 40, 96]] {
        let [a, b] =
            [m * k, k * n].map(|len| Vec::from_iter((0..len).map(|_| bf16::from_f32(rng.random_range(-1.0..1.0)))));
        let mut first = None;
        for (cpu, variant) in cpus().iter().flat_map(|cpu| (0..24).map(move |variant| (cpu, variant))) {
            let [a_layout, b_layout, c_layout] = [(m, k, 1), (k, n, 2), (m, n, 4)]
                .map(|(rows, columns, bit)| row_or_column_major(rows, columns, variant & bit == 0));
            let [a, b] = [(&a, a_layout), (&b, b_layout)].map(|(values, layout)| {
                let mut stored = values.clone();
                layout.offsets().zip(values).for_each(|(offset, &value)| stored[offset as usize] = value);
                stored
            });
            let [l1, l2] = [[256, 4096], [4096, 32 << 10], [48 << 10, 2 << 20]][variant / 8];
            let (cpu, mut c) = (cpu.clone().cache_sizes(l1, l2), vec![0.0_f32; m * n]);
            let (a, b) = (View::new(&a, a_layout)?, View::new(&b, b_layout)?);
            pools[variant % 3].install(|| cpu.run(&Gemm::new(), a, b, ViewMut::new(&mut c, c_layout)?))?;
            let bits = Vec::from_iter(c_layout.offsets().map(|offset| c[offset as usize].to_bits()));
            assert!(*first.get_or_insert_with(|| bits.clone()) == bits, "{cpu:?} on {m}x{n}x{k}, variant {variant}");
        }
    }
    Ok(())
}

/// Each row is consecutive but for the swizzle, so it must not be loaded in place. The smaller caches split K.
#[test]
fn swizzled_operands_are_exact() -> Result<(), Error> {
    let layout = layout!(Sw<3, 2, 3> o 5 o (33, 300):(320, 1));
    let values = Vec::from_iter((0..34 * 320).map(|index| (index * index % 251) as u8));
    let a = View::new(&values, layout)?;
    let b = View::new(&values, layout!(Sw<3, 2, 3> o 5 o (300, 3):(1, 320)))?;
    let sum = |at: usize| (0..300).map(|k| i32::from(a[(at / 3, k)]) * i32::from(b[(k, at % 3)])).sum::<i32>();
    let wanted = Vec::from_iter((0..33 * 3).map(sum));
    for (cpu, l1) in cpus().iter().flat_map(|cpu| [(cpu, 2048), (cpu, 32 << 10)]) {
        let (cpu, mut c) = (cpu.clone().cache_sizes(l1, 32 << 10), vec![7; 33 * 3]);
        cpu.run(&Gemm::new(), a, b, ViewMut::new(&mut c, row_major(33, 3))?)?;
        assert_eq!(c, wanted, "{cpu:?}");
    }
    Ok(())
}

/// Multiplies ones on a new thread, none of whose allocations may take more than `limit` bytes.
fn with_memory(cpu: Cpu, limit: usize, [m, n, k]: [usize; 3]) -> (Result<(), Error>, Vec<i32>) {
    let work = move || {
        let [a, b] =
            [[m, k], [k, n]].map(|[rows, columns]| View::new(&[1_i8], layout!(({rows}, {columns}):(0, 0))).unwrap());
        let mut c = vec![7; m * n];
        limit_allocations(limit);
        let outcome = cpu.run(&Gemm::new(), a, b, ViewMut::new(&mut c, row_major(m, n)).unwrap());
        limit_allocations(usize::MAX);
        (outcome, c)
    };
    std::thread::spawn(work).join().unwrap()
}

#[test]
fn scratch_memory_is_bounded() {
    const L2: usize = 4096;
    for sizes @ [_, _, k] in [[1500, 3, 70], [3, 1500, 70], [170, 170, 65]] {
        let (outcome, c) = with_memory(model().serial().cache_sizes(4096, L2), 20 * L2, sizes);
        assert!(outcome.is_ok() && c.iter().all(|&sum| sum == k as i32), "{sizes:?}: {outcome:?}");
    }
}

/// The last shape has room for the partial sums of its split K, but not for packing.
#[test]
fn without_scratch_memory_c_is_untouched() {
    for sizes in [[300, 300, 300], [64, 64, 8192], [8, 8, 8192]] {
        let (outcome, c) = with_memory(model().cache_sizes(32 << 10, 512 << 10), 16 << 10, sizes);
        assert!(matches!(outcome, Err(Error::OutOfMemory { .. })), "{sizes:?}: {outcome:?}");
        assert!(c.iter().all(|&element| element == 7), "{sizes:?}");
    }
}

#[test]
fn the_tiling_is_that_of_the_tiles_for_the_types_that_they_multiply() {
    for cpu in cpus().into_iter().map(|cpu| cpu.cache_sizes(48 << 10, 2 << 20)) {
        let [halves, bytes, mixed] =
            [cpu.tiling::<bf16, bf16, f32>(), cpu.tiling::<u8, i8, i32>(), cpu.tiling::<f32, bf16, f32>()]
                .map(|tiling| tiling.to_string());
        assert!(halves.contains("AMX") && halves.contains("(128,4096)"), "{halves}");
        assert!(bytes.contains("AMX") && bytes.contains("(128,8192)"), "{bytes}");
        assert!(!mixed.contains("AMX"), "{mixed}");
    }
}

/// The inner product releases the tiles that the outer one configured.
#[test]
fn a_closure_may_use_the_tiles_itself() -> Result<(), Error> {
    let ones = View::new(&[1_i8], layout!((70, 70):(0, 0)))?;
    for cpu in cpus().into_iter().map(Cpu::serial) {
        let gemm = Gemm::new().map(|sum: i32, [row, column, _]: [usize; 3]| {
            let mut inner = vec![0; 70 * 70];
            if row % 32 + column == 0 {
                cpu.run(&Gemm::new(), ones, ones, ViewMut::new(&mut inner, row_major(70, 70)).unwrap()).unwrap();
            }
            sum + inner[0]
        });
        let mut c = vec![0; 70 * 70];
        cpu.run(&gemm, ones, ones, ViewMut::new(&mut c, row_major(70, 70))?)?;
        assert!(c.iter().enumerate().all(|(index, &sum)| sum == if index % (32 * 70) == 0 { 140 } else { 70 }));
    }
    Ok(())
}

#[test]
fn a_product_never_reads_the_b_that_the_last_one_packed() -> Result<(), Error> {
    let ones = View::new(&[1_i8], layout!((40, 40):(0, 0)))?;
    for cpu in cpus() {
        let (mut b, mut c) = (vec![0_i8; 40 * 40], vec![0; 40 * 40]);
        for value in [1, 2] {
            b.fill(value);
            cpu.run(&Gemm::new(), ones, View::new(&b, row_major(40, 40))?, ViewMut::new(&mut c, row_major(40, 40))?)?;
            assert!(c.iter().all(|&sum| sum == 40 * i32::from(value)));
        }
    }
    Ok(())
}

#[test]
fn weights_that_are_packed_for_the_tiles_need_them() -> Result<(), Error> {
    let one = View::new(&[1_i8], layout!((1, 1):(0, 0)))?;
    let portable = Cpu::with_isa(Isa::Portable)?;
    // SAFETY: portable vectors need no feature.
    let packed = portable.clone().__with_amx_model(unsafe { Model::<Portable>::assumed() }).pack(one)?;
    let outcome = portable.run(&Gemm::new(), one, &packed, ViewMut::new(&mut [0], one.layout())?);
    assert!(outcome.unwrap_err().to_string().contains("pack it again"));
    Ok(())
}

/// Multiplies a subnormal number by a large one, which gives 0 on the tiles alone.
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
fn uses_the_tiles() -> bool {
    let square = layout!((64, 64):(0, 0));
    let (a, b, mut c) = ([bf16::MAX_SUBNORMAL], [bf16::MAX], vec![0.0_f32; 64 * 64]);
    let (a, b) = (View::new(&a, square).unwrap(), View::new(&b, square).unwrap());
    Cpu::new().serial().run(&Gemm::new(), a, b, ViewMut::new(&mut c, row_major(64, 64)).unwrap()).unwrap();
    c[0] == 0.0
}

/// Gives this thread a signal stack that is too small for the tiles, and returns whether Linux allowed that.
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
fn install_a_small_signal_stack() -> bool {
    let memory = vec![0_u8; 8192].leak();
    let stack = libc::stack_t { ss_sp: memory.as_mut_ptr().cast(), ss_flags: 0, ss_size: memory.len() };
    // SAFETY: the memory is never freed.
    unsafe { libc::sigaltstack(&stack, std::ptr::null_mut()) == 0 }
}

#[test]
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
#[ignore = "needs AMX"]
fn with_amx_the_tiles_are_requested_late_and_may_be_refused() {
    for name in ["amx::after_a_product_of_floats_and_a_small_stack", "amx::after_a_product_on_the_tiles"] {
        let (passed, text) = crate::in_new_process(name, "amx");
        assert!(passed, "{text}");
    }
}

#[test]
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
#[ignore = "`with_amx_the_tiles_are_requested_late_and_may_be_refused` runs it"]
fn after_a_product_of_floats_and_a_small_stack() {
    layout_gemm::matmul(64, 64, 64, &[1.0_f32; 64 * 64], &[1.0; 64 * 64], &mut [0.0; 64 * 64]).unwrap();
    assert!(install_a_small_signal_stack());
    assert!(!uses_the_tiles());
    let (cpu, one, mut c) = (Cpu::new(), View::new(&[3_i8], layout!((1, 1):(0, 0))).unwrap(), [0]);
    cpu.run(&Gemm::new(), one, &cpu.pack(one).unwrap(), ViewMut::new(&mut c, one.layout()).unwrap()).unwrap();
    assert_eq!(c, [9]);
}

#[test]
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
#[ignore = "`with_amx_the_tiles_are_requested_late_and_may_be_refused` runs it"]
fn after_a_product_on_the_tiles() {
    assert!(uses_the_tiles());
    assert!(!install_a_small_signal_stack());
}
