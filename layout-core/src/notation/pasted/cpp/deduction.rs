//! The type that `auto` or `decltype` gives an integer variable. C++ converts whatever is assigned later to that type.

use crate::notation::names::is_among;
use crate::notation::pasted::calls::element_named;
use crate::notation::pasted::cursor::Cursor;
use crate::notation::pasted::item::{Element, Item, Operand, Read, refuse};
use crate::notation::pasted::reader::{Reader, STEPS_OF_A_NAME};
use crate::notation::pasted::syntax::{Brackets, Node, Syntax};
use crate::notation::pasted::tokens::Token;

/// The functions and variable templates that give a `bool`.
const PREDICATES: &str = "elem_less congruent weakly_congruent compatible is_same_v";

/// The type of arithmetic on these two, by C++'s usual conversions.
fn common_type<'a>(left: Element<'a>, right: Element<'a>) -> Option<Element<'a>> {
    // A wider type wins, then an unsigned one. One that is no integer beats both.
    let rank = |of: &Element| match of.range() {
        _ if of.name == Some("bool") => 1,
        Some(range) => *range.end(),
        None => i128::MAX,
    };
    [left, right, element_named("int")?].into_iter().max_by_key(rank)
}

impl<'t, 'a> Reader<'t, 'a> {
    /// The type that an assignment to `path` converts `value` to. An integer variable whose type is not known is taken for an
    /// `int` if its value fits one, so that a number which C++ might cut short is refused. **Refused** if the text has
    /// integers of a narrower type, since the variable could be one of those.
    pub(in crate::notation::pasted) fn assigned_type(
        &mut self,
        path: &str,
        value: &Operand<'a>,
    ) -> Read<Option<Element<'a>>> {
        let Some(old) = self.scopes.get(path) else { return Ok(None) };
        if old.declared.is_some() || !self.dialect.is_pure_cpp() {
            return Ok(old.declared);
        }
        let (Item::Value(old), Item::Value(new)) = (old.item.clone(), &value.item) else { return Ok(None) };
        let (Ok(old), Ok(new)) = (self.integer(&old), self.integer(new)) else { return Ok(None) };
        if old.is_static && new.is_static {
            return Ok(None);
        }
        if self.has_narrow && !matches!(new.value, 0 | 1) {
            return refuse!(
                &value.position,
                "the type of `{path:.40}` is not known, and may be too narrow for this\nhelp: declare it with its type, such as `int`"
            );
        }
        Ok(self.type_of_node(&Node::Integer(old.value)))
    }

    /// The type of the expression that `tokens` spell, if its outermost part shows that. Nothing in it is run.
    pub(super) fn deduced_type(&mut self, tokens: &'t [Token<'a>]) -> Option<Element<'a>> {
        let mut cursor = self.dialect.is_pure_cpp().then(|| Cursor::new(tokens))?;
        let position = cursor.position();
        self.spend(STEPS_OF_A_NAME + tokens.len(), &position).ok()?;
        let syntax = self.parse(&mut cursor, |parser| parser.within(parser.cursor).whole()).ok()?;
        self.type_of(&syntax)
    }

    fn type_of(&mut self, syntax: &Syntax<'a>) -> Option<Element<'a>> {
        // A function's result may be declared with `decltype` of a call of that function.
        self.deeper(&syntax.position, |reader| Ok(reader.type_of_node(&syntax.ungrouped().node))).ok()?
    }

    fn type_of_node(&mut self, node: &Node<'a>) -> Option<Element<'a>> {
        match node {
            Node::Integer(value) => element_named(if i32::try_from(*value).is_ok() { "int" } else { "int64_t" }),
            Node::Suffixed(_, name) => element_named(name),
            Node::Name("true" | "false")
            | Node::Unary("!" | "not", _)
            | Node::Binary("==" | "!=" | "<" | "<=" | ">" | ">=" | "&&" | "||" | "and" | "or", _) => {
                element_named("bool")
            }
            Node::Unary("-" | "+" | "~", operand) => common_type(self.type_of(operand)?, element_named("int")?),
            Node::Binary("<<" | ">>", operands) => common_type(self.type_of(&operands[0])?, element_named("int")?),
            Node::Binary(_, operands) => common_type(self.type_of(&operands[0])?, self.type_of(&operands[1])?),
            Node::Name(name) => self.scopes.get(name)?.declared,
            Node::Member { owner, name, .. } => match self.scopes.get(&owner.path()?)?.item {
                Item::Scope(scope) => self.scopes.member(scope, name)?.declared,
                _ => None,
            },
            Node::Conditional(parts) => {
                let [_, chosen, otherwise] = &**parts;
                self.type_of_either(chosen, otherwise)
            }
            Node::Applied(callee, ..) if self.is_library(callee, PREDICATES) => element_named("bool"),
            Node::Applied(callee, ..) if self.is_library(callee, "sizeof") => element_named("size_t"),
            Node::Applied(callee, _, operands) if self.is_library(callee, "min max") => {
                let [first, second] = &operands[..] else { return None };
                self.type_of_either(first, second)
            }
            Node::Applied(callee, Brackets::Round | Brackets::Braces, _) => self.type_made_by(callee.ungrouped()),
            _ => None,
        }
    }

    /// The type of an expression that gives one of these two.
    fn type_of_either(&mut self, first: &Syntax<'a>, second: &Syntax<'a>) -> Option<Element<'a>> {
        let first = self.type_of(first)?;
        let second = self.type_of(second)?;
        if first == second { Some(first) } else { common_type(first, second) }
    }

    /// Whether `callee` is among `names`, and not one of the text's own.
    fn is_library(&self, callee: &Syntax, names: &str) -> bool {
        callee.name().is_some_and(|name| is_among(name, names) && self.scopes.get(name).is_none())
    }

    /// The type that a cast or one of the text's functions gives.
    fn type_made_by(&mut self, callee: &Syntax<'a>) -> Option<Element<'a>> {
        let name = match &callee.node {
            Node::Applied(cast, Brackets::Angle, to) if cast.name() == Some("static_cast") => to.first()?.name()?,
            _ => callee.name()?,
        };
        match self.scopes.get(name).map(|binding| &binding.item) {
            Some(Item::Element(element)) => Some(*element),
            Some(Item::Definition(index)) => self.declared_element(self.definitions[*index].returns),
            Some(_) => None,
            None => element_named(name),
        }
    }
}
