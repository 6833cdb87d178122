//! A check that fails the build, written so that the compiler's error is short and names the user's line.
//!
//! The check runs in an inline constant of a generic function. If it panics, the compiler reports the constant, and
//! then the call that instantiated the function. Two things spoil that report, and the expansion prevents both:
//!
//! - A constant that a `macro_rules!` wrote is shown twice with that macro's whole invocation.
//! - In an optimised build rustc inlines a small function before it evaluates constants, and the call is lost.

use proc_macro2::{Delimiter, Group, Span, TokenStream, TokenTree};
use quote::quote_spanned;

/// Calls that never run, but that make a function too costly for rustc's own inliner. That inliner counts 25 for a
/// call, and stops at about 135. No code is generated for them, so LLVM inlines the function as it would otherwise.
const DEAD_CALLS: usize = 8;

/// `input` is `check`, or within a macro `anchor => check`. The error is shown at the anchor, which is a token or a
/// type from the macro's invocation.
pub(crate) fn expand(input: TokenStream) -> TokenStream {
    let trees: Vec<_> = input.clone().into_iter().collect();
    let span = first_span(input.clone());
    let check = match &trees[..] {
        [_, TokenTree::Punct(equals), TokenTree::Punct(arrow), check @ ..]
            if equals.as_char() == '=' && arrow.as_char() == '>' =>
        {
            moved_to(span, check.iter().cloned().collect())
        }
        _ => input,
    };
    let dead_calls = vec![quote_spanned!(span=> crate::build_checks::never_called();); DEAD_CALLS];
    quote_spanned!(span=> if const { #check; false } { #(#dead_calls)* })
}

/// The span of the first token, looking into a type that a macro has passed on.
fn first_span(stream: TokenStream) -> Span {
    match stream.into_iter().next() {
        Some(TokenTree::Group(group)) if group.delimiter() == Delimiter::None => first_span(group.stream()),
        Some(tree) => tree.span(),
        None => Span::call_site(),
    }
}

fn moved_to(span: Span, stream: TokenStream) -> TokenStream {
    let move_tree = |mut tree: TokenTree| {
        if let TokenTree::Group(group) = &tree {
            tree = Group::new(group.delimiter(), moved_to(span, group.stream())).into();
        }
        tree.set_span(span);
        tree
    };
    stream.into_iter().map(move_tree).collect()
}
