//! The text of an expression, with brackets only where C or a reader needs them.

use std::fmt;

use super::operators::Operator;
use super::{Expr, Node, Type};
use crate::cuda::emit::name::comma_separated;

/// How tightly an expression holds together in C, the loosest first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Precedence {
    Assignment,
    Select,
    Or,
    And,
    Xor,
    Comparison,
    Shift,
    Sum,
    Product,
    Prefix,
    Postfix,
}

impl Operator {
    fn syntax(self) -> (&'static str, Precedence) {
        match self {
            Self::Multiply => ("*", Precedence::Product),
            Self::Divide => ("/", Precedence::Product),
            Self::Remainder => ("%", Precedence::Product),
            Self::Add => ("+", Precedence::Sum),
            Self::Subtract => ("-", Precedence::Sum),
            Self::ShiftLeft => ("<<", Precedence::Shift),
            Self::Less => ("<", Precedence::Comparison),
            Self::LessOrEqual => ("<=", Precedence::Comparison),
            Self::Greater => (">", Precedence::Comparison),
            Self::GreaterOrEqual => (">=", Precedence::Comparison),
            Self::Equal => ("==", Precedence::Comparison),
            Self::NotEqual => ("!=", Precedence::Comparison),
            Self::Xor => ("^", Precedence::Xor),
            Self::And => ("&&", Precedence::And),
            Self::Or => ("||", Precedence::Or),
        }
    }
}

struct Operand<'a> {
    expr: &'a Expr,
    is_bracketed: bool,
}

impl fmt::Display for Operand<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { expr, is_bracketed } = self;
        if *is_bracketed { write!(f, "({expr})") } else { expr.fmt(f) }
    }
}

impl Expr {
    fn precedence(&self) -> Precedence {
        match &*self.node {
            Node::Assignment { .. } => Precedence::Assignment,
            Node::Select { .. } => Precedence::Select,
            Node::Binary { operator, .. } => operator.syntax().1,
            Node::Not(_) | Node::Dereference(_) => Precedence::Prefix,
            Node::Cast(_) if matches!(self.ty, Type::Pointer { .. }) => Precedence::Prefix,
            _ => Precedence::Postfix,
        }
    }

    /// In brackets, unless it holds together at least this tightly.
    fn at_precedence(&self, precedence: Precedence) -> Operand<'_> {
        Operand { expr: self, is_bracketed: self.precedence() < precedence }
    }

    /// In brackets, unless it holds together more tightly than this.
    fn above_precedence(&self, precedence: Precedence) -> Operand<'_> {
        Operand { expr: self, is_bracketed: self.precedence() <= precedence }
    }
}

impl fmt::Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        use Precedence::{Postfix, Prefix, Product, Select, Shift, Xor};
        match &*self.node {
            Node::Bool(value) => write!(f, "{value}"),
            Node::Integer(value) => match self.ty {
                Type::U32 => write!(f, "{value}u"),
                // With no suffix it could be a `long`, which overloads and templates tell from an `s64`.
                Type::S64 => write!(f, "{value}ll"),
                _ => write!(f, "{value}"),
            },
            Node::Bits(value) if self.ty == Type::U32 => write!(f, "{value:#x}u"),
            Node::Bits(value) => write!(f, "{value:#018x}ull"),
            // Rust prints the shortest digits that read back as the same value, always with a point or an exponent.
            Node::Float(value) if self.ty == Type::F32 => write!(f, "{:?}f", *value as f32),
            Node::Float(value) => write!(f, "{value:?}"),
            Node::Variable(name) => name.fmt(f),
            Node::Not(operand) => write!(f, "!{}", operand.at_precedence(Prefix)),
            Node::Binary { operator, left, right } => match operator.syntax() {
                // Few readers know where these two rank.
                (symbol, Shift | Xor) => {
                    write!(f, "{} {symbol} {}", left.above_precedence(Product), right.above_precedence(Product))
                }
                (symbol, own) => write!(f, "{} {symbol} {}", left.at_precedence(own), right.above_precedence(own)),
            },
            Node::Select { condition, if_true, if_false } => {
                let [condition, if_true, if_false] =
                    [condition, if_true, if_false].map(|part| part.above_precedence(Select));
                write!(f, "{condition} ? {if_true} : {if_false}")
            }
            Node::Cast(operand) if self.precedence() == Prefix => {
                write!(f, "({}){}", self.ty, operand.at_precedence(Prefix))
            }
            Node::Cast(operand) => write!(f, "{}({operand})", self.ty),
            Node::Dereference(pointer) => write!(f, "*{}", pointer.at_precedence(Prefix)),
            Node::Index { array, index } => write!(f, "{}[{index}]", array.at_precedence(Postfix)),
            Node::Field { owner, field } => write!(f, "{}.{field}", owner.at_precedence(Postfix)),
            Node::Aggregate(parts) => match &self.ty {
                Type::Array { .. } => write!(f, "{{{}}}", comma_separated(parts)),
                ty => write!(f, "{ty}{{{}}}", comma_separated(parts)),
            },
            Node::Call { function, arguments } => write!(f, "{function}({})", comma_separated(arguments)),
            Node::Assignment { place, operator, value } => match (operator, value.as_integer()) {
                (Some(Operator::Add), Some(1)) => write!(f, "++{place}"),
                (Some(Operator::Subtract), Some(1)) => write!(f, "--{place}"),
                (Some(operator), _) => write!(f, "{place} {}= {value}", operator.syntax().0),
                (None, _) => write!(f, "{place} = {value}"),
            },
        }
    }
}
