//! Threads, and the memory that they keep.

use layout_gemm::cpu::Cpu;
use layout_gemm::layout_types::prelude::*;
use layout_gemm::{Activation, Error, Gemm, bf16};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use rayon::prelude::*;

use crate::cases::row_major;
use crate::memory::{allocated_by, limit_allocations};

pub fn pool(threads: usize) -> rayon::ThreadPool {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap()
}

/// Caches so small that a product of 128 cubed is shared between threads.
pub fn eager() -> Cpu {
    Cpu::new().cache_sizes(2048, 16384)
}

fn ones_multiply(cpu: &Cpu, size: usize) -> bool {
    let (ones, mut c, layout) = (vec![1.0_f32; size * size], vec![0.0; size * size], row_major(size, size));
    let a = View::new(&ones, layout).unwrap();
    cpu.run(&Gemm::new(), a, a, ViewMut::new(&mut c, layout).unwrap()).unwrap();
    c.iter().all(|&sum| sum == size as f32)
}

#[test]
fn the_bits_depend_on_neither_threads_nor_alignment() {
    let (rng, pools) = (&mut SmallRng::seed_from_u64(3), [1, 2, 3, 7].map(pool));
    let shapes = [
        [67, 67, 67],
        [1, 300, 200],
        [3, 257, 129],
        [16, 200, 300],
        [190, 5, 77],
        [9, 9, 2000],
        [140, 150, 5],
        [20, 12, 5003],
    ];
    for (cpu, [m, n, k]) in crate::cpus().iter().flat_map(|cpu| shapes.map(|shape| (cpu, shape))) {
        for variant in 0..8 {
            let cpu = cpu.clone().cache_sizes(1024 << (variant / 4), 4096);
            let data: Vec<f32> = (0..m.max(n) * k + n).map(|_| rng.random_range(-1.0..1.0)).collect();
            let layouts = [(m, k, 1), (k, n, 2)].map(|(rows, columns, bit)| match variant & bit {
                0 => row_major(rows, columns),
                _ => layout!(({rows}, {columns}):(1, {rows})).cast(),
            });
            let bits = |cpu: &Cpu, shift: usize| {
                let (moved, mut c) = ([&vec![0.0; shift][..], &data].concat(), vec![0.5_f32; shift + m * n]);
                let [a, b] = layouts.map(|layout| View::new(&moved[shift..], layout).unwrap());
                let gemm = Gemm::new().alpha(0.3).beta(0.7).activation(if variant < 4 {
                    Activation::Identity
                } else {
                    Activation::Gelu
                });
                cpu.run(&gemm, a, b, ViewMut::new(&mut c[shift..], row_major(m, n)).unwrap()).unwrap();
                Vec::from_iter(c[shift..].iter().map(|sum| sum.to_bits()))
            };
            let serial = bits(&cpu.clone().serial(), 0);
            for (shift, pool) in pools.iter().enumerate() {
                assert!(pool.install(|| bits(&cpu, shift + 1)) == serial, "{cpu:?} on {m}x{n}x{k}, variant {variant}");
            }
        }
    }
}

#[test]
fn zero_blocks_are_exact_on_any_number_of_threads() -> Result<(), Error> {
    let data =
        Vec::from_iter((0..67 * 67).map(|i| if (i / 67 / 16 + i % 67 / 16) % 2 == 0 { (i % 5) as f32 } else { 0.0 }));
    let a = View::new(&data, row_major(67, 67))?;
    let wanted =
        Vec::from_iter((0..67 * 67).map(|i| (0..67).map(|step| a[(i / 67, step)] * a[(step, i % 67)]).sum::<f32>()));
    for (cpu, threads) in crate::cpus().iter().flat_map(|cpu| [1, 2, 3, 7].map(|threads| (cpu, threads))) {
        let (cpu, mut c) = (cpu.clone().cache_sizes(512, 2048), vec![f32::NAN; 67 * 67]);
        pool(threads).install(|| cpu.run(&Gemm::new(), a, a, ViewMut::new(&mut c, a.layout())?))?;
        assert_eq!(c, wanted);
    }
    Ok(())
}

#[test]
fn work_goes_to_the_callers_pool_unless_it_is_serial() {
    let threads_used = |cpu: Cpu, wanted: usize| {
        let (seen, start) = (std::sync::Mutex::new(std::collections::HashSet::new()), std::time::Instant::now());
        let gemm = Gemm::new().map(|x: f32, _| {
            seen.lock().unwrap().insert(rayon::current_thread_index().expect("this is a thread of the pool"));
            // Holding each thread until the others have come keeps one from doing every job.
            while seen.lock().unwrap().len() < wanted && start.elapsed().as_secs() < 60 {
                std::thread::yield_now();
            }
            x
        });
        let (a, mut c) = (View::new(&[1.0_f32], layout!((128, 128):(0, 0))).unwrap(), vec![0.0_f32; 128 * 128]);
        pool(3).install(|| cpu.run(&gemm, a, a, ViewMut::new(&mut c, row_major(128, 128))?)).unwrap();
        seen.lock().unwrap().len()
    };
    assert_eq!([threads_used(eager(), 3), threads_used(eager().serial(), 1)], [3, 1]);
}

#[test]
fn nested_pools_and_products_finish() {
    assert!(pool(2).install(|| (0..8).into_par_iter().all(|_| ones_multiply(&eager(), 128))));
    let gemm = Gemm::new().map(|x: f32, place| if place[1] > 0 || ones_multiply(&eager(), 64) { x } else { 0.0 });
    let (a, mut c) = (View::new(&[1.0_f32], layout!((64, 64):(0, 0))).unwrap(), vec![0.0_f32; 64 * 64]);
    pool(2).install(|| eager().run(&gemm, a, a, ViewMut::new(&mut c, row_major(64, 64))?)).unwrap();
    assert_eq!(c, [64.0; 64 * 64]);
}

#[test]
fn a_panic_in_the_closure_reaches_the_caller() {
    let gemm = Gemm::new()
        .map(|x: f32, place| if place == [127, 127, 0] { std::panic::resume_unwind(Box::new(7)) } else { x });
    let (a, pool) = (View::new(&[1.0_f32], layout!((128, 128):(0, 0))).unwrap(), pool(2));
    let run =
        || pool.install(|| eager().run(&gemm, a, a, ViewMut::new(&mut vec![0.0_f32; 128 * 128], row_major(128, 128))?));
    assert_eq!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(run)).unwrap_err().downcast_ref(), Some(&7));
    assert!(pool.install(|| ones_multiply(&eager(), 128)));
}

#[test]
fn fresh_threads_with_small_stacks() {
    for size in [5; 100].into_iter().chain([300]) {
        let thread = std::thread::Builder::new().stack_size(64 << 10);
        assert!(thread.spawn(move || ones_multiply(&Cpu::new().serial(), size)).unwrap().join().unwrap());
    }
}

#[test]
fn scratch_memory_is_bounded_and_reused() {
    let work = || {
        let (cpu, one) = (Cpu::new().serial().cache_sizes(4096, 32768), [bf16::ONE]);
        for [m, n, k] in
            [[3000, 20, 70], [20, 3000, 70], [9, 9, 100_000], [200_000, 1, 1], [2, 200_000, 1], [700, 700, 70]]
        {
            let [a, b] =
                [[m, k], [k, n]].map(|[rows, columns]| View::new(&one, layout!(({rows}, {columns}):(0, 0))).unwrap());
            let mut c = vec![bf16::ZERO; m * n];
            let mut run = || cpu.run(&Gemm::new(), a, b, ViewMut::new(&mut c, row_major(m, n)).unwrap()).unwrap();
            let (first, second) = (allocated_by(&mut run), allocated_by(&mut run));
            assert!(first <= 20 * 32768 && second == 0, "{m}x{n}x{k} took {first} bytes, and then {second}");
        }
    };
    std::thread::spawn(work).join().unwrap();
}

/// The manual's 25 MB are these tables, 18 MB of blocks and 2 MB of gates.
#[test]
fn the_tables_of_huge_nested_modes_take_little_memory() {
    let work = || {
        let (cpu, len) = (Cpu::new().serial().cache_sizes(64 << 10, 2 << 20), 1 << 19);
        let ones = vec![1.0_f32; 2 * len];
        let nested = View::new(&ones, layout!((1, (2, {len / 2})):(0, (1, 3)))).unwrap();
        let flat = View::new(&ones, layout!(({len}, 2):(1, {len}))).unwrap();
        let (mut dots, mut copies) = ([0.0_f32; 2], vec![0.0_f32; 32 * len]);
        let row = View::new(&ones, row_major(1, 32)).unwrap();
        let allocated = allocated_by(|| {
            cpu.run(&Gemm::new(), nested, flat, ViewMut::new(&mut dots, row_major(1, 2)).unwrap()).unwrap();
            let c = ViewMut::new(&mut copies, row_major(len, 32)).unwrap();
            cpu.run(&Gemm::new(), nested.transposed(), row, c).unwrap();
        });
        assert!(dots == [len as f32; 2] && copies.iter().all(|&copy| copy == 1.0));
        assert!(allocated < 4 << 20, "{allocated} bytes");
    };
    std::thread::spawn(work).join().unwrap();
}

#[test]
#[ignore = "`a_forked_child_multiplies` runs it, because a fork needs the other tests' threads out of the way"]
fn fork_after_a_threaded_product() {
    let older = [eager(), eager().own_threads(2)];
    assert!(older.iter().all(|cpu| ones_multiply(cpu, 128)));
    // SAFETY: the child only multiplies and exits. The pools' threads are idle, or are watching for the next product.
    unsafe {
        let (child, mut status) = (libc::fork(), -1);
        if child == 0 {
            libc::alarm(60);
            let mut cpus = older.into_iter().chain([eager().own_threads(2)]);
            libc::_exit(i32::from(!cpus.all(|cpu| ones_multiply(&cpu, 128))));
        }
        libc::waitpid(child, &mut status, 0);
        assert_eq!(status, 0);
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_forked_child_multiplies() {
    let (passed, text) = crate::in_new_process("threads::fork_after_a_threaded_product", "");
    assert!(passed, "{text}");
}

#[test]
fn own_threads_are_so_many_and_outside_the_callers_pool() {
    let (seen, start) = (std::sync::Mutex::new(std::collections::HashSet::new()), std::time::Instant::now());
    let gemm = Gemm::new().map(|x: f32, _| {
        seen.lock().unwrap().insert(std::thread::current().id());
        while seen.lock().unwrap().len() < 3 && start.elapsed().as_secs() < 60 {
            std::thread::yield_now();
        }
        x
    });
    let (a, mut c) = (View::new(&[1.0_f32], layout!((128, 128):(0, 0))).unwrap(), vec![0.0_f32; 128 * 128]);
    pool(1).install(|| eager().own_threads(3).run(&gemm, a, a, ViewMut::new(&mut c, row_major(128, 128))?)).unwrap();
    assert_eq!(seen.lock().unwrap().len(), 3);
    assert!([0, 1].into_iter().all(|count| ones_multiply(&eager().own_threads(count), 128)));
}

#[test]
fn without_scratch_memory_a_product_is_refused_and_c_is_untouched() {
    let work = |cpu: Cpu| {
        let (a, mut c) = (View::new(&[bf16::ONE], layout!((300, 300):(0, 0))).unwrap(), vec![7.0_f32; 300 * 300]);
        limit_allocations(16 << 10);
        let outcome = cpu.run(&Gemm::new(), a, a, ViewMut::new(&mut c, row_major(300, 300)).unwrap());
        limit_allocations(usize::MAX);
        assert!(matches!(outcome, Err(Error::OutOfMemory { .. })), "{outcome:?}");
        assert!(c.iter().all(|&element| element == 7.0));
    };
    for threads in [1, 2] {
        std::thread::spawn(move || work(Cpu::new().own_threads(threads))).join().unwrap();
    }
}

#[test]
fn workers_without_scratch_memory_leave_the_jobs_to_the_caller() {
    let pool = pool(3);
    pool.broadcast(|_| limit_allocations(4 << 10));
    assert!(pool.install(|| {
        limit_allocations(usize::MAX);
        ones_multiply(&eager(), 300)
    }));
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "`threads_that_cannot_start_mean_a_serial_product` runs it, because the limit is the whole process's"]
fn multiply_without_room_for_threads() {
    let threads = || std::fs::read_dir("/proc/self/task").unwrap().count();
    let statm = std::fs::read_to_string("/proc/self/statm").unwrap();
    let mapped_pages: u64 = statm.split(' ').next().unwrap().parse().unwrap();
    // SAFETY: no other test runs in this process, and the limit is a valid structure.
    unsafe {
        std::env::set_var("RAYON_NUM_THREADS", "64");
        let rlim_cur = mapped_pages * libc::sysconf(libc::_SC_PAGESIZE) as u64 + (90 << 20);
        assert_eq!(libc::setrlimit(libc::RLIMIT_AS, &libc::rlimit { rlim_cur, rlim_max: libc::RLIM_INFINITY }), 0);
    }
    let before = threads();
    assert!(ones_multiply(&Cpu::new(), 600) && ones_multiply(&Cpu::new().own_threads(64), 600));
    assert_eq!(threads(), before);
}

#[test]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn threads_that_cannot_start_mean_a_serial_product() {
    let (passed, text) = crate::in_new_process("threads::multiply_without_room_for_threads", "");
    assert!(passed, "{text}");
}
