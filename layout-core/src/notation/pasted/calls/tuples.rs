//! The functions of integers and of tuples. A tuple's items may be anything, as a tiler's are.

use alloc::vec::Vec;

use super::Call;
use crate::dynamic::datum::Datum;
use crate::notation::names::is_among;
use crate::notation::pasted::integers::{Integer, check_count};
use crate::notation::pasted::item::{Read, refuse};
use crate::notation::pasted::reader::Reader;
use crate::notation::pasted::{call as plain_call, integer, literal, overflow, tuple};
use crate::notation::{Expr, Form, element_bits};

/// C++'s types that are tuples, and the functions that make one.
pub(super) const TYPES: &str = "Shape Stride Step Coord Tile tuple ArithmeticTuple";
pub(super) const MAKERS: &str =
    "make_shape make_stride make_step make_coord make_tile make_tuple make_arithmetic_tuple";
pub(super) const NAMES: &str = "list len min max gcd lcm abs round_up safe_div sum inner_product front back \
    wrap unwrap reverse repeat tuple_repeat repeat_like product_like tuple_cat insert remove flatten_to_tuple elem_less";
/// The notation's functions of a layout's modes, which CuTe also has for the items of a tuple.
const OF_MODES: &str = "get size rank depth shape product_each flatten select take group replace append prepend";

fn greatest_common_divisor(a: i64, b: i64) -> Option<i64> {
    if b == 0 { a.checked_abs() } else { greatest_common_divisor(b, a.checked_rem(b)?) }
}

/// Whether `value` is a tree of integers or strides.
fn is_tree(value: &Datum) -> bool {
    match value {
        Datum::Tuple(items) => items.iter().all(is_tree),
        other => matches!(other, Datum::Integer(_) | Datum::RunTime(_) | Datum::Basis(..)),
    }
}

/// Whether `value` is a tree of extents, which the notation's own functions take.
fn is_shape(value: &Datum) -> bool {
    if let Datum::Tuple(items) = value { items.iter().all(is_shape) } else { matches!(value, Datum::Integer(0..)) }
}

/// The leaves of a tuple that is written out.
fn leaves<'a>(tree: &Expr<'a>) -> Vec<Expr<'a>> {
    if let Form::Tuple(items) = &tree.form { items.iter().flat_map(leaves).collect() } else { [tree.clone()].into() }
}

/// `profile`, with `change` of the matching part of `tree` in place of each leaf.
fn by_profile<'a>(tree: &Expr<'a>, profile: &Expr<'a>, change: &dyn Fn(&Expr<'a>) -> Expr<'a>) -> Read<Expr<'a>> {
    match (&tree.form, &profile.form) {
        (Form::Tuple(items), Form::Tuple(guides)) if items.len() == guides.len() => {
            let changed = items.iter().zip(guides).map(|(item, guide)| by_profile(item, guide, change));
            Ok(tuple(changed.collect::<Read<Vec<_>>>()?, &tree.position))
        }
        (_, Form::Tuple(_)) => refuse!(&profile.position, "{profile} does not nest as {tree} does"),
        _ => Ok(change(tree)),
    }
}

/// Appends the parts of `tree` at which `coordinate` has a `_` (with `kept`), or has none (without).
fn pick<'a>(coordinate: &Expr<'a>, tree: &Expr<'a>, kept: bool, picked: &mut Vec<Expr<'a>>) -> Read<()> {
    match (&coordinate.form, &tree.form) {
        (Form::Tuple(parts), Form::Tuple(items)) if parts.len() == items.len() => {
            parts.iter().zip(items).try_for_each(|(part, item)| pick(part, item, kept, picked))
        }
        (Form::Tuple(_), _) => refuse!(&coordinate.position, "{coordinate} does not nest as {tree} does"),
        (leaf, _) => {
            picked.extend((matches!(leaf, Form::Keep) == kept).then(|| tree.clone()));
            Ok(())
        }
    }
}

impl<'a> Reader<'_, 'a> {
    /// Whether `expr` gives a shape or a stride, and not a layout or an order.
    pub(super) fn is_tree(&mut self, expr: &Expr) -> bool {
        self.sample(expr).as_ref().is_some_and(is_tree)
    }

    /// The items of a tuple.
    pub(in crate::notation::pasted) fn items(&mut self, expr: &Expr<'a>) -> Read<Vec<Expr<'a>>> {
        match &expr.form {
            Form::Tuple(items) => Ok(items.clone()),
            _ => match self.written_out(expr)?.form {
                Form::Tuple(items) => Ok(items),
                _ => refuse!(&expr.position, "expected a tuple"),
            },
        }
    }

    /// The value of `expr`, with its tuples as such.
    fn written_out(&mut self, expr: &Expr<'a>) -> Read<Expr<'a>> {
        Ok(literal(self.value(expr)?, &expr.position))
    }

    /// The integers of a tree, in order.
    fn integers(&mut self, tree: &Expr<'a>) -> Read<Vec<Integer>> {
        leaves(&self.written_out(tree)?).iter().map(|leaf| self.integer(leaf)).collect()
    }

    /// `index` as a place among `len` items. With `is_end` it may be `len`.
    fn place(&mut self, index: &Expr, len: usize, is_end: bool) -> Read<usize> {
        let place = self.integer(index)?.value;
        match usize::try_from(place).ok().filter(|place| *place < len + usize::from(is_end)) {
            Some(place) => Ok(place),
            None => refuse!(&index.position, "a tuple of {len} items has no item {place}"),
        }
    }

    pub(super) fn tuple_function(&mut self, call: &Call<'a, Expr<'a>>) -> Read<Option<Expr<'a>>> {
        let position = &call.position;
        Ok(Some(match call.parts() {
            ("tuple" | "list", [], [items]) if self.dialect.is_python() => {
                self.has_list |= call.name == "list";
                tuple(self.items(items)?, position)
            }
            (name, types, []) if is_among(name, TYPES) => {
                if let Some(open) = types
                    .iter()
                    .find(|item| matches!(item.form, Form::Named { name, .. } if element_bits(name).is_some()))
                {
                    return refuse!(
                        &open.position,
                        "`{open}` stands for a run-time integer\nhelp: write its value, as in Int<8>"
                    );
                }
                tuple(types, position)
            }
            (name, types, items) if is_among(name, TYPES) && !types.is_empty() && types.len() != items.len() => {
                return refuse!(
                    position,
                    "this tuple has {} types and {} items\nhelp: write make_shape(..)",
                    types.len(),
                    items.len()
                );
            }
            (name, _, items) if is_among(name, TYPES) || is_among(name, MAKERS) => tuple(items, position),
            ("repeat" | "tuple_repeat", [count], [item]) | ("repeat" | "tuple_repeat", [], [item, count]) => {
                match check_count(self.integer(count)?.value, position)? {
                    1 if call.name == "repeat" => item.clone(),
                    count => tuple(alloc::vec![item.clone(); count], position),
                }
            }
            ("repeat_like", [], [first, second]) => {
                let (profile, item) = if self.dialect.is_python() { (second, first) } else { (first, second) };
                let profile = self.written_out(profile)?;
                check_count(leaves(&profile).len() as i64, position)?;
                by_profile(&profile, &profile, &|_| item.clone())?
            }
            ("product_like", [], [shape, profile]) => {
                by_profile(&self.written_out(shape)?, &self.written_out(profile)?, &|part| {
                    plain_call("size", [part.clone()], position)
                })?
            }
            ("tuple_cat", [], tuples) => {
                tuple(tuples.iter().map(|part| self.items(part)).collect::<Read<Vec<_>>>()?.concat(), position)
            }
            (name @ ("min" | "max"), [_type], operands @ [_, _]) => self.arithmetic(name, operands, call)?,
            (name, [], operands @ [_, ..])
                if is_among(name, "min max gcd lcm abs round_up safe_div sum inner_product elem_less") =>
            {
                self.arithmetic(name, operands, call)?
            }
            ("slice" | "dice", [], [coordinate, subject])
                if matches!(self.sample(subject), Some(Datum::Tuple(_) | Datum::Integer(_))) =>
            {
                let (coordinate, kept) = (self.written_out(coordinate)?, call.name == "slice");
                let mut picked = Vec::new();
                pick(&coordinate, &self.written_out(subject)?, kept, &mut picked)?;
                if matches!(coordinate.form, Form::Tuple(_)) || picked.is_empty() {
                    tuple(picked, position)
                } else {
                    picked.remove(0)
                }
            }
            (name, _, [subject, ..]) if is_among(name, NAMES) || is_among(name, OF_MODES) => {
                return match self.sample(subject) {
                    // The notation's own function shows in a trace.
                    Some(shape) if is_shape(&shape) && is_among(name, "get size rank depth shape") => Ok(None),
                    Some(Datum::Tuple(_) | Datum::Integer(_) | Datum::Basis(..) | Datum::Keep) => {
                        self.of_items(call, subject)
                    }
                    _ => Ok(None),
                };
            }
            _ => return Ok(None),
        }))
    }

    /// A function of integers, or of all those in some tuples.
    fn arithmetic(&mut self, name: &str, operands: &[Expr<'a>], call: &Call<'a, Expr<'a>>) -> Read<Expr<'a>> {
        let position = &call.position;
        let trees = operands.iter().map(|operand| self.integers(operand)).collect::<Read<Vec<_>>>()?;
        let all = trees.concat();
        let numbers = all.iter().map(|number| number.value);
        let are_integers = operands.iter().all(|operand| matches!(self.sample(operand), Some(Datum::Integer(_))));
        // Python compares tuples as wholes.
        let are_compared = are_integers
            || !self.dialect.is_python()
            || operands.len() == 1 && self.items(&operands[0])?.len() == all.len();
        let value = match (name, &trees[..], &numbers.clone().collect::<Vec<_>>()[..]) {
            ("min", _, [_, ..]) if are_compared => numbers.min(),
            ("max", _, [_, ..]) if are_compared => numbers.max(),
            ("gcd", ..) => numbers.into_iter().try_fold(0, greatest_common_divisor),
            ("lcm", ..) => numbers
                .into_iter()
                .try_fold(1, |a: i64, b| (a / greatest_common_divisor(a, b)?.max(1)).checked_mul(b)?.checked_abs()),
            ("sum", [_], _) => numbers.into_iter().try_fold(0, i64::checked_add),
            ("abs", _, [number]) if are_integers => number.checked_abs(),
            ("round_up", _, [number @ (0..), step @ (1..)]) if are_integers => {
                number.checked_add(step - 1).map(|above| above / step * step)
            }
            ("safe_div", _, [number, divisor @ (1..)]) if are_integers && number % divisor == 0 => {
                Some(number / divisor)
            }
            ("inner_product" | "elem_less", [first, second], _)
                if self.integer(&plain_call("congruent", operands, position))?.value == 1 =>
            {
                let mut pairs = first.iter().zip(second).map(|(first, second)| (first.value, second.value));
                match name {
                    "elem_less" => Some(pairs.all(|(first, second)| first < second).into()),
                    _ => pairs.try_fold(0, |sum: i64, (first, second)| sum.checked_add(first.checked_mul(second)?)),
                }
            }
            _ => return refuse!(position, "wrong operands for `{name}`"),
        };
        Ok(self.computed(value.ok_or_else(|| overflow(position))?, &all, position))
    }

    /// A function whose first operand, `subject`, is a tuple or a single item.
    fn of_items(&mut self, call: &Call<'a, Expr<'a>>, subject: &Expr<'a>) -> Read<Option<Expr<'a>>> {
        let position = &call.position;
        let whole = if matches!(subject.form, Form::Tuple(_)) { subject.clone() } else { self.written_out(subject)? };
        let is_tuple = matches!(whole.form, Form::Tuple(_));
        let mut items = if is_tuple { self.items(&whole)? } else { [whole.clone()].into() };
        let len = items.len();
        let (name, constants, arguments) = call.parts();
        match (name, constants, &arguments[1..]) {
            ("get" | "size" | "rank" | "depth" | "shape", [first, path @ ..], []) => {
                let item = items.swap_remove(self.place(first, len, false)?);
                return if name == "get" && path.is_empty() {
                    Ok(Some(item))
                } else {
                    self.plain(name, path, &[item], position).map(Some)
                };
            }
            ("rank", [], []) => return Ok(Some(integer(len as i64, position))),
            ("len", [], []) if is_tuple => return Ok(Some(integer(len as i64, position))),
            // A tiler's layouts count as their shapes.
            ("size" | "shape" | "product_each", [], []) if is_tuple => {
                let tiler = self.written_out(&whole)?;
                let shape = by_profile(&tiler, &tiler, &|item| plain_call("shape", [item.clone()], &item.position))?;
                return Ok(Some(call.renamed(name, &[], &[shape])));
            }
            ("product_each", [], []) if self.dialect.is_python() => return Ok(Some(whole)),
            ("front" | "back", [], []) => {
                let mut all = leaves(&self.written_out(&whole)?);
                return Ok(if name == "back" { all.pop() } else { all.into_iter().next() });
            }
            ("unwrap", [], []) if is_tuple && len == 1 => return self.plain(name, &[], &items, position).map(Some),
            ("unwrap", [], []) => return Ok(Some(whole)),
            ("flatten" | "reverse", [], []) if !is_tuple => return Ok(Some(whole)),
            ("flatten" | "flatten_to_tuple", [], []) => items = leaves(&self.written_out(&whole)?),
            ("wrap", [], []) => {}
            ("reverse", [], []) => items.reverse(),
            ("select", places, []) => {
                check_count(places.len() as i64, position)?;
                items = places
                    .iter()
                    .map(|place| Ok(items[self.place(place, len, false)?].clone()))
                    .collect::<Read<_>>()?;
            }
            ("take" | "group", [begin, end], []) => {
                let begin = self.place(begin, len, false)?;
                let range = begin..self.place(end, len, true)?;
                if range.is_empty() {
                    return refuse!(position, "the range {range:?} is empty");
                }
                let inside: Vec<_> = items.drain(range).collect();
                if name == "take" { items = inside } else { items.insert(begin, tuple(inside, position)) }
            }
            ("replace", [place], [item]) if !is_tuple => {
                return self.place(place, len, false).map(|_| Some(item.clone()));
            }
            ("replace", [place], [item]) => items[self.place(place, len, false)?] = item.clone(),
            ("insert", [place], [item]) => items.insert(self.place(place, len, true)?, item.clone()),
            ("remove", [place], []) => drop(items.remove(self.place(place, len, false)?)),
            ("append" | "prepend", [] | [_], [item]) => {
                let rank =
                    constants.first().map_or(Ok(len as i64 + 1), |rank| self.integer(rank).map(|rank| rank.value))?;
                let added = alloc::vec![item.clone(); check_count(rank.saturating_sub(len as i64), position)?];
                if added.is_empty() {
                    return Ok(Some(whole));
                }
                items = if name == "append" { [items, added].concat() } else { [added, items].concat() };
            }
            _ => return Ok(None),
        }
        Ok(Some(tuple(items, position)))
    }
}
