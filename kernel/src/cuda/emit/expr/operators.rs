//! Arithmetic, comparisons, selects and assignments: the types that they take and give, and what is folded.
//!
//! Only integers and booleans are folded, on the assumption that no integer overflows and that no operand has an effect.
//! Arithmetic on two literals is exact. Floating-point arithmetic is printed as it was built, since its order changes its
//! result.

use std::ops;

use super::{Expr, Node, Type};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Operator {
    Multiply,
    Divide,
    Remainder,
    Add,
    Subtract,
    ShiftLeft,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Equal,
    NotEqual,
    Xor,
    And,
    Or,
}

impl Operator {
    /// The result for two literals.
    fn evaluate(self, left: i64, right: i64) -> Expr {
        let exact = |result: Option<i64>| match result {
            Some(result) => result.into(),
            None => panic!("{self:?} of {left} and {right} has no result in 64 bits"),
        };
        let power_of_two = |exponent: i64| 2i64.checked_pow(exponent.try_into().ok()?);
        match self {
            Self::Multiply => exact(left.checked_mul(right)),
            Self::Divide => exact(left.checked_div(right)),
            Self::Remainder => exact(left.checked_rem(right)),
            Self::Add => exact(left.checked_add(right)),
            Self::Subtract => exact(left.checked_sub(right)),
            Self::ShiftLeft => exact(power_of_two(right).and_then(|factor| left.checked_mul(factor))),
            Self::Less => (left < right).into(),
            Self::LessOrEqual => (left <= right).into(),
            Self::Greater => (left > right).into(),
            Self::GreaterOrEqual => (left >= right).into(),
            Self::Equal => (left == right).into(),
            Self::NotEqual => (left != right).into(),
            Self::Xor => (left ^ right).into(),
            Self::And | Self::Or => unreachable!("integers are not conditions"),
        }
    }
}

/// The type that C converts two numbers to before it combines them. An integer and a float have none, unless the integer
/// is a literal.
#[track_caller]
fn common_type(left: &Expr, right: &Expr) -> Type {
    // C computes with no integer narrower than `s32`.
    let promoted = |signed: bool, bits: u32| if bits < 32 { (32, false) } else { (bits, !signed) };
    match (&left.ty, &right.ty) {
        (&Type::Integer { signed: a, bits: a_bits }, &Type::Integer { signed: b, bits: b_bits }) => {
            // The wider one wins, and of two that are equally wide, the unsigned one.
            let (bits, is_unsigned) = promoted(a, a_bits).max(promoted(b, b_bits));
            Type::Integer { signed: !is_unsigned, bits }
        }
        (ty, _) if ty.is_float() && right.converts_to(ty) => ty.clone(),
        (_, ty) if ty.is_float() && left.converts_to(ty) => ty.clone(),
        (a, b) => panic!("`{left}` is {a} and `{right}` is {b}, which have no arithmetic in common"),
    }
}

/// The common type, for an operation whose result depends on signs. C would silently make a negative operand unsigned,
/// so an operand that could be one is refused.
#[track_caller]
fn common_type_keeping_signs(left: &Expr, right: &Expr) -> Type {
    let common = common_type(left, right);
    let may_be_negative = |operand: &Expr| match operand.as_integer() {
        Some(value) => value < 0,
        None => matches!(operand.ty, Type::Integer { signed: true, .. }),
    };
    if matches!(common, Type::Integer { signed: false, .. }) && (may_be_negative(left) || may_be_negative(right)) {
        panic!("`{left}` is {} and `{right}` is {}: cast one, to say whether signs count", left.ty, right.ty);
    }
    common
}

/// The type of `left operator right`, for an arithmetic operator.
#[track_caller]
fn arithmetic_type(operator: Operator, left: &Expr, right: &Expr) -> Type {
    if left.elements().is_some() && operator == Operator::Add && right.ty.is_integer() {
        let (element, is_writable) = left.target();
        return if is_writable { element.pointer() } else { element.const_pointer() };
    }
    let common = match operator {
        Operator::Divide | Operator::Remainder => common_type_keeping_signs(left, right),
        _ => common_type(left, right),
    };
    let takes_floats = matches!(operator, Operator::Add | Operator::Subtract | Operator::Multiply | Operator::Divide);
    assert!(takes_floats || common.is_integer(), "{operator:?} takes integers, not {common}");
    // A shift has the type of its left operand alone.
    if operator == Operator::ShiftLeft { common_type(left, left) } else { common }
}

/// A simpler form of an operation on integers or a pointer, if it has one. Its type may be narrower.
fn folded(operator: Operator, left: &Expr, right: &Expr) -> Option<Expr> {
    use Operator::{Add, Divide, Multiply, Remainder, ShiftLeft, Subtract, Xor};
    // An earlier fold may have left a zero that is cast to 64 bits.
    let value_of = |operand: &Expr| match &*operand.node {
        Node::Cast(inner) if operand.ty.is_integer() => inner.as_integer().filter(|&value| value == 0),
        _ => operand.as_integer(),
    };
    Some(match (operator, value_of(left), value_of(right)) {
        (Multiply | Divide | Remainder, Some(0), _) | (Multiply, _, Some(0)) | (Remainder, _, Some(1)) => 0.into(),
        (Add | Subtract | Xor | ShiftLeft, _, Some(0)) | (Multiply | Divide, _, Some(1)) => left.clone(),
        (Add | Xor, Some(0), _) | (Multiply, Some(1), _) => right.clone(),
        (Subtract, ..) if left == right => 0.into(),
        // `x * a * b` is `x * (a * b)`, and `x / a / b` is `x / (a * b)`, unless that literal would widen the result.
        (Multiply | Divide, _, Some(b)) => match &*left.node {
            Node::Binary { operator: inner, left: x, right: a } if *inner == operator => {
                let product = i32::try_from(a.as_integer()?.checked_mul(b)?).ok()?;
                arithmetic(operator, x.clone(), i64::from(product).into())
            }
            _ => return None,
        },
        // A sum is kept flat, so that the compiler can add the terms to a pointer one by one, and hoist the fixed ones.
        (Add, ..) => match &*right.node {
            Node::Binary { operator: inner @ (Add | Subtract), left: first, right: second } => {
                let start = left + first;
                let is_exact = match (&start.ty, &right.ty) {
                    // An `s32`, or a narrower start, could overflow where the sum as it was built does not.
                    (&Type::S32, _) => false,
                    (Type::Integer { bits, .. }, Type::Integer { bits: needed, .. }) => bits >= needed,
                    // A pointer must not pass the end of its buffer on the way.
                    _ => *inner == Add,
                };
                is_exact.then(|| arithmetic(*inner, start, second.clone()))?
            }
            _ => return None,
        },
        _ => return None,
    })
}

/// A literal of 2^31 or more is an `s64`, but as the divisor of a `u32` it is a `u32` if it fits, and so is the result.
#[track_caller]
fn divisor_of(dividend: &Expr, divisor: Expr) -> Expr {
    assert!(divisor.as_integer() != Some(0), "`{dividend}` is divided by 0");
    let would_widen = dividend.ty == Type::U32 && divisor.ty == Type::S64 && divisor.converts_to(&Type::U32);
    if would_widen { Expr { ty: Type::U32, ..divisor } } else { divisor }
}

#[track_caller]
fn arithmetic(operator: Operator, left: Expr, right: Expr) -> Expr {
    if let (Some(left), Some(right)) = (left.as_integer(), right.as_integer()) {
        return operator.evaluate(left, right);
    }
    let right = if let Operator::Divide | Operator::Remainder = operator { divisor_of(&left, right) } else { right };
    let ty = arithmetic_type(operator, &left, &right);
    let simpler = if ty.is_float() { None } else { folded(operator, &left, &right) };
    match simpler {
        // What is built on the result may need all 64 bits.
        Some(simpler) if ty.is_wide_integer() => simpler.cast(&ty),
        Some(simpler) => simpler,
        None => Expr::new(Node::Binary { operator, left, right }, ty),
    }
}

macro_rules! arithmetic_operators {
    ($($Trait:ident $method:ident $operator:ident,)*) => {$(
        impl<Right: Into<Expr>> ops::$Trait<Right> for Expr {
            type Output = Expr;

            #[track_caller]
            fn $method(self, right: Right) -> Expr {
                arithmetic(Operator::$operator, self, right.into())
            }
        }

        impl<Right: Into<Expr>> ops::$Trait<Right> for &Expr {
            type Output = Expr;

            #[track_caller]
            fn $method(self, right: Right) -> Expr {
                arithmetic(Operator::$operator, self.clone(), right.into())
            }
        }
    )*};
}

arithmetic_operators! {
    Add add Add,
    Sub sub Subtract,
    Mul mul Multiply,
    Div div Divide,
    Rem rem Remainder,
    Shl shl ShiftLeft,
    BitXor bitxor Xor,
}

impl ops::Not for Expr {
    type Output = Self;

    #[track_caller]
    fn not(self) -> Self {
        self.check_converts_to(&Type::Bool);
        self.as_bool().map_or_else(|| Self::new(Node::Not(self), Type::Bool), |value| (!value).into())
    }
}

macro_rules! comparisons {
    ($($method:ident $operator:ident,)*) => {$(
        #[track_caller]
        pub fn $method(&self, right: impl Into<Self>) -> Self {
            self.compare(Operator::$operator, right.into())
        }
    )*};
}

macro_rules! compound_assignments {
    ($($(#[$doc:meta])* $method:ident $operator:ident,)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $method(&self, value: impl Into<Self>) -> Self {
            self.assignment(Some(Operator::$operator), value.into())
        }
    )*};
}

impl Expr {
    comparisons! {
        less_than Less,
        at_most LessOrEqual,
        greater_than Greater,
        at_least GreaterOrEqual,
        equals Equal,
        differs_from NotEqual,
    }

    #[track_caller]
    fn compare(&self, operator: Operator, right: Self) -> Self {
        common_type_keeping_signs(self, &right);
        match (self.as_integer(), right.as_integer()) {
            (Some(left), Some(right)) => operator.evaluate(left, right),
            _ => Self::new(Node::Binary { operator, left: self.clone(), right }, Type::Bool),
        }
    }

    /// `self && right`.
    #[track_caller]
    pub fn and(&self, right: impl Into<Self>) -> Self {
        self.connect(Operator::And, right.into())
    }

    /// `self || right`.
    #[track_caller]
    pub fn or(&self, right: impl Into<Self>) -> Self {
        self.connect(Operator::Or, right.into())
    }

    #[track_caller]
    fn connect(&self, operator: Operator, right: Self) -> Self {
        self.check_converts_to(&Type::Bool);
        right.check_converts_to(&Type::Bool);
        // The value that leaves the result to the other operand.
        let neutral = operator == Operator::And;
        match (self.as_bool(), right.as_bool()) {
            (Some(left), _) if left == neutral => right,
            (Some(_), _) => self.clone(),
            (_, Some(right)) if right == neutral => self.clone(),
            _ => Self::new(Node::Binary { operator, left: self.clone(), right }, Type::Bool),
        }
    }

    /// `self ? if_true : if_false`. Only the one that is chosen is evaluated, so the condition can guard a load.
    #[track_caller]
    pub fn select(&self, if_true: impl Into<Self>, if_false: impl Into<Self>) -> Self {
        let (if_true, if_false) = (if_true.into(), if_false.into());
        self.check_converts_to(&Type::Bool);
        let ty =
            if if_true.ty == if_false.ty { if_true.ty.clone() } else { common_type_keeping_signs(&if_true, &if_false) };
        match self.as_bool() {
            Some(true) => if_true.cast_unless_literal(&ty),
            Some(false) => if_false.cast_unless_literal(&ty),
            None => Self::new(Node::Select { condition: self.clone(), if_true, if_false }, ty),
        }
    }

    /// The lesser of two numbers. If one is NaN, the result is the other.
    #[track_caller]
    pub fn min(&self, right: impl Into<Self>) -> Self {
        self.extremum("min", right.into())
    }

    /// The greater of two numbers. If one is NaN, the result is the other.
    #[track_caller]
    pub fn max(&self, right: impl Into<Self>) -> Self {
        self.extremum("max", right.into())
    }

    /// CUDA overloads these functions, so both arguments are given the one type.
    #[track_caller]
    fn extremum(&self, function: &str, right: Self) -> Self {
        let ty = common_type_keeping_signs(self, &right);
        Self::call(super::Name::new(function), vec![self.cast(&ty), right.cast(&ty)], ty)
    }

    /// `self = value`.
    #[track_caller]
    pub fn assign(&self, value: impl Into<Self>) -> Self {
        self.assignment(None, value.into())
    }

    compound_assignments! {
        /// `self += value`.
        increase Add,
        /// `self -= value`.
        decrease Subtract,
        /// `self ^= value`.
        flip_bits Xor,
    }

    #[track_caller]
    fn assignment(&self, operator: Option<Operator>, value: Self) -> Self {
        self.check_assignable();
        assert!(!matches!(self.ty, Type::Array { .. }), "`{self}` is an array, which C cannot assign to");
        match operator {
            Some(operator) => arithmetic(operator, self.clone(), value.clone()).check_converts_to(&self.ty),
            None => value.check_converts_to(&self.ty),
        }
        Self::new(Node::Assignment { place: self.clone(), operator, value }, Type::Void)
    }
}
