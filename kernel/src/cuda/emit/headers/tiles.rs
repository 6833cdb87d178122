//! The calls of `tiles.cuh`: the arithmetic of the kernel language, and loads and stores of its vectors.

use super::{Expr, Name, Type, argument, overloaded};
use crate::Dtype;

fn is_integer(ty: &Type) -> bool {
    *ty == Type::S32
}

fn is_word(ty: &Type) -> bool {
    is_integer(ty) || *ty == Type::U32
}

fn is_float(ty: &Type) -> bool {
    *ty == Type::F32
}

fn is_number(ty: &Type) -> bool {
    is_integer(ty) || is_float(ty)
}

fn is_bits(ty: &Type) -> bool {
    is_integer(ty) || *ty == Type::Bool
}

declare_overloaded! {
    fn minus(a, b) if is_integer;
    fn remainder_of(a, b) if is_integer;
    fn quotient_by_variable(a, b) if is_word;
    fn remainder_by_variable(a, b) if is_integer;
    fn kept(word) if |ty| is_word(ty) || *ty == Type::U64;
    fn shifted_left(a, count) if is_integer;
    fn shifted_right(a, count) if is_integer;
    fn complement(a) if is_integer;
    fn both(a, b) if is_bits;
    fn either(a, b) if is_bits;
    fn exactly_one(a, b) if is_bits;
    fn negated(a) if is_number;
    fn magnitude(a) if is_number;
    fn quotient(a, b) if is_number;
    fn lesser(a, b) if is_number;
    fn greater(a, b) if Type::is_number;
    fn rounded_sum(a, b) if is_float;
    fn rounded_product(a, b) if is_float;
    fn quick_exp(x) if is_float;
    fn quick_exp2(x) if Type::is_float;
    fn quick_log2(x) if is_float;
    fn quick_sqrt(x) if is_float;
    fn quick_rsqrt(x) if is_float;
    fn quick_recip(x) if Type::is_float;
    fn gelu(x) if Type::is_float;
}

declare! {
    fn float_from_bits(bits: Type::U32) -> Type::F32;
    fn infinite() -> Type::F32;
    fn truncated(x: Type::F32) -> Type::S32;
    fn widen_e4m3(value: Type::Narrow(Dtype::E4m3)) -> Type::F32;
    fn narrow_e4m3(x: Type::F32) -> Type::Narrow(Dtype::E4m3);
    fn swizzle_wide<bits, base, shift>(offset: Type::U64) -> Type::U64;
    fn in_any_lane(condition: Type::Bool) -> Type::Bool;
    fn unforeseen_zero() -> Type::U32;
    fn sync_first<threads>();
}

#[track_caller]
pub fn shuffle_across(value: Expr, bits: i64) -> Expr {
    let ty = value.ty().clone();
    assert!(ty.is_number(), "`shuffle_across` cannot take `{value}`, which is {ty}");
    Expr::call(Name::new("shuffle_across"), vec![value, argument(bits, &Type::U32)], ty)
}

#[track_caller]
pub fn element_of_lane(element: Expr, lane: Expr) -> Expr {
    let ty = element.ty().clone();
    Expr::call(Name::new("element_of_lane"), vec![element, argument(lane, &Type::U32)], ty)
}

/// `elements`, which must be of the type `element`, or `f32`s for a 16-bit float.
#[track_caller]
fn packable(element: &Type, elements: Expr) -> Expr {
    let (given, _) = elements.target();
    let is_rounded = is_float(given) && matches!(element, Type::Narrow(Dtype::F16 | Dtype::Bf16));
    assert!(given == element || is_rounded, "`{elements}` holds {given}, which cannot be packed as {element}");
    elements
}

#[track_caller]
pub fn packed(element: &Type, elements: Expr, word: impl Into<Expr>) -> Expr {
    let arguments = vec![packable(element, elements), argument(word, &Type::U32)];
    Expr::call(Name::new("packed").with_type(element), arguments, Type::U32)
}

#[track_caller]
pub fn unpacked(element: &Type, words: Expr, number: impl Into<Expr>) -> Expr {
    let arguments = vec![argument(words, &Type::U32.const_pointer()), argument(number, &Type::U32)];
    Expr::call(Name::new("unpacked").with_type(element), arguments, element.clone())
}

#[track_caller]
pub fn store_elements(count: i64, to: Expr, elements: Expr) -> Expr {
    let elements = packable(to.target().0, elements);
    Expr::call(
        Name::new("store_elements").with_integer(count),
        vec![argument(to, &Type::Void.pointer()), elements],
        Type::Void,
    )
}

#[track_caller]
pub fn load_elements(count: i64, elements: Expr, from: Expr, inside: impl Into<Expr>, padding: u32) -> Expr {
    let elements = argument(elements, &from.target().0.pointer());
    let arguments = vec![elements, from, argument(inside, &Type::Bool), Expr::word(padding)];
    Expr::call(Name::new("load_elements").with_integer(count), arguments, Type::Void)
}
