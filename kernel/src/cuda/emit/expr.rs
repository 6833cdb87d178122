//! Integer expressions, and the index arithmetic of layouts in them.

use std::fmt;
use std::ops::{Add, Div, Mul, Rem, Sub};

use layout_types::DynLayout;

/// An expression over integers that are not negative. Building one folds what is constant.
#[derive(Clone, Debug, PartialEq)]
pub enum Expr {
    Number(i64),
    Name(String),
    Binary(char, Box<[Expr; 2]>),
    Call(String, Vec<Expr>),
}

pub fn name(name: &str) -> Expr {
    Expr::Name(name.into())
}

pub fn call(function: &str, arguments: impl IntoIterator<Item = Expr>) -> Expr {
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
        ('-', left, right) if left == right => Number(0),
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
pub fn coordinate(index: Expr, leading_extents: impl IntoIterator<Item = Expr>) -> Vec<Expr> {
    let (mut parts, mut rest) = (Vec::new(), index);
    for extent in leading_extents {
        parts.push(rest.clone() % &extent);
        rest = rest / extent;
    }
    parts.push(rest);
    parts
}

/// The offset of a coordinate under some strides.
pub fn dot(coordinate: impl IntoIterator<Item = Expr>, strides: impl IntoIterator<Item = Expr>) -> Expr {
    coordinate.into_iter().zip(strides).fold(0.into(), |sum, (part, stride)| sum + part * stride)
}

/// `dividend / divisor`, rounded up.
pub fn ceil_div(dividend: Expr, divisor: impl Into<Expr>) -> Expr {
    let divisor = divisor.into();
    (dividend + (divisor.clone() - 1)) / divisor
}

/// The digits of `index` in the leaves of one mode, each with its stride. A leaf that crosses `boundary` is cut there.
fn digits(mode: &DynLayout, index: Expr, boundary: i64) -> Vec<(Expr, i64)> {
    let mode = mode.coalesce().expect("any layout can be coalesced");
    let mut leaves = Vec::new();
    for leaf in mode.leaves().expect("emitted layouts have integer strides") {
        let below = if leaf.stride > 0 && boundary % leaf.stride == 0 { boundary / leaf.stride } else { 1 };
        match 1 < below && below < leaf.extent && leaf.extent % below == 0 {
            true => leaves.extend([(below, leaf.stride), (leaf.extent / below, boundary)]),
            false => leaves.push((leaf.extent, leaf.stride)),
        }
    }
    let parts = coordinate(index, leaves[..leaves.len() - 1].iter().map(|leaf| leaf.0.into()));
    parts.into_iter().zip(leaves.iter().map(|leaf| leaf.1)).collect()
}

fn terms(layout: &DynLayout, indices: &[Expr], boundary: i64) -> Vec<(Expr, i64)> {
    let mode = |mode: usize| match indices.len() {
        1 => layout.clone(),
        rank => layout.get(&[mode]).ok().filter(|_| layout.rank() == rank).expect("there is an index for each mode"),
    };
    indices.iter().enumerate().flat_map(|(at, index)| digits(&mode(at), index.clone(), boundary)).collect()
}

fn total(terms: Vec<(Expr, i64)>) -> Expr {
    terms.into_iter().fold(0.into(), |sum, (digit, stride)| sum + digit * stride)
}

/// The offset, before any swizzle, of a coordinate with one index for each mode of `layout`, or of a single index.
pub fn offset<const RANK: usize>(layout: &DynLayout, indices: [Expr; RANK]) -> Expr {
    total(terms(&layout.unswizzled(), &indices, 1))
}

/// The `offset` in `layout` through the swizzle of `tile`, as the part within one period of the swizzle and the rest.
///
/// The compiler makes the rest part of an instruction, and so keeps few addresses in registers.
pub fn swizzled_parts<const RANK: usize>(tile: &DynLayout, layout: &DynLayout, indices: [Expr; RANK]) -> [Expr; 2] {
    let Some((swizzle, _)) = tile.swizzle() else { return [0.into(), offset(layout, indices)] };
    let period = 1 << (swizzle.bits() + swizzle.base() + swizzle.shift().unsigned_abs());
    let (outside, inside) = terms(layout, &indices, period).into_iter().partition(|(_, stride)| stride % period == 0);
    let inside = match total(inside) {
        Expr::Number(offset) => swizzle.apply(offset).into(),
        offset => call(&format!("swizzle<{}, {}, {}>", swizzle.bits(), swizzle.base(), swizzle.shift()), [offset]),
    };
    [inside, total(outside)]
}

/// The `offset` in `layout`, through the swizzle of `tile`.
pub fn swizzled<const RANK: usize>(tile: &DynLayout, layout: &DynLayout, indices: [Expr; RANK]) -> Expr {
    let [inside, outside] = swizzled_parts(tile, layout, indices);
    inside + outside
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
            Expr::Call(_, arguments) => {
                let offset = evaluate(&arguments[0], i, j);
                offset ^ (offset >> 3 & 0b111_000)
            }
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
    fn whole_periods_leave_the_swizzle() {
        let layout: DynLayout = "Sw<3,3,3> o 0 o (32,(8,3)):(64,(8,2048))".parse().unwrap();
        let expr = swizzled(&layout, &layout.unswizzled(), [name("i"), name("j")]);
        assert_eq!(expr.to_string(), "swizzle<3, 3, 3>(i % 8 * 64 + j % 8 * 8) + i / 8 * 512 + j / 8 * 2048");
        for index in 0..layout.size() {
            assert_eq!(evaluate(&expr, index % 32, index / 32), layout.at(index).unwrap());
        }
    }

    #[test]
    fn brackets_appear_only_where_they_are_needed() {
        let (i, j) = (name("i"), name("j"));
        assert_eq!((i.clone() / 4 / 2 % 8 * 16 + (j.clone() + 0) * 1).to_string(), "i / 8 % 8 * 16 + j");
        assert_eq!(((i.clone() + 1) * (j.clone() / 2) - (i + j)).to_string(), "(i + 1) * (j / 2) - (i + j)");
    }
}
