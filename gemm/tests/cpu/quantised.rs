//! Quantised weights: how they are made, what is refused, and their products against sums in f64.

use layout_gemm::cpu::{Cpu, Multiply, Quantisation, Quantised, RoundingOfA};
use layout_gemm::layout_types::prelude::*;
use layout_gemm::{Activation, Error, Gemm, bf16, f16};
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use crate::cases::row_major;
use crate::cpus;
use crate::memory::{Guarded, allocated_by, limit_allocations};

const ROUNDINGS: [RoundingOfA; 2] = [RoundingOfA::Int8, RoundingOfA::Int16];

#[derive(Clone, Copy, Debug)]
struct Scheme {
    quantisation: Quantisation,
    /// The integers are `-limit..limit`.
    limit: i32,
    group: usize,
}

const SCHEMES: [Scheme; 6] = [
    Scheme { quantisation: Quantisation::Q8_0, limit: 128, group: 32 },
    Scheme { quantisation: Quantisation::Q4_0, limit: 8, group: 32 },
    Scheme { quantisation: Quantisation::INT8, limit: 128, group: usize::MAX },
    Scheme { quantisation: Quantisation::INT4.f16_scales(), limit: 8, group: usize::MAX },
    Scheme { quantisation: Quantisation::INT8.groups_of(96), limit: 128, group: 96 },
    Scheme { quantisation: Quantisation::INT4.groups_of(64), limit: 8, group: 64 },
];

/// Random weights, and the row-major floats that they stand for.
fn random_weights(rng: &mut SmallRng, scheme: Scheme, k: usize, n: usize) -> Result<(Quantised, Vec<f32>), Error> {
    let groups = k.div_ceil(scheme.group);
    let integers = Vec::from_iter((0..k * n).map(|_| rng.random_range(-scheme.limit..scheme.limit) as i8));
    let scales = Vec::from_iter((0..groups * n).map(|_| *[0.5_f32, -0.5, 1.0, 0.25, 0.0].choose(rng).unwrap()));
    let floats = (0..k * n).map(|index| f32::from(integers[index]) * scales[index / n / scheme.group * n + index % n]);
    let (integers, scales) = (View::new(&integers, row_major(k, n))?, View::new(&scales, row_major(groups, n))?);
    Ok((Quantised::from_integers(integers, scales, scheme.quantisation)?, floats.collect()))
}

fn random_floats(rng: &mut SmallRng, len: usize) -> Vec<f32> {
    (0..len).map(|_| rng.random_range(-1.0_f32..1.0).powi(3)).collect()
}

fn floats_of(weights: &Quantised) -> Result<Vec<f32>, Error> {
    let [k, n] = weights.shape();
    let mut floats = vec![f32::NAN; k * n];
    weights.dequantise(ViewMut::new(&mut floats, row_major(k, n))?)?;
    Ok(floats)
}

/// The product of row-major matrices. A and C end at guard pages, and C starts as NaN.
fn product(cpu: &Cpu, a: &[f32], weights: &Quantised) -> Result<Vec<f32>, Error> {
    let [k, n] = weights.shape();
    let m = a.len() / k;
    let (mut guarded, mut c) = (Guarded::zeros(a.len(), true), Guarded::zeros(m * n, true));
    guarded.copy_from_slice(a);
    c.fill(f32::NAN);
    cpu.run(&Gemm::new(), View::new(&guarded, row_major(m, k))?, weights, ViewMut::new(&mut c, row_major(m, n))?)?;
    Ok(c.to_vec())
}

fn largest_magnitude(values: &[f32]) -> f64 {
    values.iter().fold(0.0, |most: f32, value| most.max(value.abs())).into()
}

fn bits(values: &[f32]) -> Vec<u32> {
    values.iter().map(|value| value.to_bits()).collect()
}

/// Either side of a register tile, a micro-panel, a block and a group.
const SHAPES: [[usize; 3]; 8] =
    [[1, 1, 1], [1, 130, 97], [2, 64, 32], [3, 63, 33], [4, 65, 31], [5, 17, 200], [11, 3, 64], [14, 70, 5]];

#[test]
fn integers_that_need_no_rounding_multiply_exactly() -> Result<(), Error> {
    let mut rng = SmallRng::seed_from_u64(1);
    for (scheme, [m, n, k]) in SCHEMES.into_iter().flat_map(|scheme| SHAPES.map(|shape| (scheme, shape))) {
        let (weights, b) = random_weights(&mut rng, scheme, k, n)?;
        assert_eq!(floats_of(&weights)?, b, "{scheme:?}");
        // With 127 in each block, its scale is 1.
        let element = |index| if index % k % 32 == 0 { 127.0 } else { rng.random_range(-127..=127) as f32 };
        let a = Vec::from_iter((0..m * k).map(element));
        let sum = |index: usize| (0..k).map(|step| a[index / n * k + step] * b[step * n + index % n]).sum::<f32>();
        let wanted = Vec::from_iter((0..m * n).map(sum));
        for cpu in cpus() {
            assert_eq!(product(&cpu.cache_sizes(4096, 0), &a, &weights)?, wanted, "{scheme:?}, {m}x{n}x{k}");
        }
    }
    Ok(())
}

#[test]
fn real_numbers_stay_within_the_stated_error() -> Result<(), Error> {
    let mut rng = SmallRng::seed_from_u64(2);
    for (scheme, [m, n, k]) in SCHEMES.into_iter().flat_map(|scheme| SHAPES.map(|shape| (scheme, shape))) {
        let (weights, b) = random_weights(&mut rng, scheme, k, n)?;
        let size = *[1e-30, 1.0, 1e30].choose(&mut rng).unwrap();
        let a = Vec::from_iter(random_floats(&mut rng, m * k).into_iter().map(|value| value * size));
        let block_magnitudes = Vec::from_iter(a.chunks(k).flat_map(|row| row.chunks(32)).map(largest_magnitude));
        for (rounding, part) in ROUNDINGS.into_iter().zip([254.0, 65000.0]) {
            let weights = weights.clone().with_rounding_of_a(rounding);
            let results = cpus().iter().map(|cpu| product(cpu, &a, &weights)).collect::<Result<Vec<_>, _>>()?;
            for (row, column) in (0..m).flat_map(|row| (0..n).map(move |column| (row, column))) {
                let (mut wanted, mut bound) = (0.0, 0.0);
                for step in 0..k {
                    let (x, y) = (f64::from(a[row * k + step]), f64::from(b[step * n + column]));
                    let moved = block_magnitudes[row * k.div_ceil(32) + step / 32] / part;
                    wanted += x * y;
                    bound += (moved + x.abs() * (k + 4) as f64 * f64::from(f32::EPSILON)) * y.abs();
                }
                for c in &results {
                    let error = (f64::from(c[row * n + column]) - wanted).abs();
                    assert!(error <= bound, "{scheme:?}, {rounding:?}, {m}x{n}x{k}: {error} > {bound}");
                }
            }
        }
    }
    Ok(())
}

#[test]
fn the_extreme_integers_do_not_saturate() -> Result<(), Error> {
    for (scheme, rounding) in SCHEMES.into_iter().take(2).flat_map(|scheme| ROUNDINGS.map(|each| (scheme, each))) {
        let extremes = [-scheme.limit as i8, (scheme.limit - 1) as i8];
        let scales = View::new(&[1.0_f32], layout!((2, 2):(0, 0)))?;
        let weights =
            Quantised::from_integers(View::new(&extremes, layout!((64, 2):(0, 1)))?, scales, scheme.quantisation)?;
        let weights = weights.with_rounding_of_a(rounding);
        for cpu in cpus() {
            let c = product(&cpu, [[1.0; 64], [-1.0; 64]].as_flattened(), &weights)?;
            let wanted = [64.0, -64.0].map(|sum| extremes.map(|weight| sum * f32::from(weight)));
            let are_near =
                c.iter().zip(wanted.as_flattened()).all(|(found, wanted)| (found / wanted - 1.0).abs() < 1e-6);
            assert!(are_near, "{scheme:?}, {rounding:?}, {cpu:?}: {c:?}");
        }
    }
    Ok(())
}

#[test]
fn a_row_has_the_same_bits_whatever_the_threads_the_caches_and_the_other_rows() -> Result<(), Error> {
    let (mut rng, [m, n, k]) = (SmallRng::seed_from_u64(3), [150, 200, 130]);
    for scheme in &SCHEMES[..2] {
        let weights =
            Quantised::new(View::new(&random_floats(&mut rng, k * n), row_major(k, n))?, scheme.quantisation)?;
        for cpu in cpus() {
            let a = random_floats(&mut rng, m * k);
            let wanted = bits(&product(&cpu.clone().serial(), &a, &weights)?);
            for other in [cpu.clone().own_threads(3), cpu.clone().own_threads(5).cache_sizes(0, 0)] {
                assert_eq!(bits(&product(&other, &a, &weights)?), wanted);
                assert_eq!(bits(&product(&other, &a[7 * k..8 * k], &weights)?), wanted[7 * n..8 * n]);
            }
        }
    }
    Ok(())
}

#[test]
fn what_is_not_finite_makes_its_own_row_nan_and_what_is_tiny_does_not() -> Result<(), Error> {
    let (mut rng, [n, k]) = (SmallRng::seed_from_u64(4), [5, 70]);
    for (scheme, rounding) in SCHEMES.into_iter().take(2).flat_map(|scheme| ROUNDINGS.map(|each| (scheme, each))) {
        let weights = random_weights(&mut rng, scheme, k, n)?.0.with_rounding_of_a(rounding);
        let mut rows = [[1.0; 70], [1.0; 70], [1.0; 70], [0.0; 70], [1e-44; 70], [1e-37; 70]];
        (rows[0][0], rows[1][40], rows[2][69]) = (f32::NAN, f32::INFINITY, f32::NEG_INFINITY);
        for cpu in cpus() {
            let c = product(&cpu, rows.as_flattened(), &weights)?;
            assert!(c[..3 * n].iter().all(|sum| sum.is_nan()), "{c:?}");
            assert_eq!(c[3 * n..4 * n], [0.0; 5]);
            assert!(c[4 * n..].iter().all(|sum| sum.abs() < 1e-33), "{c:?}");
        }
    }
    Ok(())
}

/// A batch with nested rows and a strided K, into a column-major C, with every part of the epilogue.
fn check_epilogue<T: Multiply<f32, T, Sum = f32> + Into<f32>>(round: fn(f32) -> T) -> Result<(), Error> {
    let (mut rng, [m, n, k, batch]) = (SmallRng::seed_from_u64(5), [6, 70, 40, 3]);
    let (weights, _) = random_weights(&mut rng, SCHEMES[1], k, n)?;
    let mut random = |len| Vec::from_iter(random_floats(&mut rng, len).into_iter().map(round));
    let (a, old, bias, residual) = (random(m * k * batch), random(m * n * batch), random(n), random(m * n));
    let c_layout = layout!(({m}, {n}, {batch}):(1, {m}, {m * n}));
    let gemm = Gemm::new()
        .alpha(-0.5)
        .beta(2.0)
        .bias(View::new(&bias, layout!({n}:1))?)
        .activation(Activation::Relu)
        .residual(View::new(&residual, row_major(m, n))?)
        .map(|value: f32, [row, column, matrix]| value + (row + 2 * column + 3 * matrix) as f32);
    for (cpu, matrices_of_a) in cpus().into_iter().flat_map(|cpu| [(cpu.clone(), batch), (cpu, 1)]) {
        let a = View::new(&a, layout!(((2, 3), {k}, {matrices_of_a}):((3, 1), {m}, {m * k})))?;
        let mut c = old.clone();
        cpu.clone().cache_sizes(4096, 0).run(&gemm, a, &weights, ViewMut::new(&mut c, c_layout)?)?;
        for (row, matrix) in (0..m).flat_map(|row| (0..batch).map(move |matrix| (row, matrix))) {
            let floats = Vec::from_iter((0..k).map(|step| a[(row, step, matrix % matrices_of_a)].into()));
            for (column, sum) in product(&cpu, &floats, &weights)?.into_iter().enumerate() {
                let place = c_layout.at((row, column, matrix)) as usize;
                let linear = -0.5 * sum + 2.0 * old[place].into() + bias[column].into();
                let wanted =
                    linear.max(0.0) + residual[row * n + column].into() + (row + 2 * column + 3 * matrix) as f32;
                assert_eq!(c[place].into(), round(wanted).into(), "at ({row},{column},{matrix})");
            }
        }
    }
    Ok(())
}

#[test]
fn the_epilogue_batches_layouts_and_narrow_floats_work() -> Result<(), Error> {
    check_epilogue(f32::from)?;
    check_epilogue(f16::from_f32)?;
    check_epilogue(bf16::from_f32)
}

#[test]
fn each_weight_moves_by_at_most_half_its_scale() -> Result<(), Error> {
    let (mut rng, [k, n]) = (SmallRng::seed_from_u64(6), [100, 67]);
    for (scheme, size) in SCHEMES.into_iter().flat_map(|scheme| [1e-42, 1e-6, 1.0, 1e5].map(|size| (scheme, size))) {
        let mut b = Vec::from_iter(random_floats(&mut rng, k * n).into_iter().map(|weight| weight * size));
        b[..k].fill(0.0);
        b[k..k + 2].copy_from_slice(&[size, -size]);
        let weights = Quantised::new(View::new(&b, layout!(({k}, {n}):(1, {k})))?, scheme.quantisation)?;
        let floats = floats_of(&weights)?;
        let has_f16_scales = scheme.quantisation == scheme.quantisation.f16_scales();
        for (column, originals) in b.chunks(k).enumerate() {
            for (group, originals) in originals.chunks(scheme.group).enumerate() {
                let scale = largest_magnitude(originals) / (f64::from(scheme.limit) - 0.5);
                let scale = if has_f16_scales { scale * 1.001 + 6e-8 } else { scale * 1.0001 + 3e-45 };
                for (index, original) in originals.iter().enumerate() {
                    let found = floats[(group * scheme.group + index) * n + column];
                    assert!(f64::from(found - original).abs() <= scale / 2.0, "{scheme:?}: {original} became {found}");
                }
            }
        }
    }
    Ok(())
}

#[test]
fn gguf_blocks_are_read_in_their_order() -> Result<(), Error> {
    // Two columns of two blocks, whose scales are 1, 2, 0.5 and -1. The first byte is skipped, for an odd address.
    let tensor = |block: &[u8]| {
        let blocks = [0x3c, 0x40, 0x38, 0xbc].map(|high_byte| [&[0, high_byte], block].concat());
        [vec![0], blocks.concat()].concat()
    };
    let bytes = tensor(&Vec::from_iter((0..32).map(|index| 8 * index)));
    let eight = floats_of(&Quantised::from_gguf(&bytes[1..], [64, 2], Quantisation::Q8_0)?)?;
    let at = |floats: &[f32], row: usize| [floats[2 * row], floats[2 * row + 1]];
    let wanted = [[8.0, 4.0], [120.0, 60.0], [-128.0, -64.0], [-16.0, 8.0]];
    assert_eq!([1, 15, 16, 63].map(|row| at(&eight, row)), wanted);

    let bytes = tensor(&Vec::from_iter((0..16).map(|index| 0xf0 - 16 * index + index)));
    let four = floats_of(&Quantised::from_gguf(&bytes[1..], [64, 2], Quantisation::Q4_0)?)?;
    let wanted = [[-8.0, -4.0], [-7.0, -3.5], [7.0, 3.5], [6.0, 3.0], [-16.0, 8.0]];
    assert_eq!([0, 1, 16, 17, 63].map(|row| at(&four, row)), wanted);
    Ok(())
}

#[test]
fn empty_products_apply_only_the_epilogue() -> Result<(), Error> {
    let (none, flat): (&[f32], _) = (&[], |rows: i64, columns: i64| layout!(({rows}, {columns}):(0, 0)));
    for scheme in SCHEMES {
        for [m, n, k] in [[0, 0, i64::MAX], [i64::MAX, 0, 0], [0, i64::MAX, 0]] {
            let weights = Quantised::new(View::new(none, flat(k, n))?, scheme.quantisation)?;
            assert_eq!((weights.shape(), weights.size_in_bytes()), ([k as usize, n as usize], 0));
            weights.dequantise(ViewMut::<f32, _>::new(&mut [], flat(k, n))?)?;
            Gemm::new().run(View::new(none, flat(m, k))?, &weights, ViewMut::<f32, _>::new(&mut [], flat(m, n))?)?;
        }
    }
    for (k, alpha) in [(0, 1.0), (32, 0.0)] {
        let weights = Quantised::from_gguf(&[1; 68][..k / 32 * 68], [k, 2], Quantisation::Q8_0)?;
        let (a, mut c) = (View::new(&[f32::NAN], flat(2, k as i64))?, [1.0_f32, 2.0, 3.0, 4.0]);
        Gemm::new().alpha(alpha).beta(2.0).run(a, &weights, ViewMut::new(&mut c, layout!((2, 2):(1, 2)))?)?;
        assert_eq!(c, [2.0, 4.0, 6.0, 8.0]);
    }
    Ok(())
}

#[test]
fn refusals_name_their_cause_and_leave_the_output_alone() -> Result<(), Error> {
    use Quantisation as Q;
    let floats = |values: &'static [f32]| View::new(values, row_major(values.len() / 2, 2)).unwrap();
    let (square, integers) = (floats(&[1.0; 4]), View::new(&[0_i8, 1, 8, 3], row_major(2, 2))?);
    let (weights, mut output) = (Quantised::new(square, Q::INT8)?, [7.0_f32; 6]);
    let mut c = ViewMut::new(&mut output, row_major(2, 3))?;
    let made = [
        (Quantised::new(floats(&[0.0, 0.0, f32::NAN, 0.0]), Q::Q8_0), "B has NaN at (1,0), but only finite"),
        (Quantised::new(floats(&[0.0, 8e5]), Q::Q4_0), "column 1 of B needs a scale of 100000, but `f16` ends at"),
        (Quantised::new(floats(&[0.0, 3.3e38, 0.0, -3.3e38]), Q::INT4), "column 1 of B has weights so near the"),
        (Quantised::new(square, Q::INT8.groups_of(48)), "groups of 48 weights: use a positive multiple of 32"),
        (Quantised::new(View::new(&[0.0_f32], layout!((1, 1, 2):(0, 0, 0)))?, Q::INT8), "B is a batch of 2"),
        (Quantised::new(View::new(&[0.0_f32], layout!(({1 << 30}, {1 << 30}):(0, 0)))?, Q::INT4), "there is no memory"),
        (Quantised::from_integers(integers, square, Q::INT8.groups_of(0)), "groups of 0 weights"),
        (Quantised::from_integers(integers, square, Q::INT8), "B is 2x2, so it needs 1x2 scales, not 2x2"),
        (Quantised::from_integers(integers, floats(&[1.0; 2]), Q::INT4), "8 at (1,0), but integers of 4 bits are from"),
        (Quantised::from_integers(integers, floats(&[1.0, 0.1]), Q::Q8_0), "scale 0.1, which is not an `f16`"),
        (Quantised::from_gguf(&[0; 35], [32, 1], Q::Q8_0), "a 32x1 Q8_0 tensor has 34 bytes, not 35"),
        (Quantised::from_gguf(&[], [usize::MAX - 31, usize::MAX], Q::Q8_0), "bytes, not 0"),
        (Quantised::from_gguf(&[0; 18], [1, 32], Q::Q4_0), "K, which comes first, must be a multiple of 32"),
        (Quantised::from_gguf(&[0; 34], [32, 1], Q::INT8), "only as `Q8_0` or `Q4_0`"),
        (Quantised::from_gguf(&[0x7e; 18], [32, 1], Q::Q4_0), "group 0 of column 0 has the scale NaN"),
    ];
    let used = [
        (weights.dequantise(c.reborrow()), "the weights are 2x2, but the output is 2x3"),
        (Gemm::new().run(square, &weights, c.reborrow()), "so C must be 2x2, not 2x3"),
        (Gemm::new().run(floats(&[1.0; 6]).transposed(), &weights, c), "A is 2x3 and B is 2x2"),
    ];
    for (outcome, wanted) in made.map(|(outcome, wanted)| (outcome.map(drop), wanted)).into_iter().chain(used) {
        let message = outcome.unwrap_err().to_string();
        assert!(message.contains(wanted), "{message}");
    }
    assert_eq!(output, [7.0; 6]);
    Ok(())
}

#[test]
fn bytes_stay_bytes_and_a_lack_of_memory_leaves_c_alone() -> Result<(), Error> {
    let ones = View::new(&[1.0_f32], layout!((256, 256):(0, 0)))?;
    let sizes = SCHEMES.map(|scheme| Quantised::new(ones, scheme.quantisation).unwrap().size_in_bytes() / 256);
    assert_eq!(sizes, [256 + 16, 128 + 16, 256 + 4, 128 + 2, 256 + 12, 128 + 16]);

    let weights = Quantised::new(ones, Quantisation::Q4_0)?;
    let run =
        |c: &mut [f32]| Cpu::new().serial().run(&Gemm::new(), ones, &weights, ViewMut::new(c, row_major(256, 256))?);
    let mut c = vec![7.0; 256 * 256];
    // A new thread has no scratch memory yet.
    std::thread::scope(|scope| {
        scope.spawn(|| {
            limit_allocations(1024);
            let outcome = run(&mut c);
            limit_allocations(usize::MAX);
            assert!(matches!(outcome, Err(Error::OutOfMemory { .. })) && c.iter().all(|&old| old == 7.0));
            run(&mut c).unwrap();
            assert_eq!(allocated_by(|| run(&mut c).unwrap()), 0);
        });
    });
    Ok(())
}
