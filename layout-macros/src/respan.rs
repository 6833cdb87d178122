//! Makes an item that a `macro_rules!` wrote look handwritten to the compiler.
//!
//! When a user's call fails a bound of such an item, the compiler shows the macro's definition and its whole invocation.
//! It does so for any token with a macro's hygiene, so these give each token the hygiene of an anchor: a token, or a
//! type, from that invocation.

use proc_macro2::{Delimiter, Group, Span, TokenStream, TokenTree};

/// Moves the whole item to the anchor. For an item that a row of a table stands for.
pub(crate) fn declared_at(anchor: TokenStream, item: TokenStream) -> TokenStream {
    let anchor = first_span(anchor);
    map_spans(item, &|_| anchor)
}

/// Leaves the item where it is. For an item that is written out within the macro.
pub(crate) fn with_hygiene_of(anchor: TokenStream, item: TokenStream) -> TokenStream {
    let anchor = first_span(anchor);
    map_spans(item, &|span| span.resolved_at(anchor))
}

/// The span of the first token, looking into a type that a macro has passed on.
pub(crate) fn first_span(stream: TokenStream) -> Span {
    match stream.into_iter().next() {
        Some(TokenTree::Group(group)) if group.delimiter() == Delimiter::None => first_span(group.stream()),
        Some(tree) => tree.span(),
        None => Span::call_site(),
    }
}

pub(crate) fn map_spans(stream: TokenStream, change: &impl Fn(Span) -> Span) -> TokenStream {
    let map_tree = |mut tree: TokenTree| {
        let span = change(tree.span());
        if let TokenTree::Group(group) = &tree {
            tree = Group::new(group.delimiter(), map_spans(group.stream(), change)).into();
        }
        tree.set_span(span);
        tree
    };
    stream.into_iter().map(map_tree).collect()
}
