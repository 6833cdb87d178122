//! f32 and f64 products of run-time shapes, against every peer.

use anyhow::Result;
use layout_benchmarks::geometric_mean;
use layout_cpu_benchmark::aligned::Aligned;
use layout_cpu_benchmark::race::{race, seconds};
use layout_cpu_benchmark::report::Report;
use layout_gemm::cpu::Cpu;
use layout_gemm::{Gemm, View, ViewMut};

use crate::case::{Case, Real};
use crate::crates;
use crate::libraries::Libraries;

/// M, N and K.
#[rustfmt::skip]
pub const SHAPES: [[usize; 3]; 27] = [
    // Squares.
    [32; 3], [64; 3], [128; 3], [256; 3], [512; 3], [1024; 3], [2048; 3], [4096; 3],
    // Odd.
    [47, 53, 59], [127; 3], [333, 257, 511], [1000, 999, 1001],
    // Transformer layers, and an attention head.
    [128, 768, 768], [512, 3072, 768], [512, 768, 3072], [512, 512, 64],
    // ResNet's convolutions.
    [3136, 64, 576], [256, 196, 2304],
    // Few rows, and few columns.
    [1, 4096, 4096], [4, 4096, 4096], [16, 4096, 4096], [64, 2048, 2048], [4096, 8, 1024],
    // Small K, and deep K.
    [1024, 1024, 8], [2048, 2048, 32], [64, 64, 16384], [256, 256, 8192],
];

/// Past this many operations, a shape is measured in one of the four transposes for each type, in turn.
const LONG: f64 = 1e10;

/// What to measure, of the shapes.
pub struct Selection {
    pub shapes: Vec<[usize; 3]>,
    pub transposes: Vec<[bool; 2]>,
    pub types: [bool; 2],
}

pub fn measure(libraries: &Libraries, selection: &Selection, threads: usize, report: &mut Report) -> Result<Vec<f64>> {
    libraries.set_threads(threads)?;
    let (mut all, mut turns) = (Vec::new(), selection.transposes.iter().copied().cycle());
    for &sizes @ [m, n, k] in &selection.shapes {
        let mut ratios = Vec::new();
        for (index, compare) in [compare::<f32>, compare::<f64>].into_iter().enumerate() {
            let is_long = Case::plain(sizes).flops() > LONG;
            let transposes = if is_long { Vec::from_iter(turns.next()) } else { selection.transposes.clone() };
            for transposed in transposes.into_iter().filter(|_| selection.types[index]) {
                ratios.push(compare(libraries, Case { sizes, transposed }, threads)?);
            }
        }
        report.bar(format!("{m}x{n}x{k}{}", if threads > 1 { ", two threads" } else { "" }), geometric_mean(&ratios));
        all.extend(ratios);
    }
    Ok(all)
}

fn compare<T: Real>(libraries: &Libraries, case: Case, threads: usize) -> Result<f64> {
    let ([a, b], layouts) = (case.inputs::<T>(), case.layouts());
    let mut c = Aligned::filled(case.sizes[0] * case.sizes[1], T::from(f32::NAN));
    let mut peers = libraries.contestants::<T>(case, threads)?;
    peers.extend(crates::contestants(case, threads));
    let (cpu, gemm) = (if threads == 1 { Cpu::new().serial() } else { Cpu::new() }, Gemm::new());
    let (left, right) = (View::new(&a, layouts[0])?, View::new(&b, layouts[1])?);
    let run = |contestant: usize, count: usize, c: &mut [T]| {
        if contestant > 0 {
            return (0..count).for_each(|_| peers[contestant - 1].1(&a, &b, c));
        }
        let mut result = ViewMut::new(c, layouts[2]).expect("C has this layout");
        for _ in 0..count {
            cpu.run(&gemm, left, right, result.reborrow()).expect("the shapes agree");
        }
    };

    let mut first = Vec::new();
    for (contestant, name) in ["layout-gemm"].into_iter().chain(peers.iter().map(|peer| peer.0)).enumerate() {
        c.fill(T::from(f32::NAN));
        first.push(seconds(|| run(contestant, 1, &mut c)));
        case.verify(name, [&a, &b, &c])?;
    }
    let outcome = race(&first, threads, |contestant, count| run(contestant, count, &mut c))?;
    Ok(Report::row(
        &format!("{} {case}", std::any::type_name::<T>()),
        case.flops(),
        peers[outcome.peer - 1].0,
        &outcome,
    ))
}
