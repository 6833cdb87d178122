//! The variables and objects that code hands on: to a function, through their addresses, or in Python to another name.
//!
//! This works on tokens, so that it also serves for code that cannot be parsed.

use alloc::vec::Vec;
use core::ops::Range;

use super::MAX_LEVELS;
use super::aliases::Reach;
use super::calls;
use super::cursor::Cursor;
use super::item::Item;
use super::printed::fields;
use super::reader::Reader;
use super::skipped::{LIST_CHANGES, Timing, is_print, path};
use super::tokens::{Kind, Token, lex};
use crate::notation::names::is_among;

/// The words after which brackets only group.
const GROUPING_WORDS: &str = "return in and or not else yield";
/// The words whose brackets hold a condition or a block.
const STATEMENT_WORDS: &str = "if elif for while switch constexpr do try assert";
/// The calls that give a reference to their operand or to a part of it. `std::ref` and its kin can also be kept.
const FORWARDERS: &str = "move forward static_cast const_cast reinterpret_cast";
const PART_TAKERS: &str = "get shape stride layout front back";
const ADDRESS_TAKERS: &str = "ref addressof tie forward_as_tuple";
/// The functions and constructors of C++'s and Python's libraries that change nothing of what they are given.
const READERS: &str =
    "dim3 vector host_vector device_vector to_string range len isinstance issubclass hasattr type str repr tuple";
/// How the names start of the functions of C++'s library, of CUDA and of CUTLASS that take their arguments by value.
const BY_VALUE: &str = "cudaMalloc cudaMem cudaFree cublas memcpy memset free iota atomicAdd __shfl __cvta \
    cast_smem_ptr_to_uint launch_kernel_on_cluster";
/// CuTe's functions of tensors that are not read. Like all of CuTe's, they move no tensor.
const UNREAD: &str = "prefetch transform for_each reduce copy_unpack mma_unpack warpgroup_fence_operand make_tmem_copy \
    make_tma_atom_A_sm100 make_tma_atom_B_sm100 make_utccp_copy get_utccp_smem_desc_tensor";
/// A `<` after a member compares, unless its `>` lies within this many tokens.
const MAX_TEMPLATE_ARGUMENTS: usize = 128;

/// What is done with an operand.
#[derive(Clone, Copy, Default)]
pub(super) struct Handing<'a> {
    /// The function that gets it, if any does.
    pub(super) callee: Option<&'a str>,
    pub(super) reach: Reach,
    /// Whether its address is taken, so that it can be changed at any later time.
    pub(super) is_addressed: bool,
    /// Whether only a part of it or what it points to is handed on, as in `grow(get<0>(shape))` and `grow(p[0])`.
    pub(super) is_part: bool,
}

/// What is done with the operands of an index or a condition.
const ONLY_READ: Handing = Handing { callee: Some(""), reach: Reach::Nothing, is_addressed: false, is_part: false };

/// Tokens whose operands are being looked at.
struct Scan<'s, 'a> {
    tokens: &'s [Token<'a>],
    /// For each opening bracket, the index after its partner.
    ends: Vec<usize>,
    timing: Timing,
    /// Whether a `>>` may read from `cin`.
    reads_input: bool,
}

impl<'s, 'a> Scan<'s, 'a> {
    fn new(tokens: &'s [Token<'a>], timing: Timing) -> Self {
        let mut ends = alloc::vec![tokens.len(); tokens.len()];
        let mut open = Vec::new();
        for (at, token) in tokens.iter().enumerate() {
            if token.depth_change() > 0 {
                open.push(at);
            } else if let Some(opening) = open.pop_if(|_| token.depth_change() < 0) {
                ends[opening] = at + 1;
            }
        }
        Self { tokens, ends, timing, reads_input: tokens.iter().any(|token| token.is_among("cin")) }
    }
}

/// Whether `before` ends with `.`, `->` or `::`, after an owner.
pub(super) fn selects_member(before: &[Token]) -> bool {
    match before {
        [.., separator, word] if word.is_among("template") => is_any(separator, ".:>"),
        [.., owner, first, second] if first.is(':') && second.is(':') => owner.ends_operand() || owner.is('>'),
        [.., minus, arrow] if minus.is('-') && arrow.is('>') => true,
        _ => before.last().is_some_and(|dot| dot.is('.')),
    }
}

/// The index of the name whose member stands at `at`. `None` if that is no member, or its owner is more than a name.
pub(super) fn owner_of(tokens: &[Token], at: usize) -> Option<usize> {
    if !selects_member(&tokens[..at]) {
        return None;
    }
    let separator_end = at - usize::from(tokens[at - 1].is_among("template"));
    let separator = if tokens[separator_end - 1].is('.') { 1 } else { 2 };
    separator_end.checked_sub(separator + 1).filter(|owner| tokens[*owner].name().is_some())
}

/// Where the names that lead to the member at `at` start, as `std` does in `std::get`.
fn path_start(tokens: &[Token], at: usize) -> usize {
    core::iter::successors(Some(at), |member| owner_of(tokens, *member)).take(MAX_LEVELS).last().unwrap_or(at)
}

/// Whether the operand after `before` has its address taken.
fn takes_address(before: &[Token]) -> bool {
    match before {
        // As in `(void**)&p`.
        [.., star, close, mark] if star.is('*') && close.is(')') => mark.is('&'),
        [.., last, mark] => mark.is('&') && (!last.ends_operand() || last.is_among("return")) && !last.is('&'),
        [mark] => mark.is('&'),
        [] => false,
    }
}

/// Whether no operator takes the operand after `before`, apart from those that pass it on as it is.
fn starts_whole(before: &[Token]) -> bool {
    // As in `grow(*cfg)`, or Python's `grow(*items)`.
    let before = &before[..before.iter().rposition(|token| !token.is('*')).map_or(0, |last| last + 1)];
    match before {
        [.., comparison, equals] if equals.is('=') && equals.is_joined && is_any(comparison, "=!<>") => false,
        // As in `(int&)n`.
        [.., mark, close] if is_any(mark, "&*") && close.is(')') => true,
        [.., last] => is_any(last, "([{,=?:") || last.is_among(GROUPING_WORDS),
        [] => false,
    }
}

/// The same, for the operand before `after`.
fn ends_whole(after: &[Token]) -> bool {
    let ends = |next: &Token| is_any(next, ")]},;:") || next.is_among("if else for and or");
    after.first().is_none_or(|next| ends(next) || next.starts_line() && next.name().is_some())
}

/// Whether the operand after `before` stands for what it points to or holds, as in `*p`, `(void*)p` and `in items`.
fn takes_contents(before: &[Token]) -> bool {
    match before {
        [.., star, close] if close.is(')') => star.is('*'),
        _ => before.last().is_some_and(|last| last.is('*') || last.is_among("in")),
    }
}

/// The number of tokens in the `<..>` that `tokens` start with, if a call's brackets follow it.
fn template_arguments(tokens: &[Token]) -> usize {
    let mut cursor = Cursor::new(&tokens[..tokens.len().min(MAX_TEMPLATE_ARGUMENTS)]);
    let start = cursor;
    if cursor.group('<').is_some() && cursor.at("(") { cursor.since(start).len() } else { 0 }
}

fn is_any(token: &Token, symbols: &str) -> bool {
    symbols.chars().any(|symbol| token.is(symbol))
}

impl<'a> Reader<'_, 'a> {
    /// Takes away the value of each variable that `tokens` hand to code that could change it. They run at this `timing`.
    pub(super) fn doubt_handed(&mut self, tokens: &[Token<'a>], timing: Timing) {
        let scan = &Scan::new(tokens, timing);
        // For each open bracket, the index of the name that leads to it, and what is done with the items in it.
        let mut brackets: Vec<(Option<usize>, Handing)> = Vec::new();
        // The index of the name before each open `<`, and of the name that leads to the last bracket that was closed.
        let mut templates = Vec::new();
        let mut last_closed = None;
        for (at, token) in tokens.iter().enumerate() {
            let before = &tokens[..at];
            let name_before = at.checked_sub(1).filter(|last| tokens[*last].name().is_some());
            let outer = brackets.last().map(|(_, handing)| *handing).unwrap_or_default();
            if token.is('<') {
                templates.push(name_before);
            } else if token.is('>') {
                last_closed = templates.pop().flatten();
            } else if token.depth_change() > 0 {
                // As in `get<0>(shape)`, `Grow{}(n)` and `functions[0](n)`.
                let continues = before.last().is_some_and(|last| last.is('>') || token.is('(') && is_any(last, ")]}"));
                let subject = name_before.or(last_closed.filter(|_| continues));
                let subject = subject.filter(|name| !tokens[*name].is_among(GROUPING_WORDS));
                brackets.push((subject, self.handing_in(scan, subject, at, outer)));
            } else if token.depth_change() < 0 {
                // A function that is called through a pointer, as in `(*grow)(n)`, has its name last.
                last_closed = brackets.pop().and_then(|(subject, _)| subject).or(name_before);
            } else if token.name().is_some() {
                self.notice_reflection(tokens, at);
                if !selects_member(before) {
                    self.doubt_operand(scan, at, outer);
                }
            } else if let Kind::Text(text) = token.kind {
                self.doubt_fields(text, token.position.start, timing);
            }
        }
    }

    /// `doubt_handed` for the calls in `text`, if that is an f-string. It stands at `start`.
    fn doubt_fields(&mut self, text: &str, start: usize, timing: Timing) {
        for field in fields(text).into_iter().filter(|field| text[field.clone()].contains('(')) {
            let field = start + field.start..start + field.end;
            if self.dialect.is_python() && self.text.get(field.clone()).is_some() {
                self.doubt_handed(&lex(self.text, field, self.dialect), timing);
            }
        }
    }

    /// What is done with the operand at `span`, in brackets whose items get `outer`. `None` if it is only read.
    fn handing_of(&self, scan: &Scan, span: Range<usize>, outer: Handing<'a>) -> Option<Handing<'a>> {
        let before = &scan.tokens[..span.start];
        match before {
            _ if !self.dialect.is_python() && takes_address(before) => Some(Handing { is_addressed: true, ..outer }),
            [.., first, second] if scan.reads_input && first.is('>') && second.is('>') => {
                Some(Handing { callee: Some("cin"), reach: Reach::Integers, ..Handing::default() })
            }
            _ => (starts_whole(before) && ends_whole(&scan.tokens[span.end..])).then_some(outer),
        }
    }

    /// What is done with the items in the brackets that open at `open`. `subject` is the index of the name that leads to
    /// them, and the items round them get `outer`.
    fn handing_in(&self, scan: &Scan<'_, 'a>, subject: Option<usize>, open: usize, outer: Handing<'a>) -> Handing<'a> {
        let tokens = scan.tokens;
        let end = scan.ends[open];
        let passed_on = |start| self.handing_of(scan, start..end, outer).unwrap_or(ONLY_READ);
        let Some(subject) = subject else { return passed_on(open) };
        let name = tokens[subject].name().unwrap_or_default();
        let is_hidden = self.scopes.get(name).is_some() && owner_of(tokens, subject).is_none();
        let is_library = |names| is_among(name, names) && !self.dialect.is_python() && !is_hidden;
        match () {
            () if tokens[open].is('[') || is_among(name, STATEMENT_WORDS) => ONLY_READ,
            () if is_library(FORWARDERS) => passed_on(path_start(tokens, subject)),
            () if is_library(PART_TAKERS) => Handing { is_part: true, ..passed_on(path_start(tokens, subject)) },
            // The references of `tie(m, n) = ..` are not kept.
            () if is_library(ADDRESS_TAKERS) && ends_whole(&tokens[end..]) => {
                Handing { is_addressed: true, ..ONLY_READ }
            }
            () => Handing { callee: Some(name), reach: self.reach_at(tokens, subject, scan.timing), ..ONLY_READ },
        }
    }

    pub(super) fn is_own_function(&self, name: &str) -> bool {
        self.scopes.get(name).is_some_and(|binding| matches!(binding.item, Item::Definition(_)))
    }

    /// The reach of the function whose last name is at `at`.
    fn reach_at(&self, tokens: &[Token<'a>], at: usize, timing: Timing) -> Reach {
        let name = tokens[at].name().unwrap_or_default();
        let start = path_start(tokens, at);
        let whole = path(&mut Cursor::new(&tokens[start..=at])).unwrap_or_default();
        let first = tokens[start].name().unwrap_or_default();
        // As in `flash::copy`, which is not CuTe's. A longer name, as in `Mma::make_fragment_A`, is CuTe's alone.
        let is_foreign = Cursor::new(&tokens[start + 1..]).at("::")
            && !name.contains('_')
            && !calls::is_module(first)
            && !calls::is_function(first)
            && !matches!(self.scopes.get(first).map(|binding| &binding.item), Some(Item::Value(_) | Item::Module(_)));
        let is_cutes = calls::is_function(name) || calls::is_member(name);
        let is_launch = Cursor::new(&tokens[at + 1..]).at("<<<");
        match self.scopes.find(&whole).map(|binding| &binding.item) {
            Some(Item::Definition(index)) => match (self.definitions[*index].reach, timing) {
                (_, Timing::Ahead) => Reach::Nothing,
                (reach, Timing::Followed) => reach,
                (Reach::Nothing, _) => Reach::Members,
                _ => Reach::Tensors,
            },
            _ if is_launch => Reach::Members,
            // A variable such as `shape` does not hide CuTe's function.
            Some(Item::Unknown(_) | Item::Refused(_)) if is_cutes => Reach::Integers,
            Some(Item::Unknown(_) | Item::Refused(_) | Item::Scope(_)) => Reach::Tensors,
            Some(_) => Reach::Nothing,
            None if is_among(name, "swap advance exchange") => Reach::Everything,
            None if is_print(name) || is_among(name, READERS) => Reach::Nothing,
            None if self.dialect.is_python() && is_among(name, LIST_CHANGES) && !calls::is_module(first) => {
                Reach::Members
            }
            None if is_cutes && !is_foreign => Reach::Nothing,
            None if BY_VALUE.split_whitespace().any(|start| name.starts_with(start)) => Reach::Members,
            None if first == "cute" || is_among(&whole, UNREAD) => Reach::Integers,
            None => Reach::Tensors,
        }
    }

    /// For the operand that starts with the name at `at`, in brackets whose items get `outer`.
    fn doubt_operand(&mut self, scan: &Scan<'_, 'a>, at: usize, outer: Handing<'a>) {
        let tokens = scan.tokens;
        let position = &tokens[at].position;
        let mut after = Cursor::new(&tokens[at..]);
        let written = path(&mut after).unwrap_or_default();
        let (owner, last) = written.rsplit_once('.').unwrap_or_default();
        let mut operand = &*written;
        let is_static = Cursor::new(&tokens[at + 1..]).at("::");
        // A static member of a struct that the text lacks is taken for a constant.
        if is_static && self.scopes.get(tokens[at].name().unwrap_or_default()).is_none() {
            return;
        }
        if !owner.is_empty() && !self.is_variable(last) && self.scopes.find(operand).is_none() {
            after.rest = &after.rest[template_arguments(after.rest)..];
        }
        let mut end = tokens.len() - after.rest.len();
        let mut is_part = false;
        if after.at("(") {
            let is_method = !owner.is_empty() && self.scopes.find(operand).is_none();
            if !is_static {
                self.doubt_receiver(if is_method { owner } else { operand }, scan.timing, position);
            }
            // Only these methods give a reference into a value.
            if !(is_method && (is_among(last, PART_TAKERS) || last == "data")) {
                return;
            }
            is_part = last != "data";
            operand = owner;
            end = scan.ends[end];
        }
        while tokens.get(end).is_some_and(|next| next.is('[') && !next.starts_line()) {
            is_part = true;
            end = scan.ends[end];
        }
        // As in `grow(::n)`.
        let start = if at >= 2 && Cursor::new(&tokens[at - 2..]).at("::") { at - 2 } else { at };
        if let Some(handing) = self.handing_of(scan, start..end, outer) {
            let is_part = is_part || handing.is_part || takes_contents(&tokens[..start]);
            self.doubt_variable(operand, Handing { is_part, ..handing }, scan.timing, position);
        }
    }
}
