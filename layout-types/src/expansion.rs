//! The functions and types that the macros expand to. Any crate can call them by hand, so none trusts the macro.

#![allow(missing_docs)]

use layout_core::__private::{Node, StaticLayout};
use layout_core::Error;
use typenum::{Const, ToUInt, U256};

use crate::type_level::build_checks::check_only_value;
use crate::type_level::call::{Call, Check, or_panic};
use crate::type_level::gate::Outcome;
use crate::type_level::operand::Unchecked;
use crate::type_level::{Digit, Export, InNotation, Nat, Term};
use crate::values::structure::{ModeList, Strided, visit_leaves};
use crate::values::swizzle::SwizzleType;
use crate::{Basis, Dyn, Int, Integer, Layout, Leaf, Mode, Modes, Operand, Stride, Swizzle, Swizzled, Tuple};

/// The one value of a static type. It is checked even where the macro has evaluated it, since anyone can call this.
#[inline(always)]
pub const fn static_value<T: Operand>() -> T {
    check_at_build!(check_only_value::<T>());
    T::ZEROED.value
}

/// Visits the leaves of a layout's type, in which each run-time integer is 0.
pub fn for_each_static_leaf<L: Layout>(mut visit: impl FnMut(Leaf)) {
    visit_leaves(L::ZEROED.value.inner_modes(), 0, &mut |_, leaf| visit(leaf));
}

/// A layout's type, for a message at build.
pub const fn node_of<L: Layout>() -> &'static Node {
    L::Term::NODE
}

/// The leaves of a layout's type, if it has static extents and integer strides.
pub const fn static_layout<L: Layout>() -> Option<StaticLayout> {
    if let Some(swizzle) = L::SWIZZLE { StaticLayout::new(L::Term::NODE, swizzle) } else { None }
}

#[inline(always)]
#[track_caller]
pub fn run_time(integer: impl Integer) -> Dyn {
    or_panic(integer.to_dyn())
}

#[inline(always)]
pub fn try_run_time(integer: impl Integer) -> Result<Dyn, Error> {
    integer.to_dyn()
}

/// A finished value as a part of a literal.
#[inline(always)]
pub const fn part<T: Copy>(value: T) -> Unchecked<T> {
    Unchecked { value }
}

/// For each type of a literal, a function that joins its parts.
macro_rules! constructors {
    ($($name:ident($($part:ident: $Part:ident: $Bound:ident),*) -> $Whole:ident = $value:expr;)*) => {$(
        #[inline(always)]
        pub const fn $name<$($Part: $Bound),*>($($part: Unchecked<$Part>),*) -> Unchecked<$Whole<$($Part),*>> {
            $(let $part = $part.value;)*
            Unchecked { value: $value }
        }
    )*};
}

constructors! {
    mode(extent: Extent: Int, stride: Step: Stride) -> Mode = Mode(extent, stride);
    modes(head: Head: Strided, tail: Tail: ModeList) -> Modes = Modes(head, tail);
    tuple(head: Head: Operand, tail: Tail: Operand) -> Tuple = Tuple(head, tail);
    basis(step: Step: Stride, coordinate: K: Int) -> Basis = Basis(step, coordinate);
    swizzle(bits: Bits: Int, base: Base: Int, shift: Shift: Int) -> Swizzle = Swizzle(bits, base, shift);
    swizzled(swizzle: S: SwizzleType, offset: Offset: Int, inner: L: Strided) -> Swizzled
        = Swizzled { swizzle, offset, inner };
}

#[inline(always)]
#[track_caller]
pub fn checked<T: Operand>(literal: Unchecked<T>) -> T {
    check_at_build!(Check::<T>::PLAN.accept());
    Check::<T>::run(literal.value, (), ())
}

#[inline(always)]
pub fn try_checked<T: Operand>(literal: Unchecked<T>) -> Result<T, Error> {
    Check::<T>::try_run(literal.value, (), ())
}

/// Gives `?` a function to return from.
#[inline(always)]
pub fn attempt<T>(build: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
    build()
}

macro_rules! calls {
    ($($name:ident, $try_name:ident -> $export:ident;)*) => {$(
        #[layout_macros::declared_at($name)]
        #[inline(always)]
        #[track_caller]
        pub fn $name<Op: InNotation, A: Operand, B: Operand, C: Operand>(a: A, b: B, c: C) -> <Outcome<Op, A, B, C> as Export>::$export {
            check_at_build!(Call::<Op, A, B, C, <Outcome<Op, A, B, C> as Export>::$export>::PLAN.accept());
            Call::<Op, _, _, _, _>::run(a, b, c)
        }

        #[layout_macros::declared_at($try_name)]
        #[inline(always)]
        pub fn $try_name<Op: InNotation, A: Operand, B: Operand, C: Operand>(
            a: A,
            b: B,
            c: C,
        ) -> Result<<Outcome<Op, A, B, C> as Export>::$export, Error> {
            Call::<Op, _, _, _, _>::try_run(a, b, c)
        }
    )*};
}

calls! {
    layout_of, try_layout_of -> AsLayout;
    operand_of, try_operand_of -> AsOperand;
}

/// One byte of a constant's magnitude.
pub const fn byte(constant: i128, index: u32) -> usize {
    assert!(index > 0 || constant as i64 as i128 == constant, "this constant does not fit in a signed 64-bit integer");
    (constant.unsigned_abs() >> (8 * index)) as u8 as usize
}

pub struct Sign<const MINUS: bool>;

pub trait ToDigit {
    type Digit: Digit;
}

impl ToDigit for Sign<false> {
    type Digit = typenum::B0;
}

impl ToDigit for Sign<true> {
    type Digit = typenum::B1;
}

type Byte<const LOW: usize, High> = <<U256 as Nat>::Mul<High> as Nat>::Add<<Const<LOW> as ToUInt>::Output, typenum::B0>;

/// The integer with this sign and these bytes, lowest first.
pub type FromBytes<
    const MINUS: bool,
    const A: usize,
    const B: usize,
    const C: usize,
    const D: usize,
    const E: usize,
    const F: usize,
    const G: usize,
    const H: usize,
> = <<Sign<MINUS> as ToDigit>::Digit as Digit>::Signing<
    Byte<A, Byte<B, Byte<C, Byte<D, Byte<E, Byte<F, Byte<G, Byte<H, typenum::U0>>>>>>>>,
>;
