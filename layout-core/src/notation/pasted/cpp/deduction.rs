//! The type that `auto` or `decltype` gives an integer variable. C++ converts whatever is assigned later to that type.

use crate::notation::pasted::calls::element_named;
use crate::notation::pasted::cursor::Cursor;
use crate::notation::pasted::item::{Element, Item};
use crate::notation::pasted::reader::{Reader, STEPS_OF_A_NAME};
use crate::notation::pasted::syntax::{Brackets, Node, Syntax};
use crate::notation::pasted::tokens::Token;

impl<'t, 'a> Reader<'t, 'a> {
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
            Node::Name(name) => self.scopes.get(name)?.declared,
            Node::Member { owner, name, .. } => match self.scopes.get(&owner.path()?)?.item {
                Item::Scope(scope) => self.scopes.member(scope, name)?.declared,
                _ => None,
            },
            Node::Conditional(parts) => {
                let [_, chosen, otherwise] = &**parts;
                self.type_of(chosen).filter(|chosen| Some(*chosen) == self.type_of(otherwise))
            }
            Node::Applied(callee, Brackets::Round | Brackets::Braces, _) => self.type_made_by(callee.ungrouped()),
            _ => None,
        }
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
