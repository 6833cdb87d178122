//! The state of the reading of one text, and what each form of expression stands for.

use alloc::boxed::Box;
use alloc::collections::BTreeMap;
use alloc::string::String;
use alloc::vec::Vec;
use core::ops::Range;

use super::calls::Argument;
use super::definitions::Definition;
use super::item::{Element, Item, Operand, Read, Refusal, refusal, refuse};
use super::language::{Dialect, Language};
use super::pointer::Pointer;
use super::scopes::Scopes;
use super::syntax::{Brackets, Node, Syntax};
use super::{MAX_LEVELS, dumps, integer, located, too_deep, tuple};
use crate::ErrorKind;
use crate::notation::{Expr, Form, LocatedError, element_bits};

/// The most parts that a value may have after its names are replaced.
const MAX_PARTS: usize = 1 << 16;
/// The most steps that reading one text may take. A step copies a part of an expression, or passes over a token.
const MAX_STEPS: usize = 1 << 22;
/// What looking up a name or starting a statement counts as. Either is compared with many known words.
pub(super) const STEPS_OF_A_NAME: usize = 64;

pub(super) struct Reader<'t, 'a> {
    pub(super) text: &'a str,
    pub(super) dialect: Dialect,
    pub(super) scopes: Scopes<'a>,
    pub(super) definitions: Vec<Definition<'t, 'a>>,
    /// The value of the last statement that had one, in the function that is being read.
    pub(super) result: Option<Operand<'a>>,
    /// The function or template that was defined after that statement. If nothing follows, its body gives the result.
    pub(super) uncalled: Option<usize>,
    /// Whether a returned number is an exit status, and no result.
    pub(super) returns_status: bool,
    /// Where the present statement stands, if it is only an expression. No value of a call there is used.
    pub(super) lone_expression: Option<Range<usize>>,
    /// The refusal of code that is not followed, and that may have left the present function without a value.
    pub(super) early_exit: Option<Refusal>,
    /// After Python's `from other import *`, the refusal of CuTe's names that stand without their module.
    pub(super) star_import: Option<Refusal>,
    /// After Python's `exec` or one of its kin, the refusal of every name that the text has given a value.
    pub(super) reflection: Option<Refusal>,
    /// Whether the statements are those of a struct or a class.
    pub(super) in_class: bool,
    /// Where the text first stores into a tensor. An element is then no longer its offset.
    pub(super) first_store: Option<Range<usize>>,
    /// Whether the text computes with an unsigned type, in which C++ wraps a negative number round.
    pub(super) has_unsigned: bool,
    /// Whether it computes with a type of 64 bits. If not, C++ computes in 32.
    pub(super) has_long: bool,
    /// Whether it computes with a type of fewer than 32 bits, such as `bool`.
    pub(super) has_narrow: bool,
    /// Whether it names Python's `Boolean`, whose width is not the 8 bits that a tensor of it has for each element.
    pub(super) has_boolean: bool,
    /// The refusal of the decorator before the next definition, if that could change what the definition does.
    pub(super) decorator: Option<Refusal>,
    /// For each of the text's names that has stood for a member of an unknown struct, that struct.
    pub(super) borrowers: BTreeMap<&'a str, String>,
    /// Whether the present statement has used a Python list.
    pub(super) has_list: bool,
    /// Whether the expression is a part of `shape:stride`, of a chain or of a dump, where `(4)` is a tuple.
    in_notation: bool,
    levels: usize,
    steps: usize,
}

/// The number of parts of `expr`, and how deeply they nest.
pub(super) fn measure(expr: &Expr) -> (usize, usize) {
    expr.parts().map(measure).fold((1, 1), |(count, levels), (inner_count, inner_levels)| {
        (count + inner_count, levels.max(inner_levels + 1))
    })
}

impl<'a> Syntax<'a> {
    /// The expression without any brackets that only group it.
    pub(super) fn ungrouped(&self) -> &Self {
        match &self.node {
            Node::List(Brackets::Grouping, inside) => inside[0].ungrouped(),
            _ => self,
        }
    }
}

impl<'a> Reader<'_, 'a> {
    pub(super) fn new(text: &'a str, dialect: Dialect) -> Self {
        Self {
            text,
            dialect,
            scopes: Scopes::new(),
            definitions: Vec::new(),
            result: None,
            uncalled: None,
            returns_status: true,
            lone_expression: None,
            early_exit: None,
            star_import: None,
            reflection: None,
            in_class: false,
            first_store: None,
            has_unsigned: false,
            has_long: false,
            has_narrow: false,
            has_boolean: false,
            decorator: None,
            borrowers: BTreeMap::new(),
            has_list: false,
            in_notation: false,
            levels: 0,
            steps: 0,
        }
    }

    /// Whether `name` is a variable, and so no template.
    pub(super) fn is_variable(&self, name: &str) -> bool {
        // The last three are the members of `threadIdx` and its kin.
        self.scopes.is_variable(name) || matches!(name, "x" | "y" | "z")
    }

    /// Counts `steps` towards the limit. Once that is passed, every call refuses.
    pub(super) fn spend(&mut self, steps: usize, position: &Range<usize>) -> Read<()> {
        self.steps =
            self.steps.saturating_add(steps).saturating_add(STEPS_OF_A_NAME * core::mem::take(&mut self.scopes.steps));
        if self.steps > MAX_STEPS {
            let message = format_args!("reading this text takes more than {MAX_STEPS} steps\nhelp: paste fewer lines");
            return Err(LocatedError::new(ErrorKind::Limit, position, message).into());
        }
        Ok(())
    }

    /// Reads one level further in.
    pub(super) fn deeper<T>(&mut self, position: &Range<usize>, read: impl FnOnce(&mut Self) -> Read<T>) -> Read<T> {
        self.spend(1, position)?;
        if self.levels == MAX_LEVELS {
            return Err(too_deep(position).into());
        }
        self.levels += 1;
        let result = read(self);
        self.levels -= 1;
        result
    }

    /// What `syntax` stands for. A refusal is one such thing, and counts only if the operand is used.
    pub(super) fn operand(&mut self, syntax: &Syntax<'a>) -> Operand<'a> {
        let position = &syntax.position;
        let item = self.deeper(position, |reader| {
            let item = reader.item(syntax)?;
            if let Item::Value(expr) = &item {
                reader.check_size(expr, position)?;
            }
            Ok(item)
        });
        Operand { item: item.into(), position: position.clone() }
    }

    fn check_size(&mut self, expr: &Expr, position: &Range<usize>) -> Read<()> {
        let (parts, levels) = measure(expr);
        self.spend(parts, position)?;
        if parts > MAX_PARTS || levels > MAX_LEVELS {
            let message = format_args!("the names expand past the limit of {MAX_PARTS} parts or {MAX_LEVELS} levels");
            return Err(LocatedError::new(ErrorKind::Limit, position, message).into());
        }
        Ok(())
    }

    pub(super) fn expr(&mut self, syntax: &Syntax<'a>) -> Read<Expr<'a>> {
        self.operand(syntax).expr()
    }

    fn item(&mut self, syntax: &Syntax<'a>) -> Read<Item<'a>> {
        let position = &syntax.position;
        match &syntax.node {
            Node::Integer(value) => Ok(Item::Value(self.run_time_integer(*value, position))),
            Node::Suffixed(value, name) => {
                let element = Element { name: Some(name), bits: element_bits(name).unwrap_or(i64::BITS) };
                self.cast(element, &Operand::of(integer(*value, position)))
            }
            Node::Static(value) => Ok(Item::Value(integer(*value, position))),
            Node::Unknown => Ok(Item::Value(located(Form::Unknown, position))),
            Node::Keep => Ok(Item::Value(located(Form::Keep, position))),
            Node::Text(field) => Ok(field.as_ref().map_or(Item::Nothing, |field| self.operand(field).item)),
            Node::Name(_) | Node::Member { .. } | Node::Applied(..) => self.named(syntax),
            Node::List(brackets, items) => self.list(*brackets, items, position),
            Node::Basis(..) | Node::Layout(_) | Node::Chain(_) | Node::Dump(..) => {
                let outer = core::mem::replace(&mut self.in_notation, true);
                let expr = self.notation(syntax);
                self.in_notation = outer;
                expr.map(Item::Value)
            }
            Node::Unary(operator, operand) => self.unary(operator, operand.ungrouped(), position),
            Node::Binary(operator, operands) => self.binary(operator, operands, position),
            Node::Conditional(parts) => {
                let [condition, chosen, otherwise] = &**parts;
                let branch = if self.holds(condition)? { chosen } else { otherwise };
                Ok(self.operand(branch.ungrouped()).item)
            }
            Node::PointerTo(element) => Ok(Item::PointerType(self.operand(element).element().ok().map(|it| it.bits))),
            Node::Pointer(storage, swizzle) => {
                let swizzle = swizzle.as_ref().map(|swizzle| self.operand(swizzle));
                let swizzle = swizzle.map(|swizzle| self.swizzle_of(&swizzle)).transpose()?.flatten();
                Ok(Item::Pointer(Box::new(Pointer { storage: *storage, swizzle, ..Pointer::default() })))
            }
            Node::Keyword(keyword, _) => refuse!(position, "the keyword `{keyword:.40}` cannot stand here"),
            Node::Span(..) => refuse!(position, "only a tuple takes `start:end`\nhelp: to keep a mode, write None"),
        }
    }

    /// The forms that only the notation and printed output have.
    fn notation(&mut self, syntax: &Syntax<'a>) -> Read<Expr<'a>> {
        let position = &syntax.position;
        match &syntax.node {
            Node::Basis(step, axis) => Ok(located(Form::Basis(self.expr(step)?.into(), *axis), position)),
            Node::Layout(halves) => {
                Ok(located(Form::Layout([self.expr(&halves[0])?, self.expr(&halves[1])?].into()), position))
            }
            Node::Chain(links) => {
                // Brackets round a link only group it, unless they hold the first coordinate.
                let is_origin = |link: &Syntax| matches!(link.ungrouped().node, Node::Integer(_) | Node::Static(_));
                let ungrouped = |link| if is_origin(link) { link } else { Syntax::ungrouped(link) };
                let links: Vec<_> = links.iter().map(|link| self.operand(ungrouped(link))).collect();
                self.chain(&links, position)
            }
            Node::Dump(fields, bits) => {
                let values = fields.iter().map(|(field, value)| Ok((*field, self.expr(value)?)));
                Ok(dumps::atom_or_tiling(values.collect::<Read<_>>()?, *bits, position)?)
            }
            _ => self.expr(syntax),
        }
    }

    /// Whether round brackets round `inside` only group it. In the notation they make a tuple of one item.
    fn only_groups(&self, inside: &Syntax) -> bool {
        let is_literal =
            matches!(inside.node, Node::Integer(_) | Node::Static(_) | Node::Keep | Node::Layout(_) | Node::List(..));
        let is_notation = self.in_notation || self.dialect.language == Language::Plain;
        matches!(inside.node, Node::Unary(..) | Node::Binary(..) | Node::Conditional(_))
            || !(is_notation || self.dialect.has_notation && is_literal)
    }

    fn list(&mut self, brackets: Brackets, items: &[Syntax<'a>], position: &Range<usize>) -> Read<Item<'a>> {
        match (brackets, items) {
            (Brackets::Grouping, [inside]) if self.only_groups(inside) => return Ok(self.operand(inside).item),
            (Brackets::Round, [_, _, ..]) if self.dialect.is_pure_cpp() => return Err(comma_operator(position)),
            (Brackets::Braces, _) => {
                return refuse!(
                    position,
                    "braces without a type are not followed\nhelp: write make_shape(..), or a tuple"
                );
            }
            _ => self.has_list |= brackets == Brackets::Square,
        }
        let items = self.arguments(items)?.into_iter().map(|item| item.positional()?.expr());
        Ok(Item::Value(tuple(items.collect::<Read<Vec<_>>>()?, position)))
    }

    /// The items of a call or of a list. Python's `*tuple` gives each of its own.
    pub(super) fn arguments(&mut self, items: &[Syntax<'a>]) -> Read<Vec<Argument<'a>>> {
        let mut arguments = Vec::new();
        for item in items {
            match &item.node {
                Node::Keyword(keyword, value) => {
                    let keyword = Some((*keyword, item.position.start..item.position.start + keyword.len()));
                    arguments.push(Argument { keyword, operand: self.operand(value) });
                }
                Node::Unary("*", spread) if self.dialect.is_python() => {
                    let spread = self.expr(spread)?;
                    arguments.extend(self.items(&spread)?.into_iter().map(|item| Operand::of(item).into()));
                }
                _ => arguments.push(self.operand(item).into()),
            }
        }
        Ok(arguments)
    }
}

pub(super) fn comma_operator(position: &Range<usize>) -> Refusal {
    refusal!(
        position,
        "in C++ this is the comma operator, which gives only its last operand\n\
         help: for a tuple, write make_shape(..), make_stride(..) or make_coord(..)"
    )
}
