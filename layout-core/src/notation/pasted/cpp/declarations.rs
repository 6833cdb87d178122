//! C++'s declarations of variables and parameters.

use alloc::vec::Vec;

use crate::notation::pasted::Storage;
use crate::notation::pasted::cursor::{Cursor, split_at_commas};
use crate::notation::pasted::definitions::Parameter;
use crate::notation::pasted::item::{Element, Item, Operand, Read, Reason, Refusal, Usage, refusal};
use crate::notation::pasted::pointer::Pointer;
use crate::notation::pasted::printed::skip_pointer;
use crate::notation::pasted::reader::Reader;
use crate::notation::pasted::skipped::Timing;
use crate::notation::pasted::syntax::{Brackets, Node, Syntax};
use crate::notation::pasted::tokens::{Kind, Token};

/// The words that may stand round a type.
const SPECIFIERS: &str = "const constexpr consteval static inline extern volatile typename register friend explicit mutable \
    __shared__ __device__ __host__ __global__ __constant__ __forceinline__ __restrict__ __grid_constant__ \
    CUTE_HOST_DEVICE CUTE_DEVICE CUTE_HOST CUTE_HOST_RTC CUTE_INLINE_CONSTANT CUTE_UNROLL CUTE_NO_UNROLL CUTLASS_DEVICE \
    CUTLASS_HOST_DEVICE CUTLASS_GLOBAL CUTLASS_GRID_CONSTANT CUTLASS_PRAGMA_UNROLL CUTLASS_PRAGMA_NO_UNROLL";
/// Those that have an operand.
pub(super) const ATTRIBUTES: &str = "alignas __align__ __launch_bounds__ __attribute__ __cluster_dims__";
/// The words of which C++ puts several together for one integer type.
const INTEGER_WORDS: &str = "unsigned signed long short int char";
/// The most tokens that the arguments of a declared type may have.
const MAX_TYPE: usize = 4096;

pub(super) fn skip_specifiers(cursor: &mut Cursor) {
    loop {
        // `extern "C"`, or an attribute such as `[[maybe_unused]]`.
        if cursor.eat_word("extern") && matches!(cursor.peek(), Some(Kind::Text(_))) {
            cursor.take(1);
        } else if cursor.at("[[") && cursor.rest.get(2).is_some_and(|word| word.is_among("maybe_unused nodiscard")) {
            cursor.group('[');
        } else if cursor.eat_word(ATTRIBUTES) {
            cursor.group('(');
        } else if !cursor.eat_word(SPECIFIERS) {
            return;
        }
    }
}

/// Takes a type without its specifiers and without any `*`, if one could be next.
fn take_type<'t, 'a>(cursor: &mut Cursor<'t, 'a>) -> Option<&'t [Token<'a>]> {
    cursor.eat_word("struct class");
    let start = *cursor;
    while cursor.eat_word(INTEGER_WORDS) {}
    if !cursor.since(start).is_empty() {
        return Some(cursor.since(start));
    }
    let mut ahead = Cursor::new(&cursor.rest[..cursor.rest.len().min(MAX_TYPE)]);
    let count = ahead.rest.len();
    loop {
        ahead.eat("::");
        ahead.eat_word("template");
        if ahead.eat("_") {
            ahead.take(1);
        } else if ahead.name()? == "decltype" {
            ahead.group('(');
        }
        ahead.group('<');
        if !ahead.at("::") {
            return Some(cursor.take(count - ahead.rest.len()));
        }
    }
}

/// Takes the `*`, `&` and `const` between a type and a name.
fn take_marks<'t, 'a>(cursor: &mut Cursor<'t, 'a>) -> &'t [Token<'a>] {
    let start = *cursor;
    while cursor.eat("*") || cursor.eat("&") || cursor.eat_word(SPECIFIERS) {}
    cursor.since(start)
}

/// `type name = default`, of a function or of a template.
pub(super) fn parameter<'t, 'a>(tokens: &'t [Token<'a>]) -> Parameter<'t, 'a> {
    let mut cursor = Cursor::new(tokens);
    skip_specifiers(&mut cursor);
    let is_of_type = tokens[0].is_among("typename class");
    if !(is_of_type && tokens.get(2).is_none_or(|third| third.is('='))) {
        take_type(&mut cursor);
    } else if tokens[0].is_among("class") {
        cursor.take(1);
    }
    take_marks(&mut cursor);
    let declared = &tokens[..tokens.len() - cursor.rest.len()];
    let position = cursor.position();
    let name = cursor.name();
    cursor.until(|next| next.at("="));
    cursor.take(1);
    Parameter {
        name,
        position,
        declared: if name.is_some() { declared } else { tokens },
        default: cursor.rest,
        default_value: None,
        is_deduced: false,
    }
}

/// The templates that are read as a pointer to their own elements, and that no code can make point elsewhere.
const CONTAINERS: &str = "vector host_vector device_vector universal_vector DeviceAllocation";

/// Whether a variable with these specifiers and marks is itself constant. In `const float* p`, only the elements are.
fn is_constant<'t, 'a: 't>(declared: impl IntoIterator<Item = &'t Token<'a>>) -> bool {
    let mut is_constexpr = false;
    let mut is_const = false;
    for token in declared {
        is_constexpr |= token.is_among("constexpr");
        is_const = token.is_among("const") || is_const && !token.is('*');
    }
    is_constexpr || is_const
}

/// The one name of the integer type that `words` spell together.
fn integer_type(words: &[Token]) -> &'static str {
    let has = |word| words.iter().any(|token| token.is_among(word));
    let names = match () {
        () if has("char") => ["int8_t", "uint8_t"],
        () if has("short") => ["int16_t", "uint16_t"],
        () if has("long") => ["int64_t", "uint64_t"],
        () => ["int", "uint32_t"],
    };
    names[usize::from(has("unsigned"))]
}

/// Takes the words of an integer type such as `unsigned int`, if they are next, and returns its one name.
pub(in crate::notation::pasted) fn take_integer_type(cursor: &mut Cursor) -> Option<&'static str> {
    let count = cursor.rest.iter().take_while(|token| token.is_among(INTEGER_WORDS)).count();
    (count > 0).then(|| integer_type(cursor.take(count)))
}

impl<'t, 'a> Reader<'t, 'a> {
    /// The type that `declared` starts with, if it is one of elements or of integers.
    pub(in crate::notation::pasted) fn declared_element(&mut self, declared: &'t [Token<'a>]) -> Option<Element<'a>> {
        let mut cursor = Cursor::new(declared);
        skip_specifiers(&mut cursor);
        match take_type(&mut cursor)? {
            [word, _, operand @ .., close] if word.is_among("decltype") && close.is(')') => self.deduced_type(operand),
            name => self.whole(name, &cursor.position()).element().ok(),
        }
    }

    /// Declares `name` with the type `declared`, which has its specifiers and marks.
    pub(in crate::notation::pasted) fn declare_variable(
        &mut self,
        name: &str,
        declared: &'t [Token<'a>],
        value: &Operand<'a>,
    ) {
        let marks =
            declared.iter().rev().take_while(|token| token.is('*') || token.is('&') || token.is_among(SPECIFIERS));
        let is_pointer = marks.clone().any(|token| token.is('*'));
        let element = self.declared_element(declared);
        self.declare_as(name, element, is_pointer, is_constant(declared), value);
    }

    fn declare_as(
        &mut self,
        name: &str,
        element: Option<Element<'a>>,
        is_pointer: bool,
        is_constant: bool,
        value: &Operand<'a>,
    ) -> Item<'a> {
        let mut binding = self.binding(value, element.filter(|_| !is_pointer));
        if is_pointer && let Ok(pointer) = value.pointer() {
            let bits = element.map(|element| element.bits).or(pointer.storage.bits);
            // It may point to an object whose members get values.
            let object = match &value.item {
                Item::Unknown(object) => Some(object.clone()),
                _ => pointer.object,
            };
            binding.item = Pointer { storage: Storage { bits, ..pointer.storage }, object, ..pointer }.into();
        }
        binding.is_mutable &= !is_constant;
        binding.is_constant = is_constant;
        let item = binding.item.clone();
        self.scopes.declare(name, binding);
        item
    }

    /// Takes what follows a `=`, up to the end of the statement, or with `in_list` up to a comma.
    pub(super) fn initialiser(&mut self, cursor: &mut Cursor<'t, 'a>, in_list: bool) -> Operand<'a> {
        let start = *cursor;
        let parsed = self.parse(cursor, |parser| {
            let value = parser.expr()?;
            let ends = parser.cursor.at_line_start() || parser.cursor.at(";") || in_list && parser.cursor.at(",");
            if ends { Ok(value) } else { Err(parser.cursor.expected("the end of the expression")) }
        });
        let value = match parsed {
            Ok(value) => self.operand(&value),
            Err(located) => {
                let position = located.position.clone();
                let refusal = Refusal::from(located);
                let doubted = self.doubt(cursor.rest_of_statement(false), &refusal);
                return Operand { item: Item::Refused(doubted.err().unwrap_or(refusal)), position };
            }
        };
        self.doubt_arguments(cursor.since(start));
        value
    }

    /// Reads a declaration of variables, and says whether one is next.
    pub(super) fn declaration(&mut self, cursor: &mut Cursor<'t, 'a>) -> Read<bool> {
        let start = *cursor;
        skip_specifiers(cursor);
        let specifiers = cursor.since(start);
        let is_printed = skip_pointer(&mut { *cursor }).is_some();
        let Some(of_type) = take_type(cursor).filter(|_| !is_printed) else { return Ok(false) };
        let mut ahead = *cursor;
        let has_marks = !take_marks(&mut ahead).is_empty();
        // `m * n;` multiplies if `n` has a value already.
        let is_value = has_marks
            && matches!(ahead.rest, [name, end, ..] if !end.is('=') && name.name().is_some_and(|name| self.scopes.get(name).is_some()));
        let is_named = match ahead.rest {
            [open, ..] if open.is('[') => of_type[0].is_among("auto"),
            [name, rest @ ..]
                if name.name().is_some_and(|name| name != "o" || rest.first().is_some_and(|next| next.is('='))) =>
            {
                let ends = |next: &Token| "=;,([{".chars().any(|symbol| next.is(symbol)) || next.starts_line();
                let is_bound = of_type[0].name().is_some_and(|name| self.scopes.get(name).is_some());
                let is_apart = name.starts_line()
                    && (is_bound
                        || !self.dialect.is_pure_cpp()
                        || of_type.len() == 1 && specifiers.is_empty() && !of_type[0].is_among("auto int Tensor"));
                rest.first().map_or(!has_marks, ends) && !is_apart && !is_value
            }
            _ => false,
        };
        if !is_named {
            return Ok(false);
        }
        self.declarator(cursor, specifiers, of_type)?;
        while cursor.eat(",") {
            self.declarator(cursor, specifiers, of_type)?;
        }
        Ok(true)
    }

    /// One name of a declaration, with its initial value.
    fn declarator(
        &mut self,
        cursor: &mut Cursor<'t, 'a>,
        specifiers: &[Token<'a>],
        of_type: &'t [Token<'a>],
    ) -> Read<()> {
        let marks = take_marks(cursor);
        let position = cursor.position();
        let has = |words| specifiers.iter().chain(marks).any(|token| token.is_among(words));
        let names = cursor.group('[').map(|names| split_at_commas(names, false));
        let name = if names.is_some() { "" } else { cursor.name().ok_or_else(|| cursor.expected("a name"))? };
        let dimensions = core::iter::from_fn(|| cursor.group('[')).count();
        let is_array = dimensions > 0;
        let is_pointer = is_array || marks.iter().any(|mark| mark.is('*'));
        // Like an array, a container always starts at its first element.
        let is_container = !is_pointer
            && matches!(of_type, [.., close] if close.is('>'))
            && of_type.iter().take_while(|token| !token.is('<')).any(|token| token.is_among(CONTAINERS));
        let is_constant = is_array || is_container || is_constant(specifiers.iter().chain(marks));
        let element = self.declared_element(of_type);

        let start = *cursor;
        let has_equals = cursor.eat("=");
        let mut value = if is_pointer && (is_array || !has_equals || cursor.at("...") || cursor.at_word("new")) {
            cursor.until(|next| next.at(",") || next.at(";") || next.at_line_start() && !has_equals);
            Operand {
                item: Pointer { has_rows: dimensions > 1, ..Pointer::default() }.into(),
                position: position.clone(),
            }
        } else if has_equals && !cursor.at("{") {
            self.initialiser(cursor, true)
        } else {
            let value = self.constructed(cursor, of_type, name, element.is_some());
            self.doubt_constructed(of_type, cursor.since(start), &value);
            value
        };
        let is_in_call = !self.in_class && !self.returns_status;
        let other_value = match () {
            () if self.in_class && !has("static") => Some("each object has its own"),
            () if is_in_call && has("static") && !is_constant => Some("each call sees what the last left in"),
            () => None,
        };
        if let Some(problem) = other_value.filter(|_| self.binding(&value, element).is_mutable) {
            value.item =
                Item::Refused(refusal!(&position, "{problem} `{name:.40}`\nhelp: declare it `static constexpr`"));
        }
        match &names {
            Some(names) => {
                for (name, part) in names.iter().zip(self.unpacked(&value, names.len())) {
                    self.declare_as(name[0].name().unwrap_or_default(), None, false, is_constant, &part);
                }
            }
            None => value.item = self.declare_as(name, element, is_pointer, is_constant, &value),
        }
        if of_type[0].is_among("auto") && names.is_none() && !is_pointer {
            let initialiser = match cursor.since(start) {
                [equals, value @ ..] if equals.is('=') => value,
                [_, bracketed @ .., _] => bracketed,
                _ => &[],
            };
            let deduced = self.deduced_type(initialiser);
            self.scopes.give_type(name, deduced);
        }
        if marks.iter().any(|mark| mark.is('&')) {
            for reference in names.iter().flatten().filter_map(|name| name[0].name()).chain([name]) {
                self.spend(cursor.since(start).len(), &position)?;
                self.refer(reference, cursor.since(start));
            }
        }
        // A pointer that a method returns, as in `int* n = cfg.find()`, may lead into the method's object.
        let is_returned_pointer = is_pointer && cursor.since(start).iter().any(|token| token.is('('));
        if marks.iter().any(|mark| mark.is('&')) && !is_constant || is_returned_pointer {
            self.expose_objects_in(cursor.since(start));
        }
        self.conclude(value);
        Ok(())
    }

    /// The `arguments` of `Type name(arguments)`, with their brackets, are handed on as those of `Type(arguments)` are.
    fn doubt_constructed(&mut self, of_type: &[Token<'a>], arguments: &[Token<'a>], value: &Operand<'a>) {
        let arguments = if arguments.first().is_some_and(|first| first.is('=')) { &arguments[1..] } else { arguments };
        let callee = if matches!(value.item, Item::Value(_)) { &[] } else { of_type };
        self.doubt_handed(&[callee, arguments].concat(), Timing::Followed);
    }

    /// The value of `Type name`, `Type name(arguments)` or `Type name{arguments}`. The cursor is after the name.
    fn constructed(
        &mut self,
        cursor: &mut Cursor<'t, 'a>,
        of_type: &'t [Token<'a>],
        name: &str,
        is_scalar: bool,
    ) -> Operand<'a> {
        let position = of_type[0].position.start..cursor.taken_to;
        let inside = if cursor.at_line_start() { None } else { cursor.group('(').or_else(|| cursor.group('{')) };
        let refused = |refusal| Operand { item: Item::Refused(refusal), position: position.clone() };
        if inside.is_none() && is_scalar {
            return refused(refusal!(
                &position,
                "`{name:.40}` has no value\nhelp: give it one, as in `{name:.40} = 8;`"
            ));
        }
        if let (Some(inside), [auto]) = (inside, of_type)
            && auto.is_among("auto")
        {
            return self.whole(inside, &position);
        }
        let parse = |tokens| self.parse(&mut Cursor::new(tokens), |parser| parser.within(parser.cursor).whole());
        let arguments = inside
            .map(|inside| self.parse(&mut Cursor::new(inside), |parser| parser.within(parser.cursor).all_items()));
        let made = parse(of_type).and_then(|of_type| {
            let arguments: Vec<_> = arguments.transpose()?.unwrap_or_default();
            Ok(Syntax::new(Node::Applied(of_type.into(), Brackets::Braces, arguments), position.clone()))
        });
        let mut value = made.map_or_else(|located| refused(located.into()), |made| self.operand(&made));
        // An object of a type that is not known may hold a tensor's memory.
        if let Item::Refused(refusal) = &value.item
            && let Reason::UnknownName { position: at, usage: Usage::Function | Usage::Variable, .. } = &*refusal.0
            && at.start < of_type[of_type.len() - 1].position.end
        {
            value.item = Item::Unknown(refusal.clone());
        }
        value
    }
}
