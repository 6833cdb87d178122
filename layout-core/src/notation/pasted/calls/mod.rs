//! Names, members and calls: whose they are, and for CuTe's, what the plain notation writes for them.
//!
//! A call of one of CuTe's names is offered to each of these in turn. The first three see operands of any kind, and the
//! others only what the notation can write.
//!
//! | File | Has |
//! |---|---|
//! | `types.rs` | Constants, element types, casts, and C++'s functions of types |
//! | `pointers.rs` | What makes or changes a pointer, and `make_tensor` |
//! | `operations.rs` | Python's instructions, and what makes atoms of them |
//! | `tuples.rs` | The functions of integers and of tuples |
//! | `threads.rs` | The functions of tilings, and fragments |
//! | `tma.rs` | The functions of TMA |
//! | `algebra.rs` | The overloads of the algebra |
//!
//! For Python, `dsl.rs` then restates the results that differ in CuTe's DSL.

mod algebra;
mod dsl;
mod keywords;
mod members;
mod operations;
mod pointers;
mod threads;
mod tma;
mod tuples;
mod types;
mod unknown;

use alloc::vec::Vec;
use core::ops::Range;

pub(super) use members::is_member;
pub(super) use types::element as element_named;

use super::definitions::Given;
use super::item::{Item, Operand, Read, Refusal, Usage, refuse};
use super::reader::{Reader, STEPS_OF_A_NAME, comma_operator};
use super::reflection::REFLECTION;
use super::run_time::{has_run_time, make_static};
use super::skipped::is_print;
use super::syntax::{Brackets, Node, Syntax};
use super::{integer, literal, located, template};
use crate::dynamic::datum::Datum;
use crate::notation::functions::known_names;
use crate::notation::names::{is_among, is_keyword};
use crate::notation::{ANY_THREAD, Expr, Form, atoms};

/// The namespaces and modules that CuTe's names come from.
const MODULES: &str = "cute cutlass pycute cute_layouts std thrust platform detail layout_types layout_core GMMA UMMA SM90 SM100 SM120 \
    nvgpu warp warpgroup tcgen05 cpasync arch core utils math";
/// The enumerations, whose members are kept as their names.
const ENUMERATIONS: &str =
    "AddressSpace Major ScaleIn OperandSource OperandMajorMode CtaGroup SmemLayoutAtomKind LoadCacheMode";
/// The calls that change the elements of tensors, and those that have no value and change nothing that is read.
const STORES: &str =
    "copy copy_if copy_aligned cooperative_copy autovec_copy basic_copy gemm cooperative_gemm axpby fill clear";
const EFFECTS: &str = "__syncthreads __syncwarp sync_threads barrier cp_async_fence cp_async_wait cp_async_commit_group \
    cp_async_wait_group cudaDeviceSynchronize initialize_cuda_context";

/// One item between the brackets of a call.
#[derive(Clone)]
pub(super) struct Argument<'a> {
    pub(super) keyword: Option<(&'a str, Range<usize>)>,
    pub(super) operand: Operand<'a>,
}

impl<'a> From<Operand<'a>> for Argument<'a> {
    fn from(operand: Operand<'a>) -> Self {
        Self { keyword: None, operand }
    }
}

impl<'a> Argument<'a> {
    pub(super) fn positional(self) -> Read<Operand<'a>> {
        match self.keyword {
            Some((keyword, position)) => refuse!(&position, "the keyword `{keyword:.40}` cannot stand here"),
            None => Ok(self.operand),
        }
    }
}

/// A use of one of CuTe's names, with operands that are each a `T`.
#[derive(Clone)]
struct Call<'a, T> {
    name: &'a str,
    name_position: Range<usize>,
    position: Range<usize>,
    /// What stands in angle brackets.
    constants: Vec<T>,
    /// What stands in round brackets or braces, if there are any.
    arguments: Option<Vec<T>>,
}

impl<'a, T> Call<'a, T> {
    fn parts(&self) -> (&'a str, &[T], &[T]) {
        (self.name, &self.constants, self.arguments.as_deref().unwrap_or_default())
    }
}

impl<'a> Call<'a, Expr<'a>> {
    /// The call of the notation's function `name` that stands for this one.
    fn renamed(&self, name: &'a str, constants: &[Expr<'a>], arguments: &[Expr<'a>]) -> Expr<'a> {
        let mut constants = Vec::from(constants);
        for constant in &mut constants {
            make_static(constant);
        }
        let arguments = Some(arguments.into()).filter(|arguments: &Vec<_>| !arguments.is_empty());
        located(Form::Named { name, name_position: self.name_position.clone(), constants, arguments }, &self.position)
    }
}

/// What a name or a member is.
enum Target<'a> {
    Item(Item<'a>),
    /// One of CuTe's names, if it is any. `is_qualified` if a namespace stands before it.
    Cutes {
        is_qualified: bool,
    },
    MemberOf(Operand<'a>),
}

pub(super) fn is_module(name: &str) -> bool {
    is_among(name, MODULES) || is_among(name, ENUMERATIONS)
}

/// Every name that can be called or given a template's arguments, apart from those of types and atoms.
fn functions() -> impl Iterator<Item = &'static str> {
    let lists = [
        types::NAMES,
        pointers::NAMES,
        operations::NAMES,
        tuples::TYPES,
        tuples::MAKERS,
        tuples::NAMES,
        threads::NAMES,
        tma::NAMES,
        algebra::NAMES,
        STORES,
        EFFECTS,
    ];
    lists
        .into_iter()
        .flat_map(str::split_whitespace)
        .chain(algebra::SYNONYMS.map(|(other, _)| other))
        .chain(known_names())
}

pub(super) fn is_function(name: &str) -> bool {
    functions().any(|known| known == name) || is_keyword(name) || types::element(name).is_some()
}

impl<'a> Reader<'_, 'a> {
    /// What a name or a member stands for, with any brackets after it.
    pub(super) fn named(&mut self, syntax: &Syntax<'a>) -> Read<Item<'a>> {
        let position = &syntax.position;
        self.spend(STEPS_OF_A_NAME, position)?;
        let (callee, brackets, arguments) = match &syntax.node {
            Node::Applied(subject, Brackets::Square, items) => return self.indexed(subject, items, position),
            Node::Applied(callee, brackets @ (Brackets::Round | Brackets::Braces), items) => {
                (&**callee, *brackets, Some(&items[..]))
            }
            _ => (syntax, Brackets::Round, None),
        };
        let (head, constants) = match &callee.node {
            Node::Applied(head, Brackets::Angle, items) => (&**head, &items[..]),
            _ => (callee, &[][..]),
        };
        let name = head.name().unwrap_or_default();
        let name_position =
            if let Node::Member { name_position, .. } = &head.node { name_position } else { &head.position };
        let mut target = self.target(head, !constants.is_empty() || arguments.is_some());

        let is_tuple_maker = is_among(name, tuples::MAKERS) || is_among(name, tuples::TYPES);
        let is_comma = |item: &&Syntax| matches!(&item.node, Node::List(Brackets::Round, parts) if parts.len() > 1);
        if let Some(list) = constants.iter().chain(arguments.unwrap_or_default()).find(is_comma)
            && is_tuple_maker
            && self.dialect.is_cpp()
        {
            return Err(comma_operator(&list.position));
        }
        let constants = self.arguments(constants)?;
        let arguments = arguments.map(|items| self.arguments(items)).transpose()?;
        if let Target::Item(item) = &target
            && self.means_function(item, name, &constants, arguments.as_deref())
        {
            target = Target::Cutes { is_qualified: false };
        }
        let call =
            Call { name, name_position: name_position.clone(), position: position.clone(), constants, arguments };
        match target {
            Target::Item(item) => self.applied(Operand { item, position: head.position.clone() }, call, brackets),
            Target::MemberOf(owner) => self.member(owner, head.path(), call),
            Target::Cutes { is_qualified } => {
                let is_alone = call.constants.is_empty() && call.arguments.is_none();
                if let Some(part) = atoms::part_named(name) {
                    let part = Operand::of(literal(part.datum, position));
                    return self.applied(part, call, brackets);
                }
                if is_alone && !is_qualified && !types::is_constant(name) {
                    return Ok(Item::Unknown(Refusal::unknown(name, name_position, Usage::Variable)));
                }
                match self.star_import.as_ref().or(self.reflection.as_ref()) {
                    Some(refusal) if !is_qualified && !is_alone && !is_print(name) => Err(refusal.clone()),
                    _ => self.function(call),
                }
            }
        }
    }

    fn target(&mut self, head: &Syntax<'a>, has_operands: bool) -> Target<'a> {
        let path = head.path();
        if let Some(refusal) = path.as_deref().and_then(|path| self.scopes.unknown_base_before(path)) {
            return Target::Item(Item::Refused(refusal));
        }
        if let Node::Name(name) = head.node
            && is_among(name, REFLECTION)
        {
            self.reflect(name, &head.position);
        }
        if let Some(binding) = path.as_deref().and_then(|path| self.scopes.get(path)) {
            if let Some(refusal) = self.reflection.as_ref().filter(|_| !matches!(binding.item, Item::Module(_))) {
                return Target::Item(Item::Refused(refusal.clone()));
            }
            self.has_list |= binding.is_mutable && self.dialect.is_python();
            return Target::Item(binding.item.clone());
        }
        let (owner, name) = match &head.node {
            _ if path.as_deref() == Some(ANY_THREAD) => {
                return Target::Item(Item::Value(template(ANY_THREAD, [], &head.position)));
            }
            Node::Name(name @ ("cute" | "cutlass")) if !has_operands => return Target::Item(Item::Module(name)),
            Node::Name(_) => return Target::Cutes { is_qualified: false },
            Node::Member { owner, name, .. } => (owner.ungrouped(), *name),
            _ => return Target::Item(self.operand(head.ungrouped()).item),
        };
        let is_static_member =
            self.text.get(owner.position.end..head.position.end).is_some_and(|member| member.contains("::"));
        let owner = match owner.node {
            Node::Name(module) if is_module(module) && self.scopes.get(module).is_none() => {
                Operand { item: Item::Module(module), position: owner.position.clone() }
            }
            _ => self.operand(owner),
        };
        match owner.item {
            Item::Module(_) if is_module(name) && !has_operands => Target::Item(Item::Module(name)),
            Item::Module(module) if is_among(module, ENUMERATIONS) => Target::Item(Item::Choice(name)),
            Item::Module(_) => Target::Cutes { is_qualified: true },
            Item::Scope(scope) => match self.scopes.member(scope, name) {
                Some(binding) => {
                    self.has_list |= binding.is_mutable && self.dialect.is_python();
                    Target::Item(binding.item.clone())
                }
                None => Target::Item(Item::Unknown(Refusal::unknown(
                    path.unwrap_or(name.into()),
                    &head.position,
                    Usage::Variable,
                ))),
            },
            // The members of a struct are often pasted without it.
            Item::Unknown(ref unknown) if is_static_member && self.scopes.get(name).is_some() => {
                Target::Item(self.borrowed(name, unknown))
            }
            _ => Target::MemberOf(owner),
        }
    }

    /// The text's own `name`, for the member of the `unknown` struct. It can stand for that of only one struct.
    fn borrowed(&mut self, name: &'a str, unknown: &Refusal) -> Item<'a> {
        let owner = unknown.unknown_name().unwrap_or_default();
        match self.scopes.get(name) {
            Some(own) if self.borrowers.entry(name).or_insert_with(|| owner.into()) == owner => own.item.clone(),
            _ => Item::Refused(unknown.clone()),
        }
    }

    /// Whether CuTe's function `name` is meant, though the text has given that name to `item`, as in `shape(layout)`.
    fn means_function(
        &mut self,
        item: &Item<'a>,
        name: &str,
        constants: &[Argument<'a>],
        arguments: Option<&[Argument<'a>]>,
    ) -> bool {
        let is_called = !constants.is_empty() || arguments.is_some_and(|arguments| !arguments.is_empty());
        if !is_called
            || matches!(item, Item::Definition(_) | Item::Element(_) | Item::Refused(_)) && constants.is_empty()
            || !is_function(name)
        {
            return false;
        }
        let mut is_callable = |item: &Item| match item {
            Item::Value(expr) => !matches!(self.sample(expr), Some(Datum::Integer(_) | Datum::Tuple(_) | Datum::Keep)),
            _ => false,
        };
        let has_coordinate = !arguments.unwrap_or_default().iter().any(|argument| is_callable(&argument.operand.item));
        let is_applied = constants.is_empty() && is_callable(item) && has_coordinate;
        !(is_applied || matches!(item, Item::Definition(_)))
    }

    /// `subject<constants>(arguments)`, where the subject is not one of CuTe's names.
    fn applied(&mut self, subject: Operand<'a>, call: Call<'a, Argument<'a>>, brackets: Brackets) -> Read<Item<'a>> {
        let position = &call.position.clone();
        if let Item::Definition(index) = subject.item
            && (call.arguments.is_some() || !call.constants.is_empty())
        {
            let is_function = self.definitions[index].parameters.is_some();
            let (arguments, later) =
                if is_function { (call.arguments, None) } else { (Some(Vec::new()), call.arguments) };
            let Some(arguments) = arguments else { return Err(subject.is_not("the function's arguments")) };
            let given = Given { caller: self.scopes.current, constants: call.constants, arguments };
            let item = self.run(index, Some(given), position)?;
            return self.applied(
                Operand { item, ..subject },
                Call { constants: Vec::new(), arguments: later, ..call },
                brackets,
            );
        }
        let arguments = match (call.arguments, &subject.item) {
            (_, Item::Unknown(refusal)) if !call.constants.is_empty() => return Err(refusal.clone()),
            _ if !call.constants.is_empty() => return Err(subject.is_not("a template")),
            (Some(arguments), _) => arguments.into_iter().map(Argument::positional).collect::<Read<Vec<_>>>()?,
            (None, _) => return Ok(subject.item),
        };
        match (&subject.item, &arguments[..]) {
            (Item::Value(made), []) if has_run_time(made) => {
                refuse!(
                    position,
                    "this type has run-time integers, which are 0 in a new value\nhelp: use the variable itself"
                )
            }
            (Item::Scope(_), []) if !self.dialect.is_python() => Ok(subject.item),
            (Item::Value(_) | Item::Pointer(_), []) => Ok(subject.item),
            (Item::Value(function), _) if brackets == Brackets::Round => {
                self.apply(function, &arguments, position).map(Item::Value)
            }
            (Item::Element(element), []) => self.cast(*element, &Operand::of(integer(0, position))),
            (Item::Element(element), [value]) => self.cast(*element, value),
            (Item::PointerType(bits), [pointer]) => Ok(pointer.pointer()?.recast(*bits, position)?.into()),
            (Item::Unknown(_) | Item::Refused(_), _) => Err(subject.is_not("a function")),
            _ => refuse!(
                position,
                "a value that is made from these operands is not followed\nhelp: call a function such as make_layout"
            ),
        }
    }

    /// `name<constants>(arguments)`, where the name is CuTe's or unknown.
    fn function(&mut self, mut call: Call<'a, Argument<'a>>) -> Read<Item<'a>> {
        let name = call.name;
        if is_among(name, STORES) {
            self.first_store.get_or_insert(call.position.clone());
        }
        if is_among(name, STORES) || is_among(name, EFFECTS) {
            return Ok(Item::Nothing);
        }
        if let Some(arguments) = call.arguments.as_ref().filter(|_| is_print(name)) {
            let mut values =
                arguments.iter().filter(|it| it.keyword.is_none() && !matches!(it.operand.item, Item::Nothing));
            // What follows the first operand of `print_layout` or `print_latex` only says how to draw it.
            let printed = if name.starts_with("print_") { values.next() } else { values.next_back() };
            return Ok(printed.map_or(Item::Nothing, |printed| printed.operand.item.clone()));
        }
        if !is_function(name) && !types::is_constant(name) {
            return Err(Refusal::unknown(name, &call.name_position, Usage::Function));
        }
        let constants =
            core::mem::take(&mut call.constants).into_iter().map(Argument::positional).collect::<Read<_>>()?;
        let arguments = call.arguments.take().map(|arguments| keywords::in_order(name, arguments)).transpose()?;
        self.call(Call { name, name_position: call.name_position, position: call.position, constants, arguments })
    }

    /// A call of one of CuTe's names, with its operands in order.
    fn call(&mut self, mut call: Call<'a, Operand<'a>>) -> Read<Item<'a>> {
        if is_among(call.name, dsl::TAKERS_OF_WIDTHS) {
            for operand in call.arguments.iter_mut().flatten() {
                if let Item::Element(element) = &mut operand.item {
                    element.bits = self.width_of(*element);
                }
            }
        }
        for stage in [Self::type_function, Self::pointer_function, Self::operation] {
            if let Some(item) = stage(self, &call)? {
                return Ok(item);
            }
        }
        let call = threads::in_notation(call)?;
        let may_differ = self.dialect.is_python() && !self.dialect.has_notation && is_among(call.name, dsl::NAMES);
        if !may_differ {
            return self.plain_call(call).map(Item::Value);
        }
        let result = self.plain_call(call.clone())?;
        self.as_in_dsl(&call, result).map(Item::Value)
    }

    /// The same, for operands that the notation can write.
    fn plain_call(&mut self, mut call: Call<'a, Expr<'a>>) -> Read<Expr<'a>> {
        algebra::respell(&mut call, self.dialect);
        self.modes_as_constants(&mut call)?;
        for stage in [Self::tuple_function, Self::thread_function, Self::tma_function, Self::overload] {
            if let Some(expr) = stage(self, &call)? {
                return Ok(expr);
            }
        }
        let (name, constants, arguments) = call.parts();
        if !(is_keyword(name) || name == "Swizzle" || known_names().any(|known| known == name)) {
            return refuse!(&call.position, "wrong operands for `{name}`");
        }
        Ok(call.renamed(name, constants, arguments))
    }

    /// The plain form of `name<constants>(arguments)`, standing for the text at `position`.
    fn plain(
        &mut self,
        name: &'a str,
        constants: &[Expr<'a>],
        arguments: &[Expr<'a>],
        position: &Range<usize>,
    ) -> Read<Expr<'a>> {
        let (constants, arguments) = (constants.into(), Some(arguments.into()));
        self.plain_call(Call {
            name,
            name_position: position.clone(),
            position: position.clone(),
            constants,
            arguments,
        })
    }
}
