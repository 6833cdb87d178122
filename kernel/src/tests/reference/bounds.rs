//! Interval arithmetic: all that a correct target may compute for one element.
//!
//! Bounds stay a single value for as long as every target must agree, as with small integers. The sign of a zero is ignored.

use std::f64::consts::FRAC_1_SQRT_2;

use half::{bf16, f16};

use crate::tile::ir::{Binary, Comparison, Type, Unary};

/// The relative error of one operation on `f32`. It is a whole unit in the last place, since tensor cores truncate.
const UNIT: f64 = f32::EPSILON as f64;
/// "A few units in the last place".
const FUNCTION_ERROR: f64 = 8.0 * UNIT;
const LEAST_NORMAL: f64 = f32::MIN_POSITIVE as f64;
/// Where GELU has its minimum.
const GELU_TURN: f64 = -0.751_791_524_693_564_5;

/// The numbers from `low` to `high`, and perhaps NaN. A `Bool` is 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bounds {
    pub low: f64,
    pub high: f64,
    pub may_be_nan: bool,
}

/// The number with these bits.
pub fn decode(ty: Type, bits: u32) -> f64 {
    match ty {
        Type::Bool | Type::U8 => (bits as u8).into(),
        Type::I8 => (bits as i8).into(),
        Type::I32 => (bits as i32).into(),
        Type::F32 => f32::from_bits(bits).into(),
        Type::Tf32 | Type::F64 => unreachable!("no case has these types"),
        Type::F16 => f16::from_bits(bits as u16).into(),
        Type::Bf16 => bf16::from_bits(bits as u16).into(),
        Type::E4m3 if bits & 0x7f == 0x7f => f64::NAN,
        // With its fields moved into an f16, only the bias of the exponent differs.
        Type::E4m3 => 256.0 * decode(Type::F16, (bits & 0x80) << 8 | (bits & 0x7f) << 7),
    }
}

/// The bits of an `f32` or an `i32` that is converted to `ty`.
pub fn encode(ty: Type, value: f64) -> u32 {
    match ty {
        Type::Bool | Type::U8 | Type::I8 => (value as i32 as u8).into(),
        Type::I32 => value as i32 as u32,
        Type::F32 => (value as f32).to_bits(),
        Type::Tf32 | Type::F64 => unreachable!("no case has these types"),
        Type::F16 => f16::from_f32(value as f32).to_bits().into(),
        Type::Bf16 => bf16::from_f32(value as f32).to_bits().into(),
        Type::E4m3 if value.is_nan() => 0x7f,
        Type::E4m3 => {
            const LEAST_EXPONENT: i32 = -6;
            let magnitude = value.abs().min(448.0);
            let exponent = (magnitude.log2().floor() as i32).max(LEAST_EXPONENT);
            let eighths = (magnitude / 2_f64.powi(exponent) * 8.0).round_ties_even() as u32;
            u32::from(value < 0.0) << 7 | ((exponent - LEAST_EXPONENT) as u32 * 8 + eighths)
        }
    }
}

impl Bounds {
    const NOTHING: Self = Self { low: f64::INFINITY, high: f64::NEG_INFINITY, may_be_nan: false };
    const ANY_FLOAT: Self = Self { low: f64::NEG_INFINITY, high: f64::INFINITY, may_be_nan: true };

    pub fn exactly(value: f64) -> Self {
        if value.is_nan() {
            Self { may_be_nan: true, ..Self::NOTHING }
        } else {
            Self { low: value, high: value, may_be_nan: false }
        }
    }

    fn between(low: f64, high: f64) -> Self {
        Self { low, high, may_be_nan: false }
    }

    pub fn anything(ty: Type) -> Self {
        match ty {
            Type::Bool => Self::between(0.0, 1.0),
            Type::I32 | Type::I8 | Type::U8 => Self::between(i32::MIN.into(), i32::MAX.into()),
            _ => Self::ANY_FLOAT,
        }
    }

    /// The one number that it can be.
    pub fn known(self) -> Option<f64> {
        (self.low == self.high && !self.may_be_nan).then_some(self.low)
    }

    pub fn contains(self, value: f64) -> bool {
        if value.is_nan() { self.may_be_nan } else { self.low <= value && value <= self.high }
    }

    /// Whether it is a number that a wrong result would hardly match.
    pub fn is_tight(self) -> bool {
        !self.may_be_nan && (self.low == self.high || self.high - self.low < 0.03 * self.low.abs().clamp(0.1, 1e38))
    }

    pub fn or(self, other: Self) -> Self {
        let may_be_nan = self.may_be_nan || other.may_be_nan;
        Self { low: self.low.min(other.low), high: self.high.max(other.high), may_be_nan }
    }

    /// Its ends, and each of `turns` and NaN that it contains. A function that is monotonic between its turns has its
    /// extremes there.
    fn samples(self, turns: &[f64]) -> impl Iterator<Item = f64> {
        [self.low, self.high, f64::NAN].into_iter().chain(turns.iter().copied()).filter(move |&x| self.contains(x))
    }

    fn map(self, turns: &[f64], function: impl Fn(f64) -> f64) -> Self {
        match self.known() {
            Some(x) => Self::exactly(function(x)),
            None => self.samples(turns).map(|x| Self::exactly(function(x))).fold(Self::NOTHING, Self::or),
        }
    }

    fn zip(self, other: Self, function: impl Fn(f64, f64) -> f64) -> Self {
        match self.known() {
            Some(a) => other.map(&[0.0], |b| function(a, b)),
            None => self.samples(&[0.0]).map(|a| other.map(&[0.0], |b| function(a, b))).fold(Self::NOTHING, Self::or),
        }
    }

    /// Rounded outwards to `f32`. That keeps the unrounded value too, which a fused multiply-add uses.
    fn rounded(self) -> Self {
        let [low, high] = [self.low as f32, self.high as f32];
        let low = if f64::from(low) > self.low { low.next_down() } else { low };
        let high = if f64::from(high) < self.high { high.next_up() } else { high };
        Self { low: low.into(), high: high.into(), ..self }
    }

    fn widened(self, relative: f64, absolute: f64) -> Self {
        let margin = |x: f64| if x.is_finite() { x.abs() * relative + absolute } else { 0.0 };
        Self { low: self.low - margin(self.low), high: self.high + margin(self.high), ..self }.rounded()
    }

    fn flushed(self) -> Self {
        if self.low < LEAST_NORMAL && self.high > -LEAST_NORMAL { self.or(Self::exactly(0.0)) } else { self }
    }

    fn on_integers(self, other: Self, ty: Type, function: impl Fn(i32, i32) -> i32) -> Self {
        match (self.known(), other.known()) {
            (Some(a), Some(b)) => Self::exactly(function(a as i32, b as i32).into()),
            _ => Self::anything(ty),
        }
    }

    pub fn unary(self, operator: Unary, ty: Type) -> Self {
        let operand = self.flushed();
        let approximately = |absolute: f64, function: fn(f64) -> f64| {
            operand.map(&[0.0, GELU_TURN], function).widened(FUNCTION_ERROR, absolute)
        };
        // Of -0, both reciprocals are minus infinity.
        let at_pole =
            if operand.contains(0.0) { Self::between(f64::NEG_INFINITY, f64::INFINITY) } else { Self::NOTHING };
        match (operator, ty) {
            (Unary::Not, Type::Bool) => self.map(&[], |x| 1.0 - x),
            (Unary::Not, _) => self.on_integers(self, ty, |x, _| !x),
            (Unary::Negate, Type::I32) => self.on_integers(self, ty, |x, _| x.wrapping_neg()),
            (Unary::Abs, Type::I32) => self.on_integers(self, ty, |x, _| x.wrapping_abs()),
            (Unary::Negate, _) => self.map(&[], |x| -x),
            (Unary::Abs, _) => self.map(&[0.0], f64::abs),
            (Unary::Floor, _) => operand.map(&[], f64::floor),
            (Unary::Round, _) => self.map(&[], f64::round_ties_even),
            (Unary::Exp, _) => {
                let exponent = operand.widened(f64::from(f32::EPSILON), 0.0);
                exponent.map(&[], |x| x.exp().clamp(0.0, 1e300)).widened(FUNCTION_ERROR, LEAST_NORMAL)
            }
            (Unary::Exp2, _) => approximately(LEAST_NORMAL, |x| x.exp2().clamp(0.0, 1e300)),
            (Unary::Log2, _) => approximately(FUNCTION_ERROR, f64::log2),
            (Unary::Sqrt, _) => approximately(LEAST_NORMAL, f64::sqrt),
            (Unary::Rsqrt, _) => approximately(LEAST_NORMAL, |x| x.sqrt().recip()).or(at_pole),
            (Unary::Recip, _) => approximately(LEAST_NORMAL, f64::recip).or(at_pole),
            (Unary::RoughTanh, _) => approximately(1.0 / 1024.0, f64::tanh),
            (Unary::Tanh, _) => approximately(FUNCTION_ERROR, f64::tanh),
            (Unary::Gelu, _) => {
                approximately(FUNCTION_ERROR, |x| x.max(f64::MIN) * libm::erfc(-x * FRAC_1_SQRT_2) / 2.0)
            }
        }
    }

    pub fn binary(self, operator: Binary, other: Self, ty: Type) -> Self {
        let unless_nan = |a: f64, b: f64, value: f64| if a.is_nan() || b.is_nan() { f64::NAN } else { value };
        match operator {
            Binary::Min => self.zip(other, |a, b| unless_nan(a, b, a.min(b))),
            Binary::Max => self.zip(other, |a, b| unless_nan(a, b, a.max(b))),
            _ if ty != Type::F32 => self.on_integers(other, ty, |a, b| operator.on_integers(a, b)),
            Binary::Add => self.zip(other, |a, b| a + b).rounded(),
            Binary::Subtract => self.zip(other, |a, b| a - b).rounded(),
            Binary::Multiply => self.zip(other, |a, b| a * b).rounded(),
            Binary::Divide if other.flushed().contains(0.0) => Self::ANY_FLOAT,
            Binary::Divide => self.zip(other, |a, b| a / b).widened(3.0 * UNIT, LEAST_NORMAL),
            _ => panic!("floats have no {operator:?}"),
        }
    }

    pub fn compare(self, comparison: Comparison, other: Self) -> Self {
        // The ends of two intervals that overlap may all differ.
        let overlap = self.low.max(other.low) <= self.high.min(other.high);
        let if_equal = if overlap { Self::exactly(comparison.holds(0, 0).into()) } else { Self::NOTHING };
        self.zip(other, |a, b| comparison.holds(a, b).into()).or(if_equal)
    }

    /// `self` is the condition.
    pub fn select(self, if_true: Self, if_false: Self) -> Self {
        self.known().map_or(if_true.or(if_false), |condition| if condition != 0.0 { if_true } else { if_false })
    }

    pub fn cast(self, ty: Type) -> Self {
        let converted = self.map(&[], |x| decode(ty, encode(ty, x)));
        let wraps = matches!(ty, Type::I8 | Type::U8) && self.known().is_none();
        if wraps { Self::anything(ty) } else { converted }
    }
}

/// Some elements that are multiplied with others and summed: a row of A, or a column of B.
pub struct Factors {
    elements: Vec<Bounds>,
    /// The elements, if each is one finite number.
    known: Option<Vec<f64>>,
    /// The greatest power of two that divides them all.
    step: f64,
}

fn step_of(value: f64) -> f64 {
    const FRACTION: u64 = (1 << 52) - 1;
    let bits = value.abs().to_bits();
    match bits & FRACTION {
        0 if value == 0.0 => f64::MAX,
        0 => value.abs(),
        _ => value.abs() - f64::from_bits(bits & (bits - 1)),
    }
}

impl Factors {
    pub fn new(elements: Vec<Bounds>) -> Self {
        let known: Option<Vec<f64>> = elements.iter().map(|each| each.known().filter(|x| x.is_finite())).collect();
        let step = known.iter().flatten().map(|&x| step_of(x)).fold(f64::MAX, f64::min);
        Self { elements, known, step }
    }

    /// `addend` plus the products of the elements, which have the type `ty`, summed in any order.
    pub fn dot(&self, other: &Self, addend: Bounds, ty: Type) -> Bounds {
        if let (Some(a), Some(b), Some(addend)) = (&self.known, &other.known, addend.known()) {
            let (mut sum, mut magnitude) = (0.0, 0.0);
            // This is most of the reference's work, and unoptimised a `while` is several times faster than an iterator.
            let (a, b, mut k) = (a.as_slice(), b.as_slice(), 0);
            while k < a.len() {
                let term = a[k] * b[k];
                sum += term;
                magnitude += if term < 0.0 { -term } else { term };
                k += 1;
            }
            if ty.wide() == Type::I32 {
                return Bounds::exactly(((sum + addend) as i64 as i32).into());
            }
            let step = if addend.is_finite() { step_of(addend).min(self.step * other.step) } else { 0.0 };
            let magnitude = magnitude + finite_magnitude(Bounds::exactly(addend));
            return with_rounding(Bounds::exactly(sum + addend), magnitude, step, a.len(), ty);
        }
        if ty.wide() == Type::I32 {
            return Bounds::anything(Type::I32);
        }
        let (mut sum, mut magnitude) = (addend, finite_magnitude(addend));
        for (&a, &b) in self.elements.iter().zip(&other.elements) {
            let term = product(a, b);
            magnitude += finite_magnitude(term);
            sum = if is_finite(sum) && is_finite(term) {
                Bounds { low: sum.low + term.low, high: sum.high + term.high, may_be_nan: false }
            } else {
                sum.zip(term, |a, b| a + b)
            };
        }
        with_rounding(sum, magnitude, 0.0, self.elements.len(), ty)
    }
}

fn is_finite(bounds: Bounds) -> bool {
    !bounds.may_be_nan && bounds.low > f64::MIN && bounds.high < f64::MAX
}

fn product(a: Bounds, b: Bounds) -> Bounds {
    match b.known() {
        Some(b) if is_finite(a) && (0.0..f64::MAX).contains(&b) => Bounds::between(a.low * b, a.high * b),
        Some(b) if is_finite(a) && b > f64::MIN && b < 0.0 => Bounds::between(a.high * b, a.low * b),
        _ => a.zip(b, |a, b| a * b),
    }
}

fn finite_magnitude(bounds: Bounds) -> f64 {
    let of = |x: f64| if x.is_finite() { x.abs() } else { 0.0 };
    of(bounds.low).max(of(bounds.high))
}

/// Allows for the roundings of a sum of `count` products, whose sizes add up to `magnitude`. There are none if each is a
/// multiple of `step`, and the accumulator has room for all multiples up to `magnitude`.
fn with_rounding(sum: Bounds, magnitude: f64, step: f64, count: usize, ty: Type) -> Bounds {
    // Hopper's tensor cores keep about 13 bits of a sum of FP8 products.
    let unit = if ty == Type::E4m3 { 2_f64.powi(-12) } else { UNIT };
    if magnitude > 1e38 {
        Bounds::ANY_FLOAT
    } else if magnitude * unit < step && step >= LEAST_NORMAL {
        sum
    } else {
        sum.widened(0.0, (count + 1) as f64 * (magnitude * unit + LEAST_NORMAL))
    }
}
