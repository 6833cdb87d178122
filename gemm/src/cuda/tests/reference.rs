//! Buffers of any element type, and the product computed plainly from them.

use half::{bf16, f16};
use layout_kernel::cuda::element::per_vector;
use layout_types::Layout;

use super::case::Case;
use crate::Activation;
use crate::cuda::select::batch::{Batch, extents, strides};
use crate::cuda::select::problem::Operand;
use crate::cuda::select::role::{ByRole, Role};
use crate::cuda::{Dtype, F8E4M3};

/// A matrix in a buffer whose other bytes are all ones: NaN, or -1.
#[derive(Clone)]
pub(super) struct Stored {
    pub(super) bytes: Vec<u8>,
    pub(super) origin_bytes: usize,
    element: Dtype,
    layout: Batch,
}

fn encode(element: Dtype, value: f64) -> [u8; 8] {
    u64::to_le_bytes(match element {
        Dtype::Bf16 => bf16::from_f64(value).to_bits().into(),
        Dtype::F16 => f16::from_f64(value).to_bits().into(),
        Dtype::F32 | Dtype::Tf32 => (value as f32).to_bits().into(),
        Dtype::F64 => value.to_bits(),
        Dtype::E4m3 => F8E4M3::from_f64(value).to_bits().into(),
        Dtype::I8 | Dtype::I32 => value as i64 as u64,
        _ => unreachable!("no product has {element}"),
    })
}

fn decode(element: Dtype, bytes: &[u8]) -> f64 {
    let bits = bytes[..element.bytes() as usize].iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
    match element {
        Dtype::Bf16 => bf16::from_bits(bits as u16).into(),
        Dtype::F16 => f16::from_bits(bits as u16).into(),
        Dtype::F32 | Dtype::Tf32 => f32::from_bits(bits as u32).into(),
        Dtype::F64 => f64::from_bits(bits),
        Dtype::E4m3 => F8E4M3::from_bits(bits as u8).to_f64(),
        Dtype::I8 => (bits as i8).into(),
        Dtype::I32 => (bits as i32).into(),
        _ => unreachable!("no product has {element}"),
    }
}

impl Stored {
    /// `value` gives each element, or nothing to leave it as the padding is.
    pub(super) fn new(
        Operand { element, layout, .. }: Operand,
        origin: i64,
        mut value: impl FnMut() -> Option<f64>,
    ) -> Self {
        let (size, len) = (element.bytes() as usize, (origin + layout.span().end) as usize);
        let mut bytes =
            vec![0xff; if origin % per_vector(element) == 0 { (len * size).next_multiple_of(16) } else { len * size }];
        for offset in layout.offsets() {
            if let Some(value) = value() {
                bytes[(origin + offset) as usize * size..][..size].copy_from_slice(&encode(element, value)[..size]);
            }
        }
        Self { bytes, origin_bytes: origin as usize * size, element, layout }
    }

    /// Where an element starts. A mode of extent 1 is repeated.
    fn place(&self, coordinate: [i64; 3]) -> usize {
        let modes = coordinate.into_iter().zip(extents(self.layout)).zip(strides(self.layout));
        let offset: i64 = modes.map(|((index, extent), stride)| if extent == 1 { 0 } else { index * stride }).sum();
        (self.origin_bytes as i64 + offset * self.element.bytes()) as usize
    }

    fn at(&self, coordinate: [i64; 3]) -> f64 {
        decode(self.element, &self.bytes[self.place(coordinate)..])
    }
}

fn dot(row: &[i32], column: &[i32]) -> i32 {
    let mut sum = 0_i32;
    for (x, y) in std::iter::zip(row, column) {
        sum = sum.wrapping_add(x.wrapping_mul(*y));
    }
    sum
}

/// Compares `found`, C's buffer afterwards, with the definition. The inputs are small, so all but activations is exact.
pub(super) fn compare(
    case: &Case,
    matrices: &ByRole<Option<Stored>>,
    [alpha, beta]: [f64; 2],
    mut found: Vec<u8>,
) -> Result<(), String> {
    let ([a, b, c], problem) =
        ([Role::A, Role::B, Role::C].map(|role| matrices[role].as_ref().unwrap()), &case.problem);
    let ([m, n, count], [k, wide, b_count]) = (extents(c.layout), extents(b.layout));
    let depth = if alpha == 0.0 { 0 } else { k };
    let columns: Vec<Vec<i32>> =
        (0..b_count * wide).map(|j| (0..depth).map(|p| b.at([p, j % wide, j / wide]) as i32).collect()).collect();
    let term = |role: Role, place: [i64; 3], absent: f64| matrices[role].as_ref().map_or(absent, |term| term.at(place));
    for (i, slot) in (0..count).flat_map(|slot| (0..m).map(move |i| (i, slot))) {
        let group = case.group_ends.iter().position(|&end| i64::from(end) > i).map(|group| group as i64);
        let Some(batch) = problem.extras.groups.map_or(Some(slot), |_| group) else { continue };
        let row: Vec<i32> = (0..depth).map(|p| a.at([i, p, slot]) as i32).collect();
        let linear = |j: i64| {
            let column = &columns[(batch % b_count * wide + j) as usize];
            let sum = dot(&row, column);
            let old = if beta == 0.0 { 0.0 } else { beta * c.at([i, j, slot]) };
            alpha * term(Role::AScale, [i, j, batch], 1.0) * term(Role::BScale, [i, j, batch], 1.0) * f64::from(sum)
                + old
                + term(Role::Bias, [i, j, batch], 0.0)
        };
        for j in 0..n {
            let (x, partner) = (linear(j), if problem.extras.is_gated { linear(j + n) } else { 1.0 });
            let wanted = problem.epilogue.activation.reference(x) * partner + term(Role::Residual, [i, j, batch], 0.0);
            let (place, size) = (c.place([i, j, slot]), c.element.bytes() as usize);
            let got = decode(c.element, &found[place..]);
            let exact = !problem.extras.is_gated
                && matches!(problem.epilogue.activation, Activation::Identity | Activation::Relu);
            let (rounding, function) = match c.element {
                Dtype::Bf16 => (4e-3, 2e-5),
                Dtype::F16 => (5e-4, 1e-6),
                Dtype::F32 => (2e-7, 1e-6),
                _ => (1e-15, 1e-15),
            };
            let close =
                !exact && (got - wanted).abs() <= rounding * (wanted.abs() + 1e-3) + function * (x * partner).abs();
            if !close && got != decode(c.element, &encode(c.element, wanted)) {
                return Err(format!("C[{i},{j},{slot}] of {m}x{n}x{k} is {got}, not {wanted}"));
            }
            found[place..][..size].copy_from_slice(&c.bytes[place..][..size]);
        }
    }
    found
        .iter()
        .zip(&c.bytes)
        .position(|(now, before)| now != before)
        .map_or(Ok(()), |at| Err(format!("byte {at}, outside C, was written")))
}
