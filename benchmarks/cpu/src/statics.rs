//! Static shapes, against libxsmm's compiled kernels and against the crates. Every contestant is one call that is
//! not inlined, on the same matrices.

use std::hint::black_box;

use anyhow::{Context, Result};
use layout_cpu_benchmark::aligned::Aligned;
use layout_cpu_benchmark::race::race;
use layout_cpu_benchmark::report::Report;
use layout_gemm::Gemm;
use layout_gemm::layout_types::prelude::*;

use crate::case::{Case, Real};
use crate::crates;
use crate::libraries::Libraries;

/// The ratios to libxsmm and to the best crate.
fn compare<T: Real, Square: Layout>(libraries: &Libraries, report: &mut Report) -> Result<[f64; 2]> {
    let case = Case::plain([Square::SIZE.isqrt(); 3]);
    let ([a, b], mut c) = (case.inputs::<T>(), Aligned::filled(Square::SIZE, T::from(f32::NAN)));
    let (kernel, crates) =
        (libraries.xsmm_kernel::<T>(case)?.context("libxsmm has no kernel")?, crates::contestants::<T>(case, 1));
    let (left, right) = (View::new(&a, Square::STATIC)?, View::new(&b, Square::STATIC)?);
    let run = |contestant: usize, count: usize, c: &mut [T]| match contestant {
        0 => {
            let mut result = ViewMut::new(c, Square::STATIC).expect("C has this layout");
            for _ in 0..count {
                Gemm::new().run_static(left, right, result.reborrow());
                // The matrices may have changed, for all that the compiler knows.
                black_box(());
            }
        }
        // SAFETY: the matrices have the sizes that the kernel was made for.
        1 => (0..count).for_each(|_| unsafe { kernel(b.as_ptr(), a.as_ptr(), c.as_mut_ptr()) }),
        _ => (0..count).for_each(|_| crates[contestant - 2].1(&a, &b, c)),
    };
    let names: Vec<_> = ["layout-gemm", "libxsmm"].into_iter().chain(crates.iter().map(|peer| peer.0)).collect();
    for (contestant, name) in names.iter().enumerate() {
        c.fill(T::from(f32::NAN));
        run(contestant, 1, black_box(&mut c));
        case.verify(name, [&a, &b, &c])?;
    }

    let work = format!("static {} {} cubed", std::any::type_name::<T>(), case.sizes[0]);
    let mut against = |contestants: &[usize]| -> Result<f64> {
        let first = vec![case.flops() * 3e-11; contestants.len()];
        let outcome = race(&first, 1, |index, count| run(contestants[index], count, &mut c))?;
        Ok(Report::row(&work, case.flops(), names[contestants[outcome.peer]], &outcome))
    };
    let ratios = [against(&[0, 1])?, against(&Vec::from_iter([0].into_iter().chain(2..names.len())))?];
    report.bar(work, ratios[0].min(ratios[1]));
    Ok(ratios)
}

fn squares<T: Real>(libraries: &Libraries, report: &mut Report) -> Result<[[f64; 2]; 3]> {
    let ratios = [
        compare::<T, Layout!((4, 4):(4, 1))>(libraries, report)?,
        compare::<T, Layout!((8, 8):(8, 1))>(libraries, report)?,
        compare::<T, Layout!((16, 16):(16, 1))>(libraries, report)?,
    ];
    let work = format!("Static {} 4, 8 and 16 cubed, over libxsmm", std::any::type_name::<T>());
    report.target(&work, &ratios.map(|[xsmm, _]| xsmm), 1.05);
    Ok(ratios)
}

pub fn measure(libraries: &Libraries, report: &mut Report) -> Result<()> {
    let [four, eight, _] = squares::<f32>(libraries, report)?;
    report.target("Static f32 4 and 8 cubed, over the best crate", &[four[1], eight[1]], 3.0);
    squares::<f64>(libraries, report).map(drop)
}
