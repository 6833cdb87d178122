//! The instructions of chains that work on an accumulator in memory. One loop each serves accumulators of every size.

use half::{bf16, f16};

use super::curves::activate_all;
use super::narrow::{decode_e4m3, encode_e4m3};
use super::tile::{elements, elements_mut};
use crate::cpu::plan::Function;
use crate::simd::raw::MAX_LANES;
use crate::simd::{Load, Mask, Simd, Store, Vector, groups};
use crate::tile::ir::{Binary, Comparison, Type, Unary};

type Floats<S> = Vector<f32, S>;
type Integers<S> = Vector<i32, S>;

/// Replaces each vector of the accumulator. A closure would not be inlined for certain.
macro_rules! map {
    ($all:ident, |$x:pat_param| $result:expr) => {
        map!($all, |_, $x| $result)
    };
    ($all:ident, |$vector:pat_param, $x:pat_param| $result:expr) => {
        for number in 0..$all.len() {
            $all[number] = {
                let ($vector, $x) = (number, $all[number]);
                $result
            };
        }
    };
}

/// An instruction's operand under the present chunk, which has `count` elements.
#[derive(Clone, Copy)]
pub(super) struct Memory {
    pub(super) start: *mut u8,
    pub(super) is_splat: bool,
    pub(super) count: usize,
}

impl Memory {
    /// The elements under one vector of the accumulator.
    #[inline(always)]
    unsafe fn part<'a, E, S: Simd>(self, vector: usize) -> &'a mut [E] {
        let first = vector * S::LANES;
        // SAFETY: the caller's promise.
        unsafe { elements_mut(self.start.add(first * size_of::<E>()), S::LANES.min(self.count - first)) }
    }

    #[inline(always)]
    unsafe fn load<E: Load, S: Simd>(self, simd: S, vector: usize) -> Vector<E::Lane, S> {
        let first = vector * S::LANES;
        // SAFETY: the caller's promise.
        unsafe {
            if self.is_splat {
                simd.load(&[self.start.cast::<E>().read(); MAX_LANES])
            } else {
                simd.load_partial(elements::<E>(
                    self.start.add(first * size_of::<E>()),
                    S::LANES.min(self.count - first),
                ))
            }
        }
    }
}

/// What a reduction starts from. An integer is given as the float with its bits.
#[inline(always)]
pub(super) fn identity(operator: Binary, ty: Type) -> f32 {
    match (ty, operator) {
        (Type::F32, Binary::Add) => -0.0,
        (Type::F32, Binary::Min) => f32::INFINITY,
        (Type::F32, _) => f32::NEG_INFINITY,
        (_, Binary::Add) => f32::from_bits(0),
        (_, Binary::Min) => f32::from_bits(i32::MAX.cast_unsigned()),
        _ => f32::from_bits(i32::MIN.cast_unsigned()),
    }
}

/// # Safety
///
/// `a` must have the elements that the function reads or writes, and each vector of `x` must have at least one of them.
#[inline(never)]
pub(super) unsafe fn call<S: Simd>(simd: S, function: Function, x: &mut [Floats<S>], a: Memory) {
    // SAFETY: the caller's promise.
    simd.enable(
        #[inline(always)]
        || unsafe {
            match function {
                Function::Load(ty) => load(simd, ty, x, a),
                Function::Save(ty) => save_bytes(ty, x, a),
                Function::Round(ty) => round(ty, x),
                Function::ConvertTo(Type::F32) => map!(x, |x| x.to_bits().to_f32()),
                Function::ConvertTo(_) => map!(x, |x| Vector::from_bits(x.to_i32())),
                Function::Unary(operator, ty) => unary(operator, ty, x),
                Function::Activate(curve) => activate_all(simd, curve, x),
                Function::Binary { operator, ty, is_reversed } => binary(simd, operator, ty, x, a, is_reversed),
                Function::Compare { comparison, ty, is_reversed } => compare(simd, comparison, ty, x, a, is_reversed),
                Function::ReduceInto(operator, ty) => {
                    let partial = elements_mut::<f32>(a.start, S::LANES);
                    let mut total = simd.load(partial);
                    for (vector, &x) in x.iter().enumerate() {
                        let x = simd.first_lanes(a.count - vector * S::LANES).select(x, identity(operator, ty));
                        total = combine(operator, ty, total, x);
                    }
                    total.store(partial);
                }
                Function::CombineInto(operator, ty) => {
                    for (vector, &x) in x.iter().enumerate() {
                        let totals = a.part::<f32, S>(vector);
                        combine(operator, ty, simd.load_partial(totals), x).store_partial(totals);
                    }
                }
            }
        },
    );
}

#[inline(always)]
unsafe fn load<S: Simd>(simd: S, ty: Type, x: &mut [Floats<S>], a: Memory) {
    // SAFETY: the caller's promise.
    unsafe {
        match ty {
            Type::F16 => map!(x, |vector, _| a.load::<f16, S>(simd, vector)),
            Type::Bf16 => map!(x, |vector, _| a.load::<bf16, S>(simd, vector)),
            Type::E4m3 => map!(x, |vector, _| decode_e4m3(a.load::<u8, S>(simd, vector))),
            Type::I8 => map!(x, |vector, _| Vector::from_bits(a.load::<i8, S>(simd, vector))),
            _ => map!(x, |vector, _| Vector::from_bits(a.load::<u8, S>(simd, vector))),
        }
    }
}

#[inline(always)]
unsafe fn save_bytes<S: Simd>(ty: Type, x: &[Floats<S>], a: Memory) {
    for (vector, &x) in x.iter().enumerate() {
        let mut lanes = [0; MAX_LANES];
        if ty == Type::E4m3 { encode_e4m3(x) } else { x.to_bits() }.store(&mut lanes);
        // SAFETY: the caller's promise.
        for (byte, lane) in unsafe { a.part::<u8, S>(vector) }.iter_mut().zip(lanes) {
            *byte = lane as u8;
        }
    }
}

#[inline(always)]
fn round<S: Simd>(ty: Type, x: &mut [Floats<S>]) {
    #[inline(always)]
    fn through<E: Store<Lane = f32>, S: Simd>(x: Floats<S>) -> Floats<S> {
        let mut narrow = [E::default(); MAX_LANES];
        x.store(&mut narrow);
        x.simd().load(&narrow)
    }
    match ty {
        Type::F16 => map!(x, |x| through::<f16, S>(x)),
        Type::Bf16 => map!(x, |x| through::<bf16, S>(x)),
        Type::E4m3 => map!(x, |x| decode_e4m3(encode_e4m3(x))),
        Type::I8 => map!(x, |x| Vector::from_bits((x.to_bits() << 24) >> 24)),
        _ => map!(x, |x| Vector::from_bits(x.to_bits() & 0xff)),
    }
}

#[inline(always)]
fn unary<S: Simd>(operator: Unary, ty: Type, x: &mut [Floats<S>]) {
    match operator {
        Unary::Negate if ty == Type::I32 => map!(x, |x| Vector::from_bits(-x.to_bits())),
        Unary::Abs if ty == Type::I32 => map!(x, |x| Vector::from_bits(x.to_bits().abs())),
        Unary::Not => map!(x, |x| Vector::from_bits(x.to_bits() ^ if ty == Type::Bool { 1 } else { -1 })),
        Unary::Negate => map!(x, |x| -x),
        Unary::Abs => map!(x, |x| x.abs()),
        Unary::Log2 => map!(x, |x| x.log2()),
        Unary::Sqrt => map!(x, |x| x.sqrt()),
        Unary::Rsqrt => map!(x, |x| x.rsqrt()),
        Unary::Recip => map!(x, |x| x.recip()),
        Unary::Tanh | Unary::RoughTanh => map!(x, |x| x.tanh()),
        Unary::Gelu => {
            let (fours, rest) = x.as_chunks_mut::<4>();
            map!(fours, |four| groups::gelu(four));
            map!(rest, |x| x.gelu());
        }
        Unary::Floor => map!(x, |x| x.floor()),
        Unary::Round => map!(x, |x| x.round_ties_even()),
        Unary::Exp | Unary::Exp2 => unreachable!("it has a code of its own"),
    }
}

/// An operator of reductions.
#[inline(always)]
fn combine<S: Simd>(operator: Binary, ty: Type, a: Floats<S>, b: Floats<S>) -> Floats<S> {
    match (ty, operator) {
        (Type::F32, Binary::Add) => a + b,
        (Type::F32, Binary::Min) => a.min(b),
        (Type::F32, _) => a.max(b),
        _ => Vector::from_bits(on_integers(operator, a.to_bits(), b.to_bits())),
    }
}

#[inline(always)]
fn on_integers<S: Simd>(operator: Binary, a: Integers<S>, b: Integers<S>) -> Integers<S> {
    match operator {
        Binary::Add => a + b,
        Binary::Subtract => a - b,
        Binary::Multiply => a * b,
        Binary::Min => a.min(b),
        Binary::Max => a.max(b),
        Binary::ShiftLeft => a << b,
        Binary::ShiftRight => a >> b,
        Binary::And => a & b,
        Binary::Or => a | b,
        Binary::Xor => a ^ b,
        Binary::Divide | Binary::Remainder => {
            let (mut left, mut right) = ([0; MAX_LANES], [0; MAX_LANES]);
            a.store(&mut left);
            b.store(&mut right);
            lane_by_lane(operator, &mut left[..S::LANES], &right);
            a.simd().load(&left)
        }
    }
}

#[inline(never)]
fn lane_by_lane(operator: Binary, left: &mut [i32], right: &[i32]) {
    left.iter_mut().zip(right).for_each(|(a, &b)| *a = operator.on_integers(*a, b));
}

/// The two operands of an operation, in order.
#[inline(always)]
unsafe fn pair<S: Simd>(simd: S, x: Floats<S>, a: Memory, vector: usize, is_reversed: bool) -> (Floats<S>, Floats<S>) {
    // SAFETY: the caller's promise.
    let other = unsafe { a.load::<f32, S>(simd, vector) };
    if is_reversed { (other, x) } else { (x, other) }
}

/// Of floats, only a division has no code of its own.
#[inline(always)]
unsafe fn binary<S: Simd>(simd: S, operator: Binary, ty: Type, x: &mut [Floats<S>], a: Memory, is_reversed: bool) {
    map!(x, |vector, x| {
        // SAFETY: the caller's promise.
        let (a, b) = unsafe { pair(simd, x, a, vector, is_reversed) };
        if ty == Type::F32 { a / b } else { Vector::from_bits(on_integers(operator, a.to_bits(), b.to_bits())) }
    });
}

#[inline(always)]
unsafe fn compare<S: Simd>(
    simd: S,
    comparison: Comparison,
    ty: Type,
    x: &mut [Floats<S>],
    a: Memory,
    is_reversed: bool,
) {
    #[inline(always)]
    fn holds<T: crate::simd::Lane32, S: Simd>(comparison: Comparison, a: Vector<T, S>, b: Vector<T, S>) -> Mask<S> {
        match comparison {
            Comparison::Less => a.lt(b),
            Comparison::LessOrEqual => a.le(b),
            Comparison::Equal => a.eq(b),
            Comparison::NotEqual => a.ne(b),
        }
    }
    map!(x, |vector, x| {
        // SAFETY: the caller's promise.
        let (a, b) = unsafe { pair(simd, x, a, vector, is_reversed) };
        let mask = if ty == Type::F32 { holds(comparison, a, b) } else { holds(comparison, a.to_bits(), b.to_bits()) };
        Vector::from_bits(mask.select(1, 0))
    });
}
