//! Arithmetic on typenum's unsigned integers, as associated types that always exist.
//!
//! Typenum's own operators are traits, and each use of one in generic code would need a where-clause.
//!
//! A number is `UTerm`, which is 0, or `UInt<U, Low>`, which is `2 * U + Low` for a digit `B0` or `B1`. Each operation is
//! the schoolbook one: it deals with the lowest digit, and recurses on `U` with the carry.

use typenum::{B0, B1, Bit, NInt, U1, UInt, UTerm, Unsigned};

use super::storage::{Halves, Storage};
use super::{Known, Term, cons};
use crate::Int;

/// A binary digit, which also serves as a truth value.
pub trait Digit: Bit + Term {
    type Not: Digit;
    type And<Other: Digit>: Digit;
    type Or<Other: Digit>: Digit;
    type Xor<Other: Digit>: Digit;
    /// `if`, for numbers.
    type Choose<Yes: Nat, No: Nat>: Nat;
    /// This digit as a number.
    type Alone: Nat;
    /// `2 * High + Self`, for a `High` that is not zero.
    type After<High: Nat>: Nat;
    /// `N / D` for an odd `D`, where this digit says whether `D` is 1.
    type DivideByOdd<N: Nat, D: Nat>: Nat;
    /// The signed sum `±A ± B`, where this digit says whether the signs differ and `Minus` is the sign of `A`.
    type Sum<Minus: Digit, A: Nat, B: Nat>: Term;
    /// The signed `±(A - B)`, where this digit says whether `A < B`.
    type Difference<Minus: Digit, A: Nat, B: Nat>: Term;
    /// Whether `±A < ±B`, where this digit is the sign of `A` and `Minus` that of `B`.
    type Below<A: Nat, Minus: Digit, B: Nat>: Digit;
    /// `±N` as a typenum integer, where this digit is the sign.
    type Signing<N: Nat>: Int;
}

/// `±N` as a term. Zero has no sign.
pub type Signed<Minus, N> = Known<<Minus as Digit>::And<<<N as Nat>::IsZero as Digit>::Not>, N>;

impl Digit for B0 {
    type Not = B1;
    type And<Other: Digit> = B0;
    type Or<Other: Digit> = Other;
    type Xor<Other: Digit> = Other;
    type Choose<Yes: Nat, No: Nat> = No;
    type Alone = UTerm;
    type After<High: Nat> = UInt<High, B0>;
    type DivideByOdd<N: Nat, D: Nat> = <N::LongDivision<D> as Division>::Quotient;
    type Sum<Minus: Digit, A: Nat, B: Nat> = Known<Minus, A::Add<B, B0>>;
    type Difference<Minus: Digit, A: Nat, B: Nat> = Signed<Minus, A::Sub<B, B0>>;
    type Below<A: Nat, Minus: Digit, B: Nat> = <Minus::Not as Digit>::And<A::Less<B, B0>>;
    type Signing<N: Nat> = N;
}

impl Digit for B1 {
    type Not = B0;
    type And<Other: Digit> = Other;
    type Or<Other: Digit> = B1;
    type Xor<Other: Digit> = Other::Not;
    type Choose<Yes: Nat, No: Nat> = Yes;
    type Alone = U1;
    type After<High: Nat> = UInt<High, B1>;
    type DivideByOdd<N: Nat, D: Nat> = N;
    type Sum<Minus: Digit, A: Nat, B: Nat> = <A::Less<B, B0> as Digit>::Difference<Minus, A, B>;
    type Difference<Minus: Digit, A: Nat, B: Nat> = Known<Minus::Not, B::Sub<A, B0>>;
    type Below<A: Nat, Minus: Digit, B: Nat> = <Minus::Not as Digit>::Or<B::Less<A, B0>>;
    type Signing<N: Nat> = N::Negated;
}

/// An unsigned typenum integer.
pub trait Nat: Unsigned + Int {
    /// The value, which stops growing far above `i64::MAX`.
    const WIDE: i128;
    type IsZero: Digit;
    /// The lowest digit.
    type Odd: Digit;
    /// All the other digits.
    type Half: Nat;
    /// `2 * Self + Low`.
    type Push<Low: Digit>: Nat;
    /// `Self + 1`.
    type Next: Nat;
    /// `Self + R + Carry`.
    type Add<R: Nat, Carry: Digit>: Nat;
    /// `Self - R - Borrow`, if that is not negative.
    type Sub<R: Nat, Borrow: Digit>: Nat;
    type Mul<R: Nat>: Nat;
    /// `N / Self`, or 0 if `Self` is 0.
    type DivideInto<N: Nat>: Nat;
    /// `Self / D` digit by digit, which `DivideInto` needs only for a divisor that is no power of two.
    type LongDivision<D: Nat>: Division;
    type Xor<R: Nat>: Nat;
    type Same<R: Nat>: Digit;
    /// Whether `Self < R`, or `Tie` if they are equal.
    type Less<R: Nat, Tie: Digit>: Digit;
    /// `N << Self`.
    type Shift<N: Nat>: Nat;
    /// The number of digits.
    type Length: Nat;
    /// This many copies of `Item` in front of `Rest`.
    type Copies<Item: Term, Rest: Term>: Term;
    type Negated: Int;
    /// This many values of `T`, laid out as an array.
    type Array<T: Copy>: Storage<T>;
}

impl Nat for UTerm {
    const WIDE: i128 = 0;
    type IsZero = B1;
    type Odd = B0;
    type Half = UTerm;
    type Push<Low: Digit> = Low::Alone;
    type Next = U1;
    type Add<R: Nat, Carry: Digit> = Carry::Choose<R::Next, R>;
    type Sub<R: Nat, Borrow: Digit> = UTerm;
    type Mul<R: Nat> = UTerm;
    type DivideInto<N: Nat> = UTerm;
    type LongDivision<D: Nat> = Divided<UTerm, UTerm>;
    type Xor<R: Nat> = R;
    type Same<R: Nat> = R::IsZero;
    type Less<R: Nat, Tie: Digit> = <<R::IsZero as Digit>::Not as Digit>::Or<Tie>;
    type Shift<N: Nat> = N;
    type Length = UTerm;
    type Copies<Item: Term, Rest: Term> = Rest;
    type Negated = UTerm;
    type Array<T: Copy> = [T; 0];
}

/// `2 * High + Low`.
type Join<High, Low> = <High as Nat>::Push<Low>;
// The lowest digit of `R` against a carry: the sum bit, its opposite, and the two ways to carry on.
type Differ<R, Carry> = <<R as Nat>::Odd as Digit>::Xor<Carry>;
type Agree<R, Carry> = <Differ<R, Carry> as Digit>::Not;
type Both<R, Carry> = <<R as Nat>::Odd as Digit>::And<Carry>;
type Either<R, Carry> = <<R as Nat>::Odd as Digit>::Or<Carry>;

/// What even and odd numbers have in common.
macro_rules! nonzero {
    ($low:ident) => {
        const WIDE: i128 = U::WIDE.saturating_mul(2).saturating_add($low::U8 as i128);
        type IsZero = B0;
        type Odd = $low;
        type Half = U;
        type Push<Low: Digit> = Low::After<Self>;
        type LongDivision<D: Nat> = <U::LongDivision<D> as Division>::BringDown<$low, D>;
        type Xor<R: Nat> = Join<U::Xor<R::Half>, Differ<R, $low>>;
        type Same<R: Nat> = <Agree<R, $low> as Digit>::And<U::Same<R::Half>>;
        type Length = <U::Length as Nat>::Next;
        type Negated = NInt<Self>;
    };
}

impl<U: Nat> Nat for UInt<U, B0> {
    nonzero!(B0);
    type Next = UInt<U, B1>;
    type Add<R: Nat, Carry: Digit> = Join<U::Add<R::Half, Both<R, Carry>>, Differ<R, Carry>>;
    type Sub<R: Nat, Borrow: Digit> = Join<U::Sub<R::Half, Either<R, Borrow>>, Differ<R, Borrow>>;
    type Mul<R: Nat> = Join<U::Mul<R>, B0>;
    type DivideInto<N: Nat> = U::DivideInto<N::Half>;
    type Less<R: Nat, Tie: Digit> = U::Less<R::Half, Either<R, Tie>>;
    type Shift<N: Nat> = U::Shift<U::Shift<N>>;
    type Copies<Item: Term, Rest: Term> = U::Copies<Item, U::Copies<Item, Rest>>;
    type Array<T: Copy> = Halves<U::Array<T>, [T; 0]>;
}

impl<U: Nat> Nat for UInt<U, B1> {
    nonzero!(B1);
    type Next = UInt<U::Next, B0>;
    type Add<R: Nat, Carry: Digit> = Join<U::Add<R::Half, Either<R, Carry>>, Agree<R, Carry>>;
    type Sub<R: Nat, Borrow: Digit> = Join<U::Sub<R::Half, Both<R, Borrow>>, Agree<R, Borrow>>;
    type Mul<R: Nat> = <Join<U::Mul<R>, B0> as Nat>::Add<R, B0>;
    type DivideInto<N: Nat> = <U::IsZero as Digit>::DivideByOdd<N, Self>;
    type Less<R: Nat, Tie: Digit> = U::Less<R::Half, Both<R, Tie>>;
    type Shift<N: Nat> = Join<U::Shift<U::Shift<N>>, B0>;
    type Copies<Item: Term, Rest: Term> = cons<Item, U::Copies<Item, U::Copies<Item, Rest>>>;
    type Array<T: Copy> = Halves<U::Array<T>, [T; 1]>;
}

/// A long division under way.
pub trait Division {
    type Quotient: Nat;
    /// Takes in the dividend's next digit.
    type BringDown<Low: Digit, D: Nat>: Division;
}

pub struct Divided<Quotient, Remainder>(Quotient, Remainder);

impl<Q: Nat, R: Nat> Division for Divided<Q, R> {
    type Quotient = Q;
    type BringDown<Low: Digit, D: Nat> = Reduced<Q, R::Push<Low>, D, <R::Push<Low> as Nat>::Less<D, B0>>;
}

/// Takes `D` off the remainder `R`, unless `R` is `Short` of it.
type Reduced<Q, R, D, Short> =
    Divided<Join<Q, <Short as Digit>::Not>, <Short as Digit>::Choose<R, <R as Nat>::Sub<D, B0>>>;
