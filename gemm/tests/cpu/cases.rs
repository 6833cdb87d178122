//! Small instances of faults that other libraries have had.

use layout_gemm::cpu::{Element, Multiply};
use layout_gemm::layout_types::prelude::*;
use layout_gemm::{Error, Gemm, Matrix, bf16, f16};

use crate::cpus;
use crate::memory::Guarded;

const P: [f32; 4] = [1.0, 2.0, 3.0, 4.0];

pub fn row_major(rows: usize, columns: usize) -> Matrix {
    layout!(({rows}, {columns}):({columns}, 1)).cast()
}

/// The row-major product, which every instruction set must agree on.
fn product<T: Multiply + PartialEq + std::fmt::Debug>(a: View<'_, T, Matrix>, b: View<'_, T, Matrix>) -> Vec<T> {
    let [m, _] = a.layout().extents();
    let [_, n] = b.layout().extents();
    let layout = row_major(m, n);
    let mut results = vec![vec![T::default(); layout.size()]; cpus().len()];
    for (cpu, c) in cpus().iter().zip(&mut results) {
        cpu.run(&Gemm::new(), a, b, ViewMut::new(c, layout).unwrap()).unwrap();
    }
    results.dedup();
    assert_eq!(results.len(), 1, "{results:?}");
    results.remove(0)
}

#[test]
fn negative_and_zero_strides() -> Result<(), Error> {
    let p = View::new(&P, row_major(2, 2))?;
    assert_eq!(product(View::with_origin(&P, 2, layout!((2, 2):(-2, 1)))?.cast(), p), [15.0, 22.0, 7.0, 10.0]);
    assert_eq!(product(View::new(&P, layout!((2, 2):(0, 1)))?.cast(), p), [7.0, 10.0, 7.0, 10.0]);
    assert!(ViewMut::new(&mut [0.0; 4], layout!((2, 2):(0, 1))).is_err());
    Ok(())
}

#[test]
fn a_broadcast_left_operand_fills_every_output() -> Result<(), Error> {
    let (b, mut c, batch) = ([1.0, 0.0, 0.0, 1.0, 2.0, 0.0, 0.0, 2.0], [f32::NAN; 8], layout!((2, 2, 2):(2, 1, 4)));
    Gemm::new().run(
        View::new(&P, layout!((2, 2, 2):(2, 1, 0)))?,
        View::new(&b, batch)?,
        ViewMut::new(&mut c, batch)?,
    )?;
    assert_eq!(c, [1.0, 2.0, 3.0, 4.0, 2.0, 4.0, 6.0, 8.0]);
    Ok(())
}

#[test]
fn the_stride_of_a_single_row_does_not_matter() -> Result<(), Error> {
    let p = View::new(&P, row_major(2, 2))?;
    for stride in [999, i64::MAX, i64::MIN] {
        assert_eq!(product(View::new(&P[..2], layout!((1, 2):({stride}, 1)))?.cast(), p), [7.0, 10.0]);
        assert_eq!(product(p, View::new(&P[..2], layout!((2, 1):(1, {stride})))?.cast()), [5.0, 11.0]);
        let (column, row) =
            (View::new(&P[..2], layout!((2, 1):(1, {stride})))?, View::new(&P[..2], layout!((1, 2):({stride}, 1)))?);
        assert_eq!(product(column.cast(), row.cast()), [1.0, 2.0, 2.0, 4.0]);
    }
    Ok(())
}

#[test]
fn offsets_past_32_bits() -> Result<(), Error> {
    let mut a = Guarded::<f32>::zeros((2 << 30) + 1, true);
    (0..3).for_each(|row| a[row << 30] = P[row]);
    let (a, b) = (View::new(&a, layout!((3, 1):({1 << 30}, 1)))?.cast(), View::new(&[2.0], row_major(1, 1))?);
    assert_eq!([product(a, b), product(b, a.transposed().cast())], [[2.0, 4.0, 6.0]; 2]);
    assert!(try_layout!((3, 1):({i64::MAX / 2 + 1}, 1)).is_err());
    Ok(())
}

#[test]
fn odd_extents_from_an_unaligned_base() -> Result<(), Error> {
    let ones = [f16::ONE; 36];
    assert_eq!(
        product(View::new(&ones[1..], row_major(3, 7))?, View::new(&ones, row_major(7, 5))?),
        [f16::from(7_u8); 15]
    );
    Ok(())
}

#[test]
fn a_batch_of_65537() -> Result<(), Error> {
    let (a, batch) = (Vec::from_iter((0..65537).map(|i| i as f32)), layout!((1, 1, 65537):(1, 1, 1)));
    let mut c = vec![f32::NAN; a.len()];
    Gemm::new().run(View::new(&a, batch)?, View::new(&[2.0], row_major(1, 1))?, ViewMut::new(&mut c, batch)?)?;
    assert!(c.iter().zip(a).all(|(&found, i)| found == 2.0 * i));
    Ok(())
}

#[test]
fn one_shape_after_another() -> Result<(), Error> {
    let ones = vec![1.0_f32; 64 * 64];
    for k in [64, 47] {
        assert_eq!(product(View::new(&ones, row_major(1, k))?, View::new(&ones, row_major(k, 64))?), [k as f32; 64]);
    }
    Ok(())
}

#[test]
fn partial_sums_are_never_rounded_to_16_bits() -> Result<(), Error> {
    let ones = vec![f16::ONE; 8192 * 8];
    let found = product(View::new(&ones, row_major(1, 4100))?, View::new(&ones, row_major(4100, 8))?);
    assert_eq!(found, [f16::from_f32(4100.0); 8]);
    let halves = (0..8 * 8192).map(|index| if index % 8192 < 4096 { 100.0 } else { -100.0 });
    let a = Vec::from_iter(halves.clone().map(f16::from_f32));
    assert_eq!(product(View::new(&a, row_major(8, 8192))?, View::new(&ones, row_major(8192, 8))?), [f16::ZERO; 64]);
    let (a, ones) = (Vec::from_iter(halves.map(bf16::from_f32)), vec![bf16::ONE; 8192 * 8]);
    assert_eq!(product(View::new(&a, row_major(8, 8192))?, View::new(&ones, row_major(8192, 8))?), [bf16::ZERO; 64]);
    Ok(())
}

#[test]
fn extreme_bytes_do_not_saturate() -> Result<(), Error> {
    let (unsigned, signed, layout) = (vec![u8::MAX; 40 * 1000], vec![i8::MIN; 40 * 1000], row_major(40, 1000));
    let (unsigned, signed, mut c) = (View::new(&unsigned, layout)?, View::new(&signed, layout)?, [0; 1600]);
    for cpu in cpus() {
        cpu.run(&Gemm::new(), unsigned, signed.transposed(), ViewMut::new(&mut c, row_major(40, 40))?)?;
        assert_eq!(c, [255 * -128 * 1000; 1600]);
        cpu.run(&Gemm::new(), signed, unsigned.transposed(), ViewMut::new(&mut c, row_major(40, 40))?)?;
        assert_eq!(c, [255 * -128 * 1000; 1600]);
        cpu.run(&Gemm::new(), signed, signed.transposed(), ViewMut::new(&mut c, row_major(40, 40))?)?;
        assert_eq!(c, [128 * 128 * 1000; 1600]);
    }
    Ok(())
}

/// Squares of 20 that are all `a` and all `b`, but for the last two rows of B's last column, which are `odd`.
fn check_bytes<A: Multiply<B, i32> + Into<i32>, B: Element + Into<i32>>(a: A, b: B, odd: B) -> Result<(), Error> {
    let (layout, left, mut right) = (row_major(20, 20), [a; 400], [b; 400]);
    (right[379], right[399]) = (odd, odd);
    let (left, right) = (View::new(&left, layout)?, View::new(&right, layout)?);
    let last = 18 * b.into() + 2 * odd.into();
    let wanted: [i32; 400] =
        std::array::from_fn(|index| a.into() * if index % 20 == 19 { last } else { 20 * b.into() });
    for cpu in cpus() {
        let [mut plain, mut packed] = [[0; 400]; 2];
        cpu.run(&Gemm::new(), left, right, ViewMut::new(&mut plain, layout)?)?;
        cpu.run(&Gemm::new(), left, &cpu.pack(right)?, ViewMut::new(&mut packed, layout)?)?;
        assert!(
            plain == wanted && packed == wanted,
            "{} by {} and {} on {}",
            a.into(),
            b.into(),
            odd.into(),
            cpu.isa()
        );
    }
    Ok(())
}

#[test]
fn bytes_on_either_side_of_seven_bits_are_exact() -> Result<(), Error> {
    let (signed, unsigned) = ([-128, -65, -64, 0, 64, 65, 127_i8], [0, 128, 129, 130, 255_u8]);
    for (x, y) in signed.into_iter().flat_map(|x| unsigned.map(|y| (x, y))) {
        check_bytes(y, -64, x)?;
        check_bytes(x, 128, y)?;
    }
    signed.into_iter().flat_map(|x| signed.map(|y| (x, y))).try_for_each(|(x, y)| check_bytes(x, 64, y))?;
    unsigned.into_iter().flat_map(|x| unsigned.map(|y| (x, y))).try_for_each(|(x, y)| check_bytes(x, 128, y))
}

#[test]
fn nan_and_infinity_stay_in_their_rows_and_columns() -> Result<(), Error> {
    for (cpu, size) in cpus().iter().flat_map(|cpu| [5, 23, 131].map(|size| (cpu, size))) {
        let (mut a, mut c, layout) = (vec![1.0_f32; size * size], vec![0.0; size * size], row_major(size, size));
        a[size * size - 1] = f32::INFINITY;
        let a = View::new(&a, layout)?;
        cpu.run(&Gemm::new(), a, a.transposed(), ViewMut::new(&mut c, layout)?)?;
        let is_last = |index: usize| index / size == size - 1 || index % size == size - 1;
        assert!(c.iter().enumerate().all(|(index, &x)| x == if is_last(index) { f32::INFINITY } else { size as f32 }));
    }
    Ok(())
}
