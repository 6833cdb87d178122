//! The text's own functions and templates.
//!
//! A body is read when it is called. So that a pasted function gives a result, the last one is also read if no statement
//! with a value follows it.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::mem::replace;
use core::ops::Range;

use super::aliases::Reach;
use super::calls::Argument;
use super::item::{Item, Operand, Read, Refusal, Usage, refusal, refuse};
use super::reader::{Reader, STEPS_OF_A_NAME};
use super::scopes::ScopeId;
use super::statements::Flow;
use super::tokens::Token;

#[derive(Clone)]
pub(super) struct Parameter<'t, 'a> {
    pub(super) name: Option<&'a str>,
    pub(super) position: Range<usize>,
    /// In C++, its type.
    pub(super) declared: &'t [Token<'a>],
    pub(super) default: &'t [Token<'a>],
    /// Python evaluates the default where the function is defined.
    pub(super) default_value: Option<Operand<'a>>,
    /// Whether a call of the template gives it a value through its arguments' types, and not its default.
    pub(super) is_deduced: bool,
}

#[derive(Clone)]
pub(super) struct Definition<'t, 'a> {
    pub(super) name: &'a str,
    pub(super) position: Range<usize>,
    /// The scope whose names its body sees.
    pub(super) scope: ScopeId,
    /// Its parameters in angle brackets.
    pub(super) constants: Vec<Parameter<'t, 'a>>,
    /// Those in round brackets. Without them it is a template of a type or a variable, and `body` declares `name`.
    pub(super) parameters: Option<Vec<Parameter<'t, 'a>>>,
    /// In C++, the type of what it returns.
    pub(super) returns: &'t [Token<'a>],
    pub(super) body: &'t [Token<'a>],
    /// `define` works this out.
    pub(super) reach: Reach,
}

/// Whether the C++ type `declared` is a reference through which a value can be changed.
pub(super) fn is_mutable_reference(declared: &[Token]) -> bool {
    // In `float const*& p`, the `const` is that of the elements.
    let marks = || declared.iter().rev().take_while(|token| !token.is('*'));
    marks().any(|token| token.is('&')) && !marks().any(|token| token.is_among("const"))
}

impl Definition<'_, '_> {
    /// What it could change of the variables that it is given.
    fn find_reach(&self) -> Reach {
        match self.parameters.iter().flatten().any(|parameter| is_mutable_reference(parameter.declared)) {
            false => Reach::Nothing,
            true if self.body.iter().any(|token| token.is_among("data swap")) => Reach::Tensors,
            true => Reach::Pointers,
        }
    }

    /// Whether the types of a call's arguments could give the template's parameter `name` its value.
    fn deduces(&self, name: &str) -> bool {
        self.parameters
            .iter()
            .flatten()
            .flat_map(|parameter| parameter.declared)
            .any(|token| token.name() == Some(name))
    }
}

/// What a call gives a definition.
pub(super) struct Given<'a> {
    /// The scope that the call stands in.
    pub(super) caller: ScopeId,
    pub(super) constants: Vec<Argument<'a>>,
    pub(super) arguments: Vec<Argument<'a>>,
}

impl<'t, 'a> Reader<'t, 'a> {
    pub(super) fn define(&mut self, mut definition: Definition<'t, 'a>) -> Read<()> {
        let (name, position) = (definition.name, definition.position.clone());
        definition.reach = definition.find_reach();
        for index in 0..definition.constants.len() {
            self.spend(definition.parameters.iter().flatten().map(|it| it.declared.len()).sum(), &position)?;
            definition.constants[index].is_deduced =
                definition.constants[index].name.is_some_and(|name| definition.deduces(name));
        }
        if is_mutable_reference(definition.returns) {
            self.doubt_returned(definition.body);
        }
        // A constructor, a destructor or an operator runs without a call that names it.
        let has_no_type = definition.returns.iter().all(|token| token.is('~')) && definition.parameters.is_some();
        if self.dialect.is_cpp() && (name == "operator" || self.in_class && has_no_type) {
            let refusal =
                refusal!(&position, "what `{name:.40}` changes is not followed\nhelp: leave out this function");
            self.doubt_later(definition.body, &refusal)?;
        }
        let is_namesake = |other: &&Definition| other.name == name && other.scope == definition.scope;
        let earlier =
            self.definitions.iter().rfind(is_namesake).filter(|_| !self.dialect.is_python()).map(|other| other.body);
        let item = if let Some(earlier) = earlier {
            let refusal = refusal!(
                &position,
                "overloads and specialisations of `{name:.40}` are not followed\nhelp: paste only the one that applies"
            );
            [earlier, definition.body].into_iter().try_for_each(|body| self.doubt_later(body, &refusal))?;
            Item::Refused(refusal)
        } else {
            self.decorator.take().map_or(Item::Definition(self.definitions.len()), Item::Refused)
        };
        self.scopes.declare(name, item);
        self.uncalled = Some(self.definitions.len());
        self.definitions.push(definition);
        Ok(())
    }

    /// The result of the statements that have been read.
    pub(super) fn take_result(&mut self) -> Option<Operand<'a>> {
        if let Some(index) = self.uncalled.take() {
            let position = self.definitions[index].position.clone();
            let item = self.run(index, None, &position).into();
            self.conclude(Operand { item, position });
        }
        self.result.take()
    }

    /// Reads the body of a definition. `given` is `None` if nothing calls it.
    pub(super) fn run(&mut self, index: usize, given: Option<Given<'a>>, position: &Range<usize>) -> Read<Item<'a>> {
        let definition = self.definitions[index].clone();
        self.spend(
            STEPS_OF_A_NAME * definition.body.len()
                + definition.constants.len()
                + definition.parameters.as_ref().map_or(0, Vec::len),
            position,
        )?;
        let inner = self.scopes.open(definition.scope);
        let scope = replace(&mut self.scopes.current, inner);
        let result = self.result.take();
        let uncalled = self.uncalled.take();
        let returns_status = replace(&mut self.returns_status, given.is_none() || definition.name == "main");
        let in_class = replace(&mut self.in_class, false);
        let early_exit = self.early_exit.take();
        let lone_expression = self.lone_expression.clone();
        let has_list = self.has_list;

        let item = self.deeper(position, |reader| reader.run_here(&definition, given, position));

        self.has_list |= has_list;
        self.lone_expression = lone_expression;
        self.early_exit = early_exit;
        self.in_class = in_class;
        self.returns_status = returns_status;
        self.uncalled = uncalled;
        self.result = result;
        self.scopes.current = scope;
        item
    }

    /// `run`, in the scope that has been opened for it.
    fn run_here(
        &mut self,
        definition: &Definition<'t, 'a>,
        given: Option<Given<'a>>,
        position: &Range<usize>,
    ) -> Read<Item<'a>> {
        let is_called = given.is_some();
        // Where nothing uses the value of a call, it stands for what the function computed or printed last.
        let needs_return = is_called && self.dialect.is_python() && self.lone_expression.as_ref() != Some(position);
        if definition.parameters.is_none() {
            self.scopes.mark_template();
        }
        let caller = given.as_ref().map_or(definition.scope, |given| given.caller);
        let (constants, arguments) = given.map(|given| (given.constants, given.arguments)).unzip();
        let read = self
            .bind(&definition.constants, constants, caller, position)
            .and_then(|()| self.bind(definition.parameters.as_deref().unwrap_or_default(), arguments, caller, position))
            .and_then(|()| self.block(definition.body));
        let flow = read.or_else(|refusal| self.doubt(definition.body, &refusal).and(Err(refusal)))?;
        if let Some(refusal) = self.early_exit.take().filter(|_| is_called) {
            self.doubt(definition.body, &refusal)?;
            if needs_return {
                return Err(refusal);
            }
        }
        if needs_return && !matches!(flow, Flow::Returned { has_value: true }) {
            return refuse!(
                position,
                "`{:.40}` returns no value\nhelp: end it with `return` and its result",
                definition.name
            );
        }
        if is_called && definition.parameters.is_none() {
            let declared = self.scopes.member(self.scopes.current, definition.name).map(|binding| binding.item.clone());
            return declared
                .ok_or_else(|| refusal!(position, "this template is not followed\nhelp: write what it gives"));
        }
        let Some(result) = self.take_result() else { return Ok(Item::Nothing) };
        match self.declared_element(definition.returns).filter(|_| !self.returns_status) {
            Some(element) => self.cast(element, &result),
            None => Ok(result.item),
        }
    }

    /// Gives each parameter its argument, or else its default.
    ///
    /// Without a call, a parameter first takes the value that the text gave its name earlier.
    fn bind(
        &mut self,
        parameters: &[Parameter<'t, 'a>],
        arguments: Option<Vec<Argument<'a>>>,
        caller: ScopeId,
        position: &Range<usize>,
    ) -> Read<()> {
        let mut given = alloc::vec![None; parameters.len()];
        for (index, Argument { keyword, operand }) in arguments.iter().flatten().enumerate() {
            let named =
                |(keyword, _): &(&str, _)| parameters.iter().position(|parameter| parameter.name == Some(keyword));
            match keyword.as_ref().map_or(Some(index), named).and_then(|index| given.get_mut(index)) {
                Some(slot @ None) => *slot = Some(operand.clone()),
                _ => return refuse!(&operand.position, "the function has no parameter for this argument"),
            }
        }
        // For each argument as it is spelt, the last reference parameter that took it.
        let mut references = BTreeMap::new();
        for (parameter, operand) in parameters.iter().zip(given) {
            let Some(name) = parameter.name else {
                if arguments.is_some()
                    && parameter.declared.iter().any(|token| token.is('.') || token.is('*') && self.dialect.is_python())
                {
                    return refuse!(position, "a function with any number of arguments is not followed");
                }
                continue;
            };
            let earlier = self.scopes.get(name).filter(|_| arguments.is_none()).map(|binding| binding.item.clone());
            let position = parameter.position.clone();
            let unknown = || Operand {
                item: Item::Unknown(Refusal::unknown(name, &position, Usage::Variable)),
                position: position.clone(),
            };
            let value = match (operand, earlier) {
                (Some(operand), _) => operand,
                (None, Some(item)) => Operand { item, position: position.clone() },
                (None, None) if parameter.is_deduced && arguments.is_some() => unknown(),
                (None, None) if !parameter.default.is_empty() => {
                    parameter.default_value.clone().unwrap_or_else(|| self.whole(parameter.default, &position))
                }
                (None, None) => unknown(),
            };
            self.declare_variable(name, parameter.declared, &value);
            if parameter.declared.iter().any(|token| token.is('&')) {
                let written = self.text.get(value.position.clone()).unwrap_or_default();
                let path = written.trim_matches(['(', ')', ' ']).replace("->", ".");
                let callee = replace(&mut self.scopes.current, caller);
                self.refer_to((callee, name), &path, &value.position);
                // The members of a whole object are followed under the parameter's name, but those of a part are not.
                if path.contains('.') && is_mutable_reference(parameter.declared) {
                    self.expose_referent(&path, &value.position);
                }
                self.scopes.current = callee;
                // Two references may also share what is no variable of the caller's, such as `get<0>(shape)`.
                if let Some(earlier) = references.insert(path.replace(' ', ""), name) {
                    self.refer_to((callee, name), earlier, &value.position);
                    self.refer_to((callee, earlier), name, &value.position);
                }
            }
        }
        Ok(())
    }
}
