//! Tokens to the tree of one expression, in a grammar that holds the notation's, C++'s and Python's.
//!
//! ```text
//! expr    = chain ["?" expr ":" expr | "if" chain "else" expr]
//! chain   = layout {"o" layout}
//! layout  = binary [":" binary]
//! binary  = unary {operator unary}
//! unary   = operator unary | "(" type ")" unary | primary {suffix}
//! suffix  = ("." | "->" | "::") name | "<" list ">" | "(" list ")" | "[" list "]" | "{" list "}" | "@" number | "*"
//! ```

use alloc::boxed::Box;
use alloc::format;
use alloc::vec::Vec;
use core::mem::replace;

use super::calls::is_function;
use super::cpp::take_integer_type;
use super::cursor::Cursor;
use super::language::beyond_python;
use super::reader::Reader;
use super::syntax::{Brackets, Node, Syntax};
use super::tokens::Kind;
use super::{MAX_LEVELS, too_deep};
use crate::notation::LocatedError;
use crate::notation::parse::MAX_NESTING;
use crate::{ErrorKind, MAX_DEPTH};

pub(super) type Parsed<T> = Result<T, LocatedError>;

/// The binary operators, from the loosest. A longer one stands before any that it starts with.
const CPP_OPERATORS: [&[&str]; 10] = [
    &["||", "or"],
    &["&&", "and"],
    &["|"],
    &["^"],
    &["&"],
    &["==", "!="],
    &["<=", ">=", "<", ">"],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "%"],
];
const PYTHON_OPERATORS: [&[&str]; 10] = [
    &["or"],
    &["and"],
    &["==", "!=", "<=", ">=", "<", ">"],
    &["|"],
    &["^"],
    &["&"],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "//", "/", "%"],
    &["**"],
];
/// The rows of Python's comparisons and of its power.
const COMPARISONS: usize = 2;
const POWER: usize = 9;
/// C++'s words that change no value.
const QUALIFIERS: &str = "const volatile typename template __restrict__";

/// The symbols that end an expression in the innermost brackets, though elsewhere they would join two.
#[derive(Clone, Copy, Default)]
pub(super) struct Stops {
    pub(super) colon: bool,
    pub(super) greater: bool,
}

pub(super) struct Parser<'r, 't, 'a> {
    pub(super) cursor: Cursor<'t, 'a>,
    /// It knows the dialect, and which names are variables.
    pub(super) reader: &'r Reader<'r, 'a>,
    pub(super) stops: Stops,
    /// The number of brackets that are open.
    brackets: usize,
    /// That, and the number of operators whose operand is being read.
    nesting: usize,
}

impl<'r, 't, 'a> Parser<'r, 't, 'a> {
    pub(super) fn new(cursor: Cursor<'t, 'a>, reader: &'r Reader<'r, 'a>) -> Self {
        Self { cursor, reader, stops: Stops::default(), brackets: 0, nesting: 0 }
    }

    /// A parser of other tokens, which stand within the brackets that this one is in.
    pub(super) fn within<'u>(&self, cursor: Cursor<'u, 'a>) -> Parser<'r, 'u, 'a> {
        Parser { cursor, reader: self.reader, stops: self.stops, brackets: self.brackets + 1, nesting: self.nesting }
    }

    /// The expression that runs from `start` to the last token taken.
    pub(super) fn since(&self, start: usize, node: Node<'a>) -> Parsed<Syntax<'a>> {
        let syntax = Syntax::new(node, start..self.cursor.taken_to.max(start));
        if syntax.height > MAX_LEVELS { Err(too_deep(&syntax.position)) } else { Ok(syntax) }
    }

    /// Whether the line has ended, in a language where that ends the statement.
    pub(super) fn at_statement_end(&self) -> bool {
        self.reader.dialect.is_python() && self.brackets == 0 && self.cursor.at_line_start()
    }

    /// Parses one level further in.
    pub(super) fn nested<T>(&mut self, stops: Stops, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.nesting == MAX_NESTING {
            let message = format_args!("brackets nest more than {MAX_NESTING} deep");
            return Err(LocatedError::new(ErrorKind::Limit, &self.cursor.position(), message));
        }
        self.nesting += 1;
        let outer = replace(&mut self.stops, stops);
        let result = parse(self);
        self.stops = outer;
        self.nesting -= 1;
        result
    }

    /// An expression, or in Python several with commas between them, which make a tuple.
    pub(super) fn exprs(&mut self) -> Parsed<Syntax<'a>> {
        let first = self.expr()?;
        if !(self.reader.dialect.is_python() && self.cursor.at(",")) {
            return Ok(first);
        }
        let start = first.position.start;
        let mut items = Vec::from([first]);
        while self.cursor.eat(",") && !self.cursor.at_line_start() && !self.cursor.at("=") {
            items.push(self.expr()?);
        }
        self.since(start, Node::List(Brackets::Round, items))
    }

    pub(super) fn expr(&mut self) -> Parsed<Syntax<'a>> {
        let first = self.chain()?;
        let start = first.position.start;
        let parts = if self.at_statement_end() {
            return Ok(first);
        } else if self.cursor.eat("?") {
            let chosen = self.nested(Stops { colon: true, ..self.stops }, Self::expr)?;
            if !self.cursor.eat(":") {
                return Err(self.cursor.expected("`:`"));
            }
            [first, chosen, self.nested(self.stops, Self::expr)?]
        } else if self.reader.dialect.is_python() && self.cursor.eat_word("if") {
            let condition = self.chain()?;
            if !self.cursor.eat_word("else") {
                return Err(self.cursor.expected("`else`"));
            }
            [condition, first, self.nested(self.stops, Self::expr)?]
        } else {
            return Ok(first);
        };
        self.since(start, Node::Conditional(parts.into()))
    }

    fn chain(&mut self) -> Parsed<Syntax<'a>> {
        let first = self.layout()?;
        let start = first.position.start;
        let mut links = Vec::from([first]);
        // At the start of a line, `o` may be a variable.
        while (self.reader.dialect.has_notation || !self.at_statement_end()) && self.cursor.eat_word("o") {
            links.push(self.layout()?);
        }
        if links.len() == 1 { Ok(links.remove(0)) } else { self.since(start, Node::Chain(links)) }
    }

    fn layout(&mut self) -> Parsed<Syntax<'a>> {
        let shape = self.binary(0)?;
        if self.stops.colon || !self.cursor.eat(":") {
            return Ok(shape);
        }
        let stride = self.binary(0)?;
        self.since(shape.position.start, Node::Layout([shape, stride].into()))
    }

    /// The binary operator that is next, with its row in the language's table.
    fn operator(&self) -> Option<(&'static str, usize)> {
        let table = if self.reader.dialect.is_python() { PYTHON_OPERATORS } else { CPP_OPERATORS };
        let all = table.into_iter().enumerate().flat_map(|(row, operators)| operators.iter().map(move |it| (*it, row)));
        let next = all.filter(|(operator, _)| self.cursor.at(operator) || self.cursor.at_word(operator));
        let is_other = self.cursor.assignment().is_some() || self.cursor.at("++") || self.cursor.at("--");
        let ends = is_other || self.at_statement_end() || self.stops.greater && self.cursor.at(">");
        next.max_by_key(|(operator, _)| operator.len()).filter(|_| !ends)
    }

    /// Operands joined by the operators from the row `loosest` on.
    fn binary(&mut self, loosest: usize) -> Parsed<Syntax<'a>> {
        let is_python = self.reader.dialect.is_python();
        let mut left = self.unary()?;
        let mut last_row = None;
        while let Some((operator, row)) = self.operator().filter(|(_, row)| *row >= loosest) {
            if is_python && row == COMPARISONS && last_row == Some(row) {
                let message = format_args!("a chain of comparisons is not followed\nhelp: join them with `and`");
                return Err(LocatedError::syntax(&self.cursor.position(), message));
            }
            if !self.cursor.eat(operator) {
                self.cursor.take(1);
            }
            let tighter = if operator == "**" { row } else { row + 1 };
            let right = self.nested(self.stops, |parser| parser.binary(tighter))?;
            left = self.since(left.position.start, Node::Binary(operator, [left, right].into()))?;
            last_row = Some(row);
        }
        Ok(left)
    }

    fn unary(&mut self) -> Parsed<Syntax<'a>> {
        let is_python = self.reader.dialect.is_python();
        let start = self.cursor.position().start;
        let is_literal = matches!(self.cursor.rest, [minus, number, rest @ ..]
            if minus.is('-') && matches!(number.kind, Kind::Number(_)) && number.suffix_type.is_none() && !Cursor::new(rest).at("**"));
        let steps = self.cursor.at("++") || self.cursor.at("--");
        let symbol = ["-", "+", "!", "~", "*", "&"].into_iter().find(|symbol| self.cursor.at(symbol));
        let (operator, loosest) = match symbol.filter(|_| !is_literal && !steps) {
            Some(symbol) => (symbol, if is_python { POWER } else { CPP_OPERATORS.len() }),
            None if self.cursor.at_word("not") => ("!", if is_python { COMPARISONS } else { CPP_OPERATORS.len() }),
            None => return self.suffixed(),
        };
        self.cursor.take(1);
        let operand = self.nested(self.stops, |parser| parser.binary(loosest))?;
        self.since(start, Node::Unary(operator, operand.into()))
    }

    fn suffixed(&mut self) -> Parsed<Syntax<'a>> {
        if let Some(printed) = self.printed()? {
            return Ok(printed);
        }
        let mut subject = self.primary()?;
        let mut axes = 0;
        loop {
            let start = subject.position.start;
            while self.cursor.eat_word("const volatile __restrict__") {}
            let is_named = matches!(subject.node, Node::Name(_) | Node::Member { .. } | Node::Applied(..));
            let is_bracketed =
                matches!(subject.node, Node::List(Brackets::Grouping | Brackets::Round | Brackets::Square, _));
            // Without a `;`, brackets on a new line start a statement, unless they follow a function's name.
            let is_callee = subject.name().is_some_and(is_function);
            let continues = !self.cursor.at_line_start()
                || !self.at_statement_end() && (is_callee || self.reader.dialect.is_pure_cpp());
            let node = if self.at_statement_end() {
                return Ok(subject);
            } else if (is_named || is_bracketed || matches!(subject.node, Node::Static(_) | Node::Text(_)))
                && (self.cursor.eat(".") || self.cursor.eat("->") || self.cursor.eat("::"))
            {
                self.cursor.eat_word("template");
                let name_position = self.cursor.position();
                let Some(name) = self.cursor.name() else { return self.static_member(subject) };
                Node::Member { owner: subject.into(), name, name_position }
            } else if self.cursor.eat("@") {
                axes += 1;
                if axes > MAX_DEPTH {
                    let message = format_args!("a stride has more than {MAX_DEPTH} `@` parts");
                    return Err(LocatedError::new(ErrorKind::Limit, &subject.position, message));
                }
                Node::Basis(subject.into(), self.number(1)?)
            } else if self.cursor.at("<") && !self.cursor.at("<<") && self.is_template(&subject) {
                Node::Applied(subject.into(), Brackets::Angle, self.list(Brackets::Angle)?.1)
            } else if self.cursor.at("{") && matches!(subject.node, Node::Unknown) {
                // Python prints what it knows of a run-time value, as in `?{div=4}`. That is dropped.
                self.cursor.group('{');
                Node::Unknown
            } else if self.cursor.at("{}") && !is_named
                || self.cursor.at("()") && matches!(subject.node, Node::Static(_) | Node::Keep)
            {
                self.cursor.take(2);
                subject.node
            } else if self.cursor.at("{") && is_named {
                Node::Applied(subject.into(), Brackets::Braces, self.list(Brackets::Braces)?.1)
            } else if self.is_cast(&subject) {
                let operand = self.nested(self.stops, Self::unary)?;
                return self.since(start, Node::Applied(subject.into(), Brackets::Round, [operand].into()));
            } else if self.cursor.at("(")
                && continues
                && (is_named || matches!(subject.node, Node::List(Brackets::Grouping, _)))
            {
                Node::Applied(subject.into(), Brackets::Round, self.list(Brackets::Round)?.1)
            } else if self.cursor.at("[") && continues && (is_named || is_bracketed) {
                Node::Applied(subject.into(), Brackets::Square, self.list(Brackets::Square)?.1)
            } else if is_named && self.ends_type("*") {
                Node::PointerTo(subject.into())
            } else if is_named && self.ends_type("&") {
                subject.node
            } else {
                return Ok(subject);
            };
            subject = self.since(start, node)?;
        }
    }

    /// `cute::_4` and `cute::_`, after the `::`.
    fn static_member(&mut self, namespace: Syntax<'a>) -> Parsed<Syntax<'a>> {
        if !(self.cursor.at("_") && namespace.name() == Some("cute")) {
            return Err(self.cursor.expected("a name"));
        }
        self.nested(self.stops, Self::suffixed)
    }

    /// Whether a `<` after `subject` opens a template's arguments, and does not compare.
    fn is_template(&self, subject: &Syntax) -> bool {
        subject.name().is_some_and(|name| !self.reader.is_variable(name) || is_function(name))
    }

    /// Whether `subject` is the `(type)` of a cast, with its operand next.
    fn is_cast(&self, subject: &Syntax) -> bool {
        let Node::List(Brackets::Grouping, inside) = &subject.node else { return false };
        let starts_operand = match self.cursor.peek() {
            Some(Kind::Name(_)) => !self.cursor.at_word("o and or if else for in is"),
            Some(Kind::Symbol('&')) => matches!(inside[0].node, Node::PointerTo(_)),
            next => matches!(next, Some(Kind::Number(_) | Kind::Symbol('_'))),
        };
        let is_type = inside[0].name().is_some() || matches!(inside[0].node, Node::PointerTo(_));
        is_type && starts_operand && !self.cursor.at_line_start()
    }

    /// Takes `mark` if it ends a type, as in `(float*)`, and says whether it did.
    fn ends_type(&mut self, mark: &str) -> bool {
        let mut ahead = self.cursor;
        let has_mark = ahead.eat(mark);
        while ahead.eat_word(QUALIFIERS) {}
        let ends = has_mark && matches!(ahead.peek(), Some(Kind::Symbol('>' | ')' | ',' | ';')));
        if ends {
            self.cursor = ahead;
        }
        ends
    }

    /// Takes a number, and multiplies it by `sign`.
    fn number(&mut self, sign: i128) -> Parsed<i64> {
        let Some(Kind::Number(digits)) = self.cursor.peek() else { return Err(self.cursor.expected("a number")) };
        let value = i64::try_from(sign * i128::from(digits)).map_err(|_| super::overflow(&self.cursor.position()))?;
        self.cursor.take(1);
        Ok(value)
    }

    fn primary(&mut self) -> Parsed<Syntax<'a>> {
        while self.cursor.eat_word(QUALIFIERS) {}
        let is_global = self.cursor.eat("::");
        let position = self.cursor.position();
        if let Some(Kind::Name(name)) = self.cursor.peek()
            && is_global
            && self.reader.scopes.is_local(name)
        {
            let message = format_args!("an inner `{name:.40}` hides the one that `::` names\nhelp: rename one of them");
            return Err(LocatedError::syntax(&position, message));
        }
        // Before a number, `_` is CuTe's mark of a static integer.
        let is_marked = self.cursor.eat("_");
        let integer = if is_marked { Node::Static } else { Node::Integer };
        let node = match self.cursor.peek() {
            _ if is_marked && self.cursor.at_line_start() => Node::Keep,
            Some(Kind::Number(_)) => match self.cursor.rest[0].suffix_type.filter(|_| !is_marked) {
                Some(name) => Node::Suffixed(self.number(1)?, name),
                None => integer(self.number(1)?),
            },
            Some(Kind::Symbol('-')) if !self.cursor.at("--") => {
                self.cursor.take(1);
                integer(self.number(-1)?)
            }
            _ if is_marked => Node::Keep,
            Some(Kind::Symbol('?')) => {
                self.cursor.take(1);
                Node::Unknown
            }
            Some(Kind::Symbol('[')) if self.reader.dialect.is_pure_cpp() => {
                let message = format_args!("a lambda is not followed\nhelp: write its body where it is called");
                return Err(LocatedError::syntax(&position, message));
            }
            Some(Kind::Symbol(open @ ('(' | '[' | '<' | '{'))) => {
                let (brackets, items) = self.list(Brackets::opened_by(open))?;
                Node::List(brackets, items)
            }
            Some(Kind::Text(_)) => self.text()?,
            Some(Kind::Name("lambda")) if self.reader.dialect.is_python() => {
                return Err(beyond_python("`lambda`", &position));
            }
            Some(Kind::Name("unsigned" | "signed" | "long" | "short" | "char")) if self.reader.dialect.is_cpp() => {
                Node::Name(take_integer_type(&mut self.cursor).unwrap_or_default())
            }
            Some(Kind::Name(name)) if name != "o" || self.reader.is_variable(name) => {
                self.cursor.take(1);
                Node::Name(name)
            }
            _ => return Err(self.cursor.expected("a number, a tuple or a function")),
        };
        self.since(position.start, node)
    }

    /// The items between the bracket that is next and its partner. A trailing comma is allowed.
    fn list(&mut self, brackets: Brackets) -> Parsed<(Brackets, Vec<Syntax<'a>>)> {
        let (open, close) = brackets.symbols();
        let opening = self.cursor.position();
        let is_index = brackets == Brackets::Square && self.reader.dialect.is_python();
        self.nested(Stops { colon: is_index, greater: brackets == Brackets::Angle }, |parser| {
            parser.cursor.take(1);
            parser.brackets += 1;
            let mut items = Vec::new();
            let mut has_comma = false;
            while !parser.cursor.eat(close) {
                if parser.cursor.rest.is_empty() {
                    return Err(LocatedError::unclosed(&opening, open, close));
                }
                items.push(parser.item(is_index)?);
                if parser.cursor.eat(",") {
                    has_comma = true;
                } else if parser.cursor.at_word("for") {
                    return Err(beyond_python("a comprehension", &parser.cursor.position()));
                } else if !parser.cursor.at(close) && !parser.cursor.rest.is_empty() {
                    return Err(parser.cursor.expected(&format!("`,` or `{close}`")));
                }
            }
            parser.brackets -= 1;
            let only_groups = brackets == Brackets::Round && items.len() == 1 && !has_comma;
            Ok((if only_groups { Brackets::Grouping } else { brackets }, items))
        })
    }

    /// The expressions that all the tokens spell, with commas between them.
    pub(super) fn all_items(&mut self) -> Parsed<Vec<Syntax<'a>>> {
        let mut items = Vec::new();
        while !self.cursor.rest.is_empty() {
            items.push(self.expr()?);
            if !self.cursor.eat(",") && !self.cursor.rest.is_empty() {
                return Err(self.cursor.expected("`,`"));
            }
        }
        Ok(items)
    }

    /// An item of a list. In Python it may have a keyword, or in an index be a span.
    fn item(&mut self, is_index: bool) -> Parsed<Syntax<'a>> {
        let start = self.cursor.position().start;
        let mut ahead = self.cursor;
        if let Some(keyword) = ahead.name().filter(|_| ahead.assignment() == Some("=") && !self.reader.dialect.is_cpp())
        {
            self.cursor.take(2);
            let value = self.expr()?;
            return self.since(start, Node::Keyword(keyword, value.into()));
        }
        let first = if is_index && self.cursor.at(":") { None } else { Some(self.expr()?) };
        match first {
            Some(item) if !(is_index && self.cursor.at(":")) => Ok(item),
            first => {
                self.cursor.take(1);
                let end = if self.cursor.at("]") || self.cursor.at(",") { None } else { Some(self.expr()?) };
                self.since(start, Node::Span(first.map(Box::new), end.map(Box::new)))
            }
        }
    }
}

impl Brackets {
    fn opened_by(open: char) -> Self {
        match open {
            '[' => Self::Square,
            '<' => Self::Angle,
            '{' => Self::Braces,
            _ => Self::Round,
        }
    }

    fn symbols(self) -> (&'static str, &'static str) {
        match self {
            Self::Grouping | Self::Round => ("(", ")"),
            Self::Square => ("[", "]"),
            Self::Angle => ("<", ">"),
            Self::Braces => ("{", "}"),
        }
    }
}
