//! Operators and casts, as each language has them.

use core::ops::Range;

use super::item::{Element, Item, Operand, Read, Refusal, refuse};
use super::language::Language;
use super::reader::Reader;
use super::run_time::run_time;
use super::syntax::{Brackets, Node, Syntax};
use super::{integer, located, overflow, tuple};
use crate::dynamic::datum::Datum;
use crate::notation::{Expr, Form, LocatedError};
use crate::{ErrorKind, MAX_LEAVES};

#[derive(Clone, Copy)]
pub(super) struct Integer {
    pub(super) value: i64,
    pub(super) is_static: bool,
}

impl Element<'_> {
    /// The values that the type holds, if it is an integer type.
    pub(super) fn range(self) -> Option<core::ops::RangeInclusive<i128>> {
        let name = self.name?;
        let values = 1i128 << self.bits.min(i64::BITS);
        if name.starts_with(['u', 'U']) {
            Some(0..=values - 1)
        } else {
            name.starts_with(['i', 'I']).then_some(-values / 2..=values / 2 - 1)
        }
    }
}

fn wrong_operand(position: &Range<usize>, message: core::fmt::Arguments) -> LocatedError {
    LocatedError::new(ErrorKind::Operand, position, message)
}

fn not_an_integer(value: &Datum, position: &Range<usize>) -> Refusal {
    wrong_operand(position, format_args!("{value} is not an integer")).into()
}

impl<'a> Reader<'_, 'a> {
    pub(super) fn integer(&mut self, expr: &Expr) -> Read<Integer> {
        match self.value(expr)? {
            Datum::Integer(value) => Ok(Integer { value, is_static: true }),
            Datum::RunTime(value) => Ok(Integer { value, is_static: false }),
            other => Err(not_an_integer(&other, &expr.position)),
        }
    }

    pub(super) fn number(&mut self, operand: &Operand<'a>) -> Read<i64> {
        match &operand.item {
            Item::Value(expr) => Ok(self.integer(expr)?.value),
            _ => Err(operand.is_not("an integer")),
        }
    }

    /// `value` as the result of arithmetic, which is static if all its `operands` are.
    pub(super) fn computed(&self, value: i64, operands: &[Integer], position: &Range<usize>) -> Expr<'a> {
        match operands.iter().all(|operand| operand.is_static) {
            true => integer(value, position),
            false => run_time(value, position),
        }
    }

    /// Whether a condition holds.
    pub(super) fn holds(&mut self, condition: &Syntax<'a>) -> Read<bool> {
        let condition = self.operand(condition.ungrouped());
        Ok(self.number(&condition)? != 0)
    }

    /// `operand` as a value of the type `to`. **Refused** if that would change it, unless the type is `bool`.
    pub(super) fn cast(&mut self, to: Element<'a>, operand: &Operand<'a>) -> Read<Item<'a>> {
        // Whatever a thread's number is cast to, it stays that.
        if let Item::Unknown(_) = operand.item {
            return Ok(operand.item.clone());
        }
        let name = to.name.unwrap_or("this type");
        let value = self.number(operand)?;
        self.has_unsigned |= name.starts_with('u');
        self.has_narrow |= to.bits < i32::BITS;
        self.has_long |= to.bits >= i64::BITS;
        match to.range() {
            _ if name == "bool" => Ok(Item::Value(self.run_time_integer((value != 0).into(), &operand.position))),
            // Python's own integers are static, and those of such types as `cutlass.Int32` are not.
            Some(range) if range.contains(&value.into()) => Ok(Item::Value(match name.starts_with(['I', 'U']) {
                true => run_time(value, &operand.position),
                false => self.run_time_integer(value, &operand.position),
            })),
            Some(_) => {
                refuse!(&operand.position, "{value} does not fit in {name}\nhelp: write the number that is meant")
            }
            None => refuse!(&operand.position, "arithmetic in {name} is not followed\nhelp: use an integer type"),
        }
    }

    pub(super) fn unary(&mut self, operator: &str, operand: &Syntax<'a>, position: &Range<usize>) -> Read<Item<'a>> {
        if operator == "&" {
            return self.address_of(operand);
        }
        let operand = self.operand(operand);
        if operator == "*" {
            return self.pointee(&operand);
        }
        let operand = self.integer(&operand.expr()?)?;
        let value = match operator {
            "-" => operand.value.checked_neg().ok_or_else(|| overflow(position))?,
            "~" => !operand.value,
            "!" => (operand.value == 0).into(),
            _ => operand.value,
        };
        self.check_unwrapped(&[], value, position)?;
        Ok(Item::Value(self.computed(value, &[operand], position)))
    }

    /// Refuses arithmetic that C++ might wrap round: on a negative number if it might be unsigned, and past 32 bits.
    fn check_unwrapped(&self, operands: &[i64], result: i64, position: &Range<usize>) -> Read<()> {
        if let Some(negative) =
            operands.iter().chain([&result]).find(|number| **number < 0).filter(|_| self.has_unsigned)
        {
            return refuse!(position, "an unsigned type would wrap {negative} round\nhelp: write the result");
        }
        let fits = |number: &i64| i32::try_from(*number).is_ok() || self.has_unsigned && u32::try_from(*number).is_ok();
        let is_narrow =
            self.dialect.is_pure_cpp() && !self.has_long && !operands.is_empty() && operands.iter().all(fits);
        if is_narrow && !fits(&result) {
            return refuse!(position, "{result} does not fit in C++'s 32 bits\nhelp: make an operand an int64_t");
        }
        Ok(())
    }

    pub(super) fn binary(
        &mut self,
        operator: &str,
        operands: &[Syntax<'a>; 2],
        position: &Range<usize>,
    ) -> Read<Item<'a>> {
        let [left, right] = operands.each_ref().map(Syntax::ungrouped);
        if operator == "<<" && is_stream(left) {
            let printed = self.operand(right);
            let is_text = matches!(printed.item, Item::Nothing) || right.name().is_some_and(|name| name == "endl");
            return Ok(if !is_text {
                printed.item
            } else if left.name().is_some() {
                Item::Nothing
            } else {
                self.operand(left).item
            });
        }
        let left = self.operand(left);
        if let "&&" | "and" | "||" | "or" = operator {
            let is_decided = (self.number(&left)? != 0) == matches!(operator, "||" | "or");
            let last = if is_decided { left } else { self.operand(right) };
            // Python gives that operand itself, and C++ its truth.
            return match self.dialect.is_python() {
                true => Ok(last.item),
                false => self.cast(Element { name: Some("bool"), bits: u8::BITS }, &last),
            };
        }
        let right = self.operand(right);
        self.operate(operator, &left, &right, position)
    }

    /// `left operator right`, for the operators that need both.
    pub(super) fn operate(
        &mut self,
        operator: &str,
        left: &Operand<'a>,
        right: &Operand<'a>,
        position: &Range<usize>,
    ) -> Read<Item<'a>> {
        let points = |operand: &Operand| matches!(operand.item, Item::Pointer(_) | Item::Unknown(_));
        let truth = |equal: bool| Ok(Item::Value(integer((equal == (operator == "==")).into(), position)));
        match (operator, &left.item, &right.item) {
            ("+" | "-", ..) if points(left) => return self.advanced(left, right, operator == "-"),
            ("+", Item::Value(_), _) if points(right) => return self.advanced(right, left, false),
            ("==" | "!=", Item::Element(_), Item::Element(_)) => return truth(self.is_same_type(left, right)?),
            ("==" | "!=", Item::Choice(left), Item::Choice(right)) => return truth(left == right),
            // A string that is formatted with a value stands for that value.
            ("%", Item::Nothing, _) if self.dialect.is_python() => return Ok(right.item.clone()),
            _ => {}
        }
        let (left, right) = (left.expr()?, right.expr()?);
        let is_python = self.dialect.is_python();
        Ok(Item::Value(match (operator, self.static_value(&left)?, self.static_value(&right)?) {
            (_, Datum::Integer(_), Datum::Integer(_)) => {
                let operands = [self.integer(&left)?, self.integer(&right)?];
                let value = self.compute(operator, operands[0].value, operands[1].value, position)?;
                self.check_unwrapped(&operands.map(|operand| operand.value), value, position)?;
                self.computed(value, &operands, position)
            }
            // Python's lists never equal its tuples.
            ("==" | "!=", ..) if !self.has_list => {
                let [mut left, mut right] = [self.value(&left)?, self.value(&right)?];
                left.make_static();
                right.make_static();
                if left != right && !(is_flat(&left) && is_flat(&right)) {
                    return refuse!(
                        position,
                        "only equal layouts are compared\nhelp: compare their shapes and strides"
                    );
                }
                return truth(left == right);
            }
            ("+", Datum::Tuple(_), Datum::Tuple(_)) if is_python => {
                tuple([self.items(&left)?, self.items(&right)?].concat(), position)
            }
            ("*", Datum::Tuple(_), Datum::Integer(count)) if is_python => self.repeated(&left, count, position)?,
            ("*", Datum::Integer(count), Datum::Tuple(_)) if is_python => self.repeated(&right, count, position)?,
            ("*", Datum::Integer(factor), basis @ Datum::Basis(..))
            | ("*", basis @ Datum::Basis(..), Datum::Integer(factor)) => {
                located(Form::Value(scaled(basis, factor).ok_or_else(|| overflow(position))?), position)
            }
            (_, Datum::Integer(_), other) => return Err(not_an_integer(&other, &right.position)),
            (_, other, _) => return Err(not_an_integer(&other, &left.position)),
        }))
    }

    /// Python's `tuple * count`.
    fn repeated(&mut self, items: &Expr<'a>, count: i64, position: &Range<usize>) -> Read<Expr<'a>> {
        let items = self.items(items)?;
        let len = check_count(count.saturating_mul(items.len() as i64), position)?;
        Ok(tuple(items.into_iter().cycle().take(len).collect::<alloc::vec::Vec<_>>(), position))
    }

    fn compute(&self, operator: &str, left: i64, right: i64, position: &Range<usize>) -> Read<i64> {
        let language = self.dialect.language;
        let cannot = |verb: &str, link: &str| {
            Err(wrong_operand(position, format_args!("cannot {verb} {left} {link} {right}\nhelp: write the result"))
                .into())
        };
        let result = match operator {
            "+" => left.checked_add(right),
            "-" => left.checked_sub(right),
            "*" => left.checked_mul(right),
            "&" => Some(left & right),
            "|" => Some(left | right),
            "^" => Some(left ^ right),
            "==" => Some((left == right).into()),
            "!=" => Some((left != right).into()),
            "<" => Some((left < right).into()),
            "<=" => Some((left <= right).into()),
            ">" => Some((left > right).into()),
            ">=" => Some((left >= right).into()),
            "<<" | ">>" if !(0..63).contains(&right) => return cannot("shift", "by"),
            "<<" => left.checked_mul(1 << right),
            ">>" => Some(left >> right),
            "**" => match u32::try_from(right) {
                Ok(power) => left.checked_pow(power),
                Err(_) => return cannot("raise", "to"),
            },
            // C++ and Python round negative quotients differently.
            _ if right == 0 || language == Language::Plain && (left < 0 || right < 0) => return cannot("divide", "by"),
            "/" if language == Language::Python && left.checked_rem(right) != Some(0) => {
                return refuse!(position, "in Python, {left} / {right} is no integer\nhelp: write `//`");
            }
            _ => left.checked_div(right).map(|quotient| {
                let rounds_down = language == Language::Python && left % right != 0 && (left < 0) != (right < 0);
                let quotient = quotient - i64::from(rounds_down);
                if operator == "%" { left.wrapping_sub(quotient.wrapping_mul(right)) } else { quotient }
            }),
        };
        Ok(result.ok_or_else(|| overflow(position))?)
    }

    /// `&operand`.
    fn address_of(&mut self, operand: &Syntax<'a>) -> Read<Item<'a>> {
        let (subject, index) = match &operand.node {
            Node::Applied(subject, brackets @ (Brackets::Round | Brackets::Square), items) => {
                (self.operand(subject), Some((*brackets, items)))
            }
            _ => (self.operand(operand), None),
        };
        match (&subject.item, index) {
            (Item::Unknown(_), None) => Ok(subject.item),
            (Item::Pointer(_) | Item::Unknown(_), Some((Brackets::Square, items))) if items.len() == 1 => {
                let offset = self.operand(&items[0]);
                self.advanced(&subject, &offset, false)
            }
            (Item::Value(tensor), Some(_)) => {
                // Only the element's place is read, so it does not matter what was stored there.
                let first_store = self.first_store.take();
                let offset = self.operand(operand);
                self.first_store = first_store;
                self.element_pointer(tensor, &offset)
            }
            _ => Err(subject.is_not("an element of a tensor or of an array")),
        }
    }
}

/// The number of items of a tuple that is to be made.
pub(super) fn check_count(count: i64, position: &Range<usize>) -> Read<usize> {
    usize::try_from(count).ok().filter(|count| *count <= MAX_LEAVES).ok_or_else(|| {
        LocatedError::new(
            ErrorKind::Limit,
            position,
            format_args!("a tuple has from 0 to {MAX_LEAVES} items, not {count}"),
        )
        .into()
    })
}

/// Whether `value` is made of integers and tuples.
fn is_flat(value: &Datum) -> bool {
    match value {
        Datum::Tuple(items) => items.iter().all(is_flat),
        other => matches!(other, Datum::Integer(_)),
    }
}

/// `step@axis` with its step multiplied by `factor`.
fn scaled(stride: Datum, factor: i64) -> Option<Datum> {
    match stride {
        Datum::Basis(step, axis) => Some(Datum::Basis(scaled(*step, factor)?.into(), axis)),
        Datum::Integer(step) => step.checked_mul(factor).map(Datum::Integer),
        _ => None,
    }
}

/// Whether `syntax` is `std::cout`, with or without something printed to it.
fn is_stream(syntax: &Syntax) -> bool {
    match &syntax.node {
        Node::Binary("<<", operands) => is_stream(&operands[0]),
        _ => matches!(syntax.name(), Some("cout" | "cerr")),
    }
}
