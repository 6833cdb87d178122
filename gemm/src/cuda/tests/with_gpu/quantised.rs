//! Block-scaled FP8 and 4-bit weights, by every choice of kernel.
//!
//! The inputs are small integers and the scales powers of two, so each result is exact.

use layout_types::prelude::*;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use super::GPU;
use super::every_choice::{Expected, check_choices};
use crate::cpu::{Quantisation, Quantised};
use crate::cuda::{Arch, DeviceView, DeviceViewMut, Element, F8E4M3, Gpu, HalfFloat, Multiply};
use crate::{Error, Gemm, bf16, f16};

const ENDS: [u32; 3] = [3, 3, 141];
const SCALES: [f32; 3] = [0.5, 1.0, -2.0];
/// What C holds where nothing may be written.
const UNTOUCHED: f32 = 0.125;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Plain,
    Batch,
    Grouped,
    Gated,
}

#[derive(Clone, Copy, Debug)]
struct Case {
    m: usize,
    n: usize,
    k: usize,
    kind: Kind,
}

impl Case {
    /// B's columns.
    fn width(self) -> usize {
        if self.kind == Kind::Gated { 2 * self.n } else { self.n }
    }

    /// The matrices of A and C, and those of B.
    fn counts(self) -> [usize; 2] {
        match self.kind {
            Kind::Batch => [2, 2],
            Kind::Grouped => [1, ENDS.len()],
            _ => [1, 1],
        }
    }

    /// Row-major C, from `a(row, depth, matrix)` and `b(depth, column, matrix)`.
    fn wanted(self, a: impl Fn(usize, usize, usize) -> f32, b: impl Fn(usize, usize, usize) -> f32) -> Vec<f32> {
        let Self { m, n, k, kind } = self;
        let element = |index: usize| {
            let (row, column, matrix) = (index / n % m, index % n, index / n / m);
            let group = ENDS.iter().position(|&end| row < end as usize);
            let Some(of_b) = (if kind == Kind::Grouped { group } else { Some(matrix) }) else { return UNTOUCHED };
            let sum = |column| (0..k).map(|depth| a(row, depth, matrix) * b(depth, column, of_b)).sum::<f32>();
            if kind == Kind::Gated { sum(column) * sum(column + n) } else { sum(column) }
        };
        (0..m * n * self.counts()[0]).map(element).collect()
    }

    /// Checks every `stride`th way to multiply, from the first.
    fn check<T: Multiply<T, f32>>(
        self,
        gpu: &Gpu,
        a: DeviceView<'_, T>,
        b: DeviceView<'_, T>,
        wanted: &[f32],
        stride: usize,
    ) {
        let Self { m, n, kind, .. } = self;
        let stream = gpu.context().default_stream();
        let ends = stream.clone_htod(&ENDS).unwrap();
        let a = if kind == Kind::Grouped { a.grouped(ends.as_view()) } else { a };
        let b = if kind == Kind::Gated { b.gated() } else { b };
        let layout = layout!(({m}, {n}, {self.counts()[0]}):({n}, 1, {m * n}));
        let expected = Expected { layout, before: &vec![UNTOUCHED; wanted.len()], after: wanted };
        check_choices(gpu, stride, &Gemm::new(), [&a, &b], expected).unwrap();
    }
}

fn integers(rng: &mut SmallRng, len: usize, most: i8) -> Vec<i8> {
    (0..len).map(|_| rng.random_range(-most..most)).collect()
}

fn scales(rng: &mut SmallRng, len: usize) -> Vec<f32> {
    (0..len).map(|_| *SCALES.choose(rng).unwrap()).collect()
}

fn converted<T: Element>(integers: &[i8], from: fn(f32) -> T) -> Vec<T> {
    integers.iter().map(|&integer| from(integer.into())).collect()
}

/// `columns` of B share a scale. With `by_rows`, A's scales are row-major.
fn check_block_scales(gpu: &Gpu, case: Case, columns: usize, by_rows: bool, stride: usize) -> Result<(), Error> {
    let rng = &mut SmallRng::seed_from_u64(0);
    let (Case { m, k, .. }, width, [a_count, b_count]) = (case, case.width(), case.counts());
    let (depth, blocks) = (k.div_ceil(128), width.div_ceil(columns));
    let (a, b) = (integers(rng, m * k * a_count, 3), integers(rng, k * width * b_count, 3));
    let (a_scales, b_scales) = (scales(rng, m * depth * a_count), scales(rng, depth * blocks * b_count));
    let (down, across) = if by_rows { (depth, 1) } else { (1, m) };
    let a_layout = layout!(({m}, {k}, {a_count}):({k}, 1, {m * k}));
    let b_layout = layout!(({k}, {width}, {b_count}):(1, {k}, {k * width}));
    let of_a = layout!(({m}, {depth}, {a_count}):({down}, {across}, {m * depth}));
    let of_b = layout!(({depth}, {blocks}, {b_count}):({blocks}, 1, {depth * blocks}));
    let wanted = case.wanted(
        |i, p, matrix| {
            f32::from(a[(matrix * m + i) * k + p]) * a_scales[matrix * m * depth + i * down + p / 128 * across]
        },
        |p, j, matrix| {
            f32::from(b[(matrix * width + j) * k + p]) * b_scales[(matrix * depth + p / 128) * blocks + j / columns]
        },
    );

    let stream = gpu.context().default_stream();
    let [a, b] = [a, b].map(|each| stream.clone_htod(&converted(&each, F8E4M3::from_f32)).unwrap());
    let [a_scales, b_scales] = [a_scales, b_scales].map(|each| stream.clone_htod(&each).unwrap());
    let a = DeviceView::new(a.as_view(), a_layout)?.scaled(DeviceView::new(a_scales.as_view(), of_a)?);
    let b = DeviceView::new(b.as_view(), b_layout)?.scaled(DeviceView::new(b_scales.as_view(), of_b)?);
    case.check(gpu, a, b, &wanted, stride);
    Ok(())
}

#[test]
#[ignore = "needs a Hopper GPU"]
fn block_scales_are_applied_by_every_kernel() -> Result<(), Error> {
    let case = |m, n, k, kind| Case { m, n, k, kind };
    check_block_scales(&GPU, case(300, 200, 1168, Kind::Plain), 128, false, 1)?;
    check_block_scales(&GPU, case(7, 333, 200, Kind::Plain), 128, true, 3)?;
    check_block_scales(&GPU, case(132, 72, 400, Kind::Batch), 1, false, 4)?;
    check_block_scales(&GPU, case(150, 136, 400, Kind::Grouped), 128, false, 1)?;
    check_block_scales(&GPU, case(70, 160, 256, Kind::Gated), 128, false, 2)?;
    let ada = GPU.with_arch(Arch::Sm80)?;
    check_block_scales(&ada, case(150, 136, 400, Kind::Grouped), 128, true, 1)?;
    check_block_scales(&ada, case(70, 160, 256, Kind::Gated), 128, false, 1)
}

fn check_nibbles<T>(gpu: &Gpu, case: Case, group: usize, from: fn(f32) -> T, stride: usize) -> Result<(), Error>
where
    T: HalfFloat + Multiply<T, f32>,
{
    let rng = &mut SmallRng::seed_from_u64(0);
    let (Case { m, k, .. }, width, [a_count, b_count]) = (case, case.width(), case.counts());
    let groups = k.div_ceil(group);
    let a = integers(rng, m * k * a_count, 2);
    let b: Vec<_> = (0..b_count).map(|_| (integers(rng, k * width, 8), scales(rng, groups * width))).collect();
    let wanted = case.wanted(
        |i, p, matrix| a[(matrix * m + i) * k + p].into(),
        |p, j, matrix| f32::from(b[matrix].0[j * k + p]) * b[matrix].1[j * groups + p / group],
    );
    let quantised = |(integers, scales): &(Vec<i8>, Vec<f32>)| {
        let integers = View::new(integers, layout!(({k}, {width}):(1, {k})))?;
        let scales = View::new(scales, layout!(({groups}, {width}):(1, {groups})))?;
        Quantised::from_integers(integers, scales, Quantisation::INT4.groups_of(group))
    };
    let weights = gpu.upload_quantised::<T>(&b.iter().map(quantised).collect::<Result<Vec<_>, _>>()?)?;
    let a = gpu.context().default_stream().clone_htod(&converted(&a, from))?;
    let a = DeviceView::new(a.as_view(), layout!(({m}, {k}, {a_count}):({k}, 1, {m * k})))?;
    case.check(gpu, a, weights.view(), &wanted, stride);
    Ok(())
}

#[test]
#[ignore = "needs a Hopper GPU"]
fn weights_of_4_bits_are_multiplied_by_every_kernel() -> Result<(), Error> {
    let case = |m, n, k, kind| Case { m, n, k, kind };
    check_nibbles(&GPU, case(300, 200, 2184, Kind::Plain), 128, bf16::from_f32, 1)?;
    for gpu in [&*GPU, &GPU.with_arch(Arch::Sm80)?] {
        check_nibbles(gpu, case(1, 333, 1001, Kind::Plain), 32, f16::from_f32, 1)?;
        check_nibbles(gpu, case(20, 72, 400, Kind::Batch), 192, bf16::from_f32, 2)?;
        check_nibbles(gpu, case(150, 136, 200, Kind::Grouped), 256, f16::from_f32, 3)?;
        check_nibbles(gpu, case(70, 136, 256, Kind::Gated), 96, bf16::from_f32, 2)?;
        check_nibbles(gpu, case(3, 67, 1024, Kind::Gated), 128, bf16::from_f32, 1)?;
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn weights_of_4_bits_take_an_epilogue_and_tuning_and_no_other_role() -> Result<(), Error> {
    let (square, stream) = (layout!((64, 64):(64, 1)), GPU.context().default_stream());
    let on_host = Quantised::new(View::new(&[-4.0_f32; 64 * 64], square)?, Quantisation::Q4_0)?;
    let mut floats = [bf16::ZERO; 64 * 64];
    on_host.dequantise(ViewMut::new(&mut floats, square)?)?;
    let weights = GPU.upload_quantised::<bf16>([&on_host])?;
    let (ones, mut result) = (stream.clone_htod(&[bf16::ONE; 64 * 64])?, stream.alloc_zeros::<f32>(64 * 64)?);
    let (a, mut c) = (DeviceView::new(ones.as_view(), square)?, DeviceViewMut::new(result.as_view_mut(), square)?);
    let layer = Gemm::new().alpha(0.5).bias(&a);
    GPU.tune(&stream, &layer, &a, &weights.view(), &c)?;
    GPU.run_on(&stream, &layer, &a, &weights.view(), &mut c)?;

    let refusal = GPU.run_on(&stream, &layer, &weights.view(), &a, &mut c).unwrap_err();
    assert_eq!(refusal.to_string(), "A cannot be 4-bit weights");
    let repeated = DeviceView::new(ones.as_view(), layout!((64, 64):(0, 0)))?;
    let mut workspace = stream.alloc_zeros(1 << 20)?;
    for (prepared, given) in [(&repeated, &weights.view()), (&weights.view(), &repeated)] {
        let product = GPU.prepare(&Gemm::new(), &a, prepared, &c)?;
        assert!(product.launch(&stream, &a, given, &mut c, &mut workspace.as_view_mut()).is_err());
    }
    let wanted = 32.0 * floats[0].to_f32() + 1.0;
    assert!(stream.clone_dtoh(&result)?.iter().all(|found| (found - wanted).abs() <= wanted.abs() / 128.0));
    Ok(())
}

#[test]
#[ignore = "needs a Hopper GPU"]
fn weights_of_4_bits_add_to_a_nested_c_whose_groups_end_on_odd_rows() -> Result<(), Error> {
    let (ends, depth) = ([3_u32, 13], 1024);
    let filled_with = |integer: i8| {
        let (integers, scales) = ([integer], [1.0_f32]);
        let integers = View::new(&integers, layout!(({depth}, 16):(0, 0)))?;
        Quantised::from_integers(integers, View::new(&scales, layout!((1, 16):(0, 0)))?, Quantisation::INT4)
    };
    let weights = GPU.upload_quantised::<bf16>(&[filled_with(1)?, filled_with(2)?])?;
    let stream = GPU.context().default_stream();
    let (ones, on_device) = (stream.clone_htod(&vec![bf16::ONE; 16 * depth])?, stream.clone_htod(&ends)?);
    let a = DeviceView::new(ones.as_view(), layout!((16, {depth}):({depth}, 1)))?.grouped(on_device.as_view());

    let weight_of = |row: u32| ends.iter().position(|&end| row < end).map_or(0, |group| group + 1);
    let after: Vec<_> = (0..256).map(|offset| UNTOUCHED + (weight_of(offset % 16) * depth) as f32).collect();
    let expected = Expected { layout: layout!((16, (8, 2)):(1, (32, 16))), before: &[UNTOUCHED; 256], after: &after };
    check_choices(&GPU, 1, &Gemm::new().beta(1), [&a, &weights.view()], expected)
}
