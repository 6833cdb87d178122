//! Integer expressions, and the index arithmetic of layouts in them.

use std::fmt;
use std::ops::{Add, Div, Mul, Rem, Sub};

use layout_types::DynLayout;

/// An expression over integers that are not negative. Building one folds what is constant.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Expr {
    Number(i64),
    Name(String),
    Binary(char, Box<[Expr; 2]>),
    Call(String, Vec<Expr>),
}

pub(super) fn name(name: &str) -> Expr {
    Expr::Name(name.into())
}

pub(super) fn call(function: &str, arguments: impl IntoIterator<Item = Expr>) -> Expr {
    Expr::Call(function.into(), arguments.into_iter().collect())
}

impl From<i64> for Expr {
    fn from(number: i64) -> Self {
        Self::Number(number)
    }
}

impl From<&Expr> for Expr {
    fn from(expr: &Expr) -> Self {
        expr.clone()
    }
}

impl From<&str> for Expr {
    fn from(text: &str) -> Self {
        name(text)
    }
}

fn binary(operator: char, left: Expr, right: Expr) -> Expr {
    use Expr::Number;
    match (operator, left, right) {
        ('+', Number(a), Number(b)) => Number(a + b),
        ('-', Number(a), Number(b)) => Number(a - b),
        ('*', Number(a), Number(b)) => Number(a * b),
        ('/', Number(a), Number(b)) => Number(a / b),
        ('%', Number(a), Number(b)) => Number(a % b),
        ('*' | '/' | '%', Number(0), _) | ('*', _, Number(0)) | ('%', _, Number(1)) => Number(0),
        ('+' | '-', kept, Number(0))
        | ('*' | '/', kept, Number(1))
        | ('+', Number(0), kept)
        | ('*', Number(1), kept) => kept,
        ('*' | '/', Expr::Binary(inner, parts), Number(b)) if inner == operator && matches!(parts[1], Number(_)) => {
            let [operand, a] = *parts;
            binary(operator, operand, a * b)
        }
        (_, left, right) => Expr::Binary(operator, Box::new([left, right])),
    }
}

macro_rules! operators {
    ($($Trait:ident $method:ident $symbol:literal,)*) => {$(
        impl<Right: Into<Expr>> $Trait<Right> for Expr {
            type Output = Self;

            fn $method(self, right: Right) -> Self {
                binary($symbol, self, right.into())
            }
        }
    )*};
}

operators! {
    Add add '+',
    Sub sub '-',
    Mul mul '*',
    Div div '/',
    Rem rem '%',
}

impl fmt::Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_sum = |expr: &Self| matches!(expr, Self::Binary('+' | '-', _));
        match self {
            Self::Number(number) => write!(f, "{number}"),
            Self::Name(name) => f.write_str(name),
            Self::Call(function, arguments) => {
                write!(f, "{function}({})", arguments.iter().map(Self::to_string).collect::<Vec<_>>().join(", "))
            }
            Self::Binary(operator, parts) => {
                let [left, right] = &**parts;
                let bracketed = |part: &Self, needed: bool| if needed { format!("({part})") } else { part.to_string() };
                let right_needs =
                    if is_sum(self) { *operator == '-' && is_sum(right) } else { matches!(right, Self::Binary(..)) };
                write!(
                    f,
                    "{} {operator} {}",
                    bracketed(left, !is_sum(self) && is_sum(left)),
                    bracketed(right, right_needs)
                )
            }
        }
    }
}

/// The coordinate of `index` in a shape, first mode fastest. The last mode is not wrapped, so its extent is not needed.
pub(super) fn coordinate(index: Expr, leading_extents: impl IntoIterator<Item = Expr>) -> Vec<Expr> {
    let (mut parts, mut rest) = (Vec::new(), index);
    for extent in leading_extents {
        parts.push(rest.clone() % &extent);
        rest = rest / extent;
    }
    parts.push(rest);
    parts
}

/// The offset of a coordinate under some strides.
pub(super) fn dot(coordinate: impl IntoIterator<Item = Expr>, strides: impl IntoIterator<Item = Expr>) -> Expr {
    coordinate.into_iter().zip(strides).fold(0.into(), |sum, (part, stride)| sum + part * stride)
}

/// The offset, before any swizzle, of a coordinate with one index for each mode of `layout`.
pub(super) fn offset<const RANK: usize>(layout: &DynLayout, indices: [Expr; RANK]) -> Expr {
    assert_eq!(layout.rank(), RANK, "{layout}");
    indices.into_iter().enumerate().fold(0.into(), |sum, (mode, index)| {
        let mode = layout.get(&[mode]).and_then(|mode| mode.coalesce()).expect("the rank was checked");
        let leaves = mode.leaves().expect("emitted layouts have integer strides");
        let digits = coordinate(index, leaves[..leaves.len() - 1].iter().map(|leaf| leaf.extent.into()));
        sum + dot(digits, leaves.iter().map(|leaf| leaf.stride.into()))
    })
}

/// `offset` through the swizzle of `layout`.
pub(super) fn swizzled(layout: &DynLayout, offset: Expr) -> Expr {
    match layout.swizzle() {
        Some((swizzle, start)) => {
            call(&format!("swizzle<{}, {}, {}>", swizzle.bits(), swizzle.base(), swizzle.shift()), [offset + start])
        }
        None => offset,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn evaluate(expr: &Expr, i: i64, j: i64) -> i64 {
        match expr {
            Expr::Number(number) => *number,
            Expr::Name(name) => [j, i][usize::from(name == "i")],
            Expr::Binary(operator, parts) => {
                evaluate(&binary(*operator, evaluate(&parts[0], i, j).into(), evaluate(&parts[1], i, j).into()), i, j)
            }
            Expr::Call(..) => unreachable!(),
        }
    }

    #[test]
    fn an_emitted_offset_equals_the_layouts() {
        for text in
            ["((4,8,4),(2,2,3)):((128,1,16),(64,8,512))", "((2,1,3),(5,2)):((0,9,1),(3,15))", "(1,(2,2)):(7,(0,0))"]
        {
            let layout: DynLayout = text.parse().unwrap();
            let (expr, rows) = (offset(&layout, [name("i"), name("j")]), layout.get(&[0]).unwrap().size());
            for index in 0..layout.size() {
                assert_eq!(evaluate(&expr, index % rows, index / rows), layout.at(index).unwrap(), "{expr}");
            }
        }
    }

    #[test]
    fn brackets_appear_only_where_they_are_needed() {
        let (i, j) = (name("i"), name("j"));
        assert_eq!((i.clone() / 4 / 2 % 8 * 16 + (j.clone() + 0) * 1).to_string(), "i / 8 % 8 * 16 + j");
        assert_eq!(((i.clone() + 1) * (j.clone() / 2) - (i + j)).to_string(), "(i + 1) * (j / 2) - (i + j)");
    }
}
