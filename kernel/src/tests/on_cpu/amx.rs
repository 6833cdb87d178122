//! Products on AMX: on its model, and on the hardware if the CPU has it.

use super::{row_major, small_integers, strided};
use crate::Isa;
use crate::prelude::*;
use crate::simd::raw::Portable;
use crate::simd::raw::amx::{Amx, Model};

pub fn model() -> Cpu {
    // SAFETY: portable vectors need no feature.
    Cpu::new().with_amx_model(unsafe { Model::<Portable>::assumed() })
}

fn cpus() -> Vec<Cpu> {
    [model()].into_iter().chain(Cpu::with_isa(Isa::Amx)).collect()
}

/// Multiplies matrices of small integers in both orders, with whole and ragged tiles. The tile is not whole quads or slabs.
macro_rules! check {
    ($element:ty => $sum:ty, $narrow:expr) => {
        let kernel = Kernel::new(|y: Out<$sum, 48, 48>, a: In<$element>, b: In<$element>| {
            let [i, j, _] = y.position();
            let steps = range(0, a.columns().div_ceil(80));
            let (a, b) = (a.tiles::<48, 80>(0), b.tiles::<80, 48>(0));
            y.store(steps.fold(Mat::zeros(), |sums, k| a.load(i, k).mma(b.load(k, j), sums)));
        })
        .unwrap();
        for ([m, n, k], order) in [[48, 48, 80], [53, 17, 9], [110, 49, 100]]
            .into_iter()
            .flat_map(|sizes| (0..3).map(move |order| (sizes, order)))
        {
            let values: Vec<$element> = small_integers(2 * m.max(n) * k).into_iter().map($narrow).collect();
            let a = View::new(&values, strided([m, k], [[k, 1], [k, 1], [1, m]][order])).unwrap();
            let b = View::new(&values, strided([k, n], [[n, 1], [1, k], [2 * n, 2]][order])).unwrap();
            let element =
                |at: usize| (0..k).map(|step| <$sum>::from(a[(at / n, step)]) * <$sum>::from(b[(step, at % n)])).sum();
            let expected: Vec<$sum> = (0..m * n).map(element).collect();
            for cpu in cpus() {
                let mut y = vec![<$sum>::MAX; m * n];
                kernel.run(&cpu, (ViewMut::new(&mut y, row_major(m, n)).unwrap(), a, b)).unwrap();
                assert!(y == expected, "{m}x{n}x{k} in order {order} on {cpu:?}");
            }
        }
    };
}

#[test]
fn each_type_is_exact_in_each_order() {
    check!(bf16 => f32, bf16::from_f32);
    check!(i8 => i32, |value| (40.0 * value) as i8);
    check!(u8 => i32, |value| (40.0 * value + 130.0) as u8);
}

/// This shows that the tiles are used.
#[test]
fn a_subnormal_factor_counts_as_zero() {
    let kernel = Kernel::new(|y: Out<f32, 16, 16>, a: In<bf16>, b: In<bf16>| {
        y.store(a.tiles::<16, 16>(0).load(0, 0).dot(b.tiles::<16, 16>(0).load(0, 0)));
    })
    .unwrap();
    let first_sum = |cpu: &Cpu| {
        let (mut y, square) = ([f32::NAN; 256], row_major(16, 16));
        let [a, b] = [&[bf16::MAX_SUBNORMAL; 256], &[bf16::MAX; 256]].map(|values| View::new(values, square).unwrap());
        kernel.run(cpu, (ViewMut::new(&mut y, square).unwrap(), a, b)).unwrap();
        y[0]
    };
    assert!(cpus().iter().all(|cpu| first_sum(cpu) == 0.0));
    assert!(first_sum(&Cpu::with_isa(Isa::Portable).unwrap()) > 60.0);
}
