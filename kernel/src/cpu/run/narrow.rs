//! `E4m3`, which the vector layer does not convert: a sign, four bits of exponent with a bias of 7, and three of mantissa.

use crate::simd::{Simd, Vector};

/// How many more bits of mantissa an `f32` has.
const EXTRA_BITS: i32 = 20;
/// The difference of the two biases, as a code.
const REBIAS: i32 = (127 - 7) << 3;
/// The codes of subnormal numbers count in these steps.
const LEAST: f32 = 1.0 / 512.0;
const FIRST_NORMAL_CODE: i32 = 8;
const GREATEST: f32 = 448.0;
const NAN_CODE: i32 = 0x7f;
const SIGN: i32 = 0x80;
/// From the sign of a code to that of an `f32`.
const SIGN_SHIFT: i32 = 24;

#[inline(always)]
pub(super) fn decode_e4m3<S: Simd>(codes: Vector<i32, S>) -> Vector<f32, S> {
    let magnitude = codes & NAN_CODE;
    let normal = Vector::from_bits((magnitude + REBIAS) << EXTRA_BITS);
    let finite = magnitude.lt(FIRST_NORMAL_CODE).select(magnitude.to_f32() * LEAST, normal);
    magnitude.eq(NAN_CODE).select(f32::NAN, finite).copysign(Vector::from_bits(codes << SIGN_SHIFT))
}

/// Rounds to nearest, with ties to even, and saturates.
#[inline(always)]
pub(super) fn encode_e4m3<S: Simd>(x: Vector<f32, S>) -> Vector<i32, S> {
    let magnitude = x.abs().min(GREATEST);
    let bits = magnitude.to_bits();
    let just_below_half = (1 << (EXTRA_BITS - 1)) - 1;
    let normal = ((bits + just_below_half + ((bits >> EXTRA_BITS) & 1)) >> EXTRA_BITS) - REBIAS;
    let subnormal = (magnitude * (1.0 / LEAST)).round_ties_even().to_i32();
    let finite = magnitude.lt(FIRST_NORMAL_CODE as f32 * LEAST).select(subnormal, normal);
    x.is_nan().select(NAN_CODE, finite) | (x.to_bits().shr_logical(SIGN_SHIFT) & SIGN)
}
