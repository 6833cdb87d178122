//! Arithmetic on terms. Static integers are computed at once. While an operation is planned, arithmetic on a run-time
//! integer is recorded as a step instead.

use super::context::{Context, Stage};
use super::fault;
use crate::term::{Kind, ONE, Term, ZERO};

/// An operation on two integers. Comparisons give 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Arithmetic {
    Add,
    Sub,
    Mul,
    /// Rounds towards zero.
    Div,
    Rem,
    /// Rounds away from zero.
    CeilDiv,
    Min,
    Max,
    Xor,
    Equal,
    AtMost,
    /// The absolute value. `Abs`, `Pow2` and `Log2` ignore their second operand.
    Abs,
    /// 2 to the power of the first operand.
    Pow2,
    /// Rounds down, and gives 0 for 0.
    Log2,
}

impl Arithmetic {
    /// The result, and whether it overflowed or divided by zero.
    #[inline(always)]
    pub(crate) const fn apply(self, a: i64, b: i64) -> (i64, bool) {
        match self {
            Self::Add => a.overflowing_add(b),
            Self::Sub => a.overflowing_sub(b),
            Self::Mul => a.overflowing_mul(b),
            Self::Div | Self::Rem | Self::CeilDiv if b == 0 || (b == -1 && a == i64::MIN) => (0, true),
            Self::Div => (a / b, false),
            Self::Rem => (a % b, false),
            Self::CeilDiv if a % b == 0 => (a / b, false),
            Self::CeilDiv => (a / b + if (a < 0) == (b < 0) { 1 } else { -1 }, false),
            Self::Min => (if a < b { a } else { b }, false),
            Self::Max => (if a < b { b } else { a }, false),
            Self::Xor => (a ^ b, false),
            Self::Equal => ((a == b) as i64, false),
            Self::AtMost => ((a <= b) as i64, false),
            Self::Abs => a.overflowing_abs(),
            Self::Pow2 if a < 0 || a > 62 => (0, true),
            Self::Pow2 => (1 << a, false),
            Self::Log2 => (if a == 0 { 0 } else { a.unsigned_abs().ilog2() as i64 }, false),
        }
    }
}

macro_rules! methods {
    ($($name:ident($($other:ident)?): $operation:ident,)*) => {$(
        pub(crate) const fn $name(self, $($other: Self,)? cx: &mut Context) -> Self {
            self.combine(Arithmetic::$operation, methods!(@second $($other)?), cx)
        }
    )*};
    (@second) => { ZERO };
    (@second $other:ident) => { $other };
}

impl Term {
    methods! {
        add(other): Add,
        sub(other): Sub,
        mul(other): Mul,
        div(other): Div,
        rem(other): Rem,
        ceil_div(other): CeilDiv,
        min(other): Min,
        max(other): Max,
        xor(other): Xor,
        equals(other): Equal,
        at_most(other): AtMost,
        abs(): Abs,
        pow2(): Pow2,
        log2(): Log2,
    }

    /// The condition that both hold. A *condition* is a term that is 0 or 1, and may be known only at run time.
    pub(crate) const fn and(self, other: Self, cx: &mut Context) -> Self {
        self.mul(other, cx)
    }

    /// Either condition holds.
    pub(crate) const fn or(self, other: Self, cx: &mut Context) -> Self {
        if self.is(ONE) || other.is(ONE) { ONE } else { self.max(other, cx) }
    }

    /// The condition that `self` divides `other`.
    pub(crate) const fn divides(self, other: Self, cx: &mut Context) -> Self {
        other.rem(self, cx).equals(ZERO, cx)
    }

    /// Applies `operation`, or records it as a step. An overflow, a division by 0 or a non-integer is refused.
    const fn combine(self, operation: Arithmetic, other: Self, cx: &mut Context) -> Self {
        let kind = match (self.kind, other.kind) {
            (Kind::Known, Kind::Known) => Kind::Known,
            (Kind::Known | Kind::RunTime, Kind::Known | Kind::RunTime) => {
                if let Some(result) = self.shortcut(operation, other) {
                    return result;
                }
                if let Stage::Planning = cx.stage {
                    return cx.record(operation, self, other);
                }
                Kind::RunTime
            }
            _ => {
                cx.refuse(&fault::NOT_AN_INTEGER, &[if self.is_integer() { other } else { self }]);
                return ZERO;
            }
        };
        let (payload, failed) = operation.apply(self.payload, other.payload);
        if failed {
            let by_zero = other.payload == 0 && !matches!(operation, Arithmetic::Abs | Arithmetic::Pow2);
            cx.refuse(if by_zero { &fault::EMPTY } else { &fault::OVERFLOW }, &[]);
        }
        Self { kind, payload }
    }

    /// Simplifies identities such as `x * 1` and `x + 0`, so that they record no step. As in CuTe, a static 0 times a
    /// run-time integer is a static 0.
    const fn shortcut(self, operation: Arithmetic, other: Self) -> Option<Self> {
        match operation {
            Arithmetic::Mul | Arithmetic::Div | Arithmetic::Rem if self.is(ZERO) => Some(ZERO),
            Arithmetic::Mul if other.is(ZERO) => Some(ZERO),
            Arithmetic::Rem if other.is(ONE) => Some(ZERO),
            Arithmetic::Mul | Arithmetic::Div | Arithmetic::CeilDiv if other.is(ONE) => Some(self),
            Arithmetic::Add | Arithmetic::Sub if other.is(ZERO) => Some(self),
            Arithmetic::Mul if self.is(ONE) => Some(other),
            Arithmetic::Add if self.is(ZERO) => Some(other),
            _ => None,
        }
    }
}
