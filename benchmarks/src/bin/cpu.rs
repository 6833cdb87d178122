//! One thread of our CPU product against OpenBLAS. The argument is the path of `scipy-openblas32`'s library.

#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_int};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use layout_benchmarks::{cpu_name, interleave, normal};
use layout_gemm::cpu::{Cpu, Multiply};
use libloading::Library;

const SHAPES: [[usize; 3]; 3] = [[1024, 1024, 1024], [2048, 2048, 2048], [1000, 999, 1001]];
const ROUNDS: usize = 31;

const ROW_MAJOR: c_int = 101;
const NO_TRANSPOSE: c_int = 111;

type CblasGemm<T> = unsafe extern "C" fn(
    c_int,
    c_int,
    c_int,
    c_int,
    c_int,
    c_int,
    T,
    *const T,
    c_int,
    *const T,
    c_int,
    T,
    *mut T,
    c_int,
);

fn compare<T: Multiply + Copy + From<f32> + Into<f64>>(
    peer: CblasGemm<T>,
    epsilon: f64,
    [m, n, k]: [usize; 3],
) -> Result<()> {
    let [a, b] = [(m * k, 1), (k * n, 2)].map(|(count, seed)| normal(count, seed).map(T::from).collect::<Vec<_>>());
    let run = |contestant: usize, c: &mut [T]| {
        let start = Instant::now();
        if contestant == 0 {
            layout_gemm::matmul(m, n, k, &a, &b, c)?;
        } else {
            let ([m, n, k], [one, zero]) = ([m, n, k].map(|extent| extent as c_int), [1.0, 0.0].map(T::from));
            // SAFETY: the three slices are row-major matrices of these sizes.
            unsafe {
                peer(
                    ROW_MAJOR,
                    NO_TRANSPOSE,
                    NO_TRANSPOSE,
                    m,
                    n,
                    k,
                    one,
                    a.as_ptr(),
                    k,
                    b.as_ptr(),
                    n,
                    zero,
                    c.as_mut_ptr(),
                    n,
                )
            };
        }
        Ok(start.elapsed().as_secs_f64())
    };

    let [mut ours, mut theirs] = [(); 2].map(|()| vec![T::from(f32::NAN); m * n]);
    run(0, &mut ours)?;
    run(1, &mut theirs)?;
    // A sum of k products of normal numbers is near sqrt(k), and so is the number of roundings that do not cancel.
    let agree = ours.iter().zip(&theirs).all(|(&x, &y)| (x.into() - y.into()).abs() <= 8.0 * k as f64 * epsilon);
    ensure!(agree, "the results differ at {m}x{n}x{k}");

    let timings = interleave(2, ROUNDS, |contestant| run(contestant, &mut ours))?;
    let [speed, peer_speed] = [0, 1].map(|contestant| timings[contestant].rate(2e-9 * (m * n * k) as f64));
    let ratio = timings[0].speed_over(&timings[1]);
    println!("| {} | {m}x{n}x{k} | {speed} | {peer_speed} | {ratio:.2} |", std::any::type_name::<T>());
    Ok(())
}

fn main() -> Result<()> {
    let path = std::env::args_os().nth(1).context("give the path of libscipy_openblas.so, or use benchmarks/run")?;
    ensure!(
        std::env::var_os("OPENBLAS_CORETYPE").is_none(),
        "unset OPENBLAS_CORETYPE, so that OpenBLAS picks its best kernel"
    );
    // SAFETY: these are OpenBLAS's functions, with their C signatures, and the library outlives their use.
    let (_library, sgemm, dgemm, config) = unsafe {
        let library = Library::new(&path)?;
        library.get::<unsafe extern "C" fn(c_int)>(b"scipy_openblas_set_num_threads")?(1);
        let config = library.get::<unsafe extern "C" fn() -> *const c_char>(b"scipy_openblas_get_config")?();
        let config = CStr::from_ptr(config).to_string_lossy().into_owned();
        let (sgemm, dgemm) = (*library.get(b"scipy_cblas_sgemm")?, *library.get(b"scipy_cblas_dgemm")?);
        (library, sgemm, dgemm, config)
    };
    println!("{}, {}, one thread\n{config}\n", cpu_name()?, Cpu::new().isa());
    println!("| Type | M x N x K | GFLOP/s (spread) | OpenBLAS | Ratio |\n|---|---|---|---|---|");
    SHAPES.into_iter().try_for_each(|shape| compare::<f32>(sgemm, f32::EPSILON.into(), shape))?;
    SHAPES.into_iter().try_for_each(|shape| compare::<f64>(dgemm, f64::EPSILON, shape))
}
