//! Statements. Each may name a value for those after it, and the last that has a value is the result.

use alloc::vec::Vec;
use core::ops::Range;

use super::cursor::Cursor;
use super::item::{Element, Item, Operand, Read, Refusal, refusal, refuse};
use super::language::Language;
use super::parser::{Parsed, Parser};
use super::printed::{label, skip_table, skip_tag};
use super::reader::{Reader, STEPS_OF_A_NAME};
use super::run_time::has_run_time;
use super::scopes::Binding;
use super::skipped::{Timing, has_assignment, is_print};
use super::syntax::{Brackets, Node, Syntax};
use super::tokens::{Kind, Token};
use crate::ErrorKind;
use crate::notation::{Expr, Form, LocatedError};

/// The statements that only check something.
const ASSERTIONS: &str = "assert static_assert CUTE_STATIC_ASSERT CUTE_STATIC_ASSERT_V CUTLASS_ASSERT";
/// Those whose operands run, and so can change a variable.
const RUN_TIME_ASSERTIONS: &str = "assert CUTLASS_ASSERT";

/// Whether the function goes on after a statement.
pub(super) enum Flow {
    Next,
    /// It has returned, and the reader has its result.
    Returned {
        has_value: bool,
    },
}

/// `target = target = value`, where there may be no target and each `=` may be such as `+=`.
struct Assignment<'a> {
    targets: Vec<(Syntax<'a>, &'static str)>,
    value: Syntax<'a>,
}

fn unknown_condition(position: &Range<usize>) -> Refusal {
    refusal!(
        position,
        "this condition is not known, so its branches are not followed\nhelp: paste only the lines that apply"
    )
}

impl<'t, 'a> Reader<'t, 'a> {
    /// The result of a whole text.
    pub(super) fn program(&mut self, tokens: &'t [Token<'a>]) -> Read<Expr<'a>> {
        self.block(tokens)?;
        let end = self.text.len()..self.text.len();
        self.spend(0, &end)?;
        match self.take_result() {
            Some(Operand { item: Item::Element(_), position }) => refuse!(&position, "a type alone has no value"),
            Some(result) => result.expr(),
            None => refuse!(&end, "expected a number, a tuple or a function, found the end"),
        }
    }

    /// Reads statements until they end or return. An `Err` refuses more than a statement's value: what the statement
    /// changes is not known.
    pub(super) fn block(&mut self, tokens: &'t [Token<'a>]) -> Read<Flow> {
        let mut cursor = Cursor::new(tokens);
        while !cursor.rest.is_empty() {
            if let flow @ Flow::Returned { .. } = self.statement(&mut cursor)? {
                // If code that is not followed may have returned, it is not known whether the rest runs.
                if let Some(Operand { item: Item::Refused(refusal), .. }) = self.result.clone() {
                    self.doubt(cursor.rest, &refusal)?;
                }
                return Ok(flow);
            }
        }
        Ok(Flow::Next)
    }

    fn statement(&mut self, cursor: &mut Cursor<'t, 'a>) -> Read<Flow> {
        self.spend(STEPS_OF_A_NAME, &cursor.position())?;
        self.has_list = false;
        if cursor.eat(";") {
            return Ok(Flow::Next);
        }
        if cursor.at_word(ASSERTIONS) {
            let start = *cursor;
            if self.dialect.is_cpp() && Cursor::new(&cursor.rest[1..]).at("(") {
                cursor.take(1);
                cursor.group('(');
            } else {
                cursor.rest_of_statement(true);
            }
            if start.at_word(RUN_TIME_ASSERTIONS) {
                let refusal = refusal!(&start.position(), "an assertion is not followed\nhelp: leave out this line");
                self.doubt(&cursor.since(start)[1..], &refusal)?;
            }
            return Ok(Flow::Next);
        }
        if cursor.eat_word("return") {
            return Ok(self.returned(cursor));
        }
        skip_tag(cursor);
        let printed = label(cursor, |name| self.is_shape(name));
        let flow = match self.dialect.language {
            _ if printed.is_some() => None,
            Language::Python => self.python_statement(cursor)?,
            _ => self.cpp_statement(cursor)?,
        };
        if flow.is_none() {
            self.simple_statement(cursor, printed)?;
        }
        Ok(flow.unwrap_or(Flow::Next))
    }

    /// Whether `name` stands for an integer or a tuple, and so can be a shape.
    fn is_shape(&self, name: &str) -> bool {
        let item = self.scopes.get(name).map(|binding| &binding.item);
        matches!(item, Some(Item::Value(Expr { form: Form::Integer(_) | Form::Tuple(_), .. })))
    }

    /// Makes `value` the result so far, unless it is no value.
    pub(super) fn conclude(&mut self, value: Operand<'a>) {
        if !matches!(value.item, Item::Nothing | Item::Module(_) | Item::Scope(_) | Item::Definition(_)) {
            (self.result, self.uncalled) = (Some(value), None);
        }
    }

    /// Runs `parse` at the cursor, and moves that on if it succeeds.
    pub(super) fn parse<T>(
        &self,
        cursor: &mut Cursor<'t, 'a>,
        parse: impl FnOnce(&mut Parser<'_, 't, 'a>) -> Parsed<T>,
    ) -> Parsed<T> {
        let mut parser = Parser::new(*cursor, self);
        let parsed = parse(&mut parser)?;
        *cursor = parser.cursor;
        Ok(parsed)
    }

    /// What `tokens` stand for, if they are one expression.
    pub(super) fn whole(&mut self, tokens: &'t [Token<'a>], at: &Range<usize>) -> Operand<'a> {
        let mut cursor = Cursor { rest: tokens, taken_to: at.start };
        let parsed = self.parse(&mut cursor, |parser| parser.within(parser.cursor).whole());
        match parsed {
            Ok(syntax) => self.operand(&syntax),
            Err(located) => Operand { position: located.position.clone(), item: Item::Refused(located.into()) },
        }
    }

    /// Whether the condition that `tokens` spell holds.
    pub(super) fn condition(&mut self, tokens: &'t [Token<'a>]) -> Read<bool> {
        let mut cursor = Cursor::new(tokens);
        let condition = self.parse(&mut cursor, |parser| parser.within(parser.cursor).whole());
        let holds = condition.map_err(Refusal::from).and_then(|condition| self.holds(&condition));
        match &holds {
            Ok(_) => self.doubt_arguments(tokens),
            Err(refusal) => self.doubt(tokens, refusal)?,
        }
        holds
    }

    /// What follows `return`.
    fn returned(&mut self, cursor: &mut Cursor<'t, 'a>) -> Flow {
        let position = cursor.position();
        let is_bare = cursor.rest.is_empty() || self.dialect.is_python() && cursor.at_line_start();
        let tokens = if is_bare { &[] } else { cursor.rest_of_statement(self.dialect.is_python()) };
        let has_value = !self.is_status(tokens);
        if has_value {
            let value = self.whole(tokens, &position);
            self.doubt_arguments(tokens);
            // A call gives what is returned, even if that is no value.
            self.result = self.result.take().filter(|_| self.returns_status).or(Some(value.clone()));
            self.conclude(value);
        }
        Flow::Returned { has_value }
    }

    /// Whether `tokens`, which follow `return`, give no result: there are none, or they are the exit status of a program.
    fn is_status(&self, tokens: &[Token]) -> bool {
        let is_code = |token: &Token| {
            matches!(token.kind, Kind::Number(0 | 1) | Kind::Symbol('-')) || token.is_among("EXIT_SUCCESS EXIT_FAILURE")
        };
        tokens.is_empty()
            || self.returns_status && self.result.is_some() && tokens.len() <= 2 && tokens.iter().all(is_code)
    }

    /// An expression or an assignment. `printed` has the words that a program printed before it.
    fn simple_statement(&mut self, cursor: &mut Cursor<'t, 'a>, printed: Option<&[Token<'a>]>) -> Read<()> {
        let start = *cursor;
        // Two expressions of the notation on two lines are more likely one with a mistake.
        let in_program = self.dialect.language != Language::Plain || printed.is_some() || !self.scopes.is_empty();
        let Assignment { targets, value } = match self.parse(cursor, |parser| parser.assignment(in_program)) {
            Ok(assignment) => assignment,
            Err(located) => return self.unreadable(cursor, located, printed),
        };
        if !targets.is_empty() {
            self.doubt_calls_in_target(Cursor::new(cursor.since(start)).until(|next| next.assignment().is_some()))?;
        }
        self.lone_expression = targets.is_empty().then(|| value.ungrouped().position.clone());
        let tokens = cursor.since(start);
        // A print has a value even if it calls an unknown function, as in `print(grow(n), n)`.
        if tokens.iter().filter_map(Token::name).any(is_print) {
            self.doubt_handed(tokens, Timing::Ahead);
        }
        let mut value = self.operand(&value);
        self.doubt_arguments(tokens);
        // What is not known may hold any list that it was made of, as in `first if wide else second`.
        if self.dialect.is_python() && !targets.is_empty() && matches!(value.item, Item::Refused(_)) {
            self.doubt_handed(tokens, Timing::Now);
        }
        for (target, operator) in targets.iter().rev() {
            if let Some(operator) = operator.strip_suffix('=').filter(|operator| !operator.is_empty()) {
                let old = self.operand(target);
                value.item = self.operate(operator, &old, &value, &(target.position.start..value.position.end)).into();
                if self.has_list {
                    self.doubt_list(&target.position);
                }
            }
            value = self.assign(target, value);
        }
        if let Some([name]) = printed {
            self.scopes.declare(name.name().unwrap_or_default(), value.item.clone());
        }
        self.conclude(value);
        Ok(())
    }

    /// Passes over the statement at `cursor`, which has the mistake `located`. That becomes its value, and the value of
    /// all that it could change. Only an assignment or a call can be passed over.
    fn unreadable(
        &mut self,
        cursor: &mut Cursor<'t, 'a>,
        located: LocatedError,
        printed: Option<&[Token<'a>]>,
    ) -> Read<()> {
        let tokens = cursor.rest_of_statement(!self.dialect.is_cpp());
        let callee = tokens.iter().take_while(|token| token.name().is_some() || token.is('.') || token.is(':')).count();
        let is_call = callee > 0 && tokens.get(callee).is_some_and(|next| next.is('(') || next.is('<'));
        if located.error.kind() == ErrorKind::Limit
            || !(is_call || has_assignment(tokens, self.dialect) || printed.is_some())
        {
            return Err(located.into());
        }
        let refused = Operand { position: located.position.clone(), item: Item::Refused(located.clone().into()) };
        if let Some([name]) = printed {
            self.scopes.declare(name.name().unwrap_or_default(), refused.item.clone());
        }
        self.doubt(tokens, &located.into())?;
        self.conclude(refused);
        Ok(())
    }

    /// The binding of a variable to `value`, converted to the type that it was declared with.
    pub(super) fn binding(&mut self, value: &Operand<'a>, declared: Option<Element<'a>>) -> Binding<'a> {
        let item = declared.map_or_else(|| value.item.clone(), |declared| self.cast(declared, value).into());
        let is_mutable = match &item {
            Item::Value(Expr { form: Form::Tuple(_), .. }) if self.dialect.is_python() => self.has_list,
            Item::Value(_) if self.dialect.is_python() => false,
            Item::Value(_) if declared.is_some() => true,
            Item::Value(expr) => has_run_time(expr),
            _ => false,
        };
        Binding { item, is_mutable, is_exposed: false, is_constant: false, declared }
    }

    /// Gives `value` to `target`. Returns the value of the assignment.
    pub(super) fn assign(&mut self, target: &Syntax<'a>, value: Operand<'a>) -> Operand<'a> {
        let position = &target.position;
        let target = target.ungrouped();
        let item = match (&target.node, target.path()) {
            (Node::Keep, _) => value.item,
            (_, Some(path)) => {
                let binding = match self.assigned_type(&path, &value) {
                    Ok(declared) => self.binding(&value, declared),
                    Err(refusal) => Item::Refused(refusal).into(),
                };
                let item = binding.item.clone();
                self.set(&path, binding, position);
                item
            }
            (Node::List(Brackets::Round | Brackets::Square, targets), _) if self.dialect.is_python() => {
                for (target, part) in targets.iter().zip(self.unpacked(&value, targets.len())) {
                    self.assign(target, part);
                }
                value.item
            }
            _ => self.store(target),
        };
        Operand { item, position: value.position }
    }

    /// The `count` items of the tuple `value`, or as many copies of its refusal.
    pub(super) fn unpacked(&mut self, value: &Operand<'a>, count: usize) -> Vec<Operand<'a>> {
        let item = match (&value.item, value.expr().and_then(|tuple| self.items(&tuple))) {
            (_, Ok(items)) if items.len() == count => return items.into_iter().map(Operand::of).collect(),
            (_, Ok(items)) => {
                Item::Refused(refusal!(&value.position, "{count} names cannot take {} items", items.len()))
            }
            (Item::Unknown(_), _) => value.item.clone(),
            (_, Err(refusal)) => Item::Refused(refusal),
        };
        alloc::vec![Operand { item, position: value.position.clone() }; count]
    }

    /// Passes over a branch or a loop, `tokens`, that is not followed for the reason `refusal`.
    pub(super) fn skip(&mut self, tokens: &'t [Token<'a>], refusal: Refusal, position: Range<usize>) -> Read<Flow> {
        self.doubt(tokens, &refusal)?;
        let by_lines = self.dialect.is_python();
        let returns_value = (0..tokens.len()).filter(|at| tokens[*at].is_among("return")).any(|at| {
            let mut after = Cursor::new(&tokens[at + 1..]);
            // Three tokens are enough to tell a status from a value.
            after.rest = &after.rest[..after.rest.len().min(3)];
            !(by_lines && after.at_line_start() || self.is_status(after.rest_of_statement(by_lines)))
        });
        if tokens.iter().any(|token| token.is_among("return")) {
            self.early_exit.get_or_insert(refusal.clone());
        }
        self.conclude(Operand { item: Item::Refused(refusal), position });
        Ok(if returns_value { Flow::Returned { has_value: true } } else { Flow::Next })
    }

    /// Passes over the branches `tokens`, whose condition at `position` is not known.
    pub(super) fn skip_branches(&mut self, tokens: &'t [Token<'a>], position: Range<usize>) -> Read<Flow> {
        self.skip(tokens, unknown_condition(&position), position)
    }

    /// Reads a branch that only prints, whose condition at `position` is not known. What it prints may call one of the
    /// text's functions, and it is not known whether the changes of that happen.
    pub(super) fn printing_branch(&mut self, body: &'t [Token<'a>], position: &Range<usize>) -> Read<Flow> {
        self.spend(body.len(), position)?;
        let flow = self.deeper(position, |reader| reader.block(body))?;
        self.doubt(body, &unknown_condition(position)).map(|()| flow)
    }

    /// Whether a branch that has no alternative does nothing but print, as `if (thread0()) print(tile);` does.
    pub(super) fn only_prints(&self, body: &[Token]) -> bool {
        let leaves = body.iter().any(|token| token.is_among("return"));
        body.iter().filter_map(Token::name).any(is_print) && !leaves && !has_assignment(body, self.dialect)
    }
}

impl<'a> Parser<'_, '_, 'a> {
    /// The one expression that all the tokens spell.
    pub(super) fn whole(&mut self) -> Parsed<Syntax<'a>> {
        let syntax = self.exprs()?;
        if self.cursor.rest.is_empty() { Ok(syntax) } else { Err(self.cursor.expected("the end of the expression")) }
    }

    /// An assignment, a step such as `++n`, or an expression, up to the end of its statement. With `in_program`, the
    /// end of a line is one.
    fn assignment(&mut self, in_program: bool) -> Parsed<Assignment<'a>> {
        let mut step = self.step();
        let mut value = self.exprs()?;
        let mut targets = Vec::new();
        if !self.cursor.at_line_start() {
            step = step.or_else(|| self.step());
        }
        if let Some((operator, position)) = step {
            targets.push((core::mem::replace(&mut value, Syntax::new(Node::Integer(1), position)), operator));
        }
        while let Some(operator) =
            self.cursor.assignment().filter(|_| targets.iter().all(|(_, earlier)| *earlier == "="))
        {
            self.cursor.take(operator.len());
            targets.push((core::mem::replace(&mut value, self.exprs()?), operator));
        }
        if matches!(value.node, Node::Layout(_) | Node::Chain(_)) {
            skip_table(&mut self.cursor);
        }
        // As in `m = 4, n = 6;`.
        let has_more = !targets.is_empty() && self.cursor.rest.get(2).is_some_and(|token| token.is('='));
        let ends_line = (in_program || !targets.is_empty()) && self.cursor.at_line_start();
        if ends_line || self.cursor.rest.is_empty() || self.cursor.at(";") || has_more && self.cursor.eat(",") {
            Ok(Assignment { targets, value })
        } else {
            Err(self.cursor.expected("the end of the expression"))
        }
    }

    /// Takes C++'s `++` or `--`, and returns the assignment that it stands for.
    fn step(&mut self) -> Option<(&'static str, Range<usize>)> {
        let position = self.cursor.position();
        let steps = [("++", "+="), ("--", "-=")].into_iter().filter(|_| !self.reader.dialect.is_python());
        steps.into_iter().find(|(step, _)| self.cursor.eat(step)).map(|(_, operator)| (operator, position))
    }
}
