//! A check that fails the build, written so that the compiler shows only its message and the user's line.
//!
//! The check runs in an inline constant of a generic function. If it panics, the compiler reports the constant, and
//! then the call that instantiated the function. Two things spoil that report, and the expansion prevents both:
//!
//! - The constant's source is shown twice, under a label that spells out every typenum type. But a span that starts
//!   and ends in different files is left out of a crate's metadata, so the constant gets such a span. A macro cannot
//!   join two spans, so it takes two steps: [`straddle`] writes an invocation that lies in two files, and [`expand`]
//!   uses the span of that invocation.
//! - In an optimised build rustc inlines a small function before it evaluates constants, and the call is lost.
//!
//! Neither cure changes what is checked. A compiler that behaves otherwise only prints another report.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{quote, quote_spanned};

use crate::respan::{first_span, map_spans};

/// Calls that never run, but that make a function too costly for rustc's own inliner. That inliner counts 25 for a
/// call, and stops at about 135. No code is generated for them, so LLVM inlines the function as it would otherwise.
const DEAD_CALLS: usize = 8;

/// `input` is a token from another file, and then the input of [`expand`].
pub(crate) fn straddle(input: TokenStream) -> TokenStream {
    let mut trees = input.into_iter();
    let elsewhere = trees.next().map_or_else(Span::call_site, |tree| tree.span());
    let rest: TokenStream = trees.collect();
    let here = first_span(rest.clone());
    let name = quote_spanned!(here=> layout_macros::build_check!);
    let arguments = quote_spanned!(here.located_at(elsewhere)=> { #rest });
    quote!(#name #arguments)
}

/// `input` is the check. `const { check }` gives the check's value, and serves only a function that is too large to be
/// inlined.
pub(crate) fn expand(input: TokenStream) -> TokenStream {
    let span = Span::call_site().resolved_at(first_span(input.clone()));
    let gives_value = matches!(input.clone().into_iter().next(), Some(TokenTree::Ident(word)) if word == "const");
    let dead_calls = vec![quote!(crate::never_called();); DEAD_CALLS];
    let expansion = if gives_value { input } else { quote!(if const { #input; false } { #(#dead_calls)* }) };
    map_spans(expansion, &|_| span)
}
